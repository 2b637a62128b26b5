"""`monotonic_cst` and `constraints` in the estimators, and the same by column in the commands."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint
from sklearn.svm import SVC

import pnsvm


@pytest.fixture
def frame():
    """The positive class, "churned", sorts first. It is likelier with `fee` and in group b, and rarer with `age`."""
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b", "c"], 400)
    frame = pd.DataFrame({"fee": rng.normal(size=400) + (group == "b"), "age": rng.normal(size=400), "group": group})
    frame["calls"] = rng.normal(size=400)
    frame["risk"] = frame.fee - frame.age + frame.calls + 0.5 * rng.normal(size=400)
    frame["outcome"] = np.where(frame.risk > 0.8, "churned", "stayed")
    return frame


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
@pytest.mark.parametrize("estimator_class", [pnsvm.NuSVMClassifier, pnsvm.NuSVMRegressor])
def test_binding_sign_equals_dropping_the_column(frame, estimator_class, p):
    X = frame[["fee", "age", "calls"]]
    is_regressor = estimator_class is pnsvm.NuSVMRegressor
    y = frame.risk if is_regressor else frame.outcome == "churned"
    parameters = {"p": p, "nu": 0.65, "tol": 1e-7} | ({"C": 0.05} if is_regressor else {})
    expected = estimator_class(**parameters).fit(X[["fee", "calls"]], y).coef_.ravel()
    for constraint in ({"monotonic_cst": {"age": 1}}, {"monotonic_cst": [1, 1, 0]}, {"constraints": Bounds(0, np.inf)}):
        coef = estimator_class(**parameters, **constraint).fit(X, y).coef_.ravel()
        assert coef[1] == 0
        assert coef[[0, 2]] == pytest.approx(expected, abs=5e-3)


def test_given_c_with_a_tie_matches_svc_on_the_merged_column(frame):
    X, y = frame[["fee", "calls", "age"]].to_numpy(), frame.outcome
    expected = SVC(kernel="linear", C=0.1, tol=1e-8).fit(np.c_[(X[:, 0] + X[:, 1]) / math.sqrt(2), X[:, 2]], y).coef_[0]
    classifier = pnsvm.NuSVMClassifier(C=0.1, constraints=LinearConstraint([1, -1, 0], 0, 0), tol=1e-8).fit(X, y)
    assert classifier.coef_[0] == pytest.approx([expected[0] / math.sqrt(2)] * 2 + [expected[1]], abs=1e-3)


@pytest.mark.parametrize("column_count", [3, 80])
def test_automatic_fit_is_as_accurate_as_without_the_blocked_column(frame, column_count):
    noise = np.random.default_rng(1).normal(size=(400, column_count - 3))
    X, y = np.c_[frame[["age", "fee", "calls"]], noise], frame.outcome == "churned"
    classifier = pnsvm.NuSVMClassifier(monotonic_cst={0: 1}, probability=True).fit(X, y)
    assert classifier.coef_[0, 0] == 0
    assert classifier.score(X, y) > pnsvm.NuSVMClassifier().fit(X[:, 1:], y).score(X[:, 1:], y) - 0.02


def test_cross_validation_keeps_constraints(frame):
    search = pnsvm.NuSVMClassifierCV([2], 2, 2, monotonic_cst={"age": -1}).fit(frame[["fee", "age"]], frame.outcome)
    assert search.coef_[0, 1] == 0


def test_constraints_that_leave_no_direction_give_a_constant(frame):
    with pytest.warns(UserWarning, match="no direction within the constraints"):
        classifier = pnsvm.NuSVMClassifier(monotonic_cst=[1]).fit(frame[["fee"]], frame.outcome)
    assert set(classifier.predict(frame[["fee"]])) == {"stayed"}
    (weight,) = pnsvm.NuSVMRegressor(monotonic_cst=[-1]).fit(frame[["fee"]], frame.risk).coef_
    assert -1e-9 < weight <= 0


@pytest.mark.parametrize(
    ("parameters", "label", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "group", "two classes"),
        ({"monotonic_cst": [1]}, "outcome", "2 columns"),
        ({"monotonic_cst": [2, 0]}, "outcome", "only -1, 0 and 1"),
        ({"monotonic_cst": {"height": 1}}, "outcome", "no such column"),
        ({"monotonic_cst": [1, 0], "kernel": "rbf"}, "outcome", "Nystroem"),
    ],
)
def test_invalid_parameters_are_refused(frame, parameters, label, message):
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.NuSVMClassifier(**parameters).fit(frame[["fee", "age"]], frame[label])


@pytest.mark.parametrize(("positive", "bound_column"), [([], "age"), (["--positive", "stayed"], "fee")])
def test_directions_refer_to_the_positive_class(cli, frame, positive, bound_column):
    frame.drop(columns="risk").to_csv("data.csv", index=False)
    assert cli("fit", "data.csv", "-o", "model", "--increasing", "FEE,age", *positive)[0] == 0
    assert f"Constraints that bind: {bound_column} (increasing)." in cli("show", "model")[1]
    assert bound_column not in json.loads(cli("show", "model", "--json")[1])["planes"][0]["weights"]


@pytest.mark.parametrize("options", [[], ["--ignore", "group"], ["--task", "regression"]])
def test_parity_equalizes_the_mean_scores(cli, frame, options):
    is_regression = "regression" in options
    frame.drop(columns="outcome" if is_regression else "risk").to_csv("data.csv", index=False)
    assert "group (parity)" in cli("fit", "data.csv", "-o", "model", "--parity", "group", *options)[1]
    model = pnsvm.load_model("model")
    scores = pd.Series(model.predict("data.csv") if is_regression else model.decision_function("data.csv"))
    assert np.ptp(scores.groupby(frame.group).mean()) < 1e-9 * scores.std()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--increasing", "group"], "have no order"),
        (["--increasing", "outcome"], "is not a feature"),
        (["--increasing", "fee", "--decreasing", "fee"], "both --increasing and --decreasing"),
        (["--parity", "fee"], "400 distinct"),
        (["--increasing", "fee", "--label", "group"], "two classes"),
    ],
)
def test_invalid_columns_are_refused(cli, frame, options, message):
    frame.to_csv("data.csv", index=False)
    status, _, error = cli("fit", "data.csv", "-o", "model", *options)
    assert status == 2
    assert message in error


def test_compare_and_export_take_constraints(cli, frame, tmp_path):
    frame.drop(columns="risk").to_csv("data.csv", index=False)
    options = ["data.csv", "--p", "1", "--nu", "0.7", "--increasing", "age", "--parity", "group"]
    rows = json.loads(cli("compare", *options, "--backend", "highs,native", "--cv", "2", "--json")[1])
    expected = pnsvm.fit_model("data.csv", 1, 0.7, "none", increasing="age", parity="group", tol=1e-6).planes[0].margin
    assert [row["margin"] for row in rows] == pytest.approx([expected] * 2, rel=1e-5)
    assert cli("export", *options, "--form", "primal", "-o", "model.lp")[0] == 0
    assert "restriction" in (tmp_path / "model.lp").read_text()
