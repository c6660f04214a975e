"""Steps 73 and 73b: their maths against finite differences and scikit-learn, and their behaviour on odd corpora."""

import functools
import os
import random
import subprocess

import made_up
import numpy as np
import pytest
import scipy.special
from made_up import DESCENT, NBPLUS, accuracy, dense, featurised, reviews, trained, weights_by_name
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from steps import ROOT, command, knock, refusal

import knock72_features
import knock73_train as train
import knock73b_dotprodnb as dotprod
from knocklib.formats import corpus, model
from knocklib.formats.tasks import Task
from knocklib.training import batches, bayes, cache, training_set
from knocklib.training.design import design
from knocklib.training.rows import rows_of

TWO, THREE = ("-1", "+1"), ("a", "b", "c")
WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)
SCRIPTS = [__import__(path.stem) for path in sorted(ROOT.glob("knock7*.py"))]


@pytest.mark.parametrize(
    ("script", "name"),
    [(script, name) for script in SCRIPTS for name in ("sigmoid", "softmax") if name in vars(script)],
)
def test_every_copy_of_the_maths_gives_the_same_values(script, name):
    z = np.array([[-1000.0, -1001.0, -999.5], [0.0, 1e-9, -3.0], [40.0, 800.0, -40.0]])
    expected = scipy.special.expit(z) if name == "sigmoid" else scipy.special.softmax(z, axis=1)
    np.testing.assert_allclose(getattr(script, name)(z), expected, rtol=1e-14, atol=1e-300)


@pytest.mark.parametrize("script", [script for script in SCRIPTS if "class_probabilities" in vars(script)])
def test_every_copy_turns_scores_into_the_same_probabilities(script):
    z = np.array([[0.0, 2.0, -1.0], [0.0, -700.0, 3.0]])
    two = script.class_probabilities(z[:, 1:2], Task.TWO_CLASSES)
    np.testing.assert_allclose(two, scipy.special.softmax(z[:, :2], axis=1))
    np.testing.assert_allclose(script.class_probabilities(z, Task.MANY_CLASSES), scipy.special.softmax(z, axis=1))
    np.testing.assert_allclose(script.class_probabilities(z, Task.SEVERAL_LABELS), scipy.special.expit(z))


def slope(cost, values):
    result = np.zeros_like(values)
    for index in np.ndindex(values.shape):
        costs = []
        for shift in (1e-6, -2e-6, 1e-6):
            values[index] += shift
            costs.append(cost())
        result[index] = (costs[0] - costs[1]) / 2e-6
    return result


def rows_in(folder):
    data = cache.load(folder)
    return rows_of(data, data.matrix(counts=False), np.ones((len(data.y), 1)), seed=0)


@pytest.mark.parametrize("task", list(Task))
@pytest.mark.parametrize("is_plain", [True, False], ids=["the textbook's X", "an X with every part"])
def test_gradient_matches_finite_differences(tmp_path, task, is_plain):
    chance = np.random.default_rng(0)
    sparse = rows_in(featurised(tmp_path, reviews(12), *WORDS)).X
    m, k = len(sparse), 1 if task is Task.TWO_CLASSES else 3
    y = np.eye(k, dtype=bool)[chance.integers(k, size=m)] if task is Task.MANY_CLASSES else chance.random((m, k)) < 0.4
    cells = np.flatnonzero(chance.random(sparse.width * k) < 0.5)
    parts = {
        "cells": cells,
        "column_scale": chance.normal(size=len(cells)),
        "row_scale": chance.random((m, 1)),
        "bias_scale": 2.0,
        "evidence": chance.normal(size=(m, 2, k)),
        "evidence_scale": np.array([0.5, 1.5]),
        "dense": chance.normal(size=(m, 4)),
        "offset": chance.normal(size=(m, k)),
    }
    X = design(sparse, k, np.float64, **({} if is_plain else parts))
    theta, importance = chance.normal(size=X.shape[1]) / 3, chance.uniform(0.5, 2, (m, 1))
    expected = slope(lambda: train.cost(X, y, theta, task, importance), theta)
    np.testing.assert_allclose(train.gradient(X, y, theta, task, importance), expected, atol=1e-7)

    chosen = np.array([7, 2, 3])
    part, _, places = X.rows(chosen)
    np.testing.assert_allclose(part @ theta[places], (X @ theta)[chosen])


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_dotprodnb_gradient_matches_finite_differences(tmp_path, classes):
    data = cache.load(featurised(tmp_path, reviews(24, classes), *WORDS))
    X = data.matrix(counts=False)
    r, w = dotprod.log_ratios(X, data.y, len(classes)), np.random.default_rng(0).normal(size=X.width)
    loss, found = dotprod.cost_and_gradient(w, r, X, data.y)
    outputs = scipy.special.softmax(dense(X) @ ((w[:, None] + 0.4) * r / 10), axis=1)
    assert loss == pytest.approx(np.abs(outputs - np.eye(len(classes))[data.y]).mean())
    np.testing.assert_allclose(found, slope(lambda: dotprod.cost_and_gradient(w, r, X, data.y)[0], w), atol=1e-8)


