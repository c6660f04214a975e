"""Steps 3 and 4: the maths, the model file, and the whole pipeline on a small made-up chain."""

import datetime
import re
import shutil

import numpy as np
import polars as pl
import pytest
from steps import ROOT, knock, refusal

from knocklib.base.messages import KnockError
from saleslib.model import history, load_model
from saleslib.roles import read_features
from saleslib.scores import rmspe, wape
from tabular import sales0_sample, sales1_join, sales2_features
from tabular import sales3_train as train
from tabular import sales4_predict as predict

QUICK = {"networks": 2, "epochs": 3, "hidden": (32, 16), "batch_size": 16, "learning_rate": 0.01, "valid_days": 28}


def small_problem(hidden):
    rng = np.random.default_rng(0)
    layout = train.Layout([4, 1, 6], 2, hidden)
    codes = np.column_stack([rng.integers(0, levels + 1, 40) for levels in (4, 1, 6)])
    rows = train.Rows(codes, rng.normal(size=(40, 2)), rng.normal(size=40), rng.integers(0, 3, 40))
    return layout, rng.normal(0, 0.5, layout.ends[-1]), rows


@pytest.mark.parametrize("hidden", [(), (5,), (5, 4, 3)])
@pytest.mark.parametrize("huber", [0.5, 100.0])
def test_every_gradient_equals_a_finite_difference(hidden, huber):
    layout, theta, rows = small_problem(hidden)

    both = np.append(theta, [0.3, -0.2, 0.1])  # the effects of three days

    def cost(at):
        return train.cost_and_gradients(at[:-3], at[-3:], layout, rows, huber)[0]

    expected = [(cost(both + nudge) - cost(both - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(len(both))]
    _, gradient, day_gradient = train.cost_and_gradients(theta, both[-3:], layout, rows, huber)
    np.testing.assert_allclose(np.append(gradient, day_gradient), expected, atol=1e-7)
    assert all(table.any() for table in layout.network(gradient).embeddings)


def test_training_and_prediction_compute_the_same_network(monkeypatch):
    monkeypatch.setattr(train, "ROWS_AT_A_TIME", 16)
    layout, theta, rows = small_problem((5, 4))
    plain = predict.output(layout.network(theta), rows.codes, rows.numbers)
    np.testing.assert_allclose(train.mean_output([theta], layout, rows.codes, rows.numbers), plain)


def test_adam_follows_its_paper():
    rng = np.random.default_rng(0)
    adam = train.Adam(rng.normal(size=20))
    theta, mean, square = adam.theta.astype(float), 0, 0
    for step, gradient in enumerate(rng.normal(size=(5, len(theta))), 1):
        adam.step(gradient, 0.1, 0.2)
        mean = train.BETA1 * mean + (1 - train.BETA1) * gradient
        square = train.BETA2 * square + (1 - train.BETA2) * gradient**2
        theta -= 0.1 * (mean / (1 - train.BETA1**step) / np.sqrt(square / (1 - train.BETA2**step)) + 0.2 * theta)
    np.testing.assert_allclose(adam.theta, theta, atol=1e-5)


def test_embedding_widths_follow_the_lecture():
    assert train.Layout([1115, 7, 52], 0, ()).shapes[0] == [(1116, 50), (8, 4), (53, 27)]


def test_rows_are_drawn_in_proportion_to_their_weights():
    rng = np.random.default_rng(0)
    weights = rng.random(200) ** 3
    times = np.bincount(train.drawn_rows(weights, 200, rng), minlength=200)
    assert np.abs(times - 200 * weights / weights.sum()).max() < 1


def test_rmspe_is_relative_to_the_actual_sales():
    assert rmspe(np.array([100.0, 200.0]), np.array([110.0, 60.0])) == pytest.approx(0.5)


def test_wape_counts_the_zeros_that_rmspe_cannot():
    actual, forecast = np.array([100.0, 0.0]), np.array([100.0, 30.0])
    assert (rmspe(actual, forecast), wape(actual, forecast)) == (0, 0.3)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    sales0_sample.run(sales0_sample.Params(stores=9, days=450, test_days=14, seed=0, dir=folder))
    sales1_join.run(sales1_join.Params(dir=folder))
    sales2_features.run(sales2_features.Params(dir=folder))
    train.run(train.Params(dir=folder, **QUICK))
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def edit(path, change):
    change(pl.read_csv(path, infer_schema=False)).write_csv(path)


def retrained(folder, **changes):
    train.run(train.Params(dir=folder, **{**QUICK, **changes}))
    return (folder / "model.npz").read_bytes()


def test_the_printed_score_is_the_saved_models_and_beats_the_median(folder, capsys):
    retrained(folder)
    printed, baseline, printed_wape, _ = re.findall(r"\d\.\d+", capsys.readouterr().out)[-4:]
    model = load_model(folder / "model.npz")
    days = history(read_features(folder, model.roles), model.roles)
    _, valid = train.split_by_date(days, model.roles, QUICK["valid_days"])
    assert valid["Date"].n_unique() == QUICK["valid_days"]
    actual, forecast = valid["Sales"].to_numpy(), predict.forecast(model, valid)
    assert wape(actual, forecast) == pytest.approx(float(printed_wape), abs=1e-4)
    score = rmspe(actual, forecast)
    assert score == pytest.approx(float(printed), abs=1e-4)
    assert score < float(baseline)


def test_the_model_ignores_row_order_and_the_held_out_sales_but_not_the_seed(folder):
    before = (folder / "model.npz").read_bytes()
    edit(folder / "features.csv", pl.DataFrame.reverse)
    assert retrained(folder) == before
    weights = load_model(folder / "model.npz").networks[0].weights[0]
    levels = load_model(folder / "model.npz").group_levels
    held_out = pl.col("Date") > str(sales0_sample.FIRST_DAY + datetime.timedelta(449 - QUICK["valid_days"]))
    sales = pl.when(held_out).then(pl.col("Sales").cast(float) * 3).otherwise(pl.col("Sales").cast(float))
    edit(folder / "features.csv", lambda table: table.with_columns(sales))
    retrained(folder)
    assert np.array_equal(load_model(folder / "model.npz").networks[0].weights[0], weights)
    assert np.array_equal(load_model(folder / "model.npz").group_levels, levels)
    retrained(folder, seed=train.Params().seed + 1)
    assert not np.array_equal(load_model(folder / "model.npz").networks[0].weights[0], weights)


def test_the_model_file_is_the_same_on_any_number_of_threads(folder):
    models = set()
    for threads in ("1", "3"):
        environment = dict.fromkeys(["OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "PYTHONHASHSEED"], threads)
        flags = ["--threads", threads, "--batch-size", 512, "--networks", 3, "--epochs", 1]
        knock("tabular/sales3_train.py", "--dir", folder, *flags, env=environment, cwd=folder)
        models.add((folder / "model.npz").read_bytes())
    assert len(models) == 1
    with np.load(folder / "model.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].size for name in arrays)


def test_a_recent_change_of_level_is_carried_forward():
    ages = np.tile(np.arange(60), 2)
    errors = np.concatenate([np.where(ages[:60] < 30, 0.1, 0), np.where(ages[:60] < 30, 0, 0.1)])
    unknown, lately, earlier = train.recent_drift(np.repeat([1, 2], 60), errors, ages, 3, 0.1)
    assert unknown == 0 < earlier < lately < 0.1


def submitted(folder):
    predict.run(predict.Params(dir=folder))
    return pl.read_csv(folder / "submission.csv")


def test_the_submission_has_kaggles_form_and_0_for_closed_days(folder):
    asked, submission = pl.read_csv(folder / "sample" / "test.csv"), submitted(folder)
    assert submission.columns == ["Id", "Sales"]
    assert submission["Id"].equals(asked["Id"])
    assert asked["Open"].min() == 0
    assert (submission["Sales"] > 0).to_list() == (asked["Open"] == 1).to_list()


def test_unseen_levels_and_blank_cells_get_a_sane_forecast(folder, capsys):
    usual = submitted(folder)["Sales"]
    changes = {"Store": pl.col("Store") + "new", "CompetitionDistance": None, "Events": None, "Year": 3000}
    edit(folder / "features.csv", lambda table: table.with_columns(**changes))
    ratio = (submitted(folder)["Sales"] / usual).drop_nans()
    assert 0.3 < ratio.min() < ratio.max() < 3
    assert "never saw, such as 1new" in capsys.readouterr().err


def test_neighbours_are_the_nearest_of_the_exported_embeddings(folder, capsys):
    predict.run(predict.Params(dir=folder, export="Store"))
    table = pl.read_csv(folder / "embeddings.csv")
    assert table["Store"].to_list() == list(range(1, 10))
    vectors = table.drop("Store").to_numpy()
    cosines = {n: vectors[3] @ other / np.linalg.norm(other) for n, other in enumerate(vectors, 1) if n != 4}
    predict.run(predict.Params(dir=folder, neighbours="Store", level="4", top=8))
    level, *listed = capsys.readouterr().out.split("\t")
    assert [int(one.split()[0]) for one in [level, *listed]] == [4, *sorted(cosines, key=cosines.get, reverse=True)]


def test_a_single_series_with_its_own_column_names(tmp_path):
    days = [datetime.date(2022, 1, 3) + datetime.timedelta(n) for n in range(300)]
    visits = [50 + 50 * (n % 7 == 5) if n < 293 else None for n in range(300)]
    pl.DataFrame({"day": days, "=visits": visits}).write_csv(tmp_path / "own.csv")
    roles = {"input": tmp_path / "own.csv", "date": "day", "target": "=visits", "group": ""}
    sales2_features.run(sales2_features.Params(dir=tmp_path, **roles))
    retrained(tmp_path, epochs=5, valid_days=0)
    submission = submitted(tmp_path)
    assert submission["day"].to_list() == [str(day) for day in days[293:]]
    np.testing.assert_allclose(submission["'=visits"], [50] * 6 + [100], rtol=0.15)


@pytest.mark.parametrize(
    ("step", "options", "complaint"),
    [
        (train, {"valid_days": 5000}, "holds out every row"),
        (train, {"without": ("Colour",)}, "--without Colour"),
        (predict, {"export": "Colour"}, "no category Colour"),
        (predict, {"neighbours": "Store", "level": "99"}, "no level 99"),
        (predict, {"level": "1"}, "goes with --neighbours"),
    ],
)
def test_settings_that_cannot_work_are_refused(trained, step, options, complaint):
    with pytest.raises(KnockError, match=complaint):
        step.run(step.Params(dir=trained, **options))


@pytest.mark.parametrize(("step", "name"), [(predict, "model.npz"), (train, "roles.json"), (train, "features.csv")])
def test_a_damaged_or_missing_file_is_named(folder, step, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:60])
    with pytest.raises(KnockError, match=name):
        step.run(step.Params(dir=folder))
    (folder / name).unlink()
    with pytest.raises(KnockError, match=f"{name} is missing; run sales"):
        step.run(step.Params(dir=folder))


def test_features_counted_another_way_need_a_new_model(folder):
    sales2_features.run(sales2_features.Params(dir=folder, max_days=sales2_features.Params().max_days + 1))
    with pytest.raises(KnockError, match="--max-days .* run sales3"):
        submitted(folder)


def test_columns_that_are_blank_throughout_do_no_harm(folder):
    edit(folder / "features.csv", lambda table: table.with_columns(Events=None, CompetitionDistance=None))
    retrained(folder, epochs=1)
    assert submitted(folder)["Sales"].is_finite().all()


def test_an_input_is_not_overwritten(folder):
    with pytest.raises(KnockError, match="inputs"):
        predict.run(predict.Params(dir=folder, out=folder / "features.csv"))


def test_a_bad_date_gets_one_line_and_leaves_the_features_whole(folder):
    before = [(folder / name).read_bytes() for name in ("features.csv", "roles.json")]
    edit(folder / "joined.csv", lambda table: table.with_columns(pl.col("Date").replace("2021-01-05", "soon")))
    assert "line 11: Date 'soon'" in refusal("tabular/sales2_features.py", "--dir", folder, cwd=folder)
    assert [(folder / name).read_bytes() for name in ("features.csv", "roles.json")] == before


@pytest.mark.parametrize("script", sorted(path.name for path in (ROOT / "tabular").glob("sales*.py")))
def test_without_polars_each_script_says_how_to_get_it(tmp_path, script):
    (tmp_path / "polars.py").write_text("raise ModuleNotFoundError('polars')")
    assert "pip install" in refusal(f"tabular/{script}", env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)
