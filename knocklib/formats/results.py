"""result.txt, a row for each labelled text, and result.json, which says where those rows came from.

Of several labels, result.txt holds only the probabilities of those that were given, and result.npy holds them all.
"""

import contextlib
import io
import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import note
from knocklib.formats import bundle, folder, labels, result_lines
from knocklib.formats.result_lines import STEP, ListRow
from knocklib.formats.tasks import Task

FORMAT = 2
# What a result.json of format 1 leaves unsaid.
FORMAT_1 = {"why_positive": "the model stored it", "model": folder.MODEL, "model_digest": None}
TRAINING, TEST, OUT_OF_FOLD = "training", "test", "out-of-fold"
NO_ANSWER = -1


@dataclass(frozen=True)
class Origin:
    """What result.json knows."""

    classes: list[str]  # the model's; of two, the positive class is last
    kind: str  # TRAINING, TEST or OUT_OF_FOLD
    seen: int  # rows whose text the model was trained on
    file: Path  # the labelled texts
    file_digest: str
    model: Path  # the one that labelled them, or whose settings the folds took
    model_digest: str | None  # see `freshness.fingerprint`; format 1 has none


@dataclass(frozen=True)
class Results:
    task: Task  # the model's
    labels: list[str]  # the model's, then any that only the rows hold
    true: np.ndarray  # in the form of the task's y
    predicted: np.ndarray  # the same; a class may be NO_ANSWER
    probability: np.ndarray  # (m,) of the predicted class; of several labels, (m, K) of each
    positive: int | None = None  # the label that the main figures are about; two classes always have one
    why_positive: str | None = None  # None if nothing tells
    origin: Origin | None = None  # the tutorial's result.txt has none

    @property
    def is_right(self) -> np.ndarray:
        """(m,) Of several labels, a row is right only if all of them are."""
        return (self.true == self.predicted).reshape(len(self.true), -1).all(axis=1)

    def named(self, answer: np.ndarray) -> str | list[str]:
        """The label, or the several, in one row of `true` or `predicted`."""
        if self.task is Task.SEVERAL_LABELS:
            return [self.labels[number] for number in np.flatnonzero(answer)]
        return self.labels[int(answer)]

    def subset(self, rows: np.ndarray) -> "Results":
        return replace(self, true=self.true[rows], predicted=self.predicted[rows], probability=self.probability[rows])


def no_answer_among(classes: Sequence[str]) -> str:
    """What stands in place of a label when no class reaches the threshold."""
    return next(mark for size in range(1, len(classes) + 2) if (mark := "?" * size) not in classes)


def with_others(classes: Sequence[str], found: Iterable[str]) -> list[str]:
    """The classes, and after them any others that were found, each in its first spelling."""
    spelling: dict[object, str] = {}
    for label in itertools.chain(classes, found):
        spelling.setdefault(labels.class_of(label), label)
    return [*classes, *labels.by_value(set(spelling.values()) - set(classes))]


def renumbered(task: Task, y: np.ndarray, own: Sequence[str], every: Sequence[str]) -> np.ndarray:
    """y, whose labels are `own`, for a list of labels that holds them all."""
    places = labels.numbers_among(own, every)
    if task is not Task.SEVERAL_LABELS:
        return np.array([*places, NO_ANSWER])[y]
    wider = np.zeros((len(y), len(every)), y.dtype)
    wider[:, places] = y
    return wider


def write(shared: Path, found: Results, origin: Origin) -> None:
    """Into the steps' folder, with the rows in the order of the labelled file."""
    is_several = found.task is Task.SEVERAL_LABELS
    content = "".join(_lines_of_lists(found) if is_several else _lines(found, origin.classes)).encode()
    description = {
        "format": FORMAT,
        "labels": origin.classes,
        "positive": None if found.positive is None else found.labels[found.positive],
        "why_positive": found.why_positive,
        "file": _seen_from(shared, origin.file),
        "file_digest": origin.file_digest,
        "model": _seen_from(shared, origin.model),
        "model_digest": origin.model_digest,
        "rows": origin.kind,
        "seen_in_training": origin.seen,
        "result_digest": files.digest(content),
    }
    contents = {"result.txt": content}
    if is_several:
        np.save(saved := io.BytesIO(), found.probability[:, : len(origin.classes)])
        contents["result.npy"] = saved.getvalue()
        description["probabilities_digest"] = files.digest(contents["result.npy"])
    folder.write(shared, contents | {"result.json": json.dumps(description, indent=1).encode()})


