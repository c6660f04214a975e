"""Files of format 1 open whole and give their old answers.

The folders in format1/ were written by release 0.1.0 from rows of the bundled sample. In each, answers.jsonl is what
its step 74 said of texts.txt, and scores.json what its step 77 said of result.txt. They are never rewritten.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from steps import knock

FORMAT_1 = Path(__file__).with_name("format1")
NAMES = sorted(path.parent.name for path in FORMAT_1.glob("*/theta.npy"))


@pytest.fixture(params=NAMES)
def folder(request, tmp_path):
    return shutil.copytree(FORMAT_1 / request.param, tmp_path / "data")


def chances(lines):
    return [{one["label"]: one["probability"] for one in json.loads(line)["top"]} for line in lines.splitlines()]


def test_a_model_gives_its_old_answers_without_a_word(folder):
    done = knock(74, "--dir", folder, "--json", "--top", 9, stdin=(FORMAT_1 / "texts.txt").read_bytes())
    expected = chances((folder / "answers.jsonl").read_text("utf-8"))
    assert chances(done.stdout) == [pytest.approx(one, abs=1e-12) for one in expected]
    assert done.stderr == ""


def test_results_give_their_old_scores_and_so_does_labelling_again(folder):
    expected = json.loads((folder / "scores.json").read_text("utf-8"))
    expected["calibration_error"] = pytest.approx(expected["calibration_error"], abs=1e-12)
    for _ in range(2):
        found = json.loads(knock(77, "--dir", folder, "--json").stdout)
        assert {name: found[name] for name in expected} == expected
        knock(76, "--dir", folder)


def test_features_train_again_line_for_line(folder):
    before = (folder / "features.txt").read_bytes()
    assert "is due" not in knock(73, "--dir", folder).stderr
    assert len(np.load(folder / "theta.npy")) == 1 + before.count(b"\n")
    assert (folder / "features.txt").read_bytes() == before


def test_a_model_is_cross_validated_with_its_own_settings(folder):
    assert json.loads(knock(78, "--dir", folder, "--folds", 2, "--json").stdout)["kind"] == "out-of-fold"
