"""Join Rossmann's tables into one, with a row for each store and day.

Reads   train.csv and store.csv from the source folder and, where they are there, test.csv, store_states.csv,
        state_names.csv, weather.csv and googletrend.csv. Each may be gzipped, as train.csv.gz.
Writes  joined.csv: the rows of train.csv, then those of test.csv with blank Sales.

Example: python tabular/sales1_join.py ~/rossmann
"""

import sys
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knocklib.base.messages import KnockError, printable
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats.folder import check_output
from saleslib.cells import Parser, date, event, number, switch, text
from saleslib.extra import pl
from saleslib.roles import WEATHER_NUMBERS
from saleslib.tables import LINE, check_key, first_key, in_one_spelling, read_table, write_table


@dataclass(frozen=True)
class Params(Checked):
    source: Path | None = param(None, "the folder of tables (default: sample, in --dir)", positional=True)
    date_format: str | None = param(None, "the form of dates that do not begin with the year, such as %d/%m/%Y")
    match_case: bool = param(False, "take names that differ only in case or spacing for different ones")
    max_competition_months: int = param(24, "cap on the months since a competitor opened", at_least=0)
    max_promo2_weeks: int = param(25, "cap on the weeks since a store joined Promo2", at_least=0)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


TABLES = ("train", "test", "store", "store_states", "state_names", "weather", "googletrend")
DAY_KEY = ["Store", "Date"]
WEEKS_A_YEAR = 52
JOINED_BY_NAME = ("Store", "State", "StateName")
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


def read_tables(paths: dict[str, Path], date_format: str | None) -> dict[str, pl.DataFrame]:
    dates = functools.partial(date, form=date_format)
    days: dict[str, Parser] = {**DAY_COLUMNS, "Date": dates}
    optional = {"Open": switch, "Customers": text, "Id": text}
    train = read_table(paths["train"], {**days, "Sales": number}, optional, keep_others=True)
    # Nobody knows a day's customers in advance, and an Id marks a row as one to forecast.
    tables = {"train": train.drop("Customers", "Id", strict=False)}
    tables["store"] = read_table(paths["store"], STORE_COLUMNS, {"State": text}, keep_others=True)
    shared = dict.fromkeys(tables["train"].drop("Sales", LINE).columns, text)
    required_and_optional: dict[str, tuple[Mapping[str, Parser], Mapping[str, Parser]]] = {
        "test": ({"Id": text, **days}, {**shared, "Open": switch}),
        "store_states": ({"Store": text, "State": text}, {}),
        "state_names": ({"State": text, "StateName": text}, {}),
        "weather": ({"file": text, "Date": dates}, {"Events": text, **dict.fromkeys(WEATHER_NUMBERS, number)}),
        "googletrend": ({"file": text, "week": first_day, "trend": number}, {}),
    }
    tables |= {name: read_table(paths[name], *both) for name, both in required_and_optional.items() if name in paths}
    if "weather" in tables:
        tables["weather"] = tables["weather"].rename({"file": "StateName"})
    return tables


def first_day(weeks: pl.Series) -> pl.Series:
    """Google writes a week as `2012-12-02 - 2012-12-08`, from Sunday to Saturday."""
    return date(weeks.str.replace(r" - .*", ""))


def sunday_before(day: pl.Expr) -> pl.Expr:
    return day - pl.duration(days=day.dt.weekday() % 7)


def all_days(tables: dict[str, pl.DataFrame], paths: dict[str, Path]) -> pl.DataFrame:
    """train and test in one table, so that days since and until an event can be counted across the seam."""
    train, test = tables["train"], tables.get("test")
    check_key(paths["train"], train, DAY_KEY)
    if test is None:
        return train.drop(LINE)
    check_key(paths["test"], test, DAY_KEY)
    check_key(paths["test"], test, ["Id"])
    both = test.join(train, on=DAY_KEY, how="semi").sort(LINE)
    if not both.is_empty():
        where = f"{paths['test']} line {both[LINE][0]}"
        raise KnockError(f"{where}: {first_key(both, DAY_KEY)} is in {paths['train'].name} too")
    return pl.concat([train, test], how="diagonal").drop(LINE)


