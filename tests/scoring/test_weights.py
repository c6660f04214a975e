"""Step 75."""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import NBPLUS, accuracy, featurised, reviews, run, trained, weights_by_name, write
from scipy.stats import binomtest
from steps import command

import knock75_weights
from knocklib.formats import model
from knocklib.formats.tasks import Task
from knocklib.scoring.significance import mcnemar
from knocklib.scoring.weights import largest

WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)


def fitted(folder, classes=("-1", "+1"), features=WORDS, *flags):
    return trained(featurised(folder, reviews(classes=classes), *features), *NBPLUS, *flags)


@pytest.fixture
def diff(tmp_path, capsys):
    def status_and_report(old, new, *flags):
        model.write(tmp_path / "old.npy", old)
        model.write(tmp_path / "new.npy", new)
        capsys.readouterr()
        status = run(knock75_weights, tmp_path, "--diff", tmp_path / "old.npy", tmp_path / "new.npy", *flags)
        return status, re.sub(" +", " ", capsys.readouterr().out)

    return status_and_report


@given(st.integers(0, 2000), st.integers(1, 500), st.integers(1, 9))
def test_largest_is_a_stable_sort(count, spread, most):
    values = np.random.default_rng(count).integers(-spread, spread, count)
    expected = sorted((i for i, value in enumerate(values) if value > 0), key=lambda i: -values[i])[:most]
    assert largest(values, most).tolist() == expected


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_is_the_exact_binomial_test(b, c):
    expected = binomtest(b, b + c).pvalue if b + c else 1
    assert mcnemar(b, c) == pytest.approx(expected, rel=1e-8, abs=1e-200)


@pytest.mark.parametrize("classes", [("-1", "+1"), ("a", "b", "c")])
def test_each_class_lists_its_own_words(tmp_path, capsys, classes):
    trained(featurised(tmp_path, reviews(classes=classes), *WORDS), "--model", "nb")
    capsys.readouterr()
    assert run(knock75_weights, tmp_path, "--top", 3) == 0
    for k, (label, part) in enumerate(zip(classes, capsys.readouterr().out.split("\n\n"), strict=True)):
        assert part.startswith(f"heaviest for {label}\n") and part.count(f" c{k}x") == 3


@pytest.mark.parametrize("classes", [("-1", "+1"), ("a", "b", "c")])
def test_all_is_sorted_and_exact(tmp_path, capsys, classes):
    found = fitted(tmp_path, classes, ("--recipe", "best", "--families", "words,char3"))
    capsys.readouterr()
    assert run(knock75_weights, tmp_path, "--all", "--theta", tmp_path / "theta.npy") == 0
    lines = [line for line in capsys.readouterr().out.split("\n")[:-1] if not line.startswith("#")]
    rows = [line.split("\t", found.theta[0].size) for line in lines]
    expected = [(name or "(bias)", np.ravel(w).tolist()) for name, w in sorted(weights_by_name(found).items())]
    assert [(name, list(map(float, weights))) for *weights, name in rows] == expected


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_all_is_a_git_textconv(tmp_path):
    def git(*args):
        return subprocess.run(["git", *args], cwd=tmp_path, capture_output=True, text=True, check=True)

    fitted(tmp_path)
    (tmp_path / ".gitattributes").write_text("theta.npy diff=theta\n")
    git("init")
    git("add", "theta.npy")
    trained(tmp_path, *NBPLUS, "--learning-rate", 0.5)
    shown = git("-c", f"diff.theta.textconv={shlex.join(command(75, '--all'))}", "diff")
    assert "+# step 73 --learning-rate: 0.5" in shown.stdout and shown.stderr == ""


