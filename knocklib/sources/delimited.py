"""Tables whose cells a separator parts: CSV's quoting, but no row is ever lost to a stray quote."""

import contextlib
import csv
import itertools
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from knocklib.base.messages import KnockError, note
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources import cells, header
from knocklib.sources.table import Options, Row, Table, check_width

SEPARATOR_OF = {".csv": ",", ".tsv": "\t"}
ALWAYS_QUOTED = (",", ";")  # texts are full of these, so a file that uses one must quote; with tabs many do not
REGULAR = 0.8  # the share of rows of one width, above which that width is no accident


@dataclass
class Shape:
    """The first lines, as one separator cuts them."""

    separator: str
    width: int
    header: int | None  # its place among the rows
    has_names: bool  # known ones, in the header
    is_split: bool  # most rows hold the separator
    regularity: float  # the share of rows of the commonest width, if what looks like punctuation is left aside
    has_row_names: bool = False  # R's, for which the header has no cell
    text_is_first: bool = False  # of two columns
    labels: dict[int, set[str]] = field(default_factory=dict)  # of each column that looks like labels

    def is_sure(self) -> bool:
        return self.is_split and (self.has_names or self.regularity > REGULAR)

    def rank(self) -> tuple[bool, bool, bool, bool, float]:
        return self.is_split, self.has_names, self.is_sure(), bool(self.labels), self.regularity


def shape_of(name: str, head: list[str], separator: str, options: Options) -> Shape:
    rows = _sample_cells(name, head, separator)
    place = header.place_of(rows, options)
    names = [] if place is None else rows[place]
    filled = [row for row in rows[place or 0 :] if row]
    body = [row for row in filled if len(row) > 1 and row != names]
    widths = Counter(map(len, body))
    # In prose a space follows a comma, and thousands follow one too; in a table the next cell does.
    prose = [line if separator in "\t " else line.replace(separator + " ", " ") for line in head]
    tight = Counter(len(row) for row in _sample_cells(name, prose, separator)[place or 0 :] if row)
    tight_width, count = tight.most_common(1)[0] if tight else (1, 0)
    only_in_numbers = separator == "," and not any("," in re.sub(r"\d,\d{3}\b", "", line) for line in prose)
    width, usual = widths.most_common(1)[0] if body else (1, 0)
    if tight_width == 2 or (widths[2] and usual <= REGULAR * len(body)):
        width = 2  # a label, and a text whose separators were not quoted
    is_split = sum(len(row) > 1 for row in filled) > len(filled) / 2
    has_names = header.by_names([names], options).expected_names > 0
    regularity = 0 if tight_width == 1 or only_in_numbers else count / tight.total()
    shape = Shape(separator, len(names) or (width if is_split else 1), place, has_names, is_split, regularity)
    if names and set(widths) == {len(names) + 1} and all(row[0].isdecimal() and row[-1] for row in body):
        is_numbered = len({row[0] for row in body}) == len(body) and tight[len(names) + 1] == len(body)
        shape.has_row_names, shape.width = is_numbered, len(names) + is_numbered
    if shape.width == 2:
        body = [[row[0], row[-1]] for row in body]
    columns = [list(map(str.strip, each)) for each in zip(*(r for r in body if len(r) == shape.width), strict=True)]
    shape.labels = {at: set(column) - {""} for at, column in enumerate(columns) if cells.are_labels(column)}
    if shape.width == 2:
        is_text = [cells.is_named(each, cells.TEXT_NAMES) for each in names or ["", ""]]
        variety = [len(set(filter(cells.has_words, column))) for column in columns] or [0, 0]
        shape.text_is_first = (is_text[0], variety[0]) > (is_text[-1], variety[1])
    return shape


def one_column(name: str, head: list[str], separator: str, options: Options) -> Shape:
    rows = [[separator.join(row)] for row in _sample_cells(name, head, separator)]
    return Shape(separator, 1, header.place_of(rows, options), False, False, 0)


def table(name: str, lines: Iterator[str], shape: Shape, preamble: str) -> Table:
    rows = _records(name, lines, shape.separator, shape.labels, 1 + len(preamble.strip("\ufeff").splitlines()))
    titles, top, names = header.take(rows, shape.header)
    if top and shape.has_row_names:
        names, top = ["", *names], Row(top.number, ["", *top.record], top.size)
    where = f"its header on line {top.number}" if top else "no header"
    description = f"a table separated by {json.dumps(shape.separator, ensure_ascii=False)} with {where}"
    rows = (row if row.record and len(row.record) == shape.width else _fitted(name, row, shape) for row in rows)
    return Table(name, ".csv", description, names or [""] * shape.width, rows, top, titles, shape.separator, preamble)


