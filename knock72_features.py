"""Step 72: count the n-grams of the corpus and choose which become features.

Reads   sentiment.txt; stopwords.txt for recipe `knock` or with --stopwords
Writes  features.txt, a feature a line, and features.json, the settings that go with it
Example python knock72_features.py --recipe lecture --ngrams 2
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import parallel, sparse
from knocklib.base.arrays import Lookup
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, settings_of, show_settings, with_defaults, without
from knocklib.formats import corpus, features
from knocklib.text import families, ngrams, tokens
from knocklib.text.families import FAMILIES, WORDS
from knocklib.text.ngrams import Search
from knocklib.text.vocabulary import Level, Vocabulary, searches_of
from knocklib.training import examples


@dataclass(frozen=True)
class Params(Checked):
    recipe: str = param("best", "how text becomes features", choices=("best", "fast", "knock", "lecture"))
    ngrams: int | None = param(None, "the longest run of words", at_least=1, at_most=ngrams.LONGEST, metavar="N")
    min_count: int | None = param(
        None, "drop features that are seen less often", at_least=1, at_most=10**9, metavar="N"
    )
    max_features: int | None = param(None, "keep only the commonest; ties break by name", at_least=1, metavar="N")
    stopwords: bool | None = param(None, "leave out the words in stopwords.txt")
    families: str | None = param(None, f"a comma-separated choice of {', '.join(FAMILIES)}", metavar="LIST")
    dir: Path = param(Path("data"), "the folder that the steps share")


# What a parameter left at None becomes. `best` and `fast` count texts; the others count occurrences.
RECIPES: dict[str, dict[str, Any]] = {
    "best": {"stopwords": False},
    "fast": {"ngrams": 2, "stopwords": False, "families": WORDS},
    "knock": {"ngrams": 1, "stopwords": True, "families": WORDS, "min_count": 6},
    "lecture": {"ngrams": 3, "stopwords": False, "families": WORDS, "min_count": 1, "max_features": 800_000},
}
# The rest of `best` and `fast` follows the corpus's size, in megabytes up to which each line holds.
# Rare features and runs of letters pay in a small corpus; a huge one has no need of its costliest features.
WORD_FAMILIES = "words,first,last,opening,prefix"
BY_SIZE: dict[float, dict[str, Any]] = {
    3: {"ngrams": 3, "min_count": 1, "families": f"{WORD_FAMILIES},skip,char3,char4"},
    16: {"ngrams": 4, "min_count": 2, "families": f"{WORD_FAMILIES},skip,char4"},
    100: {"ngrams": 4, "min_count": 3, "families": f"{WORD_FAMILIES},skip"},
    math.inf: {"ngrams": 3, "min_count": 3, "families": WORD_FAMILIES},
}
WEIGHT_BUDGET = 40_000_000  # features x classes


def suited_to(rows: corpus.Corpus) -> dict[str, Any]:
    megabytes = sum(map(len, rows.texts)) / 1e6
    defaults = next(defaults for limit, defaults in BY_SIZE.items() if megabytes <= limit)
    # A few classes may be opinions, which "not" turns round. Many are topics, which a negated word still names.
    chosen = defaults["families"] + ",negated" * (len(rows.labels) <= 5)
    return defaults | {"families": chosen, "max_features": WEIGHT_BUDGET // len(rows.labels)}


def chosen_families(listed: str) -> list[str]:
    names = set(families.listed_in(listed))
    if unknown := sorted(names - set(FAMILIES)):
        raise KnockError(f"--families: there is no family {unknown[0]!r}; choose from {', '.join(FAMILIES)}")
    return [name for name in FAMILIES if name in names]


def says_something(term: str, recipe: str) -> bool:
    """A feature needs at least one such term."""
    return len(term) > 1 or term in ("!", "?") if recipe == "knock" else term not in families.MARKS


def frequent_ngrams(
    terms: list[str], blocks: list[dict[str, Search]], settings: dict[str, Any]
) -> tuple[Vocabulary, np.ndarray]:
    """The n-grams that are frequent enough, and their counts.

    None is commoner than its own beginning, so only those that are still in the running are extended.
    """
    radix, at_least, most = len(terms) + 1, settings["min_count"], settings.get("max_features")
    once_per_text = settings["recipe"] in ("best", "fast")
    is_telling = np.array([says_something(term, settings["recipe"]) for term in terms], bool)
    levels: dict[str, list[Level]] = {}
    counts = np.empty(0, np.int32)
    for name in blocks[0]:
        searches = [block[name] for block in blocks]
        sizes = range(1, settings["ngrams"] + 1) if name == WORDS else FAMILIES[name].sizes
        known: list[Lookup] = []
        tells = np.zeros(1, bool)
        for size in range(1, max(sizes) + 1):
            keys, seen = ngrams.count_longer(searches, known, once_per_text, at_least)
            starts, last_terms = ngrams.unpacked(keys, radix)
            tells = tells.take(starts) | is_telling.take(last_terms)
            is_feature = tells & (size in sizes)
            if most and len(counts) + len(keys) > most:
                at_least = max(at_least, nth_largest(np.append(counts, seen.compress(is_feature)), most))
                running = np.flatnonzero(seen >= at_least)
                keys, seen, tells, is_feature = (part.take(running) for part in (keys, seen, tells, is_feature))
            columns = np.where(is_feature, len(counts) - 1 + np.cumsum(is_feature, dtype=np.int32), -1)
            counts = np.append(counts, seen.compress(is_feature))
            levels.setdefault(name, []).append(Level(keys, columns))
            known.append(Lookup(keys))
    return Vocabulary(terms, levels), counts


def nth_largest(counts: np.ndarray, n: int) -> int:
    return int(np.partition(counts, -n)[-n]) if n <= len(counts) else 0


def commonest(candidates: Vocabulary, counts: np.ndarray, most: int | None) -> np.ndarray:
    """Which candidates are among the `most` commonest, with ties broken by name."""
    if most is None or len(counts) <= most:
        return np.ones(len(counts), bool)
    cut_off = nth_largest(counts, most)
    wanted, tied = counts > cut_off, np.flatnonzero(counts == cut_off)
    by_name = np.array(candidates.names(tied), object).argsort(kind="stable")
    wanted[tied[by_name[: most - wanted.sum()]]] = True
    return wanted


def tokenised(
    texts: list[bytes], settings: dict[str, Any], stop_words: frozenset[str]
) -> tuple[list[str], list[dict[str, Search]], list[int]]:
    """The sorted terms; and for each block of texts, what each family sees of it and how many texts it has."""
    names, blocks = chosen_families(settings["families"]), tokens.in_blocks(texts)
    tokeniser = tokens.Tokeniser(settings["recipe"], stop_words)
    found = parallel.each(tokeniser.tokenise, blocks, "reading")
    terms = families.terms_of(tokeniser.words, names)
    speller = families.Speller(tokeniser.words, families.TermNumbers(terms), names, negation="negated" in names)
    searches = parallel.each(lambda block: searches_of(speller.streams(block), len(terms) + 1), found)
    return terms, searches, list(map(len, blocks))


def run(params: Params) -> None:
    rows = examples.read_corpus(params.dir)
    asked = params
    params = with_defaults(params, RECIPES[params.recipe])
    if params.recipe in ("best", "fast"):
        params = with_defaults(params, suited_to(rows))
    if WORDS not in chosen_families(params.families or ""):
        params = replace(params, ngrams=without(asked, ["ngrams"], f"without the family {WORDS}").ngrams)
    show_settings(params)
    settings = settings_of(params)
    stop_words = features.read_stop_words(params.dir) if params.stopwords else frozenset()

    terms, blocks, sizes = tokenised(rows.texts, settings, stop_words)
    candidates, counts = frequent_ngrams(terms, blocks, settings)
    if len(counts) == 0:
        mend = "lower --min-count" if params.min_count != 1 else "add texts, or choose other --families"
        raise KnockError(f"{rows.path} holds no feature that is frequent enough; {mend}")
    chosen = candidates.keeping(commonest(candidates, counts, params.max_features))

    def block_matrix(index: int) -> sparse.Matrix:
        searches, blocks[index] = blocks[index], {}  # let go of each block as soon as it is done
        return chosen.matrix(searches, sizes[index], counts=params.recipe == examples.COUNTING_RECIPE)

    # The texts are already tokenised, so leave their matrix for step 73.
    written, X = parallel.both(
        lambda: features.write(params.dir, chosen.trimmed(), settings, stop_words, rows.digest),
        lambda: sparse.stacked(parallel.each(block_matrix, range(len(blocks)), "matching")),
    )
    examples.remember(params.dir, rows, written, X)
    note(f"wrote {chosen.size:,} features of {len(rows.y):,} texts to {params.dir / 'features.txt'}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
