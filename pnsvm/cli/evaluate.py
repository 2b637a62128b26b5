"""Measure a model's accuracy on a labelled file."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

import pnsvm
from pnsvm.cli import shared
from pnsvm.cli.task_output import format_metrics, reject_classifier_options
from pnsvm.text import escape_control_characters, format_table

if TYPE_CHECKING:
    from pnsvm.estimators.metrics import Evaluation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", metavar="DATA", help="a file, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--label", metavar="COLUMN", help="the label column's name (default: as in training)")
    shared.add_threshold_arguments(parser)
    shared.add_file_options(parser)


def run(arguments: Namespace) -> None:
    model = pnsvm.load_model(arguments.model)
    dataset = model.read(arguments.data, label=arguments.label, **shared.get_file_options(arguments))
    if model.task != "classification":
        reject_classifier_options(arguments, model.task)
        result = model.evaluate(dataset) if arguments.positive is None else model.evaluate(dataset, arguments.positive)
        text = format_metrics(result)
    else:
        result = model.evaluate(dataset, arguments.threshold, arguments.positive)
        text = _format_evaluation(result)
    shared.print_notes(dataset.notes + shared.format_threshold_notes(arguments, model))
    print(json.dumps(asdict(result), indent=2) if arguments.json else text)


def _format_evaluation(result: Evaluation) -> str:
    lines = [
        f"Rows: {result.rows:,}",
        f"Accuracy: {result.accuracy:.2%}",
        f"Balanced accuracy: {result.balanced_accuracy:.2%}",
    ]
    if result.roc_auc is not None:
        lines.append(f"ROC AUC: {result.roc_auc:.4f}")
    if result.log_loss is not None:
        lines.append(f"Log loss: {result.log_loss:.4f}")
    by_class = zip(result.classes, result.precision, result.recall, result.f1, strict=True)
    metrics = {name: [f"{value:.2%}" for value in values] for name, *values in by_class}
    if result.positive is not None:
        precision, recall, f1 = metrics[result.positive]
        name = escape_control_characters(result.positive)
        lines.append(f"Positive class: {name} (precision {precision}, recall {recall}, F1 {f1})")
    confusion = [[name, *counts] for name, counts in zip(result.classes, result.confusion, strict=True)]
    sections = [
        "\n".join(lines),
        format_table([[name, *values] for name, values in metrics.items()], ["class", "precision", "recall", "F1"]),
        format_table(confusion, ["actual \\ predicted", *result.classes]),
    ]
    return "\n\n".join(sections)
