"""TextClassifier beside the scripts."""

import copy
import dataclasses
import inspect
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from steps import ROOT

import knock72_features
import knock73_train
import knock74_predict
from sentiment_knocks import TextClassifier

TWO, MANY = ("-1", "+1"), ("9", "10", "8")


def columns(rows):
    return [text for _, text in rows], [label for label, _ in rows]


def tagged(count=120):
    """Texts with none, one or two of the labels b and a."""
    texts, _ = columns(made_up.reviews(count))
    tags = [["b"] * (row % 2) + ["a"] * (row % 3 == 0) for row in range(count)]
    return [(own, " ".join([text, *(f"tag{tag}" for tag in own)])) for text, own in zip(texts, tags, strict=True)]


TASKS = {"two": made_up.reviews(classes=TWO), "many": made_up.reviews(classes=MANY), "several": tagged()}


@pytest.fixture(scope="module", params=TASKS)
def fitted(request):
    return TextClassifier().fit(*columns(TASKS[request.param]))


def flags(keywords):
    return [part for name, value in keywords.items() for part in ("--" + name.replace("_", "-"), value)]


@pytest.mark.parametrize(
    "task, for_72, for_73",
    [
        *((task, {"recipe": "best"}, {}) for task in TASKS),
        ("two", {"recipe": "fast", "ngrams": 3}, {"learning_rate": 0.2, "class_weight": "balanced", "seed": 3}),
        ("two", {"recipe": "knock", "min_count": 2}, {"iterations": 20}),
        ("many", {"recipe": "lecture"}, {"model": "nb"}),
    ],
)
def test_the_scripts_give_the_same_weights_and_each_reads_the_others_file(task, for_72, for_73, tmp_path, capsys):
    rows = [(label, f"The {text}\nand so on") for label, text in TASKS[task]]
    texts, labels = columns(rows)
    by_scripts = made_up.trained(made_up.featurised(tmp_path, rows, *flags(for_72)), *flags(for_73))
    classifier = TextClassifier(**for_72, **for_73).fit(texts, labels)
    assert classifier.model_.theta.tobytes() == by_scripts.theta.tobytes()

    loaded = TextClassifier.load(tmp_path / "theta.npy")
    assert np.array_equal(loaded.predict_proba(texts), classifier.predict_proba(texts))
    assert loaded.fit(texts, labels).model_.theta.tobytes() == by_scripts.theta.tobytes()

    classifier.save(tmp_path / "saved.npy")
    capsys.readouterr()
    assert made_up.run(knock74_predict, tmp_path, "--theta", tmp_path / "saved.npy", "--json", *texts) == 0
    answers = map(json.loads, capsys.readouterr().out.splitlines())
    assert [answer.get("label", answer.get("labels")) for answer in answers] == list(classifier.predict(texts))


def test_the_keywords_are_the_scripts_parameters():
    fields = [*dataclasses.fields(knock72_features.Params), *dataclasses.fields(knock73_train.Params)]
    names = {field.name for field in fields} - {"dir", "out"} | {"verbose"}
    assert set(inspect.signature(TextClassifier).parameters) == set(TextClassifier().get_params()) == names
    assert all(f"{name}: " in TextClassifier.__doc__ for name in names)
    assert repr(TextClassifier(learning_rate=0.123)) == "TextClassifier(learning_rate=0.123)"
    with pytest.raises(TypeError, match="learning_rat"):
        TextClassifier(learning_rat=1)
    with pytest.raises(ValueError, match="learning_rat"):
        TextClassifier().set_params(learning_rat=1)


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"learning_rate": -1}, "^learning_rate must be above 0"),
        ({"learning_rate": "0.1"}, "^learning_rate must be"),
        ({"iterations": 2.5}, "^iterations must be"),
        ({"recipe": "worst"}, "^recipe must be one of"),
        ({"stopwords": "english"}, "^stopwords must be"),
        ({"stopwords": iter(["spent by one fit"])}, "^stopwords must be"),
        ({"class_weight": {"absent": 2}}, "class_weight"),
        ({"min_count": 1000, "rare_words": False}, "lower min_count"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**keywords).fit(*columns(TASKS["two"]))


def test_keywords_in_pythons_own_forms(tmp_path):
    texts, labels = columns([(label, f"{text} Dull") for label, text in TASKS["two"]])
    asked = {"iterations": np.int64(3), "c": 1, "class_weight": {1: 3}, "stopwords": ["DULL"]}
    classifier = TextClassifier(**asked).fit(texts, list(map(int, labels)))
    assert "dull" not in classifier.model_.features.vocabulary.names()
    unweighted = copy.copy(classifier).set_params(class_weight=None).fit(texts, list(map(int, labels)))
    assert classifier.decision_function([""]) > unweighted.decision_function([""])
    classifier.save(tmp_path / "theta.npy")
    again = TextClassifier.load(tmp_path / "theta.npy").fit(texts, list(map(int, labels)))
    assert np.array_equal(again.model_.theta, classifier.model_.theta)


