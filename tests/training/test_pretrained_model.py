"""Recipe `pretrained` from step 73 on, with a stand-in for the encoder."""

import json
import pickle

import made_up
import numpy as np
import pytest
import stand_in
from sklearn.linear_model import LogisticRegression
from steps import knock

import knock73_train
import knock74_predict
import knock75_weights
import knock76_label
import knock78_crossval
from knocklib.base.messages import KnockError
from knocklib.formats import model
from knocklib.training import cache, encoded
from knocklib.training.rows import rows_of
from sentiment_knocks import TextClassifier

RECIPE = ("--recipe", "pretrained")
CLASSES = [("-1", "+1"), ("a", "b", "c", "d")]


@pytest.fixture(autouse=True)
def network(monkeypatch):
    yield from stand_in.installed(monkeypatch)


def trained(folder, rows, *args):
    return made_up.trained(made_up.featurised(folder, rows, *RECIPE), *args)


def in_other_words(rows):
    """Only the encoder knows these to mean the same."""
    return [(label, text.replace("x", "xx")) for label, text in rows]


@pytest.mark.parametrize("classes", CLASSES)
def test_the_vectors_model_is_scikit_learns(classes, tmp_path):
    data = cache.load(made_up.featurised(tmp_path, made_up.reviews(300, classes), *RECIPE))
    theta = knock73_train.on_vectors(rows_of(data, data.X, data.row_weights(()), 0))
    centred = data.vectors - data.vectors.mean(axis=0, dtype=float)
    columns = centred / np.sqrt(centred.var(axis=0).sum())
    expected = LogisticRegression().fit(columns, data.y, sample_weight=len(classes) ** 0.5).decision_function(columns)
    found = encoded.scores(data.vectors, theta).reshape(expected.shape)
    if len(classes) > 2:
        found -= found.mean(axis=1, keepdims=True)
    assert np.abs(found - expected).mean() < 0.05 * np.abs(expected).mean()


def test_whitening_inverts_the_spread_within_classes():
    chance = np.random.default_rng(0)
    classes = np.arange(300) % 7
    centred = chance.normal(size=(300, 6)) @ chance.normal(size=(6, 6)) + chance.normal(size=(7, 6))[classes]
    centred -= centred.mean(axis=0)
    within = np.vstack([centred[classes == c] - centred[classes == c].mean(axis=0) for c in range(7)])
    covariance = np.cov(within.T, bias=True) / centred.var(axis=0).sum() + np.eye(6) / 6
    mixing = encoded.whitening(centred.astype(np.float32), classes)
    np.testing.assert_allclose(mixing @ mixing.T, np.linalg.inv(covariance), atol=1e-4)


@pytest.mark.parametrize("classes", [*CLASSES, [f"topic{k}" for k in range(encoded.WHITENED_FROM_CLASSES)]])
def test_a_few_rows_teach_words_that_were_never_seen(classes, tmp_path):
    rows = made_up.reviews(10 * len(classes), classes)
    new = [(label, f"c{k}xnew") for k, label in enumerate(classes)]
    found = trained(tmp_path, rows)
    assert made_up.accuracy(found, new) == 1
    assert len(found.theta) == 1 + len((tmp_path / "features.txt").read_text().splitlines())


def test_the_words_take_over_from_an_encoder_that_cannot_read_the_texts(tmp_path):
    def unreadable(rows):
        return [(label, text.replace("c", "xc")) for label, text in rows]  # it skips whatever follows an x

    rows, new = unreadable(made_up.reviews(400)), unreadable(made_up.reviews(200, seed=1))
    words_alone = made_up.trained(made_up.featurised(tmp_path / "words", rows))
    assert made_up.accuracy(trained(tmp_path, rows), new) >= made_up.accuracy(words_alone, new) - 0.01 > 0.9


@pytest.mark.parametrize("name", ["nb", "logistic", "nbsvm"])
def test_any_model_can_be_the_words(name, tmp_path):
    assert made_up.accuracy(trained(tmp_path, made_up.reviews(), "--model", name), made_up.reviews(seed=1)) > 0.9


