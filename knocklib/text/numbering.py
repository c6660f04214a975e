"""Strings to numbers: as they come, or by their place in a sorted list."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from knocklib.text.memo import Memo, heads_of

Item = TypeVar("Item")

FEW = 200  # strings; for fewer, a Memo's many steps cost more than they save


class Numbering(dict[str, int]):
    """Gives each string that it has not met the next number, which is its place in `strings`."""

    def __init__(self) -> None:
        self.strings: list[str] = []

    def __missing__(self, string: str) -> int:
        self[string] = number = len(self.strings)
        self.strings.append(string)
        return number

    def of(self, wanted: list[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, wanted), np.int32, len(wanted))

    def of_many(self, wanted: list[str]) -> np.ndarray:
        """Quicker for thousands. `of` does not see what this remembers, so a string given to both has two numbers."""
        heads = heads_of(wanted)
        new = self._memo.room_for(heads)
        self._memo.store(heads.take(new, axis=0), len(self.strings) + np.arange(len(new)))
        self.strings += _at(wanted, new)
        numbers, others = self._memo.recall(heads)
        numbers[others] = self.of(_at(wanted, others))
        return numbers

    @functools.cached_property
    def _memo(self) -> Memo:
        return Memo()


class TermNumbers:
    """Finds terms in their sorted list. An unknown one gets the list's length."""

    def __init__(self, terms: list[str]) -> None:
        self.terms = terms

    def of(self, wanted: list[str]) -> np.ndarray:
        unknown = itertools.repeat(len(self.terms))
        if len(wanted) < FEW:
            return np.fromiter(map(self._number.get, wanted, unknown), np.int32, len(wanted))
        memo, left_out = self._memo_and_rest
        numbers, others = memo.recall(heads_of(wanted))
        numbers[others] = list(map(left_out.get, _at(wanted, others), unknown))
        return numbers

    @functools.cached_property
    def _number(self) -> dict[str, int]:
        return dict(zip(self.terms, itertools.count()))

    @functools.cached_property
    def _memo_and_rest(self) -> tuple[Memo, dict[str, int]]:
        memo, heads = Memo(), heads_of(self.terms)
        memo.store(heads, np.arange(len(heads)))
        return memo, {self.terms[number]: number for number in memo.recall(heads)[1].tolist()}


def sorted_order(strings: list[str]) -> list[int]:
    """The strings' places, in sorted order. Python is several times quicker once numpy has done their first 8 bytes."""
    nearly = heads_of(strings).view(">u8")[:, 0].astype(np.uint64).argsort()
    return sorted(nearly.tolist(), key=strings.__getitem__)


def _at(strings: list[str], places: np.ndarray) -> list[str]:
    return [strings[place] for place in places.tolist()]


def flattened(strings_of: Callable[[Item], list[str]], items: Iterable[Item]) -> tuple[list[str], np.ndarray]:
    """Each item's strings, end to end, and their bounds. No list is kept, so the garbage collector stays idle."""
    strings: list[str] = []
    bounds = [0]
    for item in items:
        strings += strings_of(item)
        bounds.append(len(strings))
    return strings, np.array(bounds, np.int64)
