"""How good a set of results is. Steps 77, 78 and 79 must give the same figures."""

import math
from typing import Any, NamedTuple

import numpy as np

from knocklib.formats.results import NO_ANSWER, Results
from knocklib.formats.tasks import Task

Z_95 = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations
CALIBRATION_BINS = 20  # each five points of probability wide
AVERAGED = ("precision", "recall", "f1")


class Calibration(NamedTuple):
    """The labels that were given, binned by their probability. Empty bins are left out."""

    rows: np.ndarray
    probability: np.ndarray  # each bin's mean
    accuracy: np.ndarray

    @property
    def error(self) -> float:
        """Expected calibration error: the mean gap between probability and accuracy."""
        return float((self.rows * np.abs(self.probability - self.accuracy)).sum() / max(self.rows.sum(), 1))


class Curve(NamedTuple):
    """What each threshold gives, from the highest down."""

    thresholds: np.ndarray
    kept: np.ndarray  # the answers whose probability reaches it
    hits: np.ndarray  # those of them that are right
    wanted: int  # the right answers that there are to find

    @property
    def precision(self) -> np.ndarray:
        return self.hits / self.kept

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.wanted

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.kept + self.wanted)

    @property
    def average_precision(self) -> float:
        """The area under precision against recall."""
        return float((self.precision * np.diff(self.recall, prepend=0)).sum())


def calibration(found: Results) -> Calibration:
    return calibration_of(*answers_given(found))


def answers_given(found: Results) -> tuple[np.ndarray, np.ndarray]:
    """For each label that was given to a row: its probability, and whether it is right."""
    if found.task is Task.SEVERAL_LABELS:
        return found.probability[found.predicted], found.true[found.predicted]
    is_answered = found.predicted != NO_ANSWER
    return found.probability[is_answered], found.is_right[is_answered]


def calibration_of(probability: np.ndarray, is_right: np.ndarray) -> Calibration:
    bins = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1].searchsorted(probability)
    rows = np.bincount(bins)
    used = rows > 0
    return Calibration(rows[used], *(np.bincount(bins, part)[used] / rows[used] for part in (probability, is_right)))


def wilson_interval(right: int, rows: int) -> tuple[float, float]:
    """A 95% interval for a proportion, which holds for few rows and near 0 or 1 too."""
    centre = (right + Z_95**2 / 2) / (rows + Z_95**2)
    half = Z_95 * math.sqrt(right * (rows - right) / rows + Z_95**2 / 4) / (rows + Z_95**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def precision_recall_f1(hits: int, actual: int, claimed: int) -> dict[str, float]:
    """0/0 counts as 0."""
    return {
        "precision": hits / max(claimed, 1),
        "recall": hits / max(actual, 1),
        "f1": 2 * hits / max(actual + claimed, 1),
    }


def label_counts(found: Results) -> np.ndarray:
    """(K, 3) for each label: the rows that were rightly given it, that have it, and that were given it."""
    if found.task is Task.SEVERAL_LABELS:
        counts = [part.sum(axis=0) for part in (found.true & found.predicted, found.true, found.predicted)]
    else:
        parts = (found.true[found.is_right], found.true, found.predicted[found.predicted != NO_ANSWER])
        counts = [np.bincount(part, minlength=len(found.labels)) for part in parts]
    return np.transpose(counts)


def class_scores(found: Results) -> dict[str, dict[str, Any]]:
    """Precision, recall, F1 and rows of each label that occurs, and of the positive one."""
    return {
        found.labels[number]: precision_recall_f1(hits, actual, claimed) | {"rows": actual}
        for number, (hits, actual, claimed) in enumerate(label_counts(found).tolist())
        if actual or claimed or number == found.positive
    }


def confusion(found: Results) -> dict[str, dict[str, int]]:
    """Rows by true class and then by predicted class, without the zeros."""
    size = len(found.labels)
    pairs, counts = np.unique((found.true * size + found.predicted)[found.predicted != NO_ANSWER], return_counts=True)
    cells: dict[str, dict[str, int]] = {}
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        cells.setdefault(found.labels[pair // size], {})[found.labels[pair % size]] = count
    return cells


def summary(found: Results) -> dict[str, Any]:
    """Every figure, as --json prints it. A row without an answer counts as wrong."""
    rows, right = len(found.true), int(found.is_right.sum())
    classes = class_scores(found)
    macro = {name: sum(one[name] for one in classes.values()) / max(len(classes), 1) for name in AVERAGED}
    positive = None if found.positive is None else found.labels[found.positive]
    scores = {
        "rows": rows,
        "kind": found.origin.kind if found.origin else None,
        "seen_in_training": found.origin.seen if found.origin else None,
        "accuracy": right / rows,
        "accuracy_interval": wilson_interval(right, rows),
        "positive": positive,
        **{name: macro[name] if positive is None else classes[positive][name] for name in AVERAGED},
        "calibration_error": calibration(found).error,
        "classes": classes,
    }
    if found.task is Task.SEVERAL_LABELS:
        micro = precision_recall_f1(*label_counts(found).sum(axis=0).tolist())
        scores |= {f"micro_{name}": micro[name] for name in AVERAGED}
        return scores | {f"macro_{name}": macro[name] for name in AVERAGED}
    majority = max(classes, key=lambda label: classes[label]["rows"])
    return scores | {
        "baseline": classes[majority]["rows"] / rows,
        "majority": majority,
        "unanswered": int(np.count_nonzero(found.predicted == NO_ANSWER)),
        "confusion": confusion(found),
    }


def main_score(found: Results) -> float:
    """The one figure by which models are ranked: accuracy, or of several labels, micro F1."""
    if found.task is Task.SEVERAL_LABELS:
        return precision_recall_f1(*label_counts(found).sum(axis=0).tolist())["f1"]
    return float(found.is_right.mean())


def main_score_name(task: Task) -> str:
    return "micro F1" if task is Task.SEVERAL_LABELS else "accuracy"
