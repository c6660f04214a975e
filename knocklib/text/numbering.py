"""Strings to numbers: as they come, or by their place in a sorted list."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")

TERMS_PER_SEARCH = 20  # one binary search takes as long as putting about this many terms in a dict


class Numbering:
    """Gives each string that it has not met the next number."""

    def __init__(self) -> None:
        self._number: dict[str, int] = defaultdict(itertools.count().__next__)

    def of(self, wanted: list[str]) -> np.ndarray:
        return np.fromiter(map(self._number.__getitem__, wanted), np.int32, len(wanted))

    def strings(self, start: int = 0) -> list[str]:
        """In the order of their numbers, from that one on."""
        return list(itertools.islice(reversed(self._number), len(self._number) - start))[::-1]


class TermNumbers:
    """Finds terms in their sorted list. An unknown one gets the list's length."""

    def __init__(self, terms: list[str]) -> None:
        self.terms, self._asked = terms, 0

    def of(self, wanted: list[str]) -> np.ndarray:
        unknown = len(self.terms)
        self._asked += len(wanted)
        if self._asked * TERMS_PER_SEARCH > unknown:
            return np.fromiter(map(self._number.get, wanted, itertools.repeat(unknown)), np.int32, len(wanted))
        places = ((bisect.bisect_left(self.terms, term), term) for term in wanted)  # too few so far to pay for a dict
        return np.array([i if self.terms[i : i + 1] == [term] else unknown for i, term in places], np.int32)

    @functools.cached_property
    def _number(self) -> dict[str, int]:
        return dict(zip(self.terms, itertools.count()))


def flattened(strings_of: Callable[[Item], list[str]], items: Iterable[Item]) -> tuple[list[str], np.ndarray]:
    """Each item's strings, end to end, and their bounds. No list is kept, so the garbage collector stays idle."""
    strings: list[str] = []
    bounds = [0]
    for item in items:
        strings += strings_of(item)
        bounds.append(len(strings))
    return strings, np.array(bounds, np.int64)
