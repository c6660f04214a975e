"""The form of sentiment.txt and test.txt: `LABEL text`, one example a line."""

import codecs
import hashlib
import json
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays, files
from knocklib.base.messages import KnockError
from knocklib.formats import labels
from knocklib.formats.tasks import Task

STEP = "knock70_build_data.py"
MAX_LINE_BYTES = 20_000_000
NOT_WORDING = (string.punctuation + string.whitespace).encode()
CR, LF = b"\r\n"
LABEL = re.compile(rb'\s*("(?:[^"\\]|\\.)*"(?!\S)|\S+)[ \t]?')


@dataclass(frozen=True)
class Corpus:
    path: Path
    digest: str  # of the file's bytes
    task: Task
    labels: list[str]  # each class once; of two, the positive class is last
    y: np.ndarray  # in the task's form
    texts: list[bytes]  # UTF-8, no line ends
    line_numbers: np.ndarray  # (m,) from 1; they skip blank lines
    why_positive: str | None = None  # of two classes, what made the last one positive; None if nothing tells


class Choices(NamedTuple):
    """sentiment.json: what the user told step 70 that the corpus has no room for."""

    positive: str | None = None
    text_columns: tuple[str, ...] = ()


def as_line(label: str, text: str) -> str:
    return f"{labels.as_word(label)} {one_line(text)}\n"


def one_line(text: str) -> str:
    return text.replace("\r\n", " ").replace("\r", " ").replace("\n", " ")


def class_sizes(classes: Sequence[str], y: np.ndarray) -> dict[str, int]:
    return dict(zip(classes, np.bincount(y, minlength=len(classes)).tolist(), strict=True))


def text_ids(texts: Sequence[bytes]) -> np.ndarray:
    """(m,) a 64-bit hash of each text. Texts that differ only in the spaces round them count as the same."""
    return np.frombuffer(b"".join([hashlib.sha256(text.strip()).digest()[:8] for text in texts]), "<u8")


def wording_ids(texts: Sequence[bytes], ids: np.ndarray) -> np.ndarray:
    """`text_ids`, but equal also for short texts that differ only in ASCII case, spaces and punctuation."""
    short = [row for row, text in enumerate(texts) if len(text) < 400]
    ids = ids.copy()
    ids[short] = text_ids([texts[row].lower().translate(None, NOT_WORDING) or texts[row] for row in short])
    return ids


def write_choices(corpus: Path, choices: Choices) -> None:
    if choices == Choices():
        corpus.with_suffix(".json").unlink(missing_ok=True)
    else:
        files.write_text(corpus.with_suffix(".json"), json.dumps(choices._asdict(), ensure_ascii=False) + "\n")


def read_choices(corpus: Path) -> Choices:
    path = corpus.with_suffix(".json")
    if corpus.name != "sentiment.txt" or not path.exists():
        return Choices()
    try:
        positive, text_columns = Choices(**json.loads(path.read_bytes()))
        return Choices(None if positive is None else str(positive), tuple(map(str, text_columns)))
    except (ValueError, TypeError, RecursionError):
        raise KnockError(f"{path} is damaged; run {STEP}") from None


def _remake(path: Path) -> str:
    """The mend for a bad file. Step 70 by itself would replace the training corpus."""
    return f"run {STEP}" if path.name == "sentiment.txt" else f"convert it with {STEP} FILE --out data/test.txt"


def read(path: Path) -> Corpus:
    content = files.read_output_of(STEP, path)
    spellings, texts, line_numbers = [], [], []
    for number, (start, end) in enumerate(_line_spans(content), 1):
        if match := LABEL.match(content, start, end):
            spellings.append(match[1])
            texts.append(text := content[match.end() : end])
            line_numbers.append(number)
            if end - start > MAX_LINE_BYTES or not (text.isascii() and match[1].isascii()):
                _check_line(content[start:end], path, number)
    if not texts:
        raise KnockError(f"{path} is empty; run {STEP}")

    label_of: dict[bytes, str] = {}
    commonest: dict[object, str] = {}
    for spelled, _ in sorted(Counter(spellings).items(), key=lambda item: (-item[1], item[0])):
        try:
            label = labels.from_spelling(spelled.decode()).encode().decode()  # no lone surrogate
        except ValueError:
            where = f"{path}, line {line_numbers[spellings.index(spelled)]}"
            raise KnockError(f"{where}: the quoted label is not a whole JSON string; {_remake(path)}") from None
        label_of[spelled] = commonest.setdefault(labels.class_of(label), label)
    ordered = labels.in_order(commonest.values(), read_choices(path).positive)
    position = {label: index for index, label in enumerate(ordered)}
    y = np.array([position[label_of[spelled]] for spelled in spellings])
    return Corpus(path, files.digest(content), Task.of_classes(len(ordered)), ordered, y, texts, np.array(line_numbers))


def read_for(path: Path, classes: Sequence[str]) -> Corpus:
    """Read texts to score a model on, spelling each label as the model does."""
    rows = read(path)
    spelling = {labels.class_of(label): label for label in classes}
    respelled = [spelling.get(labels.class_of(label), label) for label in rows.labels]
    is_known = np.array([labels.class_of(label) in spelling for label in rows.labels])
    # A table read as `LABEL text` lines has its first words for labels, and a few may match by chance.
    if not is_known.any() or (np.count_nonzero(~is_known) > len(classes) and is_known[rows.y].mean() < 0.5):
        first = np.argmin(is_known[rows.y])
        raise KnockError(
            f"{path}, line {rows.line_numbers[first]}: the model has no label "
            f"{labels.shortened(rows.labels[rows.y[first]])}, nor most others in this file; if it is not "
            f"`LABEL text` lines, convert it with {STEP} FILE --out data/test.txt"
        )
    return replace(rows, labels=respelled)


def _line_spans(content: bytes) -> Iterable[tuple[int, int]]:
    """Where each line starts and ends. LF, CRLF and CR end a line, and nothing else does."""
    data = np.frombuffer(content, np.uint8)
    breaks = np.concatenate([part.start + np.flatnonzero(data[part] <= CR) for part in arrays.cache_sized(len(data))])
    breaks = breaks[np.isin(data[breaks], (CR, LF))]
    is_second_half = (data[breaks] == LF) & (data[breaks - 1] == CR) & (breaks > 0)
    ends = np.append(breaks[~is_second_half], len(data))
    starts = np.append(3 * content.startswith(codecs.BOM_UTF8), breaks[~np.roll(is_second_half, -1)] + 1)
    return zip(starts.tolist(), ends.tolist(), strict=True)


def _check_line(line: bytes, path: Path, number: int) -> None:
    where = f"{path}, line {number}"
    if len(line) > MAX_LINE_BYTES:
        raise KnockError(f"{where}: longer than {MAX_LINE_BYTES:,} bytes; split the text")
    try:
        line.decode()
    except UnicodeDecodeError:
        raise KnockError(f"{where}: not UTF-8; {_remake(path)}, giving the file and its --encoding") from None
