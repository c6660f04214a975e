"""Count the n-grams of a whole corpus, and make its matrix without reading the texts a second time."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.lookup import Lookup
from knocklib.base.messages import KnockError
from knocklib.base.sparse import Matrix
from knocklib.text import ngrams, tokens
from knocklib.text.families import FAMILIES, NEGATED, OWN, WORDS
from knocklib.text.recipes import RECIPES
from knocklib.text.settings import Settings, are_plain_words
from knocklib.text.streams import Speller
from knocklib.text.tokens import Tokens
from knocklib.text.vocabulary import Level, Vocabulary

KEYS_PER_SORT = 500_000  # about as many as sort within the CPU's cache
SAMPLE_EVERY = 1000  # one key in so many is enough to cut them into even ranges
HEAD_START = 1 << 30  # more than any count
MOST_RANGES = 100  # each costs a Python step for every block


class Block(NamedTuple):
    rows: np.ndarray  # its texts' places in the corpus
    holders: np.ndarray | None  # a number for each text that its copies share; None if the block holds no copies
    tokens: Tokens  # each family's stream is made again when it is needed, as they would fill the memory
    longer: dict[str, list[np.ndarray]]  # for each family, what `ngrams.find` has found so far


class Tokenised(NamedTuple):
    terms: list[str]  # sorted
    speller: Speller
    blocks: list[Block]


def tokenised(texts: Sequence[bytes], groups: np.ndarray, settings: Settings, stop_words: frozenset[str]) -> Tokenised:
    speller = Speller(settings, stop_words, settings.families)
    layout = _blocks_of(texts, groups if RECIPES[settings.recipe].counts_texts else np.arange(len(texts)))
    in_blocks = [[texts[row] for row in rows.tolist()] for rows, _ in layout]
    found = parallel.each(speller.reader.tokens, in_blocks, "reading")
    terms = speller.learn_all()
    found = parallel.each(speller.with_negation, found)
    return Tokenised(terms, speller, [Block(*block, seen, {}) for block, seen in zip(layout, found, strict=True)])


def _blocks_of(texts: Sequence[bytes], groups: np.ndarray) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each block's rows and holders. The copies of a text share a block, so that they can be counted once."""
    _, group, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.where(group_sizes[group] > 1, group, -1).argsort(kind="stable")
    bounds = np.append(np.flatnonzero(arrays.is_first_of_run(group[order])), len(texts))
    blocks = []
    for part in tokens.block_slices(np.add.reduceat(tokens.sizes_of(texts)[order], bounds[:-1])):
        rows, sizes = order[bounds[part.start] : bounds[part.stop]], np.diff(bounds[part.start : part.stop + 1])
        blocks.append((rows, np.arange(len(sizes), dtype=np.int16).repeat(sizes) if len(rows) > len(sizes) else None))
    return blocks


def frequent_ngrams(corpus: Tokenised, settings: Settings) -> tuple[Vocabulary, np.ndarray]:
    """The n-grams that are frequent enough, less some that cannot be among the `max_features`; and their counts.

    None is commoner than its own beginning, so only those that are still in the running are extended. A negated
    word has the count of the word itself, so that it gets a weight even if it was never seen negated.
    """
    recipe, radix, most = RECIPES[settings.recipe], len(corpus.terms) + 1, settings.max_features
    is_telling = np.fromiter(map(recipe.says_something, corpus.terms), bool)
    is_plain = are_plain_words(corpus.terms if settings.rare_words else [])
    # Cached, as the words' counts serve the negated words too.
    count_terms = functools.cache(lambda family: _count_longer(corpus, family, [], recipe.counts_texts, at_least=1))
    levels: dict[str, list[Level]] = {}
    counts, cut_off = np.empty(0, np.int32), 1
    for family in settings.families:
        sizes = range(1, (settings.ngrams or 1) + 1) if family == WORDS else FAMILIES[family].sizes
        known: list[Lookup] = []
        tells = np.array([family == OWN])
        for size in range(1, max(sizes) + 1):
            if size == 1:
                keys, seen = count_terms(WORDS if family == NEGATED else family)
            else:
                keys, seen = _count_longer(corpus, family, known, recipe.counts_texts, max(cut_off, settings.min_count))
            starts, last_terms = ngrams.unpacked(keys, radix)
            tells = tells.take(starts) | is_telling.take(last_terms)
            is_frequent = seen >= settings.least_counts(family, size, keys, is_plain)
            is_feature = tells & is_frequent & (size in sizes)
            if settings.words_first and (family, size) == (WORDS, 1):
                seen = seen + HEAD_START
            if most and len(counts) + len(keys) > most:
                cut_off = max(cut_off, arrays.nth_largest(np.append(counts, seen.compress(is_feature)), most))
            is_frequent &= seen >= cut_off
            if not is_frequent.all():
                keys, seen, tells, is_feature = (part.compress(is_frequent) for part in (keys, seen, tells, is_feature))
            columns = np.where(is_feature, len(counts) - 1 + np.cumsum(is_feature, dtype=np.int32), -1)
            counts = np.append(counts, seen.compress(is_feature))
            levels.setdefault(family, []).append(Level(keys, columns))
            known.append(Lookup(keys))
    return Vocabulary(corpus.terms, levels), counts


