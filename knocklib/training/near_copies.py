"""Find the texts that are all but equal, so that a split can keep them on one side.

A text is known by its few rarest words, and two texts are near-copies if they share most of those, by weight. What
many texts have, such as a signature or "what is the", weighs little, so it neither joins texts nor parts them.
"""

import re
import string
from collections.abc import Sequence

import numpy as np

from knocklib.base import arrays
from knocklib.formats import corpus

RAREST = 10  # words that stand for a text: enough that two may differ, too few for a signature to add up
SHARED = 0.7  # of the heavier text's weight; "the capital of France" and "... of Spain" share about 0.55
NUMBER_WEIGHT = 0.25  # a word with a digit is mostly a reference; not 0, as some texts are all codes
UNSEEN_TEXTS = 10  # added to the corpus's size, so that the words of a tiny corpus still weigh something
LEAST_WEIGHT = 20  # in tenths; texts that have only the commonest words in common are not copies
STEPS = 2  # a copy of a copy is a copy; longer chains drift to other texts
LONG = 400  # bytes; a longer text is read whole only if the excerpt from its middle is not unique
EXCERPT = 120  # bytes: some 20 words, so that a phrase survives an edit and a shift
PHRASE = 7  # words; under 2 film reviews in 100 have one in common by chance
COUNTERS = 2**18  # words that share a counter only seem a little commoner
HAS_DIGIT = np.uint32(2**31)  # the top bit of a word's hash
BLOCK = 200_000  # bytes read at a time, to stay in the CPU's cache

END = b"\xff"  # closes each text, and is no part of UTF-8
SPACES = (string.punctuation + string.whitespace).encode() + END
PUNCTUATION_TO_SPACE = bytes.maketrans(SPACES, b" " * len(SPACES))
OTHER_PUNCTUATION = re.compile("[\xa0-\xbf\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff20\uff5e]")
LINK, HANDLE = re.compile(rb"http[!-~]+"), re.compile(rb"@[^\s:]+")
FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)  # masks that keep 0 to 8 bytes


def groups(texts: Sequence[bytes]) -> np.ndarray:
    """(m,) a 64-bit id for each text, equal for near-copies.

    It is the hash of the group's shortest text. So it does not depend on the rows' order, and stays when a retweet
    or any other longer copy is added.
    """
    ids, first_rows, place = np.unique(corpus.text_ids(texts), return_index=True, return_inverse=True)
    distinct = [texts[row].strip() for row in first_rows.tolist()]
    read = _worth_reading(distinct)
    if len(read):
        ids[read] = ids[read[_originals([distinct[row] for row in read.tolist()])]]
    return ids[place]


