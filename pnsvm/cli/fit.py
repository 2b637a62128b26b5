"""Train a classifier, a regressor or an outlier detector on a file and save it."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pnsvm
from pnsvm.cli import shared
from pnsvm.cli.flags import format_as_flags
from pnsvm.cli.hyperplanes import (
    MAX_SHOWN_CLASSES,
    format_hyperplanes,
    format_selection,
    list_hyperplane_records,
    summarize_selection,
)
from pnsvm.cli.task_output import format_function, format_metrics, summarize_function
from pnsvm.cli.variants import format_variant, summarize_variant
from pnsvm.text import escape_control_characters, format_table, format_truncated_list, serialize_p

MIN_PREDICTED_FRACTION = 0.1  # of a class's rows: a model that predicts it for fewer gets a note
MAX_SHOWN_WEIGHTS = 8
VARIANT_OPTIONS = ("increasing", "decreasing", "parity", "kernel", "gamma", "degree", "coef0", "cache_size")
DATA_SUFFIXES = {".csv", ".tsv", ".arff", ".parquet", ".pq", ".npy", ".npz", ".xlsx", ".xls", ".ods", ".jsonl", ".data"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, or - for standard input")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL")
    parser.add_argument(
        "--p",
        type=shared.parse_numbers,
        action=shared.ExtendReplacingDefault,
        default="2",
        help="from 1 to inf; with --cv, a list (default: 2)",
    )
    shared.add_problem_arguments(parser, scale="auto")
    parser.add_argument(
        "--task", choices=["classification", "regression", "one-class"], help="(default: classification)"
    )
    shared.add_variant_arguments(parser)
    parser.add_argument("--cache-size", type=float, default=512, metavar="MB", help="of kernel values (default: 512)")
    parser.add_argument("--C", type=float, help="the cost of a unit of loss; for classes, instead of --nu and at p = 2")
    parser.add_argument("--weight", metavar="COLUMN", help="the column that holds each row's weight")
    parser.add_argument("--tfidf", action="store_true", help="convert numeric columns of counts to TF-IDF")
    parser.add_argument("--cv", type=int, nargs="?", const=5, metavar="K", help="choose nu and p by K-fold validation")
    parser.add_argument("--scoring", metavar="NAME", help="what --cv maximises, such as roc_auc (default: accuracy)")
    parser.add_argument("--probability", action="store_true", help="also fit probabilities, on held-out folds")
    parser.add_argument("--balanced", action="store_true", help="give each class the same total weight")
    parser.add_argument(
        "--multi-class",
        choices=["auto", "ovo", "ovr"],
        default="auto",
        help="one-vs-one or one-vs-rest (default: auto)",
    )
    parser.add_argument("--jobs", type=int, dest="n_jobs", metavar="N", help="hyperplanes or folds to fit in parallel")
    parser.add_argument("--backend", default="auto", metavar="NAME", help="(default: auto)")
    shared.add_backend_options(parser)
    parser.add_argument("--tol", type=float, help="the gap to certify (default: 1e-3, and less where that is cheap)")
    parser.add_argument("--time-limit", type=float, metavar="S", help="for each hyperplane")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="make the passes over a .npy file on this Dask cluster")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(arguments: Namespace) -> None:
    shared.check_outputs([arguments.data], arguments.output)
    if Path(arguments.output).exists() and Path(arguments.output).suffix.lower() in DATA_SUFFIXES:
        raise pnsvm.InputError(f"{arguments.output} is a data file, and would be overwritten. Choose another output.")
    dataset = shared.read_training_set(arguments, arguments.weight, arguments.task or "classification")
    with shared.redirect_plugin_output(), ExitStack() as stack:
        if arguments.scheduler:
            from pnsvm.core.operators.cluster import connect_to_scheduler, load_on_workers

            stack.enter_context(connect_to_scheduler(arguments.scheduler))
            all_columns = dataset.layout.all_columns
            indices = [all_columns.index(name) for name in dataset.columns if name in all_columns]
            dataset = replace(dataset, values=load_on_workers(Path(arguments.data), indices))
        model = pnsvm.fit_model(
            dataset,
            p=arguments.p,
            nu=arguments.nu,
            C=arguments.C,
            scale=arguments.scale,
            cv=arguments.cv,
            balanced=arguments.balanced,
            fit_intercept=arguments.fit_intercept,
            backend=arguments.backend,
            tol=arguments.tol,
            time_limit=arguments.time_limit,
            options=dict(arguments.option),
            multi_class=arguments.multi_class,
            n_jobs=arguments.n_jobs,
            probability=arguments.probability,
            scoring=arguments.scoring,
            progress=True,
            positive=arguments.positive,
            tfidf=arguments.tfidf,
            task=arguments.task,
            **{name: getattr(arguments, name) for name in VARIANT_OPTIONS},
        )
        pnsvm.save_model(model, arguments.output)
        if model.task != "classification":
            evaluation = model.evaluate(dataset)
            summary = summarize_function(model) | asdict(evaluation)
            summary["notes"] = [format_as_flags(note) for note in dict.fromkeys(dataset.notes + model.notes)]
            text = f"{format_function(summary)}\n\nOn the training data:\n{format_metrics(evaluation)}"
        else:
            summary = _summarize_fit(model, dataset)
            text = _format_summary(summary, _format_scaling(summary, arguments, dataset))
    shared.print_notes(summary["notes"])
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        print(text, escape_control_characters(f"Saved the model to {arguments.output}."), sep="\n\n")


def _summarize_fit(model: pnsvm.Model, dataset: pnsvm.Dataset) -> dict[str, Any]:
    """With more than two classes, nu and margin are minima over the hyperplanes, and gap is the maximum."""
    import numpy as np

    classes, hyperplanes, features = model.classes.tolist(), model.planes, model.encoding.features
    largest = np.zeros(len(features))
    if model.support_vectors is None:
        coef = np.array([hyperplane.coef for hyperplane in hyperplanes])
        largest = coef[np.abs(coef).argmax(axis=0), np.arange(len(features))]
    used_count = int(np.count_nonzero(largest))
    shown = np.argsort(-np.abs(largest), kind="stable")[: min(MAX_SHOWN_WEIGHTS, used_count)]
    labels, counts = np.unique(dataset.labels, return_counts=True)
    count_by_label = dict(zip(labels.tolist(), counts.tolist(), strict=True))
    predicted = model.predict(dataset)
    notes = dataset.notes + model.notes + _format_prediction_notes(model, predicted, count_by_label)
    return {
        "rows": dataset.rows,
        "columns": len(dataset.columns),
        "features": len(features),
        "features_used": used_count if model.support_vectors is None else len(features),
        "label": dataset.label,
        "classes": classes,
        "positive": model.positive,
        "class_counts": [count_by_label[label] for label in classes],
        "scale": model.encoding.scaling,
        "features_scaled": _count_scaled_features(model),
        "weighted": dataset.weights is not None,
        "p": serialize_p(model.p),
        "multi_class": model.multi_class,
        "nu": min((hyperplane.nu for hyperplane in hyperplanes), key=lambda nu: 0 if nu == "hard" else nu),
        "margin": min(hyperplane.margin for hyperplane in hyperplanes),
        "gap": max(hyperplane.gap for hyperplane in hyperplanes),
        "accuracy": float(np.mean(predicted == dataset.labels)),
        **summarize_selection(model),
        **summarize_variant(model.support_vectors, model.constraints),
        "pairs": list_hyperplane_records(model),
        "largest_weights": {features[index]: float(largest[index]) for index in shown},
        "notes": [format_as_flags(note) for note in dict.fromkeys(notes)],
    }


def _format_prediction_notes(model: pnsvm.Model, predicted: Any, count_by_label: dict[Any, int]) -> list[str]:
    """Name the classes that are predicted for far fewer training rows than they have."""
    predicted_counts = Counter(predicted.tolist())
    classes = model.classes.tolist()
    rare = [label for label in classes if predicted_counts[label] < MIN_PREDICTED_FRACTION * count_by_label[label]]
    if not rare:
        return []
    amount = "almost no" if any(predicted_counts[label] for label in rare) else "no"
    hint = "Add --balanced to weight the classes equally"
    if len(classes) == 2:
        hint += ", or fit with --probability and give predict a --threshold"
    elif model.classes.dtype.kind in "iuf":
        hint += ", or --task regression if the labels are quantities"
    return [f"The model predicts {format_truncated_list(rare)} for {amount} training row. {hint}."]


def _count_scaled_features(model: pnsvm.Model) -> int:
    factor, offset = model.encoding.factor, model.encoding.offset
    return 0 if factor is None or offset is None else int(((factor != 1) | (offset != 0)).sum())


def _format_scaling(summary: dict[str, Any], arguments: Namespace, dataset: pnsvm.Dataset) -> str:
    import scipy.sparse as sp

    if arguments.scale != "auto":
        return str(arguments.scale)
    if summary["scale"] != "none":
        return f"standardised {summary['features_scaled']:,} numeric column(s); --scale none leaves them as they are"
    if arguments.tfidf or dataset.layout.list_columns("text"):
        return "none, since TF-IDF features are normalised"
    if sp.issparse(dataset.values):
        return "none, since the data is sparse"
    if hasattr(dataset.values, "filename") or hasattr(dataset.values, "dask"):
        return "none, since the data stays on disk; --scale standard loads and standardises it"
    return "none, since every feature is 0 or 1"


def _format_summary(summary: dict[str, Any], scaling: str) -> str:
    classes, is_binary = summary["classes"], summary["positive"] is not None
    counts = (f"{name} ({count:,})" for name, count in zip(classes, summary["class_counts"], strict=True))
    label = f"column {summary['label']!r}" if summary["label"] else "given with each row"
    lines = [f"Read {summary['rows']:,} rows and {summary['columns']:,} columns. The label is {label}."]
    if summary["weighted"]:
        lines.append("The rows are weighted.")
    lines.append(f"Classes: {format_truncated_list(counts, MAX_SHOWN_CLASSES)}.")
    if is_binary:
        lines.append(f"Positive class: {summary['positive']}.")
    lines.append(f"Scaling: {scaling}. p = {float(summary['p']):g}.")
    lines += format_variant(summary) + format_selection(summary)
    sections = [
        "\n".join(map(escape_control_characters, lines)),
        format_hyperplanes(summary["pairs"], summary["multi_class"]),
        f"Training accuracy: {summary['accuracy']:.2%}. "
        f"Features used: {summary['features_used']:,} of {summary['features']:,}.",
    ]
    if weights := [[name, f"{weight:+.4g}"] for name, weight in summary["largest_weights"].items()]:
        direction = f"+ favours {classes[1]}" if is_binary else "of any hyperplane"
        sections.append(format_table(weights, ["feature", f"largest weights ({direction})"]))
    return "\n\n".join(sections)
