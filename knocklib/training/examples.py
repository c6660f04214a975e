"""The training rows as a matrix: from step 72's cache if that still fits, else from the text again."""

import contextlib
import functools
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import arrays, files, sparse
from knocklib.base.messages import KnockError, note
from knocklib.formats import bundle, corpus, features, labels
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.text.features import Features
from knocklib.training import bayes

CACHE = "cache.npy"
MAX_WEIGHTS = 200_000_000  # features x classes; training holds about 50 bytes for each
MAX_SCORES = 150_000_000  # rows x classes; about 80 bytes for each


@dataclass(frozen=True)
class Examples:
    X: sparse.Matrix  # (m, n)
    y: np.ndarray  # (m,) index into labels
    labels: list[str]
    text_ids: np.ndarray  # (m,) equal for equal texts
    wording_ids: np.ndarray  # (m,) equal for texts that are all but equal
    features: Features
    class_counts: np.ndarray  # (n, K) of X; empty if they would take more room than they save time
    text_columns: tuple[str, ...] = ()

    def matrix(self, counts: bool) -> sparse.Matrix:
        return self.X.binary() if self.has_counts and not counts else self.X

    @property
    def has_counts(self) -> bool:
        return self.features.recipe.has_counts

    def model(self, theta: np.ndarray, trainer: str, settings: dict[str, Any], **scoring: Any) -> Model:
        """A whole model from theta of (n + 1, 1) for two classes, or (n + 1, K)."""
        theta = theta[:, 0] if theta.shape[1] == 1 else theta
        texts = arrays.without_repeats(np.sort(self.text_ids))
        return Model(
            theta.astype(float, copy=False),
            Task.of_classes(len(self.labels)),
            self.labels,
            trainer,
            settings,
            self.features,
            texts,
            self.text_columns,
            **scoring,
        )

    @functools.cached_property
    def copy_numbers(self) -> np.ndarray:
        """(m,) 0 for the first row with some wording and label, 1 for the next with the same, and so on."""
        order = np.lexsort((self.text_ids, self.y, self.wording_ids))
        is_new = np.append(True, (np.diff(self.wording_ids[order]) != 0) | (np.diff(self.y[order]) != 0))
        positions = np.arange(len(order))
        numbers = np.empty_like(positions)
        numbers[order] = positions - np.maximum.accumulate(np.where(is_new, positions, 0))
        return numbers

    def usual_copies(self) -> int:
        """How many times the median example is listed."""
        listed_more_often = np.bincount(self.copy_numbers)
        return int(np.count_nonzero(2 * listed_more_often > listed_more_often[0]))

    def shuffled_rows(self, seed: int) -> np.ndarray:
        """The rows in an order that depends on their content and the seed, not on their order in the file."""
        keys = self.text_ids
        for part in (self.y, self.copy_numbers, np.array([seed % 2**63])):
            keys = (keys ^ part.astype(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
            keys ^= keys >> np.uint64(31)
        return keys.argsort(kind="stable")


def model_path(folder: Path, chosen: Path | None, *other_inputs: Path | None) -> Path:
    """Where a trainer writes, checked before the work is done."""
    path = chosen or folder / "theta.npy"
    inputs = ["sentiment.txt", "sentiment.json", "test.txt", "stopwords.txt", "features.txt", "features.json", CACHE]
    files.refuse_to_overwrite(path, [*(folder / name for name in inputs), *filter(None, other_inputs)])
    if path.is_dir():
        raise KnockError(f"{path} is a folder; give --out the name of a file")
    return path


def read_corpus(folder: Path) -> corpus.Corpus:
    """sentiment.txt, which must be fit to train on."""
    rows = corpus.read(folder / "sentiment.txt")

    def first_line(label: str) -> str:
        return f"{rows.path}, line {rows.line_numbers[np.argmax(rows.y == rows.labels.index(label))]}"

    labels.check_classes(corpus.class_sizes(rows.labels, rows.y), first_line, rows.choices.accepted)
    if len(rows.y) * len(rows.labels) > MAX_SCORES:
        raise KnockError(
            f"{rows.path}: {len(rows.y):,} rows x {len(rows.labels):,} classes is over the limit of {MAX_SCORES:,}; "
            "use fewer rows, or merge classes with step 70's --map"
        )
    return rows


def load(folder: Path) -> Examples:
    path = folder / "sentiment.txt"
    corpus_digest = files.digest(files.read_output_of(corpus.STEP, path))
    stored = features.read(folder)
    if stored.corpus_digest != corpus_digest:
        note(f"note: {path} has changed since its features were chosen; {features.STEP} is due")
    found = _cached(folder, _cache_key(path, corpus_digest, stored.digest))
    if found is None:
        rows, parsed = read_corpus(folder), stored.parsed()
        found = remember(folder, rows, parsed, parsed.matrix(rows.texts, parsed.recipe.has_counts))
    if found.X.width * len(found.labels) > MAX_WEIGHTS:
        raise KnockError(
            f"{found.X.width:,} features x {len(found.labels):,} classes is over the limit of {MAX_WEIGHTS:,}; "
            f"run {features.STEP} with --max-features {MAX_WEIGHTS // len(found.labels)} or fewer"
        )
    if len(found.X.columns) == 0:
        raise KnockError(f"no text holds any line of {stored.path}, as that recipe reads it; run {features.STEP}")
    return replace(found, text_columns=corpus.read_choices(path).text_columns)


def remember(folder: Path, rows: corpus.Corpus, chosen: Features, X: sparse.Matrix) -> Examples:
    is_worthwhile = 4 * X.width * len(rows.labels) < len(X.columns)
    counts = bayes.class_counts(X, rows.y, len(rows.labels)) if is_worthwhile else np.empty(0, np.int32)
    ids = corpus.text_ids(rows.texts)
    found = Examples(X, rows.y, rows.labels, ids, corpus.wording_ids(rows.texts, ids), chosen, counts)
    header, packed = features.packed(chosen)
    header = {"key": _cache_key(rows.path, rows.digest, chosen.digest), "labels": rows.labels, "features": header}
    with contextlib.suppress(KnockError, OSError):  # without room for a cache, the next step is only slower
        (folder / CACHE).unlink(missing_ok=True)
        bundle.write(folder / CACHE, header, [X.columns, X.bounds, found.y, ids, found.wording_ids, counts, *packed])
    return found


def _cached(folder: Path, key: str) -> Examples | None:
    with contextlib.suppress(OSError, *bundle.DAMAGE):
        header, (columns, bounds, y, text_ids, wording_ids, counts, *packed) = bundle.read(folder / CACHE)
        if header and header["key"] == key:
            chosen = features.unpacked(header["features"], packed)
            X = sparse.Matrix(bounds, columns, chosen.vocabulary.size)
            return Examples(X, y, header["labels"], text_ids, wording_ids, chosen, counts)
    return None


def _cache_key(path: Path, corpus_digest: str, features_digest: str | None) -> str:
    """Everything that the matrix depends on, the code that builds it included."""
    code = [source.read_bytes() for source in sorted(Path(__file__).parents[1].rglob("*.py"))]
    facts = [corpus_digest, features_digest, corpus.read_choices(path).positive, unicodedata.unidata_version]
    return files.digest(repr(facts).encode(), *code)
