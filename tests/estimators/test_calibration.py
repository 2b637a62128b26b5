"""Probabilities, scoring, paths and `pnsvm show`."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import PS, ROOT
from scipy.special import softmax
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import NuSVC

import pnsvm
from pnsvm import NuSVMClassifier, NuSVMClassifierCV
from pnsvm.estimators.probabilities import Calibration
from pnsvm.io.generated import generate

pytestmark = pytest.mark.filterwarnings("ignore:Classes")


def create_gaussian_classes(means, rows, priors=None):
    """Rows, labels, and the true probabilities, which are a softmax of linear scores."""
    rng, means = np.random.default_rng(0), np.array(means, dtype=float)
    priors = np.full(len(means), 1 / len(means)) if priors is None else np.array(priors)
    y = rng.choice(len(means), rows, p=priors)
    X = means[y] + rng.normal(size=(rows, means.shape[1]))
    return X, y, softmax(X @ means.T - (means**2).sum(axis=1) / 2 + np.log(priors), axis=1)


@pytest.mark.parametrize(
    ("means", "priors", "settings"),
    [
        ([[0, 0], [1.5, 1]], None, {}),
        ([[0, 0], [1, 0.5]], [0.94, 0.06], {}),
        ([[0, 0], [1, 0.5]], [0.9, 0.1], {"class_weight": "balanced", "p": math.inf}),
        (2 * np.eye(4), None, {"multi_class": "ovo"}),
        (2 * np.eye(4), None, {"multi_class": "ovr"}),
    ],
)
def test_probabilities_are_near_the_true_ones(means, priors, settings):
    X, y, expected = create_gaussian_classes(means, 4000, priors)
    actual = NuSVMClassifier(probability=True, **settings).fit(X, y).predict_proba(X)
    assert np.allclose(actual.sum(axis=1), 1)
    assert np.abs(actual - expected).mean() < 0.02


def test_softmax_is_fitted_to_overconfident_and_biased_scores():
    X, y, expected = create_gaussian_classes(np.eye(3), 6000, [0.7, 0.2, 0.1])
    classifier = NuSVMClassifier(C=1e-3, multi_class="ovr", class_weight="balanced", probability=True).fit(X, y)
    assert np.abs(classifier.predict_proba(X) - expected).mean() < 0.02
    assert np.abs(softmax(classifier.decision_function(X), axis=1) - expected).mean() > 0.1


@pytest.mark.parametrize("seed", range(12))
def test_probabilities_never_fall_as_the_score_rises(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 3))
    classifier = NuSVMClassifier(probability=True).fit(X, rng.random(60) < 0.3)
    order = classifier.decision_function(X).argsort()
    probabilities = classifier.predict_proba(X)[order, 1]
    assert (np.diff(probabilities) >= 0).all()  # the rows on a margin tie
    assert probabilities[-1] > probabilities[0]


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_one_outlying_row_does_not_flatten_probabilities(class_count, multi_class):
    X, y, expected = create_gaussian_classes(2 * np.eye(class_count), 3000)
    corrupted = X.copy()
    corrupted[np.flatnonzero(y == 0)[0], 0] = -300
    classifier = NuSVMClassifier(multi_class=multi_class, probability=True).fit(corrupted, y)
    assert np.abs(classifier.predict_proba(X) - expected).mean() < 0.05


def test_consistent_pairwise_odds_give_back_their_probabilities():
    probabilities = np.array([0.1, 0.2, 0.3, 0.4])
    negative, positive = np.triu_indices(4, 1)
    logits = np.log(probabilities[positive] / probabilities[negative])[None]
    assert Calibration(np.ones(6), np.zeros(6)).compute_probabilities(logits, 4, is_pairwise=True)[0] == pytest.approx(
        probabilities
    )


def test_probabilities_are_only_offered_when_asked_for_and_survive_tiny_classes():
    assert not hasattr(NuSVMClassifier(), "predict_proba")
    X, y = [[0], [1], [2], [8], [9], [20]], list("aaabbc")
    assert NuSVMClassifier(probability=True).fit(X, y).predict_proba([[0], [9]]).argmax(axis=1).tolist() == [0, 1]


def test_a_threshold_can_flag_the_earlier_class_and_be_evaluated(cli):
    X, y, _ = create_gaussian_classes([[0, 0], [0.8, 0.3]], 1000, [0.1, 0.9])
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(fate=np.where(y, "stayed", "churned"))
    frame.to_csv("a.csv", index=False)
    frame.rename(columns={"fate": "outcome"}).to_csv("b.csv", index=False)
    cli("fit", "a.csv", "-o", "model", "--probability")
    flagged = pnsvm.load_model("model").predict_proba("a.csv")[:, 0] >= 0.2
    threshold = "--threshold", 0.2, "--positive", "churned"
    assert np.array_equal(np.array(cli("predict", "model", "a.csv", *threshold)[1].split()) == "churned", flagged)
    assert "for 'churned'" in cli("predict", "model", "a.csv", "--threshold", 0.2)[2]
    assert "'fate'" in cli("evaluate", "model", "b.csv")[2]
    actual = json.loads(cli("evaluate", "model", "b.csv", "--json", "--label", "outcome", *threshold)[1])
    assert actual["recall"][0] == pytest.approx(flagged[y == 0].mean())


@pytest.mark.parametrize("scoring", ["f1", "recall", "average_precision"])
def test_a_one_sided_scorer_measures_the_rarer_of_two_names(scoring):
    X, y, _ = create_gaussian_classes([[0, 0], [2, 1]], 300, [0.8, 0.2])
    search = NuSVMClassifierCV([2], [0.35], list(StratifiedKFold(3).split(X, y)), scoring=scoring)
    expected = GridSearchCV(NuSVC(kernel="linear", tol=1e-6), {"nu": [0.35]}, scoring=scoring, cv=3).fit(X, y)
    for names in (["no", "yes"], ["stayed", "churned"]):
        assert search.fit(X, np.array(names)[y]).best_score_ == pytest.approx(expected.best_score_, abs=0.02)


def test_show_keeps_a_weight_that_is_small_only_for_its_units(cli):
    X, _ = generate(300, 30)
    pd.DataFrame(X).add_prefix("x").assign(x0=1e6 * X[:, 0], y=X[:, 0] > 0).to_csv("a.csv", index=False)
    cli("fit", "a.csv", "-o", "model")
    assert "x0 " in cli("show", "model")[1]


def test_a_rare_class_gets_a_risk_score_from_the_commands(cli):
    X, y, expected = create_gaussian_classes([[0, 0], [0.8, 0.3]], 2000, [0.94, 0.06])
    Path("churn.csv").write_text(
        "a,b,left\n" + "".join(f"{a},{b},{('no', 'yes')[k]}\n" for (a, b), k in zip(X, y, strict=True))
    )
    cli("fit", "churn.csv", "-o", "plain")
    assert "--probability" in cli("predict", "plain", "churn.csv", "--probabilities")[2]
    cli("fit", "churn.csv", "-o", "model", "--probability")
    lines = cli("predict", "model", "churn.csv", "--probabilities", "--threshold", 0.1)[1].splitlines()
    labels, _, probabilities = np.array([line.split("\t") for line in lines]).T
    probabilities = probabilities.astype(float)
    assert np.array_equal(labels == "yes", probabilities >= 0.1)
    assert np.abs(probabilities - expected[:, 1]).mean() < 0.01
    actual = json.loads(cli("evaluate", "model", "churn.csv", "--json")[1])
    assert actual["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, probabilities))
    assert actual["log_loss"] == pytest.approx(metrics.log_loss(y, probabilities))


def test_fit_says_when_a_class_is_never_predicted(cli):
    Path("data.csv").write_text("x,kind\n" + "".join(f"{x},common\n" for x in range(40)) + "15,rare\n30,rare\n")
    errors = cli("fit", "data.csv", "-o", "model")[2]
    assert "predicts rare for no training row. Add --balanced" in errors


def test_the_measures_match_scikit_learns(tmp_path):
    X, y, _ = create_gaussian_classes(np.eye(3), 300)
    np.savetxt(tmp_path / "data.csv", np.c_[X, y], delimiter=",", fmt="%g")
    model = pnsvm.fit_model(tmp_path / "data.csv", probability=True)
    actual, probabilities = model.evaluate(tmp_path / "data.csv"), model.predict_proba(tmp_path / "data.csv")
    expected = metrics.precision_recall_fscore_support(y, model.predict(tmp_path / "data.csv"), average=None)
    assert np.allclose([actual.precision, actual.recall, actual.f1], expected[:3])
    assert actual.roc_auc == pytest.approx(metrics.roc_auc_score(y, probabilities, multi_class="ovr"))


@pytest.mark.parametrize("scoring", ["roc_auc", "f1_macro"])
def test_scoring_agrees_with_a_grid_search(data, scoring):
    folds, nus = StratifiedKFold(3), [0.81, 0.51]
    search = NuSVMClassifierCV(ps=[2], nus=nus, cv=folds, scoring=scoring).fit(*data)
    grid = GridSearchCV(NuSVC(kernel="linear", tol=1e-9), {"nu": nus}, cv=folds, scoring=scoring).fit(*data)
    for key in ("split1_test_score", "mean_test_score", "rank_test_score", "param_nu"):
        assert search.cv_results_[key] == pytest.approx(np.array(grid.cv_results_[key], dtype=float), abs=1e-6)
    assert search.best_params_ == {"p": 2, **grid.best_params_}


def test_scoring_by_probabilities_and_by_an_unknown_name(data):
    search = NuSVMClassifierCV(ps=[2], nus=3, cv=2, scoring="neg_log_loss").fit(*data)
    assert -math.log(2) < search.best_score_ < 0
    assert np.all(np.diff(search.cv_results_["param_nu"]) < 0)
    with pytest.raises(pnsvm.InputError, match="no scoring 'auc'"):
        NuSVMClassifierCV(scoring="auc").fit(*data)


@pytest.mark.parametrize("p", PS)
def test_a_path_agrees_with_separate_solves(data, p):
    path = pnsvm.nu_path(*data, p, nus=4)
    assert np.all(np.diff([result.nu for result in path]) < 0)
    for result in path:
        assert result.margin == pytest.approx(pnsvm.solve(pnsvm.Problem(*data, p, result.nu)).margin, rel=2e-6)
    assert len(pnsvm.plot_path(path).axes) == 3


@pytest.mark.parametrize("p", PS)
def test_descent_uses_a_start(p):
    X, y = generate(300, 700)
    problem = pnsvm.Problem(sp.csr_array(X * (X > 2)), y, p, 0.5)
    near = pnsvm.solve(problem.replace(nu=0.5001), "native")
    cold, warm = (
        pnsvm.solve(problem, "native", 1e-3, options={"method": "descent"}, start=start) for start in (None, near)
    )
    assert warm.iterations < 0.7 * cold.iterations


def test_show_gives_weights_in_the_datas_own_units(cli):
    # The score is 2 (size / 2 - 1) - [blue] + [red] + 0.5.
    (plane,) = json.loads(cli("show", ROOT / "tests/fixtures/model-v1.json", "--json")[1])["planes"]
    assert (plane["weights"]["size"], sorted(plane["weights"].values()), plane["intercept"]) == (1, [-1, 1, 1], -1.5)
    assert "+ favours yes" in cli("show", ROOT / "tests/fixtures/model-v1.json")[1]


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_file_is_not_taken_for_data(cli, version):
    status, _, errors = cli("export", ROOT / f"tests/fixtures/model-v{version}.json", "-o", "model.lp")
    assert (status, "pnsvm show" in errors) == (2, True)
