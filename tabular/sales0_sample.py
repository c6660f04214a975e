"""Make up a small chain of stores, in the form of Rossmann's tables, so that the other steps have something to read.

Reads   nothing.
Writes  train.csv, test.csv, store.csv, store_states.csv, state_names.csv and weather.csv, in the folder sample.

Sales follow the store's size and type, the weekday, promotions, the season, the temperature and the eve of a
holiday, with 5% noise: no forecast can score an RMSPE much below 0.05.

Example: python tabular/sales0_sample.py --stores 50
"""

import sys
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knocklib.base.messages import printable
from knocklib.cli import Checked, param, run_step, show_settings
from saleslib.extra import pl
from saleslib.tables import write_table


@dataclass(frozen=True)
class Params(Checked):
    stores: int = param(30, "how many stores", at_least=1, at_most=5000)
    days: int = param(800, "days with known sales", at_least=1, at_most=3650)
    test_days: int = param(28, "days to forecast", at_least=1, at_most=365)
    seed: int = param(0, "seed of the random numbers", at_least=0)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


FIRST_DAY = datetime.date(2021, 1, 4)  # a Monday
STATES = {"N": "Northland", "S": "Southland"}
HOLIDAYS = ["01-01", "04-10", "05-01", "10-03", "12-25", "12-26"]
WEEK_BY_TYPE = {  # log sales from Monday to Sunday: an office district, a suburb, and a station that never shuts
    "a": [0.2, 0.1, 0.1, 0.1, 0.1, -0.5, 0.0],
    "b": [-0.1, -0.1, -0.1, 0.0, 0.1, 0.3, 0.0],
    "c": [0.0, 0.0, 0.0, 0.0, 0.1, 0.0, 0.3],
}
# The rest of log sales: a store's size and its spread, what each condition adds, and the noise.
SIZE, SIZE_SPREAD = 8.6, 0.3
PROMO, HOLIDAY_EVE, DECEMBER, SCHOOL_HOLIDAY, PER_DEGREE = 0.3, 0.25, 0.2, -0.1, 0.01
NOISE = 0.05
MEAN_DEGREES, SEASONAL_DEGREES, DAILY_DEGREES = 10, 9, 3


def made_up_stores(count: int, rng: np.random.Generator) -> pl.DataFrame:
    stores = pl.DataFrame(
        {
            "Store": np.arange(1, count + 1),
            "StoreType": np.resize(list(WEEK_BY_TYPE), count),
            "Assortment": rng.choice(["basic", "extended"], count),
            "CompetitionDistance": 10 * rng.integers(5, 900, count),
            "CompetitionOpenSinceMonth": rng.integers(1, 13, count),
            "CompetitionOpenSinceYear": rng.integers(2017, 2023, count),
            "State": rng.choice(list(STATES), count),
        }
    )
    in_promo2 = pl.when(pl.col("Store") % 2 == 0)
    return stores.with_columns(
        Promo2SinceWeek=in_promo2.then(14),
        Promo2SinceYear=in_promo2.then(2021),
        PromoInterval=in_promo2.then(pl.lit("Jan,Apr,Jul,Oct")),
    )


def made_up_weather(dates: pl.Series, rng: np.random.Generator) -> pl.DataFrame:
    weather = pl.DataFrame({"State": list(STATES), "file": list(STATES.values())}).join(
        dates.to_frame(), how="cross", maintain_order="left_right"
    )
    season = -np.cos(2 * np.pi * weather["Date"].dt.ordinal_day().to_numpy() / 365)
    degrees = MEAN_DEGREES + SEASONAL_DEGREES * season + rng.normal(0, DAILY_DEGREES, len(weather))
    return weather.with_columns(
        Max_TemperatureC=np.rint(degrees).astype(int),
        Events=pl.Series(rng.choice(["Sun", "Rain", "Fog"], len(weather))),
    )


def made_up_days(stores: pl.DataFrame, weather: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    day, weekday = pl.col("Date"), pl.col("Date").dt.weekday()
    is_holiday, is_eve = ((day + pl.duration(days=ahead)).dt.strftime("%m-%d").is_in(HOLIDAYS) for ahead in (0, 1))
    sized = stores.with_columns(Size=rng.normal(SIZE, SIZE_SPREAD, len(stores)))
    days = sized.join(weather, on="State").sort("Date", "Store")
    days = days.with_columns(
        Open=((pl.col("StoreType") == "c") | ((weekday < 7) & ~is_holiday)).cast(int),
        Promo=((day.dt.week() % 2 == 0) & (weekday <= 5)).cast(int),
        StateHoliday=pl.when(is_holiday).then(pl.lit("a")).otherwise(pl.lit("0")),
        SchoolHoliday=(day.dt.month() == pl.when(pl.col("State") == "N").then(7).otherwise(8)).cast(int),
    )
    log_sales = (
        pl.col("Size")
        + pl.col("StoreType").replace_strict(WEEK_BY_TYPE).list.get(weekday - 1)
        + PROMO * pl.col("Promo")
        + HOLIDAY_EVE * is_eve
        + DECEMBER * (day.dt.month() == 12)
        + SCHOOL_HOLIDAY * pl.col("SchoolHoliday")
        + PER_DEGREE * pl.col("Max_TemperatureC")
        + pl.Series(rng.normal(0, NOISE, len(days)))
    )
    sales = (log_sales.exp() * pl.col("Open")).cast(int)
    return days.select("Store", "Date", sales.alias("Sales"), "Open", "Promo", "StateHoliday", "SchoolHoliday")


def made_up_tables(params: Params) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(params.seed)
    stores = made_up_stores(params.stores, rng)
    dates = [FIRST_DAY + datetime.timedelta(day) for day in range(params.days + params.test_days)]
    weather = made_up_weather(pl.Series("Date", dates), rng)
    days = made_up_days(stores, weather, rng)
    known = params.stores * params.days
    return {
        "train": days[:known],
        "test": days[known:].drop("Sales").with_row_index("Id", offset=1),
        "store": stores.drop("State"),
        "store_states": stores.select("Store", "State"),
        "state_names": pl.DataFrame({"StateName": list(STATES.values()), "State": list(STATES)}),
        "weather": weather.drop("State"),
    }


def run(params: Params) -> None:
    show_settings(params)
    tables = made_up_tables(params)
    for name, table in tables.items():
        write_table(params.dir / "sample" / f"{name}.csv", table)
    known, asked = len(tables["train"]), len(tables["test"])
    print(printable(f"{params.dir / 'sample'}: {known:,} rows with sales, {asked:,} to forecast"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
