"""What a user of any daily table relies on: zeros and spellings read rightly, and nothing stale or lost."""

import datetime
import re
import shlex
import shutil
import subprocess
import tomllib

import numpy as np
import polars as pl
import pytest
from steps import ROOT

from knocklib.base.messages import KnockError
from tabular import sales0_sample, sales1_join, sales2_features, sales3_train, sales4_predict

KNOWN_DAYS = 210
SIZES = {"Leeds": 40, "York": 4000, "Hull": 300, "Bath": 0}


def visits(unit=1.0):
    """Leeds and York have nobody at weekends, though they are open. Hull always has visitors, and Bath never."""
    rng, rows = np.random.default_rng(0), []
    for n in range(KNOWN_DAYS + 7):
        for site, size in SIZES.items():
            count = 0.0 if n % 7 >= 5 and site != "Hull" else unit * round(size * rng.lognormal(0, 0.1))
            rows.append((datetime.date(2024, 1, 1) + datetime.timedelta(n), site, count if n < KNOWN_DAYS else None))
    return pl.DataFrame(rows, ["day", "site", "visits"], orient="row")


def make_features(folder, table, **options):
    table.write_csv(folder / "visits.csv")
    roles = {"input": folder / "visits.csv", "date": "day", "group": "site", "target": "visits", "rest_day": "none"}
    sales2_features.run(sales2_features.Params(dir=folder, **roles | options))
    return (folder / "features.csv").read_bytes()


def train(folder, **options):
    sales3_train.run(sales3_train.Params(dir=folder, **{"networks": 1, "epochs": 1, "valid_days": 0} | options))


def forecast(folder, **options):
    sales4_predict.run(sales4_predict.Params(dir=folder, **options))
    return pl.read_csv(folder / "submission.csv")


@pytest.fixture
def folder(tmp_path):
    make_features(tmp_path, visits())
    train(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("unit", "weeks"), [(1.0, 30), (0.001, 30), (1.0, 8)])
def test_zeros_on_open_days_are_learnt_whatever_the_unit_and_length(tmp_path, unit, weeks):
    make_features(tmp_path, visits(unit).tail((weeks + 1) * 7 * len(SIZES)))
    train(tmp_path, networks=2, epochs=3)
    week = {site: days["visits"].to_numpy() / unit for (site,), days in forecast(tmp_path).group_by("site")}
    for site in ("Leeds", "York"):
        np.testing.assert_allclose(week[site][:5], SIZES[site], rtol=0.2)
        assert 0 <= week[site][5:].min() <= week[site][5:].max() < 0.05 * SIZES[site]
    np.testing.assert_allclose(week["Hull"], SIZES["Hull"], rtol=0.2)
    assert week["Bath"].max() < 0.05 * SIZES["Leeds"]


def test_the_held_out_days_get_an_error_that_counts_zeros(folder, capsys):
    train(folder, valid_days=14)
    assert re.search(r"RMSPE \d\.\d+ .* WAPE \d\.\d+", capsys.readouterr().out)


@pytest.mark.parametrize("typed", ["LEEDS", "Leeds.", "Ｌｅｅｄｓ", "Leeds\u200b"])
def test_a_site_typed_another_way_is_the_same_site(tmp_path, capsys, typed):
    mixed = visits().with_columns(visits()["site"].scatter([0, 40, len(SIZES) * KNOWN_DAYS], typed))
    assert make_features(tmp_path, mixed) == make_features(tmp_path, visits())
    assert "is read as Leeds" in capsys.readouterr().err


def test_two_spellings_on_one_day_are_refused_until_case_is_said_to_matter(tmp_path):
    twins = visits().with_columns(pl.col("site").replace("York", "LEEDS"))
    with pytest.raises(KnockError, match="repeats line 2"):
        make_features(tmp_path, twins)
    assert pl.read_csv(make_features(tmp_path, twins, match_case=True))["site"].n_unique() == len(SIZES)


