"""The form of sentiment.txt and test.txt: `LABEL text`, one example a line."""

import codecs
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib import files, labels
from knocklib.messages import KnockError

STEP = "knock70_build_data.py"
MAX_LINE_BYTES = 20_000_000
LABEL = re.compile(rb'[ \t]*("(?:[^"\\]|\\.)*"(?!\S)|\S+)[ \t]?')


@dataclass(frozen=True)
class Corpus:
    path: Path
    digest: str  # of the file's bytes
    labels: list[str]  # each class once; of two, the positive class is last
    y: np.ndarray  # (m,) index into labels
    texts: list[bytes]  # UTF-8, no line ends
    line_numbers: np.ndarray  # (m,) from 1; they skip blank lines


def as_line(label: str, text: str) -> str:
    return f"{labels.as_word(label)} {one_line(text)}\n"


def one_line(text: str) -> str:
    return text.replace("\r\n", " ").replace("\r", " ").replace("\n", " ")


def write_positive(corpus: Path, positive: str | None) -> None:
    """Keep the user's choice of positive class beside the corpus, which has no room for it."""
    if positive is None:
        corpus.with_suffix(".json").unlink(missing_ok=True)
    else:
        files.write_text(corpus.with_suffix(".json"), json.dumps({"positive": positive}, ensure_ascii=False) + "\n")


def read_positive(corpus: Path) -> str | None:
    path = corpus.with_suffix(".json")
    if corpus.name != "sentiment.txt" or not path.exists():
        return None
    try:
        return str(json.loads(path.read_bytes())["positive"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise KnockError(f"{path} is damaged; run {STEP}") from None


def read(path: Path) -> Corpus:
    content = files.read_output_of(STEP, path)
    lines = content.removeprefix(codecs.BOM_UTF8).splitlines()  # bytes split at CR and LF only
    _check_lines(path, lines)
    spellings, texts, line_numbers = [], [], []
    for number, line in enumerate(lines, 1):
        if match := LABEL.match(line):
            spellings.append(match[1])
            texts.append(line[match.end() :])
            line_numbers.append(number)
    if not texts:
        raise KnockError(f"{path} is empty; run {STEP}")

    label_of: dict[bytes, str] = {}
    commonest: dict[object, str] = {}
    for spelled, _ in sorted(Counter(spellings).items(), key=lambda item: (-item[1], item[0])):
        try:
            label = labels.from_spelling(spelled.decode())
        except ValueError:
            where = f"{path}, line {line_numbers[spellings.index(spelled)]}"
            raise KnockError(f"{where}: the label's quotes do not match; run {STEP}") from None
        label_of[spelled] = commonest.setdefault(labels.class_of(label), label)
    ordered = labels.in_order(commonest.values(), read_positive(path))
    position = {label: index for index, label in enumerate(ordered)}
    y = np.array([position[label_of[spelled]] for spelled in spellings])
    return Corpus(path, files.digest(content), ordered, y, texts, np.array(line_numbers))


def _check_lines(path: Path, lines: list[bytes]) -> None:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise KnockError(f"{path}, line {number}: longer than {MAX_LINE_BYTES:,} bytes; split the text")
        if not line.isascii():
            try:
                line.decode()
            except UnicodeDecodeError:
                raise KnockError(f"{path}, line {number}: not UTF-8; run {STEP} on it with --encoding") from None
