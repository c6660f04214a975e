"""JSON Lines and JSON arrays, a record at a time; and objects that hold whole tables."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from knocklib.base.messages import KnockError
from knocklib.formats import labels
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources import streams
from knocklib.sources.table import Options, Row, Table, sampled

SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_DEPTH = 100
BLOCK = 1 << 18
STRING = r'"(?:[^"\\]|\\.)*"'
START = re.compile(rf"\s*(\[\s*)?\{{\s*{STRING}\s*:|\s*\[\s*(\[\s*)?(-?[\d.]+,\s*)?{STRING}\s*[,\]]")
ARRAY_A_LINE = re.compile(r"\s*\[[^\[{\r\n][^\r\n]*\][ \t]*[\r\n]\s*\[")
GAP = re.compile(r"[\s,\ufeff]*")
DECODER = json.JSONDecoder(strict=False)


def table(name: str, pieces: Iterator[str], start: str, options: Options) -> Table:
    is_array = start.lstrip().startswith("[") and not ARRAY_A_LINE.match(start)
    rows = _records(name, pieces, True, 1) if is_array else _lines(name, pieces)
    first = list(itertools.islice(rows, 2))
    rows = itertools.chain(first, rows)
    is_one_object = len(first) == 1 and not is_array and streams.suffix_of(name) not in (".jsonl", ".ndjson")
    tables = _tables_in(first[0].record) if is_one_object else {}
    if len(tables) > 1 and options.sheet not in tables:
        raise SeveralTables(name, list(tables))
    if tables:
        records = tables.get(options.sheet or "") or next(iter(tables.values()))
        size = first[0].size // len(records)
        rows = (Row(number, record, size) for number, record in enumerate(records, 1))
    sample, rows = sampled(rows)
    keys = dict.fromkeys(key for row in sample if isinstance(row.record, dict) for key in row.record)
    names = list(keys) or [""] * max((len(row.record) for row in sample), default=0)
    return Table(name, ".json" if is_array or tables else ".jsonl", "JSON", names, rows)


class SeveralTables(KnockError):
    def __init__(self, name: str, keys: list[str]) -> None:
        super().__init__(
            f"{name} holds several tables; choose with --sheet: {', '.join(map(labels.shortened, keys[:20]))}"
        )
        self.keys = keys


def _lines(name: str, pieces: Iterator[str]) -> Iterator[Row]:
    """Twice as fast as `_records`, which takes over at the first line that is not one plain record."""
    for number, line in enumerate(pieces, 1):
        try:
            value, end = DECODER.raw_decode(line)
        except (ValueError, RecursionError):
            value = None
        if type(value) is not dict or line[end:].strip() or _is_too_deep(value, line):
            yield from _records(name, itertools.chain([line], pieces), False, number)
            return
        yield Row(number, value, end, line[:end])


def _records(name: str, pieces: Iterator[str], is_array: bool, number: int) -> Iterator[Row]:
    text, position = "", 0  # text[position] is on line `number`
    is_open, read = False, 0  # characters read since the last record
    while True:
        start = GAP.match(text, position).end()  # type: ignore[union-attr]
        number, position = number + text.count("\n", position, start), start
        if is_array and text.startswith("]" if is_open else "[", start):
            is_open, position = not is_open, start + 1
            continue
        try:
            value, position = DECODER.raw_decode(text, start)
        except RecursionError:
            raise _too_deep(name, number) from None
        except ValueError as error:
            # The record may just be incomplete. Doubling what is held keeps a long one from being parsed often.
            held = len(text) - start
            if max(held, read - BLOCK) > MAX_LINE_BYTES:
                raise _too_long(name, number) from None
            if more := _at_least(pieces, max(BLOCK, held)):
                text, position, read = text[start:] + more, 0, read + len(more)
                continue
            if not held and not is_open:
                return
            raise _invalid(name, number, text[start:], getattr(error, "pos", start) - start, error) from None
        written, read = text[start:position], 0
        if _is_too_deep(value, written):
            raise _too_deep(name, number)
        if isinstance(value, dict | list):
            yield Row(number, value, len(written), written)
        else:
            yield Row(number, {"text": value}, len(written))
        number += written.count("\n")


def _at_least(pieces: Iterator[str], size: int) -> str:
    taken = []
    while size > 0 and (piece := next(pieces, "")):
        taken.append(piece)
        size -= len(piece)
    return "".join(taken)


def _invalid(name: str, number: int, record: str, place: int, error: ValueError) -> KnockError:
    if record[1:2] in ("\r", "\n"):  # else the record is a line, and the parser may only notice on the next
        number += record.count("\n", 0, place)
    cause = getattr(error, "msg", "a number is too long").removesuffix(" at").lower() if record else "it is cut short"
    return KnockError(f"{name}, line {number}: not valid JSON ({cause}); mend it")


def _is_too_deep(value: Any, written: str) -> bool:
    if len(written) < 2 * MAX_DEPTH or written.count("{") + written.count("[") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = list(itertools.chain.from_iterable(inner))
    return any(isinstance(each, dict | list) for each in level)


def _too_long(name: str, number: int) -> KnockError:
    return KnockError(
        f"{name}, line {number}: not valid JSON, or one value is longer than {MAX_LINE_BYTES:,} characters; "
        "mend it, or export a whole table as JSON Lines"
    )


def _too_deep(name: str, number: int) -> KnockError:
    return KnockError(f"{name}, line {number}: JSON nested more than {MAX_DEPTH} deep; export flat records")


def _tables_in(value: Any) -> dict[str, list[Any]]:
    """The tables inside an object, by their dotted paths: an API's `{"data": [...]}`, or one for each split."""
    if records := _as_records(value):
        return {"": records}
    if isinstance(value, dict) and _as_records(value.get("data")):  # whatever else stands beside it
        value = {"data": value["data"]}
    parts = value.items() if isinstance(value, dict) else []
    return {f"{key}.{path}".rstrip("."): rows for key, part in parts for path, rows in _tables_in(part).items()}


def _as_records(value: Any) -> list[Any]:
    """A list of records, or one of pandas' layouts; nothing if the value is no table."""
    if isinstance(value, list):
        return value if all(isinstance(row, dict | list) for row in value) else []
    if not isinstance(value, dict) or not value:
        return []
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and (data := _as_records(value.get("data"))):
        return [
            dict(zip(map(str, value["columns"]), row, strict=False)) if isinstance(row, list) else row for row in data
        ]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts) and not all(
        map(_as_records, parts)
    ):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    if not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return []
    if all(isinstance(cell, list) for part in parts for cell in part.values()):  # each part is a table of its own
        return []
    if len(parts[0]) < len(parts) and not all(map(str.isdigit, parts[0])):  # keyed by row, not by column
        return parts
    return [{key: part[row] for key, part in value.items()} for row in parts[0]]
