"""N-grams as integers, and how to find the known ones in a text.

An n-gram's key is (index of its first n-1 terms among the known (n-1)-grams) * radix + its last term.
Keys are exact, so nothing collides, and sorting keys sorts the n-grams by name.
"""

from collections.abc import Sequence

import numpy as np

from knocklib.base import arrays
from knocklib.base.arrays import Lookup
from knocklib.text.streams import Stream

LONGEST = 10  # longer runs of words only recognise copies


def unpacked(keys: np.ndarray, radix: int) -> tuple[np.ndarray, np.ndarray]:
    """`divmod`, but quicker: numpy has a fast path for dividing by one number, and none for the remainder."""
    starts = keys // radix
    return starts, keys - starts * radix


class Search:
    """The n-grams of one stream, found for n = 1, 2, ... in turn."""

    def __init__(self, stream: Stream, stride: int, radix: int) -> None:
        self.stream, self.stride, self.radix = stream, stride, radix
        self._found: list[np.ndarray] = []

    def found(self, known: Sequence[Lookup]) -> list[np.ndarray]:
        """For each n, the index in known[n - 1] of the n-gram that starts at each position, or -1."""
        for lookup in known[len(self._found) :]:
            self._found.append(lookup.find(self.next_keys()))
        return self._found

    def next_keys(self) -> np.ndarray:
        """Extend each n-gram that was found by one term. Where that makes none, the key is -1."""
        terms, rows = self.stream
        if not self._found:
            return terms
        reach = len(self._found) * self.stride
        keys = np.multiply(self._found[-1][: len(terms[reach:])], self.radix, dtype=np.int64)
        keys += terms[reach:]
        keys[np.flatnonzero(rows[: len(keys)] != rows[reach:])] = -1
        return np.maximum(keys, -1, out=keys)


def sorted_pairs(high: np.ndarray, low: np.ndarray, high_limit: int, low_bits: int, distinct: bool) -> np.ndarray:
    """Pack pairs as high << low_bits | low and sort them, leaving out those with a negative half."""
    pairs: np.ndarray = high.astype(narrowest(high_limit << low_bits))
    pairs <<= low_bits
    pairs |= low
    pairs = sorted_valid(pairs)
    return arrays.without_repeats(pairs) if distinct else pairs


def sorted_valid(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys[keys.searchsorted(keys.dtype.type(0)) :]


def narrowest(limit: int) -> type:
    """32-bit integers sort twice as fast."""
    return np.int32 if limit < 1 << 31 else np.int64
