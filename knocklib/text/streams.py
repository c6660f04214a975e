"""Turn a block's tokens into what each family sees of it: a stream of term numbers."""

import bisect
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text.families import EFFECT_ON_SCOPE, FAMILIES, NEGATED, OWN, in_negation, prefix
from knocklib.text.recipes import RECIPES
from knocklib.text.settings import Settings
from knocklib.text.tokens import Reader, Tokens

TERMS_PER_SEARCH = 50  # one binary search takes as long as putting about this many terms in a dict


class Stream(NamedTuple):
    """What one family sees of a block of texts: its features are the n-grams of this."""

    terms: np.ndarray  # index into the list of terms, or its length for an unknown one
    rows: np.ndarray  # the text that each belongs to


class TermNumbers:
    """Finds terms in their sorted list. An unknown one gets the list's length."""

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms

    def of(self, wanted: list[str]) -> np.ndarray:
        unknown = len(self.terms)
        if TERMS_PER_SEARCH * len(wanted) > unknown or "_number" in vars(self):
            return np.fromiter(map(self._number.get, wanted, itertools.repeat(unknown)), np.int32, len(wanted))
        places = ((bisect.bisect_left(self.terms, term), term) for term in wanted)  # too few to pay for a dict
        return np.array([i if self.terms[i : i + 1] == [term] else unknown for i, term in places], np.int32)

    @functools.cached_property
    def _number(self) -> dict[str, int]:
        return dict(zip(self.terms, itertools.count()))


class Speller:
    """Turns a reader's tokens into each family's stream of term numbers. It spells each word only once."""

    def __init__(self, reader: Reader, numbers: TermNumbers, families: Iterable[str], negation: bool) -> None:
        self.reader, self.numbers, self.families, self.negation = reader, numbers, list(families), negation
        self._lock = threading.Lock()
        empty = np.empty(0, np.int32)
        self._terms, self._scope = empty, np.empty(0, np.int8)  # for each word
        self._spellings = {name: spell for name in self.families if (spell := FAMILIES[name].spell)}
        self._spelled = dict.fromkeys(self._spellings, (empty, np.zeros(1, np.int64)))

    def streams(self, tokens: Tokens) -> dict[str, Stream]:
        with self._lock:
            self._learn(self.reader.words[len(self._terms) :])
        rows = _rows_of(tokens)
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
            if name == OWN and tokens.own:
                return Stream(self._terms.take(tokens.own.ids), _rows_of(tokens.own))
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
        self._scope = np.append(self._scope, np.fromiter(map(EFFECT_ON_SCOPE.get, new, itertools.repeat(0)), np.int8))
        for name, (spelled, bounds) in self._spelled.items():
            spellings = list(map(self._spellings[name], new))
            ends = bounds[-1] + np.cumsum(list(map(len, spellings)))
            terms = self.numbers.of(list(itertools.chain.from_iterable(spellings)))
            self._spelled[name] = np.append(spelled, terms), np.append(bounds, ends)


def _rows_of(tokens: Tokens) -> np.ndarray:
    texts = len(tokens.bounds) - 1
    return np.arange(texts, dtype=np.int16 if texts < 1 << 15 else np.int32).repeat(np.diff(tokens.bounds))


def reader_for(settings: Settings, stop_words: frozenset[str], families: Sequence[str]) -> Reader:
    return Reader(RECIPES[settings.recipe], stop_words, settings.unescape, with_own=OWN in families)


def speller_of_all(reader: Reader, families: Sequence[str]) -> Speller:
    """One that knows every term that these families can make of the words read so far."""
    spellings = [spell for family in families if (spell := FAMILIES[family].spell)]
    terms = set(reader.words).union(*(itertools.chain.from_iterable(map(spell, reader.words)) for spell in spellings))
    return Speller(reader, TermNumbers(sorted(terms)), families, negation=NEGATED in families)