def test_one_row_a_class_is_enough(tmp_path):
    rows = [("-1", "c0x1 w1"), ("+1", "c1x1 w1")]
    assert made_up.accuracy(trained(tmp_path, rows), in_other_words(rows)) == 1


def test_step_73_needs_no_encoder_and_gives_the_same_bytes_for_any_threads_and_order(tmp_path):
    rows = made_up.reviews(200, CLASSES[1])
    first = trained(tmp_path, rows).theta
    written = (tmp_path / "theta.npy").read_bytes()
    said = knock(73, "--dir", tmp_path, env={"OPENBLAS_NUM_THREADS": "1", "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "torch" not in said and "huggingface" not in said
    assert (tmp_path / "theta.npy").read_bytes() == written
    np.testing.assert_allclose(trained(tmp_path, rows[::-1]).theta, first, atol=1e-4)


def test_step_73_leaves_new_rows_to_step_72(tmp_path, capsys):
    trained(tmp_path, made_up.reviews(40))
    made_up.write(tmp_path / "sentiment.txt", made_up.reviews(43))
    assert made_up.run(knock73_train, tmp_path) == 2
    assert "lacks the vectors of 3 texts; run knock72" in capsys.readouterr().err


def test_the_encoders_share_is_one_line_and_the_sum_of_its_weights(tmp_path, network, capsys):
    found, text = trained(tmp_path, made_up.reviews(300)), "c1x2 w3"
    capsys.readouterr()
    assert made_up.run(knock74_predict, tmp_path, "--explain", "--json", text) == 0
    why = json.loads(capsys.readouterr().out)
    assert why["features"]["(encoder)"] == pytest.approx(
        network.vectors([text])[0] @ found.theta[-stand_in.SIZE :], 0.01
    )
    assert "c1x2" in why["features"] and not any(name.startswith("vector") for name in why["features"])
    assert why["bias"] + sum(why["features"].values()) == pytest.approx(why["score"])


def test_another_encoder_is_refused(tmp_path, network):
    found = trained(tmp_path, made_up.reviews())
    network.seed = 1
    network.in_a_new_process()
    with pytest.raises(KnockError, match="gives other vectors"):
        found.scores([b"c1x2"])


def test_labelling_and_cross_validation_encode_nothing_twice(tmp_path, network, monkeypatch):
    trained(tmp_path, made_up.reviews())
    made_up.write(tmp_path / "test.txt", made_up.reviews(10, seed=1))
    assert made_up.run(knock76_label, tmp_path, tmp_path / "test.txt") == 0
    network.in_a_new_process()
    network.stops_after = 0
    assert made_up.run(knock76_label, tmp_path, tmp_path / "test.txt") == 0
    assert made_up.run(knock78_crossval, tmp_path, "--folds", 2) == 0


def test_step_75_compares_the_weights_of_one_encoder_only(tmp_path, network, capsys):
    def compared(*names):
        made_up.run(knock75_weights, tmp_path, "--diff", *(tmp_path / name / "theta.npy" for name in names))
        return capsys.readouterr().out

    trained(tmp_path / "old", made_up.reviews())
    trained(tmp_path / "reseeded", made_up.reviews(), "--seed", 7)
    network.seed = 1
    trained(tmp_path / "other", made_up.reviews())
    assert "features added" not in compared("old", "reseeded")
    assert f"features added: {stand_in.SIZE}" in compared("old", "other")


def test_the_api_gives_the_scripts_model(tmp_path):
    rows = made_up.reviews()
    labels, texts = zip(*rows, strict=True)
    fitted = pickle.loads(pickle.dumps(TextClassifier(recipe="pretrained").fit(texts, labels)))
    fitted.save(tmp_path / "api.npy")
    np.testing.assert_array_equal(model.read(tmp_path / "api.npy").theta, trained(tmp_path, rows).theta)


def test_several_labels_a_text():
    chance = np.random.default_rng(0)
    has = chance.random((400, 3)) < 0.3
    texts = [" ".join(["so", *(f"c{k}x{row}" for k in np.flatnonzero(its))]) for row, its in enumerate(has)]
    fitted = TextClassifier(recipe="pretrained").fit(texts[:300], has[:300])
    assert np.mean(fitted.predict(texts[300:]) == has[300:]) > 0.95
