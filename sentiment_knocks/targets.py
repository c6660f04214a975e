"""Between users' labels, which have types and an order of their own, and a model's, which are strings."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from knocklib.formats import corpus, labels
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from sentiment_knocks import inputs
from sentiment_knocks.inputs import InputError

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class Targets(NamedTuple):
    """Labels as the user gave them."""

    classes: list[Any]  # sorted, or in the order of a matrix's columns
    y: np.ndarray  # (m,) places among the classes; or for several labels a text, (m, K) booleans
    matrix: str | None = None  # if they came as a matrix, "bool" or "int"

    def python_labels(self) -> dict[str, Any]:
        """What a model keeps, to give labels back in this form."""
        return {"classes": self.classes, "matrix": self.matrix}


def read(values: Any, texts: int) -> Targets:
    """One label a text, a list of labels for each, or a matrix of 0 and 1."""
    if values is None:
        raise InputError("a label is needed for each text: this requires y to be passed, but the target y is None")
    if inputs.is_table(values) and values.shape[1] > 1:
        found = _of_matrix(inputs.as_array(values), getattr(values, "column_names", getattr(values, "columns", None)))
    else:
        rows = inputs.rows_of(values, "labels")
        found = _of_lists(rows) if rows and isinstance(rows[0], COLLECTIONS) else _of_single_labels(rows)
    inputs.check_length(len(found.y), "label", texts)
    return found


def _of_single_labels(rows: list[Any]) -> Targets:
    return Targets(*_numbered(rows, range(len(rows))))


def _of_lists(rows: list[Any]) -> Targets:
    for row, given in enumerate(rows):
        if not isinstance(given, COLLECTIONS):
            raise InputError(f"row {row}: row 0 has a list of labels, so this needs one, not {inputs.shown(given)}")
    lengths = list(map(len, rows))
    owners = np.arange(len(rows)).repeat(lengths)
    classes, places = _numbered(list(itertools.chain.from_iterable(rows)), owners)
    if set(classes) <= {0, 1} and min(lengths) == max(lengths) > 1:  # a matrix, written as lists
        return _of_matrix(np.array(list(map(list, rows))), None)
    _check_size(len(rows), len(classes), labels.MAX_LABELS)
    y = np.zeros((len(rows), len(classes)), bool)
    y[owners, places] = True
    return Targets(classes, y)


def _of_matrix(matrix: np.ndarray, names: Iterable[Any] | None) -> Targets:
    _check_size(len(matrix), matrix.shape[1], labels.MAX_LABELS)
    is_fit = np.isin(matrix, (0, 1)) if matrix.dtype != object else np.vectorize({0, 1}.__contains__, "?")(matrix)
    if not is_fit.all():
        row, column = np.argwhere(~is_fit)[0]
        raise InputError(f"row {row}: a matrix of labels holds 0 and 1, not {inputs.shown(matrix.item(row, column))}")
    classes = list(map(_plain, range(matrix.shape[1]) if names is None else names))
    if len(set(map(name_of, classes))) < len(classes):
        raise InputError("two columns of labels have the same name")
    return Targets(classes, matrix.astype(bool), "bool" if matrix.dtype == bool else "int")


def _numbered(given: list[Any], rows: Iterable[int]) -> tuple[list[Any], np.ndarray]:
    """The sorted classes, and each label's place among them."""
    first_kind = None
    for row, label in zip(rows, map(_plain, given), strict=True):
        kind = _kind(label, row)
        first_kind = first_kind or kind
        if kind != first_kind:
            raise InputError(f"row {row}: the label {inputs.shown(label)} is {kind}, but the first is {first_kind}")
    classes = sorted(map(_plain, set(given)))
    place = {label: number for number, label in enumerate(classes)}
    return classes, np.fromiter(map(place.__getitem__, given), np.int64, len(given))


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _kind(label: object, row: int) -> str:
    if isinstance(label, str) and label:
        return "a string"
    if isinstance(label, bool):
        return "a boolean"
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return "a number"
    if inputs.is_missing(label) or isinstance(label, str):
        raise InputError(f"row {row}: the label is missing ({label!r}); drop the row, or label it")
    if isinstance(label, float):
        raise InputError(f"row {row}: the label {label} looks continuous; if it is a class, give labels as strings")
    raise InputError(f"row {row}: a label must be a string, an integer or a boolean, not {inputs.shown(label)}")


def _check_size(rows: int, classes: int, most_classes: int) -> None:
    if classes > most_classes:
        raise InputError(f"{classes:,} different labels is over the limit of {most_classes:,}; merge some")
    if rows * classes > corpus.MAX_SCORES:
        raise InputError(f"{rows:,} rows x {classes:,} labels is over the limit of {corpus.MAX_SCORES:,}")


def name_of(label: Any) -> str:
    """A label as sentiment.txt would spell it."""
    return "".join(label) if isinstance(label, str) else str(label)  # str() of an enum's member is not its value


def as_corpus(texts: list[bytes], given: Targets) -> corpus.Corpus:
    """The rows as the scripts would read them, but that labels which differ in Python stay apart."""
    names = list(map(name_of, given.classes))
    if given.y.ndim == 2:
        task, ordered, why_positive = Task.SEVERAL_LABELS, labels.by_value(names), None
        y = given.y[:, places(ordered, names)]
    else:
        _check_size(len(texts), len(names), labels.MAX_CLASSES)
        ordered, why_positive = labels.ranked(corpus.class_sizes(names, given.y))
        task, y = Task.of_classes(len(names)), places(names, ordered)[given.y]
    return corpus.Corpus(corpus.IN_MEMORY, "", task, ordered, y, texts, np.arange(len(texts)), why_positive)


def check_learnable(rows: corpus.Corpus) -> None:
    present = [label for label, count in rows.counts().items() if count]
    if not rows.texts:
        raise InputError("there are no texts to train on")
    if not present:
        raise InputError("no text has a label")
    if len(present) == 1 and rows.task is not Task.SEVERAL_LABELS:
        raise InputError(f"the texts are all of one class, {labels.shortened(present[0])}; training needs two or more")


def are_right(chosen: np.ndarray, truth: Targets, trained: Model) -> np.ndarray:
    """(m,) whether each of a model's answers is the true one."""
    if not len(chosen):
        raise InputError("there are no texts to score")
    if truth.y.ndim != chosen.ndim:
        raise InputError(f"this is a model of {trained.task}; give the labels in the form that it was fitted on")
    classes = classes_of(trained).tolist()
    if truth.matrix and truth.classes == list(range(len(classes))):  # columns without names follow `classes_`
        truth = truth._replace(classes=classes)
    names = list(map(name_of, truth.classes))
    numbers = places(names, trained.labels)
    numbers = np.where(numbers >= 0, numbers, labels.numbers_among(names, trained.labels))  # 1 is the scripts' "+1"
    if chosen.ndim == 1:
        return chosen == numbers[truth.y]
    found = (truth.y & chosen[:, numbers] & (numbers >= 0)).sum(axis=1)
    return (found == truth.y.sum(axis=1)) & (found == chosen.sum(axis=1))


def classes_of(trained: Model) -> np.ndarray:
    """`classes_`. A model that the scripts trained has strings."""
    classes = trained.python_labels.get("classes") or sorted(trained.labels)
    has_strings = any(isinstance(label, str) for label in classes)
    return np.array(classes, object if has_strings else None)


def places(wanted: Iterable[Any], known: Iterable[Any]) -> np.ndarray:
    """Where each label stands among the known ones, or -1."""
    place = {label: number for number, label in enumerate(known)}
    return np.array([place.get(label, -1) for label in wanted], np.int64)
