"""From a row to its label, or its several: a list, fastText's marks, a cell with a separator, or columns of 0 and 1."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from typing import Any

from knocklib.base.messages import KnockError
from knocklib.formats import labels
from knocklib.sources import cells, columns, lines, opening
from knocklib.sources.cells import as_text
from knocklib.sources.table import Column, Options, Row, Table

Written = str | tuple[str, ...]  # a row's label as the source has it, or its several labels

ITEM = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*'|-?\d++(?:\.\d*+)?""")
LIST_IN_A_CELL = re.compile(rf"\s*\[\s*(?:(?:{ITEM.pattern})[,\s]*+)*+\]\s*")  # JSON's, Python's or numpy's
YES, NO = {"1", "1.0", "1.", "true", "yes", "y", "x"}, {"0", "0.0", "0.", "false", "no", "n", ""}
NOT_SCORED = "-1"  # Hugging Face's and Kaggle's mark for a label that is withheld
NO_SEPARATOR = "none"


def label_getter(table: Table, marks: list[Column], options: Options) -> Callable[[Row], Written]:
    if len(marks) > 1:
        return lambda row: _ticked(table, marks, row)
    column, names = marks[0], table.class_names.get(marks[0].name, [])
    name_of = {str(number): name for number, name in enumerate(names)} | ({NOT_SCORED: ""} if names else {})
    separator = opening.separator_named(options.label_separator, "--label-separator")
    separator = None if separator == NO_SEPARATOR else separator
    has_lists = cells.mostly(LIST_IN_A_CELL.fullmatch, column.sample)
    has_vectors = has_lists and _are_vectors([_items(cell) for cell in column.sample if cell])
    has_several_marks = any(cell.count(lines.MARK) > 1 for cell in column.sample)

    def labels_in(value: Any) -> list[str] | None:
        """None for a cell that holds one label, or a missing one."""
        if isinstance(value, list):
            return list(map(as_text, value))
        cell = as_text(value)
        if has_lists and LIST_IN_A_CELL.fullmatch(cell):
            return _items(cell)
        if cell.count(lines.MARK) > 1 or (has_several_marks and not cell):
            return lines.MARKED_LABEL.findall(cell)
        return [_unmarked(cell)] if separator and cell.strip() not in cells.MISSING_WORDS else None

    def written(value: Any) -> Written:
        if (found := labels_in(value)) is None:
            cell = _unmarked(as_text(value))
            return name_of.get(cell, cell)
        if has_vectors:
            found = [str(place) for place, item in enumerate(found) if item in YES]
        if separator:
            found = [part for label in found for part in label.split(separator) if part.strip()]
        return tuple([name_of.get(label, label) for label in found])

    remembered = functools.cache(written)  # labels recur

    def label_of(row: Row) -> Written:
        value = column.value_in(row.record)
        return remembered(value) if isinstance(value, str) else written(value)

    return label_of


def _unmarked(cell: str) -> str:
    return cell.replace(lines.MARK, "", 1)


def _items(cell: str) -> list[str]:
    def unquoted(item: str) -> str:
        with contextlib.suppress(ValueError):
            return as_text(json.loads(item))
        return item.strip("'\"")

    return list(map(unquoted, ITEM.findall(cell)))


def _are_vectors(lists: list[list[str]]) -> bool:
    """`[0, 1, 1]` in every row gives a 0 or a 1 for each label; it does not list the labels 0 and 1."""
    return (
        len(set(map(len, lists))) == 1
        and len(lists[0]) > 1
        and all(item[:1].isdigit() and item in YES | NO for items in lists for item in items)
    )


def _ticked(table: Table, marks: list[Column], row: Row) -> Written:
    """The names of the columns that hold a 1. A row that lacks one is unlabelled, which is not to have none."""
    found = []
    for column in marks:
        cell = as_text(column.value_in(row.record)).strip()
        if cell.casefold() in YES:
            found.append(column.name or str(column.number))
        elif cell in cells.MISSING_WORDS or cell == NOT_SCORED:
            return ""
        elif cell.casefold() not in NO:
            raise KnockError(
                f"{table.source}, line {row.number}: column {columns.titles([column])} holds {labels.shortened(cell)}, "
                "but each of several label columns must hold 0 or 1; give --label-column once for a column of classes"
            )
    return tuple(found)
