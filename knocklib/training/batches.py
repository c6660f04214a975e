"""Cut X and y into the batches that the steps of gradient descent see."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knocklib.base import parallel
from knocklib.training.design import Design
from knocklib.training.rows import Rows

MADE_AT_ONCE = 8  # enough to share among the cores
MOST_ENTRIES_KEPT = 50_000_000  # past this, each pass makes its batches again, since they take twice the room of X


class Batch(NamedTuple):
    """Some rows, over just the weights that they touch."""

    X: Design
    y: np.ndarray
    weight: np.ndarray  # how much each row counts
    places: np.ndarray  # of its weights in the whole theta
    penalty: np.ndarray  # for each of those, the L2 penalty's strength beside this batch's mean cost


def batch_of(X: Design, rows: Rows, chosen: np.ndarray, c: float | None) -> Batch:
    """Each occurrence of a feature carries an equal share of its penalty, so that a pass adds up to 1 / C."""
    part, features, places = X.rows(chosen)
    if c is None:
        penalty = np.zeros_like(part.scale)
    else:
        shares = part.sparse.column_sums() / rows.occurrences.take(features)
        penalty = part.for_each_weight(len(part) / len(X), shares) / (c * len(part))
    if len(part) == len(X):
        part = replace(part, sparse=part.sparse.for_many_products())
    return Batch(part, rows.y[chosen], rows.weight[chosen].astype(X.scale.dtype), places, penalty)


def count(rows: Rows, size: int) -> int:
    """How many batches a pass has."""
    return math.ceil(len(rows.y) / size)


def passes(X: Design, rows: Rows, size: int, iterations: int, c: float | None) -> Iterator[Batch]:
    """Every step's batch: the same ones in the same order, `iterations` times over."""
    parts = np.array_split(rows.order, count(rows, size))

    def one_pass() -> Iterator[Batch]:
        for start in range(0, len(parts), MADE_AT_ONCE):
            yield from parallel.each(lambda chosen: batch_of(X, rows, chosen, c), parts[start : start + MADE_AT_ONCE])

    if len(parts) > 1 and len(X.sparse.columns) > MOST_ENTRIES_KEPT:
        return itertools.chain.from_iterable(one_pass() for _ in range(iterations))
    return itertools.islice(itertools.cycle(one_pass()), iterations * len(parts))
