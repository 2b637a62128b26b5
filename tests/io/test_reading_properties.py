"""Round-trip seeded random tables through every format."""

import csv
import datetime
import io
import json
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pnsvm

WORDS = ["red", "grün", "New York", "a, b", 'say "hi"', "x;y", "é", "3rd floor", "A|B"]
LABELS = [["no", "yes"], ["007", "010", "7"], ["1", "2", "U"], ["EU", "NA"], [0, 1], ["<50K", "über"]]
DATE_FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y/%m/%d",
    "%Y-%m-%dT00:00:00Z",
]
TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%I:%M %p"]
CELL_GENERATORS = {
    "amount": lambda generator: round(generator.gauss(0, 10 ** generator.randint(0, 4)), 2),
    "count": lambda generator: generator.randint(0, 3000),
    "city": lambda generator: generator.choice(WORDS),
    "day": lambda generator: datetime.date(2020, 1, 1) + datetime.timedelta(generator.randrange(900)),
    "start": lambda generator: datetime.time(generator.randrange(24), generator.randrange(60)),
}
# A valid file may be rejected only as ambiguous, with a message that names one of these parameters.
DISAMBIGUATING_PARAMETERS = ("`header", "`decimal", "`date_order")


def generate_table(generator):
    rows, classes = generator.randint(12, 40), generator.choice(LABELS)
    kinds = generator.choices(list(CELL_GENERATORS), k=generator.randint(1, 5))
    table = {
        f"{kind} {index}": [None if generator.random() < 0.1 else CELL_GENERATORS[kind](generator) for _ in range(rows)]
        for index, kind in enumerate(kinds)
    }
    return table | {"outcome": [classes[row % len(classes)] for row in range(rows)]}


