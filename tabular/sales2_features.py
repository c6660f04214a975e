"""Give each row of a daily table its date parts and its place among the events around it.

Reads   joined.csv, or with --input any table that has a row for each group and day. Rows with a blank target
        are the ones to forecast.
Writes  features.csv, with the same rows in the same order, and roles.json, which tells step 3 what each column is.

No feature is made from the target's values, so none can leak the answer.

Example: python tabular/sales2_features.py --input visits.csv --date day --group site --target visits --events offer
"""

import sys
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats.folder import check_output
from saleslib.cells import Parser, date, event, number, switch, text
from saleslib.extra import pl
from saleslib.roles import IS_OPEN, WEATHER_NUMBERS, WEEKDAY, Roles, write_features
from saleslib.tables import LINE, check_key, in_one_spelling, read_table

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Params(Checked):
    input: Path | None = param(None, "the daily table (default: joined.csv in --dir)")
    target: str = param("Sales", "the column to forecast")
    date: str = param("Date", "the column of dates")
    date_format: str | None = param(None, "the form of dates that do not begin with the year, such as %d/%m/%Y")
    group: str = param("Store", "the column that tells one series from another; '' if there is only one")
    open: str | None = param(None, "the column that is 0 on closed days (default: Open, if there is one)")
    id: str | None = param(None, "the column that names a row in the submission (default: Id, if there is one)")
    events: tuple[str, ...] = param((), "a column that is 0 or blank on ordinary days; repeat the flag for more")
    categories: tuple[str, ...] = param((), "a column to learn an embedding for; repeat the flag for more")
    continuous: tuple[str, ...] = param((), "a column of numbers; repeat the flag for more")
    match_case: bool = param(False, "take names that differ only in case or spacing for different ones")
    rest_day: str = param("sunday", "the weekday on which being shut is no event", choices=(*WEEKDAYS, "none"))
    long_closure: int = param(6, "days in a row that make a closure a long one", at_least=2)
    max_days: int = param(14, "cap on days since and until, and their value with no event", at_least=1, at_most=9999)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


# A role that is given no columns takes those of Rossmann's that the table has.
ROSSMANN = {
    "open": ("Open",),
    "id": ("Id",),
    "events": ("Promo", "StateHoliday", "SchoolHoliday"),
    "categories": (
        *("StoreType", "Assortment", "State", "PromoInterval", "Events"),
        *("CompetitionOpenSinceYear", "CompetitionMonthsOpen", "Promo2SinceYear", "Promo2Weeks"),
    ),
    "continuous": ("CompetitionDistance", *WEATHER_NUMBERS, "Trend", "TrendGermany"),
}
PARSERS = {"id": text, "categories": text, "events": event, "continuous": number, "open": switch}
WINDOW = 7  # a week holds each weekday once, so its sum has no weekly rhythm
LONG_CLOSURE_REACH = 4  # times --max-days: a refit is felt for weeks, and a holiday for days
SHARE_DECIMALS = 3  # more would only lengthen features.csv
MOST_CALENDAR_CELLS = 50_000_000  # the grids of that many take about 2 GB
ONLY_GROUP = "Series"  # the group's column, for a table that has none


@dataclass(frozen=True)
class Calendar:
    """A grid of groups by consecutive dates, and each row's cell in it. On it, gaps and row order cannot matter."""

    shape: tuple[int, int]
    cells: np.ndarray
    first_weekday: int  # Monday is 0

    def spread(self, flags: np.ndarray | bool) -> np.ndarray:
        grid = np.zeros(self.shape, bool)
        grid.reshape(-1)[self.cells] = flags
        return grid

    def at_rows(self, grid: np.ndarray) -> np.ndarray:
        return np.broadcast_to(grid, self.shape).take(self.cells)


