"""Step 78's --try, and the edits to steps 72 and 73 that its folds must run."""

import json
import multiprocessing
import re
import shlex
import shutil

import numpy as np
import pytest
from made_up import featurised, reviews, run, trained
from scipy.stats import binomtest
from steps import ROOT

import knock72_features
import knock73_train
import knock78_crossval
from knocklib.cli import trials
from knocklib.formats import model
from knocklib.formats.results import Results
from knocklib.formats.tasks import Task
from knocklib.scoring import ranking

WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)
NOISY = [("-1" if row % 5 == 0 else label, text) for row, (label, text) in enumerate(reviews())]


@pytest.fixture
def said(tmp_path, capsys):
    trained(featurised(tmp_path, NOISY, *WORDS), "--model", "logistic")

    def output(*args, status=0):
        capsys.readouterr()
        assert run(knock78_crossval, tmp_path, "--folds", 2, *args) == status
        return capsys.readouterr()

    return output


@pytest.fixture
def edit(tmp_path_factory, monkeypatch):
    """Put a line at the top of a step's `run`, in the copies of the scripts that step 78 then uses."""
    copies = tmp_path_factory.mktemp("scripts")
    for script in ROOT.glob("knock7[236]*.py"):
        shutil.copy(script, copies)
    monkeypatch.setattr(knock78_crossval, "SCRIPTS", copies)
    monkeypatch.setattr(knock78_crossval, "FEATURISER", copies / "knock72_features.py")

    def insert(name, line):
        top = "def run(params: Params) -> None:\n"
        (copies / name).write_text((copies / name).read_text("utf-8").replace(top, f"{top}    {line}\n"), "utf-8")

    return insert


def test_six_values_make_features_once_a_fold_and_each_equals_a_plain_run(tmp_path, said, edit):
    rates, log = [0.001, 0.01, 0.03, 0.1, 0.3, 1.0], tmp_path.with_suffix(".log")
    edit("knock72_features.py", f"with open({str(log)!r}, 'a') as log: log.write('ran ')")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    entries = json.loads(said("--json", "--try", "learning-rate=" + ",".join(map(str, rates))).out)["trials"]
    assert log.read_text() == "ran ran " and before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert sorted(entry["settings"]["learning_rate"] for entry in entries) == rates
    accuracies = [entry["accuracy"] for entry in entries]
    assert accuracies == sorted(accuracies, reverse=True) and len(set(accuracies)) > 1
    for entry in entries:
        trained(tmp_path, "--model", "logistic", "--learning-rate", entry["settings"]["learning_rate"])
        plain = json.loads(said("--json").out)
        assert all(entry[name] == plain[name] for name in ("accuracy", "f1", "calibration_error"))


def test_the_commands_at_the_end_train_the_winner(tmp_path, said):
    lines = said("--try", "max_features=1,500", "--try", "iterations=20,30").out.splitlines()
    assert [line.split()[0] for line in lines[:5]] == ["max-features", "500", "500", "1", "1"]
    assert "the best" in lines[1] and "worse" in lines[4]
    for script, line in zip([knock72_features, knock73_train], lines[-2:], strict=True):
        python, name, *flags = shlex.split(line)
        assert (python, name, script.main(flags)) == ("python", f"{script.__name__}.py", 0)
    assert model.read(tmp_path / "theta.npy").features.settings.max_features == 500
    assert f"accuracy     {lines[1].split()[2]}" in said().out


def test_a_setting_that_fails_spoils_no_other(said):
    out, err = said("--try", "min-count=1,99999")
    assert "--min-count=99999 is left out" in err and "99999" not in out
    assert "failed in a fold" in said("--try", "min-count=99999", status=2).err


def test_another_recipe_finds_the_stop_words(said):
    assert len(json.loads(said("--json", "--try", "recipe=knock,fast").out)["trials"]) == 2


def test_a_slip_in_an_edited_script_is_one_line(said, edit):
    edit("knock73_train.py", "no_such_name")
    assert "error: knock73_train.py failed in a fold: NameError" in said(status=2).err


def test_a_fold_that_is_killed_is_one_line(said, edit):
    edit("knock73_train.py", "import os; os._exit(9)")
    assert "error: a fold was killed" in said(status=2).err


def test_folds_need_no_fork(said, monkeypatch):
    """Windows and macOS start each process afresh."""
    forked = said("--json").out
    monkeypatch.setattr(multiprocessing, "Process", multiprocessing.get_context("spawn").Process)
    assert said("--json").out == forked


def test_values_take_their_parameters_types():
    tries = ["stopwords=yes, False", 'families="words,first",words', "--c=1,1.0", "c=2", "class_weight=balanced"]
    of_72, of_73 = trials.combinations(tries, ROOT / "knock72_features.py", ROOT / "knock73_train.py")
    assert of_72 == [{"stopwords": s, "families": f} for s in (True, False) for f in ("words,first", "words")]
    assert of_73 == [{"c": c, "class_weight": ["balanced"]} for c in (1.0, 2.0)]


@pytest.mark.parametrize(
    ("tried", "message"),
    [
        ("rate=1", "no such parameter; choose from .*learning-rate.*ngrams"),
        ("out=a,b", "no such parameter"),
        ("ngrams", "give a parameter and its values"),
        ("ngrams=1,two", "invalid int value"),
        ("ngrams=0", "at least 1"),
        ("stopwords=maybe", "neither true nor false"),
        ("seed=" + ",".join(map(str, range(trials.MOST_COMBINATIONS + 1))), "over the limit"),
    ],
    ids=lambda text: text[:12],
)
def test_refusals_come_before_any_fold(said, tried, message):
    err = said("--try", tried, status=2).err
    assert re.search(message, err) and "each fold runs" not in err


def test_copies_of_a_text_are_one_piece_of_evidence():
    def trial(wrong):
        predicted = np.repeat(np.arange(20) < wrong, 5).astype(int)
        return ranking.Trial(
            {"wrong": wrong}, Results(Task.TWO_CLASSES, ["a", "b"], 0 * predicted, predicted, np.ones(100), 1)
        )

    best, other = ranking.ranked([trial(4), trial(0)], groups=np.repeat(np.arange(20), 5))
    assert best["settings"] == {"wrong": 0} and other["within_chance"]
    assert other["p"] == pytest.approx(binomtest(0, 4).pvalue)
