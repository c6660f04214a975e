"""The tutorial's own numbers, and the default model, on the public corpora."""

import json
import shutil

import made_up
import numpy as np
import pytest
from made_up import TUTORIAL, TUTORIAL_FEATURES, weights_by_name
from steps import knock

from knocklib.formats import model


def lines(path, encoding="utf-8"):
    return path.read_bytes().decode(encoding).split("\n")[:-1]


@pytest.fixture(scope="module")
def tutorial(corpora, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    knock(70, corpora / "rt-polaritydata", "--dir", folder)
    shutil.copy(corpora / "tutorial/stopwords.txt", folder)
    knock(72, "--dir", folder, *TUTORIAL_FEATURES)
    return folder, knock(73, "--dir", folder, *TUTORIAL).stdout


def test_the_costs(tutorial):
    printed = {int(words[1]): list(map(float, words[3::2])) for words in map(str.split, tutorial[1].splitlines())}
    assert printed[0] == pytest.approx([0.6931471805599453], abs=1e-12)
    assert printed[100] == pytest.approx([0.4809284917412944, 0.006248170735186127], abs=1e-12)
    assert printed[500][0] == pytest.approx(0.37135664408713015, abs=1e-12)
    assert printed[1000] == pytest.approx([0.33071511988186225, 0.0011184180264631118], abs=1e-12)


def test_the_features_and_weights(corpora, tutorial):
    names = ["", *lines(corpora / "tutorial/features.txt", "cp1252")]
    expected = dict(zip(names, np.load(corpora / "tutorial/theta.npy"), strict=True))
    assert len(expected) == 1 + 3227
    assert weights_by_name(model.read(tutorial[0] / "theta.npy")) == pytest.approx(expected, abs=1e-9, rel=0)


def test_the_authors_own_files_predict_his_results(corpora, tutorial, tmp_path):
    for source in (corpora / "tutorial/theta.npy", tutorial[0] / "stopwords.txt", tutorial[0] / "sentiment.txt"):
        shutil.copy(source, tmp_path)
    (tmp_path / "features.txt").write_bytes((corpora / "tutorial/features.txt").read_bytes().decode("cp1252").encode())
    knock(76, "--dir", tmp_path)
    ours, his = (
        np.array(sorted(tuple(map(float, line.split("\t"))) for line in lines(folder / "result.txt")))
        for folder in (tmp_path, corpora / "tutorial")
    )
    np.testing.assert_allclose(ours, his, atol=1e-12, rtol=0)


def test_not_good_is_negative(corpora, tmp_path):
    knock(70, corpora / "rt-polaritydata", "--dir", tmp_path)
    knock(72, "--dir", tmp_path, "--recipe", "best")
    knock(73, "--dir", tmp_path, *made_up.NBPLUS, "--batch-size", 128)
    output = knock(74, "--dir", tmp_path, "--json", "good", "not good", "isn’t good", "isn't good").stdout
    good, *negated = map(json.loads, output.splitlines())
    assert [answer["label"] for answer in (good, *negated)] == ["+1", "-1", "-1", "-1"]
    assert negated[1] == negated[2]