def calendar_of(groups: pl.Series, dates: pl.Series) -> Calendar:
    group = groups.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().astype(np.int64)
    day = dates.to_physical().to_numpy()
    shape = int(group.max()) + 1, int(day.max() - day.min()) + 1
    if shape[0] * shape[1] > MOST_CALENDAR_CELLS:
        raise KnockError(
            f"{shape[0]:,} groups from {dates.min()!s} to {dates.max()!s} are more than {MOST_CALENDAR_CELLS:,} "
            "group-days; look for a mistyped year, or split the table"
        )
    return Calendar(shape, group * shape[1] + (day - day.min()), dates.gather([int(day.argmin())])[0].weekday())


def days_since(happened: np.ndarray, cap: int) -> np.ndarray:
    """0 on the day itself, and `cap` if it was that long ago or never. Both grids are (groups, dates)."""
    today = np.arange(happened.shape[1], dtype=np.int32)
    latest = np.maximum.accumulate(np.where(happened, today, -cap), axis=1)
    return np.minimum(today - latest, cap).astype(np.int16)


def days_until(happened: np.ndarray, cap: int) -> np.ndarray:
    return days_since(happened[:, ::-1], cap)[:, ::-1]


def sum_back(happened: np.ndarray) -> np.ndarray:
    """How many of the 7 dates that end with this one had the event."""
    total = happened.astype(np.int8)
    for days_ago in range(1, WINDOW):
        total[:, days_ago:] += happened[:, :-days_ago]
    return total


def sum_ahead(happened: np.ndarray) -> np.ndarray:
    return sum_back(np.ascontiguousarray(happened[:, ::-1]))[:, ::-1]


def event_columns(name: str, happened: np.ndarray, calendar: Calendar, cap: int) -> list[pl.Series]:
    grids = {
        f"DaysSince{name}": days_since(happened, cap),
        f"DaysUntil{name}": days_until(happened, cap),
        f"WeekBack{name}": sum_back(happened),
        f"WeekAhead{name}": sum_ahead(happened),
    }
    return [pl.Series(column, calendar.at_rows(grid)) for column, grid in grids.items()]


