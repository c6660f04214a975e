"""Text to tokens, for each recipe. Training and prediction both come through here."""

import functools
import itertools
import re
import string
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text import pieces
from knocklib.text.pieces import END

BLOCK_BYTES = 500_000  # texts are handled a block at a time, so that the arrays stay in the CPU's cache
ROW_BITS = 13  # a block has at most 2^13 texts

START_MARK, END_MARK = "<s>", "</s>"  # no text can forge these, as `<` is a token by itself
UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
LOOSE_APOSTROPHE = re.compile(r"'(?:(?![^\s'])|(?<![^\s']'))")
LINE_BREAK_TAGS = [b"<%b%b>" % (name, end) for name in (b"br", b"BR") for end in (b" /", b"/", b"")]
LECTURE_MARK = re.compile(f"([{re.escape(string.punctuation)}“”¨«»®´·º½¾¿¡§£₤‘’])")


class Tokens(NamedTuple):
    """The tokens of a block of texts, end to end."""

    ids: np.ndarray  # (tokens,) index into the tokeniser's words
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


@functools.lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    # Not snowballstemmer.stemmer(): it hands over to any installed PyStemmer, whose stems may differ.
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))  # a stemmer has state, so threads must not share one


class Rules(NamedTuple):
    """Bytes are first cut at ASCII spaces and marks, which is quick; `split` then finishes each distinct piece."""

    roles: bytes
    split: Callable[[str], list[str]]
    tags: Sequence[bytes] = ()  # these count as spaces


_UNICODE = Rules(
    pieces.byte_roles(" \t", alone=string.punctuation.replace("'", "") + "\r\n"), unicode_words, LINE_BREAK_TAGS
)
RULES = {
    "best": _UNICODE,
    "fast": _UNICODE,
    "knock": Rules(pieces.byte_roles(" \t\r\n", alone=""), tutorial_words),
    "lecture": Rules(pieces.byte_roles(string.whitespace, alone=string.punctuation), lecture_words),
}


def in_blocks(texts: Sequence[bytes]) -> list[Sequence[bytes]]:
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    return [texts[rows] for rows in arrays.slices(arrays.offsets(sizes), BLOCK_BYTES, 1 << ROW_BITS)]


class Tokeniser:
    """Numbers words as it meets them. Threads may share one, so the numbers mean nothing but identity."""

    def __init__(self, recipe: str, stop_words: frozenset[str]) -> None:
        self.recipe, self.stop_words = recipe, stop_words
        self.words: list[str] = []
        self.footprint = 0  # roughly, the bytes that they take
        self._number = defaultdict(itertools.count().__next__, {END: -1})
        self._memo, self._lock = pieces.Memo(), threading.Lock()

    def split(self, text: str) -> list[str]:
        words = RULES[self.recipe].split(text)
        if self.stop_words:
            words = [word for word in words if word.lower() not in self.stop_words]
        return list(filter(None, map(stem, words))) if self.recipe == "knock" else words

    def tokenise(self, texts: Sequence[bytes]) -> Tokens:
        """One block of UTF-8 texts. They hold no CR or LF, which mark where each starts and ends."""
        rules = RULES[self.recipe]
        cut = pieces.cut(b"\r" + b"\n\r".join(texts) + b"\n", rules.roles, rules.tags)
        with self._lock:
            first_words, new = self._memo.recall(cut.heads)
            found = self.split(cut.joined(new))
            numbers = np.fromiter(map(self._number.__getitem__, found), np.int32, len(found))
            new_words = list(itertools.islice(reversed(self._number), len(self._number) - 1 - len(self.words)))
            self.words += reversed(new_words)
            self.footprint += 150 * len(new_words) + sum(map(len, new_words))
            ends = np.flatnonzero(numbers < 0)
            sizes = np.diff(ends, prepend=-1) - 1
            first_words[new] = numbers.take(ends - sizes)
            simple = new.compress(sizes == 1)
            self._memo.store(cut.heads.take(simple, axis=0), first_words.take(simple))

        # Nearly every piece is one token. The others, which hold none or several, are put right afterwards.
        size_of, start_of = np.ones(len(first_words), np.int32), np.zeros(len(first_words), np.int64)
        size_of[new], start_of[new] = sizes, ends - sizes
        ids, lengths = first_words.take(cut.ids), size_of.take(cut.ids)
        bounds = np.append(cut.starts.searchsorted(np.flatnonzero(cut.text == ord("\r"))), len(ids))
        if len(odd := np.flatnonzero(lengths != 1)):
            places, odd_lengths = arrays.offsets(lengths), lengths.take(odd)
            ids, bounds = np.repeat(ids, lengths), places.take(bounds)
            sources = arrays.spans(start_of.take(cut.ids.take(odd)), odd_lengths)
            ids[arrays.spans(places.take(odd), odd_lengths)] = numbers.take(sources)
        return Tokens(ids, bounds)
