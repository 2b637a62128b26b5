"""A default fit is accurate on data that defeats the first candidate, and on data with common defects."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC

import pnsvm
from pnsvm import NuSVMClassifier
from pnsvm.io.generated import generate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def encode_one_hot(codes):
    return sp.csr_matrix(sp.eye(codes.max() + 1, format="csr")[codes])


def score_held_out(classifier, X, y):
    """Fit the even rows, and return the accuracy on the odd ones."""
    return classifier.fit(X[::2], y[::2]).score(X[1::2], y[1::2])


def create_rare_class(seed, row_count=3_000):
    """Return a rare class that depends on one column, beside a comment that is blank or unique."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3))
    comments = np.where(rng.random(row_count) < 0.8, 0, np.arange(row_count))
    return sp.hstack([X, encode_one_hot(comments)], "csr"), X[:, 0] + 0.75 * rng.normal(size=row_count) > 2.2


@pytest.mark.parametrize("p", [2, math.inf])
def test_rare_class_beside_unique_comments_gets_class_weights(p):
    X, y = create_rare_class(0)
    classifier = NuSVMClassifier(p)
    assert score_held_out(classifier, X, y) > 1 - y.mean() - 0.01
    assert roc_auc_score(y[1::2], classifier.decision_function(X[1::2])) > 0.92
    assert classifier.selection_.class_weight_exponent > 0
    assert classifier.gap_ <= 1e-3


def test_weights_equal_repeated_rows_when_candidates_are_validated():
    X, y = create_rare_class(1, 1_200)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    weighted = NuSVMClassifier(tol=1e-8).fit(X, y, 0.1 * counts)
    repeated = NuSVMClassifier(tol=1e-8).fit(X[rows], y[rows])
    assert weighted.selection_ == repeated.selection_
    assert weighted.selection_.candidate_count > 1
    assert np.allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("multi_class", ["auto", "ovr"])
def test_classes_inside_the_others_hull(multi_class):
    X, y = make_blobs(40 * 35, 3, centers=35, cluster_std=0.5, random_state=0)
    X = scale(X)
    accuracy = score_held_out(NuSVMClassifier(multi_class=multi_class), X, y)
    assert accuracy > max(0.93, score_held_out(LinearSVC(), X, y))


def test_ordered_classes_in_many_columns_get_pairs():
    X = np.random.default_rng(0).normal(size=(3_000, 150))
    y = np.digitize(X[:, :5].sum(axis=1), [-2, -0.6, 0.6, 2])
    classifier = NuSVMClassifier()
    assert score_held_out(classifier, X, y) > 0.75
    assert classifier.multi_class_ == "ovo"


def test_redundant_columns_get_a_smaller_nu():
    X = np.random.default_rng(0).uniform(-1, 1, (1_600, 2))
    y = np.sin(5 * X[:, 0]) * np.sin(5 * X[:, 1]) > 0.3
    features = Nystroem(gamma=1.5, n_components=250, random_state=0).fit_transform(X)
    classifier = NuSVMClassifier()
    accuracy = score_held_out(classifier, features, y)
    first_nu = pnsvm.choose_nu(features[::2], y[::2])
    assert classifier.nu_ < first_nu
    assert accuracy > score_held_out(NuSVMClassifier(nu=first_nu), features, y) + 0.01


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("defect", ["stray label", "noise column", "unique ids"])
def test_a_defect_costs_few_points(defect, seed):
    rng = np.random.default_rng(seed)
    class_count = [2, 3, 6, 12][seed]
    y = rng.choice(class_count, 1_200, p=rng.dirichlet(np.full(class_count, 5)))
    X = 1.3 * rng.normal(size=(class_count, 8))[y] + rng.normal(size=(len(y), 8))
    expected = score_held_out(NuSVMClassifier(), X, y)
    if defect == "stray label":
        y[0] = class_count
    elif defect == "noise column":
        X = np.column_stack([X, rng.normal(1e4, 1e3, len(y))])
    else:
        X = sp.hstack([X, sp.eye(len(y))], "csr")
    assert score_held_out(NuSVMClassifier(), X, y) > expected - 0.025


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_rows_with_a_sentinel_are_left_out_and_recorded(convert, cli):
    X, y = generate(2_000, 5)
    expected = score_held_out(NuSVMClassifier(), X, y)
    X[:10:2] = np.where(np.eye(5), -999, X[:10:2])
    classifier = NuSVMClassifier()
    assert score_held_out(classifier, convert(X), y) > expected - 0.01
    assert classifier.selection_.outlier_count == 5
    pnsvm.save_model(classifier, "model")
    assert pnsvm.load_model("model").selection == classifier.selection_
    assert "5 outlying row(s) left out" in cli("show", "model")[1]


