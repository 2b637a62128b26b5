"""The shared directory's malformed and unusual files, with the results that its README specifies."""

import json

import pytest
from conftest import shared
from support.file_helpers import run_fit

import pnsvm


@pytest.mark.parametrize("name", ["unsorted_ids.svm", "comments.svm", "hashed_ids.svm", "spreadsheet.csv"])
def test_separable_files_have_margin_two(cli, name):
    result = run_fit(cli, shared(f"inputs/{name}"), "--nu", "hard", "--scale", "none")
    assert (result["rows"], len(result["classes"]), result["margin"]) == (4, 2, pytest.approx(2))


def test_column_count_equals_distinct_id_count():
    assert pnsvm.read_data(shared("inputs/hashed_ids.svm")).X.shape == (4, 2)


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        ("repeated_id.svm", ["line 2"]),
        ("one_class.csv", ["one class, 'a'"]),
        ("stray_text.csv", ["line 7, column 'width'"]),
        ("open_quote.csv --label y", ["line 26"]),
        ("case_labels.csv", ["'a'", "'A'", "--case"]),
        ("two.zip", ["test.csv", "train.csv"]),
        ("one_unlabelled.svm", ["line 25"]),
        ("multilabel.svm", ["several labels"]),
    ],
)
def test_error_names_the_cause(cli, arguments, parts):
    name, *options = arguments.split()
    status, _, errors = cli("fit", shared(f"inputs/{name}"), "-o", "model", *options)
    assert (status, [part for part in parts if part not in errors]) == (2, [])


@pytest.mark.parametrize(
    ("name", "options", "classes"),
    [
        ("inputs/at_least.csv", {}, {"<50K", "≥50K"}),
        ("inputs/all_text.csv", {}, {"best", "fair", "good", "low"}),
        ("inputs/zero_codes.csv", {}, {"007", "010"}),
        ("inputs/code_labels.csv", {}, {"1", "2", "U"}),
        ("inputs/region_na.csv", {}, {"EU", "NA"}),
        ("inputs/case_labels.csv", {"case": "keep"}, {"a", "A", "b"}),
        ("inputs/case_labels.csv", {"case": "fold"}, {"a", "b"}),
        ("data/anneal.arff", {}, {"1", "2", "3", "5", "U"}),
        ("data/vowel.arff", {}, {"hid", "hId", "hEd", "hAd", "hYd", "had", "hOd", "hod", "hUd", "hud", "hed"}),
    ],
)
def test_labels_keep_their_spelling(name, options, classes):
    assert set(pnsvm.read_data(shared(name), **options).y.tolist()) == classes


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("inputs/all_text.csv", 40),
        ("inputs/records.jsonl", 60),
        ("inputs/padded_later.arff", 25),
        ("inputs/sparse.arff", 24),
        ("data/soybean.arff", 683),
        ("data/w8a", 49_749),
    ],
)
def test_row_count_is_preserved(name, rows):
    assert pnsvm.read_data(shared(name)).rows == rows


def test_column_and_label_names_are_detected():
    assert pnsvm.read_data(shared("inputs/savetxt.csv")).columns == ["a", "b"]
    assert pnsvm.read_data(shared("inputs/records.jsonl")).label == "y"


@pytest.mark.parametrize("name", ["times.csv", "dates.csv", "zero_codes.csv", "region_na.csv", "code_labels.csv"])
def test_evaluate_agrees_with_fit(cli, name):
    result = run_fit(cli, shared(f"inputs/{name}"))
    assert json.loads(cli("evaluate", "model", shared(f"inputs/{name}"), "--json")[1])["accuracy"] == result["accuracy"]


def test_date_is_one_numeric_feature(cli):
    result = run_fit(cli, shared("inputs/dates.csv"), "--ignore", "spend", "--nu", "hard")
    assert (result["features"], result["accuracy"]) == (1, 1)


def test_arff_weights_are_used_or_rejected(cli):
    file = shared("inputs/weighted.arff")
    assert pnsvm.read_data(file).weights.tolist() == [5, 1, 2, 1, 0]
    # Without the row of weight 0, yes ends at 2 and no starts at 4.
    assert run_fit(cli, file, "--nu", "hard", "--scale", "none")["margin"] == pytest.approx(1)
    assert "weights" in cli("compare", file)[2]


def test_libsvm_ids_match_training_ids(cli):
    run_fit(cli, shared("inputs/zero_based_train.svm"))
    assert cli("predict", "model", shared("inputs/zero_based_test.svm"))[1] == "1\n-1\n"


@pytest.mark.parametrize(("name", "unseen"), [("a1a", True), ("a9a", False)])
def test_libsvm_files_with_other_ids_predict(cli, name, unseen):
    run_fit(cli, shared(f"data/{name}"), "--backend", "native")
    _, output, errors = cli("evaluate", "model", shared(f"data/{name}.t"), "--json")
    assert (json.loads(output)["accuracy"] > 0.83, "not seen" in errors) == (True, unseen)
