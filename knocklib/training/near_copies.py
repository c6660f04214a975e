"""Find the texts that are all but equal, so that a split can keep them on one side, and training count them once.

A text is known by its few rarest words, and two texts are near-copies if they share most of those, by weight. What
many texts have, such as a signature or "what is the", weighs little, so it neither joins texts nor parts them.
"""

from collections.abc import Sequence

import numpy as np

from knocklib.base import arrays
from knocklib.formats import corpus
from knocklib.training import plain_words

RAREST = 10  # words that stand for a text: enough that two may differ, too few for a signature to add up
SHARED = 0.7  # of the heavier text's weight; "the capital of France" and "... of Spain" share about 0.55
STEPS = 2  # a copy of a copy is a copy; longer chains drift to other texts

# A word's weight is 10 log(texts / its count), which fits in a byte.
NUMBER_WEIGHT = 0.25  # a word with a digit is mostly a reference; not 0, as some texts are all codes
LEAST_WEIGHT = 20  # of a text, so that the commonest words alone make no copies
UNSEEN_TEXTS = 10  # added to the corpus's, so that the words of a tiny one still weigh something
COUNTERS = 2**18  # words that share a counter only seem a little commoner

# A long text is read whole only if one of about its length has a phrase from its middle.
LONG = 400  # bytes
EXCERPT = 120  # bytes: some 20 words, so that a phrase survives an edit and a shift
PHRASE = 7  # words; under 2 film reviews in 100 have one in common by chance
SPARE_BYTES, SPARE_SHARE = 100, 0.05  # how much longer a copy may be: by a handle and a link, and by punctuation


def groups(texts: Sequence[bytes], text_ids: np.ndarray | None = None) -> np.ndarray:
    """(m,) a 64-bit id for each text, equal for near-copies. Give `corpus.text_ids` if they are at hand.

    It is the hash of the group's shortest text. So it does not depend on the rows' order, and stays when a retweet
    or any other longer copy is added.
    """
    text_ids = corpus.text_ids(texts) if text_ids is None else text_ids
    ids, first_rows, place = np.unique(text_ids, return_index=True, return_inverse=True)
    distinct = [texts[row].strip() for row in first_rows.tolist()]
    read = _worth_reading(distinct)
    if len(read):
        ids[read] = ids[read[_originals([distinct[row] for row in read.tolist()])]]
    return ids[place]


def _originals(texts: list[bytes]) -> np.ndarray:
    """For each text, the index of the first one that it is a near-copy of, or its own."""
    words, weights = _rarest_words(texts)
    totals = np.maximum(weights.sum(axis=0), LEAST_WEIGHT)
    later, earlier = _worth_comparing(words, weights)
    is_copy = np.empty(len(later), bool)
    for part in arrays.cache_sized(len(later), RAREST):
        a, b = later[part], earlier[part]
        is_shared = (words.take(a, axis=1)[:, None] == words.take(b, axis=1)).any(axis=1)
        shared = (weights.take(a, axis=1) * is_shared).sum(axis=0)
        is_copy[part] = shared > SHARED * np.maximum(totals[a], totals[b])
    later, earlier = later[is_copy], earlier[is_copy]

    original = np.arange(len(texts))
    for _ in range(STEPS):
        np.minimum.at(original, np.append(later, earlier), original[np.append(earlier, later)])
    return original


def _rarest_words(texts: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """(RAREST, m) each text's words, heaviest first, and their weights. A short text's end in zeros."""
    blocks = plain_words.in_blocks(texts)
    counts = np.zeros(COUNTERS, np.float32)
    for _, words in blocks:
        np.add.at(counts, words % COUNTERS, np.float32(1))

    rarest, weights = np.zeros((RAREST, len(texts)), np.uint32), np.zeros((RAREST, len(texts)), np.uint8)
    for rows, words in blocks:
        weight = 10 * np.log((len(texts) + UNSEEN_TEXTS) / counts.take(words % COUNTERS))
        weight[words >= plain_words.HAS_DIGIT] *= NUMBER_WEIGHT
        lightness = 255 - np.clip(weight, 1, 255).astype(np.uint8)
        keys, words = _distinct_pairs(256 * (rows - rows[:1]) + lightness, words)  # by row, and heaviest first
        present, lengths = arrays.tally(keys // 256)
        kept = np.minimum(lengths, RAREST)
        chosen = arrays.spans(arrays.offsets(lengths)[:-1], kept)
        cells = arrays.spans(np.zeros_like(kept), kept), np.repeat(rows[:1] + present, kept)
        rarest[cells], weights[cells] = words[chosen], 255 - keys[chosen] % 256
    return rarest, weights


def _worth_comparing(words: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Not all m^2 pairs, but each text beside the first that has one of its clues.

    The clues are all its words together, its rarest word, and each two that are neighbours in rarity.
    """
    clues = np.vstack([words.sum(axis=0, dtype=np.uint32), words[0], words[1:] + words[:-1]])
    is_clue = np.vstack([weights[0], weights]) > 0
    clues, rows = _distinct_pairs(clues[is_clue], is_clue.nonzero()[1])
    repeats = np.flatnonzero(~arrays.is_first_of_run(clues))
    return _distinct_pairs(rows[repeats], rows[clues.searchsorted(clues[repeats])])


def _worth_reading(texts: list[bytes]) -> np.ndarray:
    """The indices of the texts that may have a copy, shortest first."""
    lengths = np.array([len(text) for text in texts], int)
    order = lengths.argsort(kind="stable")
    may_have_copy = lengths <= LONG
    if not may_have_copy.all():
        longish = order[lengths[order] > LONG // 2]  # a long text's copy may be short
        shorter, longer = longish[_sharing_a_phrase([_middle(texts[row]) for row in longish.tolist()])]
        is_close = lengths[longer] - lengths[shorter] <= SPARE_BYTES + SPARE_SHARE * lengths[longer]
        may_have_copy[shorter[is_close]] = may_have_copy[longer[is_close]] = True
    return order[may_have_copy[order]]


def _middle(text: bytes) -> bytes:
    start = (len(text) - EXCERPT) // 2
    return text[start : start + EXCERPT]


def _sharing_a_phrase(texts: list[bytes]) -> np.ndarray:
    """(2, pairs) the index of a text, and of the next that has one of its phrases."""
    phrases, owners = [], []
    for rows, words in plain_words.in_blocks(texts):
        totals = words.cumsum(dtype=np.uint32)  # a phrase's hash is the sum of its words'
        is_in_one_text = rows[PHRASE:] == rows[1 : 1 - PHRASE]
        phrases.append((totals[PHRASE:] - totals[:-PHRASE])[is_in_one_text])
        owners.append(rows[PHRASE:][is_in_one_text])
    ordered, rows = _distinct_pairs(np.concatenate(phrases), np.concatenate(owners))
    repeats = np.flatnonzero(~arrays.is_first_of_run(ordered))
    return rows[[repeats - 1, repeats]]


def _distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`sorted(set(zip(first, second)))` for 32-bit numbers, as two arrays. Each pair is sorted as one number."""
    joined = np.stack([second, first], axis=1, dtype="<u4", casting="unsafe").view("<u8")[:, 0]
    halves = arrays.distinct(joined).view("<u4")
    return halves[1::2], halves[::2]
