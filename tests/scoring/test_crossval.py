"""Step 78."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from made_up import NBPLUS, TUTORIAL, TUTORIAL_FEATURES, featurised, reviews, run, trained, write
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from steps import ROOT

import knock70_build_data
import knock71_stopwords
import knock72_features
import knock73b_dotprodnb
import knock78_crossval
from knocklib.formats import corpus, model, results
from knocklib.formats.tasks import Task
from knocklib.scoring.folds import count_split_copies, stratified
from knocklib.training import near_copies

WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)
NB = ("--model", "nb")


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """However a run ends, it leaves no temporary files."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert all(path.match("pymp-*") for path in folder.iterdir())  # multiprocessing keeps its own until the exit


def validated(folder, capsys, folds=2, plain=False):
    capsys.readouterr()
    flags = ["--json", "--folds", folds, "--seed", 0, "--plain" if plain else "--no-plain"]
    assert run(knock78_crossval, folder, *flags) == 0, capsys.readouterr().err
    out, err = capsys.readouterr()
    return json.loads(out), err


def stratified_folds(y, groups, folds, seed):
    return stratified(Task.MANY_CLASSES, y, groups, folds, seed)


def unique_tokens(count):
    chance = random.Random(0)
    return [(chance.choice(["-1", "+1"]), f"token{index}") for index in range(count)]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=2), st.integers(2, 6), st.integers(0, 9))
def test_folds_are_stratified_and_keep_groups_whole(rows, folds, seed):
    y, groups = np.array(rows).T
    assume(len(set(groups)) >= folds)
    plain = stratified_folds(y, np.arange(len(y)), folds, seed)
    for part in [plain, *(plain[y == c] for c in set(y))]:
        assert np.ptp(np.bincount(part, minlength=folds)) <= 1
    grouped = stratified_folds(y, groups, folds, seed)
    assert set(grouped) == set(range(folds)) and len(set(zip(groups, grouped, strict=True))) == len(set(groups))
    assert count_split_copies(groups, plain) == sum(len(set(plain[groups == g])) > 1 for g in groups)


