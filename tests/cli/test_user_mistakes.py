"""Common mistakes get the right result, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pnsvm

ZIP_CODES = ["01234", "00501", "94110", "60601"]


@pytest.fixture
def customers(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zip": ZIP_CODES * 50, "spend": rng.normal(size=200), "visits": rng.normal(size=200)})
    frame["churn"] = np.where(frame["zip"] == "01234", "yes", "no")
    frame.to_csv("train.csv", index=False)
    assert cli("fit", "train.csv", "-o", "model", "--categorical", "zip")[0] == 0
    return frame


def test_codes_without_leading_zeros_match_their_categories(customers):
    assert pnsvm.load_model("model").predict(pd.read_csv("train.csv")).tolist() == customers["churn"].tolist()


def test_note_quotes_unseen_categories(customers, cli):
    Path("new.csv").write_text("zip,spend,visits\n99999,0,0\n")
    assert "zip ('99999')" in cli("predict", "model", "new.csv")[2]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("fit train.csv -o other --lable churn", "Did you mean '--label'? See `pnsvm fit --help`"),
        ("fit train.csv -o other --task regression", "To predict classes, omit --task"),
        ("predict model renamed.csv", "its column 'spent'"),
        ("fit train.csv -o other --parity zip --ignore zip", "Parity among the 4 groups"),
    ],
)
def test_command_names_the_cause(customers, cli, command, expected):
    customers.rename(columns={"spend": "spent"}).to_csv("renamed.csv", index=False)
    assert expected in cli(*command.split())[2]


def test_python_errors_name_the_cause(customers):
    model = pnsvm.load_model("model")
    with pytest.raises(pnsvm.InputError, match="DataFrame with the columns zip, spend, visits"):
        model.predict(["01234"])
    with pytest.raises(pnsvm.InputError, match="model first"):
        pnsvm.save_model("model", model)
    with pytest.raises(pnsvm.InputError, match="not y"):
        pnsvm.fit_model(customers[["spend"]], customers["churn"])


def test_fit_model_takes_ignore(customers):
    assert repr(pnsvm.fit_model("train.csv", ignore=["spend"])) == "Model(columns: zip, visits)"
