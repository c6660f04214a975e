"""What a cell of a table means: a parser for each kind of column, and one spelling for each name."""

from collections.abc import Callable

from knocklib.base.messages import KnockError
from saleslib.extra import pl

BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none"]  # in a column of numbers or events; elsewhere they are text
YES, NO = ["true", "yes"], ["false", "no"]
LARGEST_NUMBER = 1e30  # the network works in float32, which ends at 3e38
YEARS = 1000, 9999  # of four digits: %Y would read 15 as the year 15

Parser = Callable[[pl.Series], pl.Series]


class BadCell(Exception):
    """A parser's complaint: the cell's text, and what is wrong with it."""


def text(cells: pl.Series) -> pl.Series:
    """`1.0` and `1` are one level: a single blank makes pandas write a whole column the first way."""
    return cells.str.replace(r"^(-?\d+)\.0{1,2}$", "${1}")


def number(cells: pl.Series) -> pl.Series:
    ungrouped = cells.str.replace_all(r"\s(\d{3})", "${1}")  # 1 240 can mean only one thing, unlike 1,240
    numbers = ungrouped.cast(pl.Float64, strict=False)
    numbers = numbers.set(~(numbers.abs() < LARGEST_NUMBER).fill_null(False), None)
    _refuse(cells, numbers.is_null() & ~_is_one_of(cells, BLANKS), "is not a number; write it like 1234.5")
    return numbers


def switch(cells: pl.Series) -> pl.Series:
    """A number, or yes or no in words."""
    return number(cells.set(_is_one_of(cells, YES), "1").set(_is_one_of(cells, NO), "0"))


def event(cells: pl.Series) -> pl.Series:
    """Text, in which every way to say that nothing happened becomes 0."""
    is_zero = (cells.cast(pl.Float64, strict=False) == 0).fill_null(False)
    return text(cells).set(is_zero | _is_one_of(cells, NO + BLANKS), "0").set(_is_one_of(cells, YES), "1")


def date(cells: pl.Series, form: str | None = None) -> pl.Series:
    """The year comes first, unless `form` says otherwise: 01/02/2015 is January here and February there."""
    days = cells.str.extract(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?)(?:[ T]0?0:00(?::00(?:\.0+)?)?Z?)?$")
    dates = days.str.replace_all("[/.]", "-").str.to_date("%Y-%m-%d", strict=False)
    if form:
        try:
            dates = dates.fill_null(cells.str.to_date(form, strict=False))
        except pl.exceptions.PolarsError:
            raise KnockError(f"--date-format {form} is not a form of date such as %d/%m/%Y") from None
    is_date = dates.dt.year().is_between(*YEARS).fill_null(False)
    _refuse(cells, ~is_date, "is not a date; write it like 2015-07-31, or give its --date-format, like %d/%m/%Y")
    return dates


def with_decimal_points(cells: pl.Series) -> pl.Series:
    """Spreadsheets that separate with semicolons write 5,5 for 5.5, and may write 5.263 for 5263."""
    is_ambiguous = cells.str.contains(r"^-?[1-9]\d{0,2}[.,]\d{3}$")
    if is_ambiguous.sum() == cells.str.contains("[.,]").sum():
        _refuse(cells, is_ambiguous, "may be thousands or a fraction; save it without thousands separators")
    return cells.zip_with(~cells.str.contains(r"^-?\d{1,20},\d+$"), cells.str.replace(",", "."))


def respellings(cells: pl.Series) -> dict[str, str]:
    """For each name that differs from a commoner one only in how it was typed, that one: `Leeds` for `LEEDS`."""
    lower = pl.col("spelling").str.normalize("NFKC").str.to_lowercase()
    plain = lower.str.replace_all(r"\s+", " ").str.replace_all(r"[\p{Cc}\p{Cf}]|\.$", "")  # the unseen, and a full stop
    counts = cells.drop_nulls().rename("spelling").value_counts().sort("count", "spelling", descending=True)
    pairs = counts.select("spelling", commonest=pl.col("spelling").first().over(plain))
    return dict(pairs.filter(pl.col("spelling") != pl.col("commonest")).rows())


def _is_one_of(cells: pl.Series, words: list[str]) -> pl.Series:
    return cells.str.to_lowercase().is_in(words).fill_null(False)


def _refuse(cells: pl.Series, is_bad: pl.Series, complaint: str) -> None:
    if is_bad.any():
        raise BadCell(cells.filter(is_bad)[0], complaint)
