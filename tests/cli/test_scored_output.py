"""The output of `predict`, the positive class, and how messages name options."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.file_helpers import run_fit

import pnsvm
from pnsvm.cli.flags import format_as_flags
from pnsvm.io.positive_class import select_positive_class
from pnsvm.text import escape_formula

TRAIN = "spend,visits,outcome\n" + "".join(
    f"{k % 7 + (5 if k % 4 else 0)},{k % 3},{'stayed' if k % 4 else 'churned'}\n" for k in range(60)
)


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


@pytest.fixture
def fitted(cli):
    Path("train.csv").write_text(TRAIN)
    return run_fit(cli, "train.csv", "--probability")


def test_scored_file_has_kept_columns_scores_and_probabilities(cli, fitted):
    Path("new.csv").write_text('id,spend,visits,note\n007,0,1,=1+1\n-5,12.50,1,"a, b"\n')
    options = "--keep", "id,note,spend", "--scores", "--probabilities"
    assert cli("predict", "model", "new.csv", "-o", "out.csv", *options)[:2] == (0, "")
    header, *rows = read_rows("out.csv")
    assert ",".join(header) == "id,note,spend,prediction,score_stayed,probability_churned,probability_stayed"
    assert [row[:4] for row in rows] == [["007", "'=1+1", "0", "churned"], ["-5", "a, b", "12.50", "stayed"]]
    model = pnsvm.load_model("model")
    expected = np.column_stack([model.decision_function("new.csv"), model.predict_proba("new.csv")])
    np.testing.assert_allclose(np.array([row[4:] for row in rows], float), expected, rtol=1e-8)
    assert [line.split("\t") for line in cli("predict", "model", "new.csv", *options)[1].splitlines()] == rows


@pytest.mark.parametrize("blank", [",", "", " ", ",,,"])
def test_every_row_up_to_the_last_with_data_is_predicted(cli, fitted, blank):
    Path("new.csv").write_text(f"spend,visits\n{blank}\n0,1\n{blank}\n12,1\n{blank}\n\n")
    _, stdout, stderr = cli("predict", "model", "new.csv")
    assert (len(stdout.split()), stdout.split()[1::2]) == (4, ["churned", "stayed"])
    assert "2 row(s) are empty" in stderr
    Path("gaps.csv").write_text(TRAIN.replace("\n", f"\n{blank}\n", 3))
    assert run_fit(cli, "gaps.csv")["rows"] == 60
    assert json.loads(cli("evaluate", "model", "gaps.csv", "--json")[1])["rows"] == 60


@pytest.mark.parametrize(
    ("options", "message"),
    [("-o train.csv", "overwritten"), ("-o a.xlsx", "writes CSV"), ("--keep id", "no column 'id'")],
)
def test_invalid_predict_options_are_rejected(cli, fitted, options, message):
    status, _, stderr = cli("predict", "model", "train.csv", *options.split())
    assert (status, message in stderr, Path("train.csv").read_text()) == (2, True, TRAIN)


def test_only_formulas_are_escaped():
    plain, formulas = ["-", "--", "+1", "-1.5e-3", "-1,5", "-5%", "a=b"], ["=A1", "+A1", "-2+3", "@SUM(1)", "\t=1"]
    assert list(map(escape_formula, plain + formulas)) == plain + [f"'{cell}" for cell in formulas]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [([0, 1], 1), ([1, 2], 1), (["No", "Yes"], "Yes"), ([False, True], True), (["a", "b"], "a"), ([1, 2, 3], None)],
)
def test_default_positive_class(classes, expected):
    assert select_positive_class(np.array(classes), np.array([0, 1, 1])) == expected


def test_positive_class_serves_threshold_and_evaluate(cli, fitted):
    probabilities = pnsvm.load_model("model").predict_proba("train.csv")
    labels = np.array(cli("predict", "model", "train.csv", "--threshold", 0.2)[1].split())
    assert fitted["positive"] == "churned"
    np.testing.assert_array_equal(labels == "churned", probabilities[:, 0] >= 0.2)
    assert "Positive class: churned" in cli("evaluate", "model", "train.csv")[1]
    assert "Positive class: stayed" in cli("fit", "train.csv", "-o", "model", "--positive", "stayed")[1]
    assert json.loads(cli("evaluate", "model", "train.csv", "--json")[1])["positive"] == "stayed"
    assert "--positive must be one of" in cli("fit", "train.csv", "-o", "model", "--positive", "left")[2]


def test_show_names_the_words_of_a_text_model(cli):
    reviews = [f"the {item} is {word}" for word in ("great", "bad") for item in ("case", "phone", "cable")]
    pd.DataFrame({"review": reviews, "vote": list("uuuddd")}).to_csv("train.csv", index=False)
    assert "--categorical" in str(run_fit(cli, "train.csv")["notes"])
    assert "review:great" in cli("show", "model")[1]
    Path("new.csv").write_text("review\nreally, a great cover\nbad\n")
    assert cli("predict", "model", "new.csv")[1] == "u\nd\n"


def test_parameter_references_become_flags():
    message = "`ignore`, `header=False`, `header=True`, `date_order='dmy'`, `n_jobs=2`, `pnsvm show`"
    assert format_as_flags(message) == "--ignore, --no-header, --header, --date-order dmy, --jobs 2, `pnsvm show`"
