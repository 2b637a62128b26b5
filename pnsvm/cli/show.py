"""Print a model's training settings, certificates and weights."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

import pnsvm
from pnsvm.cli.flags import format_as_flags
from pnsvm.cli.hyperplanes import (
    MAX_SHOWN_CLASSES,
    MAX_SHOWN_HYPERPLANES,
    format_class_pair,
    format_hyperplanes,
    format_selection,
    list_hyperplane_records,
    summarize_selection,
)
from pnsvm.cli.task_output import format_function, summarize_function
from pnsvm.cli.variants import format_variant, summarize_variant
from pnsvm.text import escape_control_characters, format_table, format_truncated_list, serialize_p

MAX_BINARY_WEIGHTS = 20
MAX_MULTICLASS_WEIGHTS = 5  # for each hyperplane


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--json", action="store_true", help="print JSON, with every hyperplane and non-zero weight")


def run(arguments: Namespace) -> None:
    model = pnsvm.load_model(arguments.model)
    if model.task != "classification":
        summary = summarize_function(model)
        print(json.dumps(summary, indent=2) if arguments.json else format_function(summary))
    elif arguments.json:
        print(json.dumps(_summarize_model(model, None), indent=2))
    else:
        max_weight_count = MAX_BINARY_WEIGHTS if len(model.planes) == 1 else MAX_MULTICLASS_WEIGHTS
        print(_format_summary(_summarize_model(model, max_weight_count)))


def _add_weights(records: list[dict[str, Any]], model: pnsvm.Model, max_weight_count: int | None) -> None:
    import numpy as np

    from pnsvm.estimators.model import create_unscaled_predictor

    features, unscaled = model.encoding.features, create_unscaled_predictor(model)
    for record, scaled, coef, intercept in zip(records, model.planes, unscaled.coef, unscaled.intercept, strict=True):
        used = np.flatnonzero(coef)
        # An unscaled weight depends on its column's unit, so the scaled weights select the features to show.
        selected = used[np.argsort(-np.abs(scaled.coef[used]), kind="stable")[:max_weight_count]]
        ranked = selected[np.argsort(-np.abs(coef[selected]), kind="stable")]
        record["scaled_weights"] = {features[index]: float(scaled.coef[index]) for index in ranked}
        record["intercept"] = float(intercept)
        record["features_used"] = len(used)
        record["weights"] = {features[index]: float(coef[index]) for index in ranked}


def _summarize_model(model: pnsvm.Model, max_weight_count: int | None) -> dict[str, Any]:
    records = list_hyperplane_records(model)
    if model.support_vectors is None:
        _add_weights(records, model, max_weight_count)
    return {
        "label": model.encoding.layout.label,
        "classes": model.classes.tolist(),
        "positive": model.positive,
        "p": serialize_p(model.p),
        "multi_class": model.multi_class,
        "scale": model.encoding.scaling,
        "features": len(model.encoding.features),
        **summarize_variant(model.support_vectors, model.constraints),
        **summarize_selection(model),
        "probabilities": model.calibration is not None,
        "notes": [format_as_flags(note) for note in model.notes],
        "planes": records,
    }


def _format_summary(summary: dict[str, Any]) -> str:
    label = f" of {summary['label']!r}" if summary["label"] else ""
    positive = "" if summary["positive"] is None else f" Positive class: {summary['positive']}."
    is_scaled = summary["scale"] != "none"
    lines = [
        f"Classes{label}: {format_truncated_list(summary['classes'], MAX_SHOWN_CLASSES)}.{positive}",
        f"p = {float(summary['p']):g}. Features: {summary['features']:,}. Scaling: {summary['scale']}. "
        f"Probabilities: {'yes' if summary['probabilities'] else 'no'}.",
        *format_variant(summary),
        *format_selection(summary),
        *summary["notes"],
    ]
    caption = "The most influential weights, per unit of each unscaled feature. --json lists all."
    sections = [
        "\n".join(map(escape_control_characters, lines)),
        format_hyperplanes(summary["planes"], summary["multi_class"]),
    ]
    if summary["kernel"] != "linear":
        return "\n\n".join(sections)
    sections += [
        f"{caption}\nThe scaled weights are comparable between features." if is_scaled else caption,
        *(_format_weights(record, is_scaled) for record in summary["planes"][:MAX_SHOWN_HYPERPLANES]),
    ]
    return "\n\n".join(sections)


def _format_weights(record: dict[str, Any], is_scaled: bool) -> str:
    title = f"{format_class_pair(record)}: + favours {record['classes'][-1]}; {record['features_used']:,} features used"
    rows = [
        [name, f"{weight:+.4g}", f"{record['scaled_weights'][name]:+.4g}"] for name, weight in record["weights"].items()
    ]
    rows.append(["(intercept)", f"{record['intercept']:+.4g}", ""])
    header = ["feature", "weight", "scaled"] if is_scaled else ["feature", "weight"]
    return f"{escape_control_characters(title)}\n{format_table([row[: len(header)] for row in rows], header)}"
