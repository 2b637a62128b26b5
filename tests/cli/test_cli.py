import io
import json
from pathlib import Path

import pytest
from conftest import SHARED, shared
from support.file_helpers import run_fit

TRAIN = "id,size,colour,kind\n1,2,red,a\n2,3,blue,a\n3,?,red,a\n4,-2,red,b\n5,-3,blue,b\n6,4,blue,a\n"
OPTIONS = {
    "penguins.csv": ["--label", "species"],
    "letter.txt.xz": ["--label", 1],
    "glass.data": ["--ignore", 1],
    "breast-cancer-wisconsin.data": ["--ignore", 1],
}
SLOW_IMPORTS = {"pandas", "polars", "sklearn", "numba", "fsspec", "matplotlib", "python_calamine"}
INDEX = SHARED / "data" / "INDEX.tsv"
INDEX_ROWS = [line.split("\t") for line in INDEX.read_text().splitlines()[1:]] if INDEX.exists() else []
OTHER_TASKS = ("regression", "anomaly", "multilabel", "text")
FILES = sorted(row[0] for row in INDEX_ROWS if row[4] not in OTHER_TASKS) or ["absent"]


def test_fit_predict_evaluate(cli):
    Path("train.csv").write_text(TRAIN)
    status, output, errors = cli("fit", "train.csv", "-o", "model", "--ignore", "id", "--scale", "standard")
    assert (status, "6 rows" in output, "size" in output, "Filled 1 missing" in errors) == (
        0,
        True,
        True,
        True,
    )
    Path("new.csv").write_text("Colour;SIZE\nred;5,5\ngreen;-4\n")
    assert cli("predict", "model", "new.csv")[1] == "a\nb\n"
    Path("bare.csv").write_text("7,-9,red\n")
    label, score = cli("predict", "model", "bare.csv", "--scores")[1].split("\t")
    assert (label, float(score) > 1) == ("b", True)
    Path("test.csv").write_text("kind,size,colour\nA,5,red\na,-5,red\nb,-5,red\n")
    result = json.loads(cli("evaluate", "model", "test.csv", "--json")[1])
    assert (result["confusion"], result["balanced_accuracy"]) == ([[1, 1], [0, 1]], 0.75)


def test_fit_cross_validates(cli):
    Path("train.csv").write_text(TRAIN)
    assert "20 setting" in str(run_fit(cli, "train.csv", "--ignore", "id", "--cv", 2, "--p", "2,inf")["notes"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit none.csv -o model", "No such file"),
        ("fit train.csv -o model --p 0.5", "from 1 to inf"),
        ("fit train.csv -o model --nu 0.9", "at most 0.666667"),
        ("fit train.csv -o model --label weight", "no column 'weight'"),
        ("fit train.csv -o model --backend highs", "LP only"),
        ("fit train.csv -o train.csv", "overwritten"),
        ("fit train.csv -o no/model", "no directory"),
        ("compare train.csv --backend nosuch", "no backend"),
        ("compare train.csv --backend highs --p 2", "LP only"),
        ("fit train.csv -o model --encoding klingon", "no encoding"),
        ("fit train.csv -o model --delimiter ;;", "one character"),
        ("fit train.csv -o model --weight size", "line 4, column 'size': the weight is missing"),
        ("fit train.csv -o model --sheet a", "Omit --sheet"),
        ("compare --decimal ,", "--decimal can only"),
        ("compare --no-header", "--header can only"),
        ("study angles -o out --no-intercept --ignore a", "--ignore and --no-intercept can only"),
        ("fit train.csv -o model --time-limit 1e-9", "time limit"),
        ("fit other.csv -o train.csv", "is a data file"),
        ("compare train.csv --p 2 --p 0.5 --p 3", "from 1 to inf"),
        ("compare --p x", "not a number"),
        ("export train.csv -o a.lp --p 3", ".nl"),
        ("predict train.csv train.csv", "not a pnsvm model"),
    ],
)
def test_invalid_input_prints_one_error_and_modifies_no_file(cli, arguments, message):
    Path("train.csv").write_text(TRAIN)
    Path("model").write_text("old")
    status, output, errors = cli(*arguments.split())
    assert (status != 0, output, errors.count("error:"), message in errors) == (True, "", 1, True)
    assert (Path("model").read_text(), Path("train.csv").read_text()) == ("old", TRAIN)


def test_numbers_and_names_are_read_as_in_training(cli):
    Path("train.csv").write_text("price;size;buy\n900,5;1;no\n950;2;no\n1.200,50;1;yes\n1.300;2;yes\n")
    run_fit(cli, "train.csv")
    Path("point.csv").write_text("size;price\n2;1.250\n")
    assert cli("predict", "model", "point.csv")[1] == "yes\n"
    Path("unlabelled.csv").write_text("size,price,buy\n1,1250\n2,920\n2,1400\n")
    assert cli("predict", "model", "unlabelled.csv")[1] == "yes\nno\nyes\n"


def test_a_header_without_a_cell_for_the_row_names(cli):
    Path("r.txt").write_text('"a" "b" "kind"\n"1" 0.5 2 "x"\n"2" 0.7 3 "x"\n"3" -0.5 2 "y"\n"4" -1 1 "y"\n')
    assert set(run_fit(cli, "r.txt")["largest_weights"]) <= {"a", "b"}


