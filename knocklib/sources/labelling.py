"""Stream tables through a model, adding its answers to each row and changing nothing else."""

import gc
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import spreadsheets
from knocklib.base.messages import KnockError, note, progress
from knocklib.base.spreadsheets import plain_name
from knocklib.formats import corpus, results
from knocklib.scoring import choice
from knocklib.scoring.predictions import Predictions
from knocklib.sources import columns, layout, lines, opening, streams, trees, writers
from knocklib.sources.table import ROW_BYTES, Column, Options, Row, Table
from knocklib.sources.trees import File
from knocklib.sources.writers import Block, free_names

BLOCK_BYTES = 4_000_000
OBJECTS_BETWEEN_COLLECTIONS = 200_000  # by default, Python searches a block's rows for garbage time and again
FORM_OF = {".csv": ".csv", ".tsv": ".csv", ".ndjson": ".jsonl"} | {
    same: same for same in (".json", ".jsonl", ".parquet", ".xlsx")
}
NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".arrow", ".feather", ".zip", ".tar", ".tgz", ".7z", ".lz4", ".br", ".zstd")
AS_TEXT = {".parquet": ".jsonl", ".xlsx": ".csv"}  # where the output's name says no format
MOST_DESCRIBED = 5  # files

Answers = tuple[dict[str, list[Any]], list[bool] | None]  # the new columns, and which rows to write if not all


def as_columns(found: Predictions, probability_of: Sequence[str]) -> dict[str, list[Any]]:
    if found.top is None:
        answers, no_answer = found.answers(), results.no_answer_among(found.labels)
        added = {"label": [no_answer if label is None else label for label, _ in answers]}
        added["probability"] = [chance for _, chance in answers]
    else:
        added, chances = {}, np.take_along_axis(found.probabilities, found.top, axis=1)
        for rank, numbers in enumerate(found.top.T):
            ending = f"_{rank + 1}" if rank else ""
            added["label" + ending] = [found.labels[number] for number in numbers.tolist()]
            added["probability" + ending] = chances[:, rank].tolist()
    for label in probability_of:
        number = choice.number_of(label, found.labels, "--probability")
        added[f"probability_of_{found.labels[number]}"] = found.probabilities[:, number].tolist()
    return added


