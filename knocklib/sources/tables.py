"""Tell which format a file is in from its first lines, and stream its rows."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import PurePath
from typing import IO, TypeVar

from knocklib.base.messages import KnockError
from knocklib.formats import corpus, labels
from knocklib.sources import columns, delimited, json_rows, streams
from knocklib.sources.columns import Columns, Likeness, likeness
from knocklib.sources.delimited import Row

Item = TypeVar("Item", Row, json_rows.Record)

SAMPLE_ROWS = 1000
SAMPLE_SIZE = 500_000  # characters; long rows end the sample early
MAX_COLUMNS = 10_000
REGULAR = 0.8  # the share of rows of one width, above which that width is no accident
SEPARATORS = ("\t", ",", ";", "|")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SEPARATOR_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (*SEPARATOR_BY_SUFFIX, *JSON_SUFFIXES)
ASCII_SPACE = " \t\n\r\f\v"  # str.strip() would also take U+0085 and no-break spaces, which the tutorial keeps
FASTTEXT_MARK = "__label__"
FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_MARK}\S*")
LEADING_LABEL = re.compile(corpus.LABEL.pattern.decode())  # on text, a no-break space ends a label too
EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)


class Form(Enum):
    DELIMITED = "a table"
    JSON = "JSON"
    FASTTEXT = "fastText lines"
    LABELLED = "`LABEL text` lines"
    PLAIN = "a text a line"


@dataclass(frozen=True)
class Options:
    """What the user has said about a file. None leaves it to be found out."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None

    @property
    def named_columns(self) -> list[str]:
        return [*self.text_columns, *filter(None, [self.label_column])]


@dataclass(frozen=True)
class Table:
    form: Form
    columns: Columns
    rows: Iterator[Row]  # below the header
    separator: str = ""
    above: str = ""  # a byte-order mark, Excel's hint and titles, as written
    header: Row | None = None

    def described(self) -> str:
        if self.form is not Form.DELIMITED:
            return self.form.value
        header = f"its header on line {self.header[0]}" if self.header else "no header"
        return f"a table separated by {json.dumps(self.separator, ensure_ascii=False)} with {header}"


