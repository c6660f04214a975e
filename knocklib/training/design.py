"""The X of `X @ theta`: a sparse matrix with scaled rows and columns, and a few dense columns in front.

theta is one flat vector, whatever the number of scores k:

    | bias: k | trust: one for each column of evidence | dense: k for each dense column | sparse: one for each cell |

No product uses BLAS, whose sums change with the number of threads.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.base.sparse import Matrix


class Weights(NamedTuple):
    """theta in its parts, each multiplied by its columns' scale."""

    bias: np.ndarray  # (k,)
    trust: np.ndarray  # (F,)
    dense: np.ndarray  # (D, k)
    features: np.ndarray  # (n, k)


@dataclass(frozen=True)
class Design:
    """Make one with `design`."""

    evidence: np.ndarray  # (m, F, k) columns that differ from score to score, and share one weight among them
    dense: np.ndarray  # (m, D)
    sparse: Matrix  # (m, n)
    cells: np.ndarray | None  # the places in an (n, k) table that have a weight, in order; None if all have
    row_scale: np.ndarray  # (m, 1) of the sparse columns alone
    scale: np.ndarray  # of each weight's column
    offset: np.ndarray  # (m, k) added to the scores, as a column would be whose weight is fixed at 1

    def __len__(self) -> int:
        return len(self.sparse)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of texts, and of weights."""
        return len(self), len(self.scale)

    @property
    def dtype(self) -> np.dtype:
        return self.scale.dtype

    @functools.cached_property
    def places(self) -> tuple[slice, slice, slice, slice]:
        """Where in theta each of the parts of Weights stands."""
        _, F, k = self.evidence.shape
        dense_end = k + F + self.dense.shape[1] * k
        return slice(0, k), slice(k, k + F), slice(k + F, dense_end), slice(dense_end, None)

    @property
    def trust(self) -> slice:
        """Where in theta the evidence's weights stand."""
        return self.places[1]

    def weights(self, theta: np.ndarray) -> Weights:
        scaled, k = self.scale * theta, self.offset.shape[1]
        bias, trust, dense, sparse = (scaled[place] for place in self.places)
        if self.cells is not None:
            of_cells, sparse = sparse, np.zeros(self.sparse.width * k, scaled.dtype)
            sparse[self.cells] = of_cells
        return Weights(bias, trust, dense.reshape(-1, k), sparse.reshape(-1, k))

    def __matmul__(self, theta: np.ndarray) -> np.ndarray:
        """(m, k) the scores."""
        w = self.weights(theta)
        z = self.row_scale * (self.sparse @ w.features) + (self.offset + w.bias)
        if len(w.trust):
            z += np.einsum("mfk,f->mk", self.evidence, w.trust)
        if len(w.dense):
            z += np.einsum("md,dk->mk", self.dense, w.dense)
        return z

    @property
    def T(self) -> "Transposed":
        return Transposed(self)

    def rows(self, chosen: np.ndarray) -> tuple["Design", np.ndarray, np.ndarray]:
        """Some rows, over just the features that they hold; those features; and the places of its weights in theta."""
        k, first_sparse = self.offset.shape[1], self.places[3].start
        features, sparse = self.sparse.rows(chosen).narrowed()
        if self.cells is None:
            cells, places = None, (features[:, None] * k + np.arange(k)).ravel()
        else:
            starts = self._first_cells.take(features)
            lengths = self._first_cells.take(features + 1) - starts
            places = arrays.spans(starts, lengths)
            cells = self.cells.take(places) + np.repeat((np.arange(len(features)) - features) * k, lengths)
        places = np.concatenate([np.arange(first_sparse), first_sparse + places])
        by_row = {name: getattr(self, name)[chosen] for name in ("evidence", "dense", "row_scale", "offset")}
        return replace(self, sparse=sparse, cells=cells, scale=self.scale.take(places), **by_row), features, places

    def for_each_weight(self, of_dense: float, of_features: np.ndarray) -> np.ndarray:
        """Values laid out as theta is, with 0 for the bias and the trust."""
        k, values = self.offset.shape[1], np.zeros_like(self.scale)
        values[self.places[2]] = of_dense
        values[self.places[3]] = of_features.repeat(k if self.cells is None else np.diff(self._first_cells))
        return values

    @functools.cached_property
    def _first_cells(self) -> np.ndarray:
        """(n + 1,) where each feature's cells start."""
        assert self.cells is not None
        return self.cells.searchsorted(np.arange(self.sparse.width + 1) * self.offset.shape[1])


class Transposed(NamedTuple):
    X: Design

    def __matmul__(self, error: np.ndarray) -> np.ndarray:
        """From (m, k), a sum for each weight."""
        X = self.X
        error = error.astype(X.scale.dtype, copy=False)
        of_sparse = X.sparse.transposed_times(X.row_scale * error).ravel()
        parts = [
            error.sum(axis=0),
            np.einsum("mfk,mk->f", X.evidence, error),
            np.einsum("md,mk->dk", X.dense, error).ravel(),
            of_sparse if X.cells is None else of_sparse.take(X.cells),
        ]
        return X.scale * np.concatenate(parts)


def design(
    sparse: Matrix,
    scores: int,
    dtype: type,
    *,
    cells: np.ndarray | None = None,
    column_scale: np.ndarray | float = 1.0,
    row_scale: np.ndarray | float = 1.0,
    bias_scale: float = 1.0,
    evidence: np.ndarray | None = None,
    evidence_scale: np.ndarray | float = 1.0,
    dense: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
) -> Design:
    """By default, the textbook's X: a column of ones, and then `sparse` as it is.

    `column_scale` has a value for each of `cells`, or without them is of (n, k).
    """
    m, k = len(sparse), scores
    evidence = np.empty((m, 0, k)) if evidence is None else evidence
    dense = np.empty((m, 0)) if dense is None else dense
    scales = [
        np.full(k, bias_scale),
        np.broadcast_to(evidence_scale, evidence.shape[1]),
        np.ones(dense.shape[1] * k),
        np.broadcast_to(column_scale, (sparse.width, k) if cells is None else len(cells)).ravel(),
    ]
    return Design(
        evidence=evidence.astype(dtype, copy=False),
        dense=dense.astype(dtype, copy=False),
        sparse=sparse,
        cells=cells,
        row_scale=np.full((m, 1), row_scale, dtype),
        scale=np.concatenate(scales, dtype=dtype),
        offset=np.broadcast_to(np.asarray(offset, dtype), (m, k)),
    )
