"""A table from short strings to numbers that takes thousands of them at a time.

A large dict waits on memory three times for each string, where numpy's look-ups overlap. The table knows a string by
its *head*: its UTF-8 bytes, padded with NULs to two integers. So no string may hold a NUL.
"""

import numpy as np

from knocklib.base import arrays

NUL = "\0"
WIDTH = 16  # bytes in a head; longer strings are too rare to remember
KEEP_FIRST = (np.tri(WIDTH + 1, WIDTH, -1, np.uint8) * 255).view(np.uint64)  # row n masks all but n bytes
SLOT_BITS = 20  # several slots for each word of a large corpus


def heads_of(strings: list[str]) -> np.ndarray:
    padded = NUL.join([*strings, NUL * WIDTH]).encode()
    ends = np.flatnonzero(np.frombuffer(padded, np.uint8) == 0)[: len(strings)]
    lengths = np.diff(ends, prepend=-1) - 1
    return heads_at(padded, ends - lengths, lengths)


def heads_at(padded: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(strings, 2), from bytes that end in WIDTH spare ones."""
    heads: np.ndarray = windows(padded, f"V{WIDTH}")[starts].view(np.uint64).reshape(-1, 2)
    heads &= KEEP_FIRST.take(lengths, axis=0, mode="clip")
    return heads


def windows(padded: bytes, dtype: str) -> np.ndarray:
    """The bytes from each position on, as one item each, without a copy."""
    return np.ndarray(len(padded) + 1 - WIDTH, dtype, padded, strides=(1,))


class Memo:
    """It has no room for a long string, nor for one whose slot is taken, so its user needs a slower way for those.

    Threads may recall while one of them stores: an entry is whole before its slot points to it, and never changes.
    """

    def __init__(self) -> None:
        self._entry_in_slot = np.zeros(1 << SLOT_BITS, np.int32)
        self._heads = np.empty((1 + len(self._entry_in_slot), 2), np.uint64)
        self._numbers = np.empty(len(self._heads), np.int32)
        self._heads[0], self._entries = (0, 1), 1  # the empty slots' entry is the head of no string

    def recall(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each one's number, and the places of those that have none."""
        entries = self._entry_in_slot.take(_slots(heads), mode="wrap").astype(np.intp)
        differs = self._heads.take(entries, axis=0, mode="wrap") != heads
        return self._numbers.take(entries, mode="wrap"), np.flatnonzero(differs.view(np.uint16) != 0)

    def room_for(self, heads: np.ndarray) -> np.ndarray:
        """The places of those that `store` would take. Of rivals the first wins, as it is likely the commoner."""
        slots, bits = _slots(heads), len(heads).bit_length()
        free = np.flatnonzero((heads.view(np.uint8)[:, -1] == 0) & (self._entry_in_slot.take(slots) == 0))
        claims = arrays.sorted_pairs(slots.take(free), free, len(self._entry_in_slot), bits, distinct=False)
        return np.sort(claims.compress(arrays.is_first_of_run(claims >> bits)) & (1 << bits) - 1)

    def store(self, heads: np.ndarray, numbers: np.ndarray) -> None:
        new = self.room_for(heads)
        heads, start, end = heads.take(new, axis=0), self._entries, self._entries + len(new)
        self._heads[start:end], self._numbers[start:end] = heads, numbers.take(new)
        self._entry_in_slot[_slots(heads)] = np.arange(start, end)
        self._entries = end


def _slots(heads: np.ndarray) -> np.ndarray:
    mixed = heads[:, 1] * arrays.SCRAMBLE
    mixed ^= heads[:, 0]
    return arrays.hash_slots(mixed, SLOT_BITS)
