"""Stream a table through a model, adding a label and a probability to each row and changing nothing else."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.sources import streams, tables
from knocklib.sources.columns import words_in
from knocklib.sources.delimited import Row, quoted
from knocklib.sources.tables import Form, Options, Table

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
    trained_on: tuple[str, ...] = (),
) -> int:
    """Write the labelled table as UTF-8, and return the number of rows. `-` is stdin or stdout."""
    output = output or streams.STANDARD_STREAM
    streams.check_encoding(encoding)
    streams.refuse_to_overwrite(output, [source])
    name, count = streams.name_of(source), 0
    with streams.reading(source) as stream:
        table = tables.open_table(name, stream, Options(encoding, separator, header, text_columns), has_labels=False)
        _check_suffix(table, output)
        writer = _Writer(
            table,
            text_places=_text_places(table, text_columns or _as_in_training(table, trained_on)),
            names=_free_names(table.columns.names if table.form is Form.JSON or table.header else []),
            separator=table.separator or tables.SEPARATOR_BY_SUFFIX.get(tables.suffix_of(output.name), "\t"),
        )
        with streams.writing(output) as file:
            file.write(writer.top().encode(errors="backslashreplace"))
            for batch in _batches(progress(table.rows, "rows labelled")):
                texts = [writer.text_of(row) for row in batch if writer.is_row(row)]
                answers = iter(predict(texts) if texts else [])
                lines = [writer.labelled(row, *next(answers)) if writer.is_row(row) else row[2] for row in batch]
                file.write("".join(lines).encode(errors="backslashreplace"))
                count += len(texts)
    return count


@dataclass(frozen=True)
class _Writer:
    table: Table
    text_places: list[int]
    names: list[str]  # of the two added columns
    separator: str

    def top(self) -> str:
        return self.table.above + (self._extended(self.table.header, *self.names) if self.table.header else "")

    def is_row(self, row: Row) -> bool:
        """In a table of one column, a blank line is a row with an empty text."""
        return bool(row[1]) or (self.table.form is not Form.JSON and len(self.table.columns.names) == 1)

    def text_of(self, row: Row) -> str:
        """As step 70 would have written it, but for line breaks."""
        cells = tables.fitted(self.table, row, self.text_places)
        return tables.joined(cells, self.text_places).strip(tables.ASCII_SPACE)

    def labelled(self, row: Row, label: str, probability: float) -> str:
        if self.table.form is Form.JSON:
            return _extended_json(self.table.columns.source, row, self.names, label, probability)
        return self._extended(row, _inert(label), f"{probability:.4f}")

    def _extended(self, row: Row, label: str, probability: str) -> str:
        """The row as it was written, unless that would put the added cells in the wrong columns."""
        (_, cells, written), separator = row, self.separator
        own = written.rstrip("\r\n")
        line_end = written[len(own) :] or "\n"
        missing = len(self.table.columns.names) - (len(cells) or 1)
        if self.table.form is not Form.DELIMITED:
            own = quoted(own, separator) if separator != "\t" or "\t" in own or own.startswith('"') else own
        elif missing >= 0:
            own += separator * missing
        else:
            own = separator.join(quoted(cell, separator) for cell in tables.fitted(self.table, row, self.text_places))
        return f"{own}{separator}{quoted(label, separator)}{separator}{quoted(probability, separator)}{line_end}"


def _as_in_training(table: Table, trained_on: tuple[str, ...]) -> tuple[str, ...]:
    """The training table's text columns, if this one has them by name. Numbers do not carry over."""
    names = [words_in(name) for name in table.columns.names]
    if all(not name.isdecimal() and words_in(name) in names for name in trained_on):
        return trained_on
    if len(trained_on) > 1 and len(names) > 1:
        raise KnockError(
            f"{table.columns.source}: the model's texts joined the columns {' + '.join(trained_on)}; "
            "name this table's with --text-column"
        )
    return ()


def _check_suffix(table: Table, output: Path) -> None:
    """The output keeps the input's format, so its name must not promise another."""
    suffix, is_json = tables.suffix_of(output.name), table.form is Form.JSON
    others = (".csv", ".tsv") if is_json else (".json", ".jsonl", ".ndjson")
    if suffix in (*others, ".xlsx", ".xls", ".ods", ".parquet"):
        own = ".json or .jsonl" if is_json else ".csv or .tsv"
        raise KnockError(f"{output}: the labelled table has the input's format; give --output a name ending in {own}")


def _text_places(table: Table, text_columns: tuple[str, ...]) -> list[int]:
    columns = table.columns
    if not text_columns and (len(columns.names) < 2 or columns.is_whole and not any(map(any, columns.samples))):
        places = [0]  # nothing to choose from, or nothing to choose by
    else:
        places = columns.text_places(text_columns)
    chosen = f"; the text is column {' + '.join(map(columns.title, places))}" if len(columns.names) > 1 else ""
    note(printable(f"{columns.source}: {table.described()}{chosen}"))
    return places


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


@functools.cache
def _inert(label: str) -> str:
    """A leading apostrophe makes a spreadsheet take a cell for text."""
    is_formula = label.lstrip().startswith(FORMULA_STARTS) or label.startswith(("\t", "\r"))
    return "'" + label if is_formula and not PLAIN_NUMBER.fullmatch(label) else label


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
