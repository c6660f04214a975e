"""A matrix of small counts, stored as the column numbers in each row. A count of 2 is a number listed twice."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knocklib import arrays, parallel

CELLS_PER_BLOCK = 400_000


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
        if len(self.columns) * weights.shape[1] > 8 * CELLS_PER_BLOCK and len(self._blocks) > 1:
            return np.concatenate(parallel.each(lambda block: block._times(weights), self._blocks))
        return self._times(weights)

    def _times(self, weights: np.ndarray) -> np.ndarray:
        product = np.zeros((len(self), weights.shape[1]), weights.dtype)
        if weights.shape[1] == 1:
            filled, starts = self._filled_rows
            product[:, 0][filled] = np.add.reduceat(weights[:, 0].take(self.columns), starts)
        else:
            for rows, columns, padding in self._rectangles:
                cells = weights.take(columns, axis=0)
                cells.reshape(-1, weights.shape[1])[padding] = 0
                arrays.set_rows(product, rows, cells[0] if len(cells) == 1 else cells.sum(axis=0))
        return product

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        """(m, n).T @ (m, k)"""
        if values.shape[1] > 1 or "_transposed" in vars(self):
            return self._transposed @ values
        sums = np.bincount(self.columns, np.repeat(values[:, 0].astype(float), self.lengths), self.width)
        return sums.astype(values.dtype, copy=False)[:, None]

    def for_many_products(self) -> "Matrix":
        """The same matrix, rearranged at a cost that tens of products pay back."""
        ready = Matrix(self.bounds, self.columns.astype(np.intp), self.width)
        ready._transposed  # noqa: B018
        return ready

    def column_sums(self) -> np.ndarray:
        return np.bincount(self.columns, minlength=self.width)

    def rows(self, chosen: np.ndarray | slice) -> "Matrix":
        if isinstance(chosen, slice):
            bounds = self.bounds[chosen.start : chosen.stop + 1]
            return Matrix(bounds - bounds[0], self.columns[bounds[0] : bounds[-1]], self.width)
        lengths = self.lengths.take(chosen)
        columns = self.columns.take(arrays.spans(self.bounds.take(chosen), lengths))
        return Matrix(arrays.offsets(lengths), columns, self.width)

    def binary(self) -> "Matrix":
        """Every count cut to 1. Each row's columns must be sorted."""
        is_new = arrays.is_first_of_run(self.columns)
        is_new[self._filled_rows[1]] = True
        kept = np.flatnonzero(is_new)
        return Matrix(kept.searchsorted(self.bounds), self.columns.take(kept), self.width)

    def narrowed(self) -> tuple[np.ndarray, "Matrix"]:
        """The columns that are in use, and the matrix of those alone."""
        bits = len(self.columns).bit_length()
        entries = self.columns.astype(np.int64) << bits
        entries |= np.arange(len(entries))
        entries.sort()
        ordered = entries >> bits
        is_first = arrays.is_first_of_run(ordered)
        used = ordered.compress(is_first)
        columns = np.empty(len(entries), np.uint16 if len(used) < 1 << 16 else np.int32)
        entries &= (1 << bits) - 1
        columns[entries] = np.cumsum(is_first, dtype=columns.dtype) - 1
        return used.astype(np.int32), Matrix(self.bounds, columns, len(used))

    def split_rows(self, group_of_column: np.ndarray, groups: int) -> "Matrix":
        """Each row as `groups` rows, one for each group of columns."""
        new_rows = np.repeat(np.arange(0, len(self) * groups, groups, dtype=np.int32), self.lengths)
        new_rows += group_of_column.take(self.columns)
        columns = self.columns
        if (new_rows[1:] < new_rows[:-1]).any():
            order = new_rows.argsort(kind="stable")
            new_rows, columns = new_rows.take(order), columns.take(order)
        return Matrix(new_rows.searchsorted(np.arange(len(self) * groups + 1, dtype=np.int32)), columns, self.width)

    def row_blocks(self) -> list[slice]:
        return arrays.slices(self.bounds, CELLS_PER_BLOCK)

    @functools.cached_property
    def _blocks(self) -> list["Matrix"]:
        return [self.rows(rows) for rows in self.row_blocks()]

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

    @functools.cached_property
    def _rectangles(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Rows of like length, padded to the same: numpy sums a rectangle far faster than ragged rows of vectors."""
        size_class = np.ceil(2 * np.log2(np.maximum(self.lengths, 0.5))).astype(np.int8)
        rectangles = []
        for size in np.flatnonzero(np.bincount(size_class + 2)[2:]).tolist():
            alike = np.flatnonzero(size_class == size)
            height = int(self.lengths.take(alike).max())
            steps, most = np.arange(height)[:, None], max(1, 8_000 // height)
            for rows in (alike[start : start + most] for start in range(0, len(alike), most)):
                columns = self.columns.take(self.bounds.take(rows) + steps, mode="clip")
                rectangles.append((rows, columns, np.flatnonzero(steps >= self.lengths.take(rows))))
        return rectangles


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    lengths = np.concatenate([block.lengths for block in blocks])
    return Matrix(arrays.offsets(lengths), np.concatenate([block.columns for block in blocks]), blocks[0].width)
