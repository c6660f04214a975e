"""Stream a table through a model, adding a label and a probability to each row and changing nothing else."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from knocklib.messages import KnockError, note, printable, progress
from knocklib.readers import streams, tables
from knocklib.readers.delimited import Row, quoted
from knocklib.readers.tables import Form, Options, Table

BATCH_SIZE = 2_000_000  # characters of the rows as written
ROW_OVERHEAD = 50  # so that a batch of empty rows ends too
PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def label_table(
    source: Path,
    output: Path | None,
    predict: Callable[[list[str]], list[tuple[str, float]]],
    *,
    text_columns: tuple[str, ...],
    encoding: str,
    separator: str | None,
    header: bool | None,
) -> int:
    """Write the labelled table as UTF-8, and return the number of rows. `-` is stdin or stdout."""
    output = output or streams.STANDARD_STREAM
    streams.check_encoding(encoding)
    streams.refuse_to_overwrite(output, [source])
    name, count = streams.name_of(source), 0
    with streams.reading(source) as stream:
        table = tables.open_table(name, stream, Options(encoding, separator, header, text_columns), has_labels=False)
        places = _text_places(table, text_columns)
        added = _free_names(table.columns.names if table.form is Form.JSON or table.header else [])
        own_separator = table.separator or ("," if tables.suffix_of(output.name) == ".csv" else "\t")
        with streams.writing(output) as file:
            top = table.above + (_extended(table, table.header, added, own_separator, places) if table.header else "")
            file.write(top.encode(errors="backslashreplace"))
            for batch in _batches(progress(table.rows, "rows labelled")):
                texts = [
                    tables.joined(tables.fitted(table, row, places), places) for row in batch if _is_row(table, row)
                ]
                answers = iter(predict(texts) if texts else [])
                lines = []
                for row in batch:
                    if not _is_row(table, row):
                        lines.append(row[2])
                        continue
                    label, probability = next(answers)
                    if table.form is Form.JSON:
                        lines.append(_extended_json(name, row, added, label, probability))
                    else:
                        lines.append(
                            _extended(table, row, [_inert(label), f"{probability:.4f}"], own_separator, places)
                        )
                file.write("".join(lines).encode(errors="backslashreplace"))
                count += len(texts)
    return count


def _text_places(table: Table, text_columns: tuple[str, ...]) -> list[int]:
    columns = table.columns
    if not text_columns and (len(columns.names) < 2 or columns.is_whole and not any(map(any, columns.samples))):
        places = [0]  # nothing to choose from, or nothing to choose by
    else:
        places = columns.text_places(text_columns)
    chosen = f"; the text is column {' + '.join(map(columns.title, places))}" if len(columns.names) > 1 else ""
    note(printable(f"{columns.source}: {table.described()}{chosen}"))
    return places


def _is_row(table: Table, row: Row) -> bool:
    """In a table of one column, a blank line is a row with an empty text."""
    return bool(row[1]) or (table.form is not Form.JSON and len(table.columns.names) == 1)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row[2]) + ROW_OVERHEAD
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch


def _free_names(taken: Iterable[str]) -> list[str]:
    used = {name.strip().casefold().partition(".")[0] for name in taken}
    numbered = ([f"predicted_label_{n}", f"predicted_probability_{n}"] for n in itertools.count(2))
    pairs = itertools.chain([["label", "probability"], ["predicted_label", "predicted_probability"]], numbered)
    return next(pair for pair in pairs if used.isdisjoint(pair))


def _inert(label: str) -> str:
    """A leading apostrophe makes a spreadsheet take a cell for text."""
    is_formula = label.lstrip().startswith(FORMULA_STARTS) or label.startswith(("\t", "\r"))
    return "'" + label if is_formula and not PLAIN_NUMBER.fullmatch(label) else label


def _extended(table: Table, row: Row, added: list[str], separator: str, text_places: list[int]) -> str:
    """The row as it was written, unless that would put the added cells in the wrong columns."""
    _, cells, written = row
    own = written.rstrip("\r\n")
    line_end = written[len(own) :] or "\n"
    missing = len(table.columns.names) - max(len(cells), 1)
    if table.form is not Form.DELIMITED:
        own = quoted(own, separator) if separator != "\t" or "\t" in own or own.startswith('"') else own
    elif missing >= 0:
        own += separator * missing
    else:
        own = separator.join(quoted(cell, separator) for cell in tables.fitted(table, row, text_places))
    return separator.join([own, *(quoted(cell, separator) for cell in added)]) + line_end


def _extended_json(source: str, row: Row, names: list[str], label: str, probability: float) -> str:
    number, _, written = row
    if not written:
        raise KnockError(f"{source}, line {number}: one object holds the whole table; export an array of records")
    values = [json.dumps(label, ensure_ascii=False), f"{probability:.4f}"]
    if written.endswith("]"):
        comma = "" if written[:-1].rstrip().endswith("[") else ", "
        return f"{written[:-1]}{comma}{', '.join(values)}]"
    if not written.endswith("}"):  # a bare text becomes a record
        lead = re.match(r"[\s,\[]*", written)[0]  # type: ignore[index]
        written = f'{lead}{{"text": {written[len(lead) :]}}}'
    if any(f'"{name}"' in written for name in names):  # a key that the first records did not have
        keys = [json.loads(key, strict=False) for key in re.findall(r'("(?:[^"\\]|\\.)*")\s*(?=:)', written)]
        names = names if set(names).isdisjoint(keys) else _free_names(keys)
    body = written[:-1].rstrip()
    fields = ", ".join(f'"{name}": {value}' for name, value in zip(names, values, strict=True))
    return f"{body}{'' if body.endswith('{') else ', '}{fields}{written[len(body) :]}"
