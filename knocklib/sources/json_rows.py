"""Read JSON Lines and JSON arrays one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from knocklib.base.messages import KnockError
from knocklib.formats.corpus import MAX_LINE_BYTES

MAX_DEPTH = 100
BLOCK = 1 << 16
START = re.compile(r'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:|\s*\[\s*(\[\s*)?(-?[\d.]+,\s*)?"(?:[^"\\]|\\.)*"\s*[,\]]')
ARRAY_A_LINE = re.compile(r"\s*\[[^\[{\r\n][^\r\n]*\][ \t]*[\r\n]\s*\[")
GAP = re.compile(r"[\s,\ufeff]*")
# Numbers keep their spelling, as they do in a CSV file. NaN is how pandas writes a missing value.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)

Record = tuple[int, dict[str, str], str]  # its line, its fields, and its text as written with all that led up to it


class Several(str):
    """The items of a list, joined: fine as a text, but not as a label."""


def records(name: str, pieces: Iterator[str], start: str) -> Iterator[Record]:
    """Yield each record's fields; the last item has none, only the text that closes the file.

    Records that had to be rearranged, from an object that holds the whole table, have no text.
    """
    values = _values(name, pieces, is_array=start.lstrip().startswith("[") and not ARRAY_A_LINE.match(start))
    first, second = next(values), next(values, None)
    if second and second[1] is None and (rows := _rows_inside(first[1])):
        yield from ((first[0], _fields(name, first[0], row), "") for row in rows)
        return
    for part in ([first, second] if second else [first], values):
        for number, value, written in part:
            yield number, {} if value is None else _fields(name, number, value), written


def _values(name: str, pieces: Iterator[str], is_array: bool) -> Iterator[tuple[int, Any, str]]:
    text, done, position, number = "", 0, 0, 1  # text[:done] is yielded, and ends on line `number`
    is_open = False
    while True:
        position = GAP.match(text, position).end()  # type: ignore[union-attr]
        if is_array and text.startswith("]" if is_open else "[", position):
            is_open, position = not is_open, position + 1
            continue
        try:
            value, end = DECODER.raw_decode(text, position)
        except RecursionError:
            raise _too_deep(name, number + text.count("\n", done, position)) from None
        except json.JSONDecodeError as error:
            # The record may just be incomplete. Doubling what is held keeps a long one from being parsed often.
            has_room = len(text) - done <= MAX_LINE_BYTES
            if has_room and (more := _at_least(pieces, max(BLOCK, len(text) - done))):
                text, position, done = text[done:] + more, position - done, 0
                continue
            if has_room and position == len(text) and not is_open:
                yield number, None, text[done:]
                return
            line = number + text.count("\n", done, error.pos)
            cause = "the array is cut short" if position == len(text) else error.msg.removesuffix(" at").lower()
            limit = "" if has_room else f", or a record is longer than {MAX_LINE_BYTES:,} characters"
            raise KnockError(f"{name}, line {line}: not valid JSON ({cause}){limit}; mend it") from None
        number += text.count("\n", done, position)
        yield number, [None] if value is None else value, text[done:end]
        number += text.count("\n", position, end)
        done = position = end


def _at_least(pieces: Iterator[str], size: int) -> str:
    taken = []
    while size > 0 and (piece := next(pieces, "")):
        taken.append(piece)
        size -= len(piece)
    return "".join(taken)


def _rows_inside(whole: Any) -> list[Any] | None:
    """The rows of an object that holds a table: an API's `{"data": [...]}`, or one of pandas' layouts."""
    if not isinstance(whole, dict):
        return None
    inner = [value for value in whole.values() if isinstance(value, dict | list)]
    if len(inner) == 1 and isinstance(inner[0], dict) and any(map(_is_records, inner[0].values())):
        return _rows_inside(inner[0])
    columns = list(whole.values())
    lists = [column for column in columns if isinstance(column, list) and column]
    tables = [rows for rows in lists if all(isinstance(row, dict | list) for row in rows)]
    if len(tables) == 1:
        names = whole.get("columns")
        is_split = isinstance(names, list) and all(isinstance(row, list) for row in tables[0])
        return (
            [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in tables[0]] if is_split else tables[0]
        )
    if len(lists) == len(columns) and len(set(map(len, lists))) == 1:
        return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    if columns and all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        if len(columns[0]) < len(columns) and not all(map(str.isdigit, columns[0])):  # keyed by row, not by column
            return columns
        return [{key: column[row] for key, column in whole.items()} for row in columns[0]]
    return None


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(isinstance(row, dict) for row in value)


def _fields(name: str, number: int, value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        value = {str(place): item for place, item in enumerate(value if isinstance(value, list) else [value], 1)}
    try:
        return _flat(value, "", 1) or {"": ""}
    except RecursionError:
        raise _too_deep(name, number) from None


def _flat(record: dict[str, Any], prefix: str, depth: int) -> dict[str, str]:
    """Nested keys are joined by dots."""
    if depth > MAX_DEPTH:
        raise RecursionError
    fields = {}
    for key, value in record.items():
        if isinstance(value, str):
            fields[prefix + key] = value
        elif isinstance(value, dict):
            fields.update(_flat(value, f"{prefix}{key}.", depth + 1))
        elif isinstance(value, list):
            items = _flat({str(place): item for place, item in enumerate(value)}, "", depth + 1).values()
            fields[prefix + key] = (Several if len(items) > 1 else str)(" ".join(items))
        else:
            fields[prefix + key] = "" if value is None else str(value).lower()
    return fields


def _too_deep(name: str, number: int) -> KnockError:
    return KnockError(f"{name}, line {number}: JSON nested more than {MAX_DEPTH} deep; export flat records")
