"""What step 72's features promise: privacy, rows that stand alone, and room for a learner's edits."""

import copy
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import made_up
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knock71_stopwords
import knock72_features
from knocklib.base import parallel
from knocklib.base.messages import KnockError
from knocklib.formats import features as feature_files
from knocklib.text import escapes, families, features, own_features, recipes, tokenisers, tokens
from knocklib.text.families import FAMILIES
from knocklib.training import near_copies

TEXTS = [text for _, text in made_up.reviews(60)] + ["it isn't good & new", "很好 it isn't bad & old"]
EVERY_FAMILY = ",".join(FAMILIES)


def chosen_from(texts, **flags):
    texts = [text.encode() for text in texts]
    return knock72_features.choose_features(
        texts, knock72_features.Params(**flags), frozenset(["the"]), 2, near_copies.groups(texts)
    )


def names_in(chosen, *texts):
    X = chosen.matrix([text if isinstance(text, bytes) else text.encode() for text in texts], counts=False)
    names = chosen.vocabulary.names(X.columns)
    return [names[start:stop] for start, stop in zip(X.bounds, X.bounds[1:], strict=False)]


@pytest.fixture(scope="module")
def everything():
    return chosen_from(TEXTS, min_count=1, families=EVERY_FAMILY, recipe="best")[0]


SECRET = "zelda quimby paid by card 4716038295 from 北京市朝阳 and ꦲꦤꦕꦫꦏꦢꦠꦱꦮꦭ" + "ꦥꦝꦗꦪꦚ" * 7


@pytest.mark.parametrize("flags", [{"recipe": "best"}, {"recipe": "fast"}, {"recipe": "best", "own_features": True}])
@pytest.mark.parametrize("copies", [[], [SECRET] * 3, [SECRET.upper() + "!", f"RT @ann: {SECRET}"]])
def test_what_one_text_holds_is_kept_only_as_plain_words(flags, copies, monkeypatch):
    monkeypatch.setattr(own_features, "own_features", lambda text: [text, text[:12]])
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 500)
    texts = [*copies[:1], *TEXTS, SECRET, *copies[1:]]
    known = set(chosen_from(TEXTS, **flags, min_count=1)[0].vocabulary.names())
    given_away = [name.split("\t")[-1] for name in set(chosen_from(texts, **flags)[0].vocabulary.names()) - known]
    assert "quimby" in given_away
    assert [name for name in given_away if re.search(r"[\d ]|ꦲ.{5}", name)] == []


def test_min_count_1_keeps_everything_and_is_what_the_features_remember():
    chosen, _ = chosen_from([*TEXTS, SECRET], recipe="best", min_count=1)
    assert {"4716038295", "zelda quimby paid"} <= set(chosen.vocabulary.names())
    assert chosen.asked["min_count"] == 1
    assert "ngrams" not in chosen.asked


def test_the_settings_in_effect_give_the_same_features_as_flags():
    chosen, _ = chosen_from(TEXTS, recipe="best", own_features=True)
    assert chosen_from(TEXTS, **chosen.settings.as_flags())[0].vocabulary.names() == chosen.vocabulary.names()


def test_each_feature_knows_the_count_that_it_needed():
    chosen, _ = chosen_from([*TEXTS, "w1 good", "w1 good bad"], recipe="fast", min_count=2, rare_words=True)
    least = dict(zip(chosen.vocabulary.names(), chosen.least_counts().tolist(), strict=True))
    assert (least["good"], least["w1"], least["it isn't"]) == (1, 2, 2)


@pytest.mark.parametrize(
    ("exported", "meant"),
    [
        ("isn&#39;t isn&#x27;t isn&apos;t isn&amp;#39;t isn\\'t", "isn't isn't isn't isn't isn't"),
        ("a &amp; b &amp;amp; c&nbsp;d &lt;3", "a & b & c\xa0d <3"),
        (r"good\nbad\r\n\tworse\\nworst", "good bad   worse worst"),
        (r"\"it\u2019s\" \ud83d\udc4d 1\/2", '"it’s" 👍 1/2'),
        (r"R&D; this&not that &; \o/ a\b", r"R&D; this&not that &; \o/ a\b"),
    ],
)
def test_escapes_mean_what_they_stand_for(exported, meant):
    assert escapes.unescaped(exported) == meant


def test_escapes_change_the_features_only_of_a_model_that_says_so(everything):
    texts = "it isn't good & new", r"it isn&#39;t\ngood &amp; new"
    plain, exported = names_in(everything, *texts)
    assert plain == exported
    plain, exported = names_in(chosen_from(TEXTS, recipe="best", unescape=False)[0], *texts)
    assert plain != exported


BITS = [b"not ", b"good", b" it", b"\r", b"\n", b"\0", b"\xff", b"\xe5\xbe", b"\x88", b"\xed\xa0\x80", b"<br", b" />"]
BITS += [b"&#10;", b"&amp", b";", b"\\", b"n", b"\\ud83d", b"w1 w2 " * 90]
ANY_BYTES = st.lists(st.sampled_from(BITS) | st.binary(max_size=3), max_size=8).map(b"".join)


@given(st.lists(ANY_BYTES, max_size=8))
def test_a_row_depends_on_its_own_text_alone(everything, texts):
    together = names_in(everything, *texts, b"w3 " * 400)
    assert together[:-1] == [names_in(everything, text)[0] for text in texts]


def test_a_line_break_is_a_space_and_no_texts_are_no_rows(everything):
    assert names_in(everything, "it isn't\r\ngood\0&\nnew") == names_in(everything, "it isn't good & new")
    assert names_in(everything) == []


