"""The counting behind Naive Bayes."""

import itertools

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.sparse import Matrix


def class_counts(X: Matrix, y: np.ndarray, classes: int) -> np.ndarray:
    """(n, K) how often each feature occurs in each class."""
    counts = np.zeros(X.width * classes, np.int32)
    for rows in X.row_blocks():
        cells = _by_class(X.rows(rows), y[rows], classes).columns
        np.add.at(counts, cells, np.ones(len(cells), np.int32))
    return counts.reshape(X.width, classes)


def family_totals(values: np.ndarray, family: np.ndarray) -> np.ndarray:
    """(families, k) the sums of (n, k) values over each family's features."""
    totals = np.zeros((int(family.max()) + 1, values.shape[1]))
    for start, stop in itertools.pairwise([*np.flatnonzero(arrays.is_first_of_run(family)), len(family)]):
        totals[family[start]] += values[start:stop].sum(axis=0, dtype=float)
    return totals


def family_sums(X: Matrix, y: np.ndarray, own: np.ndarray, other: np.ndarray, family: np.ndarray) -> np.ndarray:
    """(m, families, k) for each text, family and score c: the sum over the text's features f in that family
    of own[f, c] if the text belongs to class c, and of other[f, c] if not. A single score stands for class 1.
    """
    families, scores = int(family.max()) + 1, own.shape[1]
    by_class = np.hstack([other, own]) if scores == 1 else own

    def block_sums(rows: slice) -> np.ndarray:
        split, classes = X.rows(rows).split_rows(family, families), np.repeat(y[rows], families)
        sums = _by_class(split, classes, by_class.shape[1]) @ by_class.reshape(-1, 1)
        if scores > 1:
            own_sums, sums = sums, split @ other
            sums[np.arange(len(sums)), classes] = own_sums[:, 0]
        return sums.reshape(-1, families, scores)

    return np.concatenate(parallel.each(block_sums, X.row_blocks()))


def _by_class(X: Matrix, y: np.ndarray, classes: int) -> Matrix:
    """Column f of a text in class c becomes column f * classes + c."""
    columns = np.multiply(X.columns, classes, dtype=np.intp)
    columns += np.repeat(y, X.lengths)
    return Matrix(X.bounds, columns, X.width * classes)


def row_totals(counts: np.ndarray) -> np.ndarray:
    """(n, 1) from (n, K); `sum` is slow along a short axis."""
    return np.einsum("fc->f", counts)[:, None]


def inside_and_outside(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, k) twice: each feature's count in each class and in all the others; of two, just for the positive one."""
    if counts.shape[1] == 2:
        return counts[:, 1:].astype(np.float32), counts[:, :1].astype(np.float32)
    inside = counts.astype(np.float32)
    return inside, row_totals(inside) - inside
