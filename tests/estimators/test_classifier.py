import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import precision_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from pnsvm import (
    InputError,
    NotCertifiedError,
    NuSVMClassifier,
    NuSVMClassifierCV,
    ZeroMarginError,
    load_model,
    save_model,
)
from pnsvm.io.generated import generate


@pytest.mark.filterwarnings("ignore:Classes")
@parametrize_with_checks(
    [
        NuSVMClassifier(),
        NuSVMClassifier(multi_class="ovo"),
        NuSVMClassifier(multi_class="ovr"),
        NuSVMClassifierCV(ps=[2], nus=2, cv=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sparse", [False, True])
def test_scores_match_nusvc(data, sparse):
    X, y = data
    classifier = NuSVMClassifier(nu=0.43).fit(sp.csr_matrix(X) if sparse else X, y)
    expected = NuSVC(kernel="linear", nu=0.43, tol=1e-9).fit(X, y)
    assert np.allclose(classifier.decision_function(X), expected.decision_function(X), atol=1e-3)
    assert set(classifier.support_) == set(expected.support_)


def test_many_classes_match_nusvc():
    X, y = load_iris(return_X_y=True)
    classifier, expected = (
        NuSVMClassifier(nu=0.31, n_jobs=2).fit(X, y),
        NuSVC(kernel="linear", nu=0.31, tol=1e-9).fit(X, y),
    )
    assert np.allclose(classifier.decision_function(X), expected.decision_function(X), atol=1e-3)
    assert classifier.nu_.shape == classifier.margin_.shape == classifier.gap_.shape == (3,)


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("no", "yes")])
@pytest.mark.parametrize("step", [1, -1])
def test_positive_scores_mean_the_second_class(labels, step):
    X, y = np.array([[-2.0], [-3], [2], [3]])[::step], np.repeat(labels, 2)[::step]
    model = NuSVMClassifier(nu="hard", p=3).fit(X, y)
    assert np.allclose((X @ model.coef_.T + model.intercept_).ravel(), X.ravel() / 2)
    assert np.allclose(model.distance(X), X.ravel())
    assert model.predict([[9]]) == model.classes_[1] == labels[1]


@pytest.mark.parametrize("nu", [0.2, "auto"])
def test_class_weights_equal_repeated_rows(data, nu):
    (X, y), counts = data, np.where(data[1] > 0, 10, 1)
    weighted = NuSVMClassifier(nu=nu, class_weight={1: 10}).fit(X, y)
    repeated = NuSVMClassifier(nu=nu).fit(X.repeat(counts, 0), y.repeat(counts))
    assert np.allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-2 if nu == 0.2 else 0.1)


def test_a_nu_out_of_range_raises():
    X, y = generate(100, 2, flips=0.2)
    with pytest.raises(InputError, match=r"at most 0\.2"):
        NuSVMClassifier(nu=0.5).fit(X, np.arange(100) < 10)
    with pytest.raises(ZeroMarginError, match="< nu <="):
        NuSVMClassifier(nu=0.05).fit(X, y)


def test_without_any_margin_the_direction_is_still_found():
    rng = np.random.default_rng(0)
    y = np.arange(600) < 40
    X = rng.normal(size=(600, 2)) + y[:, None] * [0.8, 0]
    model = NuSVMClassifier().fit(X, y)
    assert model.selection_.balanced_count == 1
    assert model.coef_[0, 0] > 2 * abs(model.coef_[0, 1])
    assert model.score(X, y) >= 560 / 600


def test_coinciding_means_predict_the_majority():
    with pytest.warns(UserWarning, match="means coincide"):
        model = NuSVMClassifier().fit([[-1], [1], [0], [-2], [2]], list("aaabb"))
    assert model.predict([[5]]) == "a"


def test_pipeline_grid_search_and_calibration():
    X, y = generate(300, 20, teacher="sparse", flips=0, seed=2)
    selector = SelectFromModel(NuSVMClassifier(p=math.inf, nu=0.6))
    pipeline = make_pipeline(StandardScaler(), selector, NuSVMClassifier(backend="native"))
    search = GridSearchCV(pipeline, {"nusvmclassifier__p": [1, 2]}, cv=2).fit(X, y)
    is_kept = search.best_estimator_[1].get_support()
    assert is_kept[:3].all()
    assert is_kept.sum() < 12
    calibrated = pickle.loads(pickle.dumps(CalibratedClassifierCV(NuSVMClassifier(backend="native"), cv=2).fit(X, y)))
    assert (calibrated.predict_proba(X).argmax(axis=1) == (y > 0)).mean() > 0.9


def test_cross_validation_agrees_with_a_grid_search(data):
    folds, nus = StratifiedKFold(3), [0.8, 0.5]
    classifier = NuSVMClassifierCV(ps=[2], nus=[*nus, 0.001], cv=folds).fit(*data)
    grid = GridSearchCV(NuSVC(kernel="linear"), {"nu": nus}, cv=folds).fit(*data)
    assert classifier.cv_results_["mean_test_score"][:2] == pytest.approx(grid.cv_results_["mean_test_score"], abs=0.01)


