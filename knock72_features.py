"""Step 72: tokenise the corpus, count its n-grams, and choose which become features.

The recipes and their tokenisers are in knocklib/text/, and so is own_features.py, for features of your own design.

Reads   sentiment.txt; stopwords.txt for recipe `knock` or with --stopwords
Writes  features.txt, a feature a line, and features.json, the settings that go with it;
        for recipe `pretrained` also vectors/, what its encoder makes of each text
Example python knock72_features.py --recipe lecture --ngrams 2
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError, note
from knocklib.base.sparse import Matrix
from knocklib.cli import Checked, param, run_step, settings_of, show_settings
from knocklib.formats import corpus, features, folder, vectors
from knocklib.text import counting, ngrams, probes, tokens
from knocklib.text.encoder import Encoder, named
from knocklib.text.families import FAMILIES, NEGATED, OWN, WORDS
from knocklib.text.features import Features
from knocklib.text.recipes import RECIPES
from knocklib.text.settings import Settings, families_in
from knocklib.text.vocabulary import Vocabulary
from knocklib.training import cache, near_copies, training_set


@dataclass(frozen=True)
class Params(Checked):
    """A parameter left at None follows the recipe, or else the corpus."""

    recipe: str = param("best", "how text becomes features", choices=tuple(RECIPES))
    ngrams: int | None = param(None, "the longest run of words", at_least=1, at_most=ngrams.LONGEST, metavar="N")
    min_count: int | None = param(
        None, "drop features that are seen less often; 1 keeps all", at_least=1, at_most=10**9, metavar="N"
    )
    rare_words: bool | None = param(None, "excuse single words without digits from --min-count")
    max_features: int | None = param(None, "keep only the commonest; ties break by name", at_least=1, metavar="N")
    words_first: bool | None = param(None, "single words are the last to go for --max-features, however rare")
    stopwords: bool | None = param(None, "leave out the words in stopwords.txt")
    families: str | None = param(None, f"a comma-separated choice of {', '.join(FAMILIES)}", metavar="LIST")
    negation_reach: int | None = param(None, "words that a negation covers", at_least=1, at_most=1000, metavar="N")
    own_features: bool | None = param(None, "add the family `own`, from knocklib/text/own_features.py")
    unescape: bool | None = param(None, r"read escapes such as &amp; and \n as what they stand for")
    encoder: str | None = param(None, "for recipe `pretrained`; default: its own", metavar="NAME_OR_FOLDER")
    dir: Path = param(Path("data"), "the folder that the steps share")


# The longest run of words and the families, by the megabytes of text up to which each line holds.
# Runs of letters pay in a small corpus; a huge one has no need of its costliest features.
WORD_FAMILIES = "words,first,last,negated,opening,prefix"
BY_SIZE = {
    3: (3, f"{WORD_FAMILIES},skip,char3,char4"),
    16: (4, f"{WORD_FAMILIES},skip,char4"),
    100: (4, f"{WORD_FAMILIES},skip"),
    math.inf: (3, WORD_FAMILIES),
}
# The texts that must hold a feature, likewise. With 1, a model would give its texts away. In a large corpus, the rarest
# features are most of the model and add nothing to its accuracy.
MIN_COUNT_BY_SIZE = {16: 2, 100: 5, math.inf: 8}
RARE_WORDS_UP_TO_MEGABYTES = 3  # in a larger corpus, a word that one text holds adds nothing
NEGATION_REACH = 4  # words: as far as "not a very good film", but not on into the next thought
CLASSES_FOR_A_WORD_LESS = 20  # of that reach. Dozens of classes are topics, and "not my card" is still about a card
WEIGHT_BUDGET = 40_000_000  # features x classes: 320 MB of theta. Words come first: they tell small classes apart


def choose_features(
    texts: Sequence[bytes],
    params: Params,
    stop_words: frozenset[str],
    classes: int,
    groups: np.ndarray,
    encoder_named: Callable[[str], Encoder] = named,
) -> tuple[Features, Matrix]:
    """The features, and the texts' X. `groups` is equal for the copies of a text, which count as one."""
    settings = settings_for(texts, params, classes, groups)
    if not settings.stopwords:
        stop_words = frozenset()
    encoder = encoder_named(settings.encoder) if settings.encoder else None

    # Tokenise.
    tokenised = counting.tokenised(texts, groups, settings, stop_words)

    # Count each family's n-grams, and keep those that reach --min-count.
    candidates, counts = counting.frequent_ngrams(tokenised, settings)
    if len(counts) == 0:
        mend = "lower --min-count" if settings.min_count > 1 else "add texts, or choose other --families"
        raise KnockError(f"the texts hold no feature that is frequent enough; {mend}")

    # Select the commonest, if there are more than --max-features.
    chosen = candidates.keeping(commonest(candidates, counts, settings.max_features))

    # X has a row for each text, and a column for each feature.
    X = counting.matrix(tokenised, chosen, RECIPES[settings.recipe].has_counts)
    probed = probes.digest(settings, stop_words)
    return Features(chosen.trimmed(), settings, settings_of(params), stop_words, probed, encoder=encoder), X


