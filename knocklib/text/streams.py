"""Turn a block's tokens into what each family sees of it: a stream of term numbers."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.base.arrays import Growing
from knocklib.text.families import EFFECT_ON_SCOPE, FAMILIES, NEGATED, OWN, Family, in_negation
from knocklib.text.numbering import Numbering, sorted_order
from knocklib.text.recipes import RECIPES
from knocklib.text.settings import Settings
from knocklib.text.tokens import Reader, Tokens


class Stream(NamedTuple):
    """What one family sees of a block of texts: its features are the n-grams of this."""

    terms: np.ndarray  # index into the list of terms, or its length for an unknown one
    rows: np.ndarray  # the text that each belongs to


class Speller:
    """Reads texts, and turns their tokens into each family's stream. It spells each word only once.

    The families may differ from those in the settings, since features.txt may be edited.
    """

    def __init__(self, settings: Settings, stop_words: frozenset[str], families: Sequence[str]) -> None:
        self.reader = Reader(RECIPES[settings.recipe], stop_words, settings.unescape, with_own=OWN in families)
        self.families, self.negation = families, NEGATED in settings.families
        self._reach = settings.negation_reach
        self._lock, self._words_learnt = threading.Lock(), 0
        # For each word: its effect on negation, and its term or its run of terms in each way to spell it.
        chosen = [FAMILIES[name] for name in families]
        self._effects = Growing(np.int8)
        self._terms = {family.term: Growing(np.int32) for family in chosen if not family.terms}
        self._runs = {family.terms: (Growing(np.int32), Growing(np.int64, 0)) for family in chosen if family.terms}

    def learn(self, numbers_of: Callable[[list[str]], np.ndarray]) -> None:
        """Spell the words that the reader has met since the last time, and number their terms."""
        with self._lock:
            new = self.reader.words[self._words_learnt :]
            if not new:
                return
            self._words_learnt += len(new)
            if self.negation:
                self._effects.extend(np.fromiter(map(EFFECT_ON_SCOPE.get, new, itertools.repeat(0)), np.int8, len(new)))
            for term_of, terms in self._terms.items():
                terms.extend(numbers_of(list(map(term_of, new))))
            for terms_of, (terms, bounds) in self._runs.items():
                spelled, offsets = terms_of(new)
                bounds.extend(len(terms.values) + offsets[1:])
                terms.extend(numbers_of(spelled))

    def learn_all(self) -> list[str]:
        """For a new speller that has read a corpus: returns every term, sorted, and numbers each by its place there."""
        numbering = Numbering()
        self.learn(numbering.of_many)
        terms = numbering.strings
        order = sorted_order(terms)
        place = np.empty(len(terms), np.int32)
        place[order] = np.arange(len(terms))
        for numbers in [*self._terms.values(), *(run[0] for run in self._runs.values())]:
            numbers.values[:] = place.take(numbers.values)
        return [terms[number] for number in order]

    def with_negation(self, tokens: Tokens) -> Tokens:
        if not self.negation:
            return tokens
        return tokens._replace(is_negated=in_negation(tokens, self._effects.values, self._reach))

    def streams(self, tokens: Tokens, families: Sequence[str]) -> dict[str, Stream]:
        """Of tokens whose words are learnt, and that have been through `with_negation`."""
        rows, streams = tokens.rows(), {}
        picks: dict[object, tuple[np.ndarray, np.ndarray]] = {}  # several families look at the same tokens
        for name in families:
            family = FAMILIES[name]
            if name == OWN and tokens.own:
                streams[name] = self._spelled(family, tokens.own.ids, tokens.own.rows())
                continue
            if (choice := (family.part, family.negated)) not in picks:
                picks[choice] = _picked(family, tokens, rows)
            streams[name] = self._spelled(family, *picks[choice])
        return streams

    def _spelled(self, family: Family, words: np.ndarray, rows: np.ndarray) -> Stream:
        if not family.terms:
            return Stream(self._terms[family.term].values.take(words), rows)
        terms, bounds = self._runs[family.terms]
        starts = bounds.values.take(words)
        lengths = bounds.values[1:].take(words) - starts
        return Stream(terms.values.take(arrays.spans(starts, lengths)), rows.repeat(lengths))


def _picked(family: Family, tokens: Tokens, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The words that a family looks at, and their rows."""
    positions = family.part(tokens.bounds) if family.part else None
    if family.negated is not None and tokens.is_negated is not None:
        if positions is None:
            positions = (tokens.is_negated == family.negated).nonzero()[0]
        else:
            positions = positions.compress(tokens.is_negated.take(positions) == family.negated)
    elif family.negated:  # a line added to features.txt, though step 72 looked for no negation
        positions = np.empty(0, np.intp)
    return (tokens.ids, rows) if positions is None else (tokens.ids.take(positions), rows.take(positions))