def test_the_seed_decides_the_folds():
    first, again, other = (stratified_folds(np.arange(50) % 2, np.arange(50), 5, seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_it_agrees_with_scikit_learn_without_stop_words_and_deleted_features(tmp_path, capsys):
    rows = reviews(classes=("a", "b b", "c"))
    featurised(tmp_path, rows)
    (tmp_path / "stopwords.txt").write_text("c0x1\n")
    assert run(knock72_features, tmp_path, *WORDS, "--stopwords") == 0
    (tmp_path / "features.txt").write_text((tmp_path / "features.txt").read_text().replace("c1x2\n", ""))
    trained(tmp_path, *NB)
    (tmp_path / "stopwords.txt").write_text("c2x3\n")  # too late: the model has its own list
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    scores, err = validated(tmp_path, capsys, folds=3)

    source, found = corpus.read(tmp_path / "sentiment.txt"), results.read(tmp_path / "result.txt")
    folds = PredefinedSplit(stratified_folds(source.y, near_copies.groups(source.texts), 3, 0))
    peer = make_pipeline(CountVectorizer(binary=True, stop_words=["c0x1", "c1x2"]), MultinomialNB())
    expected = cross_val_predict(peer, source.texts, source.y, cv=folds, method="predict_proba")
    assert found.true.tolist() == source.y.tolist() and found.predicted.tolist() == expected.argmax(axis=1).tolist()
    assert found.probability == pytest.approx(expected.max(axis=1), abs=1e-5)
    assert scores["kind"] == "out-of-fold" and "--model=nb" in err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_random_labels_on_unique_tokens_score_a_half(tmp_path, capsys):
    trained(featurised(tmp_path, unique_tokens(600)), *NBPLUS)
    assert validated(tmp_path, capsys)[0]["accuracy"] == pytest.approx(0.5, abs=0.07)


def test_repeated_texts_leak_only_through_plain_folds(tmp_path, capsys):
    trained(featurised(tmp_path, unique_tokens(200) * 6, *WORDS), *NB)
    grouped, plain = (validated(tmp_path, capsys, plain=plain)[0] for plain in (False, True))
    assert grouped["accuracy"] < 0.6 and grouped["seen_in_training"] == 0
    assert plain["accuracy"] > 0.9 and plain["seen_in_training"] > 1000


def test_near_copies_stay_in_one_fold(tmp_path, capsys):
    chance = random.Random(0)

    def word():
        return "".join(chance.choices("abcdefghij", k=6))

    rows = [(chance.choice(["-1", "+1"]), " ".join(word() for _ in range(9))) for _ in range(200)]
    rows = [(label, form.format(text)) for label, text in rows for form in ("{}", "RT @news: {}", "{} ref 4711")]
    trained(featurised(tmp_path, rows, *WORDS), *NB)
    assert validated(tmp_path, capsys)[0]["accuracy"] < 0.6


def test_the_models_trainer_and_positive_class_are_kept(tmp_path, capsys):
    corpus.write_choices(tmp_path / "sentiment.txt", corpus.Choices("-1"))
    assert run(knock73b_dotprodnb, featurised(tmp_path, reviews(), *WORDS), "--epochs", 2) == 0
    corpus.write_choices(tmp_path / "sentiment.txt", corpus.Choices())
    scores, err = validated(tmp_path, capsys)
    assert scores["positive"] == "-1" and scores["accuracy"] > 0.8 and "knock73b_dotprodnb.py" in err


@pytest.mark.parametrize(
    ("classes", "rare", "is_learnt"),
    [(["ok"], ["spam"] * 2, True), (["ok"], ["spam"], False), (["-1", "+1"], ["0"], False)]
    + [(["good", "bad"], ["goods"] * 2, True)],  # though in a fold, one `goods` looks like a slip
)
def test_rare_classes(tmp_path, capsys, classes, rare, is_learnt):
    rows = reviews(98, classes) + list(zip(rare, ["buy now", "now or never, buy"], strict=False))
    trained(featurised(tmp_path, rows, *WORDS), *NB, "--class-weight", f"{rare[0]}=50")
    scores, err = validated(tmp_path, capsys)
    assert scores["rows"] == len(rows) and scores["classes"][rare[0]]["recall"] == is_learnt
    assert ("too few texts" in err) != is_learnt


@pytest.mark.parametrize(
    ("change", "folds", "message"),
    [
        (None, 2, "take their settings from it; run knock73_train.py"),
        ({}, 50, "8 different texts cannot fill 50 folds"),
        ({"trainer": "../knock73_train"}, 2, "is not a knock73*.py"),
        ({"asked": {"iterations": 0}}, 2, "knock73_train.py failed in a fold: --iterations must be at least 1"),
    ],
)
def test_refusals(tmp_path, capsys, change, folds, message):
    found = trained(featurised(tmp_path, reviews(8), *WORDS), *NB)
    (tmp_path / "theta.npy").unlink()
    if change is not None:
        model.write(tmp_path / "theta.npy", replace(found, **change))
    assert run(knock78_crossval, tmp_path, "--folds", folds) == 2
    assert message in capsys.readouterr().err.split("\n")[-2] and not (tmp_path / "result.txt").exists()


def test_deleted_features_cannot_be_told_once_the_corpus_changes(tmp_path, capsys):
    (featurised(tmp_path, reviews(), *WORDS) / "features.txt").write_text("c0x1\nc1x1\n")
    trained(tmp_path, *NB)
    write(tmp_path / "sentiment.txt", reviews(seed=1))
    assert run(knock78_crossval, tmp_path) == 2
    assert "has changed since the model's features were edited" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and named pipes")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_folds(tmp_path, scratch, number):
    trained(featurised(tmp_path, reviews(), *WORDS), *NB)
    pipe, script = tmp_path / "pipe", shutil.copy(ROOT / "knock78_crossval.py", tmp_path)
    os.mkfifo(pipe)
    (tmp_path / "knock73_train.py").touch()
    (tmp_path / "knock72_features.py").write_text(f"import time\npipe = open({str(pipe)!r}, 'w')\ntime.sleep(600)")
    with subprocess.Popen(
        [sys.executable, script, "--dir", tmp_path, "--jobs", "1"],
        env=os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        with open(pipe) as held_by_step_72:  # opens once the step is running, and ends when it does
            process.send_signal(number)
            assert held_by_step_72.read() == ""
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number


def test_the_tutorials_published_accuracy(corpora, tmp_path, capsys):
    assert run(knock70_build_data, tmp_path, corpora / "rt-polaritydata") == 0
    assert run(knock71_stopwords, tmp_path) == 0
    assert run(knock72_features, tmp_path, *TUTORIAL_FEATURES) == 0
    trained(tmp_path, *TUTORIAL)
    assert 0.735 < validated(tmp_path, capsys, folds=5)[0]["accuracy"] < 0.76