def test_fit_command_takes_c(cli, data):
    np.savetxt("data.csv", np.column_stack(data), delimiter=",", fmt="%.17g")
    assert "the default nu" in cli("fit", "data.csv", "-o", "model")[1]
    cli("fit", "data.csv", "-o", "model", "--C", 0.1, "--scale", "none")
    expected = SVC(kernel="linear", C=0.1, tol=1e-6).fit(*data).coef_[0]
    assert np.allclose(pnsvm.load_model("model").planes[0].coef, expected, atol=1e-4)
    assert "--C is an alternative to --nu" in cli("fit", "data.csv", "-o", "model", "--C", 1, "--nu", 0.5)[2]


def test_given_c_is_solved_without_class_weights():
    rng = np.random.default_rng(0)
    y = np.arange(600) < 40
    X = rng.normal(size=(600, 2)) + y[:, None] * [0.8, 0]
    classifier = NuSVMClassifier(C=1.0).fit(X, y)
    assert np.allclose(classifier.decision_function(X), SVC(kernel="linear").fit(X, y).decision_function(X), atol=1e-2)
    assert (classifier.selection_, classifier.coef_.any()) == (None, False)


def test_given_c_means_pairs():
    X, y = load_digits(n_class=4, return_X_y=True)
    assert NuSVMClassifier(C=0.01).fit(X, y).multi_class_ == "ovo"


@pytest.mark.parametrize("parameters", [{"C": 1, "nu": 0.5}, {"C": 1, "p": 3}, {"C": 0}])
def test_invalid_c_is_rejected(parameters, data):
    with pytest.raises(pnsvm.InputError, match="C"):
        NuSVMClassifier(**parameters).fit(*data)


@pytest.mark.parametrize("shape", [(300, 5), (200, 80), (40, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_choose_nu_is_invariant_to_scales_storage_and_repeats(shape, seed):
    X, y = generate(*shape, seed=seed)
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, len(y))
    nu = pnsvm.choose_nu(X, y, sample_weight=counts)
    for other in (
        pnsvm.choose_nu(X, y, sample_weight=counts * 1e-7),
        pnsvm.choose_nu(X.repeat(counts, axis=0), y.repeat(counts)),
        pnsvm.choose_nu(X * 10 ** rng.uniform(-5, 5, shape[1]), y, sample_weight=counts),
        pnsvm.choose_nu(sp.csr_array(X), y, sample_weight=counts),
    ):
        assert other == pytest.approx(nu, rel=1e-7)
    low, high = pnsvm.nu_range(X, y, sample_weight=counts)
    assert low < nu < high


def test_signal_between_correlated_columns_is_kept():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    X = 100 * rng.normal(size=(300, 1)) + 0.1 * rng.normal(size=(300, 20))
    X[:, 0] += y
    assert score_held_out(NuSVMClassifier(), X, y) > 0.97


def create_many_classes(class_count, class_size):
    """Return Gaussian classes in few columns, with training rows and test rows alternating."""
    rng = np.random.default_rng(0)
    y = np.arange(class_count).repeat(2 * class_size)
    return 2 * rng.normal(size=(class_count, 10))[y] + rng.normal(size=(len(y), 10)), y


@pytest.mark.usefixtures("recwarn")  # scikit-learn warns about classes of one row
@pytest.mark.parametrize("class_size", [1, 2, 6])
def test_many_small_classes_are_as_accurate_as_linear_svc(class_size):
    X, y = create_many_classes(220, class_size)
    assert score_held_out(NuSVMClassifier(), X, y) > score_held_out(LinearSVC(), X, y) - 0.02


def test_rescaling_samples_enough_rows_of_each_class(monkeypatch):
    X, y = create_many_classes(60, 16)
    expected = score_held_out(NuSVMClassifier(multi_class="ovr"), X[:, :4], y)
    monkeypatch.setattr("pnsvm.estimators.softmax_fit.MAX_FITTED_SCORES", 60**2)
    classifier = NuSVMClassifier(multi_class="ovr")
    assert score_held_out(classifier, X[:, :4], y) == expected
    assert classifier.selection_.rescaled


def test_weak_signal_in_a_rare_class_is_no_worse_than_the_majority_class():
    deficits = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2_400, 54))
        y = X[:, 0] + rng.logistic(size=len(X)) > 2.4
        deficits.append(1 - y[1::2].mean() - score_held_out(NuSVMClassifier(), X, y))
    assert max(deficits) < 0.015