@pytest.mark.parametrize(
    ("text", "command", "message"),
    [
        ("a,b,c,kind\n1,2,x\n1,3,y\n2,5,y\n", "fit in.csv -o model", "4 names but the rows have 3"),
        ("pop;kind\n1.200;x\n950;y\n12.500;x\n", "fit in.csv -o model", "may mark thousands"),
        ("a,price\n" + "".join(f"{k % 3},{k}\n" for k in range(30)), "fit in.csv -o model", "measurements"),
        ("a,kind\n1,x\n2,y\n3,x\n4,y\n", "export in.csv -o a.lp --nu 0.1", "no margin"),
        ("a,kind\n1,x\n2,y\n", "suite suite.toml --csv in.csv", "overwritten"),
    ],
)
def test_ambiguous_files_are_rejected(cli, text, command, message):
    Path("in.csv").write_text(text)
    Path("suite.toml").write_text('[[data]]\nfile = "in.csv"\n')
    status, _, errors = cli(*command.split())
    assert (status, message in errors, Path("in.csv").read_text()) == (2, True, text)


def test_closed_pipe_gives_no_traceback(site):
    (site.folder / "train.csv").write_text(TRAIN)
    with site.start("-m", "pnsvm", "fit", "train.csv", "-o", "model", "--backend", "native") as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert (site.folder / "model").exists()


@pytest.mark.parametrize("name", FILES)
def test_every_public_file_fits(cli, name):
    result = run_fit(cli, shared(f"data/{name}"), *OPTIONS.get(name, []))
    index = {line.split("\t")[0]: line.split("\t") for line in shared("data/INDEX.tsv").read_text().splitlines()}
    assert result["rows"] == int(index[name][2])
    assert result["gap"] <= 1e-3
    assert result["accuracy"] > max(result["class_counts"]) / result["rows"]
    missing = {"breast-cancer-wisconsin.data": "16 missing", "penguins.csv": "11 missing text"}
    assert missing.get(name, "") in str(result["notes"])


def test_fit_reports_scaling(cli):
    Path("train.csv").write_text("size,flag,colour,kind\n1,0,red,a\n1,1,blue,a\n5,0,red,b\n5,1,blue,b\n")
    assert "standardised 1 numeric column" in cli("fit", "train.csv", "-o", "model")[1]
    # Standardised, the sizes are -1 and 1. As they are, they lie 2 from their middle.
    result = run_fit(cli, "train.csv", "--nu", "hard")
    assert (result["scale"], result["features_scaled"], result["margin"]) == ("standard", 1, pytest.approx(1))
    result = run_fit(cli, "train.csv", "--nu", "hard", "--scale", "none")
    assert (result["scale"], result["margin"]) == ("none", pytest.approx(2))
    Path("train.svm").write_text("0 1:1\n1 1:5\n")
    assert "none, since the data is sparse" in cli("fit", "train.svm", "-o", "model")[1]


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TRAIN.encode())))
    assert run_fit(cli, "-", "--ignore", "id")["rows"] == 6
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"size,colour\n9,red\n-9,red\n")))
    assert cli("predict", "model", "-")[1] == "a\nb\n"


def test_dialect_options_are_stored_for_prediction(cli):
    rows = "цена!день!вид\n1,250!01/02/2024!да\n1,500!02/02/2024!да\n9,250!01/03/2024!нет\n9,500!02/03/2024!нет\n"
    Path("train.csv").write_bytes(rows.encode("cp1251"))
    dialect_options = ["--encoding", "cp1251", "--delimiter", "!", "--decimal", ",", "--date-order", "dmy"]
    assert run_fit(cli, "train.csv", *dialect_options)["classes"] == ["да", "нет"]
    assert cli("predict", "model", "train.csv")[1] == "да\nда\nнет\nнет\n"
    assert json.loads(cli("evaluate", "model", "train.csv", "--json", *dialect_options)[1])["accuracy"] == 1
    assert cli("export", "train.csv", "-o", "a.lp", *dialect_options)[0] == 0


def test_weights_are_repeated_rows(cli):
    rows = [(1, "a", 3), (2, "a", 1), (4, "a", 1), (3, "b", 2), (6, "b", 1), (7, "b", 2), (90, "a", 0), (5, "c", 0)]
    Path("weighted.csv").write_text("x,kind,n\n" + "".join(f"{x},{kind},{n}\n" for x, kind, n in rows))
    Path("repeated.csv").write_text("x,kind\n" + "".join(f"{x},{kind}\n" * n for x, kind, n in rows))
    repeated = run_fit(cli, "repeated.csv", "--nu", 0.8, "--balanced")
    weighted = run_fit(cli, "weighted.csv", "--nu", 0.8, "--balanced", "--weight", "n")
    assert (weighted["classes"], weighted["margin"]) == (["a", "b"], pytest.approx(repeated["margin"], rel=1e-5))
    Path("new.csv").write_text("0\n9\n")
    assert cli("predict", "model", "new.csv")[1] == "a\nb\n"


@pytest.mark.parametrize(("name", "text"), [("a.csv", TRAIN), ("a.svm", "0 1:1\n0 1:2\n1 1:5 2:1\n1 1:6\n")])
def test_fit_and_predict_avoid_slow_imports(site, name, text):
    (site.folder / name).write_text(text)
    program = f"""if True:
        import sys
        from pnsvm.cli import main
        assert main(["fit", "{name}", "-o", "model"]) == 0
        assert main(["predict", "model", "{name}"]) == 0
        print("Imported:", *sorted({SLOW_IMPORTS!r} & set(sys.modules)))
    """
    status, output, errors = site.python("-c", program)
    assert (status, output.splitlines()[-1:]) == (0, ["Imported:"]), errors


@pytest.mark.parametrize("command", ["fit data.csv -o model", "compare", "export data.csv -o model.lp"])
def test_unknown_kernel_error_lists_only_accepted_kernels(cli, command):
    status, _, errors = cli(*command.split(), "--kernel", "sigmoid")
    assert status == 2
    assert all(name in errors for name in ("linear", "rbf", "poly"))
    assert "precomputed" not in errors
