"""A model's features, held as integers: match them in texts, and name them."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.lookup import Lookup, Table
from knocklib.base.sparse import Matrix
from knocklib.text import ngrams
from knocklib.text.families import FAMILIES, WORDS
from knocklib.text.numbering import TermNumbers
from knocklib.text.streams import Stream

NAMES_PER_BLOCK = 30_000  # so that the letters of a block's names stay in the CPU's cache


class Level(NamedTuple):
    """One family's n-grams of one size."""

    keys: np.ndarray  # sorted; see ngrams.py
    columns: np.ndarray  # each one's place in features.txt, or -1 if it is only the start of longer ones


@dataclass(frozen=True)
class Vocabulary:
    terms: list[str]  # sorted
    levels: dict[str, list[Level]]  # for each family, its 1-grams, 2-grams, ...

    @property
    def radix(self) -> int:
        return len(self.terms) + 1  # the last number stands for any unknown term

    @functools.cached_property
    def size(self) -> int:
        return sum(int(np.count_nonzero(level.columns >= 0)) for _, _, level in self.walk())

    @functools.cached_property
    def term_numbers(self) -> TermNumbers:
        return TermNumbers(self.terms)

    @functools.cached_property
    def lookups(self) -> dict[str, list[Lookup]]:
        return {family: [Lookup(level.keys) for level in levels] for family, levels in self.levels.items()}

    def walk(self) -> Iterator[tuple[str, int, Level]]:
        for family, levels in self.levels.items():
            for size, level in enumerate(levels, 1):
                yield family, size, level

    def __reduce__(self) -> tuple[type, tuple[list[str], dict[str, list[Level]]]]:
        """Pickle and deepcopy leave behind the tables that are built on use."""
        return Vocabulary, (self.terms, self.levels)

    def matrix(
        self, streams: dict[str, Stream], texts: int, counts: bool, longer: Mapping[str, list[np.ndarray]]
    ) -> Matrix:
        """Which features each text of a block holds; with `counts`, once for each occurrence.

        `longer` is what `ngrams.find` has already found for some of the families.
        """
        rows, columns = [], []
        for family, stream in streams.items():
            found, known = [stream.terms], self.lookups[family]
            if len(known) > 1:
                found += ngrams.find(stream, FAMILIES[family].stride, self.radix, known, longer.get(family, ()))[1:]
            for column_of, indices in zip(self._columns[family], found, strict=True):
                if column_of is not None:
                    columns.append(column_of.find(indices))
                    rows.append(stream.rows[: len(indices)])
        bits = self.size.bit_length()
        entries = arrays.sorted_pairs(np.concatenate(rows), np.concatenate(columns), texts, bits, distinct=not counts)
        bounds = entries.searchsorted(np.arange(texts + 1, dtype=entries.dtype) << bits)
        entries &= (1 << bits) - 1
        return Matrix(bounds, entries.astype(np.int32, copy=False), self.size)

    @functools.cached_property
    def _columns(self) -> dict[str, list[Table | None]]:
        """Each level's columns, by term for the first and by index for the others. None if it holds no feature."""
        tables: dict[str, list[Table | None]] = {family: [] for family in self.levels}
        for family, size, (keys, columns) in self.walk():
            table = Table(keys if size == 1 else np.arange(len(keys)), columns)
            tables[family].append(table if (columns >= 0).any() else None)
        return tables

    def names(self, columns: np.ndarray | None = None) -> list[str]:
        """The features' lines in features.txt: all of them, or those of the given columns."""
        distinct, places = np.unique(np.arange(self.size) if columns is None else columns, return_inverse=True)
        levels, indices = self._homes.take(distinct, axis=1)
        names = np.empty(len(distinct), object)
        for number, (family, size, _) in enumerate(self.walk()):
            if (is_here := levels == number).any():
                names[is_here] = self._lines(family, size, indices[is_here]).decode().split("\n")[:-1]
        return names.take(places).tolist()

    @functools.cached_property
    def _homes(self) -> np.ndarray:
        """(2, n) each feature's level, as `walk` counts them, and its index there."""
        homes = np.empty((2, self.size + 1), np.int32)  # the spare last place takes the -1s
        for number, (_, _, level) in enumerate(self.walk()):
            homes[0, level.columns], homes[1, level.columns] = number, np.arange(len(level.columns))
        return homes

    def as_text(self) -> bytes:
        """features.txt, for a vocabulary whose columns follow its levels, as step 72's do."""
        jobs = []
        for family, size, level in self.walk():
            indices = np.flatnonzero(level.columns >= 0)
            jobs += [(family, size, indices[i : i + NAMES_PER_BLOCK]) for i in range(0, len(indices), NAMES_PER_BLOCK)]
        return b"".join(parallel.each(lambda job: self._lines(*job), jobs))

    def _lines(self, family: str, size: int, indices: np.ndarray) -> bytes:
        parts: list[np.ndarray] = []
        for level in reversed(self.levels[family][:size]):
            indices, terms = ngrams.unpacked(level.keys.take(indices), self.radix)
            parts.insert(0, terms)
        if family != WORDS:
            parts.insert(0, np.full(len(indices), len(self.terms) + list(FAMILIES).index(family)))
        letters, bounds = self._letters
        flat = np.stack(parts, axis=1).ravel()
        lengths = bounds.take(flat + 1) - bounds.take(flat)
        text = letters.take(arrays.spans(bounds.take(flat), lengths))
        text[np.cumsum(lengths)[len(parts) - 1 :: len(parts)] - 1] = ord("\n")
        return text.tobytes()

    @functools.cached_property
    def _letters(self) -> tuple[np.ndarray, np.ndarray]:
        """Each term with a space after it, then each family with a tab, as bytes with their bounds."""
        letters = np.frombuffer(bytearray("\t".join([*self.terms, *FAMILIES, ""]).encode()), np.uint8)
        ends = np.flatnonzero(letters == ord("\t"))
        letters[ends[: len(self.terms)]] = ord(" ")
        return letters, np.append(0, ends + 1)

    def keeping(self, wanted: np.ndarray) -> "Vocabulary":
        """The same n-grams, of which only the wanted columns are still features, renumbered in their order."""
        if wanted.all():
            return self
        new_column = np.append(np.where(wanted, np.cumsum(wanted, dtype=np.int32) - 1, -1), np.int32(-1))
        levels = {
            family: [Level(keys, new_column.take(columns)) for keys, columns in levels]
            for family, levels in self.levels.items()
        }
        return Vocabulary(self.terms, levels)

    def trimmed(self) -> "Vocabulary":
        """Without the n-grams and terms that no feature needs."""
        kept: dict[str, list[Level]] = {}
        for family, levels in self.levels.items():
            longer: list[Level] = []
            for level in reversed(levels):
                needed = level.columns >= 0
                if longer and not needed.all():
                    starts, terms = ngrams.unpacked(longer[0].keys, self.radix)
                    needed[starts] = True
                    longer[0] = Level((np.cumsum(needed) - 1).take(starts) * self.radix + terms, longer[0].columns)
                if needed.any():
                    longer.insert(0, Level(level.keys.compress(needed), level.columns.compress(needed)))
            if longer:
                kept[family] = longer
        return Vocabulary(self.terms, kept)._without_spare_terms()

    def _without_spare_terms(self) -> "Vocabulary":
        used = np.zeros(len(self.terms), bool)
        for _, _, level in self.walk():
            used[ngrams.unpacked(level.keys, self.radix)[1]] = True
        terms, new_term = list(itertools.compress(self.terms, used.tolist())), np.cumsum(used) - 1

        def renumbered(level: Level) -> Level:
            starts, last = ngrams.unpacked(level.keys, self.radix)
            return Level(starts * (len(terms) + 1) + new_term.take(last), level.columns)

        return Vocabulary(terms, {family: list(map(renumbered, levels)) for family, levels in self.levels.items()})

    def columns_in(self, other: "Vocabulary") -> np.ndarray:
        """(n,) for each feature here, the column of the one with the same name in `other`, or -1."""
        their_term = other.term_numbers.of(self.terms)
        columns = np.full(self.size + 1, -1, np.int32)
        for family, levels in self.levels.items():
            their_index = np.zeros(1, np.int64)
            for ours, theirs in zip(levels, other.levels.get(family, []), strict=False):
                starts, terms = ngrams.unpacked(ours.keys, self.radix)
                keys = their_index.take(starts) * other.radix + their_term.take(terms)
                their_index = Lookup(theirs.keys).find(keys).astype(np.int64)
                columns[ours.columns] = np.append(theirs.columns, np.int32(-1)).take(their_index)
        return columns[:-1]
