"""Deal rows into folds, and put the folds' answers together again."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from knocklib.base.messages import KnockError
from knocklib.formats import labels, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.formats.results import Results
from knocklib.formats.tasks import Task


def stratified(task: Task, y: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """(m,) each row's fold. The rows of a group stay together, and each label is spread as evenly as it can be.

    Groups are dealt like cards, label by label: the largest first, else at random.
    """
    _, first_rows, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise KnockError(f"{len(sizes)} different texts cannot fill {folds} folds; lower --folds, or add texts")
    order = np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), -sizes))
    fold_of_group, dealt = np.full(len(sizes), -1), np.zeros(folds, int)
    for has_label in _strata(task, y[first_rows[order]]):
        members = order[has_label]
        waiting = members[fold_of_group[members] < 0]
        held = np.bincount(fold_of_group[members] + 1, minlength=folds + 1)[1:]  # dealt with a rarer label
        fold_of_group[waiting] = _turns(held, dealt, len(waiting))
        dealt += np.bincount(fold_of_group[waiting], minlength=folds)
    return fold_of_group[group_of_row]


def _strata(task: Task, y: np.ndarray) -> Iterator[np.ndarray]:
    """Which rows have each label. Of several, the rarest go first, while their rows are still free; then all rows."""
    if task is Task.SEVERAL_LABELS:
        yield from (y[:, label] for label in y.sum(axis=0).argsort(kind="stable"))
        yield np.ones(len(y), bool)
    else:
        yield from (y == label for label in np.unique(y))


def _turns(held: np.ndarray, dealt: np.ndarray, cards: int) -> np.ndarray:
    """The folds that get the next cards: always the one that holds fewest of this label, and then fewest in all."""
    smallest_first = dealt.argsort(kind="stable")
    _, places = np.nonzero(np.arange(held.max() + cards // len(held) + 1)[:, None] >= held[smallest_first])
    return smallest_first[places[:cards]]


def count_split_copies(text_ids: np.ndarray, fold_of_row: np.ndarray) -> int:
    """How many rows have their text in another fold too."""
    _, first_rows, text_of_row = np.unique(text_ids, return_index=True, return_inverse=True)
    is_split = np.bincount(text_of_row, fold_of_row != fold_of_row[first_rows][text_of_row]) > 0
    return int(is_split[text_of_row].sum())


def write(path: Path, rows: Corpus) -> None:
    """Some rows of a corpus, as a file of their own."""
    if rows.task is Task.SEVERAL_LABELS:
        spelled = [labels.as_list(itertools.compress(rows.labels, row)).encode() for row in rows.y.tolist()]
    else:
        words = [labels.as_word(label).encode() for label in rows.labels]
        spelled = [words[number] for number in rows.y.tolist()]
    with open(path, "wb") as file:
        file.writelines(b"%b %b\n" % pair for pair in zip(spelled, rows.texts, strict=True))


def only_answer(training: Corpus, held_out: Corpus) -> Results | None:
    """If the training rows leave nothing to learn, the answer that they all have: their one class, or no label."""
    count = len(held_out.y)
    if training.task is Task.SEVERAL_LABELS and not training.labels:
        nothing = np.zeros((count, 0), bool)
        return Results(training.task, [], nothing, nothing, np.zeros((count, 0)))
    if training.task is not Task.SEVERAL_LABELS and len(training.labels) == 1:
        return Results(training.task, training.labels, np.zeros(count, int), np.zeros(count, int), np.ones(count))
    return None


def joined(rows: Corpus, trained: Model, fold_of_row: np.ndarray, by_fold: Sequence[Results]) -> Results:
    """Every row's true labels, beside the answers of its own fold. The positive class is the model's, if it has one."""
    task, names, why_positive = rows.task, rows.labels, rows.why_positive
    places = labels.numbers_among(trained.labels, rows.labels)
    if task is trained.task is Task.TWO_CLASSES and -1 not in places:
        names, why_positive = [rows.labels[place] for place in places], trained.why_positive

    predicted = [results.renumbered(task, found.predicted, found.labels, names) for found in by_fold]
    chances = [found.probability for found in by_fold]
    if task is Task.SEVERAL_LABELS:
        chances = [results.renumbered(task, found.probability, found.labels, names) for found in by_fold]
    in_order = fold_of_row.argsort(kind="stable").argsort()  # where each row stands once the folds are end to end
    true = results.renumbered(task, rows.y, rows.labels, names)
    found = Results(task, names, true, np.concatenate(predicted)[in_order], np.concatenate(chances)[in_order])
    return replace(found, positive=1, why_positive=why_positive) if task is Task.TWO_CLASSES else found


def unlearnt(rows: Corpus, fold_of_row: np.ndarray) -> dict[str, int]:
    """The labels that some fold's training rows lack, with their counts."""
    counts = rows.counts()
    held_out = [rows.subset(fold_of_row == fold).counts() for fold in range(fold_of_row.max() + 1)]
    return {label: count for label, count in counts.items() if any(part[label] == count for part in held_out)}
