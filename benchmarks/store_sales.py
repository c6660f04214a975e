"""Score the store-sales steps on Rossmann's data, beside LightGBM on the same features.

For each window, the days before it become train.csv, and its own days become test.csv, without Sales or Customers.
Both models read the features.csv that steps 1 and 2 make from those, as whole processes, and write a submission.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.store_sales
"""

import datetime
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import measure
from benchmarks.measure import Cost, in_turn, measured
from benchmarks.naive_calendar import naive_event_counts
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, show_settings
from saleslib.extra import pl
from saleslib.model import encode, load_model
from saleslib.roles import IS_OPEN, read_features
from saleslib.scores import median_forecast, rmspe
from saleslib.tables import write_table
from tabular import sales2_features
from tabular.sales1_join import find_tables


@dataclass(frozen=True)
class Params(Checked):
    start: tuple[str, ...] = param(("2015-04-27", "2015-06-14"), "a window's first day; repeat the flag for more")
    days: int = param(48, "a window's length", at_least=1)
    threads: int | None = param(None, "for both models (default: one a core)", at_least=1)
    seed: int = param(0, "for both models", at_least=0)
    lightgbm_in: Path | None = param(None, "be the LightGBM process, on this folder of working files", quiet=True)


NETWORK, LIGHTGBM, MEDIAN = "entity embeddings", "LightGBM", "median by store, weekday and promotion"
PREPARING = "steps 1 and 2, for either"
TREES = 600
LIGHTGBM_SETTINGS = {"num_leaves": 127, "learning_rate": 0.1, "verbose": -1}


def run_lightgbm(folder: Path, threads: int, seed: int) -> None:
    """The same rows and inputs as the networks', with log sales as the target.

    Taking the store's mean off it, as the networks do, made the trees worse on earlier windows.
    """
    import lightgbm

    model = load_model(folder / "model.npz")  # for its list of inputs and their encoding only
    roles = model.roles
    table = read_features(folder, roles)
    train, test = table.filter(pl.col("Sales") > 0), table.drop_nulls("Id")

    def inputs(rows: pl.DataFrame) -> np.ndarray:
        codes, _ = encode(rows, roles, model.encoding)
        return np.hstack([codes, rows.select(roles.numbers).to_numpy()], dtype=np.float32)

    data = lightgbm.Dataset(inputs(train), train["Sales"].log().to_numpy(), categorical_feature=[0])
    trees = lightgbm.train({**LIGHTGBM_SETTINGS, "num_threads": threads, "seed": seed}, data, TREES)
    sales = pl.Series(trees.predict(inputs(test), num_threads=threads)).exp() * test[IS_OPEN]
    write_table(folder / "lightgbm.csv", test.select("Id", Sales=sales))


def cut_window(tables: dict[str, Path], days: pl.DataFrame, start: str, length: int, folder: Path) -> pl.DataFrame:
    """Write the tables as they stood on the eve of the window, and return the answers that they lack."""
    try:
        first = datetime.date.fromisoformat(start)
    except ValueError:
        raise KnockError(f"--start {start} is not a date; write it like 2015-04-27") from None
    window = days.filter(pl.col("Date").is_between(first, first + datetime.timedelta(length - 1))).with_row_index("Id")
    write_table(folder / "train.csv", days.filter(pl.col("Date") < first))
    write_table(folder / "test.csv", window.drop("Sales", "Customers"))
    for name in tables.keys() - {"train", "test"}:
        shutil.copyfile(tables[name], folder / tables[name].name)
    return window.filter(pl.col("Sales") > 0).select("Id", actual="Sales")


def score(forecasts: pl.DataFrame, answers: pl.DataFrame) -> float:
    both = answers.join(forecasts.cast({"Id": answers["Id"].dtype}), on="Id", how="left", validate="1:1")
    return rmspe(both["actual"].to_numpy(), both["Sales"].to_numpy())


def median_submission(folder: Path) -> pl.DataFrame:
    roles = load_model(folder / "model.npz").roles
    table = read_features(folder, roles)
    test = table.drop_nulls("Id")
    return test.select("Id", Sales=median_forecast(table.filter(pl.col("Sales") > 0), test, roles))


