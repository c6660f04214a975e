"""Step 2: the calendar's counts against a naive loop, closures, and roles."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.naive_calendar import naive_event_counts
from knocklib.base.messages import KnockError
from tabular import sales2_features as step

MONDAY = datetime.date(2024, 1, 1)


def counts(rows, cap):
    groups, days, happened = zip(*rows, strict=True)
    calendar = step.calendar_of(pl.Series(groups), pl.Series(days, dtype=pl.Int32).cast(pl.Date))
    return pl.DataFrame(step.event_columns("Event", calendar.spread(np.array(happened)), calendar, cap)).rows()


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(-20, 25), st.booleans()),
        min_size=1,
        max_size=80,
        unique_by=lambda row: row[:2],
    ),
    st.integers(1, 60),
)
def test_counts_equal_a_naive_loop_whatever_the_gaps_and_order(rows, cap):
    assert counts(rows, cap) == naive_event_counts(rows, cap)


def test_counts_by_hand():
    rows = [("a", 0, False), ("a", 3, True), ("a", 9, False), ("a", 10, False), ("b", 3, False)]
    assert counts(rows, 30) == [(30, 3, 0, 1), (0, 0, 1, 1), (6, 30, 1, 0), (7, 30, 0, 0), (30, 30, 0, 0)]


def test_counts_on_real_stores(corpora):
    days = pl.read_csv(corpora / "rossmann" / "train.csv.gz", columns=["Store", "Date", "SchoolHoliday"])
    days = days.filter(pl.col("Store") % 100 == 13)
    day_number = pl.col("Date").str.to_date().to_physical()
    rows = days.select(pl.col("Store").cast(str), day_number, pl.col("SchoolHoliday") == 1).rows()
    assert counts(rows, 500) == naive_event_counts(rows, 500)


def features(folder, rows, header="Store,Date,Sales,Open", **options):
    """Each row is a store, a number of days from `MONDAY`, and the other cells."""
    lines = [",".join(map(str, [store, MONDAY + datetime.timedelta(day), *rest])) for store, day, *rest in rows]
    (folder / "joined.csv").write_text("\n".join([header, *lines]) + "\n")
    step.run(step.Params(**{"dir": folder, "max_days": 9, "rest_day": "sunday", "long_closure": 4, **options}))
    return pl.read_csv(folder / "features.csv")


@settings(max_examples=12)
@given(st.sets(st.integers(0, 27), max_size=20))
def test_a_closed_row_and_a_missing_row_are_the_same_closure(tmp_path_factory, shut):
    folder = tmp_path_factory.mktemp("closures")
    rows = [(store, day, 5, int(store == 1 or day not in shut)) for store in (1, 2) for day in range(28)]
    with_rows = features(folder, rows)
    assert with_rows.filter(IsOpen=1).equals(features(folder, [row for row in rows if row[3]]))
    expected = naive_event_counts([(store, day, not is_open and day % 7 != 6) for store, day, _, is_open in rows], 9)
    assert with_rows.select("DaysSinceClosure", "DaysUntilClosure", "^Week.*Closure$").rows() == expected


def test_only_a_run_of_shut_days_is_a_long_closure(tmp_path):
    table = features(tmp_path, [(1, day, 5, 1) for day in (0, 4, 5, 10, 11)], max_days=5)
    assert table["DaysUntilLongClosure"].to_list()[:3] == [6, 2, 1]
    assert table["DaysSinceLongClosure"].to_list()[3:] == [1, 2]


def test_a_store_that_is_not_asked_about_has_not_closed(tmp_path):
    rows = [(1, 0, 5, 1), (2, 0, 5, 1), (3, 0, 5, 1), (1, 1, "", 1), (1, 2, "", ""), (2, 1, "", 1)]
    table = features(tmp_path, rows)
    assert table["DaysUntilClosure"].to_list()[:3] == [9, 2, 9]
    assert table["IsOpen"].min() == 1


def test_date_parts(tmp_path):
    row = features(tmp_path, [(1, 57, 5, 1)]).row(0, named=True)  # Tuesday 27 February, in a leap year
    names = ["DayOfWeek", "DayOfMonth", "WeekOfYear", "Month", "Year", "DaysLeftInMonth"]
    assert [row[name] for name in names] == [2, 27, 9, 2, 2024, 2]


def test_no_feature_depends_on_the_target_or_the_customers(tmp_path):
    def inputs(scale):
        rows = [(1, day, scale * day, day * day * scale) for day in range(20)]
        return features(tmp_path, rows, "Store,Date,Sales,Customers").drop("Sales")

    assert inputs(1).equals(inputs(7))
    assert "Customers" not in (tmp_path / "roles.json").read_text()


def test_roles_name_the_columns_of_any_table(tmp_path):
    roles = {"group": "site", "date": "day", "target": "visits", "events": ("offer",), "continuous": ("rain",)}
    table = features(
        tmp_path, [("x", 0, 5, "no", 1.5), ("x", 1, 6, "yes", "NA")], "site,day,visits,offer,rain", **roles
    )
    assert table["DaysUntiloffer"].to_list() == [1, 0]
    assert table["rain"].to_list() == [1.5, None]
    assert json.loads((tmp_path / "roles.json").read_text())["baseline"] == ["site", "DayOfWeek", "offer"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"continuous": ("Sales",)}, "Sales is given two roles"),
        ({"categories": ("Month",)}, "makes a column named Month"),
        ({"events": ("Fair",)}, "no column Fair"),
        ({"group": ""}, "line 3: Date 2024-01-01 repeats line 2"),
    ],
)
def test_roles_that_cannot_work_are_refused(tmp_path, options, complaint):
    with pytest.raises(KnockError, match=complaint):
        features(tmp_path, [(1, 0, 5, 1), (2, 0, 5, 1)], "Store,Date,Sales,Month", **options)


def test_a_mistyped_year_is_refused_before_it_fills_the_memory(tmp_path):
    with pytest.raises(KnockError, match="mistyped year"):
        features(tmp_path, [(store, 0, 5, 1) for store in range(100)] + [(0, 2_000_000, 5, 1)])
