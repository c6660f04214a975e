"""Vectorised stand-ins for loops over lists, sets and dicts of integers."""

import itertools
import threading
from collections.abc import Callable

import numpy as np

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio: its multiples spread evenly


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts when runs of these lengths lie end to end, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    bounds = offsets(lengths)
    result = np.repeat(starts - bounds[:-1], lengths)
    result += np.arange(bounds[-1])
    return result


def runs(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`values[start : start + length]` for each pair, end to end. Long runs are quicker to copy one by one."""
    if lengths.sum() <= 100 * len(lengths):
        return values.take(spans(starts, lengths))
    return np.concatenate([values[a:b] for a, b in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)])


def is_first_of_run(values: np.ndarray) -> np.ndarray:
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first


def without_repeats(ordered: np.ndarray) -> np.ndarray:
    return ordered.compress(is_first_of_run(ordered))


def tally(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a sorted array, and how often each occurs."""
    starts = np.flatnonzero(is_first_of_run(ordered))
    return ordered.take(starts), np.diff(starts, append=len(ordered))


def nth_largest(values: np.ndarray, n: int) -> int:
    """Or 0, if there are fewer."""
    return int(np.partition(values, -n)[-n]) if n <= len(values) else 0


def slices(bounds: np.ndarray, size: int, most: int | None = None) -> list[slice]:
    """Group the runs between `bounds` into slices of about `size` elements and at most `most` runs."""
    count = len(bounds) - 1
    cuts = {0, count, *bounds.searchsorted(np.arange(size, bounds[-1], size)).tolist()}
    edges = sorted(cuts)
    return [
        slice(start, min(start + (most or count), stop))
        for first, stop in itertools.pairwise(edges)
        for start in range(first, stop, most or count)
    ]


def cache_sized(length: int, width: int = 1) -> list[slice]:
    """Parts of an array that stay in the CPU's cache through a chain of operations."""
    step = max(32_768 // width, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def in_parts(function: Callable[..., tuple[np.ndarray, ...]], *tables: np.ndarray) -> list[np.ndarray]:
    """`function(*tables)` for one that works row by row, without its temporaries ever being as large as the tables."""
    length = len(tables[0])
    results = [
        np.empty((length, *empty.shape[1:]), empty.dtype) for empty in function(*(table[:0] for table in tables))
    ]
    for part in cache_sized(length, tables[0].shape[1]):
        for result, values in zip(results, function(*(table[part] for table in tables)), strict=True):
            result[part] = values
    return results


def set_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`table[rows] = values` for 2-D arrays, but moving each row as one item, which is far quicker."""
    rows = rows.astype(np.intp, copy=False)
    if table.shape[1] == 1:
        table[:, 0][rows] = values[:, 0]
    else:
        row = np.dtype((np.void, table.shape[1] * table.itemsize))
        table.view(row)[:, 0][rows] = np.ascontiguousarray(values, table.dtype).view(row)[:, 0]


def hash_slots(keys: np.ndarray, bits: int) -> np.ndarray:
    """Spread integers evenly over range(2^bits)."""
    slots = np.multiply(
        keys if keys.itemsize != 8 else keys.view(np.uint64), SCRAMBLE, dtype=np.uint64, casting="unsafe"
    )
    slots >>= np.uint64(64 - bits)
    return slots.view(np.int64)


class Lookup:
    """Finds integers in a sorted array of distinct ones, none negative."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self._table: np.ndarray | None = None
        self._lock = threading.Lock()
        self._asked = 0
        self._is_dense = len(keys) > 0 and keys[-1] < max(8 * len(keys), 1 << 18)
        self._bits = (4 * len(keys)).bit_length()

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """The index of each wanted integer in `keys`, or -1."""
        if len(self.keys) == 0:
            return np.full(len(wanted), -1, np.int32)
        self._asked += len(wanted)
        if self._asked < len(self.keys) // 16:  # too few so far to pay for a table
            found = self.keys.searchsorted(wanted).astype(np.int32)
            return np.where(self.keys.take(found, mode="clip") == wanted, found, -1)
        if self._is_dense:
            return self._built().take(wanted + 1, mode="clip")
        return self._probe(wanted, hash_slots(wanted, self._bits))

    def _built(self) -> np.ndarray:
        with self._lock:
            if self._table is None:
                self._table = self._dense_table() if self._is_dense else self._hash_table()
        return self._table

    def _dense_table(self) -> np.ndarray:
        table = np.full(self.keys[-1] + 3, -1, np.int32)  # a spare -1 at each end, for whatever is out of range
        table[self.keys + 1] = np.arange(len(self.keys))
        return table

    def _hash_table(self) -> np.ndarray:
        """Linear probing: a key whose slot is taken tries the next one."""
        table = np.full(1 << self._bits, -1, np.int32)
        waiting, slots = np.arange(len(self.keys), dtype=np.int32), hash_slots(self.keys, self._bits)
        table[slots] = waiting
        while len(lost := np.flatnonzero(table.take(slots) != waiting)):
            waiting, slots = waiting.take(lost), (slots.take(lost) + 1) % len(table)
            free = np.flatnonzero(table.take(slots) < 0)
            table[slots.take(free)] = waiting.take(free)
        return table

    def _probe(self, wanted: np.ndarray, slots: np.ndarray) -> np.ndarray:
        table = self._built()
        found = table.take(slots)
        unsure = np.flatnonzero((self.keys.take(found) != wanted) & (found >= 0))
        slots = slots.take(unsure)
        while len(unsure):
            slots += 1
            found[unsure] = tried = table.take(slots, mode="wrap")
            again = np.flatnonzero((self.keys.take(tried) != wanted.take(unsure)) & (tried >= 0))
            unsure, slots = unsure.take(again), slots.take(again)
        return found
