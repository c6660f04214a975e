"""Join Rossmann's tables into one, with a row for each store and day.

Reads   train.csv and store.csv from the source folder and, where they are there, test.csv, store_states.csv,
        state_names.csv, weather.csv and googletrend.csv. Each may be gzipped, as train.csv.gz.
Writes  joined.csv: the rows of train.csv, then those of test.csv with blank Sales.

Example: python tabular/sales1_join.py ~/rossmann
"""

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from knocklib.base.files import refuse_to_overwrite
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from tabular.extra import pl
from tabular.roles import WEATHER_NUMBERS
from tabular.tables import (
    LINE,
    Parser,
    check_key,
    date,
    event,
    first_key,
    number,
    read_table,
    switch,
    text,
    write_table,
)


@dataclass(frozen=True)
class Params(Checked):
    source: Path | None = param(None, "the folder of tables (default: sample, in --dir)", positional=True)
    date_format: str | None = param(None, "the form of dates that do not begin with the year, such as %d/%m/%Y")
    max_competition_months: int = param(24, "cap on the months since a competitor opened", at_least=0)
    max_promo2_weeks: int = param(25, "cap on the weeks since a store joined Promo2", at_least=0)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


TABLES = ("train", "test", "store", "store_states", "state_names", "weather", "googletrend")
DAY_KEY = ["Store", "Date"]
DAY_COLUMNS = {"Store": text, "Promo": event, "StateHoliday": event, "SchoolHoliday": event}
STORE_COLUMNS = {
    **dict.fromkeys(["Store", "StoreType", "Assortment", "PromoInterval"], text),
    **dict.fromkeys(["CompetitionDistance", "CompetitionOpenSinceMonth", "CompetitionOpenSinceYear"], number),
    **dict.fromkeys(["Promo2SinceWeek", "Promo2SinceYear"], number),
}


