"""Several labels a text, in steps 74 to 79."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest
import scipy.special
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from made_up import featurised, run, trained, write
from sklearn import metrics as sk

import knock74_predict
import knock75_weights
import knock76_label
import knock77_score
import knock78_crossval
import knock79_curve
from knocklib.formats import corpus, model, results
from knocklib.formats.results import Origin, Results
from knocklib.formats.tasks import Task
from knocklib.scoring import folds, metrics, report, significance

LABELS = ["anger", "joy", "so so"]
THRESHOLDS = (0.3, 0.5, 0.7)


def tagged(count, seed=0):
    """Texts with a word for most of their labels, and now and then for one that they lack."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        own = [k for k in range(3) if chance.random() < 0.35]
        words = [f"c{k}x{chance.randrange(3)}" for k in range(3) if chance.random() < (0.9 if k in own else 0.1)]
        rows.append(([LABELS[k] for k in own], " ".join(words + [f"w{chance.randrange(60)}" for _ in range(5)])))
    return rows


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = featurised(tmp_path_factory.mktemp("tagger"), tagged(300), "--recipe", "fast")
    return replace(trained(folder), thresholds=THRESHOLDS)


@pytest.fixture
def said(tagger, tmp_path, capsys):
    model.write(tmp_path / "theta.npy", tagger)
    write(tmp_path / "test.txt", tagged(80, seed=1))

    def output(script, *args, status=0):
        capsys.readouterr()
        assert run(script, tmp_path, *args) == status
        return capsys.readouterr().out

    return output


@pytest.fixture
def expected(tagger):
    """The test rows' true labels and probabilities, as scikit-learn takes them."""
    rows = tagged(80, seed=1)
    true = np.array([[label in own for label in LABELS] for own, _ in rows])
    return true, scipy.special.expit(tagger.scores([text.encode() for _, text in rows]))


@st.composite
def outcomes(draw):
    shape = draw(st.integers(1, 12)), draw(st.integers(2, 5))
    true, predicted = draw(arrays(bool, shape)), draw(arrays(bool, shape))
    probability = draw(arrays(float, shape, elements=st.floats(0, 1)))
    return Results(Task.SEVERAL_LABELS, ["a", "b\tc", '"', "[]", "é"][: shape[1]], true, predicted, probability)