def test_the_batches_share_out_the_whole_penalty(tmp_path):
    rows = rows_in(featurised(tmp_path, reviews(50), *WORDS))
    total = np.zeros(1 + rows.X.width)
    for batch in batches.passes(design(rows.X, 1, np.float64), rows, size=7, iterations=1, c=0.25):
        total[batch.places] += batch.penalty * len(batch.y)
    np.testing.assert_allclose(total, [0] + [4] * rows.X.width)


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_evidence_is_what_naive_bayes_says_without_the_text(tmp_path, classes):
    flags = ["--recipe", "fast", "--ngrams", 2, "--min-count", 2]
    rows = rows_in(featurised(tmp_path, reviews(30, classes), *flags))
    X, counts = dense(rows.X), bayes.counted(rows, 1 / rows.copies)
    is_word, share = rows.is_of_kind("single words"), counts.shares[rows.kind]
    ratio = functools.partial(train.smoothed_ratio, smoothing=0.5)
    evidence = bayes.Witnesses(counts, ratio, train.purity, np.empty((0, rows.y.shape[1]))).evidence()
    for i in range(30):
        others = np.arange(30) != i
        inside, outside = X[others].T @ rows.y[others], X[others].T @ ~rows.y[others]
        held = X[i] * (X[others].sum(axis=0) >= 2)
        ratios, purities = ratio(inside, outside, share), train.purity(inside, outside, share)
        expected = [(held * is_word) @ ratios, (held * ~is_word) @ ratios, (held * is_word) @ purities]
        np.testing.assert_allclose(evidence[i], expected, atol=1e-4)


@pytest.mark.parametrize(("name", "classes"), [("logistic", TWO), ("logistic", THREE), ("nbsvm", TWO)])
def test_converged_weights_agree_with_scikit_learn(tmp_path, classes, name):
    data = cache.load(featurised(tmp_path, reviews(60, classes), *WORDS))
    X, r = dense(data.X), 1.0
    if name == "nbsvm":
        X = X > 0
        p, q = 1 + X[data.y == 1].sum(axis=0), 1 + X[data.y == 0].sum(axis=0)
        r = np.log((p / p.sum()) / (q / q.sum()))
    peer = LogisticRegression(tol=1e-10, max_iter=10_000, class_weight={0: 2.0})
    peer.fit(X * r, data.y, sample_weight=0.5)  # the same as C=0.5, which scikit-learn deprecates
    flags = ["--steps", "adagrad", "--learning-rate", 0.5, "--iterations", 1500, "--batch-size", 60, "--no-calibrate"]
    flags += ["--class-weight", f"{classes[0]}=2"] if classes == THREE else ["--class-weight=-1=2"]
    theta = trained(tmp_path, "--model", name, "--c", 0.5, *flags, *["--beta", 1] * (name == "nbsvm")).theta
    theta = theta.reshape(len(theta), -1)
    np.testing.assert_allclose(theta[1:], (peer.coef_ * r).T, atol=1e-3)
    np.testing.assert_allclose(theta[0] - theta[0].mean() * (classes == THREE), peer.intercept_, atol=1e-3)


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_naive_bayes_agrees_with_scikit_learn(tmp_path, classes):
    rows = reviews(50, classes)[1:]
    data = cache.load(featurised(tmp_path, rows, *WORDS))
    scores = trained(tmp_path, "--model", "nb").scores([text.encode() for _, text in rows])
    expected = MultinomialNB().fit(dense(data.X) > 0, data.y).predict_joint_log_proba(dense(data.X) > 0)
    np.testing.assert_allclose(scores, np.diff(expected) if classes == TWO else expected)


