"""The families of features: which tokens each one looks at, and how it spells them."""

import itertools
from array import array
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from knocklib import arrays
from knocklib.tokens import END_MARK, START_MARK, Tokens

WORDS = "words"  # the family whose names stand bare in features.txt
MARKS = (START_MARK, END_MARK)
LONGEST_WORD_WITH_LETTER_GRAMS = 40  # longer "words" are addresses and codes

_VERBS = "ai are ca could did do does had has have is must need should was were wo would".split()  # noqa: SIM905
NEGATIONS = {"not", "no", "never", "cannot", "nothing", "nobody", "none", "neither", "nor", "without"}
NEGATIONS |= {"hardly", "barely", "n't", "'t"} | {verb + ending for verb in _VERBS for ending in ("n't", "nt")}
_SCOPE = dict.fromkeys(NEGATIONS, 1) | dict.fromkeys([*".,;:!?()", "but", *MARKS], -1)  # opens it, closes it


def negated(tokens: Tokens) -> np.ndarray:
    """The positions of the words after a negation, up to punctuation or "but"."""
    effects = np.fromiter(map(_SCOPE.get, tokens.words, itertools.repeat(0)), np.int8).take(tokens.ids)
    effects[tokens.bounds[tokens.bounds < len(effects)]] = -1
    turns = np.flatnonzero(effects != 0)
    opens = effects.take(turns) > 0
    return arrays.spans(turns.compress(opens) + 1, np.diff(turns, append=len(effects)).compress(opens) - 1)


def opening(tokens: Tokens) -> np.ndarray:
    """The start mark and the first four tokens."""
    return arrays.spans(tokens.bounds[:-1], np.minimum(np.diff(tokens.bounds), 5))


def first_tenth(tokens: Tokens) -> np.ndarray:
    lengths = np.diff(tokens.bounds)
    return arrays.spans(tokens.bounds[:-1], np.minimum(lengths, lengths // 10 + 2))


def last_fifth(tokens: Tokens) -> np.ndarray:
    lengths = np.diff(tokens.bounds)
    kept = np.minimum(lengths, lengths // 5 + 2)
    return arrays.spans(tokens.bounds[1:] - kept, kept)


def prefix(word: str) -> list[str]:
    """A stem for any language that inflects at the end, at none of a stemmer's cost."""
    return [word[:5]]


def letter_grams(size: int) -> Callable[[str], list[str]]:
    def grams(word: str) -> list[str]:
        if word in MARKS or len(word) > LONGEST_WORD_WITH_LETTER_GRAMS:
            return []
        framed = f"[{word}]"
        return [framed[start : start + size] for start in range(len(framed) - size + 1)]

    return grams


class Family(NamedTuple):
    sizes: tuple[int, ...] = (1,)  # how many terms a feature has; --ngrams sets this for the words
    pick: Callable[[Tokens], np.ndarray] | None = None  # the positions it looks at; None is all
    spell: Callable[[str], list[str]] | None = None  # the terms that stand for a word; None is the word itself
    stride: int = 1  # the distance between a feature's terms


FAMILIES = {
    WORDS: Family(),
    "char3": Family(spell=letter_grams(3)),
    "char4": Family(spell=letter_grams(4)),
    "first": Family(pick=first_tenth),
    "last": Family(sizes=(1, 2), pick=last_fifth),
    "negated": Family(pick=negated),
    "opening": Family(pick=opening),
    "prefix": Family(spell=prefix),
    "skip": Family(sizes=(2,), stride=2),
}


class Stream(NamedTuple):
    """What one family sees of a block of texts: its features are the n-grams of this."""

    terms: np.ndarray  # index into the list of terms, or its length for an unknown one
    rows: np.ndarray  # the text that each belongs to


def terms_of(words: Iterable[str], families: Iterable[str]) -> list[str]:
    """Every term that these families can make of these words, sorted."""
    distinct = set(words)
    spellings = [spell for family in families if (spell := FAMILIES[family].spell)]
    return sorted(distinct.union(*(itertools.chain.from_iterable(map(spell, distinct)) for spell in spellings)))


class Speller:
    """Turns tokens into each family's stream of term numbers."""

    def __init__(self, terms: list[str], families: Iterable[str]) -> None:
        self.number = dict(zip(terms, itertools.count()))
        self.families = list(families)
        self.spelled = {name: _Spelled(self, spell) for name in self.families if (spell := FAMILIES[name].spell)}

    def numbers(self, terms: Iterable[str]) -> Iterable[int]:
        return map(self.number.get, terms, itertools.repeat(len(self.number)))

    def streams(self, tokens: Tokens) -> dict[str, Stream]:
        rows = np.repeat(np.arange(len(tokens.bounds) - 1, dtype=np.int16), np.diff(tokens.bounds))
        words = np.fromiter(self.numbers(tokens.words), np.int32).take(tokens.ids)
        streams = {}
        for name in self.families:
            stream = self.spelled[name].stream(tokens, rows) if name in self.spelled else Stream(words, rows)
            if pick := FAMILIES[name].pick:
                positions = pick(tokens)
                stream = Stream(words.take(positions), rows.take(positions))
            streams[name] = stream
        return streams


class _Spelled(dict[str, bytes]):
    """Remembers the term numbers of each word, packed, so that a block's can be joined in one call."""

    MOST_WORDS = 200_000  # an endless stream of new words must not fill the memory

    def __init__(self, speller: Speller, spell: Callable[[str], list[str]]) -> None:
        self.speller, self.spell = speller, spell

    def __missing__(self, word: str) -> bytes:
        packed = array("i", self.speller.numbers(self.spell(word))).tobytes()
        if len(self) < self.MOST_WORDS:
            self[word] = packed
        return packed

    def stream(self, tokens: Tokens, rows: np.ndarray) -> Stream:
        packed = list(map(self.__getitem__, tokens.words))
        sizes = np.fromiter(map(len, packed), np.int64, len(packed)) // 4
        lengths = sizes.take(tokens.ids)
        positions = arrays.spans(arrays.offsets(sizes).take(tokens.ids), lengths)
        return Stream(np.frombuffer(b"".join(packed), np.int32).take(positions), np.repeat(rows, lengths))
