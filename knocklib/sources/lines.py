"""The formats of one example a line: plain texts, fastText's `__label__x text`, and `LABEL text`."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from knocklib.base.messages import KnockError
from knocklib.base.spreadsheets import words_in
from knocklib.formats import corpus, labels
from knocklib.sources import cells
from knocklib.sources.table import Options, Row, Table

MARK = "__label__"
MARKED_LABEL = re.compile(rf"(?<!\S){MARK}(\S*)[ \t]?")
LEADING_LABEL = re.compile(corpus.LABEL.pattern.decode())  # on text, a no-break space ends a label too
LISTED = re.compile(r'\[("(?:[^"\\]|\\.)*",? ?)*\] +[^\s,\]]')
LIKE_A_LABEL = re.compile(r'".*"|[^<@,;|][^,;|]*')  # no tag, no mention, and no row of a table
# The first words of texts recur too, but in English these give them away.
SENTENCE_STARTS = labels.SENTENCE_STARTS | {"i", "it", "my", "how", "rt"}
MOST_SENTENCE_STARTS, MOST_SINGLES = 0.05, 0.1  # as shares of the lines


def are_fasttext(head: list[str]) -> bool:
    stripped = [line.strip() for line in head]
    return cells.mostly(lambda line: line.startswith(MARK) or line.rpartition(" ")[2].startswith(MARK), stripped)


def are_signed(head: list[str]) -> bool:
    return cells.mostly(lambda line: line.startswith(("+1 ", "-1 ")), [line.strip() for line in head])


def are_listed(head: list[str]) -> bool:
    """`["joy", "love"] text`, which is no JSON, though it starts like it."""
    return cells.mostly(LISTED.match, [line.strip() for line in head])


def first_words(head: list[str]) -> list[str]:
    """Each line's first word, unless they cannot be labels."""
    starts = [match for line in head if (match := LEADING_LABEL.match(line)) and line[match.end() :].strip()]
    words = [match[1] for match in starts if not match[0].endswith("\t") and LIKE_A_LABEL.fullmatch(match[1])]
    sentences = sum(word.casefold() in SENTENCE_STARTS for word in words)
    are_sentences = sentences > max(1, MOST_SENTENCE_STARTS * len(words))
    return [] if are_sentences or len(words) <= len(starts) / 2 or cells.mostly(cells.DATE.fullmatch, words) else words


def recur(words: Iterable[str] | Counter[str]) -> bool:
    """Whether few of the words come only once. The first words of texts have a long tail of those."""
    counts = Counter(words)
    singles = sum(count == 1 and not labels.is_usual(word) for word, count in counts.items())
    tolerated = min(2, counts.total() // 4)  # a slip or a rare class, even in a small file
    return singles <= max(tolerated, min(MOST_SINGLES * counts.total(), max(labels.FEW_CLASSES, len(counts) / 2)))


def plain(name: str, lines: Iterator[str], options: Options) -> Table:
    return _table(name, "a text a line", ["text"], lambda line: [line.rstrip("\r\n")], lines, options)


def fasttext(name: str, lines: Iterator[str], options: Options) -> Table:
    return _table(name, "fastText lines", ["label", "text"], _marked, lines, options)


def labelled(name: str, lines: Iterator[str], options: Options, is_sure: bool) -> Table:
    table = _table(name, "`LABEL text` lines", ["label", "text"], _led, lines, options)
    if not is_sure:
        table.rows = _checked(name, table.rows, options.known_labels)
    return table


def no_labels(name: str) -> str:
    return (
        f"{name}: found texts but no labels; give what parts them, such as --separator @ "
        "(or --separator space for `LABEL text` lines), or a file for each class"
    )


def _table(
    name: str, description: str, names: list[str], cut: Callable[[str], Any], lines: Iterator[str], options: Options
) -> Table:
    rows = (Row(number, cut(line), len(line)) for number, line in enumerate(lines, 1))
    first, top = list(itertools.islice((row for row in rows if row.record), 1)), None
    if first and _is_header(list(map(cells.as_text, first[0].record)), options):
        top = first.pop()
    if len(names) == 1:
        names = [top.record[0].strip()] if top else [""]
    return Table(name, ".txt", description, names, itertools.chain(first, rows), top)


def _is_header(row: list[str], options: Options) -> bool:
    if options.header is not None:
        return options.header
    is_known = all(cells.is_named(cell, cells.TEXT_NAMES | cells.LABEL_NAMES) for cell in row)
    return (is_known and cells.KNOWN_NAMES.issuperset(words_in(" ".join(row)))) or row[
        -1
    ].strip() in options.text_columns


def _marked(line: str) -> list[Any] | None:
    """The labels keep their marks, as they do in a table's cell."""
    if line.rfind(MARK) == 0:  # the usual line, quickly
        return _led(line)
    marks = " ".join(MARK + match[1] for match in MARKED_LABEL.finditer(line))
    return [marks, MARKED_LABEL.sub("", line)] if line.strip() else None


def _led(line: str) -> list[Any] | None:
    if not (match := LEADING_LABEL.match(line)):
        return None
    try:
        label = labels.from_spelling(match[1])
    except ValueError:  # not a JSON string after all
        label = match[1]
    return [label, line[match.end(1) + 1 :]]


def _checked(name: str, rows: Iterator[Row], known: frozenset[str]) -> Iterator[Row]:
    counts = Counter(dict.fromkeys(known, 2))  # these are known to recur
    for row in rows:
        if row.record:
            counts[row.record[0]] += 1
        yield row
    if not recur(counts):
        raise KnockError(no_labels(name))