def suffix_of(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def open_table(name: str, file: IO[bytes], options: Options, *, has_labels: bool, only_lines: bool = False) -> Table:
    """Find a file's format. `has_labels` says that labels are expected in it, `only_lines` that no format is."""
    pieces = streams.pieces(name, file, options.encoding or "utf-8")
    head = [line for _, _, line in _sample((0, [], piece) for piece in pieces)]
    mark = "\ufeff" if head and head[0].startswith("\ufeff") else ""
    head[:1] = filter(None, [line.removeprefix(mark) for line in head[:1]])
    start = "".join(head)
    streams.refuse_nuls(name, start)
    pieces = itertools.chain(head, pieces)
    lines = streams.whole_lines(name, pieces)
    if only_lines or not start.strip():
        return _line_table(name, Form.PLAIN, lines, options, mark)
    if suffix_of(name) in JSON_SUFFIXES or (options.separator is None and json_rows.START.match(start)):
        return _json_table(name, json_rows.records(name, pieces, start), options)
    head = list(streams.whole_lines(name, iter(head)))

    separator = _separator(options.separator)
    if separator == " ":
        return _line_table(name, Form.LABELLED, lines, options, mark)
    first_number = 1
    if hint := EXCEL_HINT.fullmatch(head[0]):
        separator, mark, head, first_number = separator or _separator(hint[1]), mark + next(lines), head[1:], 2
    readings = [_read_head(name, head, each, options) for each in ([separator] if separator else SEPARATORS)]
    reading = max(readings, key=_Reading.rank)
    form = Form.DELIMITED if separator else _form(name, head, reading, options, has_labels)
    if form is Form.PLAIN and suffix_of(name) in SEPARATOR_BY_SUFFIX:  # one column, whose cells may be quoted
        form, reading = Form.DELIMITED, _Reading(SEPARATOR_BY_SUFFIX[suffix_of(name)], 1)
    if reading.width == 1 and head:
        # In a spreadsheet's one column, a single word above sentences names it.
        is_name = form is Form.DELIMITED and options.header is None and head[0].strip().strip('"').isidentifier()
        has_header = _is_lone_header(head[0], options) or (is_name and _mostly([" " in line for line in head[1:]]))
        reading = replace(reading, header=0 if has_header else None)
    if form is not Form.DELIMITED:
        return _line_table(name, form, lines, options, mark)
    rows = delimited.records(name, lines, reading.separator, first_number, _repeated_cells(head, reading.separator))
    return _delimited_table(name, rows, reading, mark)


def fitted(table: Table, row: Row, text_places: list[int]) -> list[str]:
    """Give a row of another width the table's. Separators left unquoted belong to the text, where that is sure."""
    number, cells, written = row
    width = len(table.columns.names)
    if len(cells) == width:
        return cells
    if columns.filled_width(cells) <= width:
        return (cells + [""] * width)[:width]
    written = written.rstrip("\r\n")
    if width == 1:
        return [written]
    if width == 2 and text_places == [1] and table.separator not in cells[0]:
        return [cells[0], written.split(table.separator, 1)[1]]
    if width == 2 and text_places == [0] and cells[-1].strip() in map(str.strip, table.columns.samples[1]):
        return [written.rsplit(table.separator, 1)[0], cells[-1]]
    raise KnockError(
        f"{table.columns.source}, line {number}: {len(cells)} fields where the table has {width}; "
        "put quotes round a text that holds the separator, or give --separator"
    )


def joined(cells: list[str], places: list[int]) -> str:
    if len(places) == 1:
        return cells[places[0]]
    return " ".join(filter(None, [cells[place].strip(ASCII_SPACE) for place in places]))


@dataclass(frozen=True)
class _Reading:
    """How well a separator explains the first lines."""

    separator: str
    width: int = 0
    header: int | None = None  # among the rows that are not blank
    has_known_names: bool = False
    likeness: Likeness = Likeness.NONE  # of the column most like labels
    regularity: float = 0  # the share of rows that have the commonest width
    is_punctuation: bool = False  # it is followed by a space, as in prose

    def rank(self) -> tuple[bool, bool, Likeness, bool, float]:
        return self.width > 1, self.has_known_names, self.likeness, not self.is_punctuation, self.regularity


def _read_head(name: str, head: list[str], separator: str, options: Options) -> _Reading:
    rows = []
    try:
        for _, cells, _ in delimited.records(name, iter(head), separator, 1, _repeated_cells(head, separator)):
            if columns.filled_width(cells):
                rows.append(cells[: MAX_COLUMNS + 1])
    except KnockError:  # the sample may end inside a quoted field; a real fault is met again
        if not rows and separator == SEPARATOR_BY_SUFFIX.get(suffix_of(name)):
            return _Reading(separator, 2, likeness=Likeness.REPEATS)
    header, has_known_names = columns.find_header(rows, options.named_columns, options.header)
    body = rows if header is None else rows[header + 1 :]
    split = [row for row in body if len(row) > 1]
    if not has_known_names and len(split) <= len(body) / 2:
        return _Reading(separator, 1, header)

    widths = Counter(map(len, split))
    width = min(widths, key=lambda width: (-widths[width], width), default=0)
    regularity = widths[width] / max(len(split), 1)
    edges = [likeness([row[place] for row in split]) for place in (0, -1)]
    regular = [row for row in split if len(row) == width] if regularity > REGULAR else []
    inner = [likeness(column) for column in columns.transposed(regular)[1:-1]]
    unspaced = [line.count(separator) - line.count(separator + " ") for line in head if separator in line]
    is_prose = separator != "\t" and _mostly([count == 0 for count in unspaced])
    if header is not None:
        width = len(rows[header])
    elif (regularity <= REGULAR and widths[2]) or (
        separator in delimited.ALWAYS_QUOTED and set(unspaced) == {1} and not any(inner)
    ):
        width = 2  # a label, and a text whose separators were not quoted
    best = max(edges + inner)
    return _Reading(separator, width, header, has_known_names, best, regularity, is_prose)


def _form(name: str, head: list[str], reading: _Reading, options: Options, has_labels: bool) -> Form:
    """Choose between the best reading as a table and the formats of one example a line."""
    is_table = reading.width > 1
    is_one_column = reading.separator not in head[0] and _is_lone_header(head[0], options)
    if is_one_column and not has_labels and not reading.has_known_names:
        return Form.PLAIN
    if is_table and (reading.has_known_names or options.header or options.named_columns):
        return Form.DELIMITED
    starts = [match[0].lstrip() for line in head if (match := LEADING_LABEL.match(line))]  # first word and its space
    words = [start.rstrip() for start in starts]
    first_word_is_cut = is_table and _mostly([reading.separator in each and each[-2:] != '" ' for each in starts])
    if not first_word_is_cut or reading.separator == "\t":
        if _mostly([word in ("+1", "-1") for word in words]) and any(start.endswith(" ") for start in starts):
            return Form.LABELLED
        if _mostly([bool(FASTTEXT_LABEL.search(line)) for line in head if line.strip()]):
            return Form.FASTTEXT

    is_table_by_name = suffix_of(name) in TABLE_SUFFIXES
    is_tidy = is_table and reading.regularity > REGULAR and not reading.is_punctuation
    if not has_labels:
        if suffix_of(name) == ".txt" and reading.separator != "\t":  # every line may hold a `1,000`
            is_tidy = is_tidy and reading.likeness > Likeness.NONE
        is_headed = is_table and is_table_by_name and reading.header is not None
        return Form.DELIMITED if is_tidy or is_headed else Form.PLAIN

    are_sentences = _start_sentences(words)
    first_words = Likeness.NONE if are_sentences else likeness(words)
    is_our_own = PurePath(name).name == "sentiment.txt" and all(start.endswith(" ") for start in starts)
    if is_our_own and reading.likeness <= max(first_words, Likeness.REPEATS):
        return Form.LABELLED
    if is_table and reading.likeness == Likeness.NONE:
        is_table = first_word_is_cut or (is_tidy and first_words == Likeness.NONE)
    elif is_table:
        is_likelier = reading.likeness > first_words or reading.likeness == Likeness.USUAL
        is_table = first_word_is_cut or is_tidy or is_table_by_name or is_likelier
    if is_table:
        return Form.DELIMITED
    is_plain = are_sentences or ((is_one_column or is_table_by_name) and first_words == Likeness.NONE)
    return Form.PLAIN if is_plain else Form.LABELLED


def _mostly(answers: list[bool]) -> bool:
    return sum(answers) > len(answers) / 2


def _start_sentences(words: list[str]) -> bool:
    """The first words of unlabelled texts recur too, but they are `the` and `this`, with a long tail of others."""
    counts = Counter(word.casefold() for word in words)
    singles = [word for word, count in counts.items() if count == 1 and not re.search(r'[\d_:"]', word)]
    has_tail = len(singles) > max(10, len(counts) / 2, len(words) / 10)
    return has_tail or sum(counts[word] for word in labels.SENTENCE_STARTS) > max(1, len(words) / 20)


def _is_lone_header(line: str, options: Options) -> bool:
    """Whether a line that no separator parts is a column's name."""
    if options.header is not None:
        return options.header
    is_known = columns.is_named(line, columns.TEXT_NAMES) and columns.KNOWN_NAMES.issuperset(columns.words_in(line))
    return is_known or line.strip().strip('"') in options.text_columns


def _repeated_cells(head: list[str], separator: str) -> set[str]:
    counts = Counter(cell.strip() for line in head if separator in line for cell in line.split(separator, 100))
    return {cell for cell, count in counts.items() if count > 1 and cell and '"' not in cell}


def _separator(spelled: str | None) -> str | None:
    if spelled is not None and (not spelled or set(spelled) & set('"\r\n')):
        raise KnockError(f"--separator cannot be {json.dumps(spelled)}; give a character, `tab` or `space`")
    return spelled and SEPARATOR_NAMES.get(spelled, spelled)


def _sample(rows: Iterable[Item]) -> list[Item]:
    sample, size = [], 0
    for row in rows:
        sample.append(row)
        size += len(row[2])
        if len(sample) >= SAMPLE_ROWS or size > (SAMPLE_SIZE if len(sample) > 30 else corpus.MAX_LINE_BYTES):
            break
    return sample


def _columns(name: str, names: list[str], rows: Iterator[Row]) -> tuple[Columns, Iterator[Row]]:
    """Sample the columns, and put the sampled rows back."""
    if len(names) > MAX_COLUMNS:
        raise KnockError(f"{name}: more than {MAX_COLUMNS:,} columns; export only those that you need")
    sample, after = _sample(rows), list(itertools.islice(rows, 1))
    fitting = [cells[: len(names)] for _, cells, _ in sample if 0 < columns.filled_width(cells) <= len(names)]
    if len(names) == 2 and not fitting:  # every text holds the separator, but one end of a row is its label
        fitting = [[cells[0], cells[-1]] for _, cells, _ in sample if cells]
    samples = [column[1:] for column in columns.transposed([names, *fitting])]
    return Columns(name, names, samples, is_whole=not after), itertools.chain(sample, after, rows)


def _delimited_table(name: str, rows: Iterator[Row], reading: _Reading, above: str) -> Table:
    header, names = None, [""] * max(reading.width, 1)
    if reading.header is not None:
        filled = 0
        for row in rows:
            filled += columns.filled_width(row[1]) > 0
            if filled > reading.header:
                header, names = row, names if columns.is_numbering(row[1]) else [cell.strip() for cell in row[1]]
                break
            above += row[2]
    return Table(Form.DELIMITED, *_columns(name, names, rows), reading.separator, above, header)


def _json_table(name: str, records: Iterator[json_rows.Record], options: Options) -> Table:
    sample = _sample(records)
    keys = list(dict.fromkeys(key for _, fields, _ in sample for key in fields))
    if len(sample) == SAMPLE_ROWS:  # the first records may all lack a key
        known = [columns.words_in(key) for key in keys]
        keys += [key for key in options.named_columns if not key.isdecimal() and columns.words_in(key) not in known]
    rows = (
        (number, [fields.get(key, "") for key in keys] if fields else [], written)
        for number, fields, written in itertools.chain(sample, records)
    )
    return Table(Form.JSON, *_columns(name, [key if not key.isdecimal() else "" for key in keys], rows))


def _line_table(name: str, form: Form, lines: Iterator[str], options: Options, above: str) -> Table:
    cut = {Form.PLAIN: _plain_cells, Form.LABELLED: _labelled_cells, Form.FASTTEXT: _fasttext_cells}[form]
    rows: Iterator[Row] = ((number, cut(line), line) for number, line in enumerate(lines, 1))
    header = None
    if first := next((row for row in rows if row[1]), None) if form is Form.LABELLED else next(rows, None):
        if _is_lone_header(first[2], options):
            header = first
        else:
            rows = itertools.chain([first], rows)
    names = [header[2].strip() if header else "text"] if form is Form.PLAIN else ["label", "text"]
    return Table(form, *_columns(name, names, rows), above=above, header=header)


def _plain_cells(line: str) -> list[str]:
    return [line.rstrip("\r\n")]


def _labelled_cells(line: str) -> list[str]:
    if not (match := LEADING_LABEL.match(line := line.lstrip())):
        return []
    try:
        label = labels.from_spelling(match[1])
    except ValueError:  # not a JSON string after all
        label = match[1]
    return [label, line[match.end(1) + 1 :]]


def _fasttext_cells(line: str) -> list[str]:
    if line.isspace():
        return []
    if line.rfind(FASTTEXT_MARK) == 0:
        return _labelled_cells(line)
    marks = FASTTEXT_LABEL.findall(line)
    return [" ".join(marks), line.replace(marks[0], "", 1) if marks else line]
