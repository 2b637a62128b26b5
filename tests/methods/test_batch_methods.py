"""Each batch method matches LIBSVM without a fallback."""

import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.svm import SVC, LinearSVC, NuSVC
from support.native_solves import compute_reference_margin

from pnsvm import NuSVMClassifier, Problem, solve
from pnsvm.core.batch import ProblemBatch
from pnsvm.io.generated import generate
from pnsvm.methods.coordinate_descent import scalar
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.options import FitSettings

CASES = [
    ((120, 6), "batched interior-point"),
    ((40, 300), "batched interior-point"),
    ((2_000, 12), "augmented Lagrangian"),
    ((250, 400), "coordinate descent"),
]


def get_stage_summary(classifier):
    return {(stage.method, stage.ended) for stages in classifier.stages_ for stage in stages}


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("parameters", [{"nu": 0.617}, {"C": 0.01}])
@pytest.mark.parametrize(("shape", "method"), CASES)
def test_binary_fit_matches_libsvm(shape, method, parameters, is_sparse):
    X, y = generate(*shape)
    X *= np.abs(X) > 0.7
    weights = 1.0 + np.arange(len(y)) % 3 if "C" in parameters else None
    classifier = NuSVMClassifier(tol=1e-9, **parameters).fit(sp.csr_array(X) if is_sparse else X, y, weights)
    assert get_stage_summary(classifier) == {(method, "solved")}
    assert classifier.stages_[0][0].iterations < 100
    expected = (SVC if "C" in parameters else NuSVC)(kernel="linear", tol=1e-6, **parameters).fit(X, y, weights)
    assert np.allclose(classifier.decision_function(X), expected.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("parameters", [{"nu": 0.213}, {"C": 0.3}])
@pytest.mark.parametrize(("class_size", "method"), [(15, "batched interior-point"), (150, "augmented Lagrangian")])
def test_stacked_pairs_of_unequal_size_match_libsvm(class_size, method, parameters):
    X, y = make_blobs([class_size + 3 * k for k in range(5)], 8, cluster_std=4, random_state=0)
    classifier = NuSVMClassifier(tol=1e-9, **parameters).fit(X, y)
    assert get_stage_summary(classifier) == {(method, "solved")}
    expected = (SVC if "C" in parameters else NuSVC)(kernel="linear", tol=1e-6, **parameters).fit(X, y)
    assert np.allclose(classifier.coef_, -expected.coef_, atol=1e-3)
    assert np.allclose(classifier.intercept_, -expected.intercept_, atol=1e-2)
    assert set(classifier.support_) == set(expected.support_)


@pytest.mark.parametrize(("shape", "method"), CASES)
def test_c_svm_without_intercept_matches_liblinear(shape, method):
    X, y = generate(*shape)
    classifier = NuSVMClassifier(C=0.01, fit_intercept=False, tol=1e-9).fit(X, y)
    assert get_stage_summary(classifier) == {(method, "solved")}
    expected = LinearSVC(C=0.01, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6).fit(X, y)
    assert np.allclose(classifier.coef_, expected.coef_, atol=1e-4)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("p", [1, 1.2, 3, 8, math.inf])
def test_augmented_lagrangian_matches_interior_point_at_other_p(p, fit_intercept, is_sparse):
    X, y = generate(1_500, 24)
    X *= (np.abs(X) > 0.7) * np.logspace(0, 0.5 if p == 1 else 2, 24)
    problem = Problem(sp.csr_array(X) if is_sparse else X, y, p, 0.9, fit_intercept, 1.0 + np.arange(len(y)) % 3)
    result = solve(problem, "native")
    assert [(stage.method, stage.ended) for stage in result.stages] == [("augmented Lagrangian", "solved")]
    assert result.margin == compute_reference_margin(problem)


def test_stacked_linear_programs_have_the_zeros_of_highs():
    X, y = make_blobs([150 + 3 * k for k in range(5)], 12, cluster_std=5, random_state=0)
    actual, expected = (
        NuSVMClassifier(math.inf, 0.413, backend=name, tol=1e-8).fit(X, y) for name in ("auto", "highs")
    )
    assert get_stage_summary(actual) == {("augmented Lagrangian", "solved")}
    assert np.allclose(actual.coef_, expected.coef_, atol=1e-5)
    assert np.array_equal(actual.coef_ == 0, expected.coef_ == 0)
    assert (actual.coef_ == 0).mean() > 0.3


def test_coordinate_descent_stops_early_if_zero_weights_are_optimal(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6_000, 200))
    y = np.where(np.arange(len(X)) < 300, 2, X[:, 0] > 0)  # class 2 lies inside the others
    X[y == 2] *= 0.1
    visit_counts = []
    run_epochs = scalar.run_epochs

    def record_visits(*arguments):
        counts = run_epochs(*arguments)
        visit_counts.append(counts[2])
        return counts

    monkeypatch.setattr(scalar, "run_epochs", record_visits)
    problem = Problem(X, y == 2, nu="hard")
    batch = ProblemBatch.from_problem(problem).replace_parameters(2, C=0.01)
    options = replace(FitSettings().create_batch_options(problem, 1e-3), requires_exact_c=False)
    (result,) = solve_batch(batch, options)
    assert not result.w.any()
    assert [stage.method for stage in result.stages] == ["coordinate descent"]
    assert sum(visit_counts) < 0.2 * scalar.MAX_PASSES * len(X)


def test_pairs_of_single_rows_need_no_fallback():
    X = np.random.default_rng(0).normal(size=(4, 3))
    classifier = NuSVMClassifier(multi_class="ovo").fit(X, np.arange(4))
    assert get_stage_summary(classifier) == {("batched interior-point", "solved")}
    assert np.allclose(classifier.margin_, pdist(X) / 2)
