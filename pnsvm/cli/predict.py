"""Predict a label or a number for each row of a file."""

import csv
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import pnsvm
from pnsvm.cli import shared
from pnsvm.cli.task_output import reject_classifier_options
from pnsvm.files import replace_atomically
from pnsvm.text import escape_control_characters, escape_formula

OUTPUT_DELIMITERS = {".tsv": "\t"}
BINARY_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".pq", ".npy", ".npz", ".gz", ".zip", ".model"}

Columns = dict[str, list[str]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", metavar="DATA", help="a file, or - for standard input; it need not have the label")
    parser.add_argument("-o", "--output", metavar="FILE.csv", help="write CSV with a header (default: print lines)")
    parser.add_argument(
        "--keep", **shared.COLUMN_LIST, help="columns to copy in front of the prediction, such as an id"
    )
    parser.add_argument("--scores", action="store_true", help="add the score, or each class's score or votes")
    parser.add_argument("--probabilities", action="store_true", help="add each class's probability")
    shared.add_threshold_arguments(parser)
    shared.add_file_options(parser)


def run(arguments: Namespace) -> None:
    shared.check_outputs([arguments.model, arguments.data], arguments.output)
    if arguments.output and Path(arguments.output).suffix.lower() in BINARY_SUFFIXES:
        raise pnsvm.InputError(f"--output writes CSV, so it cannot be {arguments.output}. Use the suffix .csv or .tsv.")
    model = pnsvm.load_model(arguments.model)
    dataset = model.read(arguments.data, keep=arguments.keep, **shared.get_file_options(arguments))
    if model.task == "regression":
        reject_classifier_options(arguments, model.task)
        results = {"prediction": [f"{value:.12g}" for value in model.predict(dataset).tolist()]}
    elif model.task == "one-class":
        reject_classifier_options(arguments, model.task, "positive")
        scores = model.decision_function(dataset).tolist()
        results = {"prediction": ["-1" if score < 0 else "1" for score in scores]}
        results |= {"score": [f"{score:.9g}" for score in scores]} if arguments.scores else {}
    else:
        results = _compute_results(model, dataset, arguments)
    if arguments.output and (duplicates := [name for name in dataset.kept if name in results]):
        raise pnsvm.InputError(f"--keep would give the output two columns named {duplicates[0]!r}. Rename it in DATA.")
    columns = [list(map(escape_formula, cells)) for cells in dataset.kept.values()] + list(results.values())
    shared.print_notes(dataset.notes + shared.format_threshold_notes(arguments, model))
    if arguments.output:
        _write_csv(arguments.output, [*dataset.kept, *results], columns)
    else:
        print("\n".join("\t".join(map(escape_control_characters, row)) for row in zip(*columns, strict=True)))


def _compute_results(model: pnsvm.Model, dataset: pnsvm.Dataset, arguments: Namespace) -> Columns:
    """Return the prediction, score and probability columns as formatted cells, by column name."""
    classes = model.classes.tolist()
    cell_by_label = {label: str(escape_formula(label)) for label in classes}
    labels = model.predict(dataset, arguments.threshold, arguments.positive)
    columns = {"prediction": [cell_by_label[label] for label in labels.tolist()]}
    if arguments.scores:
        scored_classes = classes[1:] if len(classes) == 2 else classes
        columns |= _format_columns("score", scored_classes, model.decision_function(dataset))
    if arguments.probabilities:
        columns |= _format_columns("probability", classes, model.predict_proba(dataset))
    return columns


def _format_columns(prefix: str, classes: list[Any], values: Any) -> Columns:
    by_class = zip(classes, values.reshape(-1, len(classes)).T.tolist(), strict=True)
    return {f"{prefix}_{label}": [f"{value:.9g}" for value in column] for label, column in by_class}


def _write_csv(path: str, header: list[str], columns: list[list[str]]) -> None:
    delimiter = OUTPUT_DELIMITERS.get(Path(path).suffix.lower(), ",")
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(escape_formula, header))
        writer.writerows(zip(*columns, strict=True))
