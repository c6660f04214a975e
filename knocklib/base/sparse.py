"""A matrix of small counts, stored as the column numbers in each row. A count of 2 is a number listed twice."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knocklib.base import arrays, parallel

ENTRIES_PER_BLOCK = 400_000  # about as many as stay in the CPU's cache
WEIGHTS_PER_RECTANGLE = 200_000  # likewise, where each entry stands for a row of weights
MOST_PADDING = 1.4  # a rectangle's longest row is at most this many times its shortest

Rectangle = tuple[
    np.ndarray, np.ndarray, np.ndarray
]  # its rows, their columns side by side, and where those are padding


@dataclass(frozen=True)
class Matrix:
    bounds: np.ndarray  # (m + 1,) row i is columns[bounds[i]:bounds[i + 1]]
    columns: np.ndarray  # (entries,)
    width: int

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        """(m, n) @ (n, k). BLAS is never used, since its sums change with the number of threads."""
        product = np.zeros((len(self), weights.shape[1]), weights.dtype)
        if weights.shape[1] == 1:
            filled, starts = self._filled_rows
            product[:, 0][filled] = np.add.reduceat(weights[:, 0].take(self.columns, mode="wrap"), starts)
        else:
            for rows, columns, padding in self._rectangles_for(weights.shape[1]):
                cells = weights.take(columns, axis=0)
                cells.reshape(-1, weights.shape[1])[padding] = 0
                arrays.set_rows(product, rows, cells[0] if len(cells) == 1 else cells.sum(axis=0))
        return product

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """(m, n).T @ (m, k)"""
        if values.shape[1] > 1:
            return self._transposed @ values
        sums = np.zeros(self.width, values.dtype)
        np.add.at(sums, self.columns.astype(np.intp), np.repeat(values[:, 0], self.lengths))
        return sums[:, None]

    def for_many_products(self) -> "Matrix":
        return _Reused(self.bounds, self.columns.astype(np.intp), self.width)

    def column_sums(self) -> np.ndarray:
        sums = np.zeros(self.width, np.int32)
        for start in range(0, len(self.columns), ENTRIES_PER_BLOCK):  # `bincount` would copy them all to 64 bits
            columns = self.columns[start : start + ENTRIES_PER_BLOCK].astype(np.intp)
            np.add.at(sums, columns, np.ones(len(columns), np.int32))
        return sums

    def rows(self, chosen: np.ndarray | slice) -> "Matrix":
        if isinstance(chosen, slice):
            bounds = self.bounds[chosen.start : chosen.stop + 1]
            return Matrix(bounds - bounds[0], self.columns[bounds[0] : bounds[-1]], self.width)
        lengths = self.lengths.take(chosen)
        return Matrix(arrays.offsets(lengths), arrays.runs(self.columns, self.bounds.take(chosen), lengths), self.width)

    def binary(self) -> "Matrix":
        """Every count cut to 1. Each row's columns must be sorted."""
        is_new = arrays.is_first_of_run(self.columns)
        is_new[self._filled_rows[1]] = True
        kept = np.flatnonzero(is_new)
        return Matrix(kept.searchsorted(self.bounds), self.columns.take(kept), self.width)

    def narrowed(self) -> tuple[np.ndarray, "Matrix"]:
        """The columns that are in use, and the matrix of those alone."""
        columns, is_used = self.columns.astype(np.intp), np.zeros(self.width, bool)
        is_used[columns] = True
        used, place = np.flatnonzero(is_used), np.empty(self.width, np.int32)
        place[used] = np.arange(len(used), dtype=np.int32)
        return used, Matrix(self.bounds, place.take(columns, mode="wrap"), len(used))

    def keeping(self, is_kept: np.ndarray) -> "Matrix":
        """Some of the columns, renumbered in their order."""
        columns = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, -1).take(self.columns)
        entries = np.flatnonzero(columns >= 0)
        return Matrix(entries.searchsorted(self.bounds), columns.take(entries), int(np.count_nonzero(is_kept)))

    def split_rows(self, group_of_column: np.ndarray, groups: int) -> "Matrix":
        """Each row as `groups` rows, one for each group of columns."""
        new_rows = np.repeat(np.arange(0, len(self) * groups, groups, dtype=np.int32), self.lengths)
        new_rows += group_of_column.take(self.columns)
        columns = self.columns
        if (new_rows[1:] < new_rows[:-1]).any():
            order = new_rows.argsort(kind="stable")
            new_rows, columns = new_rows.take(order), columns.take(order)
        return Matrix(new_rows.searchsorted(np.arange(len(self) * groups + 1, dtype=np.int32)), columns, self.width)

    def row_blocks(self, scores: int = 1) -> list[slice]:
        """Blocks that are small in their entries, and in their product with that many columns of weights."""
        return arrays.slices(self.bounds, ENTRIES_PER_BLOCK, max(ENTRIES_PER_BLOCK // scores, 1))

    @functools.cached_property
    def _filled_rows(self) -> tuple[np.ndarray | slice, np.ndarray]:
        """`reduceat` gives an empty row its neighbour's first value, so it must see only the others."""
        filled = slice(None) if self.lengths.all() else np.flatnonzero(self.lengths)
        return filled, self.bounds[:-1][filled]

    @functools.cached_property
    def _transposed(self) -> "Matrix":
        bits = len(self).bit_length()
        entries = self.columns.astype(np.int64) << bits
        entries |= np.repeat(np.arange(len(self)), self.lengths)
        entries.sort()
        return Matrix(arrays.offsets(self.column_sums()), entries & (1 << bits) - 1, len(self))

    def _rectangles_for(self, k: int) -> list[Rectangle]:
        if k not in self._known_rectangles:
            self._known_rectangles[k] = self._rectangles(max(WEIGHTS_PER_RECTANGLE // k, 1))
        return self._known_rectangles[k]

    @functools.cached_property
    def _known_rectangles(self) -> dict[int, list[Rectangle]]:
        return {}

    def _rectangles(self, most_entries: int) -> list[Rectangle]:
        """Rows of like length, padded to the same: numpy sums a rectangle far faster than ragged rows of vectors."""
        order = self.lengths.astype(np.uint16 if self.lengths.max(initial=0) < 1 << 16 else int).argsort(kind="stable")
        lengths, starts = self.lengths.take(order), self.bounds.take(order)
        rectangles, first = [], int(lengths.searchsorted(1))
        while first < len(order):
            height = int(lengths[first] * MOST_PADDING)
            last = min(int(lengths.searchsorted(height, "right")), first + max(1, most_entries // height))
            steps = np.arange(lengths[last - 1])[:, None]
            columns = self.columns.take(starts[first:last] + steps, mode="clip")
            shortest = lengths[first]  # there is no padding above this
            padding = (steps[shortest:] >= lengths[first:last]).ravel().nonzero()[0] + shortest * (last - first)
            rectangles.append((order[first:last], columns, padding))
            first = last
        return rectangles


class _Reused(Matrix):
    """Keeps each entry's row, in row order and in column order: a cost that tens of products pay back.

    Each product goes through the entries in the order in which neighbours add to different sums, so none waits.
    """

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return super().__matmul__(weights) if weights.shape[1] > 1 else _scattered(*self._by_column, weights, len(self))

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self._transposed @ values if values.shape[1] > 1 else _scattered(*self._by_row, values, self.width)

    @functools.cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(np.arange(len(self)), self.lengths), self.columns

    @functools.cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(np.arange(self.width), self._transposed.lengths), self._transposed.columns


def _scattered(sources: np.ndarray, targets: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    sums = np.zeros(size, values.dtype)
    np.add.at(sums, targets, values[:, 0].take(sources, mode="wrap"))
    return sums[:, None]


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    starts = arrays.offsets(np.array([len(block.columns) for block in blocks]))
    columns = np.empty(starts[-1], np.int32)
    parallel.each(lambda i: np.copyto(columns[starts[i] : starts[i + 1]], blocks[i].columns), range(len(blocks)))
    return Matrix(arrays.offsets(np.concatenate([block.lengths for block in blocks])), columns, blocks[0].width)