def test_cross_validation_finds_a_sparse_teacher():
    assert NuSVMClassifierCV(nus=3).fit(*generate(80, 60, teacher="sparse", flips=0)).p_ == math.inf


def test_an_estimator_can_be_saved(data, tmp_path):
    frame = pd.DataFrame(data[0], columns=list("abcdef"))
    estimator = NuSVMClassifier().fit(frame, data[1])
    save_model(estimator, tmp_path / "model")
    assert np.allclose(
        load_model(tmp_path / "model").decision_function(frame[list("fedcba")]),
        estimator.decision_function(frame),
    )


def test_a_failed_refit_leaves_no_model():
    X, y = generate(200, 3)
    classifier = NuSVMClassifier(nu=0.5).fit(X, y)
    with pytest.raises(ZeroMarginError):
        classifier.fit(X, np.arange(200) % 2)
    with pytest.raises(NotFittedError):
        classifier.predict(X)
    with pytest.raises(NotFittedError):
        check_is_fitted(classifier)


def test_default_folds_and_folds_without_weight():
    X, y = generate(150, 3)

    def score(cv, rows=150, weights=None):
        search = NuSVMClassifierCV(ps=[2], nus=2, cv=cv, backend="native")
        return search.fit(X[:rows], y[:rows], weights).best_score_

    assert score(None) == score(5)
    assert score(KFold(3), weights=np.arange(150) < 100) == pytest.approx(score(KFold(2), rows=100), abs=0.02)


@pytest.mark.parametrize("nu", ["auto", 0.5])
def test_a_time_limit_raises_the_documented_error(data, nu):
    with pytest.raises(NotCertifiedError, match="time limit"):
        NuSVMClassifier(nu=nu, time_limit=1e-9).fit(*data)


def test_select_from_model_keeps_every_feature_in_use():
    selector = SelectFromModel(NuSVMClassifier(p=math.inf)).fit(*generate(200, 30))
    assert np.array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)


def test_pickle_holds_the_weights_once():
    classifier = NuSVMClassifier().fit(*generate(20, 20_000))
    assert len(pickle.dumps(classifier)) < 1.2 * classifier.coef_.nbytes


def test_scalar_sample_weight(data):
    assert np.allclose(NuSVMClassifier().fit(*data, sample_weight=3).coef_, NuSVMClassifier().fit(*data).coef_)


def test_cross_validation_scores_without_class_weights():
    X, y = generate(400, 3)
    y = (y > 0) & (np.arange(400) % 4 == 0)
    splits = list(StratifiedKFold(2).split(X, y))
    search = NuSVMClassifierCV([2], [0.9], splits, class_weight="balanced", scoring="precision").fit(X, y)
    expected = []
    for train, test in splits:
        classifier = NuSVMClassifier(nu=0.9, class_weight="balanced").fit(X[train], y[train])
        expected.append(precision_score(y[test], classifier.predict(X[test])))
    assert search.best_score_ == pytest.approx(np.mean(expected), abs=0.02)


@pytest.mark.parametrize("is_mapped", [False, True])
def test_scorer_gets_the_test_rows_and_a_fitted_estimator(data, tmp_path, is_mapped):
    X, y = data
    np.save(tmp_path / "X.npy", X)
    shapes = []

    def score(estimator, X, y):
        shapes.append((X.shape, estimator.coef_.shape))
        return estimator.score(X, y)

    X = np.load(tmp_path / "X.npy", mmap_mode="r" if is_mapped else None)
    NuSVMClassifierCV([2], [0.5], KFold(3), class_weight="balanced", scoring=score).fit(X, y)
    assert shapes == [((40, 6), (1, 6))] * 3
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        NuSVMClassifierCV([2], [0.5], KFold(3), scoring=score).fit(X, y, np.ones(120))


def test_groups_are_routed_to_the_splitter(data):
    groups = np.arange(120) % 7
    search = NuSVMClassifierCV([2], [0.5], GroupKFold(3))
    expected = search.fit(*data, groups=groups).best_score_
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline("passthrough", search).fit(*data, groups=groups)
    assert pipeline[-1].best_score_ == expected


def test_dask_frame_columns_are_checked_by_name(data):
    dd = pytest.importorskip("dask.dataframe")
    X, y = data
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": pd.array((5 * X[:, 2]).round(), dtype="Int64")})
    classifier = NuSVMClassifier(nu=0.7).fit(dd.from_pandas(frame, npartitions=2), y)
    assert classifier.feature_names_in_.tolist() == ["a", "b", "c"]
    assert np.allclose(classifier.coef_, NuSVMClassifier(nu=0.7).fit(frame.astype(float), y).coef_, atol=1e-3)
    with pytest.raises(InputError, match="same order"):
        classifier.predict(dd.from_pandas(frame[["c", "b", "a"]], npartitions=2))
