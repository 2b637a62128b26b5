import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import BACKEND_AND_P, PS, requires_cvxopt
from sklearn.svm import SVC, LinearSVC

import pnsvm
from pnsvm.io.generated import generate


def solve_tightly(X, y, p, backend="native", **settings):
    return pnsvm.solve(pnsvm.Problem(X, y, p, **{"nu": 0.5} | settings), backend, tol=1e-8)


@pytest.mark.parametrize("form", ["dual", "primal"])
@pytest.mark.parametrize(("backend", "p"), [case for case in BACKEND_AND_P if case[0] != "native"])
def test_both_forms_match_a_closed_form(backend, p, form):
    problem = pnsvm.Problem([[0.3, 0.35], [0.1, 0.45]], [1, 1], p, "hard", fit_intercept=False)
    margin = {1: 0.55, math.inf: 0.35}.get(p) or 1 / np.linalg.norm([1, 2], problem.q)
    assert pnsvm.solve(problem, backend, options={"form": form}).margin == pytest.approx(margin, rel=1e-6)


@pytest.mark.parametrize("p", PS)
def test_primal_and_dual_agree(data, p):
    problem = pnsvm.Problem(*data, p)
    primal, dual = (pnsvm.solve(problem, "by-p", options={"form": form}) for form in ("primal", "dual"))
    assert primal.margin == pytest.approx(dual.margin, rel=2e-6)


@pytest.mark.parametrize(("form", "sign"), [("dual", 1), ("primal", -1)])
@pytest.mark.parametrize(("p", "margin"), [(1, 3.5), (math.inf, 2)])
def test_users_can_solve_the_model_with_pyomo(form, sign, p, margin):
    import pyomo.environ as pyo

    model = pnsvm.build_model(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p, "hard"), form)
    pyo.SolverFactory("highs").solve(model)
    assert pyo.value(model.objective) == pytest.approx(sign * margin)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("p", PS)
def test_invariances(p, seed):
    (X, y), rng = generate(60, 5, seed=seed), np.random.default_rng(seed)
    rows, columns, expected = rng.permutation(60), rng.permutation(5), solve_tightly(X, y, p)
    for other, scale, w in [
        (solve_tightly(X[rows], y[rows], p), 1, expected.w),
        (solve_tightly(X[:, columns], y, p), 1, expected.w[columns]),
        (solve_tightly(X * 3e-9, y, p), 3e-9, expected.w),
        (solve_tightly(X + rng.normal(size=5) * 1e4, y, p), 1, expected.w),
        (solve_tightly(X, -y, p), 1, -expected.w),
        (solve_tightly(sp.csr_array(X), y, p), 1, expected.w),
    ]:
        assert other.margin == pytest.approx(scale * expected.margin, rel=1e-7)
        assert p in (1, math.inf) or np.allclose(other.w, w, atol=1e-3)


def test_data_types_give_the_same_model():
    X, y = generate(80, 6)
    X = X > 0
    wide_indices = sp.csr_array(X)
    wide_indices.indices, wide_indices.indptr = (
        a.astype(np.int64) for a in (wide_indices.indices, wide_indices.indptr)
    )
    expected = solve_tightly(X.astype(float), y, 2.0, nu=0.7).w
    for same in (X, X.astype(np.int8), X.astype(np.float32), wide_indices, X.tolist(), np.asfortranarray(X)):
        assert np.allclose(solve_tightly(same, y, 2, nu=0.7).w, expected, atol=1e-6)


