"""The rows that step 73 trains on, and the batches that it cuts them into."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import KnockError
from knocklib.base.sparse import Matrix
from knocklib.formats import corpus, labels
from knocklib.formats.model import length_factors
from knocklib.training import bayes
from knocklib.training.examples import Examples

TRIAL_ROWS, TRIAL_ENTRIES = 20_000, 3_000_000


@dataclass(frozen=True)
class Rows:
    X: Matrix  # (m, n)
    y: np.ndarray  # (m,) the class
    classes: int
    weight: np.ndarray  # (m, 1) how much each row counts in the cost; its dtype is the one to train in
    length_factor: np.ndarray  # (m, 1)
    is_copy: np.ndarray  # (m,) whether an earlier row has the same wording and label
    wording_ids: np.ndarray  # (m,)
    order: np.ndarray  # (m,) in which to visit them
    family: np.ndarray  # (n, 1) index into family_names
    family_names: list[str]
    min_count: np.ndarray  # (n, 1) in how many texts a feature had to be
    known_counts: np.ndarray | None = None

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """(n, K) how often each feature occurs in each class."""
        return bayes.class_counts(self.X, self.y, self.classes) if self.known_counts is None else self.known_counts

    def counts_without_copies(self) -> np.ndarray:
        copies = np.flatnonzero(self.is_copy)
        if len(copies) == 0:
            return self.counts
        return self.counts - bayes.class_counts(self.X.rows(copies), self.y[copies], self.classes)

    def only(self, chosen: np.ndarray) -> "Rows":
        by_row = {
            name: getattr(self, name)[chosen] for name in ("y", "weight", "length_factor", "is_copy", "wording_ids")
        }
        return replace(self, X=self.X.rows(chosen), order=np.arange(len(chosen)), known_counts=None, **by_row)

    def trial_split(self) -> tuple["Rows", "Rows"]:
        """A sample of bounded size: four fifths to train on, a fifth held out, and no text on both sides."""
        sample = self.order[:TRIAL_ROWS]
        trial = self.only(sample[: self.X.lengths[sample].cumsum().searchsorted(TRIAL_ENTRIES) + 1])
        # An unseen text is shorter by the features that it alone would have brought.
        known = trial.X @ (bayes.row_totals(self.counts) > self.min_count).astype(self.weight.dtype)
        unseen_factor = trial.length_factor * np.sqrt((1 + trial.X.lengths[:, None]) / (1 + known))
        used, X = trial.X.narrowed()
        trial = replace(trial, X=X, family=self.family.take(used), min_count=self.min_count[used])
        is_held_out = trial.wording_ids % 5 == 0
        unseen = replace(trial, length_factor=unseen_factor) if (self.length_factor != 1).any() else trial
        return trial.only(np.flatnonzero(~is_held_out)), unseen.only(np.flatnonzero(is_held_out))


class Batch(NamedTuple):
    """b rows, over just the d features that they hold."""

    features: np.ndarray  # (d,)
    X: Matrix  # (b, d)
    targets: np.ndarray  # (b, k) 1 for the true class
    handicap: np.ndarray  # (b, k) the margin, set against the true class
    weight: np.ndarray  # (b, 1)
    length_factor: np.ndarray  # (b, 1)
    evidence: np.ndarray  # (b, F, k)
    penalty: np.ndarray  # (d, 1) this batch's share of each feature's occurrences, over C: a pass adds up to 1 / C


def rows_of(data: Examples, X: Matrix, mean_length: float | None, weight: np.ndarray, seed: int) -> Rows:
    vocabulary = data.features.vocabulary
    return Rows(
        X=X,
        y=data.y,
        classes=len(data.labels),
        weight=weight[:, None],
        length_factor=length_factors(X, mean_length).astype(weight.dtype),
        is_copy=data.copy_numbers > 0,
        wording_ids=data.wording_ids,
        order=data.shuffled_rows(seed),
        family=vocabulary.family_of_columns(),
        family_names=list(vocabulary.levels),
        min_count=data.features.least_counts()[:, None],
        known_counts=data.class_counts if X is data.X and data.class_counts.size else None,
    )


def class_weights(data: Examples, asked: Sequence[str]) -> np.ndarray:
    """(K,) from the values of --class-weight."""
    weights = np.ones(len(data.labels))
    classes = [labels.class_of(label) for label in data.labels]
    for item in asked:
        label, _, value = item.rpartition("=")
        number = float(labels.number_in(value) or 0)
        if item == "balanced":
            weights *= len(data.y) / (len(data.labels) * np.bincount(data.y))
        elif labels.class_of(label) in classes and 1e-6 <= number <= 1e6:
            weights[classes.index(labels.class_of(label))] *= number
        else:
            known = labels.listed(corpus.class_sizes(data.labels, data.y))
            raise KnockError(
                f"--class-weight {item}: give `balanced`, or LABEL=WEIGHT (1e-6 to 1e6) for one of {known}"
            )
    return weights


def targets_of(y: np.ndarray, classes: int) -> np.ndarray:
    """(m, k) one-hot; of two classes, just the column of the positive one."""
    return y[:, None] == np.arange(classes == 2, classes)


def in_batches(
    rows: Rows, evidence: np.ndarray, size: int, c: float | None, margin: float | None = None
) -> list[Batch]:
    dtype = rows.weight.dtype
    per_occurrence = (1 / c / np.maximum(bayes.row_totals(rows.counts), 1)).astype(dtype) if c else None

    def batch(chosen: np.ndarray) -> Batch:
        features, X = rows.X.rows(chosen).narrowed()
        penalty = np.zeros((len(features), 1), dtype)
        if per_occurrence is not None:
            np.multiply(per_occurrence.take(features, axis=0), X.column_sums()[:, None], out=penalty, dtype=dtype)
        targets = targets_of(rows.y[chosen], rows.classes).astype(dtype)
        X = X.for_many_products() if size >= len(rows.y) else X
        handicap = (margin or 0) * (2 * targets - 1 if rows.classes == 2 else targets)
        weight, length_factor = rows.weight[chosen], rows.length_factor[chosen]
        return Batch(features, X, targets, handicap, weight, length_factor, evidence[chosen], penalty)

    return parallel.each(batch, np.array_split(rows.order, math.ceil(len(rows.y) / size)))
