"""The families of features: which tokens each one looks at, and how it spells them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.text.recipes import MARKS
from knocklib.text.tokens import Tokens

WORDS = "words"  # the family whose names stand bare in features.txt
NEGATED, OWN = "negated", "own"
LONGEST_WORD = 40  # longer "words" are addresses, codes and phrases without spaces
OPENING_WORDS = 4  # enough for "how many" and "what is the name"
PREFIX_LETTERS = 5  # "disap" joins disappointed and disappointing, and few unrelated words
LEAST_PART = 2  # the tokens that even the shortest text's first or last part has: a mark and a word

_VERBS = "ai are ca could did do does had has have is must need should was were wo would"
_ENGLISH = "not no never cannot nothing nobody none neither nor without hardly barely n't 't"
_ELSEWHERE = "不 没 沒 nicht kein keine keinen nie pas jamais não nunca niet geen не ikke inte"
NEGATIONS = {*_ENGLISH.split(), *_ELSEWHERE.split()} | {verb + end for verb in _VERBS.split() for end in ("n't", "nt")}
SCOPE_ENDS = {*".,;:!?()。、", "but", "但", "aber", "sondern", "mais", "pero", "mas", "maar", "но", *MARKS}
EFFECT_ON_SCOPE = dict.fromkeys(NEGATIONS, 1) | dict.fromkeys(SCOPE_ENDS, -1)

Spelling = Callable[[list[str]], tuple[list[str], np.ndarray]]  # from words to their terms, end to end, and the bounds


def in_negation(tokens: Tokens, effect_of_word: np.ndarray, reach: int | None) -> np.ndarray:
    """Whether each token is a negation or one of the `reach` after it, with no punctuation or "but" in between.

    Models of format 1 have no reach: for them it is every token after the negation, and not the negation itself.
    """
    effects = effect_of_word.take(tokens.ids)
    is_turn = np.empty(len(effects) + 1, bool)
    is_turn[:-1] = effects
    is_turn[tokens.bounds] = True  # no scope runs on into the next text
    turns = is_turn.nonzero()[0]
    is_negation, lengths = effects.take(turns[:-1]) > 0, turns[1:] - turns[:-1]
    if reach is None:
        return is_negation.repeat(lengths) & (effects == 0)
    is_negated = np.zeros(len(effects), bool)
    is_negated[arrays.spans(turns[:-1][is_negation], np.minimum(lengths[is_negation], 1 + reach))] = True
    return is_negated


def opening(bounds: np.ndarray) -> np.ndarray:
    """The start mark and the first few words."""
    return arrays.spans(bounds[:-1], np.minimum(bounds[1:] - bounds[:-1], 1 + OPENING_WORDS))


def first_tenth(bounds: np.ndarray) -> np.ndarray:
    lengths = bounds[1:] - bounds[:-1]
    return arrays.spans(bounds[:-1], np.minimum(lengths, lengths // 10 + LEAST_PART))


def last_fifth(bounds: np.ndarray) -> np.ndarray:
    lengths = bounds[1:] - bounds[:-1]
    kept = np.minimum(lengths, lengths // 5 + LEAST_PART)
    return arrays.spans(bounds[1:] - kept, kept)


def prefix(word: str) -> str:
    """A stem for any language that inflects at the end, at none of a stemmer's cost."""
    return word[:PREFIX_LETTERS]


def letter_grams(size: int) -> Spelling:
    """At size 3, "good" gives "[go", "goo", "ood" and "od]". numpy cuts all the words at once, as one long string."""

    def grams(words: list[str]) -> tuple[list[str], np.ndarray]:
        framed = ["" if word in MARKS or len(word) > LONGEST_WORD else f"[{word}]" for word in words]
        lengths = np.fromiter(map(len, framed), np.int64, len(framed))
        counts = np.maximum(lengths - size + 1, 0)
        starts = arrays.spans(arrays.offsets(lengths)[:-1], counts)
        letters = np.array(["".join(framed)]).view("U1")
        runs = letters[starts[:, None] + np.arange(size)]
        return runs.view(f"U{size}").ravel().tolist(), arrays.offsets(counts)

    return grams


class Family(NamedTuple):
    sizes: tuple[int, ...] = (1,)  # how many terms a feature has; --ngrams sets this for the words
    part: Callable[[np.ndarray], np.ndarray] | None = None  # its positions, from the texts' bounds; None is all
    negated: bool | None = False  # whether it takes the negated words or the others; None is all
    term: Callable[[str], str] = str  # what stands for a word
    terms: Spelling | None = None  # or the several terms that do
    stride: int = 1  # the distance between a feature's terms


# When `negated` is chosen, most other families leave negated words to it. Otherwise their many votes for the "good"
# in "not good" would outweigh the few that see the "not".
FAMILIES = {
    WORDS: Family(negated=None),
    "char3": Family(terms=letter_grams(3)),
    "char4": Family(terms=letter_grams(4)),
    "first": Family(part=first_tenth),
    "last": Family(sizes=(1, 2), part=last_fifth),
    NEGATED: Family(negated=True),
    "opening": Family(part=opening),
    "prefix": Family(term=prefix),
    "skip": Family(sizes=(2,), stride=2),
    OWN: Family(),  # its terms come from own_features.py, not from the tokens
}