def test_rows_of_weight_zero_keep_their_indices(data):
    (X, y), weights = data, np.arange(120) % 3 > 0
    weighted, deleted = solve_tightly(X, y, 2, sample_weight=weights), solve_tightly(X[weights], y[weights], 2)
    assert np.allclose(weighted.alpha[weights], deleted.alpha, atol=1e-6)
    assert not weighted.alpha[~weights].any()
    assert weighted.intercept == pytest.approx(deleted.intercept, abs=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_timestamp_column_moves_only_the_intercept(data, sparse):
    X, y = data
    X, shift = (X * 64).round(), np.array([1.7e9, 0, 0, 0, 0, 0])
    expected, shifted = solve_tightly(X, y, 2), solve_tightly(sp.csr_array(X + shift) if sparse else X + shift, y, 2)
    assert np.allclose(shifted.distance(X + shift), expected.distance(X), atol=1e-3)


@pytest.mark.parametrize("backend", ["highs", "cvxopt", "nlp", "native"])
def test_unused_weights_are_exactly_zero(backend):
    X = np.array([[2, 0.1, 0.3], [3, -0.2, 0.1], [-2, 0.2, -0.1], [-3, 0.1, 0.2]])
    w = pnsvm.solve(pnsvm.Problem(X, [1, 1, 0, 0], math.inf, "hard"), backend).w
    assert w.tolist() == [1, 0, 0]


@pytest.mark.parametrize(("backend", "p"), BACKEND_AND_P)
def test_reduction_preserves_the_margin(backend, p):
    X, y = generate(4000, 4)
    problem = pnsvm.Problem(X, y, p, 0.3, sample_weight=np.arange(4000) % 4)
    reduced = pnsvm.solve(problem, backend, options={"method": "smoothing"} if backend == "native" else None)
    full = pnsvm.solve(problem, "native", reduce=False, options={"method": "interior-point"})
    assert reduced.solved_shape[0] < full.solved_shape[0] == 3000
    assert reduced.margin == pytest.approx(full.margin, rel=2e-6)


@pytest.mark.parametrize("p", PS)
@pytest.mark.parametrize("shape", [(8000, 5), (30, 800)])
def test_at_the_largest_nu_the_margin_is_half_the_distance_between_the_means(shape, p):
    X, y = generate(*shape)
    count = min((y > 0).sum(), (y <= 0).sum())
    positive, negative = X[y > 0][:count], X[y <= 0][:count]
    problem = pnsvm.Problem(np.vstack([positive, negative]), np.repeat([1, 0], count), p, 1.0)
    expected = np.linalg.norm(positive.mean(axis=0) - negative.mean(axis=0), p) / 2
    assert pnsvm.solve(problem, "native").margin == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_row_of_weight_zero_changes_nothing(sparse):
    X, y = generate(5000, 5)
    expected = pnsvm.solve(pnsvm.Problem(X[1:], y[1:], 2, 0.5)).margin
    X[0] = 1e15
    problem = pnsvm.Problem(sp.csr_array(X) if sparse else X, y, 2, 0.5, sample_weight=np.arange(5000) > 0)
    assert pnsvm.solve(problem).margin == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("seed", range(8))
def test_rows_tied_on_a_threshold_stay_in_the_reduced_problem(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (12_000, 2)).astype(float)
    y = rng.random(len(X)) < 0.3 + 0.4 * X[:, 0]
    np.save(tmp_path / "X.npy", X)
    on_disk = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert pnsvm.nu_range(on_disk, y) == pytest.approx(pnsvm.nu_range(X, y), abs=1e-5)
    assert pnsvm.NuSVMClassifier().fit(on_disk, y).score(X, y) == pytest.approx(0.7, abs=0.02)


def test_tall_data_without_a_margin_is_reported_with_its_range():
    X, y = generate(30_000, 10)
    low, _ = pnsvm.nu_range(X, y)
    for p in (1, 2):
        with pytest.raises(pnsvm.ZeroMarginError) as caught:
            pnsvm.solve(pnsvm.Problem(X, y, p, low / 2))
        assert caught.value.low == pytest.approx(low, abs=0.02)
        assert pnsvm.solve(pnsvm.Problem(X, y, p, 1.01 * low)).margin > 0


@requires_cvxopt
def test_auto_follows_the_rule(data):
    picks = [pnsvm.solve(pnsvm.Problem(*data, p)).backend for p in (1, 2, 3, math.inf)]
    assert picks == ["highs", "cvxopt", "nlp", "highs"]
    large = pnsvm.Problem(*generate(3000, 10))
    assert [pnsvm.choose_backend(large, rule).backend for rule in ("auto", "by-p")] == ["native", "cvxopt"]


@requires_cvxopt
def test_auto_falls_back_and_says_so(data, monkeypatch):
    monkeypatch.setattr("pnsvm_cvxopt.solver.solve", lambda *_: 1 / 0)
    result = pnsvm.solve(pnsvm.Problem(*data))
    assert (result.backend, "cvxopt gave no certified answer" in result.reason) == ("native", True)
    assert [(stage.method, stage.ended) for stage in result.stages] == [
        ("cvxopt", "broke down"),
        ("batched interior-point", "solved"),
    ]
    with pytest.raises(pnsvm.BackendError, match=r"cvxopt.*ZeroDivisionError"):
        pnsvm.solve(pnsvm.Problem(*data), "cvxopt")


@pytest.mark.parametrize("backend", ["highs", "cvxopt", "nlp", "native"])
def test_running_out_of_time_leaves_valid_bounds(data, backend):
    problem = pnsvm.Problem(*data, p=1)
    with pytest.raises(pnsvm.NotCertifiedError, match="time limit") as raised:
        pnsvm.solve(problem, backend, time_limit=1e-9)
    assert raised.value.ended is raised.value.result.stages[-1].ended is pnsvm.Stop.OUT_OF_TIME
    assert raised.value.result.margin <= pnsvm.solve(problem).margin <= raised.value.result.upper_bound


@pytest.mark.parametrize("backend", ["highs", "cvxopt", "nlp", "native"])
def test_a_misspelt_option_is_refused(data, backend):
    with pytest.raises(pnsvm.BackendError, match="tolerence"):
        pnsvm.solve(pnsvm.Problem(*data, p=1), backend, options={"tolerence": 1})


def test_a_model_past_the_limit_is_refused():
    huge = pnsvm.Problem(sp.eye_array(2_500_000, format="csr"), np.arange(2_500_000) % 2, math.inf)
    with pytest.raises(pnsvm.BackendError, match="native"):
        pnsvm.solve(huge, "highs")


def test_solves_in_threads(data):
    cases = [(pnsvm.Problem(*data, p), backend) for backend, p in BACKEND_AND_P] * 2
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda case: pnsvm.solve(*case), cases, timeout=100))
    for (problem, _), result in zip(cases, results, strict=True):
        assert result.margin == pytest.approx(pnsvm.solve(problem, "native").margin, rel=2e-6)