def commonest(candidates: Vocabulary, counts: np.ndarray, most: int | None) -> np.ndarray:
    """Which candidates are among the `most` commonest, with ties broken by name."""
    if most is None or len(counts) <= most:
        return np.ones(len(counts), bool)
    cut_off = arrays.nth_largest(counts, most)
    wanted, tied = counts > cut_off, np.flatnonzero(counts == cut_off)
    by_name = np.array(candidates.names(tied), object).argsort(kind="stable")
    wanted[tied[by_name[: most - wanted.sum()]]] = True
    return wanted


def settings_for(texts: Sequence[bytes], params: Params, classes: int, groups: np.ndarray) -> Settings:
    """Each setting is what was asked for, or else the recipe's, or else what suits the corpus."""
    recipe, sizes = RECIPES[params.recipe], tokens.sizes_of(texts)
    _, group, copies = np.unique(groups, return_inverse=True, return_counts=True)
    megabytes, distinct_megabytes = sizes.sum() / 1e6, (sizes // copies[group]).sum() / 1e6

    longest, suited = next(line for limit, line in BY_SIZE.items() if megabytes <= limit)
    listed = (recipe.families or suited) if params.families is None else params.families
    families = families_in(f"{listed},{OWN}" if params.own_features else listed)
    if params.ngrams and WORDS not in families:
        raise KnockError(f"--ngrams has no effect without the family {WORDS}; leave it out")
    if params.encoder and not recipe.encoder:
        raise KnockError(f"--encoder has no effect on recipe {params.recipe}; add --recipe pretrained")

    min_count, most = params.min_count or recipe.min_count, params.max_features or recipe.max_features
    reach = params.negation_reach or max(NEGATION_REACH - classes // CLASSES_FOR_A_WORD_LESS, 1)
    rare_words = min_count is None and distinct_megabytes <= RARE_WORDS_UP_TO_MEGABYTES
    return Settings(
        recipe=params.recipe,
        ngrams=(params.ngrams or recipe.ngrams or longest) if WORDS in families else None,
        min_count=min_count or next(count for limit, count in MIN_COUNT_BY_SIZE.items() if distinct_megabytes <= limit),
        rare_words=bool(rare_words) if params.rare_words is None else params.rare_words,
        max_features=most or WEIGHT_BUDGET // classes,
        words_first=most is None if params.words_first is None else params.words_first,
        stopwords=recipe.stopwords if params.stopwords is None else params.stopwords,
        families=families,
        negation_reach=reach if NEGATED in families else None,
        unescape=recipe.unescape if params.unescape is None else params.unescape,
        encoder=params.encoder or recipe.encoder,
    )


def run(params: Params) -> None:
    rows = corpus.read_for_training(params.dir)
    groups = near_copies.groups(rows.texts, rows.text_ids)
    settings = settings_for(rows.texts, params, len(rows.labels), groups)
    show_settings(settings)
    stop_words = features.read_stop_words(params.dir) if settings.stopwords else frozenset()
    stop_list = params.dir / "stopwords.txt"
    if params.stopwords is None and not stop_words and stop_list.exists() and not folder.is_as_written(stop_list):
        note(f"note: {stop_list} was edited, but recipe {params.recipe} ignores it; add --stopwords to use it")

    kept_encoder = functools.partial(vectors.encoder_named, params.dir)
    chosen, X = choose_features(rows.texts, params, stop_words, len(rows.labels), groups, kept_encoder)
    if chosen.encoder:
        vectors.of(params.dir, chosen.encoder, rows.texts)  # which keeps them for step 73

    chosen = features.write(params.dir, chosen, rows.digest)
    cache.save(params.dir, training_set.of(rows, chosen, X, groups))  # so that step 73 need not read the texts again
    note(f"wrote {chosen.size:,} features of {len(X):,} texts to {params.dir / 'features.txt'}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
