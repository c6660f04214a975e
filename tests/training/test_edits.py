"""The edits that docs/learning.md walks through, made to a copy of step 73 just as they stand there."""

import re
import runpy

import made_up
import numpy as np
import pytest
from made_up import accuracy, featurised, reviews, trained
from steps import ROOT

from knocklib.formats import model

DIFFS = dict(
    re.findall(r"(?s)### ([^\n]+)\n(?:(?!###).)*?```diff\n(.*?)```", (ROOT / "docs/learning.md").read_text("utf-8"))
)


def edited(source, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != mark) for mark in "+-")
        assert source.count(before) == 1, before
        source = source.replace(before, after)
    return source


@pytest.mark.parametrize("recipe", ["knock", "best"])
@pytest.mark.parametrize("edit", ["Momentum", "An L1 penalty", "A hinge loss"])
def test_an_edit_takes_effect_and_still_learns(tmp_path, edit, recipe):
    folder = featurised(tmp_path, reviews(), "--recipe", recipe)
    flags = ["--model", "logistic", "--learning-rate", 1, "--iterations", 100] if recipe == "knock" else made_up.NBPLUS
    before = trained(folder, *flags).theta
    script = tmp_path / "edited.py"
    script.write_text(edited((ROOT / "knock73_train.py").read_text("utf-8"), DIFFS[edit]), "utf-8")
    assert runpy.run_path(str(script))["main"](["--dir", str(folder), *map(str, flags)]) == 0
    after = model.read(folder / "theta.npy")
    assert not np.allclose(after.theta, before, atol=1e-3)
    assert accuracy(after, reviews(100, seed=1)) > 0.8
