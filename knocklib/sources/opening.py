"""Tell which format a file is in. Each needs evidence; a file that gives none is plain lines, without labels."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import IO

from knocklib.base.messages import KnockError
from knocklib.base.spreadsheets import USUAL_SEPARATORS
from knocklib.sources import delimited, json_rows, lines, parquet, streams, workbook
from knocklib.sources.delimited import Shape
from knocklib.sources.streams import SAVE_AS_CSV
from knocklib.sources.table import FEWEST_SAMPLE_ROWS, Options, Row, Table, sampled

TABLE_SUFFIXES = (*delimited.SEPARATOR_OF, *json_rows.SUFFIXES, *workbook.SUFFIXES, ".parquet", ".arrow")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
R_HEADER = re.compile(r'"[\w.]+"( "[\w.]+")+\s*')  # write.table parts its cells with spaces
PARQUET, ARROW, ZIP = b"PAR1\x15", b"\xff\xff\xff\xff", b"PK\x03\x04"
OTHER_KINDS = {  # how a file starts: what it is, and the way forward
    rb"\xd0\xcf\x11\xe0": f"an old or locked Excel workbook, or another Office file; {SAVE_AS_CSV}",
    rb"SQLite format 3\0": f"a database; {SAVE_AS_CSV}",
    rb"%PDF-": f"a PDF file; {SAVE_AS_CSV}",
    rb"\{\\rtf": f"rich text; {SAVE_AS_CSV}",
    rb"ARROW1": "a Feather file; save it as Parquet",
    rb"\x80[\x02-\x05]": "a pickle, which could run any code; save it as Parquet or CSV",
    rb"\s*<(!doctype html|html|head)[\s>]": "a web page, not the data that it shows; download the raw file",
    rb"\s*<\?xml ": f"XML; {SAVE_AS_CSV}",
    rb"(%[^\n]*\n|\s)*@relation\s|(% [^\n]*\n|%\s*\n){3}": "Weka's ARFF; save it from Weka as CSV",
    rb"[\s\S]{257}ustar[\0 ]": "a tar archive under another name; unpack it",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    rb"-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL": f"a dump of a database; {SAVE_AS_CSV}",
}
MOST_NULS = 0.4  # UTF-16 and some binary files decode without an error, into text that is half NULs


def open_table(name: str, file: IO[bytes], options: Options, *, seeks_labels: bool, only_lines: bool = False) -> Table:
    start, content = streams.unpacked(name, file)
    if start.startswith(ARROW):
        return parquet.table(name, content, is_arrow=True)
    if start.startswith((PARQUET, ZIP)):
        if not file.seekable() or file.seek(0) or file.read(len(start)) != start:
            raise KnockError(f"{name}: Parquet and workbooks cannot be piped or compressed; give the file itself")
        if start.startswith(ZIP):
            return workbook.table(name, file, options)
        return parquet.table(name, file, is_arrow=False)
    for mark, kind in OTHER_KINDS.items():
        if re.match(mark, start.removeprefix(b"\xef\xbb\xbf"), re.IGNORECASE):
            raise KnockError(f"{name} is {kind}")

    pieces = streams.pieces(name, content, options.encoding or "utf-8")
    head = _head(pieces)
    preamble = "\ufeff" if head and head[0].startswith("\ufeff") else ""
    head[:1] = filter(None, [line.removeprefix(preamble) for line in head[:1]])
    text, pieces = "".join(head), itertools.chain(head, pieces)
    if text.count("\0") > MOST_NULS * len(text):
        raise KnockError(f"{name}, line 1: not text; give --encoding utf-16-le, or if it is binary, {SAVE_AS_CSV}")
    looks_like_json = options.separator is None and json_rows.START.match(text) and not lines.are_listed(head)
    if not only_lines and (streams.suffix_of(name) in json_rows.SUFFIXES or looks_like_json):
        return json_rows.table(name, pieces, text, options)
    head, every_line = list(streams.whole_lines(name, iter(head))), streams.whole_lines(name, pieces)
    if only_lines or not text.strip():
        return lines.plain(name, every_line, options)
    return _text_table(name, head, every_line, preamble, options, seeks_labels)


def _head(pieces: Iterator[str]) -> list[str]:
    """The first lines; more, if they end inside the first row's quotes."""
    head: list[str] = []
    for _ in range(FEWEST_SAMPLE_ROWS):
        head += [row.record for row in sampled(Row(0, piece, len(piece)) for piece in pieces)[0]]
        if "".join(head).count('"') != 1:
            break
    return head


def has_table_name(name: str) -> bool:
    return streams.suffix_of(name) in TABLE_SUFFIXES


def separator_named(spelled: str | None, flag: str) -> str | None:
    if spelled is not None and (not spelled or set(spelled) & set('"\r\n')):
        raise KnockError(f"{flag} cannot be {json.dumps(spelled)}; give a character, `tab` or `space`")
    return spelled and SEPARATOR_NAMES.get(spelled, spelled)


def _text_table(
    name: str, head: list[str], every_line: Iterator[str], preamble: str, options: Options, seeks_labels: bool
) -> Table:
    separator = separator_named(options.separator, "--separator")
    if hint := EXCEL_HINT.fullmatch(head[0]):
        separator, preamble, head = separator or separator_named(hint[1], "sep="), preamble + next(every_line), head[1:]
    elif R_HEADER.fullmatch(head[0]):
        separator = separator or " "
    elif separator == " ":
        return lines.labelled(name, every_line, options, is_sure=True)
    if separator:
        return delimited.table(name, every_line, Shape(name, head, separator, options), preamble)

    by_suffix = delimited.SEPARATOR_OF.get(streams.suffix_of(name))
    others = [each for each in USUAL_SEPARATORS if each != by_suffix and any(each in line for line in head)]
    shape = max((Shape(name, head, each, options) for each in [by_suffix or "\t", *others]), key=Shape.evidence)
    may_be_lines = seeks_labels and not shape.has_known_names and not (by_suffix == "," and shape.is_regular)
    # The first that holds decides, from the strongest evidence to the weakest.
    if may_be_lines and lines.are_fasttext(head):
        return lines.fasttext(name, every_line, options)
    if may_be_lines and (lines.are_signed(head) or lines.are_listed(head)):
        return lines.labelled(name, every_line, options, is_sure=True)
    first_words = lines.first_words(head) if may_be_lines else []
    is_declared = options.label_columns or options.text_columns[1:] or (by_suffix and shape.header is not None)
    if shape.has_known_names or (shape.is_regular and shape.labels):
        return delimited.table(name, every_line, shape, preamble)
    if first_words and lines.recur(first_words):
        return lines.labelled(name, every_line, options, is_sure=False)
    if shape.is_regular or (shape.is_split and (is_declared or (seeks_labels and shape.labels))):
        return delimited.table(name, every_line, shape, preamble)
    if first_words:  # there may be too many classes for the first lines to show
        return lines.labelled(name, every_line, options, is_sure=False)
    if by_suffix:  # its cells may be quoted
        return delimited.table(name, every_line, Shape(name, head, by_suffix, options, is_one_column=True), preamble)
    return lines.plain(name, every_line, options)
