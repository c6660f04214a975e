"""Run a recipe's tokeniser over blocks of texts, and give each word a number. Training and prediction both do this."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError
from knocklib.text import escapes, own_features, pieces, tokenisers
from knocklib.text.memo import Memo
from knocklib.text.numbering import FEW, Item, Numbering, flattened
from knocklib.text.recipes import END_MARK, START_MARK, Recipe

BLOCK_BYTES = 500_000  # texts are handled a block at a time, so that the arrays stay in the CPU's cache
ENOUGH_BLOCKS = 16  # a small corpus has smaller blocks, to keep every core busy
LEAST_BLOCK_BYTES = 100_000  # below this, the time goes on calling numpy
ROW_BITS = 13  # a block has at most 2^13 different texts
LITTLE = 1000  # bytes; fewer are read sooner by Python alone
NO_WORD = -1  # the number of a piece that holds none, such as a stop word
BYTES_PER_WORD = 150  # what Python spends on a short string and its place in a dict

CR, LF, AMPERSAND, BACKSLASH = b"\r\n&\\"
MARK_OF_PIECE = {"\r": [START_MARK], "\n": [END_MARK]}  # in a block, CR opens each text and LF closes it
SEPARATOR = re.compile("[ \t\r\n\0]")  # what features.txt cannot hold inside a word


class Tokens(NamedTuple):
    """The tokens of a block of texts, end to end."""

    ids: np.ndarray  # (tokens,) index into the reader's words
    bounds: np.ndarray  # (texts + 1,) text i is ids[bounds[i]:bounds[i + 1]]
    own: "Tokens | None" = None  # the names that `own_features` gave the same texts
    is_negated: np.ndarray | None = None  # (tokens,) if negation matters

    def rows(self) -> np.ndarray:
        """(tokens,) the text that each belongs to."""
        texts = np.arange(len(self.bounds) - 1, dtype=np.int16 if len(self.bounds) < 1 << 15 else np.int32)
        return texts.repeat(self.bounds[1:] - self.bounds[:-1])


def in_blocks(texts: Sequence[bytes]) -> list[Sequence[bytes]]:
    if len(texts) < 2:
        return [texts]
    return [texts[rows] for rows in block_slices(sizes_of(texts))]


def sizes_of(texts: Sequence[bytes]) -> np.ndarray:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def block_slices(sizes: np.ndarray) -> list[slice]:
    bounds = arrays.offsets(sizes)
    size = min(max(int(bounds[-1]) // ENOUGH_BLOCKS, LEAST_BLOCK_BYTES), BLOCK_BYTES)
    return arrays.slices(bounds, size, 1 << ROW_BITS)


class Reader:
    """Numbers words as it meets them. Threads may share one, so the numbers mean nothing, and a word may have two."""

    def __init__(self, recipe: Recipe, stop_words: frozenset[str], unescape: bool, with_own: bool) -> None:
        self.recipe, self.stop_words, self.unescape, self.with_own = recipe, stop_words, unescape, with_own
        self._numbering, self._lock = Numbering(), threading.Lock()
        self.words = self._numbering.strings
        self.footprint = 0  # roughly, the bytes that they take
        tokeniser = recipe.tokeniser._replace(spaces=recipe.tokeniser.spaces + "\r\n")
        if recipe.marks_ends:
            tokeniser = tokeniser._replace(marks=tokeniser.marks + "\r\n")
        self._cutter, self._memo = pieces.Cutter(tokeniser), Memo()

    def tokens(self, texts: Sequence[bytes]) -> Tokens:
        """One block of texts. Bytes that are not UTF-8 are read as U+FFFD."""
        texts = list(map(self._cleaned, texts))
        sizes = list(map(len, texts))
        if sum(sizes) < LITTLE:
            words, bounds = _fit_for_file(self._words_of_text, texts)
            found = Tokens(self._numbered(words), bounds)
        else:
            found = self._in_bulk(texts, sizes)
        if not self.with_own:
            return found
        names, bounds = flattened(_own_terms, texts)
        return found._replace(own=Tokens(self._numbered(names), bounds))

    def _cleaned(self, text: bytes) -> bytes:
        if self.unescape and (AMPERSAND in text or BACKSLASH in text):
            text = escapes.unescaped(text.decode(errors="replace")).encode(errors="surrogatepass")
        if CR in text or LF in text:
            text = text.replace(b"\r\n", b" ").replace(b"\r", b" ").replace(b"\n", b" ")
        return text

    def _words_of_text(self, text: bytes) -> list[str]:
        return [word for piece in self._cutter.cut_little(b"\r" + text + b"\n") for word in self._words_of(piece)]

    def _words_of(self, piece: str) -> list[str]:
        words = MARK_OF_PIECE.get(piece) or self.recipe.tokeniser.words(piece)
        if self.stop_words:
            words = [word for word in words if word.lower() not in self.stop_words]
        return list(map(tokenisers.stem, words)) if self.recipe.stems else words

    def _numbered(self, words: list[str]) -> np.ndarray:
        with self._lock:
            known = len(self.words)
            numbers = self._numbering.of(words) if len(words) < FEW else self._numbering.of_many(words)
            self.footprint += BYTES_PER_WORD * (len(self.words) - known) + sum(map(len, self.words[known:]))
        return numbers

    def _in_bulk(self, texts: list[bytes], sizes: list[int]) -> Tokens:
        """What `_words_of_text` would give, with Python's time spent only on pieces that the memo does not know."""
        cut = self._cutter.cut(b"\r%b\n" % b"\n\r".join(texts))
        bounds = cut.starts.searchsorted(arrays.offsets(np.array(sizes) + len(b"\r\n")))
        ids, unknown = self._memo.recall(cut.heads)

        distinct = Numbering()
        kind = distinct.of(cut.decoded(unknown))  # of each unknown piece
        words, starts = _fit_for_file(self._words_of, distinct.strings)
        numbers, counts = self._numbered(words), np.diff(starts)
        first_word = np.where(counts > 0, np.append(numbers, np.int32(0)).take(starts[:-1]), NO_WORD)
        ids[unknown] = first_word.take(kind)
        example = np.empty(len(counts), np.intp)
        example[kind] = unknown
        with self._lock:
            self._memo.store(cut.heads.take(example[counts <= 1], axis=0), first_word[counts <= 1])

        # Nearly every piece is one word. The others, which hold several or none, are put right here.
        if len(several := np.flatnonzero(counts.take(kind) > 1)):
            places, kind = unknown.take(several), kind.take(several)
            more = counts.take(kind) - 1
            ids = np.insert(ids, places.repeat(more) + 1, numbers.take(arrays.spans(starts.take(kind) + 1, more)))
            bounds += arrays.offsets(more).take(places.searchsorted(bounds))
        if ids.min(initial=0) == NO_WORD:
            kept = np.flatnonzero(ids != NO_WORD)
            ids, bounds = ids.take(kept), kept.searchsorted(bounds)
        return Tokens(ids, bounds)


def _fit_for_file(words_of: Callable[[Item], list[str]], items: list[Item]) -> tuple[list[str], np.ndarray]:
    """`flattened`, mending any word that features.txt could not hold: an edited tokeniser may give anything."""
    words, bounds = flattened(words_of, items)
    if all(words) and not SEPARATOR.search("".join(words)):
        return words, bounds
    return flattened(lambda item: [SEPARATOR.sub("_", word) for word in words_of(item) if word], items)


def _own_terms(text: bytes) -> list[str]:
    """A text's own features, with each name that a line of features.txt could not hold quoted as in JSON."""
    found = own_features.own_features(text.decode(errors="replace"))
    if not (isinstance(found, list | tuple | set) and all(isinstance(name, str) for name in found)):
        raise KnockError(f"own_features in {own_features.__file__} must return a list of strings, not {found!r:.60}")
    return sorted(name if _is_plain_name(name) else json.dumps(name) for name in found)


def _is_plain_name(name: str) -> bool:
    return name != "" and name.isprintable() and name == name.strip() and not name.startswith('"')
