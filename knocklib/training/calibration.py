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
# A trial learns from a sample, so that it costs a large corpus little. A rare label needs more rows to be seen at all.
TRIAL_ROWS, TRIAL_ROWS_OF_A_LABEL = 3_000, 400
TRIAL_SCORES = 100_000  # rows x classes, since each of many classes adds to the work
TRIAL_ROWS_OF_A_CLASS = 4  # but with fewer than these, a trial would learn nothing
TRIAL_ENTRIES = 3_000_000  # of X, on either side

FACTORS = 2.0 ** np.arange(-6, 1.1, 0.125)  # what the scores may be multiplied by
FACTOR_DOUBT = 0.9  # how far the factor is thought to be from the usual one, in powers of two
ROWS_TO_BE_SURE = 250  # of two classes; a model of far fewer is usually too sure of itself
# The margin favours a rare label and leaves an ordinary one alone, so the rarer a label, the freer its bias is.
SHIFT_DOUBT = 0.05  # how far, for each squared unit of its prior score
THRESHOLDS = np.linspace(0.02, 0.9, 45)
THRESHOLD_DOUBT = 100  # held-out labels. On far fewer, the best F1 is to give every label, so thresholds stay near 0.5

Link = Callable[[np.ndarray], np.ndarray]  # from scores to probabilities


class Trial(NamedTuple):
    """The held-out rows."""

    scores: np.ndarray  # (h, k)
    y: np.ndarray  # (h, k)
    weight: np.ndarray  # (h, 1) or (h, k)
    rows: np.ndarray  # (h,) their numbers


def held_out(rows: Rows, fit_and_score: Callable[[Rows, Rows], np.ndarray]) -> Trial:
    """`fit_and_score` learns from the first rows that it is given, and scores the second."""
    size, fold_of_row = _trial_size(rows), rows.groups[rows.order] % FOLDS  # near-copies stay together

    def sample(is_wanted: np.ndarray) -> np.ndarray:
        chosen = rows.order[is_wanted][:size]
        return chosen[: rows.X.lengths[chosen].cumsum().searchsorted(TRIAL_ENTRIES) + 1]

    parts = [Trial(np.empty((0, rows.y.shape[1])), rows.y[:0], rows.importance[:0], rows.order[:0])]
    for fold in range(FOLDS):
        if sum(len(part.y) for part in parts) >= ENOUGH_HELD_OUT:
            break
        held = sample(fold_of_row == fold)
        seen, unseen = rows.only(sample(fold_of_row != fold)), rows.only(held)
        is_kept = seen.occurrences >= rows.least  # the features that step 72 would have kept
        if len(held) and seen.occurrences[is_kept].any():
            scores = fit_and_score(seen.keeping(is_kept), unseen.keeping(is_kept))
            parts.append(Trial(scores, unseen.y, unseen.importance, held))
    return Trial(*map(np.concatenate, zip(*parts, strict=True)))


def _trial_size(rows: Rows) -> int:
    if rows.vectors.size:  # the trial also weighs the words against the vectors, and words gain more from each row
        return len(rows.y)
    if rows.task is Task.MANY_CLASSES:  # all the classes tell of the one factor
        return min(TRIAL_ROWS, max(TRIAL_SCORES // rows.classes, TRIAL_ROWS_OF_A_CLASS * rows.classes))
    return max(
        TRIAL_ROWS,
        int(TRIAL_ROWS_OF_A_LABEL / np.sort(np.minimum(rows.shares, 1 - rows.shares))[len(rows.shares) // 2]),
    )


def calibration(rows: Rows, trial: Trial, prior: np.ndarray, link: Link) -> tuple[float, np.ndarray]:
    """The factor and the (k,) shifts that make `factor * scores + shifts` fit the held-out rows."""
    task, texts = rows.task, np.sum(1 / rows.copies) * rows.classes / 2  # a row tells more among more classes
    usual = 1.0 if rows.vectors.size else np.sqrt(texts / (texts + ROWS_TO_BE_SURE))
    scores, weight = trial.scores.astype(np.float32), trial.weight.astype(np.float32)
    rarity = prior - prior.mean() if task is Task.MANY_CLASSES else prior
    shift_doubt = SHIFT_DOUBT * rarity**2
    # A rare label's scores lie far from 0, so a factor alone would change its rate. It works from the prior instead.
    pivot = (prior - rarity * (1 - np.minimum(shift_doubt, 1))).astype(np.float32)
    scores -= pivot
    shifts = np.zeros_like(pivot)

    def cost(factor: float) -> float:
        h = link(factor * scores + pivot + shifts)
        of_truth = np.where(trial.y, h, 1 if task is Task.MANY_CLASSES else 1 - h)
        doubt = (np.log2(factor / usual) / FACTOR_DOUBT) ** 2 / 2
        return float(doubt - (weight * np.log(np.maximum(of_truth, 1e-7))).sum(dtype=float))

    for _ in range(2):  # each of the two moves the other a little
        factor = _cheapest(FACTORS, cost)
        for _ in range(3):  # steps of descent, each divided by the cost's curvature
            h = link(factor * scores + pivot + shifts)
            slope = shift_doubt**2 * (weight * (h - trial.y)).sum(axis=0) + shifts
            curvature = shift_doubt**2 * (weight * h * (1 - h)).sum(axis=0) + 1
            shifts -= np.clip(slope / curvature, -1, 1)
    return factor, (1 - factor) * pivot + shifts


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
    shared = _middle_of_best(hits.sum(axis=1, keepdims=True) / np.maximum(named.sum(axis=1, keepdims=True), 1))
    own = np.where(hits.any(axis=0), _middle_of_best(hits / np.maximum(named, 1)), shared)
    sureness = y.sum() / (y.sum() + THRESHOLD_DOUBT)
    return tuple((sureness * (own + shared) / 2 + (1 - sureness) * 0.5).round(4).tolist())


def _middle_of_best(f1: np.ndarray) -> np.ndarray:
    """For each column, the mean of the thresholds that tie for its highest value."""
    is_best = f1 == f1.max(axis=0)
    return (THRESHOLDS[:, None] * is_best).sum(axis=0) / is_best.sum(axis=0)
