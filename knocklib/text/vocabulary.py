"""A model's features, held as integers: match them in texts, name them, and read them back from their names."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.lookup import Lookup, Table
from knocklib.base.sparse import Matrix
from knocklib.text import ngrams
from knocklib.text.families import FAMILIES, OWN, WORDS
from knocklib.text.numbering import TermNumbers
from knocklib.text.streams import Stream

NAMES_PER_BLOCK = 30_000  # so that the letters of a block's names stay in the CPU's cache
OWN_NAME = re.compile(f"(?<=^{OWN}\t).*", re.MULTILINE)  # unlike a word, it may hold spaces


class Level(NamedTuple):
    """One family's n-grams of one size."""

    keys: np.ndarray  # sorted; see ngrams.py
    columns: np.ndarray  # each one's place in features.txt, or -1 if it is only the start of longer ones


class BadName(ValueError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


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

    def family_of_columns(self) -> np.ndarray:
        """(n,) each feature's family, as an index into `levels`."""
        families = np.empty(self.size + 1, np.int8)
        for index, levels in enumerate(self.levels.values()):
            for level in levels:
                families[level.columns] = index
        return families[:-1]

    def names(self, columns: np.ndarray | None = None) -> list[str]:
        """The features' lines in features.txt: all of them, or those of the given columns."""
        wanted = np.zeros(self.size + 1, bool)
        wanted[slice(-1) if columns is None else columns] = True
        names = np.empty(self.size, object)
        for family, size, level in self.walk():
            indices = np.flatnonzero(wanted.take(level.columns))
            names[level.columns.take(indices)] = self._lines(family, size, indices).decode().split("\n")[:-1]
        return (names if columns is None else names[columns]).tolist()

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
                if np.array_equal(ours.keys, theirs.keys) and self.terms == other.terms and _is_identity(their_index):
                    their_index = np.arange(len(ours.keys))
                else:
                    starts, terms = ngrams.unpacked(ours.keys, self.radix)
                    keys = their_index.take(starts) * other.radix + their_term.take(terms)
                    their_index = Lookup(theirs.keys).find(keys).astype(np.int64)
                columns[ours.columns] = np.append(theirs.columns, np.int32(-1)).take(their_index)
        return columns[:-1]


def _is_identity(indices: np.ndarray) -> bool:
    return np.array_equal(indices, np.arange(len(indices)))


def from_text(text: str) -> Vocabulary:
    """Read the lines of features.txt, in any order. Blank lines do not count. Raises BadName."""
    if f"{OWN}\t" in text:
        text = OWN_NAME.sub(lambda name: name[0].strip().replace(" ", "\0"), text)
    parts = (text.replace("\t", "\t ").replace("\n", " \n ") + " \n").split(" ")
    number: dict[str, int] = defaultdict(itertools.count().__next__, {"\n": -1, "": -2})
    flat = np.fromiter(map(number.__getitem__, parts), np.int32, len(parts))
    flat = flat.compress(flat != -2)
    distinct = [part.replace("\0", " ") for part in list(number)[2:]]
    terms = sorted(part for part in distinct if not part.endswith("\t"))
    # Terms count up from 0. Families count down from -1, and an unknown one is the lowest of all.
    code = {f"{family}\t": -1 - index for index, family in enumerate(FAMILIES)} | dict(zip(terms, itertools.count()))
    codes = np.array([code.get(part, -1 - len(FAMILIES)) for part in distinct] + [0]).take(flat)

    all_ends = np.flatnonzero(flat == -1)
    all_sizes = np.diff(all_ends, prepend=-1) - 1
    lines = np.flatnonzero(all_sizes > 0)
    ends, starts = all_ends[lines], all_ends[lines] - all_sizes[lines]
    has_family = codes[starts] < 0
    family_index = np.where(has_family, -1 - codes[starts], list(FAMILIES).index(WORDS))
    starts += has_family
    tabs_so_far = arrays.offsets(codes < 0)
    for faulty, reason in [
        (family_index == len(FAMILIES), f"the family before the tab is not one of {', '.join(FAMILIES)}"),
        (ends - starts > ngrams.LONGEST, f"more than {ngrams.LONGEST} words"),
        ((ends == starts) | (tabs_so_far[ends] > tabs_so_far[starts]), "no feature"),
    ]:
        if faulty.any():
            raise BadName(lines[faulty.argmax()] + 1, reason)

    levels: dict[str, list[Level]] = {}
    for index, family in enumerate(FAMILIES):
        columns = np.flatnonzero(family_index == index)
        shorter = np.zeros(len(columns), np.int64)
        while len(columns):
            last = starts[columns] + len(levels.setdefault(family, []))
            keys, indices = np.unique(shorter * (len(terms) + 1) + codes[last], return_inverse=True)
            is_whole = last + 1 == ends[columns]
            level = Level(keys, np.full(len(keys), -1, np.int32))
            level.columns[indices[is_whole]] = columns[is_whole]
            if (repeated := is_whole & (level.columns[indices] != columns)).any():
                raise BadName(lines[level.columns[indices[repeated.argmax()]]] + 1, "a feature is listed twice")
            levels[family].append(level)
            columns, shorter = columns[~is_whole], indices[~is_whole]
    return Vocabulary(terms, levels)
