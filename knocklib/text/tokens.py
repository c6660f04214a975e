"""Run a recipe's tokeniser over blocks of texts, and give each word a number. Training and prediction both do this."""

import itertools
import json
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError
from knocklib.text import escapes, own_features, pieces, tokenisers
from knocklib.text.recipes import END_MARK, START_MARK, Recipe

BLOCK_BYTES = 500_000  # texts are handled a block at a time, so that the arrays stay in the CPU's cache
ROW_BITS = 13  # a block has at most 2^13 different texts
BYTES_PER_WORD = 150  # what Python spends on a short string and its place in a dict

CR, LF, AMPERSAND, BACKSLASH = b"\r\n&\\"
MARK_OF_PIECE = {"\r": [START_MARK], "\n": [END_MARK]}  # in a block, CR opens each text and LF closes it
SEPARATOR = re.compile("[ \t\r\n\0]")  # what features.txt cannot hold inside a word


class Tokens(NamedTuple):
    """The tokens of a block of texts, end to end."""

    ids: np.ndarray  # (tokens,) index into the reader's words
    bounds: np.ndarray  # (texts + 1,) text i is ids[bounds[i]:bounds[i + 1]]
    own: "Tokens | None" = None  # the names that `own_features` gave the same texts


def in_blocks(texts: Sequence[bytes]) -> list[Sequence[bytes]]:
    if len(texts) < 2:
        return [texts]
    return [texts[rows] for rows in block_slices(sizes_of(texts))]


def sizes_of(texts: Sequence[bytes]) -> np.ndarray:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def block_slices(sizes: np.ndarray) -> list[slice]:
    return arrays.slices(arrays.offsets(sizes), BLOCK_BYTES, 1 << ROW_BITS)


class Reader:
    """Numbers words as it meets them. Threads may share one, so the numbers mean nothing but identity."""

    def __init__(self, recipe: Recipe, stop_words: frozenset[str], unescape: bool, with_own: bool) -> None:
        self.recipe, self.stop_words, self.unescape, self.with_own = recipe, stop_words, unescape, with_own
        self.words: list[str] = []
        self.footprint = 0  # roughly, the bytes that they take
        self._number: dict[str, int] = defaultdict(itertools.count().__next__)
        self._memo, self._lock = pieces.Memo(), threading.Lock()
        _, spaces, marks, tags = recipe.tokeniser
        self._cutter = pieces.Cutter(spaces + "\r\n", marks + ("\r\n" if recipe.marks_ends else ""), tags)

    def tokens(self, texts: Sequence[bytes]) -> Tokens:
        """One block of texts. Bytes that are not UTF-8 are read as U+FFFD."""
        texts = list(map(self._cleaned, texts))
        ids, bounds = self._word_numbers(texts)
        if not self.with_own:
            return Tokens(ids, bounds)
        names = [_own_terms(text.decode(errors="replace")) for text in texts]
        with self._lock:
            own_ids, own_sizes = self._numbered(names)
        return Tokens(ids, bounds, Tokens(own_ids, arrays.offsets(own_sizes)))

    def _cleaned(self, text: bytes) -> bytes:
        if self.unescape and (AMPERSAND in text or BACKSLASH in text):
            text = escapes.unescaped(text.decode(errors="replace")).encode(errors="surrogatepass")
        if CR in text or LF in text:
            text = text.replace(b"\r\n", b" ").replace(b"\r", b" ").replace(b"\n", b" ")
        return text

    def _word_numbers(self, texts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        cut = self._cutter.cut(b"\r" + b"\n\r".join(texts) + b"\n")
        with self._lock:
            first_words, new = self._memo.recall(cut.heads)
            numbers, sizes = self._numbered(self._words_of(cut.decoded(new)))
            starts = arrays.offsets(sizes)[:-1]
            is_simple = sizes == 1
            simple = new.compress(is_simple)
            first_words[simple] = numbers.take(starts.compress(is_simple))
            self._memo.store(cut.heads.take(simple, axis=0), first_words.take(simple))

        # Nearly every piece is one token. The others, which hold none or several, are put right afterwards.
        size_of, start_of = np.ones(len(first_words), np.int32), np.zeros(len(first_words), np.int64)
        size_of[new], start_of[new] = sizes, starts
        ids, lengths = first_words.take(cut.ids), size_of.take(cut.ids)
        bounds = cut.starts.searchsorted(arrays.offsets(sizes_of(texts) + len(b"\r\n")))
        if len(odd := np.flatnonzero(lengths != 1)):
            places, odd_lengths = arrays.offsets(lengths), lengths.take(odd)
            ids, bounds = np.repeat(ids, lengths), places.take(bounds)
            sources = arrays.spans(start_of.take(cut.ids.take(odd)), odd_lengths)
            ids[arrays.spans(places.take(odd), odd_lengths)] = numbers.take(sources)
        return ids, bounds

    def _words_of(self, some_pieces: list[str]) -> list[list[str]]:
        split = self.recipe.tokeniser.words
        found = [MARK_OF_PIECE.get(piece) or split(piece) for piece in some_pieces]
        if self.stop_words:
            found = [[word for word in words if word.lower() not in self.stop_words] for words in found]
        if self.recipe.stems:
            found = [list(map(tokenisers.stem, words)) for words in found]
        flat = list(itertools.chain.from_iterable(found))
        if not all(flat) or SEPARATOR.search("".join(flat)):  # an edited tokeniser may give anything
            found = [[SEPARATOR.sub("_", word) for word in words if word] for words in found]
        return found

    def _numbered(self, lists: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        """The words' numbers, end to end, and how many each list has."""
        numbers = np.array(list(map(self._number.__getitem__, itertools.chain.from_iterable(lists))), np.int32)
        new_words = list(itertools.islice(reversed(self._number), len(self._number) - len(self.words)))
        self.words += reversed(new_words)
        self.footprint += BYTES_PER_WORD * len(new_words) + sum(map(len, new_words))
        return numbers, np.fromiter(map(len, lists), np.int64, len(lists))


def _own_terms(text: str) -> list[str]:
    """A text's own features, with each name that a line of features.txt could not hold quoted as in JSON."""
    found = own_features.own_features(text)
    if not (isinstance(found, list | tuple | set) and all(isinstance(name, str) for name in found)):
        raise KnockError(f"own_features in {own_features.__file__} must return a list of strings, not {found!r:.60}")
    return sorted(name if _is_plain_name(name) else json.dumps(name) for name in found)


def _is_plain_name(name: str) -> bool:
    return name != "" and name.isprintable() and name == name.strip() and not name.startswith('"')