@dataclass
class Labelling:
    answer: Callable[[list[bytes]], Answers]
    options: Options
    trained_on: tuple[str, ...] = ()  # the columns that made the model's texts
    verbatim: bool = False
    rows_read: int = 0
    rows_without_text: int = 0
    rows_written: int = 0
    cells_escaped: int = 0

    def run(self, files: list[File], output: Path) -> None:
        """Write all the files' rows as one table, in the format that the output's name says."""
        suffix = streams.suffix_of(output.name)
        is_packed = output.suffix.lower() in streams.PACKINGS
        if suffix in NOT_WRITTEN or (is_packed and suffix in AS_TEXT):
            raise KnockError(f"cannot write {output}; give --output a name ending in one of {', '.join(FORM_OF)}")
        streams.check_encoding(self.options.encoding or "utf-8")
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        example = self.answer([b""])[0]
        blocks = self._blocks(files, list(example))
        first = next(blocks)
        form = FORM_OF.get(suffix) or AS_TEXT.get(first.table.form, first.table.form)
        if suffix == streams.suffix_of(files[0].name) == ".json":  # Hugging Face writes lines under this name
            form = first.table.form
        blocks = itertools.chain([first], blocks)
        with streams.writing(output) as file:
            if form == ".parquet":
                writers.parquet(file, first, blocks, str(output), has_lists=isinstance(example["label"][0], list))
            elif form == ".xlsx":
                writers.workbook(file, first, blocks, str(output), self._escaped)
            elif form in (".json", ".jsonl"):
                writers.json_records(file, blocks, is_array=form == ".json")
            else:
                writers.delimited(file, first, blocks, suffix, self._escaped)

    def report(self, output: Path) -> str:
        share = f" of {self.rows_read:,}" if self.rows_written < self.rows_read else ""
        where = "" if output == streams.STANDARD_STREAM else f" to {output}"
        parts = [f"wrote {self.rows_written:,}{share} rows{where}"]
        if self.rows_without_text:
            parts.append(f"{self.rows_without_text:,} with no text got no label")
        if self.cells_escaped:
            parts.append(f"{self.cells_escaped:,} cells escaped, lest they run as formulas (--verbatim leaves them)")
        return "; ".join(parts)

    def _escaped(self, cell: str) -> str:
        if self.verbatim or not spreadsheets.is_formula(cell):
            return cell
        self.cells_escaped += 1
        return spreadsheets.defused(cell)

    def _blocks(self, files: list[File], wanted: list[str]) -> Iterator[Block]:
        """At least one for each file."""
        names: list[str] = []
        for index, file in enumerate(files):
            with file.open() as stream:
                table = opening.open_table(file.name, stream, self.options, seeks_labels=False)
                texts = self._text_columns(table)
                if index < MOST_DESCRIBED:
                    chosen = f"; the text is column {columns.titles(texts)}" if len(table.columns) > 1 else ""
                    note(f"{table.source}: {table.description}{chosen}")
                names = names or free_names(wanted, table.names)
                for rows in progress(_in_blocks(table.rows), "blocks labelled"):
                    yield self._answered(table, rows, columns.text_getter(texts), names)

    def _text_columns(self, table: Table) -> list[Column]:
        """Those that were asked for; else those of training, if this table has them by name; else by the rules."""
        asked_for, names = self.options.text_columns, {plain_name(column.name) for column in table.columns}
        if not asked_for and table.is_whole and not any(any(column.sample) for column in table.columns):
            return []
        if not asked_for and all(not name.isdecimal() and plain_name(name) in names for name in self.trained_on):
            asked_for = self.trained_on
        elif not asked_for and len(self.trained_on) > 1 and len(names) > 1:
            raise KnockError(
                f"{table.source}: the model's texts joined the columns {' + '.join(self.trained_on)}; "
                "name this table's with --text-column"
            )
        return columns.text_columns(table, asked_for)

    def _answered(self, table: Table, rows: list[Row], text_of: Callable[[Any], str], names: list[str]) -> Block:
        """A row with no text gets no answer."""
        texts = [text_of(row.record) for row in rows]
        if table.form == ".txt":  # the model must not see fastText's labels
            texts = [lines.MARKED_LABEL.sub("", text) if lines.MARK in text else text for text in texts]
        has_text = [bool(text) and not text.isspace() for text in texts]
        encoded = list(map(corpus.encoded, itertools.compress(texts, has_text)))
        if max(map(len, encoded), default=0) > corpus.MAX_LINE_BYTES:
            raise streams.too_long(table.source, rows[texts.index(max(texts, key=len))].number)
        answers, is_kept = self.answer(encoded or [b""])
        added = [values[: len(encoded)] for values in answers.values()]
        self.rows_read += len(rows)
        self.rows_without_text += len(rows) - len(encoded)
        if is_kept is not None:
            rows = list(itertools.compress(itertools.compress(rows, has_text), is_kept))
            added = [list(itertools.compress(values, is_kept)) for values in added]
        elif len(encoded) < len(rows):
            added = [[next(values) if has else None for has in has_text] for values in map(iter, added)]
        self.rows_written += len(rows)
        return Block(table, rows, dict(zip(names, added, strict=True)))


def files_in(sources: Sequence[Path]) -> list[File]:
    """Of a folder that holds tables, only those."""
    found = []
    for files in map(trees.files_in, sources):
        tables = [file for file in files if opening.has_table_name(file.name)]
        if tables:
            layout.say_left_out([file.name for file in files if not opening.has_table_name(file.name)])
        found += tables or files
    return found


def _in_blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    block, size = [], 0
    for row in rows:
        if row.record is not None:
            block.append(row)
            size += row.size + ROW_BYTES
        if size >= BLOCK_BYTES:
            yield block
            block, size = [], 0
    yield block
