"""Tokens, n-grams and the choice of features, against tests/naive.py."""

import random
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import made_up
import naive
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import knock72_features
from knocklib.base.messages import KnockError
from knocklib.formats import feature_lines, features
from knocklib.text import counting, memo, numbering, recipes, tokens
from knocklib.text.families import FAMILIES, OWN

RECIPES = st.sampled_from(["best", "fast", "knock", "lecture"])
WORDS = ["a", "b", "Good", "not", "isn’t", "but", "the", "running", "runs", ",", "!", "'", "很好", "é", "<br />"]
WORDS += ["x" * 15, "x" * 16, "x" * 17, "x" * 16 + "y", "x" * 41, "<s>", "''s", "\t", "\x85", "\r\n", "a1b2c3"]
PLAIN = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)
# Lower-casing a capital sigma depends on its neighbours, and a piece does not see beyond a mark.
ANY = st.text(st.characters(codec="utf-8", exclude_characters="Σ") | st.sampled_from(" '.a\0\u0301"), max_size=30)


def tokenised(texts, recipe="best", stop_words=frozenset()):
    """Each text's words, which must be the same whether they are read in bulk or by Python alone."""
    texts = [text if isinstance(text, bytes) else text.encode() for text in texts]
    reader, answers = tokens.Reader(recipes.RECIPES[recipe], stop_words, unescape=False, with_own=False), []
    for little in (0, 10**9):
        with mock.patch.object(tokens, "LITTLE", little):
            reader.tokens(texts[::2])  # so that some pieces are remembered
            found = reader.tokens(texts)
        answers.append([[reader.words[i] for i in ids] for ids in np.split(found.ids, found.bounds[1:-1])])
    assert answers[0] == answers[1]
    return answers[0]


@given(st.lists(PLAIN | ANY, min_size=1, max_size=8), RECIPES, st.sampled_from([frozenset(), frozenset(["the"])]))
@example([""], "knock", frozenset())
@example(["", "a", ""], "lecture", frozenset())
def test_tokens_match_the_naive_ones(texts, recipe, stop_words):
    assert tokenised(texts, recipe, stop_words) == [naive.tokens(text, recipe, stop_words) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ISN’T good", ["isn't", "good"]),
        ("'quoted' rock'n'roll", ["'", "quoted", "'", "rock'n'roll"]),
        ("अच्छी फिल्म", ["अच्छी", "फिल्म"]),
        ("很好ok👍", ["很", "好", "ok", "👍"]),
        ("caf\u00e9 cafe\u0301", ["café", "café"]),
        ("one<br /><br />two\u2028three", ["one", "two", "three"]),
        ("ＧＯＯＤ ❤️", ["good", "❤"]),
    ],
)
def test_default_tokens(text, expected):
    assert tokenised([text]) == [["<s>", *expected, "</s>"]]


@given(st.lists(st.lists(st.text("ab很", min_size=1, max_size=18), max_size=30), max_size=4), st.sampled_from([2, 20]))
def test_strings_are_numbered_as_a_dict_would(batches, bits):
    with mock.patch.object(memo, "SLOT_BITS", bits), mock.patch.object(numbering, "FEW", 5):
        met = numbering.Numbering()
        for batch in batches:
            terms = sorted(met.strings)
            places = [terms.index(string) if string in terms else len(terms) for string in batch]
            assert numbering.TermNumbers(terms).of(batch).tolist() == places
            assert [met.strings[number] for number in met.of_many(batch)] == batch
    assert [met.strings[number] for number in numbering.sorted_order(met.strings)] == sorted(set().union(*batches))


def test_pieces_that_share_a_hash_slot_stay_apart(monkeypatch):
    monkeypatch.setattr(memo, "SLOT_BITS", 4)
    chance = random.Random(0)
    texts = [["".join(chance.choices("ab", k=chance.randint(1, 20))) for _ in range(5_000)] for _ in range(3)]
    assert tokenised([" ".join(words) for words in texts], "lecture") == texts


