import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support.file_helpers import generate_mutations, read_content

import pnsvm

CLEAN = "größe,weight,colour,kind\n1.5,1200.25,red,a\n2.5,-3,blue,a\n-1.25,7,red,b\n-2,0.5,blue,b\n"
FRAME = pd.DataFrame({"größe": [1.5, 2.5, -1.25, -2], "weight": [1200.25, -3, 7, 0.5], "colour": ["red", "blue"] * 2})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
DIALECTS = {
    "clean.csv": CLEAN.encode(),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "marked.csv": CLEAN.encode("utf-8-sig"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "european.csv": EUROPEAN.encode(),
    "thousands.csv": EUROPEAN.replace("1200", "1.200").encode(),
    "quoted.csv": CLEAN.replace("1200.25", '"1,200.25"').encode(),
    "hinted.csv": f"sep=;\n{EUROPEAN}".encode(),
    "titled.csv": f"Survey, 2nd wave\n\n{CLEAN}".encode(),
    "padded.csv": f"Survey;;;\n;;;\n{EUROPEAN};;;\n".replace("a\n-", "a\n;;;\n\n-").encode(),
    "spaced.csv": CLEAN.replace(",", " , ").encode(),
    "aligned.txt": CLEAN.replace(",", "   ").encode(),
    "trailing.csv": CLEAN.replace("\n", ",\n").encode(),
    "cased.csv": CLEAN.replace("7,red,b", "7,RED,b").replace("blue,a", "blue,A ").encode(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialects_give_the_same_table(tmp_path, name):
    dataset = read_content(tmp_path, name, DIALECTS[name])
    pd.testing.assert_frame_equal(dataset.X, FRAME, check_dtype=False)
    assert (dataset.y.tolist(), dataset.label) == (list("aabb"), "kind")


def test_other_formats(tmp_path):
    FRAME.assign(kind=list("aabb")).to_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pnsvm.read_data(tmp_path / "a.parquet").X, FRAME, check_dtype=False)
    X, y = np.array([[1.0, 2], [3, 4]]), [0, 1]
    np.savez(tmp_path / "a.npz", X=X, y=y)
    np.save(tmp_path / "a.npy", np.column_stack([X, y]))
    (tmp_path / "a.arff").write_text(
        "@relation r\n@attribute a real\n@attribute b real\n@attribute c {0,1}\n@data\n1,2,0\n3,4,1\n"
    )
    (tmp_path / "a.svm").write_text("0 2:2 1:1 # a note\n\n+1 qid:3 1:3 2:4e0")
    FRAME.iloc[:2, :0].assign(a=[1, 3], b=[2, 4], c=y).to_csv(tmp_path / "indexed.csv")
    for name in ("a.npz", "a.npy", "a.arff", "a.svm", "indexed.csv"):
        dataset = pnsvm.read_data(tmp_path / name)
        assert np.array_equal(dataset.X.toarray() if sp.issparse(dataset.X) else dataset.X, X)
        assert dataset.y.tolist() == y


def test_large_parquet_is_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr("pnsvm.io.formats.memory_maps.MAX_IN_MEMORY_ENTRIES", 4)
    FRAME.to_parquet(tmp_path / "a.parquet")
    dataset = pnsvm.read_data(tmp_path / "a.parquet")
    assert isinstance(dataset.X, np.memmap)
    assert (dataset.X.tolist(), dataset.y.tolist()) == (
        FRAME.iloc[:, :2].to_numpy().tolist(),
        list(FRAME.colour),
    )


def test_memory_mapped_parquet_is_imputed(tmp_path, monkeypatch):
    monkeypatch.setattr("pnsvm.io.formats.memory_maps.MAX_IN_MEMORY_ENTRIES", 4)
    frame = pd.DataFrame({"a": [1, None, 2, 9], "b": [4, 5, 6, 7], "n": [1, 2, 1, 1], "kind": list("xxyy")})
    frame.to_parquet(tmp_path / "a.parquet")
    dataset = pnsvm.read_data(tmp_path / "a.parquet", weight="n")
    assert (isinstance(dataset.X, np.memmap), dataset.X[:, 0].tolist()) == (True, [1, 2, 2, 9])
    assert (dataset.weights.tolist(), "Filled 1 missing" in dataset.notes[0]) == ([1, 2, 1, 1], True)
    model = pnsvm.fit_model(dataset, backend="native")
    test_set = model.read(tmp_path / "a.parquet")
    assert (test_set.X[1, 0], model.evaluate(test_set).accuracy) == (2, 1)


def test_an_archive_with_one_data_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("README.txt", "About the data")
        archive.writestr("__MACOSX/deep/._a.csv", "\0")
        archive.writestr("deep/a.csv", CLEAN)
    assert pnsvm.read_data(tmp_path / "a.zip").y.tolist() == list("aabb")


def test_text_that_is_not_unicode_is_noted(tmp_path):
    assert "Windows-1252" in read_content(tmp_path, "a.csv", CLEAN.encode("cp1252")).notes[0]
    assert read_content(tmp_path, "a.csv", CLEAN).notes == []


def test_a_quoted_cell_may_span_lines(tmp_path):
    dataset = read_content(tmp_path, "a.csv", CLEAN.replace("-3,blue", '-3,"dark\nblue"'))
    assert dataset.X["colour"].tolist() == ["red", "dark blue", "red", "blue"]


def test_arff_accepts_comments_padding_and_weights(tmp_path):
    text = """% a remark
        @RELATION two words
        @ATTRIBUTE\tsize\tINTEGER
        @attribute 'a place' { NA , 'New York', 50%}  % another
        @attribute kind {no,yes}
        @data
        1.5 , 'New York' , no
        {0 2, 2 yes}, {3}
        3,50%,?
    """
    dataset = read_content(tmp_path, "a.arff", text)
    assert dataset.X.to_dict("list") == {"size": [1.5, 2], "a place": ["New York", "NA"]}
    assert (dataset.y.tolist(), dataset.weights.tolist()) == (["no", "yes"], [1, 3])
    assert dataset.notes == ["Skipped 1 row(s) without a label."]
    model = pnsvm.fit_model(dataset, backend="native")
    test_set = model.read(tmp_path / "a.arff")
    assert (len(model.predict(test_set)), model.evaluate(test_set).rows) == (3, 2)


def test_a_sheet_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        FRAME.to_excel(workbook, sheet_name="old", index=False)
        FRAME[:3].to_excel(workbook, sheet_name="new", index=False)
    with pytest.raises(pnsvm.InputError, match=r"old, new.*`sheet`"):
        pnsvm.read_data(tmp_path / "a.xlsx")
    assert pnsvm.read_data(tmp_path / "a.xlsx", sheet="new").rows == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", CLEAN.replace("7,", "7.O,"), "line 4, column 'weight'"),
        ("a.csv", CLEAN.replace("7,red,", ""), "line 4 has 2 cells"),
        ("a.csv", CLEAN.replace("red,b", "red,"), "line 4 has no label"),
        ("a.csv", CLEAN.replace("-3", "inf"), "line 3.*infinite"),
        ("a.csv", CLEAN.replace("weight", "colour"), "more than one column"),
        ("a.csv", "a;b\n1,250;x\n2,500;y\n", "thousands or decimals"),
        ("a.svm", "1 1:2\n\n0 1:x\n", "line 3"),
        ("a.svm", "1 1:2\n0 1:2 1:3\n", "line 2.*twice"),
        ("a.svm", "1 1:2\n0 1:nan\n", "line 2"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:30], "damaged"),
        ("a.csv", CLEAN.replace("red", '"red', 1).replace("7,red", '7,red"'), "line 2 opens a quot"),
        ("a.csv", "1.5,a\n1,2,a\n3,4,b\n5,6,b\n", "line 1 has 2 cells"),
        ("a.csv", "oops,2,1\n1,3,0\n2,4,1\n", "header=False"),
        ("a.csv", "colour,kind\n" + "red,a\nblue,b\n" * 9 + "colour,kind\nred,a\n", "header=False"),
        ("a.csv", "colour,kind\n" + "red,a\nblue,b\n" * 5000 + "colour,kind\n", "line 10002 repeats the header"),
        ("a.arff", "@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n1,x\n\n2,y,3\n", "line 7"),
        ("a.jsonl", '{"a": 1, "y": 0}\n{"a": 2, "y": \n', "line 2 is not JSON"),
        ("a.jsonl", '# note\n{"a": 1, "y": 0}\n', "line 1 is not JSON"),
        ("a.jsonl", '{"a": [1], "y": 0}\n', "column 'a' holds lists"),
        ("a.txt", "1 a:2 b:3\n0 a:1 b:5\n", "line 1: 'a:2' is not of the form"),
        ("a.txt", "1 0:1:2 1:3:1\n0 0:2:1 1:4:1\n", "line 1: '0:1:2' is not of the form"),
        ("a.txt", "1,1:2,2:3\n0,1:1,2:4\n", "line 1.*not of the form"),
        ("a.npy", b"\x93NUMPY\x01\x00\x04\x00{(( ", "damaged"),
        ("a.xlsx", "text", "not a workbook"),
        ("a.parquet", "text", "damaged"),
        ("a.csv", bytes(range(256)), "not text"),
    ],
)
def test_malformed_file_error_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(pnsvm.InputError, match=message):
        read_content(tmp_path, name, content)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[{}]]), y=[1])
    with pytest.raises(pnsvm.InputError, match="pickle"):
        pnsvm.read_data(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        "1 1:2 3:1\n1 2:3\n-1 1:-2 7:1\n-1 1:-3\n",
        "@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n1,x\n3,y\n4,y\n",
        '{"a": 1, "d": "2024-01-13", "y": 0}\n{"a": 2, "d": "14/1/24", "y": 0}\n{"a": 7, "d": null, "y": 1}\n',
    ],
)
def test_fuzzed_files_fit_or_raise_pnsvm_error(tmp_path, content):
    fitted_count = 0
    for mutated in generate_mutations(content.encode(), 200):
        try:
            pnsvm.fit_model(read_content(tmp_path, "a.txt", mutated), backend="native")
            fitted_count += 1
        except pnsvm.PnsvmError:
            pass
    assert 0 < fitted_count < 200