@given(outcomes())
def test_scores_agree_with_scikit_learn(found):
    scores, pair = metrics.summary(found), (found.true, found.predicted)
    present = np.flatnonzero((found.true | found.predicted).any(axis=0)).tolist()
    for mean, scope in [("micro", None), ("macro", present or None)]:
        theirs = sk.precision_recall_fscore_support(*pair, average=mean, labels=scope, zero_division=0)[:3]
        assert [scores[f"{mean}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(theirs)
    each = np.transpose(sk.precision_recall_fscore_support(*pair, average=None, zero_division=0)).tolist()
    assert [list(one.values()) for one in scores["classes"].values()] == [pytest.approx(each[k]) for k in present]
    assert scores["accuracy"] == pytest.approx(sk.accuracy_score(*pair))
    assert f"{scores['micro_f1']:.6f}" in report.as_text(scores, found.task)


@given(outcomes())
def test_results_survive_their_files(tmp_path, found):
    results.write(tmp_path, found, Origin(found.labels, results.TEST, 0, tmp_path / "gone", "", tmp_path / "gone", ""))
    again = results.read(tmp_path / "result.txt")
    for name in ("labels", "true", "predicted", "probability"):
        assert np.array_equal(getattr(again, name), getattr(found, name))
    (tmp_path / "result.json").rename(tmp_path / "elsewhere.json")
    alone = results.read(tmp_path / "result.txt")
    assert metrics.summary(alone)["macro_f1"] == pytest.approx(metrics.summary(found)["macro_f1"])


@pytest.mark.parametrize("line", ['[]\t["a"]\t[]', '[]\t["a"]\t[2]', "a\ta\t0.5", "[]\t[]", "[]\t[[]]\t[1]"])
def test_a_damaged_line_is_named(tmp_path, capsys, line):
    (tmp_path / "result.txt").write_text(f'\ufeff["a"]\t["a"]\t[0.5]\r\n\n{line}\n', "utf-8")
    assert run(knock77_score, tmp_path) == 2
    assert "result.txt, line 3:" in capsys.readouterr().err


@pytest.mark.parametrize("threshold", [None, 0.1])
def test_each_label_is_given_from_its_own_threshold(said, expected, tmp_path, threshold):
    flags, (true, chances) = ["--threshold", threshold] if threshold else [], expected
    is_given = chances >= (threshold or THRESHOLDS)
    said(knock76_label, tmp_path / "test.txt", *flags)
    lines = [line.split("\t") for line in (tmp_path / "result.txt").read_text().splitlines()]
    for line, own, given_here, row_chances in zip(lines, true, is_given, chances, strict=True):
        wanted = np.compress(own, LABELS).tolist(), np.compress(given_here, LABELS).tolist(), row_chances[given_here]
        assert list(map(json.loads, line)) == [*wanted[:2], pytest.approx(wanted[2])]
    texts = [text for _, text in tagged(80, seed=1)]
    assert said(knock74_predict, *flags, *texts).splitlines() == ["\t".join(line[1:]) for line in lines]
    scores = json.loads(said(knock77_score, "--json"))
    for mean in ("micro", "macro"):
        assert scores[f"{mean}_f1"] == pytest.approx(sk.f1_score(true, is_given, average=mean))


def test_each_label_given_is_explained(said):
    both, none = map(json.loads, said(knock74_predict, "--json", "--explain", "c0x1 c0x2 c1x1 c1x2", "w1").splitlines())
    assert both["labels"] == [why["score_of"] for why in both["explanations"]] == ["anger", "joy"]
    assert (none["labels"], len(none["explanations"])) == ([], 1)
    for why, chance in zip(both["explanations"], both["probabilities"], strict=True):
        assert scipy.special.expit(why["bias"] + sum(why["features"].values())) == pytest.approx(chance)
    top = json.loads(said(knock74_predict, "--json", "--explain", "--top", 3, "c2x1 c2x2"))
    assert [why["score_of"] for why in top["explanations"]] == [one["label"] for one in top["top"]]


def test_a_label_that_training_never_saw_is_missed(said, tmp_path):
    said(knock76_label, write(tmp_path / "test.txt", [(["JOY", "awe"], "c1x1 c1x2"), (["anger"], "c0x1 c0x2")]))
    scores = json.loads(said(knock77_score, "--json", "--mistakes", 5, "--positive", "awe"))
    assert (scores["micro_precision"], scores["micro_recall"], scores["recall"]) == (1, 2 / 3, 0)
    assert [(one["true"], one["predicted"]) for one in scores["mistakes"]] == [(["joy", "awe"], ["joy"])]
    assert '["joy", "awe"]' in said(knock77_score, "--mistakes", 1)


def test_curves_by_label_agree_with_scikit_learn(said, expected, tmp_path):
    said(knock76_label, tmp_path / "test.txt")
    out, (true, chances) = said(knock79_curve), expected
    assert f"{sk.average_precision_score(true, chances, average='micro'):.6f} for all labels together" in out
    for label, area in zip(LABELS, sk.average_precision_score(true, chances, average=None), strict=True):
        assert re.search(f"^{label} +{area:.4f}", out, re.MULTILINE)
    threshold = re.search(r"--threshold (\S+)", said(knock79_curve, "--positive", "joy", "--recall", 0.99))[1]
    assert sk.recall_score(true[:, 1], chances[:, 1] >= float(threshold)) == 1


def test_weights_by_label(said, tagger, tmp_path):
    for k, part in enumerate(said(knock75_weights, "--top", 1).split("\n\n")):
        assert f"heaviest for {LABELS[k]}\n{tagger.weights[1:, k].max():+.4f}  " in part and f"c{k}x" in part
    others = {
        "the models are the same": replace(
            tagger, labels=LABELS[::-1], theta=tagger.theta[:, ::-1], thresholds=THRESHOLDS[::-1]
        ),
        "threshold of joy  0.5 -> 0.0": replace(tagger, thresholds=(0.3, 0.0, 0.7)),
        "the old model is better by more than chance": replace(tagger, theta=tagger.theta + 9),
    }
    for verdict, other in others.items():
        model.write(tmp_path / "new.npy", other)
        paths = [tmp_path / name for name in ("theta.npy", "new.npy", "test.txt")]
        assert verdict in said(knock75_weights, "--diff", *paths, status=int("same" not in verdict))


@pytest.mark.parametrize("extra_errors", [0.0, 0.01, 0.02])
def test_the_paired_test_agrees_with_swapping_rows_at_random(extra_errors):
    chance = np.random.default_rng(0)
    true = chance.random((400, 4)) < 0.3
    answers = [true ^ (chance.random(true.shape) < 0.15 + extra) for extra in (0, extra_errors)]
    pair = [Results(Task.SEVERAL_LABELS, list("abcd"), true, one, 1.0 * one) for one in answers]

    def gap(is_swapped):
        one, other = (np.where(is_swapped[:, None], *order) for order in (answers, answers[::-1]))
        return abs(np.diff([2 * (true & part).sum() / (true.sum() + part.sum()) for part in (one, other)])[0])

    gaps = np.array([gap(chance.random(400) < 0.5) for _ in range(1500)])
    assert significance.p_value(*pair) == pytest.approx(np.mean(gaps >= gap(np.zeros(400, bool))), abs=0.03)


@given(arrays(bool, st.tuples(st.integers(5, 40), st.integers(1, 4))), st.integers(2, 5), st.integers(0, 9))
def test_the_rarest_label_is_spread_evenly_and_no_fold_is_empty(y, count, seed):
    assume(y.any())
    fold_of_row = folds.stratified(Task.SEVERAL_LABELS, y, np.arange(len(y)), count, seed)
    rarest = y[:, np.where(y.any(axis=0), y.sum(axis=0), len(y) + 1).argmin()]
    assert np.ptp(np.bincount(fold_of_row[rarest], minlength=count)) <= 1 and set(fold_of_row) == set(range(count))


def test_rare_labels_that_overlap_reach_every_fold():
    y = np.random.default_rng(0).random((600, 40)) < np.geomspace(0.012, 0.3, 40)
    fold_of_row = folds.stratified(Task.SEVERAL_LABELS, y, np.arange(600), 5, 0)
    counts = np.array([y[fold_of_row == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts, axis=0)[np.argsort(y.sum(axis=0))[:10]].max() <= 1


def test_cross_validation(tmp_path, capsys):
    rows = [*tagged(200), (["awe"], "a label that one fold never meets")]
    trained(featurised(tmp_path, rows, "--recipe", "fast"))
    capsys.readouterr()
    assert run(knock78_crossval, tmp_path, "--folds", 2, "--json") == 0
    out, err = capsys.readouterr()
    assert 0.6 < json.loads(out)["micro_f1"] < 0.95 and '"awe" (1)' in err
    found = results.read(tmp_path / "result.txt")
    assert np.array_equal(found.true, corpus.read(tmp_path / "sentiment.txt").y)
    assert metrics.summary(found)["macro_f1"] == json.loads(out)["macro_f1"]
