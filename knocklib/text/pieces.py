"""Cut bytes into the pieces that a tokeniser is given. A NUL is always a space."""

import functools
import re
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text.memo import NUL, WIDTH, heads_at, windows
from knocklib.text.tokenisers import Tokeniser

SPACE, JOINS, ALONE = 0, 1, 2  # what a byte does: ends a piece, is part of one, or is a piece by itself
IDEOGRAPHS, FIRST_LEAD, LEADS = "\u4000-\u9fff", 0xE4, 6  # in UTF-8, the characters whose 3 bytes start with E4 to E9


class Pieces(NamedTuple):
    text: np.ndarray  # the bytes
    starts: np.ndarray  # (pieces,)
    lengths: np.ndarray  # (pieces,)
    heads: np.ndarray  # (pieces, 2) by which a Memo knows them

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
            found = brackets.compress(windows(padded, f"S{len(tag)}")[brackets] == tag.encode())
            role[found[:, None] + np.arange(len(tag))] = SPACE
        joined = role[:-1] & role[1:] & JOINS  # whether each byte and the next are in one piece
        if self.tokeniser.ideographs and text.max() >= FIRST_LEAD:
            leads = _ideographs(text)
            joined[leads - 1] = joined[leads + 2] = False
        starts = np.flatnonzero(role[1:] > joined)
        lengths = np.flatnonzero(role[:-1] > joined) - starts
        return Pieces(text[1:], starts, lengths, heads_at(padded, starts + 1, lengths))

    @functools.cached_property
    def _roles_of_pairs(self) -> np.ndarray:
        """The roles of any two bytes, which halves the look-ups. `bytes.translate` would keep other threads out."""
        roles = np.full(256, JOINS, np.uint8)
        roles[list((self.tokeniser.spaces + NUL).encode())] = SPACE
        roles[list(self.tokeniser.marks.encode())] = ALONE
        return roles.take(np.arange(1 << 16, dtype=np.uint16).view(np.uint8)).view(np.uint16)


def _ideographs(text: np.ndarray) -> np.ndarray:
    """Where each starts. The bytes that continue a character in UTF-8 begin with the bits 10."""
    leads = np.flatnonzero(text - np.uint8(FIRST_LEAD) < LEADS)
    return leads.compress((text.take(leads + 1) >> 6 == 0b10) & (text.take(leads + 2) >> 6 == 0b10))
