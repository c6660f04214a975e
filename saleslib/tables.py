"""Read CSV tables as people save them, check their keys, and write them safely."""

import csv
import gzip
import itertools
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from knocklib.base import files, spreadsheets
from knocklib.base.messages import KnockError, note
from knocklib.formats import folder
from saleslib.cells import BadCell, Parser, number, respellings, text, with_decimal_points
from saleslib.extra import pl

LINE = "__line__"  # a column that `read_table` adds, so that a message can point into the file
# So that a message stays a line that can be read: characters of a cell, columns of a header, characters of a reason.
SHOWN_OF_A_CELL, SHOWN_COLUMNS, SHOWN_OF_A_REASON = 40, 60, 120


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
            head = list(itertools.islice(file, spreadsheets.MOST_ROWS_ABOVE_HEADER + 1))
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
    return str(error).partition("\n")[0][:SHOWN_OF_A_REASON]


def _find_header(path: Path, head: list[str], required: list[str], known: list[str]) -> tuple[int, str, list[str]]:
    """The header's place, its separator, and its names, with those that are `known` spelled as they were asked for."""
    if not any(line.strip() for line in head):
        raise KnockError(f"{path} is empty")
    expected = set(map(spreadsheets.plain_name, required)) - {""}
    readings = []
    for separator in spreadsheets.USUAL_SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in head]
        header = spreadsheets.find_header(rows, lambda cell: spreadsheets.plain_name(cell) in expected)
        readings.append((header, separator, [cell.strip() for cell in rows[header.place]]))
    header, separator, found = max(readings, key=lambda reading: (reading[0].expected_names, len(reading[2])))
    # An exact name comes first, or `Sales %` could not stand beside `Sales`.
    spelling = {spreadsheets.plain_name(name): name for name in known if name not in found}
    names = [name if name in known else spelling.get(spreadsheets.plain_name(name), name) for name in found]
    require_columns(path, names, required)
    for name in names:
        if name and names.count(name) > 1:
            raise KnockError(f"{path} has two columns named {name}; rename one")
    return header.place, separator, names


def _parse(path: Path, table: pl.DataFrame, name: str, parser: Parser, separator: str) -> pl.Series:
    """A column has few distinct cells, so parse those and look the rest up."""
    column = table[name]
    distinct = column.unique(maintain_order=True).drop_nulls()
    distinct = distinct.filter(distinct.str.strip_chars() != "")
    cells = distinct.str.strip_chars()
    try:
        parsed = parser(with_decimal_points(cells) if separator == ";" and parser is number else cells)
    except BadCell as bad:
        cell, complaint = bad.args
        line = table.filter(column.str.strip_chars() == cell)[LINE][0]
        raise KnockError(f"{path} line {line}: {name} {cell[:SHOWN_OF_A_CELL]!r} {complaint}") from None
    return column.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype).cast(parsed.dtype)


def in_one_spelling(tables: Mapping[str, pl.DataFrame], columns: Iterable[str]) -> dict[str, pl.DataFrame]:
    """Spell each name in these columns one way, in all the tables that have them, and say what changed."""
    result = dict(tables)
    for column in columns:
        holders = [name for name, table in tables.items() if column in table.columns]
        if holders and (changes := respellings(pl.concat(tables[name][column] for name in holders))):
            rarer, commonest = next(iter(changes.items()))
            others = f", and so for {len(changes) - 1:,} more spellings" if len(changes) > 1 else ""
            note(f"{column}: {rarer} is read as {commonest}{others}; --match-case keeps them apart")
            result |= {name: result[name].with_columns(pl.col(column).replace(changes)) for name in holders}
    return result


def require_columns(path: Path, present: Sequence[str], wanted: Sequence[str]) -> None:
    if missing := [name for name in wanted if name not in present]:
        found = ", ".join(name[:SHOWN_OF_A_CELL] for name in present[:SHOWN_COLUMNS])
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


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Write so that a spreadsheet runs no cell as a formula."""
    for column in table.select(pl.col(pl.String)):
        if formulas := list(filter(spreadsheets.is_formula, column.unique().drop_nulls())):
            table = table.with_columns(column.replace(formulas, list(map(spreadsheets.defused, formulas))))
    with files.replacing(path) as file:
        table.rename(spreadsheets.defused).write_csv(file)


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write one of a step's own files. One that is not as the step left it is kept under another name."""
    with folder.staged(path.parent, [path.name]) as temporaries:
        write_csv(temporaries[path.name], table)
