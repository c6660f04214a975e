"""The recipes: each is one way to turn text into features, and all that differs between them stands here."""

from collections.abc import Callable
from typing import NamedTuple

from knocklib.text import tokenisers
from knocklib.text.tokenisers import Tokeniser

START_MARK, END_MARK = "<s>", "</s>"  # no text can forge these, as `<` is a word by itself
MARKS = (START_MARK, END_MARK)


def is_not_a_mark(word: str) -> bool:
    return word not in MARKS


def is_long_or_emphatic(word: str) -> bool:
    return len(word) > 1 or word in ("!", "?")


class Recipe(NamedTuple):
    tokeniser: Tokeniser
    model: str  # the one that step 73 trains, unless it is asked for another
    stems: bool = False
    marks_ends: bool = False  # whether START_MARK and END_MARK stand round each text's words
    says_something: Callable[[str], bool] = is_not_a_mark  # a feature needs at least one such word
    counts_texts: bool = False  # whether a feature's count is of the texts that hold it, or of its occurrences
    has_counts: bool = False  # whether X holds how often a text has each feature, or only 0 and 1

    # The defaults of step 72's parameters. Those that are None follow the corpus.
    ngrams: int | None = None
    min_count: int | None = None
    max_features: int | None = None
    families: str | None = None
    stopwords: bool = False
    unescape: bool = False
    encoder: str | None = None  # None: the recipe has no use for one


BEST = Recipe(tokenisers.UNICODE, model="nbplus", marks_ends=True, counts_texts=True, unescape=True)
RECIPES = {
    "best": BEST,
    "fast": BEST._replace(ngrams=2, families="words"),
    "pretrained": BEST._replace(encoder="intfloat/e5-small-v2"),
    "knock": Recipe(
        tokenisers.TUTORIAL,
        model="logistic",
        stems=True,
        says_something=is_long_or_emphatic,
        ngrams=1,
        min_count=6,
        families="words",
        stopwords=True,
    ),
    "lecture": Recipe(
        tokenisers.LECTURE,
        model="nbsvm",
        has_counts=True,
        ngrams=3,
        min_count=1,
        max_features=800_000,
        families="words",
    ),
}
