"""Step 1, and the reader of tables that it shares with step 2."""

import datetime
import gzip

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knocklib.base.messages import KnockError
from saleslib.cells import date, number, text
from saleslib.tables import LINE, read_table, write_table
from tabular import sales1_join as step

TRAIN = """Store,Date,Sales,Customers,Open,Promo,StateHoliday,SchoolHoliday
2,2020-03-08,250.5,9,1,1,0,0
1,2020-03-07,100,8,1,0,a,1
9,2020-03-07,300,7,1,0,0,0
"""
TABLES = {
    "train": TRAIN,
    "test": "Id,Store,Date,Open,Promo,StateHoliday,SchoolHoliday\n1,1,2020-03-09,,1,0,0\n",
    "store": "Store,StoreType,Assortment,CompetitionDistance,CompetitionOpenSinceMonth,CompetitionOpenSinceYear,"
    'Promo2SinceWeek,Promo2SinceYear,PromoInterval\n1,a,x,50,12,2019,,,\n2,b,y,,1,1900,7,2020,"Jan,Apr"\n',
    "store_states": 'Store,State\n1,"HB,NI"\n2,BY\n',
    "state_names": 'StateName,State\nNorth,"HB,NI"\nSouth,BY\n',
    "weather": "file,Date,Max_TemperatureC\nNorth,2020-03-07,4\nSouth,2020-03-07,5\nSouth,2020-03-08,NA\n",
    "googletrend": "file,week,trend\nRossmann_DE_NI,2020-03-01 - 2020-03-07,61\n"
    "Rossmann_DE_BY,2020-03-08 - 2020-03-14,62\nRossmann_DE,2020-03-08 - 2020-03-14,63\n",
}


