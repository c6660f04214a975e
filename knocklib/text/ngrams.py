"""N-grams as integers: count them in a corpus, and find them in any text.

An n-gram's key is (index of its first n-1 terms among the known (n-1)-grams) * radix + its last term.
Keys are exact, so nothing collides, and sorting keys sorts the n-grams by name.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.arrays import Lookup
from knocklib.base.messages import KnockError
from knocklib.text.families import Stream
from knocklib.text.tokens import ROW_BITS

LONGEST = 10
KEYS_PER_SORT = 500_000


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


def count_longer(
    searches: Sequence[Search], known: Sequence[Lookup], once_per_text: bool, at_least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the n-grams one term longer than the known ones. Returns the sorted keys and their counts."""
    limit = searches[0].radix * max(len(known[-1].keys) if known else 1, 1)
    if limit.bit_length() + ROW_BITS > 63:
        raise KnockError("too many different n-grams; raise --min-count or lower --ngrams")

    def sorted_keys(search: Search) -> np.ndarray:
        found = search.found(known)
        keys, rows = search.next_keys(), search.stream.rows
        if len(known) > 1:  # an n-gram is no commoner than its own end, which rules out most long ones
            hopeful = np.flatnonzero((found[-1][search.stride :] >= 0) & (keys >= 0))
            keys, rows = keys.take(hopeful), rows.take(hopeful)
        if not once_per_text:
            return _sorted_valid(keys.astype(_narrowest(limit)))
        bits = int(rows.max(initial=0)).bit_length()
        keys = sorted_pairs(keys, rows[: len(keys)], limit, bits, distinct=True) >> bits
        return keys.astype(_narrowest(limit), copy=False)

    def tallied(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        keys = np.concatenate(parts)
        keys.sort()
        # Most n-grams are rare, so drop them first: a key is frequent if it is still there at_least - 1 places on.
        later = keys[at_least - 1 :]
        keys, counts = arrays.tally(later.compress(later == keys[: len(later)]))
        return keys.astype(np.int64), (counts + (at_least - 1)).astype(np.int32)

    keys, counts = zip(
        *parallel.each(tallied, _by_range(parallel.each(sorted_keys, searches, "counting"))), strict=True
    )
    return np.concatenate(keys), np.concatenate(counts)


def _by_range(blocks: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Regroup sorted arrays into ranges of values, each small enough to sort in the CPU's cache."""
    sample = np.sort(np.concatenate([block[::1000] for block in blocks]))
    step = max(KEYS_PER_SORT // 1000, len(sample) // 100)
    edges = arrays.without_repeats(sample[step::step])
    cuts = [itertools.pairwise([0, *block.searchsorted(edges).tolist(), len(block)]) for block in blocks]
    return [
        [block[start:stop] for block, (start, stop) in zip(blocks, part, strict=True)]
        for part in zip(*cuts, strict=True)
    ]


def sorted_pairs(high: np.ndarray, low: np.ndarray, high_limit: int, low_bits: int, distinct: bool) -> np.ndarray:
    """Pack pairs as high << low_bits | low and sort them, leaving out those with a negative half."""
    pairs: np.ndarray = high.astype(_narrowest(high_limit << low_bits))
    pairs <<= low_bits
    pairs |= low
    pairs = _sorted_valid(pairs)
    return arrays.without_repeats(pairs) if distinct else pairs


def _sorted_valid(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys[keys.searchsorted(keys.dtype.type(0)) :]


def _narrowest(limit: int) -> type:
    """32-bit integers sort twice as fast."""
    return np.int32 if limit < 1 << 31 else np.int64
