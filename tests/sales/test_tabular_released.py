"""Files of format 1 open whole and give their old forecasts.

The folders in format1/ were written by release 0.1.0 from made-up tables, and are never rewritten. `visits` has
zeros on open days, a site in two spellings and one that looks like a formula.
"""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tabular import sales2_features, sales3_train, sales4_predict

FORMAT_1 = Path(__file__).with_name("format1")
GROUPS = {"chain": "Store", "visits": "site"}


@pytest.fixture(params=GROUPS)
def folder(request, tmp_path):
    return shutil.copytree(FORMAT_1 / request.param, tmp_path / request.param)


def assert_as_released(path, name):
    assert_frame_equal(pl.read_csv(path), pl.read_csv(FORMAT_1 / path.parent.name / name), rel_tol=2e-5)


def test_a_model_gives_its_old_forecasts_and_embeddings(folder, capsys):
    sales4_predict.run(sales4_predict.Params(dir=folder, out=folder / "new.csv"))
    assert_as_released(folder / "new.csv", "submission.csv")
    sales4_predict.run(sales4_predict.Params(dir=folder, out=folder / "vectors.csv", export=GROUPS[folder.name]))
    assert_as_released(folder / "vectors.csv", "embeddings.csv")
    assert "is due" not in capsys.readouterr().err


def test_features_train_again(folder):
    sales3_train.run(sales3_train.Params(dir=folder, valid_days=0, networks=1, epochs=1))
    sales4_predict.run(sales4_predict.Params(dir=folder, out=folder / "new.csv"))
    assert len(pl.read_csv(folder / "new.csv").drop_nulls()) == len(pl.read_csv(folder / "submission.csv"))


def test_a_joined_table_gives_the_features_that_its_model_knows(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "chain", tmp_path / "chain")
    sales2_features.run(sales2_features.Params(dir=folder, rest_day="sunday", long_closure=6, max_days=14))
    sales4_predict.run(sales4_predict.Params(dir=folder, out=folder / "new.csv"))
    assert_as_released(folder / "new.csv", "submission.csv")
