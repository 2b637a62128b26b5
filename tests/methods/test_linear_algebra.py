"""Gram matrices and the compiled Cholesky solver, against dense NumPy results."""

import numpy as np
import pytest
import scipy.sparse as sp

from pnsvm.methods.linear_algebra import WeightedGram


def test_weighted_gram_with_dense_and_sparse_rows():
    rng = np.random.default_rng(0)
    B = rng.normal(size=(50, 100))
    weights = rng.random(50)
    B[10:] *= rng.random((40, 100)) < 0.02
    assert WeightedGram(sp.csr_array(B))(weights) == pytest.approx(B.T @ np.diag(weights) @ B)


def test_compiled_cholesky_matches_numpy():
    import numba

    from pnsvm.methods.compiled.cholesky import solve_cholesky

    solve = numba.njit(lambda matrix, factor, rhs: solve_cholesky(matrix, factor, rhs))
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20, 7))
    rhs = rng.normal(size=7)
    expected = np.linalg.solve(rows.T @ rows, rhs)
    solve(np.triu(rows.T @ rows), np.ones((10, 7)), rhs)
    assert np.allclose(rhs, expected)
