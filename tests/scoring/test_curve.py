"""Step 79."""

import re
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import NBPLUS, featurised, reviews, run, trained, write
from sklearn import metrics as sk

import knock76_label
import knock79_curve
from knocklib.formats import results
from knocklib.formats.results import NO_ANSWER, Results
from knocklib.formats.tasks import Task
from knocklib.scoring import metrics

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a letter that the font lacks


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 16)), min_size=1).filter(lambda rows: max(rows)[0]))
def test_the_curve_agrees_with_scikit_learn(rows):
    true, chances = np.array(rows).T / [[1], [16]]
    predicted, probability = (chances > 0.5).astype(int), np.maximum(chances, 1 - chances)
    curve = knock79_curve.curve_of(Results(Task.TWO_CLASSES, ["no", "yes"], true, predicted, probability, 1))
    figures = (curve.precision, curve.recall, curve.thresholds)
    for ours, theirs in zip(figures, sk.precision_recall_curve(true, chances), strict=True):
        assert ours[::-1] == pytest.approx(theirs[: len(ours)])
    assert curve.average_precision == pytest.approx(sk.average_precision_score(true, chances))


@given(st.sets(st.floats(0, 1), min_size=1, max_size=8))
def test_a_short_threshold_picks_the_same_rows(chances):
    falling = np.array(sorted(chances, reverse=True))
    picked = [np.sum(falling >= knock79_curve.short_threshold(falling, i)) for i in range(len(falling))]
    assert picked == list(range(1, len(falling) + 1))


def drawn(folder, capsys, classes):
    """The figures printed for a model that is tested on noisy labels."""
    trained(featurised(folder, reviews(classes=classes)), *NBPLUS)
    rows = [(classes[0] if i % 7 == 0 else label, text) for i, (label, text) in enumerate(reviews(90, classes, 1))]
    featurised(folder, rows)
    assert run(knock76_label, folder) == 0
    capsys.readouterr()
    assert run(knock79_curve, folder) == 0
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    return capsys.readouterr().out


def test_the_best_threshold_gives_the_best_f1_in_step_76(tmp_path, capsys):
    f1, threshold = re.search(r"(\S+) with --threshold (\S+):", drawn(tmp_path, capsys, ("-1", "+1"))).groups()
    found = results.read(tmp_path / "result.txt")
    chances = np.where(found.predicted == 1, found.probability, 1 - found.probability)
    assert f1 == f"{max(sk.f1_score(found.true, chances >= chance) for chance in chances):.6f}"
    assert run(knock76_label, tmp_path, "--threshold", threshold) == 0
    assert f1 == f"{metrics.summary(results.read(tmp_path / 'result.txt'))['f1']:.6f}"


def test_a_marked_threshold_answers_that_share_in_step_76(tmp_path, capsys):
    marks = re.findall(r"--threshold (\S+) +(.*)", drawn(tmp_path, capsys, ("a", "b", "c")))
    threshold, promise = marks[-1]
    assert run(knock76_label, tmp_path, "--threshold", threshold) == 0
    found = results.read(tmp_path / "result.txt")
    is_answered = found.predicted != NO_ANSWER
    accuracy, share = found.is_right[is_answered].mean(), is_answered.mean()
    assert promise == f"accuracy {accuracy:.4f} on {share:.1%} of the rows"


@pytest.mark.parametrize(("name", "other", "target"), [("precision", "recall", 0.95), ("recall", "precision", 0.97)])
def test_a_threshold_gives_what_was_asked_at_the_least_cost(tmp_path, capsys, monkeypatch, name, other, target):
    drawn(tmp_path, capsys, ("-1", "+1"))
    found = results.read(tmp_path / "result.txt")
    chances = np.where(found.predicted == 1, found.probability, 1 - found.probability)
    curve = dict(zip(["precision", "recall"], sk.precision_recall_curve(found.true, chances), strict=False))
    target = min(target, round(curve[name][:-1].max() - 0.01, 2))
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert run(knock79_curve, tmp_path, f"--{name}", target) == 0
    out = capsys.readouterr().out
    assert run(knock76_label, tmp_path, "--threshold", re.search(r"--threshold (\S+)", out)[1]) == 0
    found = results.read(tmp_path / "result.txt")
    scores = metrics.summary(found)
    assert scores[name] >= target and scores[other] == pytest.approx(curve[other][curve[name] >= target].max())
    assert f"{scores['precision']:.4f}: {np.sum(found.true & found.predicted)} of {found.predicted.sum()} " in out


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--precision", 0.6], "--threshold 0.65 precision 0.6667: 2 of 3"),
        (["--precision", 0.7], "cannot be reached: the most is 0.6667"),
        (["--recall", 0.9], "cannot be reached: the most is 0.5000"),
        (["--precision", 1, "--positive", "b"], "--threshold 0.75 precision 1.0000: 1 of 1"),
    ],
)
def test_of_many_classes_a_threshold_keeps_the_surest_answers(tmp_path, capsys, flags, expected):
    (tmp_path / "result.txt").write_text("a\tc\t0.9\nb\tb\t0.75\nc\tc\t0.7\nb\ta\t0.6\n")
    assert run(knock79_curve, tmp_path, *flags) == 0
    assert expected in " ".join(capsys.readouterr().out.split())


def test_the_cost_is_drawn_as_step_73_printed_it(tmp_path, capsys):
    trained(featurised(tmp_path, reviews()), *NBPLUS)
    printed = re.findall(r"iteration \d+\tcost \S+", capsys.readouterr().out)
    assert run(knock79_curve, tmp_path, "--cost") == 0
    assert capsys.readouterr().out.splitlines() == [printed[0], printed[-1]]
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")
    trained(tmp_path, "--model", "nb")
    assert run(knock79_curve, tmp_path, "--cost") == 2


def test_the_picture_may_not_replace_another_steps_file(tmp_path, capsys):
    (tmp_path / "result.txt").write_text("+1\t+1\t0.6\n")
    (tmp_path / "curve.png").symlink_to(write(tmp_path / "sentiment.txt", reviews()))
    assert run(knock79_curve, tmp_path) == 2
    assert "step 70's sentiment.txt" in capsys.readouterr().err


@pytest.mark.parametrize("label", ["好评", "$\\frac$"])
def test_any_label_can_be_drawn(tmp_path, capsys, label):
    (tmp_path / "result.txt").write_bytes(f"{label}\t{label}\t1.0\n!\t{label}\t0.6\n".encode())
    assert run(knock79_curve, tmp_path, "--out", tmp_path / "mine.png") == 0
    assert f"1.000000 for {label}" in capsys.readouterr().out and (tmp_path / "mine.png").exists()


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "is empty; run knock76_label.py"),
        ("-1\t+1\t0.6\n", [], "no row is truly +1"),
        ("a\t?\t0.4\nb\t?\t0.4\nc\t?\t0.4\n", [], "lower --threshold"),
        ("+1\t-1\t0.6\n", ["--out", "curve.pdf"], "ends in .png"),
        ("+1\t-1\t0.6\n", [], "pip install matplotlib"),
    ],
)
def test_refusals(tmp_path, capsys, monkeypatch, content, flags, message):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    (tmp_path / "result.txt").write_text(content)
    assert run(knock79_curve, tmp_path, *flags) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "curve.png").exists()
