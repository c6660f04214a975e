"""Everything that turns a text into a row of X."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knocklib.base import parallel, sparse
from knocklib.base.types import Setting
from knocklib.text import probes, tokens
from knocklib.text.encoder import Encoder
from knocklib.text.families import NEGATED
from knocklib.text.recipes import RECIPES, Recipe
from knocklib.text.settings import Settings, are_plain_words
from knocklib.text.streams import Speller
from knocklib.text.vocabulary import Vocabulary

MOST_BYTES_OF_WORDS = 20_000_000  # an endless stream of new words must not fill the memory


@dataclass(frozen=True)
class Features:
    """Threads may share one. What it learns about words as it goes is left behind by pickle and deepcopy."""

    vocabulary: Vocabulary
    settings: Settings
    asked: dict[str, Setting]  # the parameters that step 72 was given; it derived the rest of the settings
    stop_words: frozenset[str]
    probed: str | None  # what the probe texts gave when these were made; None in a model of format 1
    digest: str | None = None  # of features.txt and what goes with it; None if they have never been files
    edited: bool = False  # whether features.txt differs from what step 72 wrote
    encoder: Encoder | None = None  # the numbers of its vector are features too, after the vocabulary's

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.settings.recipe]

    @property
    def vector_lines(self) -> list[str]:
        """The lines of features.txt that follow the vocabulary's."""
        return self.encoder.lines() if self.encoder else []

    @property
    def size(self) -> int:
        """How many lines features.txt has."""
        return self.vocabulary.size + len(self.vector_lines)

    def names(self, columns: np.ndarray | None = None) -> list[str]:
        """The lines of features.txt: all of them, or those of the given columns."""
        columns = np.arange(self.size) if columns is None else columns
        names, is_ngram = np.empty(len(columns), object), columns < self.vocabulary.size
        names[is_ngram] = self.vocabulary.names(columns[is_ngram])
        names[~is_ngram] = np.array(self.vector_lines, object)[columns[~is_ngram] - self.vocabulary.size]
        return names.tolist()

    def columns_in(self, other: "Features") -> np.ndarray:
        """(size,) for each feature here, the column of the same one in `other`, or -1."""
        of_vector = np.full(len(self.vector_lines), -1)
        if self.encoder and other.encoder and self.encoder.agrees_with(other.encoder.probes):
            of_vector = np.arange(other.vocabulary.size, other.size)
        return np.append(self.vocabulary.columns_in(other.vocabulary), of_vector)

    def matrix(self, texts: Sequence[bytes], counts: bool) -> sparse.Matrix:
        """(m, n) which features each text holds; with `counts`, how often. A row depends on its own text alone."""
        return sparse.stacked(parallel.each(lambda block: self.block_matrix(block, counts), tokens.in_blocks(texts)))

    def block_matrix(self, texts: Sequence[bytes], counts: bool) -> sparse.Matrix:
        """`matrix` for one of `tokens.in_blocks`."""
        speller = self._speller
        if speller.reader.footprint > MOST_BYTES_OF_WORDS:
            vars(self).pop("_speller", None)
        try:
            found = speller.reader.tokens(texts)
            speller.learn(self.vocabulary.term_numbers.of)
        except BaseException:  # Ctrl-C in a notebook must not leave half-learnt words to the next call
            vars(self).pop("_speller", None)
            raise
        streams = speller.streams(speller.with_negation(found), speller.families)
        return self.vocabulary.matrix(streams, len(texts), counts, {})

    @functools.cached_property
    def _speller(self) -> Speller:
        return Speller(self.settings, self.stop_words, list(self.vocabulary.levels))

    def least_counts(self) -> np.ndarray:
        """(n,) the count that each feature needed to be chosen."""
        is_plain = are_plain_words(self.vocabulary.terms if self.settings.rare_words else [])
        least = np.empty(self.vocabulary.size + 1, np.int32)  # the spare last place takes the -1s
        for family, size, level in self.vocabulary.walk():
            least[level.columns] = self.settings.least_counts(family, size, level.keys, is_plain)
        return least[:-1]

    def reads_as_trained(self) -> bool:
        """False if an edit to the code has changed how text becomes features since these were made."""
        return self.probed in (None, probes.digest(self.settings, self.stop_words))

    @property
    def way_of_reading(self) -> Hashable:
        """Equal for two models that would find the same features in any text, if they had the same features.txt."""
        recipe, settings = self.recipe, self.settings
        negation = NEGATED in settings.families, settings.negation_reach
        return recipe.tokeniser, recipe.stems, self.stop_words, settings.unescape, negation

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
