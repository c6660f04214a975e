"""The families of features: which tokens each one looks at, and how it spells them."""

import bisect
import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text.tokens import END_MARK, START_MARK, Tokens

WORDS = "words"  # the family whose names stand bare in features.txt
MARKS = (START_MARK, END_MARK)
LONGEST_WORD_WITH_LETTER_GRAMS = 40  # longer "words" are addresses and codes

_VERBS = "ai are ca could did do does had has have is must need should was were wo would"
_ENGLISH = "not no never cannot nothing nobody none neither nor without hardly barely n't 't"
_ELSEWHERE = "不 没 沒 nicht kein keine keinen nie pas jamais não nunca niet geen не ikke inte"
NEGATIONS = {*_ENGLISH.split(), *_ELSEWHERE.split()} | {verb + end for verb in _VERBS.split() for end in ("n't", "nt")}
SCOPE_ENDS = {*".,;:!?()。、", "but", "但", "aber", "sondern", "mais", "pero", "mas", "maar", "но", *MARKS}
_SCOPE = dict.fromkeys(NEGATIONS, 1) | dict.fromkeys(SCOPE_ENDS, -1)


def in_negation(tokens: Tokens, effect_of_word: np.ndarray) -> np.ndarray:
    """Whether each token follows a negation, with no punctuation or "but" in between."""
    effects = effect_of_word.take(tokens.ids)
    firsts = tokens.bounds[tokens.bounds < len(effects)]
    effects[firsts[effects[firsts] == 0]] = -1  # no scope runs on into the next text
    turns = np.flatnonzero(effects != 0)
    is_negated = np.repeat(effects.take(turns) > 0, np.diff(turns, append=len(effects)))
    is_negated[turns] = False
    return is_negated


def opening(bounds: np.ndarray) -> np.ndarray:
    """The start mark and the first four tokens."""
    return arrays.spans(bounds[:-1], np.minimum(np.diff(bounds), 5))


def first_tenth(bounds: np.ndarray) -> np.ndarray:
    lengths = np.diff(bounds)
    return arrays.spans(bounds[:-1], np.minimum(lengths, lengths // 10 + 2))


def last_fifth(bounds: np.ndarray) -> np.ndarray:
    lengths = np.diff(bounds)
    kept = np.minimum(lengths, lengths // 5 + 2)
    return arrays.spans(bounds[1:] - kept, kept)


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
    part: Callable[[np.ndarray], np.ndarray] | None = None  # its positions, from the texts' bounds; None is all
    negated: bool | None = False  # whether it takes the negated words or the others; None is all
    spell: Callable[[str], list[str]] | None = None  # the terms that stand for a word; None is the word itself
    stride: int = 1  # the distance between a feature's terms


# When `negated` is chosen, most other families leave negated words to it. Otherwise their many votes for the "good"
# in "not good" would outweigh the few that see the "not".
FAMILIES = {
    WORDS: Family(negated=None),
    "char3": Family(spell=letter_grams(3)),
    "char4": Family(spell=letter_grams(4)),
    "first": Family(part=first_tenth),
    "last": Family(sizes=(1, 2), part=last_fifth),
    "negated": Family(negated=True),
    "opening": Family(part=opening),
    "prefix": Family(spell=prefix),
    "skip": Family(sizes=(2,), stride=2),
}


def listed_in(families: str) -> list[str]:
    """The names in step 72's --families."""
    return [name.strip() for name in families.split(",")]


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

    def __init__(self, words: list[str], numbers: TermNumbers, families: Iterable[str], negation: bool) -> None:
        self.words, self.numbers, self.families, self.negation = words, numbers, list(families), negation
        self._lock = threading.Lock()
        empty = np.empty(0, np.int32)
        self._terms, self._scope = empty, np.empty(0, np.int8)  # for each word
        self._spellings = {name: spell for name in self.families if (spell := FAMILIES[name].spell)}
        self._spelled = dict.fromkeys(self._spellings, (empty, np.zeros(1, np.int64)))

    def streams(self, tokens: Tokens) -> dict[str, Stream]:
        with self._lock:
            self._learn(self.words[len(self._terms) :])
        rows = np.repeat(np.arange(len(tokens.bounds) - 1, dtype=np.int16), np.diff(tokens.bounds))
        is_negated = in_negation(tokens, self._scope) if self.negation else np.zeros(len(rows), bool)

        @functools.cache
        def picked(part: Callable[[np.ndarray], np.ndarray] | None, negated: bool) -> tuple[np.ndarray, np.ndarray]:
            if part is None:
                positions = np.flatnonzero(is_negated == negated)
            else:
                positions = part(tokens.bounds)
                positions = positions.compress(is_negated.take(positions) == negated)
            return tokens.ids.take(positions), rows.take(positions)

        def stream(name: str) -> Stream:
            family = FAMILIES[name]
            if family.negated is None:
                return Stream(self._terms.take(tokens.ids), rows)
            words, their_rows = picked(family.part, family.negated)
            if family.spell is None:
                return Stream(self._terms.take(words), their_rows)
            spelled, bounds = self._spelled[name]
            if family.spell is prefix:  # one term for each word
                return Stream(spelled.take(words), their_rows)
            starts = bounds.take(words)
            lengths = bounds[1:].take(words) - starts
            return Stream(spelled.take(arrays.spans(starts, lengths)), np.repeat(their_rows, lengths))

        return {name: stream(name) for name in self.families}

    def _learn(self, new: list[str]) -> None:
        if not new:
            return
        self._terms = np.append(self._terms, self.numbers.of(new))
        self._scope = np.append(self._scope, np.fromiter(map(_SCOPE.get, new, itertools.repeat(0)), np.int8))
        for name, (spelled, bounds) in self._spelled.items():
            spellings = list(map(self._spellings[name], new))
            ends = bounds[-1] + np.cumsum(list(map(len, spellings)))
            terms = self.numbers.of(list(itertools.chain.from_iterable(spellings)))
            self._spelled[name] = np.append(spelled, terms), np.append(bounds, ends)
