"""The multiclass schemes, the default tolerance, and threads."""

import json
import math
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from sklearn.datasets import load_iris, make_blobs
from sklearn.svm import SVC, LinearSVC, NuSVC

import pnsvm
from pnsvm import NuSVMClassifier
from pnsvm.io.generated import generate


def create_blobs(class_count, column_count, class_size=20, cluster_std=4.0):
    return make_blobs(
        class_count * class_size, column_count, centers=class_count, cluster_std=cluster_std, random_state=0
    )


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("column_count", "method"), [(8, "augmented Lagrangian"), (60, "coordinate descent")])
def test_one_vs_rest_is_the_c_svm_with_one_c(column_count, method, intercept, is_sparse):
    X, y = create_blobs(4, column_count, 400, cluster_std=math.sqrt(2 * column_count))
    classifier = NuSVMClassifier(multi_class="ovr", fit_intercept=intercept, tol=1e-7)
    classifier.fit(sp.csr_array(X) if is_sparse else X, y)
    assert {(stage.method, stage.ended) for stages in classifier.stages_ for stage in stages} == {(method, "solved")}
    C = 1.5 / (X.var(axis=0) if intercept else (X**2).mean(axis=0)).sum()
    for index, coef in enumerate(classifier.coef_):
        expected = SVC(kernel="linear") if intercept else LinearSVC(loss="hinge", fit_intercept=False, max_iter=10**6)
        expected.set_params(C=C, tol=1e-6).fit(X, y == index)
        assert np.allclose(coef, expected.coef_[0], atol=2e-3 * np.abs(coef).max())
        assert classifier.intercept_[index] == pytest.approx(np.ravel(expected.intercept_)[0], abs=0.02)
        result = pnsvm.solve(pnsvm.Problem(X, y == index, 2, classifier.nu_[index], intercept), "native")
        assert classifier.margin_[index] == pytest.approx(result.margin, rel=2e-6)


@pytest.mark.parametrize(("p", "backend"), [*((p, "auto") for p in PS), (2, "cvxopt")])
def test_one_vs_rest_at_every_p(p, backend):
    X, y = create_blobs(5, 10)
    fitted = NuSVMClassifier(p, backend=backend, multi_class="ovr").fit(X, y)
    assert (fitted.multi_class_, fitted.coef_.shape) == ("ovr", (5, 10))
    assert np.allclose(fitted.decision_function(X), X @ fitted.coef_.T + fitted.intercept_)
    assert fitted.score(X, y) > 0.9
    assert {plane.backend for plane in fitted.planes_} == {backend.replace("auto", "native")}
    expected = pnsvm.solve(pnsvm.Problem(X, y == 3, p, fitted.nu_[3]), "by-p").margin
    assert fitted.margin_[3] == pytest.approx(expected, rel=1e-5)


def test_one_vs_rest_uses_a_given_nu():
    X, y = create_blobs(3, 5)
    fitted = NuSVMClassifier(nu=0.41, multi_class="ovr").fit(X, y)
    assert np.allclose(fitted.coef_[1], NuSVC(kernel="linear", nu=0.41, tol=1e-9).fit(X, y == 1).coef_[0], atol=1e-4)
    with pytest.raises(pnsvm.InputError, match=r"Classes 0 and the rest: nu=0\.9 is too large"):
        NuSVMClassifier(nu=0.9, multi_class="ovr").fit(X, y)


def test_a_class_between_two_others_still_gets_a_direction():
    X, y = (
        np.r_[np.linspace(-9, -3, 40), np.linspace(-0.5, 1.5, 10), np.linspace(3, 9, 40)],
        np.repeat([0, 1, 2], [40, 10, 40]),
    )
    fitted = NuSVMClassifier(multi_class="ovr").fit(X[:, None], y)
    assert fitted.predict([[-8], [0.5], [8]]).tolist() == [0, 1, 2]
    assert (fitted.selection_.balanced_count, fitted.selection_.rescaled) == (1, True)
    assert (fitted.gap_ <= 1e-3).all()


@pytest.mark.parametrize(
    ("class_count", "column_count", "parameters", "expected"),
    [
        (2, 300, {"multi_class": "ovr"}, "ovo"),
        (5, 4, {}, "ovo"),
        (5, 300, {}, "ovr"),
        (31, 3, {}, "ovo"),
        (5, 300, {"nu": 0.3}, "ovo"),
        (5, 300, {"nu": "hard"}, "ovo"),
    ],
)
def test_first_scheme(class_count, column_count, parameters, expected):
    with warnings.catch_warnings(action="error"):  # scikit-learn warns about a short list of many classes
        X, y = create_blobs(class_count, column_count, cluster_std=1)
        assert NuSVMClassifier(**parameters).fit(X, y.astype(str).astype(object)).multi_class_ == expected