def left_join(left: pl.DataFrame, right: pl.DataFrame, key: list[str], path: Path) -> tuple[pl.DataFrame, str]:
    """Add the columns of `right`, and say how many rows found no match. No row is gained or lost."""
    check_key(path, right, key)
    if clashes := [name for name in right.columns if name in left.columns and name not in key]:
        raise KnockError(f"{path}: another table has a column {clashes[0]} too; remove or rename one")
    both = left.join(right, on=key, how="left", validate="m:1", maintain_order="left")
    unmatched = both.select(*key, LINE).filter(pl.col(LINE).is_null())
    example = "" if unmatched.is_empty() else f"; the first is {first_key(unmatched, key)}"
    outcome = f"{path.name} by {' and '.join(key)}: {len(unmatched):,} of {len(left):,} rows unmatched{example}"
    return both.drop(LINE), outcome


def trends(trend: pl.DataFrame, path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All Germany's trend by week, and each state's."""
    check_key(path, trend, ["file", "week"])
    # Rossmann_DE_SN is Saxony and Rossmann_DE all Germany. The stores' table has Bremen and Lower Saxony as one.
    state = pl.col("file").str.extract(r"_DE_(.+)$").replace("NI", "HB,NI")
    trend = trend.select(LINE, State=state, TrendWeek=sunday_before(pl.col("week")), Trend="trend")
    germany = trend.filter(pl.col("State").is_null()).select(LINE, "TrendWeek", TrendGermany="Trend")
    return germany, trend.drop_nulls("State")


def with_store_ages(days: pl.DataFrame, max_months: int, max_weeks: int) -> pl.DataFrame:
    """Count months of competition and weeks of Promo2: 0 before they begin, or if the start is unknown."""
    day = pl.col("Date").dt
    months = 12 * (day.year() - pl.col("CompetitionOpenSinceYear")) + day.month() - pl.col("CompetitionOpenSinceMonth")
    weeks = WEEKS_A_YEAR * (day.iso_year() - pl.col("Promo2SinceYear")) + day.week() - pl.col("Promo2SinceWeek")
    return days.with_columns(
        CompetitionMonthsOpen=months.clip(0, max_months).fill_null(0).cast(pl.Int32),
        Promo2Weeks=weeks.clip(0, max_weeks).fill_null(0).cast(pl.Int32),
    )


def joined(tables: dict[str, pl.DataFrame], paths: dict[str, Path], params: Params) -> tuple[pl.DataFrame, list[str]]:
    """The one table, and a line on how each join went. The paths only name the tables in messages."""
    has_states = "store_states" in tables or "State" in tables["store"].columns + tables["train"].columns
    joins, outcomes = [("store", tables["store"], ["Store"])], []
    if "store_states" in tables:
        joins.append(("store_states", tables["store_states"], ["Store"]))
    if "weather" in tables and "state_names" in tables and has_states:
        joins.append(("state_names", tables["state_names"], ["State"]))
        joins.append(("weather", tables["weather"], ["StateName", "Date"]))
    elif "weather" in tables:
        outcomes.append(f"{paths['weather'].name} is left out: it needs store_states.csv and state_names.csv")
    if "googletrend" in tables:
        germany, states = trends(tables["googletrend"], paths["googletrend"])
        joins.append(("googletrend", germany, ["TrendWeek"]))
        if has_states:
            joins.append(("googletrend", states, ["State", "TrendWeek"]))

    days = all_days(tables, paths).with_columns(TrendWeek=sunday_before(pl.col("Date")))
    for name, table, key in joins:
        days, outcome = left_join(days, table, key, paths[name])
        outcomes.append(outcome)
    days = days.drop("TrendWeek", "StateName", strict=False)
    return with_store_ages(days, params.max_competition_months, params.max_promo2_weeks), outcomes


def run(params: Params) -> None:
    show_settings(params)
    paths = find_tables(params.source or params.dir / "sample")
    output = params.dir / "joined.csv"
    check_output(output, params.dir, inputs=paths.values())
    tables = in_one_spelling(read_tables(paths, params.date_format), () if params.match_case else JOINED_BY_NAME)
    days, outcomes = joined(tables, paths, params)
    write_table(output, days)
    for outcome in outcomes:
        print(printable(outcome))
    print(printable(f"{output}: {len(days):,} rows, {days['Sales'].null_count():,} of them with blank Sales"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
