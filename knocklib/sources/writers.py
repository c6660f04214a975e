"""Write rows of any format, with answers added, in any other. Within one format a row stays as it was."""

import contextlib
import datetime
import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from knocklib.base.messages import KnockError
from knocklib.formats import labels
from knocklib.sources import extra
from knocklib.sources.cells import as_text
from knocklib.sources.delimited import SEPARATOR_OF
from knocklib.sources.table import Row, Table
from knocklib.sources.workbook import MAX_ROWS

PROBABILITY = "{:.4f}".format  # as text
MAX_CELL_LENGTH = 32_767  # Excel's
EXACT_DIGITS = 15  # Excel rounds a longer number, such as a tweet's id
GROUP_BYTES = 16_000_000  # of a row group of Parquet
as_json = json.JSONEncoder(ensure_ascii=False, default=as_text).encode


@dataclass
class Block:
    """Rows on their way out."""

    table: Table
    rows: list[Row]
    added: dict[str, list[Any]]  # new columns, with a value for each row

    @functools.cached_property
    def names(self) -> list[str]:
        """The table's own, each made distinct."""
        names: dict[str, None] = {}
        for number, name in enumerate(self.table.names, 1):
            while not name or name in names:
                name = f"{name or 'column'}_{number}"
            names[name] = None
        return list(names)

    def fields(self, row: Row) -> dict[str, Any]:
        if isinstance(row.record, dict):
            return row.record
        beyond = [f"column_{number + 1}" for number in range(len(self.names), len(row.record))]
        return dict(zip(self.names + beyond, row.record, strict=False))

    def cells(self, row: Row, names: list[str]) -> list[Any]:
        """A row's cells under the output's names, which its first rows have fixed."""
        if type(row.record) is list and len(row.record) == len(names) and self.names == names:
            return row.record
        fields = self.fields(row)
        if strange := fields.keys() - set(names):
            raise self.misfit(row, f"the first rows have no column {labels.shortened(min(strange))}")
        return [fields.get(name) for name in names]

    def misfit(self, row: Row, fault: str) -> KnockError:
        return KnockError(f"{self.table.source}, line {row.number}: {fault}; give --output a name ending in .jsonl")


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names for the added columns, none of which a column of the user's has."""
    used = {name.strip().casefold() for name in taken}
    patterns = itertools.chain(["{}", "predicted_{}"], (f"predicted_{{}}_{number}" for number in itertools.count(2)))
    choices = (list(map(pattern.format, wanted)) for pattern in patterns)
    return next(names for names in choices if used.isdisjoint(map(str.casefold, names)))


def delimited(
    file: IO[bytes], first: Block, blocks: Iterator[Block], suffix: str, escaped: Callable[[str], str]
) -> None:
    top = first.table
    separator = top.separator or SEPARATOR_OF.get(suffix, "\t" if top.form == ".txt" else ",")
    if suffix in SEPARATOR_OF and (suffix == ".tsv") != (separator == "\t"):
        separator = SEPARATOR_OF[suffix]
    written = next((row.original for row in [top.header, *first.rows] if top.separator and row and row.original), "")
    line_end = written[len(written.rstrip("\r\n")) :] or "\n"

    def quoted(cell: str) -> str:
        has_quote = cell.lstrip().startswith('"') if separator == "\t" else '"' in cell
        needs_quotes = has_quote or separator in cell or "\r" in cell or "\n" in cell
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    def line(table: Table, row: Row, cells: list[Any], added: Iterable[Any]) -> str:
        safe = [escaped(as_text(cell)) for cell in cells]
        is_unchanged = table.separator == separator and row.original and safe == row.record
        own = [row.original.rstrip("\r\n")] if is_unchanged else list(map(quoted, safe))
        answers = [PROBABILITY(each) if type(each) is float else escaped(as_text(each)) for each in added]
        return separator.join(own + list(map(quoted, answers))) + line_end

    lines = [top.preamble] if top.separator == separator else []
    lines += [line(top, row, row.record or [], []) for row in top.titles]
    if top.header or any(top.names):
        header = top.header or Row(0, top.names, 0)
        lines.append(line(top, header, header.record + [""] * (len(top.names) - len(header.record)), first.added))
    for block in blocks:
        for row, *added in zip(block.rows, *block.added.values(), strict=True):
            lines.append(line(block.table, row, block.cells(row, first.names), added))
        file.write("".join(lines).encode(errors="backslashreplace"))
        lines = []


def json_records(file: IO[bytes], blocks: Iterator[Block], is_array: bool) -> None:
    lead, between, end = ("[\n", ",\n", "\n]\n") if is_array else ("", "\n", "\n")
    is_empty = True
    for block in blocks:
        if block.rows:
            text = (lead if is_empty else between) + between.join(_json_lines(block, is_array))
            file.write(text.encode(errors="backslashreplace"))
            is_empty = False
    if is_array or not is_empty:
        file.write(b"[]\n" if is_empty else end.encode())