def loop_and_grid_seconds(days: pl.DataFrame) -> tuple[float, float]:
    """Days since and until, and both sums, for the table's three events. The two ways must agree."""
    cap = sales2_features.Params().max_days
    flags = {name: days[name].cast(pl.String) != "0" for name in sales2_features.ROSSMANN["events"]}
    stores, dates = days["Store"].cast(pl.String), days["Date"]
    began = time.perf_counter()
    calendar = sales2_features.calendar_of(stores, dates)
    columns = {
        name: sales2_features.event_columns(name, calendar.spread(happened.to_numpy()), calendar, cap)
        for name, happened in flags.items()
    }
    grid_seconds, loop_seconds = time.perf_counter() - began, 0.0
    for name, happened in flags.items():
        rows = list(zip(stores, dates.to_physical(), happened, strict=True))
        began = time.perf_counter()
        expected = naive_event_counts(rows, cap)
        loop_seconds += time.perf_counter() - began
        if pl.DataFrame(columns[name]).rows() != expected:
            raise KnockError(f"step 2 and the naive loop disagree on {name}")
    return loop_seconds, grid_seconds


def print_table(starts: Sequence[str], scores: dict[str, list[float]], costs: dict[str, list[Cost]]) -> None:
    seconds = {name: float(np.mean([cost.seconds for cost in runs])) for name, runs in costs.items()}
    rows: dict[str, dict[str, str]] = {name: {} for name in scores | costs}
    for name, errors in scores.items():
        rows[name] |= {f"RMSPE from {start}": f"{error:.4f}" for start, error in zip(starts, errors, strict=True)}
        rows[name]["Mean"] = f"{np.mean(errors):.4f}"
    for name, runs in costs.items():
        total = in_turn(*runs)
        rows[name] |= {"Time": f"{seconds[name]:.1f} s", "CPU time": f"{total.cpu_seconds / len(starts):.1f} s"}
        rows[name]["Peak memory"] = f"{total.megabytes:,.0f} MB"
    measure.print_rows("", rows)
    error_ratio, time_ratio = sum(scores[NETWORK]) / sum(scores[LIGHTGBM]), seconds[NETWORK] / seconds[LIGHTGBM]
    print(f"The embeddings have {error_ratio:.2f}x LightGBM's error in {time_ratio:.2f}x its time.")


def run(params: Params) -> None:
    threads = params.threads or os.cpu_count() or 1
    if params.lightgbm_in:
        run_lightgbm(params.lightgbm_in, threads, params.seed)
        return
    show_settings(params)
    tables = find_tables(measure.corpora() / "rossmann")
    days = pl.read_csv(tables["train"], schema_overrides={"StateHoliday": pl.String, "Date": pl.Date})
    scores: dict[str, list[float]] = {MEDIAN: [], LIGHTGBM: [], NETWORK: []}
    costs: dict[str, list[Cost]] = {LIGHTGBM: [], NETWORK: [], PREPARING: []}
    common = ("--threads", threads, "--seed", params.seed)
    for start in params.start:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            answers = cut_window(tables, days, start, params.days, folder / "source")
            join = measured("tabular/sales1_join.py", folder / "source", "--dir", folder)
            features = measured("tabular/sales2_features.py", "--dir", folder)
            train = measured("tabular/sales3_train.py", "--dir", folder, "--valid-days", 0, *common)
            predict = measured("tabular/sales4_predict.py", "--dir", folder)
            trees = measured("-m", "benchmarks.store_sales", "--lightgbm-in", folder, *common)
            costs[LIGHTGBM].append(trees)
            costs[NETWORK].append(in_turn(train, predict))
            costs[PREPARING].append(in_turn(join, features))
            scores[MEDIAN].append(score(median_submission(folder), answers))
            scores[LIGHTGBM].append(score(pl.read_csv(folder / "lightgbm.csv"), answers))
            scores[NETWORK].append(score(pl.read_csv(folder / "submission.csv"), answers))
        note(f"the window from {start} is done")
    print_table(params.start, scores, costs)
    loop, grid = loop_and_grid_seconds(days)
    print(
        f"Elapsed days and 7-day sums on {len(days):,} rows: {grid:.3f} s, against {loop:.1f} s "
        f"for a row-by-row loop with the same results: {loop / grid:.0f}x faster."
    )


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
