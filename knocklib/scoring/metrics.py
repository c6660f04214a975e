"""How good a set of results is. Steps 77, 78 and 79 must give the same figures."""

import math
from typing import Any, NamedTuple

import numpy as np

from knocklib.formats.results import Results

Z_95 = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations
CALIBRATION_BINS = 20


class Calibration(NamedTuple):
    """The answered rows, binned by the probability of their predicted label. Empty bins are left out."""

    rows: np.ndarray
    probability: np.ndarray  # each bin's mean
    accuracy: np.ndarray

    @property
    def error(self) -> float:
        """Expected calibration error: the mean gap between probability and accuracy."""
        return float((self.rows * np.abs(self.probability - self.accuracy)).sum() / max(self.rows.sum(), 1))


def calibration(found: Results) -> Calibration:
    return calibration_of(found.probability[found.is_answered], found.is_right[found.is_answered])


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


def class_scores(found: Results) -> dict[str, dict[str, Any]]:
    """Precision, recall, F1 and rows of each class that occurs, and of the positive one. 0/0 counts as 0."""
    hits, actual, claimed = (
        np.bincount(part, minlength=len(found.labels)).tolist()
        for part in (found.true[found.is_right], found.true, found.predicted[found.is_answered])
    )
    return {
        label: {
            "precision": hits[c] / max(claimed[c], 1),
            "recall": hits[c] / max(actual[c], 1),
            "f1": 2 * hits[c] / max(actual[c] + claimed[c], 1),
            "rows": actual[c],
        }
        for c, label in enumerate(found.labels)
        if actual[c] or claimed[c] or c == found.positive
    }


def confusion(found: Results) -> dict[str, dict[str, int]]:
    """Rows by true label and then by predicted label, without the zeros."""
    size = len(found.labels)
    pairs, counts = np.unique((found.true * size + found.predicted)[found.is_answered], return_counts=True)
    cells: dict[str, dict[str, int]] = {}
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        cells.setdefault(found.labels[pair // size], {})[found.labels[pair % size]] = count
    return cells


def summary(found: Results) -> dict[str, Any]:
    """Every figure, as --json prints it. A row without an answer counts as wrong."""
    rows, right = len(found.true), int(found.is_right.sum())
    classes = class_scores(found)
    positive = None if found.positive is None else found.labels[found.positive]
    averaged = list(classes.values()) if positive is None else [classes[positive]]
    majority = max(classes, key=lambda label: classes[label]["rows"])
    return {
        "rows": rows,
        "kind": found.origin.kind if found.origin else None,
        "seen_in_training": found.origin.seen if found.origin else None,
        "accuracy": right / rows,
        "accuracy_interval": wilson_interval(right, rows),
        "baseline": classes[majority]["rows"] / rows,
        "majority": majority,
        "positive": positive,
        **{name: sum(one[name] for one in averaged) / len(averaged) for name in ("precision", "recall", "f1")},
        "calibration_error": calibration(found).error,
        "unanswered": rows - int(found.is_answered.sum()),
        "classes": classes,
        "confusion": confusion(found),
    }