def test_a_thousand_classes():
    y = np.arange(3000) % 1000
    X = sp.csr_array((np.ones(6000), np.c_[y, 1000 + np.arange(3000) % 7].ravel(), np.arange(0, 6001, 2)))
    assert NuSVMClassifier().fit(X, y).score(X, y) == 1
    with pytest.raises(pnsvm.InputError, match='multi_class="ovr"'):
        NuSVMClassifier(multi_class="ovo").fit(X, y)


@pytest.mark.parametrize(("multi_class", "p"), [("ovr", 2), ("ovo", 2), ("ovo", 1)])
def test_result_is_independent_of_n_jobs(multi_class, p):
    X, y = create_blobs(8, 40)
    one, two = (NuSVMClassifier(p, multi_class=multi_class, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert np.allclose(one.coef_, two.coef_, rtol=0, atol=1e-9)


def test_support_indexes_the_original_rows():
    X, y = create_blobs(3, 5)
    is_kept = np.arange(60) % 4 > 0
    for multi_class in ("ovo", "ovr"):
        weighted, deleted = (NuSVMClassifier(multi_class=multi_class) for _ in range(2))
        assert np.array_equal(
            weighted.fit(X, y, is_kept).support_, np.flatnonzero(is_kept)[deleted.fit(X[is_kept], y[is_kept]).support_]
        )


def test_default_and_given_tolerance():
    small, large = load_iris(return_X_y=True), generate(600, 500)
    assert NuSVMClassifier().fit(*small).gap_.max() <= 1e-9
    assert NuSVMClassifier().fit(*large).gap_.max() <= 1e-3
    assert NuSVMClassifier(tol=1e-8).fit(*large).gap_.max() <= 1e-8


def test_predicting_takes_no_memory_for_rows_times_pairs():
    X, y = create_blobs(25, 3, cluster_std=0.1)
    fitted = NuSVMClassifier(multi_class="ovo").fit(X, y)
    rows = np.tile(X, (80, 1))
    tracemalloc.start()
    predicted = fitted.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * len(rows) * len(fitted.coef_)
    assert np.array_equal(predicted, np.tile(fitted.predict(X), 80))


def test_sparse_prediction_holds_only_a_block_of_scores():
    y = np.arange(40_000) % 400
    X = sp.csr_array((np.ones(len(y)), y, np.arange(len(y) + 1)))
    fitted = NuSVMClassifier().fit(X[:800], y[:800])
    tracemalloc.start()
    predicted = fitted.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 8 * len(y) * 400
    assert np.array_equal(predicted, y)


def test_a_wide_model_is_saved_compactly_and_exactly(tmp_path):
    X, y = create_blobs(3, 2000)
    fitted = NuSVMClassifier(p=math.inf).fit(X, y)
    pnsvm.save_model(fitted, tmp_path / "model")
    loaded = pnsvm.load_model(tmp_path / "model")
    assert loaded.multi_class == "ovr"
    assert np.array_equal(loaded.decision_function(X), fitted.decision_function(X))
    assert len(json.dumps(json.loads((tmp_path / "model").read_text())["planes"])) < fitted.coef_.size


def test_fit_summarizes_many_hyperplanes(cli):
    X, y = create_blobs(20, 3, cluster_std=0.1)
    np.savetxt("data.csv", np.c_[X, y], delimiter=",", fmt="%g")
    for scheme, count in (("ovo", 190), ("ovr", 20)):
        output = cli("fit", "data.csv", "-o", "model", "--multi-class", scheme)[1]
        assert f"{count} hyperplanes" in output
        assert len(output.splitlines()) < 25
        assert (
            json.loads(cli("fit", "data.csv", "-o", "model", "--multi-class", scheme, "--json")[1])["multi_class"]
            == scheme
        )


def test_long_work_shows_progress_on_a_terminal(capsys, monkeypatch):
    X, y = create_blobs(4, 300)
    frame = pytest.importorskip("pandas").DataFrame(X).assign(label=y)
    monkeypatch.setattr("pnsvm.estimators.parallel.PROGRESS_DELAY_SECONDS", 0)
    pnsvm.fit_model(frame, multi_class="ovo", progress=True)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    pnsvm.fit_model(frame, multi_class="ovo", progress=True)
    assert "0/6" in capsys.readouterr().err


def test_c_svm_on_mixed_units_falls_back_to_the_augmented_lagrangian_method():
    rng = np.random.default_rng(0)
    standardized = rng.normal(size=(900, 140))
    y = (standardized[:, :3] + rng.gumbel(size=(900, 3))).argmax(axis=1)
    X = standardized * 10 ** rng.uniform(-1, 2, 140)
    classifier = NuSVMClassifier(C=0.01, multi_class="ovr").fit(X, y)
    for stages in classifier.stages_:
        assert [stage.method for stage in stages] == ["coordinate descent", "augmented Lagrangian"]
    assert (classifier.gap_ <= 1e-3).all()
