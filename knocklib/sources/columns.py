"""Choose the columns of the text and the labels. Names decide first, then contents; else the user must."""

import itertools
import re
from collections.abc import Callable, Sequence

from knocklib.base.messages import KnockError
from knocklib.base.spreadsheets import plain_name, words_in
from knocklib.formats import labels
from knocklib.sources import cells
from knocklib.sources.cells import LABEL_NAMES, OTHER_NAMES, TEXT_NAMES, as_text, is_named
from knocklib.sources.table import ROW_BYTES, Column, Options, Table

MOST_LISTED = 30
FURTHEST_BYTES = 20_000_000  # how far to look for a column that the user has named

Rule = Callable[[Column], object]


class NoLabels(KnockError):
    """A table in which no column can be the labels. In a test half, that is no fault."""


def text_columns(
    table: Table, asked_for: Sequence[str], taken: Sequence[Column] = (), flags: str = "--text-column"
) -> list[Column]:
    if asked_for:
        return [_given(table, name, "--text-column") for name in asked_for]
    free = [column for column in table.columns if column not in taken]
    if len(table.columns) == 1:
        return free
    wordy = [each for each in free if cells.mostly(cells.has_words, each.sample) or not any(each.sample)]
    wordy = [each for each in wordy if not is_named(each.name, OTHER_NAMES) and "label" not in words_in(each.name)]
    wordy = _narrowed(wordy, lambda column: any(column.sample) and (_is_prose(column) or not _holds_labels(column)))
    found = [column for column in free if words_in(column.name) == ["text"]] or _first_that_applies(
        wordy,
        lambda column: words_in(column.name)[-1:] == ["text"],
        lambda column: plain_name(column.name) in TEXT_NAMES,
        lambda column: is_named(column.name, TEXT_NAMES),
        _is_prose,
        lambda column: any(map(cells.is_prose, column.sample)) and not _holds_labels(column),  # short phrases
        lambda column: _is_narrow(table) and any(column.sample) and (taken or not _holds_labels(column)),
    )
    found = _narrowed(_narrowed(found, _is_prose), lambda column: not _holds_labels(column))
    if len(found) != 1:
        raise KnockError(_unclear(table, "text", flags, found))
    return found


def label_columns(table: Table, asked_for: Sequence[str], taken: Sequence[Column]) -> list[Column]:
    found = [_given(table, name, "--label-column") for name in asked_for]
    if both := [column for column in found if column in taken]:
        raise KnockError(f"{table.source}: --text-column and --label-column are both column {titles(both)}")
    if found or len(table.columns) == 1:
        return found or table.columns
    if not (found := _named_labels(table, taken)):
        others = [column for column in _telling(table.columns) if column not in taken]
        found = others if len(others) == 1 and _is_narrow(table) else list(filter(_holds_labels, others))
        if table.is_whole:  # else a constant column may be the labels of a file sorted by class
            found = _narrowed(found, lambda column: len(set(column.sample)) > 1)
        found = _narrowed(found, lambda column: set(map(str.casefold, column.sample)) <= labels.SENTIMENT_WORDS)
    if len(found) != 1:
        raise (KnockError if found else NoLabels)(_unclear(table, "label", "--label-column", found))
    return found


def text_and_labels(table: Table, options: Options) -> tuple[list[Column], list[Column]]:
    """A column that is sure to hold labels is no candidate for the text, and then the other way round."""
    sure = [_given(table, name, "--label-column") for name in options.label_columns] or _named_labels(table, ())
    flags = "--text-column" if sure else "--text-column and --label-column"
    texts = text_columns(table, options.text_columns, sure, flags)
    return texts, label_columns(table, options.label_columns, texts)


def _named_labels(table: Table, taken: Sequence[Column]) -> list[Column]:
    named = [column for column in table.columns if column not in taken and is_named(column.name, LABEL_NAMES)]
    named = _narrowed(named, lambda column: words_in(column.name) in (["label"], ["labels"]))
    return _narrowed(_narrowed(named, lambda column: any(column.sample)), _holds_labels)


