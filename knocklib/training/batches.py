"""Cut X and y into the batches that the steps of gradient descent see."""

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
MOST_BYTES_KEPT = 350_000_000  # of batches, for the next pass. Those beyond are made again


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

    kept: list[Batch] = []

    def every_pass() -> Iterator[Batch]:
        room = MOST_BYTES_KEPT
        for _ in range(iterations):
            yield from kept
            for start in range(len(kept), len(parts), MADE_AT_ONCE):
                made = parallel.each(lambda chosen: _batch(X, rows, chosen, c), parts[start : start + MADE_AT_ONCE])
                if room > 0:
                    kept.extend(made)
                    room -= sum(map(_size_of, made))
                yield from made

    batches = every_pass()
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


def _size_of(batch: Batch) -> int:
    """Roughly, in bytes. A product with several columns keeps the entries twice more."""
    X, entries = batch.X, batch.X.sparse.columns.nbytes
    by_weight = batch.places.nbytes + batch.penalty.nbytes + X.scale.nbytes + (0 if X.cells is None else X.cells.nbytes)
    return (
        by_weight + X.evidence.nbytes + X.dense.nbytes + X.offset.nbytes + entries * (5 if batch.y.shape[1] > 1 else 1)
    )
