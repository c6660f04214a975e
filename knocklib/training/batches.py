"""Cut X and y into the batches that the steps of gradient descent see."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import progress
from knocklib.training.design import Design
from knocklib.training.rows import Rows

MADE_AT_ONCE = 8  # enough to share among the cores
MOST_ENTRIES_KEPT = 50_000_000  # past this, each pass makes its batches again, since they take twice the room of X


class Batch(NamedTuple):
    """Some rows, over just the weights that they touch."""

    X: Design
    y: np.ndarray
    importance: np.ndarray
    places: np.ndarray  # of its weights in the whole theta
    penalty: np.ndarray  # for each of those, the L2 penalty's strength beside this batch's mean cost
    share_left: float = 1.0  # of all the steps, this one included
    ends_pass: int = 0  # which pass it is the last batch of, from 1; or 0


def passes(
    X: Design, rows: Rows, size: int | None, iterations: int, c: float | None, show: bool = False
) -> Iterator[Batch]:
    """Every step's batch: the same ones in the same order, `iterations` times over. With no size, all the rows."""
    parts = np.array_split(rows.order, math.ceil(len(X) / (size or len(X))))
    steps = iterations * len(parts)

    def one_pass() -> Iterator[Batch]:
        for start in range(0, len(parts), MADE_AT_ONCE):
            yield from parallel.each(lambda chosen: _batch(X, rows, chosen, c), parts[start : start + MADE_AT_ONCE])

    batches: Iterator[Batch]
    if len(parts) > 1 and len(X.sparse.columns) > MOST_ENTRIES_KEPT:
        batches = itertools.chain.from_iterable(one_pass() for _ in range(iterations))
    else:
        batches = itertools.islice(itertools.cycle(one_pass()), steps)
    for step, batch in enumerate(progress(batches, "training", steps) if show else batches):
        whole_passes, beyond = divmod(step + 1, len(parts))
        yield batch._replace(share_left=1 - step / steps, ends_pass=0 if beyond else whole_passes)


def first_rows(X: Design, rows: Rows, count: int) -> Batch:
    return _batch(X, rows, rows.order[:count], c=None)


def _batch(X: Design, rows: Rows, chosen: np.ndarray, c: float | None) -> Batch:
    """Each occurrence of a feature carries an equal share of its penalty, so that a pass adds up to 1 / C."""
    part, features, places = X.rows(chosen)
    if c is None:
        penalty = np.zeros_like(part.scale)
    else:
        shares = np.divide(part.sparse.column_sums(), rows.occurrences.take(features), dtype=X.dtype)
        penalty = part.for_each_weight(len(part) / len(X), shares)
        penalty /= c * len(part)
    if len(part) == len(X):
        part = replace(part, sparse=part.sparse.for_many_products())
    return Batch(part, rows.y[chosen], rows.importance[chosen].astype(X.dtype), places, penalty)