@pytest.mark.parametrize("ngrams", [1, 2])
def test_a_diff_names_the_setting_and_what_moved(tmp_path, diff, ngrams):
    old = fitted(tmp_path, ("-1", "+1"), (*WORDS, "--max-features", 45))
    new = fitted(tmp_path, ("-1", "+1"), (*WORDS, "--ngrams", ngrams, "--min-count", 4), "--learning-rate", 0.5)
    status, out = diff(old, new, "--top", 1)
    before, after = weights_by_name(old), weights_by_name(new)
    shared = before.keys() & after.keys() - {""}
    mover = max(shared, key=lambda name: abs(after[name] - before[name]))
    assert status == 1 and "--learning-rate 0.05 -> 0.5" in out and "--min-count 1 -> 4" in out
    assert f"{before[mover]:+.6g} {after[mover]:+.6g} {after[mover] - before[mover]:+.6g} {mover}\n" in out
    flipped = sum(before[name] * after[name] < 0 for name in shared)
    assert re.findall(r"changed sign: (\d+)", out) == [str(flipped)] * (flipped > 0)
    assert f"features added: {len(after.keys() - before.keys())} " in out
    assert f"features dropped: {len(after.keys() - before.keys())} " in diff(new, old)[1]


def test_equal_models_and_the_tolerance(tmp_path, diff):
    old = fitted(tmp_path)
    assert diff(old, old)[0] == 0
    for row in (0, 5):
        new = replace(old, theta=old.theta + 1e-7 * (np.arange(len(old.theta)) == row))
        assert [diff(old, new, "--tolerance", tolerance)[0] for tolerance in (0, 1e-8, 1e-6)] == [1, 1, 0]
    assert diff(old, replace(old, mean_length=None), "--tolerance", 0)[0] == 1


def test_features_are_matched_by_name(tmp_path, diff):
    old = trained(featurised(tmp_path, reviews(), *WORDS), "--model", "nb")
    lines = (tmp_path / "features.txt").read_text().split()
    (tmp_path / "features.txt").write_text("\n".join(reversed(lines)))
    new = trained(tmp_path, "--model", "nb")
    assert not np.allclose(old.theta, new.theta) and diff(old, new, "--tolerance", 1e-5)[0] == 0


def test_classes_are_matched_by_label(tmp_path, diff):
    two, four = fitted(tmp_path, ("a", "b")), fitted(tmp_path, ("a", "b", "c", "d"))
    unseen = write(tmp_path / "test.txt", reviews(classes=("a", "b"), seed=1))
    status, out = diff(two, replace(two, labels=["B", "A"], theta=-two.theta), unseen)
    assert status == 0 and "positive class b -> A" in out and "predictions flipped 0:" in out
    assert diff(four, replace(four, labels=four.labels[::-1], theta=four.theta[:, ::-1]))[0] == 0
    for labels, theta in [("abc", four.theta[:, :3] + 1), ("ca", four.theta[:, 0] - four.theta[:, 2])]:
        status, out = diff(
            four,
            replace(four, task=Task.of_classes(len(labels)), labels=list(labels), theta=theta),
            "--tolerance",
            1e-9,
        )
        assert status == 1 and "classes dropped" in out and "weights that moved 0 of" in out
    status, out = diff(two, replace(two, labels=["x", "y"]))
    assert status == 1 and "cannot be compared" in out


def test_two_models_on_a_labelled_file(tmp_path, diff):
    new, rows = fitted(tmp_path), reviews(200, seed=1)
    old = replace(new, theta=-1.0 * (np.arange(len(new.theta)) == 0))  # always says -1
    mended = round(100 * accuracy(new, [row for row in rows if row[0] == "+1"]))
    broken = 100 - round(100 * accuracy(new, [row for row in rows if row[0] == "-1"]))
    _, out = diff(old, new, write(tmp_path / "test.txt", rows))
    assert f"flipped {mended + broken}: {mended} now right, {broken} now wrong" in out
    assert f"accuracy 0.500000 -> {accuracy(new, rows):.6f}" in out
    assert f"p = {binomtest(broken, mended + broken).pvalue:.3g}: the new model is better" in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--diff", "absent.npy", "absent.npy"], "is missing; run knock73_train.py"),
        (["--diff", "a", "b", "--theta", "c"], "--theta has no effect"),
        (["--all", "--top", 12345], "--top has no effect"),
        (["--tolerance", 0.12345], "--tolerance has no effect"),
        (["a", "--theta", "b"], "--theta has no effect"),
    ],
)
def test_trouble_is_status_2(tmp_path, capsys, flags, message):
    assert run(knock75_weights, tmp_path, *flags) == 2
    assert message in capsys.readouterr().err
