"""Whether a model or a result is still that of its inputs, and if not, which step is due."""

import contextlib
import os
from pathlib import Path

import numpy as np

from knocklib.base import arrays, files
from knocklib.base.messages import KnockError, note
from knocklib.formats import bare_weights, bundle, corpus, features, model, results
from knocklib.formats.features import FeatureFiles
from knocklib.formats.folder import MODEL
from knocklib.formats.model import Model
from knocklib.formats.results import Origin, Results

# Files that were written closer together than this may have been copied, in any order, so their times tell nothing.
CLEARLY_LATER_SECONDS = 2
MOST_BYTES_COMPARED = 10_000_000  # of a changed corpus; comparing the rows of more would hold up every prediction
CHECKSUM_BYTES = 256  # the end of a whole model, which holds the checksum of all the rest


def read_model(shared: Path, chosen: Path | None) -> Model:
    """The model that the user chose, or else the folder's own, with a word if that is out of date."""
    own = shared / MODEL
    trained = bare_weights.read(chosen or own)
    if not trained.features.reads_as_trained():
        note(
            f"warning: an edit has changed how text becomes features since {chosen or own} was trained, so its "
            f"answers may be wrong; undo the edit, or run {features.STEP} and {model.STEP}"
        )
    if (chosen or own).resolve() == own.resolve() and (complaint := _due_for_model(shared, trained)):
        note(f"note: {complaint}")
    return trained


def read_results(path: Path) -> Results:
    """The labelled rows, with a word if they are not those of today's model and texts."""
    found = results.read(path)
    if found.origin and (complaint := _due_for_results(path, found.origin)):
        note(f"note: {complaint}")
    return found


def fingerprint(path: Path) -> str:
    """Tells a model's file from any other, without reading all of a whole model."""
    with open(path, "rb") as file:
        with contextlib.suppress(*bundle.DAMAGE):
            weights = np.lib.format.open_memmap(path, "r")
            if weights.offset + weights.nbytes + CHECKSUM_BYTES < path.stat().st_size:
                file.seek(-CHECKSUM_BYTES, os.SEEK_END)
        return files.digest(file.read())


def _due_for_model(shared: Path, trained: Model) -> str | None:
    try:
        stored = features.read(shared)
    except KnockError:
        stored = None  # a model needs no features.txt beside it
    path = shared / "sentiment.txt"
    if path.is_file():
        digest = _corpus_digest(path, stored)
        if not _was_trained_on(trained, path, digest, stored):
            has_step_72_run = stored and stored.corpus_digest == digest
            due = f"{model.STEP} is due" if has_step_72_run else f"{features.STEP} is due, and then {model.STEP}"
            return f"{path} has changed since this model was trained; {due}"
    if stored and stored.digest != trained.features.digest:
        return f"the features in {shared} have changed since this model was trained; {model.STEP} is due"
    return None


def _corpus_digest(path: Path, stored: FeatureFiles | None) -> str:
    """Step 72 has read a large corpus already, and its word holds while the file is untouched."""
    if stored and _is_clearly_later(path.with_name("features.json"), path):
        return stored.corpus_digest
    return files.digest_of_file(path)


def _is_clearly_later(path: Path, other: Path) -> bool:
    """Whether one file was written after the other last changed. Moving a file into place changes its ctime."""
    last_change = max(other.stat().st_mtime, other.stat().st_ctime, other.lstat().st_ctime)
    return path.stat().st_mtime > last_change + CLEARLY_LATER_SECONDS


def _was_trained_on(trained: Model, path: Path, digest: str, stored: FeatureFiles | None) -> bool:
    """With nothing to tell by, the model has the benefit of the doubt."""
    if trained.corpus_digest is None and stored and stored.digest == trained.features.digest:
        return stored.corpus_digest == digest  # format 1 was trained on what step 72 read
    if trained.corpus_digest == digest or trained.training_texts is None:
        return True
    if path.stat().st_size > MOST_BYTES_COMPARED:
        return trained.corpus_digest is None
    try:
        rows = corpus.read(path)
    except KnockError:
        return False
    ids = rows.text_ids
    if trained.examples_digest is None:
        return np.array_equal(arrays.distinct(ids), trained.training_texts)
    return corpus.examples_digest(ids, rows.task, rows.y, rows.labels) == trained.examples_digest


def _due_for_results(path: Path, origin: Origin) -> str | None:
    step = "knock78_crossval.py" if origin.kind == results.OUT_OF_FOLD else "knock76_label.py"
    if origin.model.is_file() and not _is_of_model(origin.model, path, origin):
        return f"{origin.model} has changed since {path} was written; {step} is due"
    if origin.file.is_file() and files.digest_of_file(origin.file) != origin.file_digest:
        return f"{origin.file} has changed since {path} was written; {step} is due"
    own = path.with_name(MODEL)
    if own.is_file() and not _is_of_model(own, path, origin):
        return f"{path} is of the model {origin.model}; for {own}, {step} is due"
    return None


def _is_of_model(model_path: Path, path: Path, origin: Origin) -> bool:
    if origin.model_digest is None:  # format 1 does not say
        return not _is_clearly_later(model_path, path)
    return fingerprint(model_path) == origin.model_digest
