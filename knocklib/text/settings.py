"""Step 72's parameters as they took effect: with the recipe's defaults, and with what followed from the corpus."""

import dataclasses
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from knocklib.base.messages import KnockError
from knocklib.base.types import Setting
from knocklib.text.families import FAMILIES, LONGEST_WORD, OWN
from knocklib.text.recipes import RECIPES

Flags = dict[str, Setting]  # step 72's parameters by name, as its Params and JSON both hold them

DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Settings:
    recipe: str
    ngrams: int | None = None  # None without the family `words`
    min_count: int = 1
    rare_words: bool = False
    max_features: int | None = None
    words_first: bool = False
    stopwords: bool = False
    families: tuple[str, ...] = ()
    negation_reach: int | None = None  # None without the family `negated`, and in format 1
    unescape: bool = False
    encoder: str | None = None

    def as_flags(self) -> Flags:
        flags = dataclasses.asdict(self) | {"families": ",".join(self.families)}
        return {name: value for name, value in flags.items() if value is not None}

    def least_counts(self, family: str, size: int, keys: np.ndarray, is_plain: np.ndarray) -> np.ndarray | int:
        """The count that each of these n-grams needs. The key of a single term is its index in `is_plain`.

        A rare word gives little away. Rare runs of words can be chained back into the text that held them, and rare
        digits into its telephone or card number. An own feature may be either.
        """
        if self.rare_words and size == 1 and family != OWN:
            return np.where(is_plain.take(keys), 1, self.min_count)
        return self.min_count


def are_plain_words(terms: list[str]) -> np.ndarray:
    """Whether each has no digit, and is too short to be a phrase in some script that is written without spaces."""
    lengths = np.fromiter(map(len, terms), np.int64, len(terms))
    digits = [digit.start() for digit in DIGIT.finditer("".join(terms))]
    is_plain = lengths <= LONGEST_WORD
    is_plain[lengths.cumsum().searchsorted(digits, "right")] = False
    return is_plain


def families_in(listed: str) -> tuple[str, ...]:
    """The names in a comma-separated list, in the order of features.txt."""
    names = {name.strip() for name in listed.split(",")}
    if unknown := sorted(names - set(FAMILIES)):
        raise KnockError(f"--families: there is no family {unknown[0]!r}; choose from {', '.join(FAMILIES)}")
    return tuple(name for name in FAMILIES if name in names)


def from_flags(flags: Mapping[str, typing.Any]) -> Settings:
    """Undo `Settings.as_flags`. The flags may come from any file, so a wrong one raises ValueError or TypeError."""
    settings = Settings(**{**flags, "families": tuple(name.strip() for name in flags["families"].split(","))})
    for field in dataclasses.fields(settings):
        if field.name != "families" and not isinstance(getattr(settings, field.name), typing.cast(type, field.type)):
            raise TypeError(f"{field.name} is of the wrong type")
    if settings.recipe not in RECIPES or not set(settings.families) <= set(FAMILIES) or settings.min_count < 1:
        raise ValueError("not step 72's settings")
    return settings
