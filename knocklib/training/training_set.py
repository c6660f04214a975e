"""All that a trainer is given: the texts as a matrix, their labels, and the features that the columns stand for."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError
from knocklib.base.sparse import Matrix
from knocklib.formats import corpus, features, labels
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.text.features import Features

MAX_WEIGHTS = 200_000_000  # features x labels; training holds about 30 bytes for each
LIGHTEST_CLASS, HEAVIEST_CLASS = 1e-6, 1e6  # beyond these, single precision loses the other classes


@dataclass(frozen=True)
class TrainingSet:
    X: Matrix  # (m, n)
    y: np.ndarray  # in the task's form
    task: Task
    labels: list[str]
    features: Features
    text_ids: np.ndarray  # (m,) equal for equal texts
    groups: np.ndarray  # (m,) equal for near-copies
    why_positive: str | None
    text_columns: Sequence[str]
    corpus_digest: str
    sample_weight: np.ndarray | None = None  # (m,) how much each row counts in the cost; their mean is 1
    vectors: np.ndarray | None = None  # (m, d) what the features' encoder makes of each text, if they have one

    def __post_init__(self) -> None:
        if self.X.width * len(self.labels) > MAX_WEIGHTS:
            raise KnockError(
                f"{self.X.width:,} features x {len(self.labels):,} classes is over the limit of {MAX_WEIGHTS:,}; "
                f"run {features.STEP} with --max-features {MAX_WEIGHTS // len(self.labels)} or fewer"
            )

    @functools.cached_property
    def targets(self) -> np.ndarray:
        """(m, k) True where a text has the label of that score."""
        return self.task.targets(self.y, len(self.labels))

    def matrix(self, counts: bool) -> Matrix:
        """X, which without `counts` holds only 0 and 1."""
        return self.X.binary() if self.features.recipe.has_counts and not counts else self.X

    @functools.cached_property
    def _label_sets(self) -> np.ndarray:
        """(m,) equal for rows with the same labels."""
        if self.task is not Task.SEVERAL_LABELS:
            return self.y.astype(np.uint64)
        sums = np.zeros(len(self.y), np.uint64)
        rows, columns = np.nonzero(self.y)
        np.add.at(sums, rows, _mixed(columns.astype(np.uint64) + np.uint64(1)))
        return sums

    def copies(self) -> np.ndarray:
        """(m,) how many rows say what each does, itself included: its near-copies that have the same labels."""
        _, example, sizes = np.unique(self.groups ^ _mixed(self._label_sets), return_inverse=True, return_counts=True)
        return sizes[example]

    def credence(self) -> np.ndarray:
        """(m,) how much of a text each row is to Naive Bayes: less than 1 if it is light for a row with its labels."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        _, alike, sizes = np.unique(self._label_sets, return_inverse=True, return_counts=True)
        usual = np.bincount(alike, self.sample_weight) / sizes
        return np.minimum(self.sample_weight / usual[alike], 1)

    def shuffled_rows(self, seed: int) -> np.ndarray:
        """The rows in an order that depends on their content and the seed, not on their order in the file."""
        keys = self.text_ids ^ _mixed(self._label_sets)
        order = keys.argsort(kind="stable")
        keys = keys[order]
        repeat_number = np.arange(len(keys)) - keys.searchsorted(keys)  # so that exact copies do not stay together
        keys = _mixed(_mixed(keys ^ repeat_number.astype(np.uint64)) ^ np.uint64(seed % 2**64))
        return order[keys.argsort(kind="stable")]

    def row_weights(self, class_weight: Sequence[str]) -> np.ndarray:
        """(m, 1), or (m, K) for several labels: from the values of --class-weight, and each row's own weight."""
        weights = np.ones(len(self.labels))
        sizes = self.y.sum(axis=0) if self.task is Task.SEVERAL_LABELS else np.bincount(self.y, minlength=len(weights))
        for item in class_weight:
            label, _, value = item.rpartition("=")
            number, (position,) = float(labels.number_in(value) or 0), labels.numbers_among([label], self.labels)
            if item == "balanced":
                weights *= sizes.mean() / np.maximum(sizes, 1)
            elif position >= 0 and LIGHTEST_CLASS <= number <= HEAVIEST_CLASS:
                weights[position] *= number
            else:
                known = labels.listed(dict(zip(self.labels, sizes.tolist(), strict=True)))
                raise KnockError(
                    f"--class-weight {item}: give `balanced`, or LABEL=WEIGHT "
                    f"({LIGHTEST_CLASS:g} to {HEAVIEST_CLASS:g}) for one of {known}"
                )
        if self.task is not Task.SEVERAL_LABELS:
            by_row = weights[self.y][:, None]
        else:
            by_row = np.where(self.y, weights, 1) if class_weight else np.ones((len(self.y), 1))
        return by_row if self.sample_weight is None else by_row * self.sample_weight[:, None]

    def model(self, theta: np.ndarray, trainer: str, **facts: Any) -> Model:
        """A whole model from theta of (n + 1, k). The facts are Model's other fields."""
        return Model(
            theta=theta[:, 0] if self.task is Task.TWO_CLASSES else theta,
            task=self.task,
            labels=self.labels,
            trainer=trainer,
            features=self.features,
            training_texts=arrays.distinct(self.text_ids),
            text_columns=tuple(self.text_columns),
            why_positive=self.why_positive,
            corpus_digest=self.corpus_digest or None,
            examples_digest=corpus.examples_digest(self.text_ids, self.task, self.y, self.labels),
            **facts,
        )


def of(
    rows: corpus.Corpus,
    chosen: Features,
    X: Matrix,
    groups: np.ndarray,
    sample_weight: np.ndarray | None = None,
    vectors: np.ndarray | None = None,
) -> TrainingSet:
    """From a corpus and what step 72 made of it."""
    return TrainingSet(
        X=X,
        y=rows.y,
        task=rows.task,
        labels=rows.labels,
        features=chosen,
        text_ids=rows.text_ids,
        groups=groups,
        why_positive=rows.why_positive,
        text_columns=rows.choices.text_columns,
        corpus_digest=rows.digest,
        sample_weight=None if sample_weight is None else sample_weight / sample_weight.mean(),
        vectors=vectors,
    )


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """Other 64-bit numbers, in no order that has to do with these."""
    numbers = numbers * arrays.SCRAMBLE
    return numbers ^ (numbers >> np.uint64(31))
