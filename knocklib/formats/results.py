"""result.txt, a row for each labelled text, and result.json, which says where those rows came from."""

import codecs
import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError, note, printable
from knocklib.formats import bundle, labels
from knocklib.formats.corpus import Corpus

STEP = "knock76_label.py or knock78_crossval.py"
FORMAT = 1
TRAINING, TEST, OUT_OF_FOLD = "training", "test", "out-of-fold"
NO_ANSWER = -1
BLOCK_BYTES = 1 << 18


@dataclass(frozen=True)
class Origin:
    """What result.json knows."""

    classes: list[str]  # the model's; of two, the positive class is last
    kind: str  # TRAINING, TEST or OUT_OF_FOLD
    seen: int  # rows whose text the model was trained on
    file: Path  # the labelled texts
    file_digest: str


@dataclass(frozen=True)
class Results:
    labels: list[str]  # the model's classes, then any that only the rows hold
    positive: int | None  # index into labels, for a model of two classes
    true: np.ndarray  # (m,) index into labels
    predicted: np.ndarray  # (m,) index into labels, or NO_ANSWER
    probability: np.ndarray  # (m,) of the predicted label
    origin: Origin | None  # the tutorial's result.txt has none

    @property
    def is_right(self) -> np.ndarray:
        return self.true == self.predicted

    @property
    def is_answered(self) -> np.ndarray:
        return self.predicted != NO_ANSWER


def no_answer_among(classes: Sequence[str]) -> str:
    """What stands in place of a label when no class reaches the threshold."""
    return next(mark for size in range(1, len(classes) + 2) if (mark := "?" * size) not in classes)


def write(
    folder: Path, rows: Iterable[tuple[str, str, float]], classes: list[str], source: Corpus, kind: str, seen: int
) -> None:
    """Each row is (true, predicted, probability of predicted), in the order of `source`.

    `classes` are the model's, and `seen` counts the rows whose text the model was trained on.
    """
    spelled = labels.as_field
    content = "".join([f"{spelled(true)}\t{spelled(guess)}\t{chance!r}\n" for true, guess, chance in rows]).encode()
    path, home = source.path.resolve(), folder.resolve()  # a folder that is moved whole still finds its own files
    description = {
        "format": FORMAT,
        "labels": classes,
        "positive": classes[1] if len(classes) == 2 else None,
        "file": str(path.relative_to(home) if path.is_relative_to(home) else path),
        "file_digest": source.digest,
        "rows": kind,
        "seen_in_training": seen,
        "result_digest": files.digest(content),
    }
    files.write_pair(folder / "result.txt", content, folder / "result.json", json.dumps(description, indent=1).encode())


def read(path: Path) -> Results:
    with files.locked(path.parent) if path.is_file() else contextlib.nullcontext():
        content = files.read_output_of(STEP, path)
        origin = _origin(path, content)
    spellings, true, predicted, probability = _columns(path, content)

    in_true = [spellings[index] for index in np.flatnonzero(np.bincount(true))]
    in_predicted = [spellings[index] for index in np.flatnonzero(np.bincount(predicted))]
    classes = origin.classes if origin else []
    no_answer = no_answer_among(classes or in_true)
    label_of: dict[object, str] = {}
    for label in [*classes, *in_true, *(label for label in in_predicted if label != no_answer)]:
        label_of.setdefault(labels.class_of(label), label)
    ordered = classes + labels.in_order(set(label_of.values()) - set(classes))

    position = {labels.class_of(label): index for index, label in enumerate(ordered)}
    as_true = np.array([position.get(labels.class_of(label), NO_ANSWER) for label in spellings])
    as_predicted = np.where([label == no_answer for label in spellings], NO_ANSWER, as_true)
    positive = 1 if len(classes or ordered) == 2 else None
    return Results(ordered, positive, as_true[true], as_predicted[predicted], probability, origin)


def _origin(path: Path, content: bytes) -> Origin | None:
    companion = path.with_suffix(".json")
    if not companion.is_file():
        return None
    with contextlib.suppress(*bundle.DAMAGE):
        facts = json.loads(companion.read_bytes())
        classes, kind = [str(label) for label in facts["labels"]], facts["rows"]
        fits = facts["format"] == FORMAT and facts["result_digest"] == files.digest(content)
        if fits and kind in (TRAINING, TEST, OUT_OF_FOLD):
            return Origin(
                classes, kind, int(facts["seen_in_training"]), path.parent / facts["file"], facts["file_digest"]
            )
    note(printable(f"note: {companion} does not describe {path}, so it is ignored; {STEP} writes both"))
    return None


def _columns(path: Path, content: bytes) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """The distinct labels; each row's true and predicted one, as indices into those; and its probability."""
    number: dict[bytes, int] = defaultdict(itertools.count().__next__)
    parts, lines_before = [], 0
    for lines in _blocks_of_lines(content.removeprefix(codecs.BOM_UTF8)):
        try:
            parts.append(_parsed(lines, number))
        except ValueError:
            line = lines_before + next(index for index, line in enumerate(lines, 1) if _is_faulty(line))
            raise KnockError(f"{path}, line {line}: not `true<TAB>predicted<TAB>probability`; run {STEP}") from None
        lines_before += len(lines)
    if not number:
        raise KnockError(f"{path} is empty; run {STEP}")
    true, predicted, probability = map(np.concatenate, zip(*parts, strict=True))
    return list(map(_label, number)), true, predicted, probability


def _blocks_of_lines(content: bytes) -> Iterator[list[bytes]]:
    """A few lines at a time, since millions of small strings would take ten times the file's size."""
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
