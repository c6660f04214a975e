"""Labelled texts, and their form in sentiment.txt and test.txt: `LABEL text`, one example a line."""

import codecs
import functools
import hashlib
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError
from knocklib.formats import folder, labels
from knocklib.formats.tasks import Task

Parsed = TypeVar("Parsed", str, list[str])  # a row's label, or its several

STEP = "knock70_build_data.py"
IN_MEMORY = Path("the texts")  # what messages call rows that came from no file
MAX_LINE_BYTES = 20_000_000
MAX_SCORES = 150_000_000  # rows x labels; training holds about 80 bytes for each
NEWLINE = ord("\n")

# A line starts with a JSON string, a JSON list of strings or whole numbers, or else a word.
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_ITEM = rb" *(?:%b|-?\d+) *" % _STRING
LIST = re.compile(rb"\[(?:%b(?:,%b)*+| *)\]" % (_ITEM, _ITEM))
_WIDE_SPACE = "\u00a0|\u3000".encode()  # as pasted from a web page, or typed in Chinese or Japanese
_INDENT = rb"(?:\s|%b|%b)*+" % (_WIDE_SPACE, codecs.BOM_UTF8)  # files that were joined have a BOM on any line
LABEL = re.compile(rb"%b(%b|%b|\S+?)(?:[ \t]|%b|(?!\S))" % (_INDENT, _STRING, LIST.pattern, _WIDE_SPACE))
NUMBER_IN_BRACKETS = re.compile(rb"\[-?\d+\]")


class Choices(NamedTuple):
    """sentiment.json: what the user told step 70 that the corpus has no room for."""

    positive: str | None = None
    text_columns: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()  # labels that are classes, though they look like slips

    def as_json(self) -> bytes | None:
        """None if there is nothing to keep."""
        return None if self == Choices() else f"{json.dumps(self._asdict(), ensure_ascii=False)}\n".encode()


@dataclass(frozen=True)
class Corpus:
    path: Path
    digest: str  # of the file's bytes; empty unless these are all the rows of a file
    task: Task
    labels: list[str]  # each once; of two classes, the positive one is last
    y: np.ndarray  # in the task's form
    texts: list[bytes]  # UTF-8, no line ends
    line_numbers: np.ndarray  # (m,) from 1; they skip blank lines
    why_positive: str | None = None  # of two classes, what made the last one positive; None if nothing tells
    choices: Choices = Choices()

    @functools.cached_property
    def text_ids(self) -> np.ndarray:
        return text_ids(self.texts)

    def counts(self) -> dict[str, int]:
        """How many rows have each label."""
        if self.task is Task.SEVERAL_LABELS:
            return dict(zip(self.labels, self.y.sum(axis=0).tolist(), strict=True))
        return class_sizes(self.labels, self.y)

    def have(self, label: str) -> np.ndarray:
        """(m,) whether each row has that label."""
        number = self.labels.index(label)
        return self.y[:, number] if self.task is Task.SEVERAL_LABELS else self.y == number

    def first_line(self, label: str) -> str:
        """Where a label is first used, for a message."""
        return f"{self.path}, line {self.line_numbers[np.argmax(self.have(label))]}"

    def subset(self, chosen: np.ndarray) -> "Corpus":
        """The rows that a mask or their indices choose. Every label keeps its number, even one left with no row."""
        rows = np.arange(len(self.texts))[chosen]
        texts = [self.texts[row] for row in rows.tolist()]
        return replace(self, digest="", y=self.y[rows], texts=texts, line_numbers=self.line_numbers[rows])

    def without_absent_labels(self) -> "Corpus":
        is_present = np.array(list(self.counts().values())) > 0
        present = list(itertools.compress(self.labels, is_present))
        if self.task is Task.SEVERAL_LABELS:
            return replace(self, labels=present, y=self.y[:, is_present])
        new_numbers = np.cumsum(is_present) - 1
        return replace(self, task=Task.of_classes(len(present)), labels=present, y=new_numbers[self.y])


# From texts and labels


def encoded(text: str) -> bytes:
    """A text as a corpus holds it."""
    return one_line(text).encode(errors="backslashreplace").strip()


def of_classes(texts: list[bytes], row_labels: Sequence[str], positive: str | None = None) -> Corpus:
    """Texts that have one label each. The spellings of a class become its commonest."""
    written = Counter(row_labels)
    spelling = labels.commonest_spellings(written)
    counts: Counter[str] = Counter()
    for label, count in written.items():
        counts[spelling[label]] += count
    ordered, why_positive = labels.ranked(counts, positive)
    y = np.fromiter(map(_numbers(spelling, ordered).__getitem__, row_labels), np.int64, len(row_labels))
    lines = np.arange(1, len(y) + 1)
    return Corpus(IN_MEMORY, "", Task.of_classes(len(ordered)), ordered, y, texts, lines, why_positive)