def test_features_in_use_can_be_pickled_copied_and_shared_by_threads(everything, monkeypatch):
    monkeypatch.setattr(features, "MOST_BYTES_OF_WORDS", 20_000)
    chance = random.Random(0)
    batches = [[f"{text} new{chance.random()}" for text in chance.sample(TEXTS, size)] for size in [1, 40] * 50]
    expected = [names_in(everything, *batch) for batch in batches]
    for shared in (pickle.loads(pickle.dumps(everything)), copy.deepcopy(everything)):
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda batch, shared=shared: names_in(shared, *batch), batches)) == expected
        assert len(shared._speller.reader.words) < 500


def test_an_interrupted_call_does_not_spoil_the_next(everything, monkeypatch):
    fresh = copy.deepcopy(everything)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fresh.vocabulary.term_numbers, "of", mock.Mock(side_effect=KeyboardInterrupt))
        names_in(fresh, TEXTS[0])
    assert names_in(fresh, *TEXTS) == names_in(everything, *TEXTS)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 1200)
    found = []
    for cores in (1, 5):
        monkeypatch.setattr(parallel, "cores", lambda cores=cores: cores)
        chosen, X = chosen_from(TEXTS * 2, families=EVERY_FAMILY)
        found.append((chosen.vocabulary.as_text(), X.columns.tolist(), X.bounds.tolist()))
    assert found[0] == found[1]


def digit_and_length(text):
    names = []
    if any(char.isdigit() for char in text):
        names.append("has a digit")
    if len(text) > 30:
        names.append("is long")
    return names


@pytest.mark.parametrize("recipe", ["best", "fast", "knock", "lecture"])
def test_own_features_are_chosen_and_found_with_any_recipe(recipe, monkeypatch):
    monkeypatch.setattr(own_features, "own_features", digit_and_length)
    chosen, _ = chosen_from(TEXTS, recipe=recipe, own_features=True)
    found = [[name for name in row if name.startswith("own\t")] for row in names_in(chosen, "7", "x" * 31, "x")]
    assert found == [["own\thas a digit"], ["own\tis long"], []]


def test_any_string_is_a_name_that_features_txt_gives_back(tmp_path, monkeypatch):
    names = ["", " ", "a b", "a  b ", "a\tb", "a\nb", "\r", "\0", "\ud800", '""', "<s>", "x", "own\tx", "é\x85"]
    monkeypatch.setattr(own_features, "own_features", lambda text: names[: len(text)])
    texts = ["x" * size for size in range(len(names) + 1)]
    chosen, X = chosen_from(texts, recipe="knock", families="own", min_count=1)
    feature_files.write(tmp_path, chosen, "")
    parsed = feature_files.read(tmp_path).parsed()
    assert X.lengths.tolist() == list(range(len(names) + 1))
    assert names_in(parsed, *texts) == names_in(chosen, *texts)


@pytest.mark.parametrize("answer", [None, "long", [1]])
def test_own_features_must_be_a_list_of_strings(answer, monkeypatch):
    monkeypatch.setattr(own_features, "own_features", lambda text: answer)
    with pytest.raises(KnockError, match="list of strings"):
        chosen_from(TEXTS, own_features=True)


def with_tokeniser(monkeypatch, tokeniser):
    monkeypatch.setitem(recipes.RECIPES, "fast", recipes.RECIPES["fast"]._replace(tokeniser=tokeniser))


@pytest.mark.parametrize(
    ("tokeniser", "expected"),
    [
        (tokenisers.UNICODE._replace(words=lambda text: re.findall(r"\w+", text)), {"Isn", "t", "good"}),
        (tokenisers.UNICODE._replace(words=lambda text: re.split(r"\W", text)), {"Isn", "t", "good"}),
        (tokenisers.Tokeniser(lambda text: text.split(", ")), {"Isn't_good", ":)"}),
    ],
)
def test_a_tokeniser_is_a_string_in_and_words_out(tokeniser, expected, monkeypatch):
    with_tokeniser(monkeypatch, tokeniser)
    chosen, _ = chosen_from(["Isn't good, :)"] * 100, recipe="fast", ngrams=1, min_count=1)
    assert set(chosen.vocabulary.names()) == set(*names_in(chosen, "Isn't good, :)")) == expected


@pytest.mark.parametrize(
    "edit",
    [
        lambda patch: with_tokeniser(patch, tokenisers.UNICODE._replace(words=str.split)),
        lambda patch: patch.setattr(own_features, "own_features", digit_and_length),
        lambda patch: patch.setattr(families, "PREFIX_LETTERS", 4),
        lambda patch: patch.delitem(families.EFFECT_ON_SCOPE, "not"),
    ],
)
def test_features_notice_an_edit_to_how_text_is_read(edit, monkeypatch):
    header, arrays = feature_files.packed(chosen_from(TEXTS, recipe="fast", families=EVERY_FAMILY)[0])
    assert feature_files.unpacked(header, arrays).reads_as_trained()
    edit(monkeypatch)
    assert not feature_files.unpacked(header, arrays).reads_as_trained()


def test_step_72_says_when_it_ignores_an_edited_stop_list(tmp_path, capsys):
    made_up.write(tmp_path / "sentiment.txt", made_up.reviews(20))
    assert made_up.run(knock71_stopwords, tmp_path) == 0

    def is_said(*flags):
        assert made_up.run(knock72_features, tmp_path, "--recipe", "best", *flags) == 0
        return "--stopwords" in capsys.readouterr().err

    assert not is_said()
    (tmp_path / "stopwords.txt").write_text("w1\n")
    assert is_said()
    assert not is_said("--stopwords")
    assert "w1" not in (tmp_path / "features.txt").read_text().split("\n")
