"""The labelled texts in a group of files, whatever their format and layout."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from knocklib.base.messages import KnockError, note, silenced
from knocklib.formats import labels
from knocklib.sources import cells, columns, layout, lines, opening, streams
from knocklib.sources.columns import NoLabels
from knocklib.sources.label_cells import Written, label_getter
from knocklib.sources.layout import Group
from knocklib.sources.table import ROW_BYTES, Column, Options, Row, Table
from knocklib.sources.trees import File

Example = tuple[str, int, Written | None, str]  # file, line, label (None if its annotator rejected it), text

POLARITY_FILES = ("rt-polarity.pos", "rt-polarity.neg")
POLARITY_ENCODING = "cp1252"
IMDB_FILE = re.compile(r"aclImdb.*[/\\]|\b(train|test)[/\\](pos|neg)[/\\]\d+_\d+\.txt$")
SHARD = re.compile(r"\d-of-\d|(part|shard|chunk)[-_.]?\d|(?<!\d)0\d\d+\.(csv|tsv|json|parquet)", re.IGNORECASE)
SIGNS = {"+1", "-1", "0", "1"}
MOST_DESCRIBED, MOST_INSPECTED = 5, 100  # files
PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def is_movie_corpus(group: Group) -> bool:
    return all(_is_polarity(file) or group.folder_label and IMDB_FILE.search(file.name) for file in group.files)


def examples_in(group: Group, options: Options) -> Iterator[Example]:
    files, label = group.files, group.folder_label
    if label is not None and not all(opening.has_table_name(file.name) for file in files):
        for file in files:
            with file.open() as stream:
                text = streams.whole_text(file.name, stream, options.encoding or "utf-8")
            yield file.name, 1, label, text.strip(cells.ASCII_SPACE)
    elif pairs := layout.parallel_pairs(files):
        layout.say_left_out([file.name for file in files if not any(file in pair for pair in pairs)])
        for pair in pairs:
            yield from _parallel_files(*pair, options)
    elif (label is None and len(files) == 1) or _have_labels(files, options):
        for index, file in enumerate(files):
            yield from _labelled_file(file, options, is_described=index < MOST_DESCRIBED)
    else:
        if label is None:
            note(f"{len(files):,} files without labels: each is a class, named after the file")
        for file, name in zip(files, layout.class_names(files), strict=True):
            with _opened(file, options, seeks_labels=False) as table:
                text_of = _text_getter(table, options)
                yield from ((file.name, row.number, label or name, text_of(row.record)) for row in _rows(file, table))


def _labelled_file(file: File, options: Options, is_described: bool) -> Iterator[Example]:
    with _opened(file, options, seeks_labels=True) as table:
        if table.is_whole and not any(any(column.sample) for column in table.columns):
            note(f"{file.name} has no rows")
            return
        texts, marks = _text_and_labels(table, options)
        is_plain_to_see = table.form == ".txt" and set(marks[0].sample) == {"+1", "-1"}
        if is_described and not is_plain_to_see:
            chosen = f"; the text is column {columns.titles(texts)}, the label column {columns.titles(marks)}"
            note(f"{file.name}: {table.description}{'' if table.form == '.txt' else chosen}")
        text_of, label_of = columns.text_getter(texts), label_getter(table, marks, options)
        # Prodigy keeps the rows whose label the annotator turned down.
        verdicts = [each for each in table.columns if each.name == "answer" and set(each.sample) <= PRODIGY_ANSWERS]
        verdict = verdicts[0] if verdicts and verdicts != marks else None
        for row in _rows(file, table):
            is_rejected = verdict and verdict.value_in(row.record) != "accept"
            yield file.name, row.number, None if is_rejected else label_of(row), text_of(row.record)


def _parallel_files(texts: File, marks: File, options: Options) -> Iterator[Example]:
    note(f"{texts.name}: its labels are in {marks.name}, line for line")
    with _opened(texts, options, seeks_labels=False) as left, _opened(marks, options, seeks_labels=False) as right:
        text_of = _text_getter(left, options)
        label_of = label_getter(right, columns.label_columns(right, options.label_columns, ()), options)
        keys = [(one, other) for one in left.columns for other in right.columns if one.name == other.name != ""]
        for row, mark in itertools.zip_longest(_rows(texts, left), _rows(marks, right)):
            if row and mark and all(one.value_in(row.record) == other.value_in(mark.record) for one, other in keys):
                yield texts.name, row.number, label_of(mark), text_of(row.record)
            elif (row and text_of(row.record)) or (mark and label_of(mark)):
                raise KnockError(
                    f"{texts.name} and {marks.name} stop matching at line {(row or mark).number}; "
                    "they need the same rows in the same order, or give only the file that holds both"
                )


@contextlib.contextmanager
def _opened(file: File, options: Options, *, seeks_labels: bool) -> Iterator[Table]:
    """Where no labels are sought, a file is plain lines unless its name or the user says that it is a table."""
    encoding = options.encoding or (POLARITY_ENCODING if _is_polarity(file) else None)
    options = replace(options, encoding=encoding, sheet=file.sheet or options.sheet)
    is_table = seeks_labels or opening.has_table_name(file.name) or options.text_columns or options.separator
    with file.open() as stream:
        yield opening.open_table(file.name, stream, options, seeks_labels=seeks_labels, only_lines=not is_table)


def _rows(file: File, table: Table) -> Iterator[Row]:
    header, packed, held = table.header and table.header.record, file.size(), 0
    for row in table.rows:
        held += row.size + ROW_BYTES
        if held > streams.HARMLESS_BYTES and packed is not None:
            streams.check_expansion(file.name, packed, held)
        if row.record is not None and row.record != header:  # joined files repeat their header
            yield row


def _text_getter(table: Table, options: Options) -> Callable[[Any], str]:
    return columns.text_getter(columns.text_columns(table, options.text_columns) if table.sample else [])


def _text_and_labels(table: Table, options: Options) -> tuple[list[Column], list[Column]]:
    if len(table.columns) < 2 and (table.form == ".txt" or not options.label_columns):
        raise NoLabels(lines.no_labels(table.source))
    return columns.text_and_labels(table, options)


def _have_labels(files: list[File], options: Options) -> bool:
    """Whether files hold labels of their own. If not, each is a class, and words that recur in it are no labels."""
    if options.label_columns or any(file.size() is None or SHARD.search(file.parts[-1]) for file in files):
        return True
    if all(map(_is_polarity, files)):
        return False
    found = []  # the labels that each file would have
    for file in files[:MOST_INSPECTED]:
        with silenced(), _opened(file, options, seeks_labels=True) as table:
            if _declares_labels(table):
                return True
            if table.sample:
                found.append(_sampled_labels(table, options))
    if all(each and each <= SIGNS for each in found):
        return True
    if layout.are_sentiments(layout.class_names(files)):
        return False
    are_usual = (
        all(labels.is_usual(label) or cells.is_number(label) for label in each) for each in found if len(each) > 1
    )
    return any(are_usual) or len(set.intersection(*found)) > 1


def _declares_labels(table: Table) -> bool:
    if table.form != ".txt" and any(cells.is_named(column.name, cells.LABEL_NAMES) for column in table.columns):
        return True
    return any(cells.mostly(lambda cell: lines.MARK in cell, column.sample) for column in table.columns)


def _sampled_labels(table: Table, options: Options) -> set[str]:
    with contextlib.suppress(KnockError):
        sample = _text_and_labels(table, options)[1][0].sample
        if cells.are_labels(sample) and (table.form != ".txt" or lines.recur(sample)):
            return set(sample) - {""}
    return set()


def _is_polarity(file: File) -> bool:
    return file.name.removesuffix(".gz").endswith(POLARITY_FILES)
