"""The counting behind Naive Bayes, and what it would say of each training text if it had not counted that one."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.sparse import Matrix
from knocklib.training.rows import KINDS, SINGLE_WORDS, Rows

# What a feature says for a label. Its arguments are the number of texts that hold the feature and have the label,
# the number that hold it and have not, and the label's share of all such counts; each is an array.
Vote = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def label_counts(X: Matrix, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """(n, k) how often each feature occurs in the texts that have each label: X.T @ y."""
    k = y.shape[1]
    weight = np.ones(len(X), np.float32) if weight is None else weight.astype(np.float32)
    counts = np.zeros(X.width * k, np.float32)
    for block in X.row_blocks():
        texts, labels = np.nonzero(y[block])
        part = _by_label(X.rows(block.start + texts), labels, k)
        np.add.at(counts, part.columns, np.repeat(weight[block][texts], part.lengths))
    return counts.reshape(X.width, k)


def _by_label(X: Matrix, labels: np.ndarray, k: int) -> Matrix:
    """Column f of a row with label c becomes column f * k + c: its place in an (n, k) table."""
    columns = np.multiply(X.columns, k, dtype=np.intp)
    if k > 1:
        columns += np.repeat(labels, X.lengths)
    return Matrix(X.bounds, columns, X.width * k)


@dataclass(frozen=True)
class Counts:
    """In how many texts each feature is."""

    rows: Rows
    inside: np.ndarray  # (n, k) of the texts that have the label
    total: np.ndarray  # (n, 1) of all the texts

    @functools.cached_property
    def cells(self) -> np.ndarray:
        """The places in an (n, k) table where the feature was seen with the label."""
        return np.flatnonzero(self.inside > 0)

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """(kinds, k) each label's share of all the counts of each kind, so that longer texts give a label no lead."""
        kind = self.rows.kind
        sizes = np.bincount(kind, minlength=len(KINDS))[:, None] + 1  # as if every feature were in one more text
        inside = sizes * self.rows.shares
        starts = np.flatnonzero(arrays.is_first_of_run(kind))
        for start, stop in zip(starts, [*starts[1:], len(kind)], strict=True):
            inside[kind[start]] += self.inside[start:stop].sum(axis=0, dtype=float)
        return (inside / (sizes + np.bincount(kind, self.total[:, 0], len(KINDS))[:, None])).astype(np.float32)

    @functools.cached_property
    def negated(self) -> np.ndarray:
        """The features that are a negated word."""
        return np.flatnonzero(self.rows.plain_word >= 0)

    def when_negated(self) -> tuple[np.ndarray, np.ndarray]:
        """`inside` and `total` for each of `negated`."""
        return self.inside[self.negated], self.total[self.negated]

    def when_not_negated(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for those words where no negation reaches them. The family `words` counts both."""
        words = self.rows.plain_word[self.negated]
        inside = np.maximum(self.inside[words] - self.inside[self.negated], 0)
        return inside, np.maximum(self.total[words] - self.total[self.negated], inside.max(axis=1, keepdims=True))

    def votes(self, vote: Vote, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(features, k) what each says for each label."""

        def of_part(inside: np.ndarray, total: np.ndarray, kind: np.ndarray) -> np.ndarray:
            return vote(inside, total - inside, self.shares.take(kind, axis=0))

        return arrays.in_parts(of_part, self.inside[features], self.total[features], self.rows.kind[features])

    def left_out_votes(self, vote: Vote, features: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """`votes` without one text that has the label; and without one that has not.

        A feature that step 72 would then not have kept says nothing.
        """
        inside, total, kind = self.inside[features], self.total[features], self.rows.kind[features]
        is_still_kept = total - 1 > self.rows.least[features, None] - 0.5  # copies make some counts fractions

        def without_other(inside: np.ndarray, total: np.ndarray, kind: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
            return vote(inside, np.maximum(total - inside - 1, 0), self.shares.take(kind, axis=0)) * is_kept

        # Only where the feature was seen with the label is there such a text to leave out.
        own = np.zeros(inside.shape, np.float32)
        cells = np.flatnonzero((inside > 0) & is_still_kept)
        feature, label = np.divmod(cells, inside.shape[1])
        seen = inside.take(cells)
        own.ravel()[cells] = vote(
            np.maximum(seen - 1, 0), total.take(feature) - seen, self.shares[kind[feature], label]
        )
        return own, arrays.in_parts(without_other, inside, total, kind, is_still_kept)


def counted(rows: Rows, worth: np.ndarray) -> Counts:
    """`worth`, (m,), is how much of a text each row is."""
    inside, total = label_counts(rows.X, rows.y, worth), rows.occurrences[:, None].astype(np.float32)
    if len(partial := np.flatnonzero(worth < 1)):
        total -= label_counts(rows.X.rows(partial), np.ones((len(partial), 1), bool), 1 - worth[partial])
    return Counts(rows, inside, total)


@dataclass(frozen=True)
class Witnesses:
    """Sums of votes that a model may trust more or less: one for each kind of feature, and one more for the words."""

    counts: Counts
    of_every_feature: Vote
    of_words: Vote
    borrowed: np.ndarray  # (negated words, k) added to the votes of each

    @functools.cached_property
    def ratios(self) -> np.ndarray:
        """(n, k) every feature's vote."""
        return self.counts.votes(self.of_every_feature)

    @functools.cached_property
    def _kinds(self) -> np.ndarray:
        """(n,) each feature's witness."""
        is_used = np.bincount(self.counts.rows.kind, minlength=1) > 0
        is_used[KINDS.index(SINGLE_WORDS)] = True
        return (np.cumsum(is_used, dtype=np.int8) - 1).take(self.counts.rows.kind)

    @functools.cached_property
    def _words(self) -> np.ndarray:
        return np.flatnonzero(self.counts.rows.is_of_kind(SINGLE_WORDS))

    def evidence(self) -> np.ndarray:
        """(m, F, k) what each witness says of each training text, from counts that leave that text out."""
        X, y = self.counts.rows.X, self.counts.rows.y
        kinds = int(self._kinds.max()) + 1
        votes = self.counts.left_out_votes(self.of_every_feature)
        for table in votes:
            table[self.counts.negated] += self.borrowed
        votes_of_words = self.counts.left_out_votes(self.of_words, self._words)
        word_number = np.zeros(X.width, np.int32)
        word_number[self._words] = np.arange(len(self._words))
        evidence = np.empty((len(X), kinds + 1, y.shape[1]), np.float32)

        def fill(block: slice) -> None:
            by_kind = X.rows(block).split_rows(self._kinds, kinds)
            words = by_kind.rows(np.arange(0, len(by_kind), kinds))  # single words are the first kind
            words = Matrix(words.bounds, word_number.take(words.columns), len(self._words))
            sums = _left_out_sums(by_kind, np.repeat(y[block], kinds, axis=0), *votes)
            evidence[block, :-1] = sums.reshape(len(words), kinds, -1)
            evidence[block, -1] = _left_out_sums(words, y[block], *votes_of_words)

        parallel.each(fill, X.row_blocks(y.shape[1]))
        return evidence

    def add_votes(self, trust: np.ndarray, emphasis: float, to: np.ndarray) -> None:
        """Add to (n, k) weights those that sum, over a new text's features, to its evidence times the trust.

        The borrowed votes count `emphasis` times.
        """
        of_feature = trust.take(self._kinds)[:, None]
        for part in arrays.cache_sized(*to.shape):
            to[part] += of_feature[part] * self.ratios[part]
        to[self.counts.negated] += emphasis * of_feature[self.counts.negated] * self.borrowed
        to[self._words] += trust[-1] * self.counts.votes(self.of_words, self._words)


def _left_out_sums(X: Matrix, y: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(m, k) X @ own where y is true, and X @ other where it is not."""
    sums = X @ other
    texts, labels = np.nonzero(y)
    sums[texts, labels] = (_by_label(X.rows(texts), labels, y.shape[1]) @ own.reshape(-1, 1))[:, 0]
    return sums
