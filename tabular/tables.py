"""Read CSV tables as people save them, check their cells and keys, and write them safely."""

import csv
import gzip
import itertools
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from knocklib.base.files import replacing
from knocklib.base.messages import KnockError
from tabular.extra import pl

LINE = "__line__"  # a column that `read_table` adds, so that a message can point into the file
SEPARATORS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 20
BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none"]  # in a column of numbers or events; elsewhere they are text
YES, NO = ["true", "yes"], ["false", "no"]

Parser = Callable[[pl.Series], pl.Series]


class BadCell(Exception):
    """A parser's complaint: the cell's text, and what is wrong with it."""


def text(cells: pl.Series) -> pl.Series:
    """`1.0` and `1` are one level: a single blank makes pandas write a whole column the first way."""
    return cells.str.replace(r"^(-?\d+)\.0{1,2}$", "${1}")


def number(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    numbers = numbers.set(~(numbers.abs() < 1e30).fill_null(False), None)  # the network works in float32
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
    is_date = dates.dt.year().is_between(1000, 9999).fill_null(False)  # %Y would read 15 as the year 15
    _refuse(cells, ~is_date, "is not a date; write it like 2015-07-31, or give its --date-format, like %d/%m/%Y")
    return dates


def _is_one_of(cells: pl.Series, words: list[str]) -> pl.Series:
    return cells.str.to_lowercase().is_in(words).fill_null(False)


def _refuse(cells: pl.Series, is_bad: pl.Series, complaint: str) -> None:
    if is_bad.any():
        raise BadCell(cells.filter(is_bad)[0], complaint)


def read_table(
    path: Path, required: Mapping[str, Parser], optional: Mapping[str, Parser], *, keep_others: bool = False
) -> pl.DataFrame:
    """Read the named columns, each through its parser, and `LINE`. Blank cells are null; blank rows are dropped."""
    parsers = {**optional, **required}
    cells, separator = _read_cells(path, list(required), list(parsers))
    kept = [name for name in cells.columns if name != LINE and (keep_others or name in parsers)]
    if cells.is_empty():
        raise KnockError(f"{path} has a header but no rows")
    parsed = (_parse(path, cells, name, parsers.get(name, text), separator) for name in kept)
    return pl.DataFrame([*parsed, cells[LINE]])


def _read_cells(path: Path, required: list[str], known: list[str]) -> tuple[pl.DataFrame, str]:
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            head = list(itertools.islice(file, MOST_LINES_ABOVE_HEADER + 1))
        above, separator, names = _find_header(path, head, required, known)
        cells = pl.read_csv(
            path,
            separator=separator,
            eol_char="\r" if head[above].endswith("\r") else "\n",
            skip_lines=above,
            infer_schema=False,
            glob=False,
        )
    except UnicodeDecodeError:
        raise KnockError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except (pl.exceptions.PolarsError, csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise KnockError(f"{path} is not a well-formed UTF-8 CSV table: {first_line(error)}") from None
    if len(names) != cells.width:
        raise KnockError(f"{path} line {above + 1}: the header has a stray quote or a line break")
    cells = cells.select(pl.nth(place).alias(name) for place, name in enumerate(names) if name)
    is_filled = pl.any_horizontal(pl.exclude(LINE).str.strip_chars() != "")
    return cells.with_row_index(LINE, offset=above + 2).filter(is_filled), separator


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:120]


def _find_header(path: Path, head: list[str], required: list[str], known: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first line, cut at any usual separator, that holds most of the required names."""
    if not any(line.strip() for line in head):
        raise KnockError(f"{path} is empty")
    spelling = {_plain(name): name for name in known}

    def names_in(line: str, separator: str) -> list[str]:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [spelling.get(_plain(field), field.strip()) for field in fields]

    readings = [(above, mark, names_in(line, mark)) for above, line in enumerate(head) for mark in SEPARATORS]
    above, separator, names = max(readings, key=lambda one: (len(set(required) & set(one[2])), len(one[2]) > 1))
    require_columns(path, names, required)
    for name in names:
        if name and names.count(name) > 1:
            raise KnockError(f"{path} has two columns named {name}; rename one")
    return above, separator, names


def _plain(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def _parse(path: Path, table: pl.DataFrame, name: str, parser: Parser, separator: str) -> pl.Series:
    """A column has few distinct cells, so parse those and look the rest up."""
    column = table[name]
    distinct = column.unique(maintain_order=True).drop_nulls()
    distinct = distinct.filter(distinct.str.strip_chars() != "")
    cells = distinct.str.strip_chars()
    try:
        parsed = parser(_with_decimal_points(cells) if separator == ";" and parser is number else cells)
    except BadCell as bad:
        cell, complaint = bad.args
        line = table.filter(column.str.strip_chars() == cell)[LINE][0]
        raise KnockError(f"{path} line {line}: {name} {cell[:40]!r} {complaint}") from None
    return column.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype).cast(parsed.dtype)


def _with_decimal_points(cells: pl.Series) -> pl.Series:
    """Spreadsheets that separate with semicolons write 5,5 for 5.5, and may write 5.263 for 5263."""
    is_ambiguous = cells.str.contains(r"^-?[1-9]\d{0,2}[.,]\d{3}$")
    if is_ambiguous.sum() == cells.str.contains("[.,]").sum():
        _refuse(cells, is_ambiguous, "may be thousands or a fraction; save it without thousands separators")
    return cells.zip_with(~cells.str.contains(r"^-?\d{1,20},\d+$"), cells.str.replace(",", "."))


def require_columns(path: Path, present: Sequence[str], wanted: Sequence[str]) -> None:
    if missing := [name for name in wanted if name not in present]:
        found = ", ".join(name[:30] for name in present[:60])
        raise KnockError(f"{path} has no column {', '.join(missing)}; its columns are: {found}")


def check_key(path: Path, table: pl.DataFrame, key: Sequence[str]) -> None:
    """Refuse a table from `read_table` in which the key is blank or names two rows."""
    for name in key:
        if table[name].has_nulls():
            raise KnockError(f"{path} line {table.filter(pl.col(name).is_null())[LINE][0]}: {name} is blank")
    repeats = table.select(*key, LINE).filter(pl.struct(key).is_duplicated())
    if not repeats.is_empty():
        first, second = repeats.join(repeats.head(1), on=key, how="semi")[LINE].sort()[:2]
        raise KnockError(f"{path} line {second}: {first_key(repeats, key)} repeats line {first}; keep one of them")


def first_key(table: pl.DataFrame, key: Sequence[str]) -> str:
    return ", ".join(f"{name} {table[name][0]}" for name in key)


def defused(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Doing so twice changes nothing."""
    distinct = cells.unique().drop_nulls()
    is_formula = distinct.str.contains(r"^[=+\-@\t\r]") & ~distinct.str.contains(r"^[+-]\d+(\.\d+)?$")
    formulas = distinct.filter(is_formula)
    return cells if formulas.is_empty() else cells.replace(formulas, "'" + formulas)


def safe_name(name: str) -> str:
    """A column's name, or one cell, as `write_table` spells it."""
    return defused(pl.Series([name]))[0]


def write_table(path: Path, table: pl.DataFrame) -> None:
    table = table.with_columns(defused(column) for column in table if column.dtype == pl.String)
    with replacing(path) as file:
        table.rename(safe_name).write_csv(file)
