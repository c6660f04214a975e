"""What a cell looks like: a known name, a number, prose, or one of a few labels."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from knocklib.base.spreadsheets import words_in
from knocklib.formats import labels


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


TEXT_NAMES = _set(
    "text texts sentence sentences review reviews body content contents comment comments message messages tweet "
    "tweets description document doc phrase utterance query question feedback post sms narrative texte texto"
)
LABEL_NAMES = _set(
    "label labels class classes target sentiment polarity category categories intent topic topics tag tags emotion "
    "emotions rating stars star score overall choices accept"
)
OTHER_NAMES = _set("id index idx no number key date time timestamp at created author user username url email split")
KNOWN_NAMES = TEXT_NAMES | LABEL_NAMES | OTHER_NAMES | _set("name title subject summary headline")
# How R, pandas, Excel and MySQL write a missing value. `none` is too often a class.
MISSING_WORDS = _set(r"NA N/A n/a #N/A <NA> NaN nan null NULL \N")

ASCII_SPACE = " \t\n\r\f\v"  # str.strip() would also take U+0085 and no-break spaces, which the tutorial keeps
LONGEST_NAME, LONGEST_LABEL = 40, 60  # in characters; of labels, on average
RECURRING = 0.6  # the share of a column's cells that must recur in its sample for it to hold labels
LETTER = re.compile(r"[^\W\d_]")
NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T][-+\d:.APMZUTC ]*)?|(\w{3},? )?(\d+ \w{3}|\w{3} \d+)[,\d: A-Z+]{5,}"
)
CODE = re.compile(r"https?://\S+|[^\s@]+@\S+|(?=\D*\d)[-\w./:]+|\{.*\}", re.ASCII)  # an address, an id, or JSON
THREE_WORDS = re.compile(r"\S\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{5}")  # some scripts use no spaces


def as_text(value: Any) -> str:
    """A value of any format, as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    return str(value)


def is_named(name: str, known: frozenset[str]) -> bool:
    """The last word says what a column is: `review_id` is an id, and `Review (optional)` a review."""
    words = words_in(name.partition("(")[0][-LONGEST_NAME:])
    return bool(words) and words[-1] in known


def is_known_name(cell: str) -> bool:
    """Of a cell that may as well be a text: `my last message` is not a name."""
    most_words = 3 if cell[:1].isupper() else 2
    is_short = len(cell) < LONGEST_NAME and len(cell.partition("(")[0].split()) <= most_words
    return is_short and is_named(cell, KNOWN_NAMES)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def has_words(cell: str) -> bool:
    is_short = len(cell) < 200
    return bool(LETTER.search(cell)) and not (is_short and (DATE.fullmatch(cell) or CODE.fullmatch(cell)))


def is_prose(cell: str) -> bool:
    return bool(THREE_WORDS.search(cell[:200])) and has_words(cell)


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Of the cells that are not empty."""
    answers = [bool(test(cell)) for cell in cells if cell]
    return sum(answers) > len(answers) / 2


def are_labels(cells: Sequence[str]) -> bool:
    """Whether a column holds a few short values that recur."""
    counts = Counter(cell.casefold() for cell in cells if cell)
    filled = counts.total()
    if filled <= len(cells) / 4 or sum(map(len, cells)) > LONGEST_LABEL * filled or mostly(DATE.fullmatch, cells):
        return False
    return sum(count for value, count in counts.items() if count > 1 or labels.is_usual(value)) >= RECURRING * filled


def filled_width(row: Sequence[str]) -> int:
    """The number of cells, but for empty ones at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width