def text_getter(columns: list[Column]) -> Callable[[object], str]:
    """From a record to its text: its columns joined, each without the white space round it."""
    if len(columns) != 1:
        getters = [text_getter([column]) for column in columns]
        return lambda record: " ".join(filter(None, [text_in(record) for text_in in getters]))
    value_in = columns[0].value_in

    def text_in(record: object) -> str:
        value = value_in(record)
        if type(value) is not str:  # a list is a text in words or paragraphs
            value = " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        return value.strip(cells.ASCII_SPACE)

    return text_in


def titles(columns: Sequence[Column]) -> str:
    """As in `2 "title" + 3 "body"`."""
    return " + ".join(f"{each.number} {labels.shortened(each.name, 100)}".removesuffix(' ""') for each in columns)


def _given(table: Table, name: str, flag: str) -> Column:
    """By its name, its number, or its name in another spelling."""
    found = _first_that_applies(
        table.columns,
        lambda column: column.name == name,
        lambda column: str(column.number) == name,
        lambda column: plain_name(column.name) == plain_name(name) != "",
    ) or _by_path(table, name)
    if len(found) != 1:
        fault = f"{table.source}: {flag} {name} is not one column; choose by name or number: {_listed(table, found)}"
        raise (NoLabels if flag == "--label-column" else KnockError)(fault)
    return found[0]


def _by_path(table: Table, name: str) -> list[Column]:
    """A dotted path that is not listed: it leads into a list, or the first records all lack it."""
    top, *inner = name.split(".")
    is_keyed = any(isinstance(record, dict) for record in table.sample)
    first = table.names.index(top) if top in table.names and not is_keyed else top
    keys = (first, *(int(key) if re.fullmatch(r"-?\d{1,9}", key) else key for key in inner))
    column, size = table.column_at(keys, len(table.columns) + 1), 0
    ahead, table.rows = itertools.tee(table.rows)
    for row in ahead:
        if column.value_in(row.record) is not None:
            return [column]
        if (size := size + row.size + ROW_BYTES) > FURTHEST_BYTES:
            break
    return []


def _first_that_applies(columns: Sequence[Column], *rules: Rule) -> list[Column]:
    return next(filter(None, (list(filter(rule, columns)) for rule in rules)), [])


def _narrowed(columns: list[Column], rule: Rule) -> list[Column]:
    """Those that meet the rule, or all if none does."""
    return list(filter(rule, columns)) or columns


def _is_narrow(table: Table) -> bool:
    """Room for just a text, a label and an id: neither need look the part."""
    return len(_telling(table.columns)) <= 2 and len(table.columns) <= 3


def _is_prose(column: Column) -> bool:
    return cells.mostly(cells.is_prose, column.sample)


def _holds_labels(column: Column) -> bool:
    return cells.are_labels(column.sample)


def _telling(columns: list[Column]) -> list[Column]:
    """Without the empty columns, and the ids, dates and authors that any table has. `class_id` is none of them."""

    def is_bookkeeping(column: Column) -> bool:
        is_other = is_named(column.name, OTHER_NAMES) and LABEL_NAMES.isdisjoint(words_in(column.name))
        is_count = len(set(filter(str.isdecimal, column.sample))) == len(column.sample) > 2
        return is_other or is_count or cells.mostly(cells.DATE.fullmatch, column.sample)

    return [column for column in columns if any(column.sample) and not is_bookkeeping(column)]


def _listed(table: Table, likeliest: list[Column]) -> str:
    columns = sorted(table.columns, key=lambda column: (column not in likeliest, not any(column.sample)))
    shown = [
        f"{titles([each])} ({labels.shortened(next(filter(None, each.sample), ''), 20)})"
        for each in columns[:MOST_LISTED]
    ]
    return ", ".join(shown) + (", ..." if len(columns) > MOST_LISTED else "")


def _unclear(table: Table, what: str, flags: str, likeliest: list[Column]) -> str:
    return f"{table.source}: cannot tell which column is the {what}; give {flags}: {_listed(table, likeliest)}"
