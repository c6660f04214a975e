"""What every format gives: a table, whose rows are streamed."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from knocklib.base.messages import KnockError
from knocklib.sources.cells import as_text

SAMPLE_ROWS = 1000  # these decide the format and the columns
SAMPLE_SIZE, FEWEST_SAMPLE_ROWS = 500_000, 30  # long rows end the sample early
MAX_COLUMNS = 10_000
ROW_BYTES = 150  # what a row costs in memory, beside its text
LISTED_ITEMS = 3  # of a list of records inside a record; later ones can still be named

Keys = tuple[str | int, ...]  # the way into a record


@dataclass(frozen=True)
class Options:
    """What the user has said about a file. None leaves it to the rules."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    label_separator: str | None = None
    known_labels: frozenset[str] = frozenset()  # as the training half wrote them, where this is the test half


class Row(NamedTuple):
    number: int  # of the line on which it starts, or of the row
    record: Any  # a list of cells or a dict of them, which may nest; None for a blank line
    size: int  # about how many bytes it holds
    original: Any = None  # what lets a writer of the same format copy it unchanged


@dataclass(frozen=True, eq=False)
class Column:
    number: int  # from 1
    name: str  # nested keys are joined by dots; empty if there is no header
    keys: Keys
    sample: list[str]

    def value_in(self, record: Any) -> Any:
        try:
            for key in self.keys:
                record = None if isinstance(record, str) else record[key]
        except (LookupError, TypeError):
            return None
        return record


@dataclass
class Table:
    source: str
    form: str  # the suffix of its format, such as `.csv` for any separated table
    description: str
    names: list[str]  # of a record's own cells; empty strings if there is no header
    rows: Iterator[Row]  # below the header
    header: Row | None = None
    titles: list[Row] = field(default_factory=list)  # above the header
    separator: str = ""
    preamble: str = ""  # a byte-order mark and Excel's `sep=` line
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns that hold class numbers
    schema: Any = None  # Parquet's

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        sample, self.rows = sampled(self.rows)
        self.is_whole = is_whole(sample)
        self.sample = [row.record for row in sample if row.record is not None]

    @cached_property
    def columns(self) -> list[Column]:
        """A column for each cell of the sampled records, however deep it lies."""
        found = dict.fromkeys(keys for record in self.sample for keys in _cells_in(record, ()))
        if not found:
            found = dict.fromkeys((place,) for place in range(len(self.names)))
        check_width(self.source, len(found))
        return [self.column_at(keys, number) for number, keys in enumerate(found, 1)]

    def column_at(self, keys: Keys, number: int) -> Column:
        top = keys[0] if isinstance(keys[0], str) else "".join(self.names[keys[0] : keys[0] + 1])
        column = Column(number, ".".join([top, *map(str, keys[1:])]), keys, [])
        column.sample.extend(as_text(column.value_in(record)).strip() for record in self.sample)
        return column


def sampled(rows: Iterable[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, and all the rows again."""
    sample: list[Row] = []
    rows, size = iter(rows), 0
    for row in rows:
        sample.append(row)
        size += row.size
        if _is_full(len(sample), size):
            break
    return sample, itertools.chain(sample, rows)


def is_whole(sample: list[Row]) -> bool:
    return not _is_full(len(sample), sum(row.size for row in sample))


def _is_full(rows: int, size: int) -> bool:
    return rows >= SAMPLE_ROWS or size > SAMPLE_SIZE * (1 if rows >= FEWEST_SAMPLE_ROWS else FEWEST_SAMPLE_ROWS)


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise KnockError(f"{source}: more than {MAX_COLUMNS:,} columns; export only those that you need")


def _cells_in(value: Any, keys: Keys) -> Iterator[Keys]:
    """A list of plain values is one cell, as of several labels; a list of records is not."""
    if isinstance(value, dict):
        parts: Iterable[tuple[str | int, Any]] = value.items()
    elif not keys:
        parts = enumerate(value)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        parts = enumerate(value[:LISTED_ITEMS])
    else:
        yield keys
        return
    for key, part in parts:
        yield from _cells_in(part, (*keys, key))