def of_several_labels(texts: list[bytes], row_labels: Sequence[Sequence[str]], path: Path = IN_MEMORY) -> Corpus:
    """Texts that have any number of labels each."""
    every_label = list(itertools.chain.from_iterable(row_labels))
    spelling = labels.commonest_spellings(Counter(every_label))
    ordered = labels.by_value(set(spelling.values()))
    if len(ordered) > labels.MAX_LABELS:
        raise KnockError(
            f"{path}: {len(ordered):,} labels is over the limit of {labels.MAX_LABELS:,} for several labels a text; "
            "check step 70's --label-separator, or merge them with --map"
        )
    _check_size(path, len(texts), len(ordered))
    y = np.zeros((len(texts), len(ordered)), bool)
    rows = np.repeat(np.arange(len(texts)), np.fromiter(map(len, row_labels), np.int64))
    y[rows, np.fromiter(map(_numbers(spelling, ordered).__getitem__, every_label), np.int64)] = True
    return Corpus(path, "", Task.SEVERAL_LABELS, ordered, y, texts, np.arange(1, len(y) + 1))


def _numbers(spelling: dict[str, str], ordered: list[str]) -> dict[str, int]:
    """The number of each label, however it is spelled."""
    position = {label: index for index, label in enumerate(ordered)}
    return {label: position[commonest] for label, commonest in spelling.items()}


def _check_size(path: Path, rows: int, label_count: int) -> None:
    if rows * label_count > MAX_SCORES:
        raise KnockError(
            f"{path}: {rows:,} rows x {label_count:,} labels is over the limit of {MAX_SCORES:,}; "
            "use fewer rows, or merge labels with step 70's --map"
        )


def class_sizes(classes: Sequence[str], y: np.ndarray) -> dict[str, int]:
    return dict(zip(classes, np.bincount(y, minlength=len(classes)).tolist(), strict=True))


def text_ids(texts: Sequence[bytes]) -> np.ndarray:
    """(m,) a 64-bit hash of each text. Texts that differ only in the spaces round them count as the same."""
    return np.frombuffer(b"".join([hashlib.sha256(text.strip()).digest()[:8] for text in texts]), "<u8")


def examples_digest(ids: np.ndarray, task: Task, y: np.ndarray, names: Sequence[str]) -> str:
    """A fingerprint of which texts have which labels. It is made of sums of `text_ids`, so their order is lost."""
    rows, numbers = np.nonzero(y) if task is Task.SEVERAL_LABELS else (np.arange(len(y)), y)
    sums = np.zeros(len(names), np.uint64)
    np.add.at(sums, numbers, ids[rows])
    return files.digest(json.dumps([int(ids.sum()), sorted(zip(names, sums.tolist(), strict=True))]).encode())


# The files


def as_line(label: str | Sequence[str], text: str) -> str:
    """`label` is a text's one label, or the list of its several."""
    return f"{labels.as_word(label) if isinstance(label, str) else labels.as_list(label)} {one_line(text)}\n"


def as_lines(rows: Corpus, blocks: Iterable[np.ndarray]) -> Iterator[bytes]:
    """The lines of each block of row numbers, joined."""
    words = [labels.as_word(label).encode() for label in rows.labels]
    for block in blocks:
        if rows.task is Task.SEVERAL_LABELS:
            spelled = [labels.as_list(itertools.compress(rows.labels, y.tolist())).encode() for y in rows.y[block]]
        else:
            spelled = [words[number] for number in rows.y[block].tolist()]
        pairs = zip(spelled, block.tolist(), strict=True)
        yield b"".join([b"%b %b\n" % (label, rows.texts[row]) for label, row in pairs])


def one_line(text: str) -> str:
    if "\r" in text:  # rare, and ten times quicker to look for than the pair
        text = text.replace("\r\n", " ").replace("\r", " ")
    return text.replace("\n", " ")


def write_choices(corpus: Path, choices: Choices) -> None:
    folder.write(corpus.parent, {"sentiment.json": choices.as_json()})


def read_choices(corpus: Path) -> Choices:
    path = corpus.with_suffix(".json")
    if corpus.name != "sentiment.txt" or not path.exists():
        return Choices()
    try:
        positive, columns, accepted = Choices(**json.loads(path.read_bytes()))
        return Choices(None if positive is None else str(positive), tuple(map(str, columns)), tuple(map(str, accepted)))
    except (ValueError, TypeError, RecursionError):
        raise KnockError(f"{path} is damaged; run {STEP}") from None


def _remake(path: Path) -> str:
    """The mend for a bad file. Step 70 by itself would replace the training corpus."""
    return f"run {STEP}" if path.name == "sentiment.txt" else f"convert it with {STEP} FILE --out data/test.txt"