def shut_days(calendar: Calendar, is_open: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """A group is shut on a date if its row says so or it has no row.

    Kaggle asks about only some of the stores. The others have not shut down: the table just stops following them.
    """
    last_known_day = (calendar.cells[is_known] % calendar.shape[1]).max(initial=-1)
    is_history = np.arange(calendar.shape[1]) <= last_known_day
    is_followed = is_history | calendar.spread(True)[:, ~is_history].any(axis=1, keepdims=True)
    return ~calendar.spread(is_open) & is_followed


def closure_columns(shut: np.ndarray, calendar: Calendar, params: Params) -> list[pl.Series]:
    weekdays = np.array(WEEKDAYS)[(calendar.first_weekday + np.arange(calendar.shape[1])) % 7]
    closure = shut & (weekdays != params.rest_day)
    # A refit is not a holiday: it begins with a clearance and ends with a reopening.
    run_length = days_since(~shut, params.long_closure) + days_until(~shut, params.long_closure) - 1
    long_closure = shut & (run_length >= params.long_closure)
    # If most groups are shut together it is a public holiday, even where the table has no row to say so.
    share = np.pad((closure & ~long_closure).mean(axis=0).round(SHARE_DECIMALS), 1)
    shares = {"ShareShutYesterday": share[:-2], "ShareShutToday": share[1:-1], "ShareShutTomorrow": share[2:]}
    return [
        *event_columns("Closure", closure, calendar, params.max_days),
        *event_columns("LongClosure", long_closure, calendar, LONG_CLOSURE_REACH * params.max_days)[:2],
        *(pl.Series(name, calendar.at_rows(by_date)) for name, by_date in shares.items()),
    ]


def date_parts(dates: pl.Series) -> tuple[list[pl.Series], list[pl.Series]]:
    """Categories, and numbers. The year is a number, so that a new year is treated like the last one seen."""
    day = dates.dt
    categories = {WEEKDAY: day.weekday(), "DayOfMonth": day.day(), "WeekOfYear": day.week(), "Month": day.month()}
    numbers = {"Year": day.year(), "DaysLeftInMonth": day.days_in_month() - day.day()}
    return pl.DataFrame(categories).get_columns(), pl.DataFrame(numbers).get_columns()


def read_daily_table(path: Path, params: Params) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """Return the table, and the columns that each role of `ROSSMANN` has in it."""
    required: dict[str, Parser] = {}
    given = {role: getattr(params, role) for role in ROSSMANN}
    given = {role: (names,) if isinstance(names, str) else names or () for role, names in given.items()}
    dates = functools.partial(date, form=params.date_format)
    named: list[tuple[str, Parser]] = [(params.target, number), (params.date, dates), (params.group, text)]
    for name, parser in named + [(name, PARSERS[role]) for role in given for name in given[role]]:
        if name in required:
            raise KnockError(f"column {name} is given two roles; keep one")
        if name:
            required[name] = parser
    usual = {role: [name for name in ROSSMANN[role] if name not in required] for role in given if not given[role]}
    table = read_table(path, required, {name: PARSERS[role] for role in usual for name in usual[role]})
    present = {role: [name for name in usual.get(role, given[role]) if name in table.columns] for role in given}
    if not params.match_case:
        table = in_one_spelling({"days": table}, [params.group, *present["categories"], *present["events"]])["days"]
    check_key(path, table, [name for name in (params.group, params.date) if name])
    return table.drop(LINE), present


def with_features(table: pl.DataFrame, columns: dict[str, list[str]], params: Params) -> tuple[pl.DataFrame, Roles]:
    table = table.with_columns(pl.col(columns["events"]).fill_null("0"))
    groups = table[params.group] if params.group else pl.repeat("all", len(table), eager=True).alias(ONLY_GROUP)
    calendar = calendar_of(groups, table[params.date])
    is_open = np.ones(len(table), bool)
    for name in columns["open"]:
        is_open = (table[name] != 0).fill_null(True).to_numpy()

    categories, continuous = date_parts(table[params.date])
    counts = []
    for name in columns["events"]:
        counts += event_columns(name, calendar.spread((table[name] != "0").to_numpy()), calendar, params.max_days)
    shut = shut_days(calendar, is_open, table[params.target].is_not_null().to_numpy())
    counts += closure_columns(shut, calendar, params)
    categories += [column for column in counts if column.name.startswith("Week")]
    continuous += [column for column in counts if column.name.startswith("Share")]
    day_counts = [column for column in counts if column.name.startswith("Days")]

    kept = table.drop(params.group, *columns["open"], strict=False).get_columns()
    made = [groups, *kept, pl.Series(IS_OPEN, is_open.astype(np.int8)), *categories, *continuous, *day_counts]
    names = [column.name for column in made]
    if clashes := [name for name in names if names.count(name) > 1]:
        raise KnockError(f"this step makes a column named {clashes[0]}; rename the table's own, or give it no role")
    roles = Roles(
        target=params.target,
        date=params.date,
        group=groups.name,
        id=next(iter(columns["id"]), None),
        baseline=[groups.name, WEEKDAY, *columns["events"][:1]],
        categories=[groups.name, *columns["categories"], *columns["events"], *(column.name for column in categories)],
        continuous=[*columns["continuous"], *(column.name for column in continuous)],
        day_counts=[column.name for column in day_counts],
        counting=f"--rest-day {params.rest_day} --long-closure {params.long_closure} --max-days {params.max_days}",
    )
    return pl.DataFrame(made), roles


def run(params: Params) -> None:
    show_settings(params)
    if not (params.target and params.date):
        raise KnockError("--target and --date must each name a column")
    source, output = params.input or params.dir / "joined.csv", params.dir / "features.csv"
    if not source.is_file():
        raise KnockError(f"{source} is not a file; run sales1_join.py, or name a table with --input")
    check_output(output, params.dir, inputs=[source])
    table, columns = read_daily_table(source, params)
    for role, names in columns.items():
        note(f"{role}: {', '.join(names) or 'none'}")
    features, roles = with_features(table, columns, params)
    write_features(params.dir, features, roles, source)
    to_forecast = features[params.target].null_count()
    print(printable(f"{output}: {len(features):,} rows, {to_forecast:,} with a blank target; {features.width} columns"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
