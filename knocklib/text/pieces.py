"""Cut bytes into pieces and remember what each means, so that Python sees a word once, not each time it occurs."""

import functools
import re
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text.tokenisers import Tokeniser

SPACE, JOINS, ALONE = 0, 1, 2  # what a byte does: ends a piece, is part of one, or is a piece by itself
NUL = "\0"  # always a space, so no piece holds one
IDEOGRAPHS, FIRST_LEAD, LEADS = "\u4000-\u9fff", 0xE4, 6  # in UTF-8, the characters whose 3 bytes start with E4 to E9
WIDTH = 16  # bytes; longer pieces are too rare to remember
KEEP_FIRST = (np.tri(WIDTH + 1, WIDTH, -1, np.uint8) * 255).view(np.uint64)  # row n masks all but n bytes
MEMO_BITS = 19  # several slots for each word of a large corpus


class Pieces(NamedTuple):
    text: np.ndarray  # the bytes
    starts: np.ndarray  # (pieces,)
    lengths: np.ndarray  # (pieces,)
    heads: np.ndarray  # (pieces, 2) their first 16 bytes, as two integers

    def decoded(self, which: np.ndarray) -> list[str]:
        sizes = self.lengths.take(which) + 1
        gathered = self.text.take(arrays.spans(self.starts.take(which), sizes))
        gathered[sizes.cumsum() - 1] = ord(NUL)
        return gathered.tobytes().decode(errors="replace").split(NUL)[:-1]


class Cutter:
    """Cuts where a tokeniser's record says: a regular expression starts sooner, and numpy runs 5 times as fast."""

    def __init__(self, tokeniser: Tokeniser) -> None:
        self.tokeniser = tokeniser
        marks = re.escape(tokeniser.marks) + (IDEOGRAPHS if tokeniser.ideographs else "")
        self._piece = re.compile(f"[^{re.escape(tokeniser.spaces + NUL)}{marks}]+" + (f"|[{marks}]" if marks else ""))

    def cut_little(self, content: bytes) -> list[str]:
        text = content.decode(errors="replace")
        for tag in self.tokeniser.tags:
            text = text.replace(tag, NUL)
        return self._piece.findall(text)

    def cut(self, content: bytes) -> Pieces:
        padded = b"".join([b"\0", content, bytes(WIDTH + 1 - len(content) % 2)])
        text = np.frombuffer(padded, np.uint8)
        role = self._roles_of_pairs.take(text.view(np.uint16), mode="wrap").view(np.uint8)
        brackets = np.flatnonzero(text == ord("<"))
        for tag in self.tokeniser.tags:
            found = brackets.compress(_windows(padded, f"S{len(tag)}")[brackets] == tag.encode())
            role[found[:, None] + np.arange(len(tag))] = SPACE
        joined = role[:-1] & role[1:] & JOINS  # whether each byte and the next are in one piece
        if self.tokeniser.ideographs and text.max() >= FIRST_LEAD:
            leads = _ideographs(text)
            joined[leads - 1] = joined[leads + 2] = False
        starts = np.flatnonzero(role[1:] > joined)
        lengths = np.flatnonzero(role[:-1] > joined) - starts

        heads = _windows(padded, f"V{WIDTH}")[1:][starts].view(np.uint64).reshape(-1, 2)
        heads &= KEEP_FIRST.take(lengths, axis=0, mode="clip")
        return Pieces(text[1:], starts, lengths, heads)

    @functools.cached_property
    def _roles_of_pairs(self) -> np.ndarray:
        """The roles of any two bytes, which halves the look-ups. `bytes.translate` would keep other threads out."""
        roles = np.full(256, JOINS, np.uint8)
        roles[list((self.tokeniser.spaces + NUL).encode())] = SPACE
        roles[list(self.tokeniser.marks.encode())] = ALONE
        return roles.take(np.arange(1 << 16, dtype=np.uint16).view(np.uint8)).view(np.uint16)


def _windows(padded: bytes, dtype: str) -> np.ndarray:
    """The bytes from each position on, as one item each, without a copy."""
    return np.ndarray(len(padded) + 1 - WIDTH, dtype, padded, strides=(1,))


def _ideographs(text: np.ndarray) -> np.ndarray:
    """Where each starts. The bytes that continue a character in UTF-8 begin with the bits 10."""
    leads = np.flatnonzero(text - np.uint8(FIRST_LEAD) < LEADS)
    return leads.compress((text.take(leads + 1) >> 6 == 0b10) & (text.take(leads + 2) >> 6 == 0b10))


class Memo:
    """A number for each piece. One whose slot is taken is not remembered, which costs only time.

    Threads may recall while one of them stores: an entry is whole before its slot points to it, and never changes.
    """

    def __init__(self) -> None:
        self._entry_in_slot = np.zeros(1 << MEMO_BITS, np.int32)
        self._heads = np.zeros((1 + len(self._entry_in_slot), 2), np.uint64)  # entry 0 is like no piece
        self._numbers = np.zeros(len(self._heads), np.int32)
        self._entries = 1

    def recall(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's number, and the places of those that have none."""
        entries = self._entry_in_slot.take(_slots(heads), mode="wrap").astype(np.intp)
        differs = self._heads.take(entries, axis=0, mode="wrap") != heads
        return self._numbers.take(entries, mode="wrap"), np.flatnonzero(differs.view(np.uint16) != 0)

    def store(self, heads: np.ndarray, numbers: np.ndarray) -> None:
        slots = _slots(heads)
        is_whole = heads.view(np.uint8)[:, -1] == 0
        new = np.flatnonzero(is_whole & (self._entry_in_slot.take(slots) == 0))
        slots, first = np.unique(slots.take(new), return_index=True)  # an earlier piece is likely a commoner one
        new, entries = new.take(first), np.arange(self._entries, self._entries + len(first))
        self._heads[entries], self._numbers[entries] = heads.take(new, axis=0), numbers.take(new)
        self._entry_in_slot[slots] = entries
        self._entries += len(entries)


def _slots(heads: np.ndarray) -> np.ndarray:
    mixed = heads[:, 1] * arrays.SCRAMBLE
    mixed ^= heads[:, 0]
    return arrays.hash_slots(mixed, MEMO_BITS)
