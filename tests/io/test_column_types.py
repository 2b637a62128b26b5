"""Column types: headers, labels, dates, frames and scaling."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn import preprocessing
from support.file_helpers import read_content

import pnsvm
from pnsvm.io.encoding import encode


def read_column(*cells, **options):
    frame = pd.DataFrame({"x": cells, "y": "a"})
    return pnsvm.read_data(frame, **options).column("x").tolist()


def read_labels(*cells, **options):
    return pnsvm.read_data(pd.DataFrame({"x": 1, "y": cells}), **options)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-13 15:30",
        "2024-02-13T16:30:00+01:00",
        "2024/2/13 15:30:00.000",
        "13.02.2024 15:30",
        "2/13/24 3:30 PM",
        "13-Feb-24 15:30",
        "February 13th, 2024 at 3:30 p.m.",
        "Tue, 13 Feb 2024 15:30:00 GMT",
    ],
)
def test_date_formats_parse_to_same_timestamp(cell):
    assert read_column(cell, "") == [datetime.datetime(2024, 2, 13, 15, 30), None]


def test_date_order_is_detected_or_required():
    with pytest.raises(pnsvm.InputError, match=r"row 2, column 'x': '01/02/2024'.*date_order"):
        read_column("03/03/2024", "01/02/2024")
    assert read_column("01/02/2024", date_order="mdy")[0].month == 1
    assert read_column("01/02/2024", "25/12/2024")[0].month == 2
    with pytest.raises(pnsvm.InputError, match=r"row 3.*not a date"):
        read_column("13/02/2024", "14/02/2024", "02/15/2024")
    with pytest.raises(pnsvm.InputError, match=r"row 2.*not a date"):
        read_column("2024-02-28", "2024-02-30")
    assert read_column("1.2.10", "May", "3-4") == ["1.2.10", "May", "3-4"]


def test_month_parses_to_its_first_day():
    assert read_column("2024-02", "Feb 2024") == [datetime.datetime(2024, 2, 1)] * 2


@pytest.mark.parametrize("cells", [["New York", "San Jose"], ["1,5", "2,5"], ["1 Feb 2024", "2 Mar 2024"]])
@pytest.mark.parametrize("header", ["", "x\n"])
def test_single_column_is_not_split_at_spaces_or_commas(tmp_path, cells, header):
    model = pnsvm.fit_model(
        read_content(tmp_path, "a.csv", "x;y\n" + "{};a\n{};b\n".format(*cells) * 2), backend="native"
    )
    (tmp_path / "b.csv").write_text(header + "\n".join(cells))
    assert model.predict(tmp_path / "b.csv").tolist() == ["a", "b"]


def test_formatted_numbers_are_parsed():
    assert read_column("$1,200.50", "(3.5)", "4.5-", "12 %", "1 000", "−2") == [1200.5, -3.5, -4.5, 0.12, 1000, -2]
    assert read_column("1,250", decimal=",") == [1.25]
    assert read_column("1,250", decimal=".") == [1250]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1", "1.0", "-1"], [1, 1, -1]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1E5", "100000"], ["1E5", "100000"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["yes", "yes\u200b", "\ufeffyes\xa0", "no"], ["yes", "yes", "yes", "no"]),
        (["é", "e\u0301", "+", "-"], ["é", "é", "+", "-"]),
    ],
)
def test_labels_are_normalized_without_merging_distinct_values(cells, expected):
    assert read_labels(*cells).y.tolist() == expected


def test_rare_case_variant_is_merged_with_note():
    dataset = read_labels(*["yes"] * 9, "YES", "no", "no")
    assert (set(dataset.y.tolist()), dataset.notes) == ({"yes", "no"}, ["Read the label 'YES' as 'yes'."])
    assert set(read_column(*["Aa", "AA"] * 5)) == {"Aa", "AA"}


@pytest.mark.parametrize("cells", [["0", "1", "NA"], ["yes", "no"] * 10 + ["NA"]])
def test_missing_label_is_rejected(cells):
    with pytest.raises(pnsvm.InputError, match=f"row {len(cells)} has no label"):
        read_labels(*cells)


@pytest.mark.parametrize("first", ["unknown,2,a", "?,NA,a", "None,,b", "0,1,a"])
def test_data_row_is_not_detected_as_header(tmp_path, first):
    assert read_content(tmp_path, "a.csv", f"{first}\n1.5,3,b\n2.5,4,a\n3.5,5,b\n").rows == 4


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("id,2019,2020,kind\n1,5,6,a\n2,7,8,b\n", ["id", "2019", "2020"]),
        ("0,1,2\n0.5,1.5,0\n2.5,1.5,1\n", ["0", "1"]),
        (",0,1,y\n0,1.5,2,a\n1,2.5,3,b\n", ["0", "1"]),
        ("# a b y\n1 2 0\n3 4 1\n", ["a", "b"]),
        ("a,b,y\n1,2,0,\n3,4,1,\n", ["a", "b"]),
    ],
)
def test_unusual_headers(tmp_path, text, names):
    dataset = read_content(tmp_path, "a.csv", text)
    assert (dataset.columns, dataset.rows) == (names, 2)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_mixed_types(library):
    days = [datetime.datetime(2024, 1, day) for day in (1, 2, 20, 21)]
    cells = {"sold": ["no", "no", "yes", "yes"], "day": days, "new": [True, False] * 2, "size": [1, None, 8, 9]}
    model = pnsvm.fit_model(library.DataFrame(cells), label="sold", backend="native")
    assert model.encoding.features == ["day", "size", "new=false", "new=true"]
    assert "Filled 1 missing" in str(model.notes)
    with pytest.warns(UserWarning, match="Filled 1 missing"):
        assert model.predict(library.DataFrame(cells)).tolist() == cells["sold"]


def test_saved_estimator_accepts_boolean_columns(tmp_path):
    X = pd.DataFrame({"flag": [True, True, False, False], "size": [1, 2, 1, 2]})
    pnsvm.save_model(pnsvm.NuSVMClassifier(backend="native").fit(X, list("aabb")), tmp_path / "model")
    X.to_csv(tmp_path / "a.csv", index=False)
    model = pnsvm.load_model(tmp_path / "model")
    assert model.predict(X).tolist() == model.predict(tmp_path / "a.csv").tolist() == list("aabb")


def test_model_accepts_reordered_and_modified_datasets():
    frame = pd.DataFrame({"a": [1, 2, 8, 9], "b": [5, 5, 5, 6], "y": list("nnyy")})
    dataset = pnsvm.read_data(frame)
    model = pnsvm.fit_model(dataset, backend="native")
    assert model.evaluate(pnsvm.read_data(frame[["b", "a", "y"]])).accuracy == 1
    dataset.X["a"] = [9.0, 8, 2, 1]
    assert model.predict(dataset).tolist() == list("yynn")


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [
        ("standard", preprocessing.StandardScaler()),
        ("minmax", preprocessing.MinMaxScaler((-1, 1))),
        ("maxabs", preprocessing.MaxAbsScaler()),
    ],
)
def test_scalings_match_scikit_learn(tmp_path, scale, scaler):
    X = np.random.default_rng(0).normal(2, 5, (30, 4)) * (np.arange(120).reshape(30, 4) % 7 > 2)
    np.savez(tmp_path / "dense.npz", X=X, y=np.arange(30) % 2)
    sp.save_npz(tmp_path / "sparse.npz", sp.csr_array(X))
    expected = scaler.fit_transform(X)
    np.testing.assert_allclose(encode(pnsvm.read_data(tmp_path / "dense.npz"), scale)[1], expected, atol=1e-12)
    unshifted = encode(pnsvm.read_data(tmp_path / "sparse.npz"), scale)[1].toarray()
    np.testing.assert_allclose(unshifted, expected - scaler.transform(np.zeros((1, 4))), atol=1e-12)


@pytest.mark.parametrize("categories", [2, 250])
def test_auto_scaling_skips_binary_and_categorical_features(categories):
    rows = np.arange(500)
    cells = {"size": rows % 2 * 4 + 1, "flag": rows % 2, "same": 0.1, "city": [f"p{k % categories}" for k in rows]}
    X = encode(pnsvm.read_data(pd.DataFrame(cells).assign(y=rows % 2)), "auto")[1]
    X = X.toarray() if sp.issparse(X) else X
    np.testing.assert_allclose(X[:2, :3], [[-1, 0, 0], [1, 1, 0]], atol=1e-12)
    assert set(X[:, 3:].ravel()) == {0, 1}


def test_auto_scaling_skips_memory_maps_and_offsets_without_intercept(tmp_path):
    np.save(tmp_path / "a.npy", [[1.0, 0], [5, 1]])
    assert isinstance(encode(pnsvm.read_data(tmp_path / "a.npy"), "auto")[1], np.memmap)
    frame = pd.DataFrame({"a": [-1, -2, 5, 9], "y": list("nnyy")})
    model = pnsvm.fit_model(frame, fit_intercept=False, backend="native")
    assert model.decision_function([[0.0]]).tolist() == [0]


@pytest.mark.parametrize("cell", ["12€50", "10% 20", "12 3456", "2021_2022"])
def test_two_numbers_in_a_cell_are_not_joined(cell):
    with pytest.raises(pnsvm.InputError, match=r"row 3.*not a number"):
        read_column("3 €", "1 234 567", cell)


def test_decimal_option_does_not_affect_typed_numbers(tmp_path):
    cells = [1.234, "2,500", 0.5]
    assert read_column(*cells, decimal=",") == [1.234, 2.5, 0.5]
    frame = pd.DataFrame({"x": cells, "y": list("aba")})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for name in ("a.xlsx", "a.jsonl"):
        assert pnsvm.read_data(tmp_path / name, decimal=",").column("x").tolist() == [1.234, 2.5, 0.5]


def test_na_is_category_among_upper_case_codes_and_empty_cells(tmp_path):
    (tmp_path / "a.csv").write_text("size,region,y\n1,EMEA,a\n2,NA,b\n3,,a\n4,NA,b\n")
    assert pnsvm.read_data(tmp_path / "a.csv").column("region").tolist() == ["EMEA", "NA", None, "NA"]


@pytest.mark.parametrize("clock", ["99:00", "13:30 AM"])
def test_invalid_hour_is_rejected(tmp_path, clock):
    (tmp_path / "a.csv").write_text(f"when,y\n2024-01-01 09:00,a\n2024-01-02 {clock},b\n2024-01-03 10:00,b\n")
    with pytest.raises(pnsvm.InputError, match="line 3"):
        pnsvm.read_data(tmp_path / "a.csv")
