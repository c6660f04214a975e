"""Vectorised stand-ins for loops over lists, sets and dicts of integers."""

import ctypes
import itertools
import sys
from collections.abc import Callable

import numpy as np

SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio: its multiples spread evenly
LONG_RUN = 100  # elements; numpy gathers about this many in the time that Python takes to make one slice
CACHED_CELLS = 32_768  # a few arrays of this many numbers fit in the CPU's cache together
WORTH_ROOM = 200_000_000  # bytes; for less, touching freed pages again costs more than their room is worth


# Once it has freed a block this large, glibc reuses the memory of numpy's temporaries instead of remapping it.
bytes(30_000_000)


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts when runs of these lengths lie end to end, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    ends = lengths.cumsum(dtype=np.int64)
    result: np.ndarray = (starts + lengths - ends).repeat(lengths)
    result += np.arange(len(result))
    return result


def runs(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`values[start : start + length]` for each pair, end to end. Long runs are quicker to copy one by one."""
    if lengths.sum() <= LONG_RUN * len(lengths):
        return values.take(spans(starts, lengths))
    return np.concatenate([values[a:b] for a, b in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)])


def is_first_of_run(values: np.ndarray) -> np.ndarray:
    is_first = np.empty(len(values), bool)
    is_first[:1] = True
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first


def without_repeats(ordered: np.ndarray) -> np.ndarray:
    return ordered.compress(is_first_of_run(ordered))


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, whose first call imports numpy's masked arrays: a twentieth of a small step's time."""
    return without_repeats(np.sort(values))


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
    step = max(CACHED_CELLS // width, 1)
    return [slice(start, start + step) for start in range(0, length, step)]


def in_parts(function: Callable[..., np.ndarray], *tables: np.ndarray) -> np.ndarray:
    """`function(*tables)` for one that works row by row and keeps the first's shape, without large temporaries."""
    result = np.empty_like(tables[0])
    for part in cache_sized(*result.shape):
        result[part] = function(*(table[part] for table in tables))
    return result


def set_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`table[rows] = values` for 2-D arrays, but moving each row as one item, which is far quicker."""
    rows = rows.astype(np.intp, copy=False)
    if table.shape[1] == 1:
        table[:, 0][rows] = values[:, 0]
    else:
        row = np.dtype((np.void, table.shape[1] * table.itemsize))
        table.view(row)[:, 0][rows] = np.ascontiguousarray(values, table.dtype).view(row)[:, 0]


def hash_slots(keys: np.ndarray, bits: int, scramble: np.uint64 = SCRAMBLE) -> np.ndarray:
    """Spread 64-bit integers evenly over range(2^bits)."""
    slots = keys.view(np.uint64) * scramble
    slots >>= np.uint64(64 - bits)
    return slots.view(np.int64)


def sorted_pairs(high: np.ndarray, low: np.ndarray, high_limit: int, low_bits: int, distinct: bool) -> np.ndarray:
    """Pack pairs as high << low_bits | low and sort them, leaving out those with a negative half."""
    pairs: np.ndarray = high.astype(narrowest(high_limit << low_bits))
    pairs <<= low_bits
    pairs |= low
    pairs = sorted_valid(pairs)
    return without_repeats(pairs) if distinct else pairs


def sorted_valid(values: np.ndarray) -> np.ndarray:
    """Sort in place, and return those that are not negative."""
    values.sort()
    return values[values.searchsorted(values.dtype.type(0)) :]


def narrowest(limit: int) -> type:
    """The type for integers below a limit: those of 32 bits sort twice as fast."""
    return np.int32 if limit < 1 << 31 else np.int64


def make_room_for(size: int) -> None:
    """Hand freed memory back to the system. glibc keeps it for small arrays, and one of `size` bytes cannot use it."""
    if size > WORTH_ROOM and sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class Growing:
    """An array that is extended in time proportional to what is added. Threads may read while one of them extends."""

    def __init__(self, dtype: type, *first: int) -> None:
        self._room: np.ndarray = np.array(first, dtype)
        self.values = self._room

    def extend(self, more: np.ndarray) -> None:
        start, end = len(self.values), len(self.values) + len(more)
        if end > len(self._room):
            self._room = np.empty(2 * end, self._room.dtype)
            self._room[:start] = self.values
        self._room[start:end] = more
        self.values = self._room[:end]
