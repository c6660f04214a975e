"""Read the lines of features.txt: `TERM TERM ...` for the family `words`, else `FAMILY<TAB>TERM TERM ...`."""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text import ngrams
from knocklib.text.families import FAMILIES, OWN, WORDS
from knocklib.text.vocabulary import Level, Vocabulary

OWN_NAME = re.compile(f"(?<=^{OWN}\t).*", re.MULTILINE)  # one term, though it may hold spaces
LINE_END, NOTHING = -1, -2  # the numbers of the parts that are neither a term nor a family


class BadLine(ValueError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


class _Lines(NamedTuple):
    numbers: np.ndarray  # in the file, from 1
    families: np.ndarray  # index into FAMILIES
    starts: np.ndarray  # where each one's terms lie among the codes
    ends: np.ndarray


def parsed(text: str) -> Vocabulary:
    """The lines may come in any order. Blank lines do not count. Raises BadLine."""
    if f"{OWN}\t" in text:
        text = OWN_NAME.sub(lambda name: name[0].strip().replace(" ", "\0"), text)
    parts = (text.replace("\t", "\t ").replace("\n", " \n ") + " \n").split(" ")
    number: dict[str, int] = defaultdict(itertools.count().__next__, {"\n": LINE_END, "": NOTHING})
    flat = np.fromiter(map(number.__getitem__, parts), np.int32, len(parts))
    flat = flat.compress(flat != NOTHING)
    distinct = [part.replace("\0", " ") for part in list(number)[2:]]
    terms = sorted(part for part in distinct if not part.endswith("\t"))
    # Terms count up from 0. Families count down from -1, and an unknown one is the lowest of all.
    code = {f"{family}\t": -1 - index for index, family in enumerate(FAMILIES)} | dict(zip(terms, itertools.count()))
    codes = np.array([code.get(part, -1 - len(FAMILIES)) for part in distinct] + [0]).take(flat)

    all_ends = np.flatnonzero(flat == LINE_END)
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
            raise BadLine(lines[faulty.argmax()] + 1, reason)

    return Vocabulary(terms, _levels(codes, len(terms) + 1, _Lines(lines + 1, family_index, starts, ends)))


def _levels(codes: np.ndarray, radix: int, lines: _Lines) -> dict[str, list[Level]]:
    """Each family's 1-grams, then its 2-grams, and so on while any of its lines has more terms."""
    numbers, family_index, starts, ends = lines
    levels: dict[str, list[Level]] = {}
    for index, family in enumerate(FAMILIES):
        columns = np.flatnonzero(family_index == index)
        shorter = np.zeros(len(columns), np.int64)
        while len(columns):
            last = starts[columns] + len(levels.setdefault(family, []))
            keys, indices = np.unique(shorter * radix + codes[last], return_inverse=True)
            is_whole = last + 1 == ends[columns]
            level = Level(keys, np.full(len(keys), -1, np.int32))
            level.columns[indices[is_whole]] = columns[is_whole]
            if (repeated := is_whole & (level.columns[indices] != columns)).any():
                raise BadLine(numbers[level.columns[indices[repeated.argmax()]]], "a feature is listed twice")
            levels[family].append(level)
            columns, shorter = columns[~is_whole], indices[~is_whole]
    return levels