def _worth_reading(texts: list[bytes]) -> np.ndarray:
    """The texts that may have a copy, shortest first. Most long ones are ruled out by an excerpt."""
    lengths = np.array([len(text) for text in texts], int)
    may_have_copy = lengths <= LONG
    if not may_have_copy.all():
        longish = np.flatnonzero(lengths > LONG // 2)  # a long text's copy may be a little short of long
        starts = (lengths[longish] - EXCERPT) // 2
        excerpts = [texts[row][at : at + EXCERPT] for row, at in zip(longish.tolist(), starts.tolist(), strict=True)]
        may_have_copy[longish[_sharing_a_phrase(excerpts)]] = True
    order = lengths.argsort(kind="stable")
    return order[may_have_copy[order]]


def _sharing_a_phrase(texts: list[bytes]) -> np.ndarray:
    """The indices of the texts that have PHRASE words in a row in common with another."""
    phrases, owners = [], []
    for rows, words in _words_in_blocks(texts):
        totals = words.cumsum(dtype=np.uint32)
        is_in_one_text = rows[PHRASE:] == rows[1 : 1 - PHRASE]
        phrases.append((totals[PHRASE:] - totals[:-PHRASE])[is_in_one_text])
        owners.append(rows[PHRASE:][is_in_one_text])
    return np.concatenate(_pairs(np.concatenate(phrases), np.concatenate(owners)))


def _originals(texts: list[bytes]) -> np.ndarray:
    """For each text, the index of the first one that it is a near-copy of, or its own."""
    words, weights = _rarest_words(texts)
    # Comparing all pairs would take m^2. Copies have the same words, the same rarest word, or two neighbours alike.
    clues = np.vstack([words.sum(axis=0, dtype=np.uint32), words[0], words[1:] + words[:-1]])
    is_clue = np.vstack([weights[0], weights]) > 0
    later, earlier = _pairs(clues[is_clue], is_clue.nonzero()[1])

    totals = np.maximum(weights.sum(axis=0), LEAST_WEIGHT)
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


def _pairs(keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has a key of an earlier row, beside the first row that has it."""
    keys, rows = _halves(arrays.without_repeats(np.sort(_packed(keys, rows))))
    repeats = np.flatnonzero(~arrays.is_first_of_run(keys))
    firsts = keys.searchsorted(keys[repeats])
    return _halves(arrays.without_repeats(np.sort(_packed(rows[repeats], rows[firsts]))))


def _rarest_words(texts: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """(RAREST, m) each text's words, heaviest first, and their weights in tenths. A short text's end in zeros."""
    blocks = _words_in_blocks(texts)
    counts = np.zeros(COUNTERS, np.float32)
    for _, words in blocks:
        np.add.at(counts, words % COUNTERS, np.float32(1))

    rarest, weights = np.zeros((RAREST, len(texts)), np.uint32), np.zeros((RAREST, len(texts)), np.uint8)
    for rows, words in blocks:
        rarity = np.log((len(texts) + UNSEEN_TEXTS) / counts.take(words % COUNTERS))
        rarity[words & HAS_DIGIT > 0] *= NUMBER_WEIGHT
        lightness = 255 - np.clip(10 * rarity, 1, 255).astype(np.uint8)
        ordered = arrays.without_repeats(np.sort(_packed(256 * rows + lightness, words)))  # by row, then by weight
        _, lengths = arrays.tally(_halves(ordered)[0] // 256)
        kept = np.minimum(lengths, RAREST)
        keys, words = _halves(ordered[arrays.spans(arrays.offsets(lengths)[:-1], kept)])
        cells = arrays.spans(np.zeros_like(kept), kept), keys // 256
        rarest[cells], weights[cells] = words, 255 - keys % 256
    return rarest, weights


def _words_in_blocks(texts: list[bytes]) -> list[tuple[np.ndarray, np.ndarray]]:
    bounds = arrays.offsets(np.array([len(text) + 1 for text in texts]))
    return [_words(texts[part], part.start) for part in arrays.slices(bounds, BLOCK)]


def _words(texts: list[bytes], first_row: int) -> tuple[np.ndarray, np.ndarray]:
    """Each word's row, and a 32-bit hash of the word."""
    plain = [text if text.isascii() else _without_other_punctuation(text) for text in texts]
    content = (b" " + END + b" ").join([b"", *plain, 8 * b" "]).lower()
    content = HANDLE.sub(b" ", LINK.sub(b" ", content).replace(b" rt @", b" @"))
    content = content.replace(b"'", b"").replace(b"-", b"")  # "don't" is "dont", and "e-mail" is "email"
    data = np.frombuffer(content.translate(PUNCTUATION_TO_SPACE), np.uint8)

    is_letter = data != ord(" ")
    is_chinese = (data >= 0xE3) & (data <= 0xE9)  # the first of a character's 3 bytes; each is a word by itself
    is_joined = is_letter[:-1] & is_letter[1:] & ~(is_chinese | np.roll(is_chinese, 3))[1:]
    starts = np.flatnonzero(is_letter[1:] & ~is_joined) + 1
    ends = np.flatnonzero(is_letter[:-1] & ~is_joined) + 1

    eight_bytes_from = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    spelling = eight_bytes_from[starts] & FIRST_BYTES.take(ends - starts, mode="clip")
    long = np.flatnonzero(ends - starts > 8)
    spelling[long] = spelling[long] * arrays.SCRAMBLE + eight_bytes_from[ends[long] - 8]
    words = arrays.hash_slots(spelling, 31).astype(np.uint32)
    words[ends.searchsorted(np.flatnonzero((data >= ord("0")) & (data <= ord("9"))), "right")] |= HAS_DIGIT

    words_a_text = np.diff(starts.searchsorted(np.flatnonzero(np.frombuffer(content, np.uint8) == ord(END))))
    return np.arange(first_row, first_row + len(texts), dtype=np.uint32).repeat(words_a_text), words


def _without_other_punctuation(text: bytes) -> bytes:
    return OTHER_PUNCTUATION.sub(" ", text.decode(errors="ignore").casefold().replace("’", "")).encode()


def _packed(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Pairs of 32-bit numbers as single numbers, which sort as the pairs would, and far quicker."""
    return np.stack([low, high], axis=1, dtype="<u4", casting="unsafe").view("<u8")[:, 0]


def _halves(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    both = packed.view("<u4")
    return both[1::2], both[::2]