def _lines(found: Results, classes: list[str]) -> list[str]:
    fields = np.array([*map(labels.as_field, found.labels), no_answer_among(classes)], object)
    rows = zip(fields[found.true], fields[found.predicted], found.probability.tolist(), strict=True)
    return [f"{true}\t{predicted}\t{chance!r}\n" for true, predicted, chance in rows]


def _lines_of_lists(found: Results) -> list[str]:
    names = np.array(found.labels, object)
    return [
        ListRow(names[true].tolist(), names[predicted].tolist(), chances[predicted].tolist()).as_line()
        for true, predicted, chances in zip(found.true, found.predicted, found.probability, strict=True)
    ]


def _seen_from(shared: Path, path: Path) -> str:
    """So that a folder that is moved whole still finds its own files."""
    path, home = path.resolve(), shared.resolve()
    return str(path.relative_to(home) if path.is_relative_to(home) else path)


def read(path: Path) -> Results:
    with files.locked(path.parent) if path.is_file() else contextlib.nullcontext():
        content = files.read_output_of(STEP, path)
        origin, facts = _description(path, content)
        if result_lines.holds_lists(content):
            return _of_several_labels(path, content, origin, facts.get("probabilities_digest"))
    return _of_classes(path, content, origin, facts.get("why_positive"))


def _description(path: Path, content: bytes) -> tuple[Origin | None, dict[str, Any]]:
    companion = path.with_suffix(".json")
    if not companion.is_file():
        return None, {}
    with contextlib.suppress(*bundle.DAMAGE):
        facts = FORMAT_1 | json.loads(companion.read_bytes())
        fits = facts["format"] in (1, FORMAT) and facts["result_digest"] == files.digest(content)
        if fits and facts["rows"] in (TRAINING, TEST, OUT_OF_FOLD):
            origin = Origin(
                classes=[str(label) for label in facts["labels"]],
                kind=facts["rows"],
                seen=int(facts["seen_in_training"]),
                file=path.parent / facts["file"],
                file_digest=facts["file_digest"],
                model=path.parent / facts["model"],
                model_digest=facts["model_digest"],
            )
            return origin, facts
    note(f"note: {companion} does not describe {path}, so it is ignored; {STEP} writes both")
    return None, {}


def _of_classes(path: Path, content: bytes, origin: Origin | None, why_positive: str | None) -> Results:
    spellings, true, predicted, probability = result_lines.columns(path, content)
    in_true = [spellings[index] for index in np.flatnonzero(np.bincount(true))]
    classes = origin.classes if origin else []
    no_answer = no_answer_among(classes or in_true)
    every = with_others(classes, [*in_true, *(label for label in spellings if label != no_answer)])
    if not origin:
        sizes = np.bincount(np.take(labels.numbers_among(spellings, every), true), minlength=len(every))
        every, why_positive = labels.ranked(dict(zip(every, sizes.tolist(), strict=True)))

    as_true = np.array(labels.numbers_among(spellings, every))
    as_predicted = np.where([label == no_answer for label in spellings], NO_ANSWER, as_true)
    task = Task.of_classes(len(classes or every))
    found = Results(task, every, as_true[true], as_predicted[predicted], probability, origin=origin)
    return replace(found, positive=1, why_positive=why_positive) if task is Task.TWO_CLASSES else found


def _of_several_labels(path: Path, content: bytes, origin: Origin | None, digest: str | None) -> Results:
    rows = result_lines.list_rows(path, content)
    spellings = list(dict.fromkeys(label for row in rows for label in row.true + row.predicted))
    every = with_others(origin.classes if origin else [], spellings)
    number = dict(zip(spellings, labels.numbers_among(spellings, every), strict=True))
    true, predicted = np.zeros((2, len(rows), len(every)), bool)
    probability = np.zeros(true.shape)
    for index, row in enumerate(rows):
        given = [number[label] for label in row.predicted]
        true[index, [number[label] for label in row.true]] = True
        predicted[index, given] = True
        probability[index, given] = row.probabilities

    companion = path.with_suffix(".npy")
    if origin and companion.is_file() and files.digest_of_file(companion) == digest:
        with contextlib.suppress(*bundle.DAMAGE):
            probability[:, : len(origin.classes)] = np.load(companion)
    else:
        note(f"note: no {companion.name} goes with {path}, so only the labels that were given have a probability")
    return Results(Task.SEVERAL_LABELS, every, true, predicted, probability, origin=origin)