@pytest.mark.parametrize("C", [1e-3, 1e-2, 1, 1e2, 1e3])
@pytest.mark.parametrize("flips", [0, 0.1])
def test_c_svm_matches_libsvm(C, flips):
    X, y = generate(101, 4, flips=flips)
    result, expected = (
        pnsvm.solve_c_svm(X, y, C, backend="native"),
        SVC(kernel="linear", C=C, tol=1e-9).fit(X, y),
    )
    assert np.allclose(result.w / result.beta, expected.coef_[0], atol=2e-3 * np.abs(expected.coef_).max())
    assert result.intercept / result.beta == pytest.approx(expected.intercept_[0], rel=2e-3, abs=2e-3)


@pytest.mark.parametrize(("C", "backend"), [(1e-3, "native"), (1, "auto"), (30, "native")])
def test_c_svm_without_intercept_matches_liblinear(data, C, backend):
    result = pnsvm.solve_c_svm(*data, C, fit_intercept=False, backend=backend)
    expected = LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**7).fit(*data).coef_[0]
    assert np.allclose(result.w / result.beta, expected, atol=1e-3 * np.abs(expected).max())


def test_c_svm_by_search_matches_the_direct_solution(data):
    direct, searched = (pnsvm.solve_c_svm(*data, 0.3, backend=backend) for backend in ("native", "nlp"))
    assert [stage.method for stage in direct.stages] == ["batched interior-point"]
    assert np.allclose(direct.w / direct.beta, searched.w / searched.beta, atol=1e-3)


def test_equivalent_c(data):
    result = solve_tightly(*data, 2, nu=0.43)
    expected = SVC(kernel="linear", C=result.equivalent_c, tol=1e-9).fit(*data).coef_[0]
    assert np.allclose(result.w / result.beta, expected, atol=1e-4)


def test_hard_margin_svm():
    result = pnsvm.solve_c_svm([[3, 4], [0, 0]], [1, 0], math.inf, tol=1e-10)  # the error in w is of order √tol
    assert [*result.w / result.beta, result.intercept / result.beta] == pytest.approx([0.24, 0.32, -1], abs=1e-5)


def test_range_search_time_is_reported_separately(monkeypatch):
    X, y = generate(20_000, 5, flips=0.2)
    problem = pnsvm.Problem(X, y, 1, 1.0005 * pnsvm.nu_range(X, y)[0])
    monkeypatch.setattr("pnsvm_native.solver.solve", lambda *_: 1 / 0)
    results = [pnsvm.solve(problem, "highs"), pnsvm.solve(problem.replace(nu=0.9), "highs")]
    assert [result.timings["range"] > 0 for result in results] == [True, False]
    ends = [(stage.method, stage.ended) for stage in results[0].stages]
    assert ends.index(("sample", "no margin suspected")) < ends.index(("range of nu", "handed over"))
    assert {method for method, _ in ends} == {"highs", "sample", "range of nu", "working set"}


def test_core_error_is_not_attributed_to_the_backend(data, monkeypatch):
    monkeypatch.setattr("pnsvm.presolve.pipeline.normalize_scale", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pnsvm.solve(pnsvm.Problem(*data, p=1), "highs")


def test_other_backends_need_no_native_plugin(data, register):
    from pnsvm.backends.registry import get_registry

    del get_registry().backends["native"]
    assert pnsvm.NuSVMClassifier(backend="cvxopt").fit(*data).score(*data) > 0.8
    assert pnsvm.NuSVMClassifier(p=3).fit(*data).score(*data) > 0.8
    with pytest.raises(pnsvm.ZeroMarginError):
        pnsvm.solve(pnsvm.Problem(*data, nu=0.01), "cvxopt")