def read(path: Path) -> Corpus:
    content = files.read_output_of(STEP, path)
    spellings, texts, line_numbers = _split(content)
    if not texts:
        raise KnockError(f"{path} is empty; run {STEP}")

    def fault(part: list[bytes], faulty: bytes, what: str) -> KnockError:
        return KnockError(f"{path}, line {line_numbers[part.index(faulty)]}: {what}")

    for part in (texts, spellings):
        if len(longest := max(part, key=len)) > MAX_LINE_BYTES:
            raise fault(part, longest, f"longer than {MAX_LINE_BYTES:,} bytes; split the text")
        for each in itertools.filterfalse(bytes.isascii, part):
            if not _is_utf8(each):
                raise fault(part, each, f"not UTF-8; {_remake(path)}, giving the file and its --encoding")

    def row_labels(parse: Callable[[str], Parsed], complaint: str) -> list[Parsed]:
        meaning = {}
        for spelled in dict.fromkeys(spellings):
            try:
                meaning[spelled] = parse(spelled.decode())
                "".join(meaning[spelled]).encode()  # no lone surrogate
            except ValueError:
                raise fault(spellings, spelled, complaint) from None
        return list(map(meaning.__getitem__, spellings))

    choices = read_choices(path)
    if _has_several_labels(set(spellings)):
        lists = row_labels(labels.from_list, 'this line needs a list of labels, such as ["a", "b"], as others have')
        rows = of_several_labels(texts, lists, path)
    else:
        singles = row_labels(labels.from_spelling, f"the quoted label is not a whole JSON string; {_remake(path)}")
        rows = of_classes(texts, singles, choices.positive)
    return replace(rows, path=path, digest=files.digest(content), line_numbers=np.array(line_numbers), choices=choices)


def read_for_training(directory: Path) -> Corpus:
    """sentiment.txt, which must be fit to train on."""
    rows = read(directory / "sentiment.txt")
    if rows.task is not Task.SEVERAL_LABELS:
        labels.check_classes(rows.counts(), rows.first_line, rows.choices.accepted)
    elif not rows.labels:
        raise KnockError(f"{rows.path}: no text has a label; check step 70's --label-column")
    _check_size(rows.path, len(rows.texts), len(rows.labels))
    return rows


def read_for(path: Path, classes: Sequence[str], task: Task | None = None) -> Corpus:
    """Read texts to score a model of that task on, spelling each label as the model does.

    The labels are the file's own. Single labels count as lists of one for a model of several labels.
    """
    rows = read(path)
    if rows.task is Task.SEVERAL_LABELS and task is not Task.SEVERAL_LABELS:
        raise KnockError(f"{path} has lists of labels, but the model gives a text one label; give a file like its own")
    spelling = {labels.class_of(label): label for label in classes}
    respelled = [spelling.get(labels.class_of(label), label) for label in rows.labels]
    counts = rows.counts()
    unknown = [label for label in counts if labels.class_of(label) not in spelling]
    # A table read as `LABEL text` lines has its first words for labels, and a few may match by chance.
    is_mostly_unknown = len(unknown) > len(classes) and 2 * sum(map(counts.__getitem__, unknown)) > sum(counts.values())
    if unknown and (len(unknown) == len(counts) or is_mostly_unknown):
        raise KnockError(
            f"{rows.first_line(unknown[0])}: the model has no label {labels.shortened(unknown[0])}, nor most others "
            f"in this file; if it is not `LABEL text` lines, convert it with {STEP} FILE --out data/test.txt"
        )
    if task is Task.SEVERAL_LABELS and rows.task is not Task.SEVERAL_LABELS:
        rows = replace(rows, task=task, y=Task.MANY_CLASSES.targets(rows.y, len(rows.labels)), why_positive=None)
    return replace(rows, labels=respelled)


def _split(content: bytes) -> tuple[list[bytes], list[bytes], list[int]]:
    """The label as it is spelled, the text and the number of each line that is not blank."""
    if b"\r" in content:  # LF, CRLF and CR end a line, and nothing else does
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    spellings, texts, line_numbers = [], [], []
    for number, line in enumerate(io.BytesIO(content), 1):
        if match := LABEL.match(line):
            spellings.append(match[1])
            texts.append(line[match.end() : -1 if line[-1] == NEWLINE else None])
            line_numbers.append(number)
    return spellings, texts, line_numbers


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _has_several_labels(spellings: Collection[bytes]) -> bool:
    """Whether every label is a list, or one is that cannot be a single label, which has no space.

    A file of nothing but `[1]`, `[2]` and the like has classes of those names.
    """
    lists = list(filter(LIST.fullmatch, spellings))
    if any(b" " in spelled for spelled in lists):
        return True
    return len(lists) == len(spellings) and not all(map(NUMBER_IN_BRACKETS.fullmatch, lists))