def test_wrong_numpy_suffix_is_reported(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    np.savez(tmp_path / "a.npz", X=np.eye(3))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    for right, wrong in ((".npy", ".npz"), (".npz", ".npy"), (".zip", ".npz")):
        with pytest.raises(pnsvm.InputError, match=f"its suffix to {right}"):
            read_content(tmp_path, f"b{wrong}", (tmp_path / f"a{right}").read_bytes())


def test_option_types_are_validated(tmp_path):
    assert read_content(tmp_path, "a.csv", CLEAN, ignore=np.int64(1), categorical=None).columns == ["weight", "colour"]
    with pytest.raises(pnsvm.InputError, match="header must be"):
        read_content(tmp_path, "a.csv", CLEAN, header="no")


@pytest.mark.parametrize("targets", [[1.5, None, 2.5, None, 4.0, 5.0], ["1.5", "n/a", "2.5", None, "4", "5"]])
def test_memory_mapped_parquet_skips_rows_without_target(tmp_path, monkeypatch, targets):
    monkeypatch.setattr("pnsvm.io.formats.memory_maps.MAX_IN_MEMORY_ENTRIES", 4)
    monkeypatch.setattr("pnsvm.io.formats.memory_maps.BATCH_ENTRIES", 2)
    frame = pd.DataFrame({"a": [1, 90, None, 80, 2, 3], "b": range(6), "target": targets})
    frame.to_parquet(tmp_path / "a.parquet")
    dataset = pnsvm.read_data(tmp_path / "a.parquet", task="regression")
    assert isinstance(dataset.X, np.memmap)
    assert dataset.X.tolist() == [[1, 0], [2, 2], [2, 4], [3, 5]]
    assert dataset.y.tolist() == [1.5, 2.5, 4, 5]


def test_libsvm_regression_targets_are_parsed_as_numbers(tmp_path):
    path = tmp_path / "a.svm"
    path.write_text("1.1 1:1\n1.10 1:2\n1E2 1:3\n+07 1:4\n")
    dataset = pnsvm.read_data(path, task="regression")
    assert dataset.y.tolist() == [1.1, 1.1, 100, 7]
    assert pnsvm.read_data(path, layout=dataset.layout, task="regression").y.tolist() == [1.1, 1.1, 100, 7]
