"""The rows that one fit learns from: the whole training set, or the part of it that a trial may see."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from knocklib.base.sparse import Matrix
from knocklib.formats.tasks import Task
from knocklib.text.families import FAMILIES, NEGATED, WORDS
from knocklib.text.vocabulary import Vocabulary
from knocklib.training.training_set import TrainingSet

# Naive Bayes is trusted apart for each kind of feature. The kinds are the families, but single words are one more.
SINGLE_WORDS = "single words"
KINDS = (SINGLE_WORDS, *FAMILIES)


@dataclass(frozen=True)
class Rows:
    task: Task
    X: Matrix  # (m, n)
    y: np.ndarray  # (m, k) True where the text has the label of that score
    importance: np.ndarray  # (m, 1) or (m, k) how much each row counts in the cost
    credence: np.ndarray  # (m,) and how much in Naive Bayes's counts: up to 1, so that it can be left out
    copies: np.ndarray  # (m,) how many rows say the same, itself included
    groups: np.ndarray  # (m,) equal for near-copies, whatever their labels
    order: np.ndarray  # (m,) in which to visit them
    kind: np.ndarray  # (n,) index into KINDS
    least: np.ndarray  # (n,) in how many texts each feature had to be, for step 72 to keep it
    plain_word: np.ndarray  # (n,) of a negated word, the column of the word itself; of any other feature, -1
    vectors: np.ndarray  # (m, d) an encoder's; without one, d is 0

    @functools.cached_property
    def occurrences(self) -> np.ndarray:
        """(n,) of each feature."""
        return self.X.column_sums()

    @property
    def shares(self) -> np.ndarray:
        """(k,) the share of the rows that have each label, kept clear of 0 and 1."""
        return (self.y.sum(axis=0) + 0.5) / (len(self.y) + 1)

    @property
    def classes(self) -> int:
        """Among how many a text is placed. Each of several labels is a choice between two."""
        return self.y.shape[1] if self.task is Task.MANY_CLASSES else 2

    def is_of_kind(self, *kinds: str) -> np.ndarray:
        """(n,)"""
        return np.array([kind in kinds for kind in KINDS]).take(self.kind)

    def only(self, chosen: np.ndarray) -> "Rows":
        """These rows, in this order."""
        names = ("y", "importance", "credence", "copies", "groups", "vectors")
        by_row = {name: getattr(self, name)[chosen] for name in names}
        return replace(self, X=self.X.rows(chosen), order=np.arange(len(chosen)), **by_row)

    def keeping(self, is_kept: np.ndarray) -> "Rows":
        """The same rows, over some of the features."""
        new_column = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
        by_feature = {"kind": self.kind, "least": self.least, "plain_word": new_column.take(self.plain_word)}
        return replace(self, X=self.X.keeping(is_kept), **{name: each[is_kept] for name, each in by_feature.items()})

    def without_words(self) -> "Rows":
        return self.keeping(np.zeros(self.X.width, bool))


def rows_of(data: TrainingSet, X: Matrix, importance: np.ndarray, seed: int) -> Rows:
    kind = np.empty(X.width + 1, np.int8)  # the spare last place takes the -1s
    for family, size, level in data.features.vocabulary.walk():
        kind[level.columns] = KINDS.index(SINGLE_WORDS if (family, size) == (WORDS, 1) else family)
    plain_word = _plain_words(data.features.vocabulary)
    return Rows(
        task=data.task,
        X=X,
        y=data.targets,
        importance=importance,
        credence=data.credence(),
        copies=data.copies(),
        groups=data.groups,
        order=data.shuffled_rows(seed),
        kind=kind[:-1],
        least=np.where(plain_word < 0, data.features.least_counts(), 0),  # a negated word is kept with the word
        plain_word=plain_word,
        vectors=np.empty((len(X), 0)) if data.vectors is None else data.vectors,
    )


def _plain_words(vocabulary: Vocabulary) -> np.ndarray:
    plain_word = np.full(vocabulary.size + 1, -1, np.int32)
    if NEGATED in vocabulary.levels and WORDS in vocabulary.levels:
        words, negated = vocabulary.levels[WORDS][0], vocabulary.levels[NEGATED][0]
        column_of_term = np.full(len(vocabulary.terms), -1)
        column_of_term[words.keys] = words.columns
        plain_word[negated.columns] = column_of_term[negated.keys]
    return plain_word[:-1]
