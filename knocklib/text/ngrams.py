"""N-grams as integers, and how to find the known ones in a text.

An n-gram's key is (index of its first n-1 terms among the known (n-1)-grams) * radix + its last term.
Keys are exact, so nothing collides, and sorting keys sorts the n-grams by name.
"""

from collections.abc import Sequence

import numpy as np

from knocklib.base.lookup import Lookup
from knocklib.text.streams import Stream

LONGEST = 10  # longer runs of words only recognise copies


def unpacked(keys: np.ndarray, radix: int) -> tuple[np.ndarray, np.ndarray]:
    """`divmod`, but quicker: numpy has a fast path for dividing by one number, and none for the remainder."""
    starts = keys // radix
    return starts, keys - starts * radix


def find(
    stream: Stream, stride: int, radix: int, known: Sequence[Lookup], longer: Sequence[np.ndarray] = ()
) -> list[np.ndarray]:
    """For each n, the index in known[n - 1] of the n-gram that starts at each position, or -1.

    `longer` is what an earlier call found for n = 2, 3, ..., which costs far more than n = 1.
    """
    found = [known[0].find(stream.terms), *longer]
    for lookup in known[len(found) :]:
        found.append(lookup.find(next_keys(stream, stride, radix, found)))
    return found


def next_keys(stream: Stream, stride: int, radix: int, found: Sequence[np.ndarray]) -> np.ndarray:
    """Extend each of the longest n-grams that were found by one term. Where that makes none, the key is negative."""
    terms, rows = stream
    reach = len(found) * stride
    keys = np.multiply(found[-1][:-stride], radix, dtype=np.int64)
    keys += terms[reach:]
    keys[(rows[:-reach] != rows[reach:]).nonzero()] = -1
    return keys
