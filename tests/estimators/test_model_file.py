import json
import os

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from support.file_helpers import generate_mutations

import pnsvm

VERSION_1 = ROOT / "tests/fixtures/model-v1.json"
VERSION_3 = ROOT / "tests/fixtures/model-v3.json"
VERSION_2 = ROOT / "tests/fixtures/model-v2.json"
# Releases 0.1.0 and 0.2.0 wrote these models, and their predictions for one file each.
RELEASED = ROOT / "tests/fixtures"
PREDICTIONS = {
    f"{version}/{name}": expected
    for version in ("version-1", "version-2")
    for name, expected in json.loads((RELEASED / version / "predictions.json").read_text()).items()
}
ROWS = pd.DataFrame({"colour": ["Red", "green", None], "size": [3, None, -1]})


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_version_1_loads_all_fields(tmp_path):
    model = pnsvm.load_model(VERSION_1)
    # The score is 2 (size / 2 - 1) - [blue] + [red] + 0.5, and a missing size is 1.
    assert model.decision_function(ROWS).tolist() == [2.5, -0.5, -2.5]
    assert model.predict(ROWS).tolist() == ["yes", "no", "no"]
    pnsvm.save_model(model, tmp_path / "again")
    assert json.loads((tmp_path / "again").read_text())["planes"] == json.loads(VERSION_1.read_text())["planes"]


@pytest.mark.parametrize("name", PREDICTIONS)
def test_earlier_version_predicts_as_its_release_did(tmp_path, name):
    expected = PREDICTIONS[name]
    (tmp_path / "new.txt").write_text(expected["file"])
    released = pnsvm.load_model(RELEASED / f"{name}.json")
    pnsvm.save_model(released, tmp_path / "again")
    for model in (released, pnsvm.load_model(tmp_path / "again")):
        assert model.predict(tmp_path / "new.txt", expected.get("threshold")).tolist() == expected["labels"]
        np.testing.assert_allclose(model.decision_function(tmp_path / "new.txt"), expected["scores"], rtol=1e-13)


def test_version_1_matches_zero_padded_labels_to_numeric_classes(tmp_path):
    (tmp_path / "new.csv").write_text(PREDICTIONS["version-1/numpy-header"]["file"])
    result = pnsvm.load_model(RELEASED / "version-1/numpy-header.json").evaluate(tmp_path / "new.csv")
    assert (result.classes, result.confusion) == ([7, 10], [[1, 0], [0, 1]])


def test_version_2_loads_all_fields(tmp_path):
    model = pnsvm.load_model(VERSION_2)
    (tmp_path / "new.csv").write_text("colour;2024;shift;joined\nred;1.500;8:30;01/02/1970\nblue;0;;02/01/1970\n")
    # The score is 2 (days / 2 - 1) - hours + [2024] / 1000 - [blue] + [red] + 0.5.
    assert model.decision_function(tmp_path / "new.csv").tolist() == [29 - 8.5 + 1.5 + 1 + 0.5, -1 - 12 - 1 + 0.5]
    pnsvm.save_model(model, tmp_path / "again")
    upgraded = json.loads(VERSION_2.read_text()) | {"version": 3, "positive": model.classes[1]}
    assert json.loads((tmp_path / "again").read_text()) == upgraded


def test_version_3_loads_all_fields(tmp_path):
    model = pnsvm.load_model(VERSION_3)
    rows = pd.DataFrame({"joined": ["13/01/70", "9999-12-31"], "review": ["Good case!", "bad"]})
    # The score is days + 5 * (good - bad). The first review's TF-IDF vector is (0, 3, 4) / 5.
    assert model.decision_function(rows).tolist() == pytest.approx([12 + 4, 2 - 5])
    assert model.positive == "churned"
    pnsvm.save_model(model, tmp_path / "again")
    assert json.loads((tmp_path / "again").read_text()) == json.loads(VERSION_3.read_text())


def test_many_ids_take_two_bytes_each(tmp_path):
    halves = [" ".join(f"{3 * k + half}:1" for k in range(10_000)) for half in (0, 1)]
    (tmp_path / "wide.svm").write_text(f"0 {halves[0]}\n1 {halves[1]}\n")
    pnsvm.save_model(pnsvm.fit_model(tmp_path / "wide.svm", backend="native", nu=1), tmp_path / "model")
    text = (tmp_path / "model").read_text()
    assert text.index('"planes"') - text.index('"encoding"') < 2 * 20_000 + 500
    assert pnsvm.load_model(tmp_path / "model").encoding.columns[-3:] == ["29995", "29997", "29998"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:300], "truncated"),
        (lambda _: "{}", "not a pnsvm model"),
        (lambda text: text.replace('"version": 1', '"version": 4'), "Upgrade"),
        (lambda text: text.replace("[2.0, -1.0, 1.0]", "[2.0]"), "damaged"),
        (lambda text: text.replace('"named": true', '"named": "yes"'), r"\$.encoding.named"),
    ],
)
def test_invalid_model_error_names_the_cause(tmp_path, change, message):
    (tmp_path / "model").write_text(change(VERSION_1.read_text()))
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.load_model(tmp_path / "model")


@pytest.mark.parametrize("fixture", [VERSION_1, VERSION_2, VERSION_3])
def test_fuzzed_models_predict_or_raise_pnsvm_error(tmp_path, fixture):
    rows = ROWS.assign(joined="2020-01-01", shift="8:00", review="good case", **{"2024": 1})
    loaded = 0
    for mutated in generate_mutations(fixture.read_bytes(), 600):
        (tmp_path / "model").write_bytes(mutated)
        try:
            pnsvm.load_model(tmp_path / "model").predict(rows)
            loaded += 1
        except pnsvm.PnsvmError:
            pass
    assert 0 < loaded < 600


def test_full_disk_preserves_existing_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(pnsvm.InputError, match="No space"):
        pnsvm.save_model(pnsvm.load_model(VERSION_1), tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
