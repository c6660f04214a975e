"""Cut bytes into pieces and find the distinct ones, so that Python sees each word once, not each time it occurs."""

from typing import NamedTuple

import numpy as np

from knocklib import arrays

SPACE, JOINS, ALONE = 0, 1, 2  # what a byte does: ends a piece, is part of one, or is a piece by itself
END = "\0"  # closes each distinct piece; a NUL in the text counts as a space
WIDTH = 16  # longer pieces are rare, and each is passed on as if it were new
KEEP_FIRST = (np.tri(WIDTH + 1, WIDTH, -1, np.uint8) * 255).view(np.uint64)  # row n masks all but n bytes


class Pieces(NamedTuple):
    distinct: list[str]  # the ASCII pieces, then the rest: string methods are much quicker on pure ASCII
    ids: np.ndarray  # which distinct piece each piece is
    starts: np.ndarray  # where each piece starts in the bytes


def byte_roles(spaces: str, alone: str) -> bytes:
    """The table for `cut`, from the ASCII characters that separate pieces and those that stand alone."""
    return bytes(ALONE if char in alone else SPACE if char in spaces + END else JOINS for char in map(chr, range(256)))


def cut(content: bytes, roles: bytes) -> Pieces:
    padded = b"".join([b"\0", content, bytes(WIDTH)])
    role = np.frombuffer(padded.translate(roles), np.uint8)
    joined = role[:-1] & role[1:] & JOINS
    starts = np.flatnonzero(role[1:] > joined)
    lengths = np.flatnonzero(role[:-1] > joined) - starts

    windows = np.ndarray(len(content), f"V{WIDTH}", padded, offset=1, strides=(1,))
    heads = windows[starts].view(np.uint64).reshape(-1, 2)  # each piece's first 16 bytes, as two integers
    heads &= KEEP_FIRST.take(lengths, axis=0, mode="clip")
    twin = _twins(heads)
    long = np.flatnonzero(lengths > WIDTH - 1)
    twin[long] = long

    chosen = np.flatnonzero(twin == np.arange(len(twin)))
    halves = heads.take(chosen, axis=0)
    is_ascii = ((halves[:, 0] | halves[:, 1]) & np.uint64(0x8080808080808080) == 0) & (lengths.take(chosen) < WIDTH)
    groups = [chosen.compress(is_ascii), chosen.compress(~is_ascii)]
    number = np.empty(len(twin), np.int32)
    number[np.concatenate(groups)] = np.arange(len(chosen))
    text = np.frombuffer(padded, np.uint8, offset=1)
    distinct = [_joined(text, starts.take(group), lengths.take(group)) for group in groups]
    return Pieces(distinct, number.take(twin), starts)


def _twins(heads: np.ndarray) -> np.ndarray:
    """For each row, the index of a row equal to it; equal rows nearly always name the same one."""
    twin, collided = _share_slots(heads, arrays.SCRAMBLE)
    second_twin, _ = _share_slots(heads.take(collided, axis=0), np.uint64(0xC2B2AE3D27D4EB4F))
    twin[collided] = collided.take(second_twin)
    return twin


def _share_slots(heads: np.ndarray, multiplier: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """Hash the rows to slots, where one row wins. Rows that differ from their winner stand for themselves."""
    bits = max(len(heads).bit_length() - 1, 1)
    slots = heads[:, 1] * multiplier
    slots ^= heads[:, 0]
    slots *= multiplier
    slots >>= np.uint64(64 - bits)
    winner = np.empty(1 << bits, np.int32)
    winner[slots.view(np.int64)] = np.arange(len(heads), dtype=np.int32)
    twin = winner.take(slots.view(np.int64))
    collided = np.flatnonzero((heads.take(twin, axis=0) != heads).view(np.uint16) != 0)
    twin[collided] = collided
    return twin, collided


def _joined(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> str:
    gathered = text.take(arrays.spans(starts, lengths + 1))
    gathered[np.cumsum(lengths + 1) - 1] = ord(END)
    return gathered.tobytes().decode()
