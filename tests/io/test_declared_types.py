"""What a source declares takes precedence over inference, and a value means the same in every format."""

import datetime
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from openpyxl.worksheet.table import Table
from support.file_helpers import read_content

import pnsvm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LARGE_IDS = [2**53, 2**53 + 1, None, 2**53 + 1]


def create_workbook(rows, merged=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell_range in merged:
        workbook.active.merge_cells(cell_range)
    return workbook


def read_workbook(tmp_path, workbook, **options):
    workbook.save(tmp_path / "a.xlsx")
    return pnsvm.read_data(tmp_path / "a.xlsx", **options)


def read_arff(tmp_path, value_type, *values):
    rows = "".join(f"{value},a\n" for value in values)
    return read_content(
        tmp_path, "a.arff", f"@relation r\n@attribute x {value_type}\n@attribute y {{a}}\n@data\n{rows}"
    )


def test_integer_column_names_are_matched_by_name():
    frame = pd.DataFrame([[1, 9, "a"], [2, 8, "a"], [8, 2, "b"], [9, 1, "b"]])
    model = pnsvm.fit_model(frame)
    assert model.predict(frame[[1, 0]]).tolist() == list("aabb")
    with pytest.raises(pnsvm.InputError, match="lacks columns"):
        model.predict(frame[[1, 2]])
    named_model = pnsvm.fit_model(frame.set_axis(["u", "v", "y"], axis=1))
    assert named_model.predict(frame[[0, 1]]).tolist() == list("aabb")


def test_category_dtype_is_categorical(tmp_path):
    frame = pd.DataFrame({"store": pd.Categorical([10, 20, 30, 10]), "y": list("abaa")})
    frame.to_parquet(tmp_path / "a.parquet")
    polars_frame = pl.DataFrame({"store": ["10", "20", "30", "10"], "y": list("abaa")}).cast({"store": pl.Categorical})
    for source in (frame, tmp_path / "a.parquet", polars_frame):
        assert pnsvm.read_data(source).layout.categories == {"store": ("10", "20", "30")}


def test_periods_are_dates_and_nullable_integers_are_exact(tmp_path):
    months = pd.period_range("2024-01", periods=4, freq="M")
    frame = pd.DataFrame({"month": months, "id": pd.array(LARGE_IDS, "Int64"), "y": list("abab")})
    frame.to_parquet(tmp_path / "a.parquet")
    polars_frame = pl.DataFrame({"month": months.to_timestamp().to_numpy(), "id": LARGE_IDS, "y": list("abab")})
    for source in (frame, tmp_path / "a.parquet", polars_frame):
        dataset = pnsvm.read_data(source, categorical="id")
        assert dataset.column("month")[1] == np.datetime64("2024-02-01")
        assert dataset.column("id").tolist() == [value and str(value) for value in LARGE_IDS]


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", "string[pyarrow]", "category"])
def test_pandas_missing_value_is_missing(dtype):
    values = pd.Series(["true", None] if "string" in dtype else [True, None], dtype=dtype)
    assert pnsvm.read_data(pd.DataFrame({"x": values, "y": ["a", "b"]})).column("x").tolist() == ["true", None]


def test_partitioned_parquet_directory(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": list("abab"), "year": [2023, 2023, 2024, 2024]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["year"])
    dataset = pnsvm.read_data(tmp_path / "parts")
    assert (dataset.X.to_dict("list"), dataset.label) == ({"year": [2023, 2023, 2024, 2024], "x": [1, 2, 3, 4]}, "y")
    (tmp_path / "empty").mkdir()
    with pytest.raises(pnsvm.InputError, match="directory without Parquet"):
        pnsvm.read_data(tmp_path / "empty")


@pytest.mark.parametrize("names", ["2022,2023,2024", "400,410,420"])
def test_numeric_column_names_are_not_read_as_a_row(tmp_path, names):
    text = f"shop,{names}\n" + "".join(f"S{k},{k}.5,{k + 3}.5,{k % 2}\n" for k in range(20))
    with pytest.raises(pnsvm.InputError, match="header=True"):
        read_content(tmp_path, "a.csv", text)
    assert read_content(tmp_path, "a.csv", text, header=True).rows == 20


@pytest.mark.parametrize(
    ("pattern", "value"),
    [('"yyyyMMdd"', "20240102"), ("MM/dd/yyyy", "01/02/2024"), ("\"yyyy-dd-MM'T'HH\"", "2024-02-01T00")],
)
def test_arff_date_follows_its_pattern(tmp_path, pattern, value):
    assert read_arff(tmp_path, f"date {pattern}", value, "?").column("x").tolist() == [
        datetime.datetime(2024, 1, 2),
        None,
    ]
    with pytest.raises(pnsvm.InputError, match=r"line 6.*not a date"):
        read_arff(tmp_path, f"date {pattern}", value, "20241399")


@pytest.mark.parametrize("row", ["1,2,b,", "1\t2\tb", "1 2 'b'", "1, 2\tb , {1}", "{0 1 1 2 2 b,}"])
def test_arff_separators(tmp_path, row):
    header = "@relation r\n@attribute u real\n@attribute v real\n@attribute y {a b}\n@data\n"
    dataset = read_content(tmp_path, "a.arff", f"{header}{row}\n")
    assert (dataset.X.to_numpy().tolist(), dataset.y.tolist()) == ([[1, 2]], ["b"])


def test_declared_totals_row_is_skipped(tmp_path):
    workbook = create_workbook([["shop", "x", "y"], ["n", 1, 0], ["s", 2, 1], ["Total", "=SUM(B2:B3)", 1]])
    workbook.active.add_table(Table(displayName="Sales", ref="A1:C4", totalsRowCount=1))
    dataset = read_workbook(tmp_path, workbook)
    assert (dataset.y.tolist(), "row 4" in dataset.notes[0]) == ([0, 1], True)


def test_class_with_one_row_is_quoted(tmp_path):
    text = "shop,x,y\n" + "n,1,0\ns,2,1\n" * 5 + "Total,15,5\n"
    assert "line 12: Total, 15, 5" in read_content(tmp_path, "a.csv", text).notes[0]


def test_merged_cells_repeat_their_value(tmp_path):
    rows = [["Sales"], ["region", "x", "y"], ["North", 1, "a"], [None, 2, "a"], ["South", 3, "b"], [None, 4, "b"]]
    dataset = read_workbook(tmp_path, create_workbook(rows, ["A1:C1", "A3:A4", "A5:A6"]))
    assert dataset.column("region").tolist() == ["North", "North", "South", "South"]


def test_grouped_header_is_flattened(tmp_path):
    rows = [["Q1", None, "Q2", None, "y"], ["min", "max", "min", "mean"], [1, 2, 3, 4, "a"], [5, 6, 7, 8, "b"]]
    dataset = read_workbook(tmp_path, create_workbook(rows, ["A1:B1", "C1:D1", "E1:E2"]))
    assert (dataset.columns, dataset.label, dataset.rows) == (["Q1 min", "max", "Q2 min", "mean"], "y", 2)


def test_hidden_sheet_is_read_only_by_name(tmp_path):
    workbook = create_workbook([["x", "y"], [1, "a"], [2, "b"]])
    hidden = workbook.copy_worksheet(workbook.active)
    hidden.append([3, "b"])
    hidden.sheet_state = "hidden"
    assert (read_workbook(tmp_path, workbook).rows, read_workbook(tmp_path, workbook, sheet=hidden.title).rows) == (
        2,
        3,
    )


@pytest.mark.parametrize("cached_value", [b"<v />", b"<v>0</v>"])
def test_formulas_without_cached_values_are_rejected(tmp_path, cached_value):
    create_workbook([["x", "twice", "y"], [1, "=A2*2", "a"], [2, "=A3*2", "b"]]).save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v />", cached_value))
    with pytest.raises(pnsvm.InputError, match=r"'twice' has formulas without stored values.*B2"):
        pnsvm.read_data(tmp_path / "b.xlsx")
    assert pnsvm.read_data(tmp_path / "b.xlsx", ignore="twice").columns == ["x"]


def test_long_durations_are_times(tmp_path):
    durations = [datetime.timedelta(days=50, hours=3), datetime.timedelta(minutes=-30)]
    pd.DataFrame({"x": durations, "y": ["a", "b"]}).to_csv(tmp_path / "a.csv", index=False)
    assert pnsvm.read_data(tmp_path / "a.csv").column("x").tolist() == durations
    workbook = create_workbook([["x", "y"], [durations[0], "a"]])
    assert read_workbook(tmp_path, workbook).column("x").tolist() == durations[:1]


@pytest.mark.parametrize("placeholder", ["9999-12-31", "12/31/9999", "0001-01-01", datetime.date(9999, 12, 31)])
def test_placeholder_date_is_missing(placeholder):
    real = "2024-01-15" if isinstance(placeholder, str) else datetime.date(2024, 1, 15)
    dataset = pnsvm.read_data(pl.DataFrame({"x": [real, placeholder], "y": ["a", "b"]}))
    assert dataset.column("x").tolist() == [datetime.datetime(2024, 1, 15), None]
    assert "placeholder date" in dataset.notes[0]


def test_two_digit_years_are_reported_and_configurable(tmp_path):
    text = "born,y\n13/03/96,a\n14/03/97,a\n15/03/51,b\n16/03/55,b\n"
    assert "1969 to 2068. `century_start`" in read_content(tmp_path, "a.csv", text).notes[0]
    pnsvm.save_model(pnsvm.fit_model(read_content(tmp_path, "a.csv", text, century_start=1930)), tmp_path / "model")
    dates = pnsvm.load_model(tmp_path / "model").read(tmp_path / "a.csv").column("born")
    assert [date.year for date in dates.tolist()] == [1996, 1997, 1951, 1955]


def test_month_with_two_digit_year_is_a_date(tmp_path):
    dataset = read_content(tmp_path, "a.csv", "month,y\nApr-23,a\nMay-24,b\n")
    assert dataset.column("month").tolist() == [datetime.datetime(2023, 4, 1), datetime.datetime(2024, 5, 1)]


def test_true_equals_one(tmp_path):
    model = pnsvm.fit_model(read_content(tmp_path, "a.csv", "member,y\n" + "True,True\nFalse,False\n" * 3))
    assert model.evaluate(pd.DataFrame({"member": [1, 0, 1], "y": [1, 0, 1]})).accuracy == 1
    mixed = read_content(tmp_path, "a.csv", "member,y\n" + "true,a\nfalse,b\n" * 6 + "1,a\n0,b\n" * 4)
    assert mixed.layout.categories == {"member": ("false", "true")}


@pytest.mark.parametrize("marker", ["\\N", "#DIV/0!", "#VALUE!", "<NA>"])
def test_missing_markers_in_numeric_column(tmp_path, marker):
    dataset = read_content(tmp_path, "a.csv", f"x,y\n1.5,a\n{marker},b\n{marker},a\n")
    np.testing.assert_array_equal(dataset.column("x"), [1.5, np.nan, np.nan])


@pytest.mark.parametrize("first_label", ["0", "-1", "10"])
def test_libsvm_label_weights_are_rejected(tmp_path, first_label):
    with pytest.raises(pnsvm.InputError, match="label:weight"):
        pnsvm.fit_model(read_content(tmp_path, "a.svm", f"{first_label}:1 10:4 11:1\n1:2 10:7 11:3\n"))


def test_names_that_differ_only_in_case_are_distinct(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 8, 9], "A": [9, 8, 2, 1]})
    pnsvm.save_model(pnsvm.NuSVMClassifier().fit(frame, list("nnyy")), tmp_path / "model")
    for model in (pnsvm.load_model(tmp_path / "model"), pnsvm.fit_model(frame.assign(y=list("nnyy")))):
        assert model.predict(frame).tolist() == model.predict(frame[["A", "a"]]).tolist() == list("nnyy")
        with pytest.raises(pnsvm.InputError, match="needs: a"):
            model.predict(frame[["A"]])


def test_invalid_byte_after_byte_order_mark_names_its_line(tmp_path):
    with pytest.raises(pnsvm.InputError, match="line 3 is not text in"):
        read_content(tmp_path, "a.csv", "x,y\n1,é\n".encode("utf-8-sig") + b"2,\xe9\n")


def test_zstandard_files_and_zip_members(tmp_path):
    text = "x,y\n" + "".join(f"{k},{k % 2}\n" for k in range(200))
    assert read_content(tmp_path, "a.csv.zst", zstd.compress(text.encode())).rows == 200
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("a.csv", text)
    assert pnsvm.read_data(tmp_path / "a.zip").rows == 200
    with pytest.raises(pnsvm.InputError, match="damaged"):
        read_content(tmp_path, "b.zip", (tmp_path / "a.zip").read_bytes().replace(b"\x28\xb5\x2f\xfd", b"1234"))
