"""The vectorised helpers and the sparse matrix, against loops and dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import dense

from knocklib.base import arrays, lookup, sparse

WIDTH = 9
ROWS = st.lists(st.lists(st.integers(0, WIDTH - 1), max_size=12).map(sorted), min_size=1, max_size=10)


def matrix(rows):
    lengths = np.array([len(row) for row in rows])
    return sparse.Matrix(arrays.offsets(lengths), np.array(sum(rows, []), np.int32), WIDTH)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5))))
def test_spans(pairs):
    starts, lengths = np.array(pairs, np.int64).reshape(-1, 2).T
    assert arrays.spans(starts, lengths).tolist() == [i for start, n in pairs for i in range(start, start + n)]


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(1, 40), st.integers(1, 5))
def test_slices_cover_every_run_once(lengths, size, most):
    parts = [list(range(len(lengths)))[part] for part in arrays.slices(arrays.offsets(np.array(lengths)), size, most)]
    assert sum(parts, []) == list(range(len(lengths)))
    assert all(0 < len(part) <= most for part in parts)


@pytest.mark.parametrize("limit", [100, 10**6, 2**60])
@pytest.mark.parametrize("asked", [1, 20_000])
def test_lookup_is_a_dict(limit, asked):
    random = np.random.default_rng(0)
    keys = np.unique(random.integers(0, limit, 5000))
    wanted = np.concatenate([random.choice(keys, asked), random.integers(-5, limit + 5, asked), [-1]])
    index = {key: i for i, key in enumerate(keys.tolist())}
    assert lookup.Lookup(keys).find(wanted).tolist() == [index.get(key, -1) for key in wanted.tolist()]


@given(ROWS, st.integers(1, 4), st.booleans())
def test_products_match_dense_ones(rows, k, for_many):
    X, random = matrix(rows).for_many_products() if for_many else matrix(rows), np.random.default_rng(0)
    weights, values = random.normal(size=(WIDTH, k)), random.normal(size=(len(rows), k))
    np.testing.assert_allclose(X @ weights, dense(X) @ weights, atol=1e-12)
    np.testing.assert_allclose(X.transposed_times(values), dense(X).T @ values, atol=1e-12)


@given(ROWS)
def test_rearrangements_keep_the_counts(rows):
    X = matrix(rows)
    used, narrow = X.narrowed()
    assert used.tolist() == sorted(set(sum(rows, [])))
    assert np.array_equal(dense(narrow), dense(X)[:, used])
    assert np.array_equal(dense(X.binary()), dense(X) > 0)
    assert np.array_equal(dense(X.rows(np.arange(len(X))[::-1])), dense(X)[::-1])
    assert np.array_equal(dense(sparse.stacked([X, X])), np.vstack([dense(X)] * 2))
    is_kept = np.arange(WIDTH) % 3 > 0
    assert np.array_equal(dense(X.keeping(is_kept)), dense(X)[:, is_kept])
    assert np.array_equal(X.column_sums(), dense(X).sum(axis=0))