def test_beta_mixes_the_weights_with_their_mean_size(tmp_path):
    r = train.log_count_ratios(rows_in(featurised(tmp_path, reviews(), *WORDS)))[:, 0]
    whole, none, mixed = (trained(tmp_path, "--model", "nbsvm", *DESCENT, "--beta", b).theta[1:] for b in (1, 0, 0.25))
    np.testing.assert_allclose(none, r * (none @ r / (r @ r)), atol=1e-6)
    np.testing.assert_allclose(mixed, 0.25 * whole + 0.75 * none, atol=1e-6)
    assert not np.allclose(whole, none)


@pytest.mark.parametrize("classes", [TWO, THREE])
@pytest.mark.parametrize("name", ["nbplus", "nbsvm", "logistic", "nb", "dotprodnb"])
def test_each_model_learns_whatever_the_order_of_the_rows(tmp_path, classes, name):
    rows, found = reviews(150, classes), []
    for folder, ordered in [(tmp_path / "mixed", rows), (tmp_path / "sorted", sorted(rows, reverse=True))]:
        featurised(folder, ordered)
        if name == "dotprodnb":
            assert made_up.run(dotprod, folder, "--epochs", 3, "--learning-rate", 0.02) == 0
        else:
            trained(folder, "--model", name, *DESCENT * (name != "nb"))
        found.append(model.read(folder / "theta.npy"))
    assert (tmp_path / "mixed/features.txt").read_bytes() == (tmp_path / "sorted/features.txt").read_bytes()
    np.testing.assert_allclose(found[0].theta, found[1].theta, atol=1e-5)
    assert accuracy(found[0], reviews(90, classes, seed=1)) > 0.8


@pytest.mark.parametrize(("step", "flags"), [(73, NBPLUS), (73, ("--model", "nbsvm")), ("73b", ("--epochs", 1))])
def test_theta_has_the_same_bytes_whatever_the_hash_seed_threads_or_cache(tmp_path, step, flags):
    made_up.write(tmp_path / "sentiment.txt", reviews(200, THREE))
    written = []
    for count in (1, 2):
        env = {**os.environ, "PYTHONHASHSEED": str(count), "OPENBLAS_NUM_THREADS": str(count)}
        pin = (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if count == 1 else None
        for arguments in (command(72, "--recipe", "best"), command(step, *flags)):
            pin = pin if hasattr(os, "sched_setaffinity") else None
            subprocess.run([*arguments, "--dir", tmp_path], env=env, preexec_fn=pin, check=True, capture_output=True)
            if count == 2:
                (tmp_path / cache.CACHE).unlink()
        written.append((tmp_path / "theta.npy").read_bytes())
    assert written[0] == written[1]


@pytest.mark.parametrize("change", [("--learning-rate", 0.07), ("--iterations", 5), ("--c", 1), ("--seed", 77)])
def test_a_changed_parameter_changes_the_weights(tmp_path, change):
    featurised(tmp_path, reviews())
    assert not np.array_equal(trained(tmp_path, *NBPLUS).theta, trained(tmp_path, *NBPLUS, *change).theta)


@pytest.mark.parametrize("classes", [TWO, THREE])
@pytest.mark.parametrize("steps", ["fixed", "adagrad"])
@pytest.mark.parametrize("rate", [1e6, 1e300])
def test_huge_steps_are_reported_in_words(tmp_path, classes, steps, rate):
    rows = reviews(60, classes)
    featurised(tmp_path, rows + [(classes[0], text) for _, text in rows], *WORDS)
    before = trained(tmp_path, *NBPLUS).theta
    flags = ["--model", "logistic", "--steps", steps, "--iterations", 5, "--learning-rate", rate]
    done = knock(73, "--dir", tmp_path, *flags, status=0 if rate == 1e6 else 2)
    assert "the cost rose" in done.stderr
    assert "nan" not in done.stdout
    assert "Warning" not in done.stderr
    assert np.array_equal(np.load(tmp_path / "theta.npy"), before) == (rate != 1e6)
    assert 0 <= float(knock(74, "--dir", tmp_path, "w1 c0x1").stdout.split()[1]) <= 1


@pytest.mark.parametrize(
    "rows",
    [reviews(20), [(label, f"always {text}") for label, text in reviews(60)], reviews(60) * 2],
    ids=["20 rows", "one word in every text", "every row twice"],
)
def test_nbplus_copes_with(tmp_path, rows):
    assert accuracy(trained(featurised(tmp_path, rows), *NBPLUS), reviews(100, seed=1)) > 0.7


def test_copies_in_another_case_or_with_other_marks_are_counted_once(tmp_path):
    rows = [line.split(" ", 1) for line in (ROOT / "knocklib/sample.txt").read_text("utf-8").splitlines()[:30]]
    loud = [(label, f"{text.upper()}!") for label, text in rows]
    assert rows_in(featurised(tmp_path, rows + loud)).copies.tolist() == [2] * 60


def test_features_that_no_text_holds(tmp_path):
    (featurised(tmp_path, reviews()) / "features.txt").write_text("Good\nBad\n")
    assert "knock72" in refusal(73, "--dir", tmp_path)


def test_class_weights_win_back_a_rare_class(tmp_path):
    featurised(tmp_path, reviews(100, ("ok", "spam"), shares=0.98))
    fresh = reviews(200, ("ok", "spam"), seed=1)
    plain, balanced = trained(tmp_path, *NBPLUS), trained(tmp_path, *NBPLUS, "--class-weight", "balanced")
    assert accuracy(plain, fresh[::2]) > 0.95
    assert accuracy(balanced, fresh[1::2]) > accuracy(plain, fresh[1::2])
    assert "spam" in refusal(73, "--dir", tmp_path, "--class-weight", "ham=2")


def test_calibration_tempers_a_model_that_learnt_noise(tmp_path):
    chance = random.Random(0)
    rows = [(chance.choice(THREE), text) for _, text in reviews(600)]
    featurised(tmp_path, rows)
    raw, tempered = (trained(tmp_path, *NBPLUS, flag).theta for flag in ("--no-calibrate", "--calibrate"))
    factor = np.abs(tempered[1:]).sum() / np.abs(raw[1:]).sum()
    np.testing.assert_allclose(tempered[1:], factor * raw[1:])
    assert factor < 0.6


def test_deleted_and_swapped_features(tmp_path):
    before = weights_by_name(trained(featurised(tmp_path, reviews()), *NBPLUS))
    path = tmp_path / "features.txt"
    lines = path.read_text().split("\n")[:-1]
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join(reversed(lines)).encode())
    assert weights_by_name(trained(tmp_path, *NBPLUS)) == pytest.approx(before, abs=1e-4)
    kept = [line for line in lines if line not in ("c0x1", "w3")]
    path.write_text("\n".join([*kept, "never seen", ""]))
    assert trained(tmp_path, *NBPLUS).features.vocabulary.names() == [*kept, "never seen"]