def join(folder, date_format=None, **changed):
    for name, content in {**TABLES, **changed}.items():
        if content is not None:
            (folder / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    caps = {"max_competition_months": 24, "max_promo2_weeks": 25}
    step.run(step.Params(source=folder, dir=folder, date_format=date_format, **caps))
    return (folder / "joined.csv").read_bytes()


def test_every_row_keeps_its_place_and_finds_its_match(tmp_path, capsys):
    joined = pl.read_csv(join(tmp_path))
    names = ["Store", "Sales", "Max_TemperatureC", "Trend", "TrendGermany", "CompetitionMonthsOpen", "Promo2Weeks"]
    assert joined.select(names).rows() == [
        (2, 250.5, None, 62, 63, 24, 3),
        (1, 100, 4, 61, None, 3, 0),
        (9, 300, None, None, None, 0, 0),
        (1, None, None, None, 63, 3, 0),
    ]
    assert "Customers" not in joined.columns
    assert "store.csv by Store: 1 of 4 rows unmatched; the first is Store 9" in capsys.readouterr().out


@pytest.mark.parametrize("absent", ["test", "store_states", "state_names", "weather", "googletrend"])
def test_optional_tables(tmp_path, absent):
    assert pl.read_csv(join(tmp_path, **{absent: None}))["Store"].to_list()[:3] == [2, 1, 9]


SAVED_AGAIN = {
    "bom and crlf": lambda table: "\ufeff" + table.replace("\n", "\r\n"),
    "cr": lambda table: table.replace("\n", "\r"),
    "semicolons and decimal commas": lambda table: table.replace(",", ";").replace(".", ","),
    "tabs": lambda table: table.replace(",", "\t"),
    "title and blank rows": lambda table: "Sales report\n\n" + table.replace("\n", "\n\n,,,,,,,\n"),
    "header case": lambda table: table.replace("Store,Date", " STORE , date").replace("StateHoliday", "state_holiday"),
    "no final newline": str.rstrip,
    "midnight": lambda table: table.replace("-07,", "-07 00:00:00,"),
    "whole numbers as floats": lambda table: table.replace("\n1,", "\n1.0,").replace(",0\n", ",0.0\n"),
    "switches in words": lambda table: table.replace("9,1,1,0,0", "9,TRUE,TRUE,FALSE,no"),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_table_saved_another_way_gives_the_same_result(tmp_path, way):
    assert join(tmp_path, train=SAVED_AGAIN[way](TRAIN)) == join(tmp_path)


def test_dates_in_a_stated_form(tmp_path):
    assert join(tmp_path, "%d/%m/%Y", train=TRAIN.replace("2020-03-07", "7/3/2020")) == join(tmp_path)
    with pytest.raises(KnockError, match="'7/3/20' is not a date"):
        join(tmp_path, "%d/%m/%Y", train=TRAIN.replace("2020-03-07", "7/3/20"))
    with pytest.raises(KnockError, match="--date-format"):
        join(tmp_path, "%Q%H", train=TRAIN.replace("2020-03-07", "7/3/20"))


def test_a_name_spelled_another_way_in_one_table_finds_its_match(tmp_path):
    assert join(tmp_path, state_names=TABLES["state_names"].replace("South,BY", "SOUTH,BY")) == join(tmp_path)


def test_a_column_that_is_named_exactly_wins_over_one_named_alike(tmp_path):
    assert pl.read_csv(join(tmp_path, train=TRAIN.replace("Customers", "sales %")))["Sales"][0] == 250.5


def test_thousands_set_apart_by_spaces():
    assert number(pl.Series(["1 240", "12\u00a0345\u00a0678.5"])).to_list() == [1240, 12345678.5]


def test_gzip(tmp_path):
    clean = join(tmp_path)
    (tmp_path / "train.csv").unlink()
    (tmp_path / "train.csv.gz").write_bytes(gzip.compress(TRAIN.encode()))
    assert join(tmp_path, train=None) == clean


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("train", TRAIN.replace("Sales", "Takings"), "train.csv has no column Sales"),
        ("train", TRAIN.replace("1,2020-03-07", "1,2020-02-30"), "train.csv line 3: Date '2020-02-30' is not a date"),
        ("train", TRAIN.replace("2020-03-08", "08/03/2020"), "line 2: Date '08/03/2020' is not a date"),
        ("train", TRAIN.replace("9,2020-03-07", "9,"), "line 4: Date is blank"),
        ("train", TRAIN + "\n1,2020-03-07,1,1,1,0,0,0\n", "line 6: Store 1, Date 2020-03-07 repeats line 3"),
        ("train", TRAIN.replace("250.5", '"1,250"'), "line 2: Sales '1,250' is not a number"),
        ("train", TRAIN.replace("250.5", "inf"), "line 2: Sales 'inf' is not a number"),
        ("train", TRAIN.replace(",", ";").replace("250.5", "1.250"), "'1.250' may be thousands"),
        ("train", TRAIN.replace("250.5", "250,5"), "train.csv"),
        ("train", TRAIN.replace(",a,", ',"a,'), "train.csv"),
        ("train", TRAIN.replace("Customers", "Sales"), "two columns named Sales"),
        ("train", TRAIN.encode("utf-16"), "not UTF-8"),
        ("train", TRAIN.partition("\n")[0], "no rows"),
        ("train", "", "is empty"),
        ("test", TABLES["test"].replace("03-09", "03-07"), "line 2: Store 1, Date 2020-03-07 is in train.csv too"),
        ("test", TABLES["test"] + "1,2,2020-03-09,1,1,0,0\n", "Id 1 repeats"),
        ("store", TABLES["store"] + "1,c,x,5,,,,,\n", "store.csv line 4: Store 1 repeats line 2"),
        ("weather", TABLES["weather"] + "North,2020-03-07,9\n", "weather.csv line 5: .*North, Date 2020-03-07"),
        ("googletrend", TABLES["googletrend"] + "Rossmann_DE,2020-03-08 - 2020-03-14,1\n", "line 5: .* repeats"),
    ],
)
def test_a_fault_is_named_and_the_earlier_output_stays(tmp_path, name, content, complaint):
    before = join(tmp_path)
    with pytest.raises(KnockError, match=complaint):
        join(tmp_path, **{name: content})
    assert (tmp_path / "joined.csv").read_bytes() == before


@given(st.binary(max_size=30) | st.text('12,;"\n\r -a', max_size=30).map(str.encode), st.booleans())
def test_any_bytes_end_in_a_table_or_a_message(tmp_path_factory, content, has_header):
    path = tmp_path_factory.mktemp("bytes") / "table.csv"
    path.write_bytes(b"a,b,c\n" * has_header + content)
    try:
        assert read_table(path, {"a": text}, {"b": number, "c": date}).height
    except KnockError as error:
        assert "table.csv" in str(error)


def test_text_is_never_written_as_a_formula(tmp_path):
    path = tmp_path / "table.csv"
    write_table(path, pl.DataFrame({"=name": ["=1+1", "@x", "-2+3", "+a", "-2", "NA"]}))
    assert path.read_text().split() == ["'=name", "'=1+1", "'@x", "'-2+3", "'+a", "-2", "NA"]
    once = path.read_bytes()
    write_table(path, read_table(path, {"'=name": text}, {}).drop(LINE))
    assert path.read_bytes() == once


def test_every_real_row_finds_a_match(corpora, tmp_path, capsys):
    step.run(step.Params(source=corpora / "rossmann", dir=tmp_path))
    assert capsys.readouterr().out.count(": 0 of 885,426 rows unmatched") == 6
    last_day = pl.scan_csv(tmp_path / "joined.csv").select(pl.col("Date").str.to_date().max()).collect().item()
    assert last_day == datetime.date(2015, 9, 17)
