"""cache.npy: step 72 leaves the training set for step 73, which makes it from the text again if it does not fit."""

import contextlib
import unicodedata
from dataclasses import replace
from pathlib import Path

from knocklib.base import files, sparse
from knocklib.base.messages import KnockError, note
from knocklib.formats import bundle, corpus, features, vectors
from knocklib.formats.tasks import Task
from knocklib.training import near_copies, training_set
from knocklib.training.training_set import TrainingSet

CACHE = "cache.npy"
IN_HEADER = ("labels", "why_positive", "text_columns", "corpus_digest")


def load(folder: Path) -> TrainingSet:
    """The rows of sentiment.txt, over the lines of features.txt."""
    path = folder / "sentiment.txt"
    corpus_digest = files.digest(files.read_output_of(corpus.STEP, path))
    stored = features.read(folder)
    if stored.corpus_digest != corpus_digest:
        note(f"note: {path} has changed since its features were chosen; {features.STEP} is due")
    data = _cached(folder, _key(folder, corpus_digest, stored.digest))
    if data is None:
        rows, chosen = corpus.read_for_training(folder), stored.parsed()
        X = chosen.matrix(rows.texts, chosen.recipe.has_counts)
        data = training_set.of(rows, chosen, X, near_copies.groups(rows.texts, rows.text_ids))
        save(folder, data)
    if len(data.X.columns) == 0:
        raise KnockError(f"no text holds any line of {stored.path}, as that recipe reads it; run {features.STEP}")
    if encoder := data.features.encoder:
        return replace(data, vectors=vectors.read(folder, encoder, data.text_ids))
    return data


def save(folder: Path, data: TrainingSet) -> None:
    features_header, packed = features.packed(data.features)
    header = {name: getattr(data, name) for name in IN_HEADER}
    header |= {"task": data.task, "features": features_header}
    header["key"] = _key(folder, data.corpus_digest, data.features.digest)
    with contextlib.suppress(KnockError, OSError):  # without room for a cache, the next step is only slower
        bundle.write(
            folder / CACHE, header, [data.X.columns, data.X.bounds, data.y, data.text_ids, data.groups, *packed]
        )


def _cached(folder: Path, key: str) -> TrainingSet | None:
    with contextlib.suppress(OSError, *bundle.DAMAGE):
        header, (columns, bounds, y, text_ids, groups, *packed) = bundle.read(folder / CACHE)
        if header and header["key"] == key:
            chosen = features.unpacked(header["features"], packed)
            X = sparse.Matrix(bounds, columns, chosen.vocabulary.size)
            facts = {name: header[name] for name in IN_HEADER}
            return TrainingSet(X, y, Task(header["task"]), features=chosen, text_ids=text_ids, groups=groups, **facts)
    return None


def _key(folder: Path, corpus_digest: str, features_digest: str | None) -> str:
    """Everything that the training set depends on, the code that builds it included."""
    code = [source.read_bytes() for source in sorted(Path(__file__).parents[1].rglob("*.py"))]
    choices = corpus.read_choices(folder / "sentiment.txt")
    return files.digest(repr([corpus_digest, features_digest, choices, unicodedata.unidata_version]).encode(), *code)