@pytest.mark.parametrize(
    "flags", [("--model", "nb", "--learning-rate", 0.123), ("--model", "logistic", "--beta", 0.123)]
)
def test_a_flag_that_would_be_ignored_is_an_error(tmp_path, flags):
    assert flags[2] in refusal(73, "--dir", featurised(tmp_path, reviews()), *flags)


def test_too_many_weights_are_refused(tmp_path, monkeypatch, capsys):
    featurised(tmp_path, reviews())
    monkeypatch.setattr(training_set, "MAX_WEIGHTS", 100)
    assert made_up.run(train, tmp_path) == 2
    assert "--max-features 50" in capsys.readouterr().err
    monkeypatch.setattr(corpus, "MAX_SCORES", 100)
    assert made_up.run(knock72_features, tmp_path) == 2
    assert "120 rows x 2 labels" in capsys.readouterr().err


def test_dotprodnb_reports_each_epoch(tmp_path):
    featurised(tmp_path, reviews())
    fresh = reviews(50, seed=1)
    lines = knock("73b", made_up.write(tmp_path / "test.txt", fresh), "--dir", tmp_path, "--epochs", 2).stdout
    assert lines.count("loss") == lines.count("held-out accuracy") == 2
    assert float(lines.split()[-1]) == pytest.approx(accuracy(model.read(tmp_path / "theta.npy"), fresh), abs=1e-4)


def test_a_model_that_was_put_in_the_folder_is_kept_and_the_steps_own_is_not(tmp_path):
    other = trained(featurised(tmp_path, reviews()), "--model", "nb")
    trained(tmp_path, *NBPLUS)
    assert not list(tmp_path.glob("*.edited*"))
    model.write(tmp_path / "theta.npy", other)
    trained(tmp_path, *NBPLUS)
    assert np.array_equal(np.load(tmp_path / "theta.edited.npy"), other.theta)