def write_delimited(table, directory, generator, header=True):
    delimiter, comma = generator.choice(
        [(",", False), (",", True), (";", True), (";", False), ("\t", True), ("|", False)]
    )
    grouping, missing = generator.choice(["", ","]), generator.choice(["", "NA", "?", "n/a"])
    formats = {datetime.date: generator.choice(DATE_FORMATS), datetime.time: generator.choice(TIME_FORMATS)}

    def format_value(value):
        if isinstance(value, int | float):
            written = f"{value:{grouping}}"
            return written.translate(str.maketrans(".,", ",.")) if comma else written
        if type(value) in formats:
            return value.strftime(formats[type(value)])
        return missing if value is None else value

    # A single point is a decimal point, so thousands are marked with one only beside a decimal comma.
    grouping = "" if comma and not any(name.startswith("amount") for name in table) else grouping
    rows = [list(table)] * header + [list(map(format_value, row)) for row in zip(*table.values(), strict=True)]
    if header and generator.random() < 0.3:
        rows = [["Survey of 2024"] + [""] * (len(table) - 1) * generator.randint(0, 1), [], *rows]
    stream, quoting = io.StringIO(), generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=generator.choice(["\n", "\r\n"])).writerows(
        rows
    )
    (directory / "a.csv").write_bytes(
        stream.getvalue().encode(generator.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    return directory / "a.csv"


def write_headerless(table, directory, generator):
    return write_delimited(table, directory, generator, header=False)


def write_json(table, directory, _):
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    (directory / "a.jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    return directory / "a.jsonl"


def write_arff(table, directory, _):
    def format_value(value):
        return "?" if value is None else str(value) if isinstance(value, int | float) else repr(str(value))

    types = {"amount": "real", "count": "integer", "city": "string", "day": "date yyyy-MM-dd", "start": "date HH:mm"}
    types["outcome"] = "{" + ", ".join(map(format_value, set(table["outcome"]))) + "}"
    lines = ["@relation 'a table'", *(f"@attribute\t'{name}'\t{types[name.split()[0]]}" for name in table), "@data"]
    lines += [", ".join(map(format_value, row)) for row in zip(*table.values(), strict=True)]
    (directory / "a.arff").write_text("\n".join(lines), encoding="utf-8")
    return directory / "a.arff"


def write_parquet(table, directory, _):
    pl.DataFrame(table).write_parquet(directory / "a.parquet")
    return directory / "a.parquet"


def write_workbook(table, directory, generator):
    file = directory / generator.choice(["a.xlsx", "a.ods"])
    cells = {name: [str(cell) if isinstance(cell, datetime.time) else cell for cell in table[name]] for name in table}
    pd.DataFrame(cells).to_excel(file, index=False, startrow=generator.randint(0, 2))
    return file


def create_pandas_frame(table, *_):
    return pd.DataFrame(table).convert_dtypes()


def create_polars_frame(table, *_):
    return pl.DataFrame(table)


WRITERS = {write_delimited: 150, write_headerless: 150, write_json: 15, write_arff: 15, write_parquet: 15}
WRITERS |= {write_workbook: 8, create_pandas_frame: 15, create_polars_frame: 15}


def to_python_values(values):
    """Return a column as Python values, with None for a missing one."""
    if values.dtype.kind == "M":
        return values.astype("M8[D]").tolist()
    if values.dtype.kind == "m":
        return [None if value is None else (datetime.datetime.min + value).time() for value in values.tolist()]
    return [None if value != value else value for value in values.tolist()]


@pytest.mark.parametrize("write", WRITERS)
def test_table_round_trips_or_is_rejected_as_ambiguous(tmp_path, write):
    rejected_count = 0
    for seed in range(WRITERS[write]):
        generator = random.Random(seed)
        table = generate_table(generator)
        try:
            dataset = pnsvm.read_data(write(table, tmp_path, generator))
        except pnsvm.InputError as error:
            assert any(option in str(error) for option in DISAMBIGUATING_PARAMETERS), seed
            rejected_count += 1
            continue
        columns = [to_python_values(dataset.column(name)) for name in dataset.columns]
        assert [*columns, dataset.y.tolist()] == list(table.values()), seed
    assert rejected_count <= WRITERS[write] / 8


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(24))
def test_scores_are_independent_of_file_format(tmp_path, seed):
    generator = random.Random(seed)
    table, scored_count = generate_table(generator), 0
    training = create_polars_frame(table) if seed % 3 == 0 else write_json(table, tmp_path, generator)
    with suppress(pnsvm.InputError):
        training = pnsvm.read_data(write_delimited(table, tmp_path, generator)) if seed % 3 == 1 else training
    model = pnsvm.fit_model(training, backend="native")
    scores = model.decision_function(training)
    accuracy = np.mean(model.predict(training) == np.array(table["outcome"]))
    pnsvm.save_model(model, tmp_path / "model")
    model = pnsvm.load_model(tmp_path / "model")
    for write in WRITERS:
        try:
            dataset = model.read(write(table, tmp_path, generator))
        except pnsvm.InputError as error:
            assert any(option in str(error) for option in DISAMBIGUATING_PARAMETERS)
            continue
        assert np.array_equal(model.decision_function(dataset), scores), write
        assert model.evaluate(dataset).accuracy == accuracy
        scored_count += 1
    assert scored_count >= len(WRITERS) - 2


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ",", "na_rep": "NA", "quoting": csv.QUOTE_NONNUMERIC}])
def test_file_with_many_blocks_round_trips(tmp_path, monkeypatch, dialect):
    monkeypatch.setattr("pnsvm.io.delimited.parsing.MIN_BLOCK_BYTES", 1)
    rows = np.arange(5000)
    frame = pd.DataFrame({"size": np.where(rows % 999, rows / 8, np.nan), "city": [f"p{k // 900}" for k in rows]})
    frame.assign(code=np.where(rows < 4000, "007", "7")).to_csv(tmp_path / "a.csv", index=False, **dialect)
    dataset = pnsvm.read_data(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(dataset.X, frame, check_dtype=False)
    assert dataset.y.tolist() == ["007"] * 4000 + ["7"] * 1000