def _count_longer(
    corpus: Tokenised, family: str, known: Sequence[Lookup], once_per_text: bool, at_least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the n-grams one term longer than the known ones. Returns the sorted keys and their counts."""
    radix, stride = len(corpus.terms) + 1, FAMILIES[family].stride
    limit = radix * max(len(known[-1].keys) if known else 1, 1)
    if limit.bit_length() + tokens.ROW_BITS > 63:
        raise KnockError("too many different n-grams; raise --min-count or lower --ngrams")

    def sorted_keys(block: Block) -> np.ndarray:
        keys, rows = stream = corpus.speller.streams(block.tokens, [family])[family]
        if known:
            found = ngrams.find(stream, stride, radix, known, block.longer.get(family, ()))
            keys, block.longer[family] = ngrams.next_keys(stream, stride, radix, found), found[1:]
        if len(known) > 1:  # an n-gram is no commoner than its own end, which rules out most long ones
            hopeful = np.flatnonzero((found[-1][stride:] >= 0) & (keys >= 0))
            keys, rows = keys.take(hopeful), rows.take(hopeful)
        if not once_per_text:
            return arrays.sorted_valid(keys.astype(arrays.narrowest(limit)))
        holders = rows if block.holders is None else block.holders.take(rows)
        bits = int(holders.max(initial=0)).bit_length()
        keys = arrays.sorted_pairs(keys, holders[: len(keys)], limit, bits, distinct=True) >> bits
        return keys.astype(arrays.narrowest(limit), copy=False)

    def tallied(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        keys = np.concatenate(parts)
        keys.sort()
        # Most n-grams are rare, so drop them first: a key is frequent if it is still there at_least - 1 places on.
        later = keys[at_least - 1 :]
        keys, counts = arrays.tally(later.compress(later == keys[: len(later)]))
        return keys.astype(np.int64), (counts + (at_least - 1)).astype(np.int32)

    keys, counts = zip(
        *parallel.each(tallied, _by_range(parallel.each(sorted_keys, corpus.blocks, "counting"))), strict=True
    )
    return np.concatenate(keys), np.concatenate(counts)


def _by_range(blocks: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Regroup sorted arrays into ranges of values, each small enough to sort in the CPU's cache."""
    sample = np.sort(np.concatenate([block[::SAMPLE_EVERY] for block in blocks]))
    step = max(KEYS_PER_SORT // SAMPLE_EVERY, len(sample) // MOST_RANGES)
    edges = arrays.without_repeats(sample[step::step])
    cuts = [itertools.pairwise([0, *block.searchsorted(edges).tolist(), len(block)]) for block in blocks]
    return [
        [block[start:stop] for block, (start, stop) in zip(blocks, part, strict=True)]
        for part in zip(*cuts, strict=True)
    ]


def matrix(corpus: Tokenised, chosen: Vocabulary, counts: bool) -> Matrix:
    """The corpus's X, for `frequent_ngrams` or some of them. It uses up the blocks, to make room."""
    blocks = dict(enumerate(corpus.blocks))
    order = np.concatenate([block.rows for block in corpus.blocks])
    corpus.blocks.clear()

    def block_matrix(index: int) -> Matrix:
        block = blocks.pop(index)
        streams = corpus.speller.streams(block.tokens, list(chosen.levels))
        return chosen.matrix(streams, len(block.rows), counts, block.longer)

    return _reordered(parallel.each(block_matrix, range(len(blocks)), "matching"), order)


def _reordered(parts: list[Matrix], order: np.ndarray) -> Matrix:
    """The matrix whose rows `order` are those of the parts. Most stay neighbours, and are copied together."""
    lengths = np.empty(len(order), np.int64)
    lengths[order] = np.concatenate([X.lengths for X in parts])
    bounds, first_rows = arrays.offsets(lengths), arrays.offsets(np.array(list(map(len, parts))))
    columns = np.empty(bounds[-1], np.int32)
    arrays.make_room_for(columns.nbytes)

    def place(index: int) -> None:
        X, rows = parts[index], order[first_rows[index] : first_rows[index + 1]]
        runs = np.flatnonzero(arrays.is_first_of_run(rows - np.arange(len(rows))))
        sources = itertools.pairwise([*X.bounds.take(runs).tolist(), len(X.columns)])
        for (start, stop), target in zip(sources, bounds.take(rows.take(runs)).tolist(), strict=True):
            columns[target : target + stop - start] = X.columns[start:stop]

    parallel.each(place, range(len(parts)))
    return Matrix(bounds, columns, parts[0].width)
