"""Texts as hashed words, without case, punctuation, links or handles. Rough and quick: only for finding copies."""

import re
import string
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays, parallel

BLOCK = 200_000  # bytes read at a time, to stay in the CPU's cache
HAS_DIGIT = np.uint32(2**31)  # the top bit of a word's hash
END = b"\xff"  # closes each text, and is no part of UTF-8
SPACES = (string.punctuation + string.whitespace).encode() + END
PUNCTUATION_TO_SPACE = bytes.maketrans(SPACES, b" " * len(SPACES))
OTHER_PUNCTUATION = re.compile("[\xa0-\xbf\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff20\uff5e]")
LINK, HANDLE = re.compile(rb"http[!-~]+"), re.compile(rb"@[^\s:]+")
PASSED_ON = re.compile(END + rb" (?:(?:rt|re|fwd?)[: ]+)+")  # what a retweet, reply or forward puts first
FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)  # masks that keep 0 to 8 bytes


class Words(NamedTuple):
    rows: np.ndarray  # (words,) the index of the text that each is in
    hashes: np.ndarray  # (words,) of 32 bits


def in_blocks(texts: list[bytes]) -> list[Words]:
    bounds = arrays.offsets(np.array([len(text) + 1 for text in texts]))
    return parallel.each(lambda part: _words(texts[part], part.start), arrays.slices(bounds, BLOCK))


def _words(texts: list[bytes], first_row: int) -> Words:
    content = _joined(texts)
    data = np.frombuffer(content.translate(PUNCTUATION_TO_SPACE), np.uint8)
    is_letter = data != ord(" ")
    is_chinese = (data >= 0xE3) & (data <= 0xE9)  # the first of a character's 3 bytes; each is a word by itself
    is_joined = is_letter[:-1] & is_letter[1:] & ~(is_chinese | np.roll(is_chinese, 3))[1:]
    starts = np.flatnonzero(is_letter[1:] & ~is_joined) + 1
    ends = np.flatnonzero(is_letter[:-1] & ~is_joined) + 1

    # A word is known by its first 8 bytes and its last 8, each read as one integer.
    eight_bytes_from = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    spelling = eight_bytes_from[starts] & FIRST_BYTES.take(ends - starts, mode="clip")
    long = np.flatnonzero(ends - starts > 8)
    spelling[long] = spelling[long] * arrays.SCRAMBLE + eight_bytes_from[ends[long] - 8]
    hashes = arrays.hash_slots(spelling, 31).astype(np.uint32)
    digits = np.flatnonzero((data >= ord("0")) & (data <= ord("9")))
    hashes[ends.searchsorted(digits, "right")] |= HAS_DIGIT

    text_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord(END))
    rows = np.arange(first_row, first_row + len(texts), dtype=np.uint32)
    return Words(rows.repeat(np.diff(starts.searchsorted(text_ends))), hashes)


def _joined(texts: list[bytes]) -> bytes:
    """All the texts in lower case, with END round each, and room at the end to read 8 bytes from any word."""
    plain = [text if text.isascii() else _without_other_punctuation(text) for text in texts]
    content = (b" " + END + b" ").join([b"", *plain, 8 * b" "]).lower()
    content = HANDLE.sub(b" ", LINK.sub(b" ", PASSED_ON.sub(END + b" ", content)))
    return content.replace(b"'", b"").replace(b"-", b"")  # "don't" is "dont", and "e-mail" is "email"


def _without_other_punctuation(text: bytes) -> bytes:
    return OTHER_PUNCTUATION.sub(" ", text.decode(errors="ignore").casefold().replace("’", "")).encode()