def _json_lines(block: Block, may_have_line_breaks: bool) -> Iterator[str]:
    is_json, names = block.table.form in (".json", ".jsonl"), block.added.keys()
    columns = [
        [PROBABILITY(each) if type(each) is float else as_json(each) for each in values]
        for values in block.added.values()
    ]
    usual = _json_pattern(names)
    for row, answers in zip(block.rows, zip(*columns, strict=True), strict=True):
        record = row.record if is_json else block.fields(row)
        written = row.original if is_json else None
        if written is None or (not may_have_line_breaks and "\n" in written):
            written = as_json(record if is_json else {key: _without_nan(value) for key, value in record.items()})
        if type(record) is list:
            added = ", ".join(answers)
        else:  # a later record may have a key that the first did not
            added = (usual if names.isdisjoint(record) else _json_pattern(free_names(names, record))) % answers
        yield f"{written[:-1].rstrip()}{', ' if record else ''}{added}{written[-1]}"


def _json_pattern(names: Iterable[str]) -> str:
    return ", ".join(as_json(name).replace("%", "%%") + ": %s" for name in names)


def _without_nan(value: Any) -> Any:
    """JSON has none, and that is how pandas leaves a missing number."""
    return None if value != value else value


def parquet(file: IO[bytes], first: Block, blocks: Iterator[Block], name: str, has_lists: bool) -> None:
    """`has_lists` says that a label and its probability are lists, which the first rows may not show."""
    arrow, writing = extra.load("pyarrow", name), extra.load("pyarrow.parquet", name)
    schema = first.table.schema or _converted(arrow, first, first.names, None).schema
    kinds = [arrow.float64() if "probability" in key else arrow.string() for key in first.added]
    if has_lists:
        kinds[:2] = map(arrow.list_, kinds[:2])
    added = arrow.schema(zip(first.added, kinds, strict=True))
    with writing.ParquetWriter(file, arrow.schema([*schema, *added], schema.metadata)) as writer:
        group: list[Any] = []
        for block in (block for block in blocks if block.rows):
            is_alike = block.table.schema is not None and block.table.schema == schema
            own = _copied(arrow, block) if is_alike else _converted(arrow, block, first.names, schema)
            columns = own.columns + arrow.table(block.added, added).columns
            group.append(arrow.Table.from_arrays(columns, schema=writer.schema))
            if sum(part.nbytes for part in group) > GROUP_BYTES:
                writer.write_table(arrow.concat_tables(group))
                group = []
        if group:
            writer.write_table(arrow.concat_tables(group))


def _copied(arrow: Any, block: Block) -> Any:
    parts = []
    for _, run in itertools.groupby([row.original for row in block.rows], lambda original: id(original[0])):
        batches, places = zip(*run, strict=True)
        is_unbroken = places[-1] - places[0] == len(places) - 1
        parts.append(batches[0].slice(places[0], len(places)) if is_unbroken else batches[0].take(list(places)))
    return arrow.Table.from_batches(parts)


def _converted(arrow: Any, block: Block, names: list[str], schema: Any) -> Any:
    """Rows of another format. The first of them fix each column's type, which is text if they are mixed or empty."""
    rows = [block.cells(row, names) for row in block.rows]
    columns = []
    for place, name in enumerate(names):
        values, wanted = [row[place] for row in rows], schema and schema.field(place).type
        with contextlib.suppress(arrow.ArrowException, OverflowError, UnicodeError):
            found = arrow.array(values)
            given, fixed = arrow.schema({name: found.type}), arrow.schema({name: wanted or found.type})
            is_known = wanted or ("null" not in str(found.type) and "struct<>" not in str(found.type))
            if is_known and arrow.unify_schemas([fixed, given], promote_options="permissive") == fixed:
                columns.append(found.cast(wanted or found.type))
                continue
        if wanted not in (None, arrow.string()):
            raise block.misfit(block.rows[0], f"from here on, column {name} holds more than the {wanted} above")
        texts = [None if value is None else as_text(value).encode(errors="backslashreplace") for value in values]
        columns.append(arrow.array(texts, arrow.string()))
    return arrow.Table.from_arrays(columns, names)


def workbook(file: IO[bytes], first: Block, blocks: Iterator[Block], name: str, escaped: Callable[[str], str]) -> None:
    """Text is stored as text. What looks like a formula also gets Excel's unseen apostrophe, which outlasts an edit."""
    book = extra.load("openpyxl", name).Workbook(write_only=True)
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    sheet, room = book.create_sheet("Labelled"), itertools.count(MAX_ROWS, -1)

    def as_cell(value: Any) -> Any:
        is_number = isinstance(value, int | float) and abs(value) < 10**EXACT_DIGITS
        if value is None or is_number or isinstance(value, datetime.date | datetime.time):
            return value
        text = as_text(value).encode(errors="backslashreplace").decode()
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
        cell.data_type = "s"
        if escaped(text) != text:
            cell.quotePrefix = True
        return cell

    def append(block: Block, row: Row, values: list[Any]) -> None:
        if not next(room) or any(len(as_text(value)) > MAX_CELL_LENGTH for value in values):
            raise block.misfit(row, f"a sheet holds {MAX_ROWS:,} rows, and a cell {MAX_CELL_LENGTH:,} characters")
        sheet.append(list(map(as_cell, values)))

    with contextlib.closing(sheet):
        for row in first.table.titles:
            append(first, row, row.record or [])
        if first.table.header or any(first.table.names):
            append(first, Row(1, None, 0), [*first.table.names, *first.added])
        for block in blocks:
            for row, *added in zip(block.rows, *block.added.values(), strict=True):
                append(block, row, [*block.cells(row, first.names), *added])
    book.save(file)
