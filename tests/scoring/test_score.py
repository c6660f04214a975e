"""Step 77, the reader of result.txt, and the metrics."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import NBPLUS, featurised, reviews, run, trained, write
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import knock76_label
import knock77_score
from knocklib.formats import labels, result_lines, results
from knocklib.formats.results import NO_ANSWER, Origin, Results
from knocklib.formats.tasks import Task
from knocklib.scoring import metrics, report

CLEAN = "+1\t+1\t0.9\n-1\t+1\t0.75\n-1\t-1\t0.5\n"


@st.composite
def outcomes(draw):
    classes = draw(st.integers(2, 6))
    row = st.tuples(st.integers(0, classes - 1), st.integers(-(classes > 2), classes - 1), st.floats(0, 1))
    columns = map(np.array, zip(*draw(st.lists(row, min_size=1, max_size=30)), strict=True))
    return Results(Task.of_classes(classes), list("abcdef"[:classes]), *columns, 1 if classes == 2 else None)


def scored(folder, capsys, *args):
    capsys.readouterr()
    assert run(knock77_score, folder, "--json", *args) == 0
    out, err = capsys.readouterr()
    return json.loads(out, parse_constant=pytest.fail), err


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(outcomes())
def test_metrics_agree_with_scikit_learn(found):
    scores, pair = metrics.summary(found), (found.true, found.predicted)
    present = sorted({*found.true, *found.predicted} - {NO_ANSWER})
    scope = {"average": "binary"} if found.positive else {"average": "macro", "labels": present}
    expected = sk.precision_recall_fscore_support(*pair, zero_division=0, **scope)[:3]
    assert [scores["precision"], scores["recall"], scores["f1"]] == pytest.approx(expected)
    assert scores["accuracy"] == pytest.approx(sk.accuracy_score(*pair))
    assert scores["baseline"] == max(np.mean(found.true == c) for c in present)
    names = [found.labels[c] for c in present]
    each = np.transpose(sk.precision_recall_fscore_support(*pair, average=None, zero_division=0, labels=present))
    assert np.allclose([list(scores["classes"][name].values()) for name in names], each)
    matrix = [[scores["confusion"].get(true, {}).get(predicted, 0) for predicted in names] for true in names]
    assert matrix == sk.confusion_matrix(*pair, labels=present).tolist()
    assert f"{sk.accuracy_score(*pair):.6f}" in report.as_text(scores, found.task)


@given(outcomes().filter(lambda found: (found.predicted != NO_ANSWER).any()))
def test_calibration_agrees_with_scikit_learn(found):
    is_answered = found.predicted != NO_ANSWER
    is_right, probability = found.is_right[is_answered], found.probability[is_answered]
    accuracy, mean = calibration_curve(
        is_right, probability, pos_label=True, n_bins=metrics.CALIBRATION_BINS, strategy="uniform"
    )
    bins = metrics.calibration(found)
    assert np.allclose([bins.accuracy, bins.probability], [accuracy, mean])
    assert bins.error == pytest.approx(np.average(abs(accuracy - mean), weights=bins.rows))


@given(st.integers(0, 500), st.integers(1, 500))
def test_the_interval_is_wilsons(right, rows):
    expected = binomtest(min(right, rows), rows).proportion_ci(method="wilson")
    assert metrics.wilson_interval(min(right, rows), rows) == pytest.approx(tuple(expected), abs=1e-12)


@given(st.lists(st.text(min_size=1), min_size=2, max_size=4, unique_by=labels.class_of), st.floats(0, 1))
def test_any_label_survives_the_file(tmp_path, names, chance):
    count, elsewhere = len(names), tmp_path / "elsewhere"
    written = Results(Task.of_classes(count), names, np.arange(count), np.zeros(count, int), np.full(count, chance))
    results.write(tmp_path, written, Origin(names, results.TEST, 0, elsewhere, "", elsewhere, ""))
    found = results.read(tmp_path / "result.txt")
    assert (found.labels, found.true.tolist()) == (names, list(range(len(names))))
    assert (set(found.predicted), set(found.probability)) == ({0}, {chance})


@given(st.lists(st.sampled_from([b"\t", b"\n", b"\r", b"a", b"1", b"?", b'"', b"\xff", b"a\tb\t1\n"])).map(b"".join))
def test_any_bytes_give_scores_or_one_line(tmp_path, capsys, content):
    (tmp_path / "result.txt").write_bytes(content)
    status = run(knock77_score, tmp_path)
    out, err = capsys.readouterr()
    assert (status, "accuracy" in out, "knock76_label.py" in err) in [(0, True, False), (2, False, True)]


@pytest.mark.parametrize(
    "content",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\n \n" + CLEAN.strip()]
    + [CLEAN.replace("\t+1", "\t1")],
)
def test_a_bare_file_however_it_was_saved(tmp_path, capsys, content):
    (tmp_path / "result.txt").write_bytes(content.encode())
    scores, _ = scored(tmp_path, capsys)
    assert (scores["positive"], scores["precision"], scores["recall"], scores["rows"]) == ("+1", 0.5, 1, 3)


@pytest.mark.parametrize("line", ["+1\t+1", "+1\t+1\tnan", "+1\t+1\t1.5", "\t+1\t1", '"a\t+1\t1', "1\t1\n1\t1\t1\t1"])
def test_a_damaged_line_is_named(tmp_path, capsys, monkeypatch, line):
    monkeypatch.setattr(result_lines, "BLOCK_BYTES", 20)
    (tmp_path / "result.txt").write_text(CLEAN * 3 + "\n" + line + "\n" + CLEAN)
    assert run(knock77_score, tmp_path) == 2
    assert "result.txt, line 11:" in capsys.readouterr().err


def test_a_missing_file_names_the_step(tmp_path, capsys):
    assert run(knock77_score, tmp_path / "nowhere") == 2
    assert "is missing; run knock76_label.py" in capsys.readouterr().err


@pytest.fixture
def labelled(tmp_path):
    trained(featurised(tmp_path, reviews()), *NBPLUS)
    assert run(knock76_label, tmp_path) == 0
    return tmp_path


def test_training_rows_are_called_so(labelled, capsys):
    scores, err = scored(labelled, capsys)
    assert scores["kind"] == "training" and "training rows" in err


@pytest.mark.parametrize(("name", "content"), [("result.txt", CLEAN), ("result.json", "{"), ("result.json", "[]")])
def test_a_description_that_does_not_fit_is_ignored(labelled, capsys, name, content):
    (labelled / name).write_text(content)
    scores, err = scored(labelled, capsys)
    assert scores["kind"] is None and "does not describe" in err


def test_mistakes_come_with_their_texts_until_the_file_changes(labelled, capsys):
    test = labelled / "test.txt"
    test.write_text("+1 c1x1 c1x2\n\n+1 c0x1\n+1 c0x1 c0x2 c0x3 c0x4 \x1b[2J\n")
    assert run(knock76_label, labelled, test) == 0
    mistakes = scored(labelled, capsys, "--mistakes", 5)[0]["mistakes"]
    assert [(one["line"], one["text"][:9]) for one in mistakes] == [(4, "c0x1 c0x2"), (3, "c0x1")]
    assert run(knock77_score, labelled, "--mistakes", 1) == 0
    assert capsys.readouterr().out.endswith("c0x4 \\x1b[2J\n")
    test.write_text("+1 a\n+1 b\n+1 c\n")
    scores, err = scored(labelled, capsys, "--mistakes", 1)
    assert scores["mistakes"][0]["text"] is None and "has changed" in err


def test_an_unseen_label_is_wrong_and_keeps_the_positive_class(labelled, capsys):
    test = write(labelled / "test.txt", [("+1", "c1x1 c1x2"), ("-1", "c0x1 c0x2"), ("0", "c1x3 c1x4")])
    assert run(knock76_label, labelled, test) == 0
    scores, _ = scored(labelled, capsys)
    assert (scores["accuracy"], scores["positive"], scores["precision"]) == (2 / 3, "+1", 0.5)


def test_no_answer_is_wrong_and_is_no_class(tmp_path, capsys):
    (tmp_path / "result.txt").write_text("a\ta\t0.9\nb\t?\t0.4\nc\tc\t0.8\n")
    scores, _ = scored(tmp_path, capsys)
    assert (scores["accuracy"], scores["unanswered"], list(scores["classes"])) == (2 / 3, 1, ["a", "b", "c"])


def test_a_rare_class_shows_beside_the_baseline(tmp_path, capsys):
    (tmp_path / "result.txt").write_text("ok\tok\t0.9\n" * 98 + "spam\tok\t0.9\n" * 2)
    scores, _ = scored(tmp_path, capsys)
    assert (scores["accuracy"], scores["baseline"], scores["recall"]) == (0.98, 0.98, 0)


def test_77_classes_fit_a_screens_width(tmp_path, capsys):
    pairs = [(c, c) for c in range(77)] + [(c, c // 2) for c in range(77)] + [(70, 3)] * 9
    (tmp_path / "result.txt").write_text("".join(f"topic {a}\ttopic {b}\t0.5\n" for a, b in pairs))
    assert run(knock77_score, tmp_path) == 0
    out = capsys.readouterr().out
    assert max(map(len, out.split("\n"))) <= 80 and "9  topic 70  topic 3" in out


def test_tables_line_up_in_chinese():
    assert report.table([["好评", "1"], ["bad", "22"]], "<>") == "好评   1\nbad   22"


def test_the_tutorials_published_scores(corpora, tmp_path, capsys):
    scores, _ = scored(tmp_path, capsys, corpora / "tutorial" / "result.txt")
    assert [round(scores[name], 6) for name in ("accuracy", "precision", "recall")] == [0.866066, 0.867583, 0.864003]
