"""Cut bytes into pieces and remember what each means, so that Python sees a word once, not each time it occurs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays

SPACE, JOINS, ALONE = 0, 1, 2  # what a byte does: ends a piece, is part of one, or is a piece by itself
END = "\0"  # no piece holds one, as a NUL in the text counts as a space
WIDTH = 16  # longer pieces are rare, and each is treated as new
KEEP_FIRST = (np.tri(WIDTH + 1, WIDTH, -1, np.uint8) * 255).view(np.uint64)  # row n masks all but n bytes
MEMO_BITS = 19  # several slots for each word of a large corpus


class Pieces(NamedTuple):
    text: np.ndarray  # the bytes
    starts: np.ndarray  # (pieces,)
    lengths: np.ndarray  # (pieces,)
    ids: np.ndarray  # (pieces,) index into distinct
    distinct: np.ndarray  # one piece of each kind, or rarely more
    heads: np.ndarray  # (distinct, 2) their first 16 bytes, as two integers

    def decoded(self, which: np.ndarray) -> list[str]:
        """Some of the distinct pieces."""
        chosen = self.distinct.take(which)
        sizes = self.lengths.take(chosen) + 1
        gathered = self.text.take(arrays.spans(self.starts.take(chosen), sizes))
        gathered[np.cumsum(sizes) - 1] = ord(END)
        return gathered.tobytes().decode(errors="replace").split(END)[:-1]


class Memo:
    """A number for each piece. Pieces that share a slot push each other out, which costs only time."""

    def __init__(self) -> None:
        self.heads = np.zeros((1 << MEMO_BITS, 2), np.uint64)
        self.numbers = np.zeros(1 << MEMO_BITS, np.int32)

    def recall(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's number, and the places of those that have none."""
        slots = _slots(heads, MEMO_BITS)
        return self.numbers.take(slots), _differing(self.heads.take(slots, axis=0), heads)

    def store(self, heads: np.ndarray, numbers: np.ndarray) -> None:
        is_whole = heads.view(np.uint8)[:, -1] == 0
        slots, first = np.unique(_slots(heads[is_whole], MEMO_BITS), return_index=True)
        self.heads[slots], self.numbers[slots] = heads[is_whole][first], numbers[is_whole][first]


class Cutter:
    def __init__(self, spaces: str, marks: str, tags: Sequence[str]) -> None:
        """ASCII characters that end a piece, and those that stand alone. Tags start with `<`, and count as spaces."""
        roles = dict.fromkeys(spaces + END, SPACE) | dict.fromkeys(marks, ALONE)
        self.roles = bytes(roles.get(chr(byte), JOINS) for byte in range(256))
        self.tags = [tag.encode() for tag in tags]

    def cut(self, content: bytes) -> Pieces:
        padded = b"".join([b"\0", content, bytes(WIDTH)])
        text = np.frombuffer(padded, np.uint8, offset=1)
        role = np.frombuffer(padded.translate(self.roles), np.uint8).copy()
        if self.tags and len(brackets := np.flatnonzero(text == ord("<"))):
            for tag in self.tags:
                found = brackets.compress(_windows(padded, f"S{len(tag)}")[brackets] == tag)
                role[found[:, None] + np.arange(1, 1 + len(tag))] = SPACE
        joined = role[:-1] & role[1:] & JOINS
        starts = np.flatnonzero(role[1:] > joined)
        lengths = np.flatnonzero(role[:-1] > joined) - starts

        heads = _windows(padded, f"V{WIDTH}")[starts].view(np.uint64).reshape(-1, 2)
        heads &= KEEP_FIRST.take(lengths, axis=0, mode="clip")
        twin = _twins(heads)
        long = np.flatnonzero(lengths >= WIDTH)
        twin[long] = long
        distinct = np.flatnonzero(twin == np.arange(len(twin), dtype=np.int32))
        number = np.empty(len(twin), np.intp)
        number[distinct] = np.arange(len(distinct))
        return Pieces(text, starts, lengths, number.take(twin), distinct, heads.take(distinct, axis=0))


def _windows(padded: bytes, dtype: str) -> np.ndarray:
    """The bytes that follow each position, as one item each, without a copy."""
    return np.ndarray(len(padded) - 1 - WIDTH, dtype, padded, offset=1, strides=(1,))


def _twins(heads: np.ndarray) -> np.ndarray:
    """For each row, the index of an equal one: the winner of its hash slot, or itself if the winner differs."""
    bits = max(len(heads).bit_length(), 1)
    slots = _slots(heads, bits)
    winner = np.empty(1 << bits, np.int32)
    winner[slots] = np.arange(len(heads), dtype=np.int32)
    twin = winner.take(slots)
    collided = _differing(heads.take(twin, axis=0), heads)
    twin[collided] = collided
    return twin


def _slots(heads: np.ndarray, bits: int) -> np.ndarray:
    mixed = heads[:, 1] * arrays.SCRAMBLE
    mixed ^= heads[:, 0]
    return arrays.hash_slots(mixed, bits)


def _differing(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.flatnonzero((some != others).view(np.uint16) != 0)
