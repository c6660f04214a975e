"""Weights that were changed with np.load and np.save, and the tutorial's own."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import NBPLUS, TUTORIAL, TUTORIAL_FEATURES, featurised, reviews, run, trained

import knock72_features
import knock75_weights
import knock76_label
from knocklib.base.messages import KnockError
from knocklib.formats import bare_weights, freshness, model, results

TEXTS = [text.encode() for _, text in reviews(9, seed=1)]


def doubled(path, new_path):
    np.save(new_path, 2 * np.load(path))
    return new_path


@pytest.mark.parametrize("name", ["theta.npy", "edited.npy"])
@pytest.mark.parametrize("classes", [("spam", "ham"), ("a", "b", "c")])
def test_edited_weights_keep_their_labels_and_scaling(tmp_path, capsys, name, classes):
    whole = trained(featurised(tmp_path, reviews(classes=classes)), *NBPLUS)
    edited = freshness.read_model(tmp_path, doubled(tmp_path / "theta.npy", tmp_path / name))
    assert edited.labels == whole.labels and edited.scores(TEXTS) == pytest.approx(2 * whole.scores(TEXTS))
    assert run(knock76_label, tmp_path, "--theta", tmp_path / name) == 0
    assert results.read(tmp_path / "result.txt").origin.kind == results.TRAINING
    assert " due" not in capsys.readouterr().err


def test_any_edit_of_weights_alone_changes_the_fingerprint(tmp_path):
    theta, prints = np.zeros(5000), set()
    for row in (0, 1, 4999):
        theta[row] = 1
        np.save(tmp_path / "theta.npy", theta)
        prints.add(freshness.fingerprint(tmp_path / "theta.npy"))
    assert len(prints) == 3


def test_weights_that_two_models_would_read_differently(tmp_path):
    whole = trained(featurised(tmp_path, reviews()), *NBPLUS)
    bare_weights.write(tmp_path / "same.npy", replace(whole, settings={}))
    edited = doubled(tmp_path / "theta.npy", tmp_path / "edited.npy")
    assert bare_weights.read(edited).labels == whole.labels
    bare_weights.write(tmp_path / "other.npy", replace(whole, labels=["x", "y"]))
    with pytest.raises(KnockError, match="copy the right one of .* to edited.npy.json"):
        bare_weights.read(edited)
    shutil.copy(tmp_path / "other.npy.json", tmp_path / "edited.npy.json")
    assert bare_weights.read(edited).labels == ["x", "y"]


def test_weights_of_format_1_are_read_by_their_whole_model(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format1") / "best", tmp_path / "data")
    whole, texts = model.read(folder / "theta.npy"), [b"a good film", b"not bad at all"]
    edited = bare_weights.read(doubled(folder / "theta.npy", folder / "edited.npy"))
    assert edited.scores(texts) == pytest.approx(2 * whole.scores(texts))
    with pytest.raises(KnockError, match="no model of the features beside it is known"):
        bare_weights.read(doubled(folder / "theta.npy", folder / "theta.npy"))


def test_weights_are_not_read_by_other_features_of_the_same_number(tmp_path):
    flags = ("--recipe", "lecture", "--max-features", 20)
    trained(featurised(tmp_path, reviews(), *flags, "--ngrams", 1), "--model", "nb")
    doubled(tmp_path / "theta.npy", tmp_path / "theta.npy")
    assert run(knock72_features, tmp_path, *flags, "--ngrams", 2) == 0
    with pytest.raises(KnockError, match="run knock73_train.py"):
        bare_weights.read(tmp_path / "theta.npy")


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda theta: theta[1:], "has the shape"), (lambda theta: theta * np.nan, "damaged"), (str, "damaged")],
)
def test_weights_that_cannot_be(tmp_path, edit, message):
    np.save(tmp_path / "theta.npy", edit(trained(featurised(tmp_path, reviews()), "--model", "nb").theta))
    with pytest.raises(KnockError, match=message):
        bare_weights.read(tmp_path / "theta.npy")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_tutorials_files(tmp_path, encoding):
    (tmp_path / "features.txt").write_bytes("dull\ncliché\n".encode(encoding))
    (tmp_path / "stopwords.txt").write_text("the\n")
    np.save(tmp_path / "theta.npy", [0.5, -1.0, -2.0])
    assert bare_weights.read(tmp_path / "theta.npy").scores(["the cliché".encode()]).tolist() == [[-1.5]]


def test_a_diff_with_the_tutorial_authors_own_files(corpora, tmp_path):
    theirs = corpora / "tutorial"
    lines = (theirs / "sentiment.txt").read_bytes().decode("cp1252").rstrip("\n").split("\n")
    featurised(tmp_path, [line.split(" ", 1) for line in lines], "--recipe", "fast")
    shutil.copyfile(theirs / "stopwords.txt", tmp_path / "stopwords.txt")
    assert run(knock72_features, tmp_path, *TUTORIAL_FEATURES) == 0
    trained(tmp_path, *TUTORIAL)
    flags = ["--diff", theirs / "theta.npy", tmp_path / "theta.npy", "--tolerance", 1e-9]
    assert run(knock75_weights, tmp_path, *flags) == 0