@pytest.mark.parametrize("classes", [TWO, ("no", "good"), ("not spam", "a spam"), ("A", "a"), MANY, ("b", "C", "a")])
def test_every_result_follows_the_sorted_classes(classes):
    texts, labels = columns(made_up.reviews(classes=classes))
    classifier = TextClassifier().fit(texts, labels)
    assert classifier.classes_.tolist() == sorted(classes)
    predicted, scores = classifier.predict(texts), classifier.decision_function(texts)
    assert classifier.score(texts, labels) == np.mean(predicted == labels) > 0.9
    powers = np.exp(scores if len(classes) > 2 else np.column_stack([0 * scores, scores]))
    assert classifier.predict_proba(texts) == pytest.approx(powers / powers.sum(axis=1, keepdims=True))
    assert classifier.classes_[powers.argmax(axis=1)].tolist() == predicted.tolist()

    why = classifier.explain(texts[0])
    assert why["score_of"] == (predicted[0] if len(classes) > 2 else classifier.classes_[1])
    assert why["bias"] + sum(why["features"].values()) == pytest.approx(why["score"]) == scores[0].max()


def test_several_labels_are_explained_one_by_one():
    classifier = TextClassifier().fit(*columns(tagged()))
    reasons = classifier.explain("taga tagb")
    assert [why["score_of"] for why in reasons] == ["a", "b"]
    assert [why["score"] for why in reasons] == classifier.decision_function(["taga tagb"])[0].tolist()


def test_sample_weight_decides_between_rows_that_disagree():
    texts, labels = columns(TASKS["two"])
    opposite = [TWO[label == "-1"] for label in labels]
    both = [*texts, *(f"{text} again" for text in texts)], labels + opposite
    for first, second, winners in [(5, 0.2, labels), (0.2, 5, opposite)]:
        classifier = TextClassifier().fit(*both, sample_weight=np.repeat([first, second], len(texts)))
        assert classifier.score(texts, winners) > 0.8
    plain = TextClassifier().fit(texts, labels)
    left_out = TextClassifier().fit(*both, sample_weight=np.repeat([1, 0], len(texts)))
    assert np.array_equal(left_out.model_.theta, plain.model_.theta)
    assert plain.score(["c0x1", "c0x1"], TWO, sample_weight=[3, 1]) == 0.75


@pytest.mark.parametrize("name", ["nbplus", "nbsvm", "nb", "logistic"])
def test_light_rows_hardly_count_and_the_weights_scale_does_not(name):
    texts, labels = columns(made_up.reviews(240))
    noisy = labels[:80] + [TWO[label == "-1"] for label in labels[80:]]
    weights = np.repeat([1, 0.001], [80, 160])
    classifier = TextClassifier(model=name).fit(texts, noisy, weights)
    assert classifier.score(*columns(made_up.reviews(seed=1))) > 0.9
    scaled = TextClassifier(model=name).fit(texts, noisy, weights * 2.0**40)
    assert np.array_equal(scaled.model_.theta, classifier.model_.theta)


PIECES = st.sampled_from(["c0x1", "c1x2", "taga", "not", " ", "\n", "\r", "\0", "\ud800", "\x85", "<br", " />", "好"])


@given(st.lists(st.lists(PIECES).map("".join) | st.text(), max_size=6))
def test_an_answer_does_not_depend_on_the_batch(fitted, texts):
    together = fitted.predict_proba(texts)
    assert together.shape == (len(texts), len(fitted.classes_))
    assert together.tolist() == [fitted.predict_proba([text])[0].tolist() for text in texts]
    assert list(fitted.predict(texts)) == [fitted.predict([text])[0] for text in texts]


def test_threads_share_a_model_and_copies_of_it_agree(fitted):
    texts = [f"{text} new{row}" for row, (_, text) in enumerate(TASKS["two"])]
    expected = fitted.predict_proba(texts)
    for twin in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
        with ThreadPoolExecutor(8) as threads:
            found = list(threads.map(twin.predict_proba, [[text] for text in texts]))
        assert np.array_equal(np.vstack(found), expected)


def test_an_unfitted_model_and_a_bad_file_raise(tmp_path):
    for call in (TextClassifier().predict, TextClassifier().predict_proba, TextClassifier().decision_function):
        with pytest.raises(ValueError, match="not fitted"):
            call(["a text"])
    with pytest.raises(FileNotFoundError):
        TextClassifier.load(tmp_path / "theta.npy")
    (tmp_path / "theta.npy").write_text("no model")
    with pytest.raises(ValueError, match="damaged"):
        TextClassifier.load(tmp_path / "theta.npy")


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/formats/format1/*/theta.npy")), ids=lambda p: p.parent.name)
def test_models_of_the_first_format_load(path):
    classifier = TextClassifier.load(path)
    assert classifier.predict(["a warm film"])[0] in classifier.classes_


def test_it_prints_and_writes_nothing_and_imports_no_extra(tmp_path):
    program = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
before = set(sys.modules)
from sentiment_knocks import TextClassifier
TextClassifier().fit(*{columns(TASKS["two"])!r}).explain("a text")
imported = {{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names
sys.exit(" ".join(name for name in imported if "knock" not in name and name not in ("numpy", "snowballstemmer")) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (0, "", "", [])
