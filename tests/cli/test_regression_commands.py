"""`fit --task regression`, and the other commands on its model."""

import json

import numpy as np
import pytest

import pnsvm

ROWS = [(size, "town" if size % 3 else "city") for size in range(20, 80)]
PRICES = [1000.5 * size + 20_000 * (area == "city") for size, area in ROWS]


def write_prices(path, format_price=str, delimiter=","):
    lines = [
        f"{size}{delimiter}{area}{delimiter}{format_price(price)}"
        for (size, area), price in zip(ROWS, PRICES, strict=True)
    ]
    path.write_text("\n".join([delimiter.join(["size", "area", "price"]), *lines]))
    return path


@pytest.fixture
def model_path(tmp_path):
    pnsvm.save_model(pnsvm.fit_model(write_prices(tmp_path / "prices.csv"), task="regression"), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("format_price", "delimiter"),
    [(str, ","), ('"${:,.2f}"'.format, ","), (lambda price: f"{price:.2f}".replace(".", ","), ";")],
)
def test_commands_recover_exact_linear_target(cli, tmp_path, format_price, delimiter):
    data, model = write_prices(tmp_path / "prices.csv", format_price, delimiter), tmp_path / "model"
    assert "Regression of 'price'" in cli("fit", data, "-o", model, "--task", "regression")[1]
    assert list(map(float, cli("predict", model, data)[1].split())) == pytest.approx(PRICES, rel=1e-6)
    assert json.loads(cli("evaluate", model, data, "--json")[1])["r2"] == pytest.approx(1)
    assert json.loads(cli("show", model, "--json")[1])["weights"]["size"] == pytest.approx(1000.5)


def test_continuous_label_names_the_option(cli, tmp_path):
    assert "--task regression" in cli("fit", write_prices(tmp_path / "prices.csv"), "-o", tmp_path / "model")[2]


def test_evaluation_skips_missing_targets(cli, tmp_path, model_path):
    (tmp_path / "new.csv").write_text("size,area,price\n10,town,10008\n20,town,\n30,town,30010\n")
    errors = json.loads(cli("evaluate", model_path, tmp_path / "new.csv", "--json")[1])
    assert (errors["rows"], errors["mean_absolute_error"]) == pytest.approx((2, 4), abs=1e-2)
    assert errors["root_mean_squared_error"] == pytest.approx(17**0.5, abs=1e-2)


def test_text_target_is_ignored_by_predict_and_rejected_by_evaluate(cli, tmp_path, model_path):
    (tmp_path / "new.csv").write_text("size,area,price\n10,town,to be decided\n")
    assert float(cli("predict", model_path, tmp_path / "new.csv")[1]) == pytest.approx(10_005, rel=1e-6)
    assert "only numbers" in cli("evaluate", model_path, tmp_path / "new.csv")[2]


def test_classifier_options_are_rejected(cli, tmp_path, model_path):
    data = tmp_path / "prices.csv"
    assert "Omit --threshold" in cli("predict", model_path, data, "--threshold", "0")[2]
    assert "--balanced" in cli("fit", data, "-o", model_path, "--task", "regression", "--balanced")[2]


def test_saved_estimator_predicts_the_same(tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 3))
    regressor = pnsvm.NuSVMRegressor(p=float("inf")).fit(X, X[:, 0] ** 3)
    pnsvm.save_model(regressor, tmp_path / "model")
    assert pnsvm.load_model(tmp_path / "model").predict(X) == pytest.approx(regressor.predict(X))


def test_rounded_measurements_need_a_task(cli, tmp_path):
    rng = np.random.default_rng(0)
    sizes = rng.normal(size=400)
    np.savetxt(tmp_path / "masses.csv", np.c_[sizes, 25 * (160 + 15 * sizes).round()], "%.3f", ",")
    assert "--task regression" in cli("fit", "masses.csv", "-o", "model")[2]
    assert cli("fit", "masses.csv", "-o", "model", "--task", "classification", "--multi-class", "ovr", "--C", 1)[0] == 0


def test_training_skips_missing_targets(cli, tmp_path):
    (tmp_path / "gaps.csv").write_text("size,price\n1,10\n2,NA\n3,30\n4,40\n")
    status, output, notes = cli("fit", "gaps.csv", "-o", "model", "--task", "regression", "--json")
    assert (status, json.loads(output)["rows"]) == (0, 3)
    assert "Skipped 1 row" in notes
