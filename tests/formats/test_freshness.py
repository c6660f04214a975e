"""A stale model or result names the step that is due, and a fresh one says nothing."""

import os
import shutil
import time
from pathlib import Path

import pytest
from made_up import featurised, reviews, run, trained, write

import knock72_features
import knock74_predict
import knock76_label
import knock77_score
import knock78_crossval
import knock79_curve

WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)
NB = ("--model", "nb")
RELABELLED = [("+1", text) if row == 0 else (label, text) for row, (label, text) in enumerate(reviews())]
USERS_OF_MODELS = [(knock74_predict, ["w1"]), (knock76_label, [])]


@pytest.fixture
def folder(tmp_path):
    trained(featurised(tmp_path / "data", reviews(), *WORDS), *NB)
    return tmp_path / "data"


@pytest.fixture
def due(capsys):
    def what_is_due(script, folder, *args):
        capsys.readouterr()
        assert run(script, folder, *args) == 0
        return "\n".join(line.rpartition("; ")[2] for line in capsys.readouterr().err.split("\n") if " due" in line)

    return what_is_due


@pytest.mark.parametrize(("script", "args"), USERS_OF_MODELS)
@pytest.mark.parametrize("rows", [reviews(seed=1), RELABELLED])
def test_a_model_of_an_earlier_corpus(folder, due, script, args, rows):
    assert due(script, folder, *args) == ""
    write(folder / "sentiment.txt", rows)
    assert due(script, folder, *args) == "knock72_features.py is due, and then knock73_train.py"
    assert run(knock72_features, folder, *WORDS) == 0
    assert due(script, folder, *args) == "knock73_train.py is due"
    assert due(script, folder, "--theta", shutil.copy(folder / "theta.npy", folder / "old.npy"), *args) == ""
    trained(folder, *NB)
    assert due(script, folder, *args) == ""


@pytest.mark.parametrize("has_features", [True, False])
def test_a_model_of_format_1_and_an_earlier_corpus(tmp_path, due, has_features):
    folder = shutil.copytree(Path(__file__).with_name("format1") / "best", tmp_path / "data")
    if not has_features:
        (folder / "features.json").unlink()
    assert due(knock74_predict, folder, "fine") == ""
    write(folder / "sentiment.txt", reviews())
    assert "knock73_train.py" in due(knock74_predict, folder, "fine")


@pytest.mark.parametrize("script", [knock77_score, knock79_curve])
@pytest.mark.parametrize("labeller", [knock76_label, knock78_crossval])
def test_results_of_an_earlier_model(folder, due, script, labeller):
    assert run(labeller, folder) == 0
    trained(folder, *NB)  # the same model again
    assert due(script, folder) == ""
    trained(folder, *NB, "--class-weight", "+1=3")
    assert due(script, folder) == f"{labeller.__name__}.py is due"


def test_results_of_earlier_texts_or_of_another_model(folder, due):
    assert run(knock76_label, folder, write(folder / "test.txt", reviews(seed=1))) == 0
    write(folder / "test.txt", reviews(seed=2))
    assert due(knock77_score, folder) == "knock76_label.py is due"
    assert run(knock76_label, folder, "--theta", shutil.copy(folder / "theta.npy", folder / "old.npy")) == 0
    assert due(knock77_score, folder) == ""
    trained(folder, *NB, "--class-weight", "+1=3")
    assert due(knock77_score, folder) == f"for {folder / 'theta.npy'}, knock76_label.py is due"


def test_results_of_format_1_and_a_later_model(tmp_path, due):
    folder = shutil.copytree(Path(__file__).with_name("format1") / "best", tmp_path / "data")
    assert due(knock77_score, folder) == ""
    os.utime(folder / "theta.npy", (time.time() + 60,) * 2)
    assert due(knock77_score, folder) == "knock76_label.py is due"


def test_a_copied_folder_and_a_reshuffled_corpus_are_fresh(folder, due):
    assert run(knock76_label, folder) == 0
    copy = shutil.copytree(folder, folder.with_name("copy"), copy_function=shutil.copy)
    shutil.rmtree(folder)
    assert due(knock77_score, copy) == due(knock74_predict, copy, "w1") == ""
    write(copy / "sentiment.txt", reviews()[::-1])
    assert due(knock74_predict, copy, "w1") == ""


def test_a_corpus_that_is_untouched_since_step_72_is_not_read(folder, due, monkeypatch):
    os.utime(folder / "features.json", (time.time() + 60,) * 2)
    monkeypatch.setattr("knocklib.base.files.digest_of_file", None)
    monkeypatch.setattr("knocklib.formats.corpus.read", None)
    assert due(knock74_predict, folder, "w1") == ""


def test_a_model_says_when_an_edit_reads_texts_differently(folder, capsys, monkeypatch):
    monkeypatch.setattr("knocklib.text.probes.digest", lambda *_: "what an edited tokeniser gives")
    assert run(knock74_predict, folder, "w1") == 0
    assert "an edit has changed how text becomes features" in capsys.readouterr().err
