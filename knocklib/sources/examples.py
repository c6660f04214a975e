"""The labelled texts in users' sources, whatever their format and layout."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from knocklib.base.messages import KnockError, note, printable
from knocklib.formats import labels
from knocklib.sources import layout, streams, tables
from knocklib.sources.columns import Likeness, likeness
from knocklib.sources.json_rows import Several
from knocklib.sources.layout import Group
from knocklib.sources.tables import FASTTEXT_MARK, Form, Options, Table
from knocklib.sources.trees import File

Example = tuple[str, int, str, str]  # file, line, label, text; the last two as written, and possibly empty

POLARITY_FILES = ("rt-polarity.pos", "rt-polarity.neg")
POLARITY_ENCODING = "cp1252"
IMDB_FILE = re.compile(r"aclImdb.*[/\\]|\b(train|test)[/\\](pos|neg)[/\\]\d+_\d+\.txt$")
MAX_FILES_DESCRIBED = 5


def is_movie_corpus(group: Group) -> bool:
    return all(_is_polarity(file) or group.folder_label and IMDB_FILE.search(file.name) for file in group.files)


def examples_in(group: Group, options: Options) -> Iterator[Example]:
    if group.folder_label is not None:
        yield from _class_folder(group.files, group.folder_label, options)
    elif len(group.files) == 1 or _have_labels(group.files, options):
        for index, file in enumerate(group.files):
            yield from _labelled_file(file, options, is_told=index < MAX_FILES_DESCRIBED)
    else:
        note(f"{len(group.files):,} files without labels: each is a class, named after the file")
        for file, label in zip(group.files, layout.class_names(group.files), strict=True):
            yield from _class_file(file, label, options)


def tidy_label(written: str, where: str) -> str:
    if isinstance(written, Several) or written.count(FASTTEXT_MARK) > 1:
        raise KnockError(f"{where}: several labels, {labels.shortened(written)}; one label a text is supported")
    # Joined files have byte-order marks in the middle, and JSON can hold half of a surrogate pair.
    label = written.removeprefix("\ufeff").strip() or written.strip()
    return label.removeprefix(FASTTEXT_MARK).encode(errors="backslashreplace").decode()


def _class_folder(files: list[File], label: str, options: Options) -> Iterator[Example]:
    are_tables = all(tables.suffix_of(file.name) in tables.TABLE_SUFFIXES for file in files)
    if are_tables and _have_labels(files, options):
        yield from examples_in(Group(files), options)
        return
    for file in files:
        if are_tables:
            yield from _class_file(file, label, options)
            continue
        with file.open() as stream:
            yield file.name, 1, label, streams.whole_text(file.name, stream, options.encoding or "utf-8")


def _class_file(file: File, label: str, options: Options) -> Iterator[Example]:
    if _is_polarity(file):
        options = replace(options, encoding=options.encoding or POLARITY_ENCODING)
    is_table = tables.suffix_of(file.name) in tables.TABLE_SUFFIXES or options.text_columns or options.separator
    with file.open() as stream:
        table = tables.open_table(file.name, stream, options, has_labels=False, only_lines=not is_table)
        if table.columns.names:
            for number, _, text in _texts(table, table.columns.text_places(options.text_columns)):
                yield file.name, number, label, text


def _labelled_file(file: File, options: Options, is_told: bool) -> Iterator[Example]:
    name = file.name
    with file.open() as stream:
        table = tables.open_table(name, stream, options, has_labels=True)
        if table.columns.is_whole and not any(map(any, table.columns.samples)):
            rows = list(table.rows)
            if not any("".join(cells).strip() for _, cells, _ in rows):
                note(printable(f"{name} has no rows"))
                return
            table = replace(table, rows=iter(rows))
        text_places, label_place = _places(table, options)
        is_plain_to_see = table.form is Form.LABELLED and set(table.columns.samples[0]) <= {"+1", "-1"}
        if is_told and not is_plain_to_see:
            titles = " + ".join(map(table.columns.title, text_places)), table.columns.title(label_place)
            chosen = "; the text is column {}, the label column {}".format(*titles)
            note(printable(f"{name}: {table.described()}{chosen * (table.form in (Form.DELIMITED, Form.JSON))}"))
        for number, cells, text in _texts(table, text_places):
            yield name, number, cells[label_place], text


def _texts(table: Table, places: list[int]) -> Iterator[tuple[int, list[str], str]]:
    header = table.header and table.header[1]
    for row in table.rows:
        if row[1] and row[1] != header:  # joined files repeat their header
            cells = tables.fitted(table, row, places)
            yield row[0], cells, tables.joined(cells, places)


def _places(table: Table, options: Options) -> tuple[list[int], int]:
    if len(table.columns.names) < 2:
        raise KnockError(
            f"{table.columns.source}: found texts but no labels; give --separator (such as @, or `space` for "
            "`LABEL text` lines), or a file for each class"
        )
    return table.columns.text_and_label(options.text_columns, options.label_column)


@dataclass(frozen=True)
class _Evidence:
    labels: tuple[str, ...]  # from a file's first rows; none if it seems to have none
    is_declared: bool = False  # by a header, a key or fastText's mark


def _have_labels(files: list[File], options: Options) -> bool:
    """Tell labelled files from a file per class, where a text's first word could pass for a label."""
    if options.label_column or not all(file.content is not None or os.path.isfile(file.name) for file in files):
        return True  # a pipe cannot be read twice
    if all(map(_is_polarity, files)):
        return False
    found = {file.name: evidence for file in files[:100] if (evidence := _evidence(file, options))}
    pooled = [label for evidence in found.values() for label in evidence.labels]
    classes = [set(map(labels.class_of, evidence.labels)) for evidence in found.values()]
    if any(evidence.is_declared for evidence in found.values()):
        return True
    if layout.are_sentiments(layout.class_names(files)):
        return all(classes) and all(label.strip() in ("+1", "-1", "0", "1") for label in pooled)
    if len(set().union(*classes)) < 2:
        return False
    if likeness(pooled) == Likeness.USUAL and sum(map(bool, classes)) >= len(classes) / 2:
        return True
    return all(classes) and bool(likeness(pooled)) and bool(set.intersection(*classes))


def _evidence(file: File, options: Options) -> _Evidence | None:
    """None for an empty file, which says nothing either way."""
    with file.open() as stream:
        table = tables.open_table(file.name, stream, options, has_labels=True)
    if not any(map(any, table.columns.samples)):
        return None
    is_declared = table.form is Form.FASTTEXT or (table.form is not Form.LABELLED and table.columns.names_a_label())
    try:
        return _Evidence(table.columns.samples[_places(table, options)[1]], is_declared)
    except KnockError:
        return _Evidence((), is_declared)


def _is_polarity(file: File) -> bool:
    return file.name.removesuffix(".gz").endswith(POLARITY_FILES)
