"""Make a model's probabilities true on texts that it has not seen, and choose the thresholds of several labels.

Both need scores of unseen texts. A trial gives them: the same fit again, with some rows held out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knocklib.formats.tasks import Task
from knocklib.training.rows import Rows

FOLDS = 5
ENOUGH_HELD_OUT = 200  # rows; a small corpus takes more than one trial to give them
# A trial is of a sample, so that it costs a large corpus little. A rare label needs more rows to be seen at all.
TRIAL_ENTRIES, TRIAL_ROWS, TRIAL_ROWS_OF_A_LABEL = 3_000_000, 5_000, 500

FACTORS = 2.0 ** np.arange(-6, 2.1, 0.125)  # what the scores may be multiplied by
FACTOR_DOUBT = 1.5  # how far from 1 the factor is thought to be before any text is seen, in powers of two
SHIFT_PENALTY = 10.0  # a label's bias moves freely only once its held-out rows outweigh about this many
THRESHOLDS = np.linspace(0.02, 0.9, 45)

Link = Callable[[np.ndarray], np.ndarray]  # from scores to probabilities


class Trial(NamedTuple):
    """The held-out rows."""

    scores: np.ndarray  # (h, k)
    y: np.ndarray  # (h, k)
    weight: np.ndarray  # (h, 1) or (h, k)
    rows: np.ndarray  # (h,) their numbers


def held_out(rows: Rows, fit_and_score: Callable[[Rows, Rows], np.ndarray]) -> Trial:
    """`fit_and_score` learns from the first rows that it is given, and scores the second."""
    size = max(TRIAL_ROWS, TRIAL_ROWS_OF_A_LABEL / np.median(np.minimum(rows.shares, 1 - rows.shares)))
    sample = rows.order[: int(size)]
    sample = sample[: rows.X.lengths[sample].cumsum().searchsorted(TRIAL_ENTRIES) + 1]
    fold_of_row = rows.groups[sample] % FOLDS  # near-copies stay together
    k = rows.y.shape[1]
    parts = [Trial(np.empty((0, k)), rows.y[:0], rows.weight[:0], sample[:0])]
    for fold in range(FOLDS):
        if sum(len(part.y) for part in parts) >= ENOUGH_HELD_OUT:
            break
        seen, unseen = rows.only(sample[fold_of_row != fold]), rows.only(sample[fold_of_row == fold])
        is_kept = seen.occurrences >= rows.least  # the features that step 72 would have kept
        if len(unseen.y) and seen.occurrences[is_kept].any():
            scores = fit_and_score(seen.keeping(is_kept), unseen.keeping(is_kept))
            parts.append(Trial(scores, unseen.y, unseen.weight, sample[fold_of_row == fold]))
    return Trial(*map(np.concatenate, zip(*parts, strict=True)))


def calibration(trial: Trial, prior: np.ndarray, task: Task, link: Link) -> tuple[float, np.ndarray]:
    """The factor and the (k,) shifts that make `factor * scores + shifts` fit the held-out rows.

    As the factor falls, the scores fall back on the prior.
    """
    scores = (trial.scores - prior).astype(np.float32)
    weight, base = trial.weight.astype(np.float32), prior.astype(np.float32)

    def cost(factor: float) -> float:
        h = link(factor * scores + base)
        of_truth = np.where(trial.y, h, 1 if task is Task.MANY_CLASSES else 1 - h)
        doubt = (np.log2(factor) / FACTOR_DOUBT) ** 2 / 2
        return float(doubt - (weight * np.log(np.maximum(of_truth, 1e-7))).sum(dtype=float))

    for _ in range(2):  # each of the two moves the other a little
        factor = _cheapest(FACTORS, cost)
        for _ in range(3):
            h = link(factor * scores + base)
            excess = (weight * (h - trial.y)).sum(axis=0) + SHIFT_PENALTY * (base - prior)
            base -= np.clip(excess / ((weight * h * (1 - h)).sum(axis=0) + SHIFT_PENALTY), -1, 1)
    return factor, base - factor * prior


def _cheapest(values: np.ndarray, cost: Callable[[float], float]) -> float:
    """By halving, for a cost that falls and then rises."""
    low, high = 0, len(values) - 1
    while low < high:
        middle = (low + high) // 2
        if cost(float(values[middle])) > cost(float(values[middle + 1])):
            low = middle + 1
        else:
            high = middle
    return float(values[low])


def thresholds(probabilities: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    """For each label, halfway between the threshold of its own best F1 and the one that is best for all together.

    A label's own rests on few rows, and alone would buy a rare label's recall with many false alarms.
    """
    hits = np.array([((probabilities >= threshold) & y).sum(axis=0) for threshold in THRESHOLDS])
    named = np.array([(probabilities >= threshold).sum(axis=0) for threshold in THRESHOLDS]) + y.sum(axis=0)
    if not hits.any():
        return (0.5,) * y.shape[1]
    shared = _middle_of_best(hits.sum(axis=1, keepdims=True) / np.maximum(named.sum(axis=1, keepdims=True), 1))
    own = np.where(hits.any(axis=0), _middle_of_best(hits / np.maximum(named, 1)), shared)
    return tuple(((own + shared) / 2).round(4).tolist())


def _middle_of_best(f1: np.ndarray) -> np.ndarray:
    """For each column, the mean of the thresholds that tie for its highest value."""
    is_best = f1 == f1.max(axis=0)
    return (THRESHOLDS[:, None] * is_best).sum(axis=0) / is_best.sum(axis=0)
