"""A one-hot id beside numeric columns changes neither the choice of the model nor the kind of method."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs

from pnsvm import NuSVMClassifier, Problem, choose_nu, solve
from pnsvm.core.common_columns import find_common_columns
from pnsvm.core.operators.factory import compress_if_mostly_zero
from pnsvm.core.operators.in_memory import InMemoryMatrix


def append_ids(X, rows_per_id=3):
    ids = np.random.default_rng(0).permutation(len(X)) // rows_per_id
    return sp.hstack([X, sp.eye_array(ids.max() + 1, format="csr")[ids]], format="csr")


@pytest.mark.parametrize("is_sparse", [True, False])
@pytest.mark.parametrize("p", [2, math.inf])
def test_ids_leave_the_first_candidate_unchanged(p, is_sparse):
    X, y = make_blobs(900, 6, centers=4, cluster_std=4, random_state=0)
    expected = NuSVMClassifier(p).fit(X, y)
    with_ids = append_ids(X)
    actual = NuSVMClassifier(p).fit(with_ids if is_sparse else with_ids.toarray(), y)
    assert (actual.multi_class_, actual.selection_.candidate_count) == ("ovo", 1)
    assert np.allclose(actual.nu_, expected.nu_, atol=1e-6)
    assert choose_nu(with_ids[y < 2], y[y < 2]) == pytest.approx(expected.nu_[0], abs=1e-6)


def test_ids_that_carry_the_signal_are_used():
    rng = np.random.default_rng(0)
    ids = np.arange(1_600) % 400
    X = sp.hstack([rng.normal(size=(len(ids), 5)), sp.eye_array(400, format="csr")[ids]], format="csr")
    y = (rng.random(400) < 0.5)[ids]
    assert NuSVMClassifier().fit(X[:1_200], y[:1_200]).score(X[1_200:], y[1_200:]) > 0.95


def test_common_columns_treat_weights_as_repeated_rows():
    X = append_ids(np.random.default_rng(0).normal(size=(300, 4)))
    counts = 1 + np.arange(300) % 2
    weighted = find_common_columns(InMemoryMatrix(X), 1.0 * counts, 300)
    repeated = find_common_columns(InMemoryMatrix(X[np.arange(300).repeat(counts)]), None, 300)
    assert weighted.tolist() == repeated.tolist() == [0, 1, 2, 3]
    assert (
        find_common_columns(InMemoryMatrix(sp.random_array((300, 900), density=0.01, rng=0).tocsr()), None, 300) is None
    )


def test_slow_descent_gives_way_to_the_schur_complement(monkeypatch):
    X, y = load_digits(return_X_y=True)
    problem = Problem(append_ids(100 * X, 1), y == 8, nu=0.05)
    expected = solve(problem, "native")
    monkeypatch.setattr("pnsvm.methods.admm.method.estimate_polishing_cost", lambda *_: 1e9)
    actual = solve(problem, "native", tol=1e-8)
    stages = [(stage.method, stage.ended) for stage in actual.stages]
    assert stages == [("descent", "stalled"), ("interior-point", "solved")]
    assert actual.margin == pytest.approx(expected.margin, rel=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, bool])
def test_mostly_zero_array_is_compressed_exactly(dtype, order):
    X = sp.random_array((500, 300), density=0.03, rng=0).toarray(order).astype(dtype)
    compressed = compress_if_mostly_zero(X)
    assert compressed.has_canonical_format
    assert np.array_equal(compressed.toarray(), X)
    dense = X + np.ones_like(X)
    assert compress_if_mostly_zero(dense) is dense