@given(
    st.lists(st.tuples(PLAIN, st.integers(0, 9)), min_size=2, max_size=12),
    RECIPES,
    st.integers(1, 5),
    st.sets(st.sampled_from(sorted(FAMILIES.keys() - {OWN}))),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from([3, 20, 10_000]),
    st.sampled_from([40, 1_000_000]),
)
def test_step_72_chooses_and_finds_the_naive_features(
    corpus, recipe, longest, families, least, rare, most, block_bytes
):
    texts, groups = [text.encode() for text, _ in corpus], [group for _, group in corpus]
    families = ["words", *(families - {"words"} if recipe != "fast" else ())]
    rows = [naive.features(text, recipe, longest, families) for text, _ in corpus]
    expected = naive.chosen(rows, recipe, least, most, groups, rare, "negated" in families)
    params = knock72_features.Params(
        recipe,
        longest,
        least,
        rare_words=rare,
        max_features=most,
        stopwords=False,
        negation_reach=naive.NEGATION_REACH,
        words_first=False,
        families=",".join(families),
    )
    with tempfile.TemporaryDirectory() as name, mock.patch.object(tokens, "BLOCK_BYTES", block_bytes):
        if not expected:
            with pytest.raises(KnockError, match="no feature"):
                knock72_features.choose_features(texts, params, frozenset(), 2, np.array(groups))
            return
        chosen, X = knock72_features.choose_features(texts, params, frozenset(), 2, np.array(groups))
        features.write(Path(name), chosen, "")
        names = Path(name, "features.txt").read_bytes().decode().split("\n")[:-1]
        parsed = features.read(Path(name)).parsed()
        again = parsed.matrix(texts, recipe == "lecture")
    assert sorted(names) == sorted(expected)
    assert names == chosen.vocabulary.names() == parsed.vocabulary.names()
    counted = [Counter(row if recipe == "lecture" else set(row)) for row in rows]
    assert made_up.dense(X).tolist() == [[row[name] for name in names] for row in counted]
    assert made_up.dense(again).tolist() == made_up.dense(X).tolist()


def test_counting_in_many_ranges_matches_a_counter(tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "KEYS_PER_SORT", 1000)
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 10_000)
    rows = made_up.reviews(2000)
    made_up.featurised(
        tmp_path, rows, "--recipe", "lecture", "--ngrams", 3, "--max-features", 1500, "--min-count", 1, "--no-stopwords"
    )
    expected = naive.chosen([naive.features(text, "lecture", 3, ["words"]) for _, text in rows], "lecture", 1, 1500)
    assert set((tmp_path / "features.txt").read_text().split("\n")[:-1]) == expected


NAMES = st.builds(
    lambda family, terms: family + " ".join(terms),
    st.sampled_from(["", "last\t", "skip\t"]),
    st.lists(st.sampled_from(["a", "b", "é", "<s>"]), min_size=1, max_size=3),
)


@given(st.lists(NAMES, min_size=1, unique=True), st.lists(NAMES, min_size=1, unique=True), st.randoms())
def test_vocabularies_align_and_shrink_by_name(ours, theirs, chance):
    first, second = (feature_lines.parsed("\n".join(names)) for names in (ours, theirs))
    assert first.names() == ours
    assert first.names(np.array([len(ours) - 1, 0, 0])) == [ours[-1], ours[0], ours[0]]
    assert first.columns_in(second).tolist() == [theirs.index(name) if name in theirs else -1 for name in ours]
    assert first.columns_in(first).tolist() == list(range(len(ours)))
    wanted = np.array([chance.random() < 0.5 for _ in ours])
    assert first.keeping(wanted).trimmed().names() == np.array(ours)[wanted].tolist()


@pytest.mark.parametrize(
    ("text", "reason"),
    [("a\n\nb\na", "line 4: .* twice"), ("a\nnone\tb", "line 2: the family"), ("last\t", "line 1: no feature")],
)
def test_a_bad_line_is_named(text, reason):
    with pytest.raises(feature_lines.BadLine, match=reason):
        feature_lines.parsed(text)
