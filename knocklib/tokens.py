"""Text to tokens, for each recipe. Training and prediction both come through here."""

import functools
import itertools
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knocklib import arrays, pieces
from knocklib.pieces import END

BLOCK_BYTES = 1_000_000  # texts are handled a block at a time, so that the arrays stay in the CPU's cache
ROW_BITS = 13  # a block has at most 2^13 texts

START_MARK, END_MARK = "<s>", "</s>"  # no text can forge these, as `<` is a token by itself
UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
LOOSE_APOSTROPHE = re.compile(r"'(?:(?![^\s'])|(?<![^\s']'))")
LINE_BREAK_TAG = re.compile(rb"<[bB][rR] ?/?>")
LECTURE_MARK = re.compile(f"([{re.escape(string.punctuation)}“”¨«»®´·º½¾¿¡§£₤‘’])")


class Tokens(NamedTuple):
    """The tokens of a block of texts, end to end."""

    words: list[str]  # distinct
    ids: np.ndarray  # (tokens,) index into words
    bounds: np.ndarray  # (texts + 1,) text i is ids[bounds[i]:bounds[i + 1]]


class _Spacing(dict[int, str]):
    """The table for `str.translate` that puts spaces round each character that is a token by itself."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        name = unicodedata.name(char, "")
        if char in " '" + END + "\r\n":
            spaced = char
        elif category == "Cc" or char.isspace() or name == "ZERO WIDTH SPACE":
            spaced = " "
        elif category == "Cf" or name.startswith("VARIATION SELECTOR"):  # they only steer how text is drawn
            spaced = ""
        elif category[0] in "LMN" and not name.startswith(UNSPACED_SCRIPTS):
            spaced = char
        else:
            spaced = f" {char} "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()


def unicode_words(text: str) -> list[str]:
    """Case-folded words with their inner apostrophes; each punctuation mark, emoji and CJK character alone."""
    for apostrophe in "’‘´ʼ":
        text = text.replace(apostrophe, "'")
    text = unicodedata.normalize("NFKC", text).casefold().translate(_SPACING)
    text = text.replace("\r", START_MARK).replace("\n", END_MARK).replace(END, f" {END} ")
    return LOOSE_APOSTROPHE.sub(" ' ", text).split()


def lecture_words(text: str) -> list[str]:
    """Lower-cased, with each punctuation mark alone."""
    return LECTURE_MARK.sub(r" \1 ", text.lower()).replace(END, f" {END} ").split()


def tutorial_words(text: str) -> list[str]:
    """Whatever stands between spaces, stripped, in its own case."""
    return [word for piece in text.replace(END, f" {END} ").split(" ") if (word := piece.strip())]


@functools.lru_cache(maxsize=1 << 18)
def stem(word: str) -> str:
    # Not snowballstemmer.stemmer(): it hands over to any installed PyStemmer, whose stems may differ.
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))  # a stemmer has state, so threads must not share one


class Rules(NamedTuple):
    """Bytes are first cut at ASCII spaces and marks, which is quick; `split` then finishes each distinct piece."""

    roles: bytes
    split: Callable[[str], list[str]]


_UNICODE = Rules(pieces.byte_roles(" \t", alone=string.punctuation.replace("'", "") + "\r\n"), unicode_words)
RULES = {
    "best": _UNICODE,
    "fast": _UNICODE,
    "knock": Rules(pieces.byte_roles(" \t\r\n", alone=""), tutorial_words),
    "lecture": Rules(pieces.byte_roles(string.whitespace, alone=string.punctuation), lecture_words),
}


def in_blocks(texts: Sequence[bytes]) -> list[Sequence[bytes]]:
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    return [texts[rows] for rows in arrays.slices(arrays.offsets(sizes), BLOCK_BYTES, 1 << ROW_BITS)]


def tokenise(texts: Sequence[bytes], recipe: str, stop_words: frozenset[str]) -> Tokens:
    """Tokenise one block of UTF-8 texts. They hold no CR or LF, which mark where each starts and ends."""
    rules = RULES[recipe]
    content = b"\r" + b"\n\r".join(texts) + b"\n"
    if rules is _UNICODE:
        content = LINE_BREAK_TAG.sub(b" ", content)
    cut = pieces.cut(content, rules.roles)

    found = list(itertools.chain.from_iterable(map(rules.split, cut.distinct)))
    if stop_words:
        found = [word for word in found if word.lower() not in stop_words]
    if recipe == "knock":
        found = [stem(word) if word != END else word for word in found]
    number: dict[str, int] = defaultdict(itertools.count().__next__, {END: -1})
    numbered = np.fromiter(map(number.__getitem__, found), np.int32, len(found))

    # Put each piece's tokens wherever that piece occurs.
    ends = np.flatnonzero(numbered < 0)
    sizes = np.diff(ends, prepend=-1) - 1
    lengths = sizes.take(cut.ids)
    ids = numbered.take(arrays.spans((ends - sizes).take(cut.ids), lengths))
    text_starts = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\r"))
    bounds = arrays.offsets(lengths).take(np.append(cut.starts.searchsorted(text_starts), len(lengths)))
    return Tokens(list(number)[1:], ids, bounds)