def _sample_cells(name: str, head: list[str], separator: str) -> list[list[str]]:
    rows = []
    with contextlib.suppress(KnockError):  # the sample may end inside quotes; a real fault is met again
        for row in _records(name, iter(head), separator, {}, 1):
            rows.append(row.record or [])
    check_width(name, min(map(len, filter(None, rows)), default=0))
    return rows


def _records(
    name: str, lines: Iterator[str], separator: str, labels: dict[int, set[str]], number: int
) -> Iterator[Row]:
    """A row's original is its text, if a plain reader of CSV would find the same cells in that."""
    csv.field_size_limit(MAX_LINE_BYTES)
    ahead: deque[str] = deque()  # lines that were read to see where a quote closes

    def following() -> Iterator[str]:
        yield from ahead
        size = sum(map(len, ahead))
        while size <= MAX_LINE_BYTES and (line := next(lines, "")):
            ahead.append(line)
            size += len(line)
            yield line

    while line := ahead.popleft() if ahead else next(lines, ""):
        record = None
        if '"' in line and len(separator) == 1:
            # Lines that a stray quote has already run over stand alone, or many such quotes would take ages.
            record = _quoted_record(line, tuple if ahead else following, separator)
            if record is None and separator in ALWAYS_QUOTED and line.count('"') % 2:
                raise KnockError(
                    f"{name}, line {number}: a quote opens and does not close at the end of a field, "
                    f'within {MAX_LINE_BYTES:,} characters; close it, and write a quote inside a text as ""'
                )
            if record and record.lines > 1 and _are_rows([line, *ahead][: record.lines], separator, labels):
                note(f"{name}, line {number}: its quote is read as text, since the lines after it are whole rows")
                record = None
        if record is None:
            found = line.rstrip("\r\n").split(separator)
            is_blank = len(found) == 1 and not found[0].strip()
            yield Row(number, None if is_blank else found, len(line), None if '"' in line else line)
            number += 1
        else:
            written = line + "".join([ahead.popleft() for _ in range(record.lines - 1)])
            is_standard = record.is_standard and separator + ' "' not in separator + written
            yield Row(number, record.cells, len(written), written if is_standard else None)
            number += record.lines


class _Record(NamedTuple):
    lines: int
    cells: list[str]
    is_standard: bool


def _quoted_record(line: str, following: Callable[[], Iterable[str]], separator: str) -> _Record | None:
    """Read by CSV's rules; or allowing spaces after a closing quote; or with R's, Spark's and MySQL's `\\"`."""

    def attempt(mend: Callable[[str], str]) -> _Record | None:
        lines = map(mend, itertools.chain([line], following()))
        reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
        try:
            found = next(reader)
        except csv.Error:
            return None
        return _Record(reader.line_num, found, mend is str)

    record = attempt(str) or attempt(lambda each: re.sub(rf'" +(?={re.escape(separator)}|\r?$)', '"', each))
    if record is None or '\\"' in line:
        readings = filter(None, [record, attempt(lambda each: each.replace('\\"', '""'))])
        record = min(readings, key=lambda reading: (reading.lines, len(reading.cells)), default=None)
    return record


def _are_rows(lines: list[str], separator: str, labels: dict[int, set[str]]) -> bool:
    """Whether each line of what looks like one record has a label of its own, in the same column or at its end."""
    rows = [[cell.strip() for cell in line.split(separator)] for line in lines if not line.isspace()]
    return any(
        all(len(row) > max(place, 1) and row[at] in values for row in rows)
        for place, values in labels.items()
        for at in ([place, -1] if place else [0])
    )


def _fitted(name: str, row: Row, shape: Shape) -> Row:
    """Give a row the table's width. Separators left unquoted belong to the text, where that is sure."""
    found, separator = row.record, shape.separator
    if found is None:  # in a table of one column, a blank line is a row with an empty text
        return row._replace(record=[""]) if shape.width == 1 else row
    written = row.original.rstrip("\r\n") if row.original else separator.join(found)
    if cells.filled_width(found) <= shape.width:
        found = (found + [""] * shape.width)[: shape.width]
    elif shape.width == 1:
        found = [written]
    elif shape.width == 2 and not shape.text_is_first and separator not in found[0]:
        found = [found[0], written.split(separator, 1)[1]]
    elif shape.width == 2 and shape.text_is_first and found[-1].strip() in shape.labels.get(1, ()):
        found = [written.rsplit(separator, 1)[0], found[-1]]
    else:
        raise KnockError(
            f"{name}, line {row.number}: {len(found)} fields where the table has {shape.width}; "
            "put quotes round a text that holds the separator"
        )
    return Row(row.number, found, row.size)
