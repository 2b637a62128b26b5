"""Kernel machines against LIBSVM, through the estimators, `solve`, model files and the commands."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import pnsvm

KERNELS = [{"kernel": "rbf"}, {"kernel": "poly", "coef0": 1.0, "gamma": 0.1}, {"kernel": "precomputed"}]


def generate_data(row_count=201, class_count=2, kernel="rbf", **_):
    X, y = make_classification(row_count, 6, n_informative=4, n_classes=class_count, flip_y=0.05, random_state=0)
    return (rbf_kernel(X) if kernel == "precomputed" else X), y


def list_methods(estimator):
    return {(stage.method, stage.ended) for stages in estimator.stages_ for stage in stages}


@parametrize_with_checks(
    [pnsvm.NuSVMClassifier(kernel="rbf"), pnsvm.NuSVMRegressor(kernel="rbf"), pnsvm.OneClassNuSVM()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strength", [{"nu": 0.41}, {"C": 2.0}])
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("parameters", KERNELS)
def test_classifier_matches_libsvm(parameters, class_count, strength):
    X, y = generate_data(class_count=class_count, **parameters)
    peer = (svm.NuSVC if "nu" in strength else svm.SVC)(**parameters, **strength, tol=1e-8).fit(X, y)
    classifier = pnsvm.NuSVMClassifier(**parameters, **strength, tol=1e-8).fit(X, y)
    assert classifier.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-3)
    classifier.set_params(tol=1e-4).fit(X, y)  # near the precision limit, a fallback may be needed
    assert list_methods(classifier) == {("SMO" if class_count == 2 else "batched SMO", "solved")}


@pytest.mark.parametrize("cache_size", [512, 0.3])
@pytest.mark.parametrize("to_array", [np.asarray, lambda X: sp.csr_array(np.pad(X, [(0, 0), (0, 400)]))])
def test_working_sets_match_libsvm_at_any_cache_size(to_array, cache_size):
    X, y = generate_data(2_601)
    expected = svm.NuSVC(nu=0.3, gamma=0.1, tol=1e-5).fit(X, y).decision_function(X)
    classifier = pnsvm.NuSVMClassifier(nu=0.3, kernel="rbf", gamma=0.1, cache_size=cache_size, tol=1e-4)
    assert classifier.fit(to_array(X), y).decision_function(to_array(X)) == pytest.approx(expected, abs=0.03)
    assert list_methods(classifier) == {("SMO", "solved")}


@pytest.mark.parametrize("parameters", KERNELS)
def test_regressor_and_one_class_match_libsvm(parameters):
    X, _ = generate_data(**parameters)
    y = np.sin(generate_data()[0][:, 0]) + 3
    expected = svm.NuSVR(nu=0.41, C=2, tol=1e-8, **parameters).fit(X, y).predict(X)
    assert pnsvm.NuSVMRegressor(nu=0.41, C=2, tol=1e-8, **parameters).fit(X, y).predict(X) == pytest.approx(
        expected, abs=1e-3
    )
    peer = svm.OneClassSVM(nu=0.21, tol=1e-8, **parameters).fit(X)
    detector = pnsvm.OneClassNuSVM(0.21, tol=1e-8, **parameters).fit(X)
    assert detector.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-3)
    assert detector.score_samples(X) == pytest.approx(peer.score_samples(X), abs=1e-3)


def test_one_class_flags_nu_of_the_rows():
    X, _ = generate_data(1_000)
    assert np.mean(pnsvm.OneClassNuSVM(0.05).fit_predict(X) == -1) == pytest.approx(0.05, abs=0.003)


@pytest.mark.parametrize("strength", [{"nu": 0.5}, {"C": 0.5}])
def test_without_an_intercept_a_linear_gram_matrix_gives_the_linear_model(strength):
    X, y = generate_data()
    strength = {name: 1.6 * value for name, value in strength.items()} | {"fit_intercept": False, "tol": 1e-7}
    expected = pnsvm.NuSVMClassifier(**strength).fit(X, y).decision_function(X)
    classifier = pnsvm.NuSVMClassifier(kernel="precomputed", **strength).fit(X @ X.T, y)
    assert classifier.decision_function(X @ X.T) == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("backend", ["cvxopt", "nlp"])
def test_general_backends_solve_kernel_problems(backend):
    problem = pnsvm.Problem(*generate_data(41), nu=0.4, kernel="rbf")
    result, expected = pnsvm.solve(problem, backend), pnsvm.solve(problem)
    assert (result.backend, expected.backend) == (backend, "native")
    assert result.distance(problem.X) == pytest.approx(expected.distance(problem.X), abs=1e-4)


def test_weights_equal_repeated_rows():
    X, y = generate_data(class_count=3)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = pnsvm.NuSVMClassifier(kernel="rbf", tol=1e-8).fit(X, y, counts)
    repeated = pnsvm.NuSVMClassifier(kernel="rbf", tol=1e-8).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.gamma_ == pytest.approx(repeated.gamma_)
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-3)


def test_automatic_nu_suits_a_rare_class():
    X, y = make_blobs([980, 20], centers=[[0, 0], [3, 0]], random_state=0)
    assert roc_auc_score(y, pnsvm.NuSVMClassifier(kernel="rbf").fit(X, y).decision_function(X)) > 0.9


def test_model_selection_raises_c_where_that_is_clearly_better():
    X = np.random.default_rng(0).uniform(size=(1_200, 2))
    y = np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 1]) > 0
    classifier = pnsvm.NuSVMClassifier(kernel="rbf").fit(X[:800], y[:800])
    assert classifier.score(X[800:], y[800:]) > svm.SVC().fit(X[:800], y[:800]).score(X[800:], y[800:]) + 0.05


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_probabilities_one_vs_rest_and_cross_validation(kernel):
    X, y = make_blobs(120, centers=3, random_state=2)
    X = rbf_kernel(X, gamma=0.1) if kernel == "precomputed" else X
    classifier = pnsvm.NuSVMClassifier(kernel=kernel, multi_class="ovr", probability=True).fit(X, y)
    assert np.mean(classifier.predict_proba(X).argmax(axis=1) == y) > 0.9
    assert pnsvm.NuSVMClassifierCV(nus=2, cv=2, kernel=kernel).fit(X, y).best_score_ > 0.9
    assert cross_val_score(pnsvm.NuSVMClassifier(kernel=kernel), X, y, cv=2).mean() > 0.9


def test_nu_without_a_margin_and_time_limit_are_errors():
    X, y = make_moons(100, noise=0.4, random_state=0)
    with pytest.raises(pnsvm.ZeroMarginError, match="nu <= 1"):
        pnsvm.NuSVMClassifier(nu=0.02, kernel="rbf", gamma=0.05).fit(X, y)
    with pytest.raises(pnsvm.NotCertifiedError, match="time limit") as error:
        pnsvm.NuSVMClassifier(kernel="rbf", time_limit=1e-9).fit(X, y)
    assert error.value.result.margin == 0 < error.value.result.upper_bound


@pytest.mark.parametrize(
    ("parameters", "transform", "message"),
    [
        ({"kernel": "rbf", "p": 1}, np.asarray, "Nystroem"),
        ({"kernel": "poly", "coef0": -1}, np.asarray, "not positive semidefinite"),
        ({"kernel": "sigmoid"}, np.asarray, "must be one of"),
        ({"kernel": "rbf", "gamma": -1}, np.asarray, "positive number"),
        ({"kernel": "precomputed"}, np.asarray, "square"),
        ({"kernel": "precomputed"}, sigmoid_kernel, "negative eigenvalue"),
        ({"kernel": "precomputed"}, lambda X: np.triu(rbf_kernel(X)), "not symmetric"),
    ],
)
def test_invalid_kernels_are_refused(parameters, transform, message):
    X, y = generate_data()
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.NuSVMClassifier(**parameters).fit(transform(X), y)


def test_curvature_check_covers_all_rows_and_allows_float32():
    X, y = generate_data(1_200)
    K = rbf_kernel(X.astype(np.float32), gamma=0.02)
    assert pnsvm.NuSVMClassifier(kernel="precomputed", C=1).fit(K, y).score(K, y) > 0.7
    K[1, 3] = K[3, 1] = 5
    with pytest.raises(pnsvm.InputError, match="negative eigenvalue"):
        pnsvm.NuSVMClassifier(kernel="precomputed").fit(K, y)


@pytest.mark.parametrize("to_array", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("estimator_class", [pnsvm.NuSVMClassifier, pnsvm.NuSVMRegressor, pnsvm.OneClassNuSVM])
def test_saved_and_pickled_estimators_predict_the_same(estimator_class, to_array, tmp_path):
    X, y = make_blobs(130, centers=13, random_state=0)  # 78 pairs, whose coefficients are sparse
    estimator = estimator_class(kernel="rbf").fit(to_array(X), y)
    pnsvm.save_model(estimator, tmp_path / "model")
    assert pnsvm.load_model(tmp_path / "model").predict(X) == pytest.approx(estimator.predict(X))
    assert pickle.loads(pickle.dumps(estimator)).predict(X) == pytest.approx(estimator.predict(X))
    record = json.loads((tmp_path / "model").read_text())
    record["kernel"]["rows"].pop()
    (tmp_path / "model").write_text(json.dumps(record))
    with pytest.raises(pnsvm.InputError, match="damaged"):
        pnsvm.load_model(tmp_path / "model")


def test_commands_fit_every_task_with_a_kernel(cli):
    X, y = make_moons(200, noise=0.1, random_state=0)
    frame = pd.DataFrame({"a": 1_000 * X[:, 0] + 5_000, "b": X[:, 1], "y": y})
    frame.to_csv("data.csv", index=False)
    assert "Kernel: rbf" in cli("fit", "data.csv", "-o", "model", "--kernel", "rbf")[1]
    assert json.loads(cli("evaluate", "model", "data.csv", "--json")[1])["accuracy"] > 0.98
    assert json.loads(cli("show", "model", "--json")[1])["gamma"] == pytest.approx(0.5)
    assert cli("fit", "data.csv", "-o", "model", "--kernel", "rbf", "--task", "regression")[0] == 0
    assert json.loads(cli("evaluate", "model", "data.csv", "--json")[1])["r2"] > 0.9
    assert "Outliers: 10.00%" in cli("fit", "data.csv", "-o", "model", "--task", "one-class", "--ignore", "y")[1]
    frame.loc[0, "b"] = 50
    frame.to_csv("new.csv", index=False)
    assert cli("predict", "model", "new.csv", "--scores")[1].startswith("-1\t-")
    assert "--degree" in cli("fit", "data.csv", "-o", "model", "--kernel", "rbf", "--degree", "2")[2]
    rows = json.loads(
        cli("compare", "data.csv", "--kernel", "poly", "--scale", "auto", "--backend", "native,nlp", "--json")[1]
    )
    assert [row["status"] for row in rows] == ["optimal"] * 2
