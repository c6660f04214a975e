"""The families of features: which tokens each one looks at, and how it spells them."""

import bisect
import functools
import itertools
import threading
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


def negated(tokens: Tokens, scope: np.ndarray) -> np.ndarray:
    """The positions of the words after a negation, up to punctuation or "but". `scope` has each word's effect."""
    effects = scope.take(tokens.ids)
    effects[tokens.bounds[tokens.bounds < len(effects)]] = -1
    turns = np.flatnonzero(effects != 0)
    opens = effects.take(turns) > 0
    return arrays.spans(turns.compress(opens) + 1, np.diff(turns, append=len(effects)).compress(opens) - 1)


def opening(tokens: Tokens, _: np.ndarray) -> np.ndarray:
    """The start mark and the first four tokens."""
    return arrays.spans(tokens.bounds[:-1], np.minimum(np.diff(tokens.bounds), 5))


def first_tenth(tokens: Tokens, _: np.ndarray) -> np.ndarray:
    lengths = np.diff(tokens.bounds)
    return arrays.spans(tokens.bounds[:-1], np.minimum(lengths, lengths // 10 + 2))


def last_fifth(tokens: Tokens, _: np.ndarray) -> np.ndarray:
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
    pick: Callable[[Tokens, np.ndarray], np.ndarray] | None = None  # the positions it looks at; None is all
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


def terms_of(words: list[str], families: Iterable[str]) -> list[str]:
    """Every term that these families can make of these words, sorted."""
    spellings = [spell for family in families if (spell := FAMILIES[family].spell)]
    return sorted(set(words).union(*(itertools.chain.from_iterable(map(spell, words)) for spell in spellings)))


class TermNumbers:
    """Finds terms in their sorted list. An unknown one gets the list's length."""

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms

    def of(self, wanted: list[str]) -> np.ndarray:
        unknown = len(self.terms)
        if 50 * len(wanted) > unknown or "_number" in vars(self):
            return np.fromiter(map(self._number.get, wanted, itertools.repeat(unknown)), np.int32, len(wanted))
        places = ((bisect.bisect_left(self.terms, term), term) for term in wanted)  # too few to pay for a dict
        return np.array([i if self.terms[i : i + 1] == [term] else unknown for i, term in places], np.int32)

    @functools.cached_property
    def _number(self) -> dict[str, int]:
        return dict(zip(self.terms, itertools.count()))


class Speller:
    """Turns a tokeniser's tokens into each family's stream of term numbers. It spells each word only once."""

    def __init__(self, words: list[str], numbers: TermNumbers, families: Iterable[str]) -> None:
        self.words, self.numbers, self.families = words, numbers, list(families)
        self._lock = threading.Lock()
        empty = np.empty(0, np.int32)
        self._terms, self._scope = empty, np.empty(0, np.int8)  # for each word
        self._spelled = {name: (empty, np.zeros(1, np.int64)) for name in self.families if FAMILIES[name].spell}

    def streams(self, tokens: Tokens) -> dict[str, Stream]:
        with self._lock:
            self._learn(self.words[len(self._terms) :])
        rows = np.repeat(np.arange(len(tokens.bounds) - 1, dtype=np.int16), np.diff(tokens.bounds))
        terms = self._terms.take(tokens.ids)
        streams = dict.fromkeys(self.families, Stream(terms, rows))
        for name in self.families:
            if pick := FAMILIES[name].pick:
                positions = pick(tokens, self._scope)
                streams[name] = Stream(terms.take(positions), rows.take(positions))
            elif name in self._spelled:
                spelled, bounds = self._spelled[name]
                if name == "prefix":  # one term for each word
                    streams[name] = Stream(spelled.take(tokens.ids), rows)
                    continue
                starts = bounds.take(tokens.ids)
                lengths = bounds[1:].take(tokens.ids) - starts
                streams[name] = Stream(spelled.take(arrays.spans(starts, lengths)), np.repeat(rows, lengths))
        return streams

    def _learn(self, new: list[str]) -> None:
        if not new:
            return
        self._terms = np.append(self._terms, self.numbers.of(new))
        self._scope = np.append(self._scope, np.fromiter(map(_SCOPE.get, new, itertools.repeat(0)), np.int8))
        for name, (spelled, bounds) in self._spelled.items():
            spellings = list(map(FAMILIES[name].spell or list, new))
            ends = bounds[-1] + np.cumsum(list(map(len, spellings)))
            terms = self.numbers.of(list(itertools.chain.from_iterable(spellings)))
            self._spelled[name] = np.append(spelled, terms), np.append(bounds, ends)
