"""The lines of result.txt: `true<TAB>predicted<TAB>probability`. Of several labels, each is a JSON list."""

import codecs
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knocklib.base.messages import KnockError
from knocklib.formats import labels

STEP = "knock76_label.py or knock78_crossval.py"
BLOCK_BYTES = 1 << 18  # read at a time, since millions of small strings would take ten times the file's size
LIST_IN_THIRD_FIELD = re.compile(rb"\s*[^\t]*\t[^\t]*\t *\[")


class ListRow(NamedTuple):
    true: list[str]
    predicted: list[str]
    probabilities: list[float]  # of each predicted label

    def as_line(self) -> str:
        return f"{labels.as_list(self.true)}\t{labels.as_list(self.predicted)}\t{json.dumps(self.probabilities)}\n"


def holds_lists(content: bytes) -> bool:
    """A single label may look like a list, but a single probability cannot."""
    return bool(LIST_IN_THIRD_FIELD.match(content.removeprefix(codecs.BOM_UTF8)))


def list_rows(path: Path, content: bytes) -> list[ListRow]:
    rows = []
    for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            if line.strip():
                rows.append(_list_row(line.decode()))
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            raise _bad_line(path, number) from None
    return rows


def _list_row(line: str) -> ListRow:
    true, predicted, chances = line.split("\t")
    row = ListRow(labels.from_list(true), labels.from_list(predicted), list(map(float, labels.from_list(chances))))
    if len(row.predicted) != len(row.probabilities) or not all(0 <= chance <= 1 for chance in row.probabilities):
        raise ValueError("not a probability for each predicted label")
    return row


def columns(path: Path, content: bytes) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The distinct labels; each row's true and predicted one, as indices into those; and its probability."""
    number: dict[bytes, int] = defaultdict(itertools.count().__next__)
    parts, lines_before = [], 0
    for lines in _blocks_of_lines(content.removeprefix(codecs.BOM_UTF8)):
        try:
            parts.append(_parsed(lines, number))
        except ValueError:
            first_faulty = next(index for index, line in enumerate(lines, 1) if _is_faulty(line))
            raise _bad_line(path, lines_before + first_faulty) from None
        lines_before += len(lines)
    if not number:
        raise KnockError(f"{path} is empty; run {STEP}")
    true, predicted, probability = map(np.concatenate, zip(*parts, strict=True))
    return list(map(_label, number)), true, predicted, probability


def _bad_line(path: Path, number: int) -> KnockError:
    return KnockError(f"{path}, line {number}: not `true<TAB>predicted<TAB>probability`; run {STEP}")


def _blocks_of_lines(content: bytes) -> Iterator[list[bytes]]:
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + BLOCK_BYTES) + 1 or len(content)
        yield content[start:end].splitlines()  # bytes split at CR and LF only
        start = end


def _parsed(lines: list[bytes], number: dict[bytes, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`number` gives each new spelling of a label the next index. Raises ValueError."""
    rows, known = list(filter(bytes.strip, lines)), len(number)
    fields = b"\t\n\t".join([*rows, b""]).split(b"\t")[:-1]
    if len(fields) != 4 * len(rows) or fields[3::4].count(b"\n") != len(rows):
        raise ValueError("not three fields")
    true, predicted = (np.fromiter(map(number.__getitem__, fields[i::4]), np.int32, len(rows)) for i in (0, 1))
    probability = np.fromiter(map(float, fields[2::4]), float, len(rows))
    if not ((probability >= 0) & (probability <= 1)).all():
        raise ValueError("not a probability")
    for spelled in itertools.islice(number, known, None):
        _label(spelled)
    return true, predicted, probability


def _label(spelled: bytes) -> str:
    if not spelled.strip():
        raise ValueError("no label")
    return labels.from_spelling(spelled.decode())


def _is_faulty(line: bytes) -> bool:
    try:
        _parsed([line], defaultdict(int))
    except ValueError:
        return True
    return False
