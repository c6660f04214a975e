"""Whether one model's lead over another, on the same rows, is more than chance."""

import math

import numpy as np

from knocklib.formats.results import Results
from knocklib.formats.tasks import Task
from knocklib.scoring import metrics

LEVEL = 0.05  # the customary one: a gap that chance gives less often than this counts as real


def p_value(one: Results, other: Results) -> float:
    """How often chance alone would part the two `metrics.main_score`s at least as far."""
    if one.task is Task.SEVERAL_LABELS:
        return paired_f1_test(one, other)
    return mcnemar(int(np.sum(one.is_right & ~other.is_right)), int(np.sum(other.is_right & ~one.is_right)))


def mcnemar(only_old_right: int, only_new_right: int) -> float:
    """McNemar's exact test: how often a fair coin would split these rows at least as unevenly."""
    n, k = only_old_right + only_new_right, np.arange(1, min(only_old_right, only_new_right) + 1)
    log_binomials = np.append(0, np.cumsum(np.log((n - k + 1) / k)))
    return min(1.0, math.exp(np.logaddexp.reduce(log_binomials) - (n - 1) * math.log(2)))


def paired_f1_test(one: Results, other: Results) -> float:
    """The normal approximation to a test that swaps the two models' answers for each row at random."""
    scores = [metrics.main_score(found) for found in (one, other)]
    hits = (one.true & one.predicted).sum(axis=1) - (other.true & other.predicted).sum(axis=1)
    claims = one.predicted.sum(axis=1) - other.predicted.sum(axis=1)
    # F1 is 2 hits / (true labels + claimed ones), so each row moves the gap in proportion to this.
    gains = 2 * hits - np.mean(scores) * claims
    spread = math.sqrt(np.sum(gains**2))
    return math.erfc(abs(gains.sum()) / spread / math.sqrt(2)) if spread else 1.0
