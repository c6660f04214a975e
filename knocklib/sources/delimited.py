"""Tables whose cells a separator parts: CSV's quoting, but no row is ever lost to a stray quote."""

import contextlib
import csv
import itertools
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from knocklib.base.messages import KnockError, note
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources import cells, header
from knocklib.sources.table import MAX_COLUMNS, Options, Row, Table, check_width

SEPARATOR_OF = {".csv": ",", ".tsv": "\t"}
ALWAYS_QUOTED = (",", ";")  # texts are full of these, so a file that uses one must quote; with tabs many do not
THOUSANDS = re.compile(r"\d,\d{3}\b")
REGULAR = 0.8  # the share of rows of one width, above which that width is no accident


class Shape:
    """The first lines of a file, as one separator cuts them."""

    def __init__(self, name: str, head: list[str], separator: str, options: Options, is_one_column: bool = False):
        rows = _sample_cells(name, head, separator)
        if is_one_column:
            rows = [[separator.join(row)] for row in rows]
        self.separator, self.header = separator, header.place_of(rows, options)
        self.names = [] if self.header is None else rows[self.header]
        filled = [row for row in rows[self.header :] if row]
        self.body = [row for row in filled if len(row) > 1 and row != self.names]
        self.is_split = sum(len(row) > 1 for row in filled) > len(filled) / 2
        self.has_known_names = self.is_split and header.by_names([self.names], options).expected_names > 0

        # The same again without what looks like punctuation: a space follows it, or it marks thousands.
        bare = head if separator.isspace() else [line.replace(separator + " ", " ") for line in head]
        if self.is_split and bare != head:
            rows = _sample_cells(name, bare, separator)
        self.bare_width, share = _commonest([len(row) for row in rows[self.header :] if row])
        marks_cells = self.bare_width > 1 and any(separator in THOUSANDS.sub("", line) for line in bare)
        self.is_regular = self.is_split and marks_cells and share > REGULAR

    @cached_property
    def has_row_names(self) -> bool:
        """R numbers the rows, but gives that column no cell in the header."""
        numbers = {row[0] for row in self.body if len(row) == len(self.names) + 1 and row[0].isdecimal() and row[-1]}
        return self.bare_width > len(self.names) > 0 and len(numbers) == len(self.body)

    @cached_property
    def width(self) -> int:
        if self.names or not self.is_split:
            return len(self.names) + self.has_row_names or 1
        widths = list(map(len, self.body))
        width, share = _commonest(widths)
        is_typed = self.bare_width == 2 or (2 in widths and share <= REGULAR)  # a label, and a text with no quotes
        return 2 if is_typed else width

    @cached_property
    def columns(self) -> list[list[str]]:
        rows = [[row[0], row[-1]] for row in self.body] if self.width == 2 else self.body
        return [[row[place].strip() for row in rows if len(row) == self.width] for place in range(self.width)]

    @cached_property
    def labels(self) -> dict[int, set[str]]:
        """The values of each column that looks like labels."""
        return {place: set(column) - {""} for place, column in enumerate(self.columns) if cells.are_labels(column)}

    @cached_property
    def text_is_first(self) -> bool:
        """Of two columns."""
        is_named = [cells.is_named(name, cells.TEXT_NAMES) for name in self.names or [""]]
        first, last = (len(set(filter(cells.has_words, column))) for column in self.columns)
        return (is_named[0], first) > (is_named[-1], last)

    def evidence(self) -> tuple[bool, ...]:
        return self.has_known_names, self.is_regular, self.is_split and bool(self.labels), self.is_split


def table(name: str, lines: Iterator[str], shape: Shape, preamble: str) -> Table:
    check_width(name, shape.width)
    rows = _records(name, lines, shape.separator, shape.labels, 1 + len(preamble.strip("\ufeff").splitlines()))
    titles, top, names = header.take(rows, shape.header)
    if top and shape.has_row_names:
        names, top = ["", *names], Row(top.number, ["", *top.record], top.size)
    where = f"its header on line {top.number}" if top else "no header"
    description = f"a table separated by {json.dumps(shape.separator, ensure_ascii=False)} with {where}"
    rows = (row if row.record and len(row.record) == shape.width else _fitted(name, row, shape) for row in rows)
    return Table(name, ".csv", description, names or [""] * shape.width, rows, top, titles, shape.separator, preamble)


def _commonest(widths: list[int]) -> tuple[int, float]:
    """With its share."""
    width, count = Counter(widths or [1]).most_common(1)[0]
    return width, count / max(len(widths), 1)


def _sample_cells(name: str, head: list[str], separator: str) -> list[list[str]]:
    rows = []
    with contextlib.suppress(KnockError):  # the sample may end inside quotes; a real fault is met again
        for row in _records(name, iter(head), separator, {}, 1):
            rows.append((row.record or [])[: MAX_COLUMNS + 1])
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