def test_a_model_of_other_sales_says_that_training_is_due(folder, capsys):
    make_features(folder, visits(unit=2.0))
    forecast(folder)
    assert "sales3_train.py is due" in capsys.readouterr().err


def test_other_days_to_forecast_or_another_order_need_no_training(folder, capsys):
    make_features(folder, visits()[: -len(SIZES)].reverse())
    forecast(folder)
    assert "is due" not in capsys.readouterr().err


def test_a_model_of_other_columns_is_refused(folder):
    make_features(folder, visits().rename({"visits": "takings"}), target="takings")
    with pytest.raises(KnockError, match="run sales3_train.py"):
        forecast(folder)


@pytest.mark.parametrize("step", [train, forecast])
def test_a_changed_table_says_that_its_features_are_due(folder, capsys, step):
    visits(unit=2.0).write_csv(folder / "visits.csv")
    step(folder)
    assert "sales2_features.py is due" in capsys.readouterr().err


def test_the_output_cannot_replace_the_users_table(folder):
    with pytest.raises(KnockError, match="inputs"):
        forecast(folder, out=folder / "visits.csv")


@pytest.mark.parametrize("name", ["sample/train.csv", "joined.csv", "features.csv", "roles.json", "submission.csv"])
def test_a_file_that_was_edited_by_hand_is_kept(tmp_path, name):
    def run_all():
        sales0_sample.run(sales0_sample.Params(dir=tmp_path, stores=2, days=20, test_days=3))
        sales1_join.run(sales1_join.Params(dir=tmp_path))
        sales2_features.run(sales2_features.Params(dir=tmp_path))
        train(tmp_path)
        forecast(tmp_path)

    run_all()
    edited = (tmp_path / name).read_bytes() + b"\n"
    (tmp_path / name).write_bytes(edited)
    run_all()
    assert [path.read_bytes() for path in tmp_path.rglob("*.edited*")] == [edited]


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_the_sample_is_made_with_nothing_that_is_deprecated(tmp_path):
    sales0_sample.run(sales0_sample.Params(dir=tmp_path, stores=1, days=2, test_days=1))
    assert pl.read_csv(tmp_path / "sample/train.csv")["Date"].to_list() == ["2021-01-04", "2021-01-05"]


def test_the_commands_for_any_daily_table_forecast_from_all_the_days(tmp_path, monkeypatch, capsys):
    section = (ROOT / "docs/tabular.md").read_text("utf-8").split("## Any daily table")[1]
    table = visits().with_columns(offer=pl.lit("no"), region=pl.lit("north"), rain=1, price=2)
    table.write_csv(tmp_path / "visits.csv")
    monkeypatch.chdir(tmp_path)
    steps = {f"{step.__name__.replace('.', '/')}.py": step for step in (sales2_features, sales3_train, sales4_predict)}
    for line in section.split("```")[1].replace("\\\n", "").splitlines()[1:]:
        _, script, *flags = shlex.split(line, comments=True)
        assert steps[script].main(flags) == 0
    assert "has not seen" not in capsys.readouterr().err


@pytest.mark.parametrize(("arguments", "expected"), [([], "data-tabular"), (["DIR=elsewhere"], "elsewhere")])
def test_make_gives_every_step_its_folder(arguments, expected):
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    planned = subprocess.run(["make", "--dry-run", "tabular", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert re.findall(r"tabular/sales(\d)\w+\.py --dir (\S+)", planned.stdout) == [(n, expected) for n in "012334"]


def test_every_step_is_installed_but_not_under_the_name_of_its_folder():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    setup = project["tool"]["setuptools"]
    assert "tabular" not in setup["packages"]["find"]["include"]
    (package,) = [name for name, place in setup["package-dir"].items() if place == "tabular"]
    for path in (ROOT / "tabular").glob("sales*.py"):
        assert f"{package}.{path.stem}" in setup["py-modules"]
        assert project["project"]["scripts"][path.stem.split("_")[0]] == f"{package}.{path.stem}:main"