def find_tables(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise KnockError(f"{folder} is not a folder; name the one that holds train.csv, or run sales0_sample.py")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name, _, ending = path.name.lower().partition(".")
        if name in TABLES and ending in ("csv", "csv.gz") and found.setdefault(name, path) != path:
            raise KnockError(f"{folder} holds both {found[name].name} and {path.name}; keep one of them")
    for name in ("train", "store"):
        if name not in found:
            raise KnockError(f"{folder} has no {name}.csv")
    return found


def read_days(train_path: Path, test_path: Path | None, dates: Parser) -> pl.DataFrame:
    """Both files in one table, so that days since and until an event can be counted across the seam."""
    required = {**DAY_COLUMNS, "Date": dates}
    optional = {"Open": switch, "Customers": text, "Id": text}
    train = read_table(train_path, {**required, "Sales": number}, optional, keep_others=True)
    check_key(train_path, train, DAY_KEY)
    # Nobody knows a day's customers in advance, and an Id marks a row as one to forecast.
    train = train.drop(LINE, "Customers", "Id", strict=False)
    if test_path is None:
        return train
    shared = dict.fromkeys(train.drop("Sales").columns, text)
    test = read_table(test_path, {"Id": text, **required}, {**shared, "Open": switch})
    check_key(test_path, test, DAY_KEY)
    check_key(test_path, test, ["Id"])
    both = test.join(train, on=DAY_KEY, how="semi").sort(LINE)
    if not both.is_empty():
        raise KnockError(f"{test_path} line {both[LINE][0]}: {first_key(both, DAY_KEY)} is in {train_path.name} too")
    return pl.concat([train, test.drop(LINE)], how="diagonal")


def left_join(left: pl.DataFrame, right: pl.DataFrame, key: list[str], path: Path) -> pl.DataFrame:
    """Add the columns of `right`, read from `path`. Its keys are unique, so no row is gained or lost."""
    check_key(path, right, key)
    if clashes := [name for name in right.columns if name in left.columns and name not in key]:
        raise KnockError(f"{path}: another table has a column {clashes[0]} too; remove or rename one")
    joined = left.join(right, on=key, how="left", validate="m:1", maintain_order="left")
    unmatched = joined.select(*key, LINE).filter(pl.col(LINE).is_null())
    example = "" if unmatched.is_empty() else f"; the first is {first_key(unmatched, key)}"
    print(printable(f"{path.name} by {' and '.join(key)}: {len(unmatched):,} of {len(left):,} rows unmatched{example}"))
    return joined.drop(LINE)


def join_weather(days: pl.DataFrame, path: Path, names_path: Path, dates: Parser) -> pl.DataFrame:
    days = left_join(days, read_table(names_path, {"State": text, "StateName": text}, {}), ["State"], names_path)
    weather = read_table(
        path, {"file": text, "Date": dates}, {"Events": text, **dict.fromkeys(WEATHER_NUMBERS, number)}
    )
    return left_join(days, weather.rename({"file": "StateName"}), ["StateName", "Date"], path).drop("StateName")


def first_day(weeks: pl.Series) -> pl.Series:
    """Google writes a week as `2012-12-02 - 2012-12-08`, from Sunday to Saturday."""
    return date(weeks.str.replace(r" - .*", ""))


def sunday_before(day: pl.Expr) -> pl.Expr:
    return day - pl.duration(days=day.dt.weekday() % 7)


def join_trend(days: pl.DataFrame, path: Path) -> pl.DataFrame:
    trend = read_table(path, {"file": text, "week": first_day, "trend": number}, {})
    check_key(path, trend, ["file", "week"])
    # Rossmann_DE_SN is Saxony and Rossmann_DE all Germany. The stores' table has Bremen and Lower Saxony as one.
    state = pl.col("file").str.extract(r"_DE_(.+)$").replace("NI", "HB,NI")
    trend = trend.select(LINE, State=state, TrendWeek=sunday_before(pl.col("week")), Trend="trend")
    days = days.with_columns(TrendWeek=sunday_before(pl.col("Date")))
    germany = trend.filter(pl.col("State").is_null()).select(LINE, "TrendWeek", TrendGermany="Trend")
    days = left_join(days, germany, ["TrendWeek"], path)
    if "State" in days.columns:
        days = left_join(days, trend.drop_nulls("State"), ["State", "TrendWeek"], path)
    return days.drop("TrendWeek")


def with_store_ages(days: pl.DataFrame, max_months: int, max_weeks: int) -> pl.DataFrame:
    """Count months of competition and weeks of Promo2: 0 before they begin, or if the start is unknown."""
    day = pl.col("Date").dt
    months = 12 * (day.year() - pl.col("CompetitionOpenSinceYear")) + day.month() - pl.col("CompetitionOpenSinceMonth")
    weeks = 52 * (day.iso_year() - pl.col("Promo2SinceYear")) + day.week() - pl.col("Promo2SinceWeek")
    return days.with_columns(
        CompetitionMonthsOpen=months.clip(0, max_months).fill_null(0).cast(pl.Int32),
        Promo2Weeks=weeks.clip(0, max_weeks).fill_null(0).cast(pl.Int32),
    )


def run(params: Params) -> None:
    show_settings(params)
    paths = find_tables(params.source or params.dir / "sample")
    output = params.dir / "joined.csv"
    refuse_to_overwrite(output, paths.values())

    dates = functools.partial(date, form=params.date_format)
    days = read_days(paths["train"], paths.get("test"), dates)
    stores = read_table(paths["store"], STORE_COLUMNS, {"State": text}, keep_others=True)
    days = left_join(days, stores, ["Store"], paths["store"])
    if path := paths.get("store_states"):
        days = left_join(days, read_table(path, {"Store": text, "State": text}, {}), ["Store"], path)
    if path := paths.get("weather"):
        if "State" in days.columns and "state_names" in paths:
            days = join_weather(days, path, paths["state_names"], dates)
        else:
            note(f"{path.name} is left out: it needs store_states.csv and state_names.csv")
    if path := paths.get("googletrend"):
        days = join_trend(days, path)

    write_table(output, with_store_ages(days, params.max_competition_months, params.max_promo2_weeks))
    print(printable(f"{output}: {len(days):,} rows, {days['Sales'].null_count():,} of them with blank Sales"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
