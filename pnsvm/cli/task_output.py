"""The output of `fit`, `evaluate` and `show` for the tasks with one function and no classes."""

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pnsvm
from pnsvm.cli.flags import format_as_flags
from pnsvm.cli.variants import format_variant, summarize_variant
from pnsvm.text import escape_control_characters, format_table, serialize_p

if TYPE_CHECKING:
    from pnsvm.io.encoding import Encoding

MAX_SHOWN_WEIGHTS = 20
SHOWN_SETTINGS = ("p", "nu", "C", "epsilon", "margin")
METRIC_TEMPLATES = {
    "rows": "Rows: {:,}",
    "mean_absolute_error": "Mean absolute error: {:.6g}",
    "median_absolute_error": "Median absolute error: {:.6g}",
    "root_mean_squared_error": "Root mean squared error: {:.6g}",
    "r2": "R-squared: {:.4f}",
    "outlier_fraction": "Outliers: {:.2%}",
    "outlier_label": "Label taken for outliers: {}",
    "roc_auc": "ROC AUC: {:.4f}",
}
UNSUPPORTED_OPTIONS = {
    "regression": ("threshold", "positive", "scores", "probabilities"),
    "one-class": ("threshold", "probabilities"),
}


def reject_classifier_options(arguments: Namespace, task: str, *other_names: str) -> None:
    values = {name: getattr(arguments, name, None) for name in (*UNSUPPORTED_OPTIONS[task], *other_names)}
    if flags := [f"--{name}" for name, value in values.items() if value is not None and value is not False]:
        raise pnsvm.InputError(f"This is a {task} model, so it has no classes. Omit {' and '.join(flags)}.")


def summarize_function(model: Any) -> dict[str, Any]:
    """Summarize a `RegressionModel` or a `OneClassModel`."""
    if model.task == "regression":
        function = model.regressor
        settings = {"p": serialize_p(function.p), "nu": function.nu, "C": function.C, "epsilon": function.epsilon}
        support_vectors = function.support_vectors
        constraints = model.constraints
    else:
        function = model.hyperplane
        settings = {"nu": function.nu, "margin": function.margin}
        support_vectors = model.support_vectors
        constraints = []
    return {
        "task": model.task,
        "label": model.encoding.layout.label,
        **settings,
        "gap": function.gap,
        "backend": function.backend,
        "scale": model.encoding.scaling,
        "features": len(model.encoding.features),
        **summarize_variant(support_vectors, constraints),
        **(_summarize_weights(model.encoding, function.coef, function.intercept) if support_vectors is None else {}),
        "notes": [format_as_flags(note) for note in model.notes],
    }


def _summarize_weights(encoding: Encoding, scaled_coef: Any, scaled_intercept: float) -> dict[str, Any]:
    """The weights are in decreasing order of their scaled magnitudes, and omit zeros."""
    import numpy as np

    from pnsvm.estimators.base_model import unscale_weights

    features = encoding.features
    coef, intercept = unscale_weights(encoding, scaled_coef, scaled_intercept)
    used = np.argsort(-np.abs(scaled_coef), kind="stable")[: np.count_nonzero(scaled_coef)]
    return {
        "features_used": len(used),
        "intercept": float(intercept),
        "weights": {features[index]: float(coef[index]) for index in used},
        "scaled_weights": {features[index]: float(scaled_coef[index]) for index in used},
    }


def format_function(summary: dict[str, Any]) -> str:
    label = f" of {summary['label']!r}" if summary["label"] else ""
    title = f"Regression{label}" if summary["task"] == "regression" else "One class"
    used_count = summary.get("features_used", summary["features"])
    settings = [f"{name} = {float(summary[name]):.4g}" for name in SHOWN_SETTINGS if name in summary]
    lines = [
        f"{title}. Features used: {used_count:,} of {summary['features']:,}. Scaling: {summary['scale']}.",
        f"{', '.join(settings)}. Gap: {summary['gap']:.0e}. Backend: {summary['backend']}.",
        *format_variant(summary),
    ]
    text = "\n".join(map(escape_control_characters, lines))
    if "weights" not in summary:
        return text
    names = list(summary["weights"])[:MAX_SHOWN_WEIGHTS]
    rows = [[name, f"{summary['weights'][name]:+.4g}", f"{summary['scaled_weights'][name]:+.4g}"] for name in names]
    rows.append(["(intercept)", f"{summary['intercept']:+.4g}", ""])
    return f"{text}\n\n{format_table(rows, ['feature', 'weight per unit', 'scaled weight'])}"


def format_metrics(evaluation: Any) -> str:
    """Format a `RegressionEvaluation` or an `OutlierEvaluation`."""
    metrics = asdict(evaluation)
    lines = [
        template.format(metrics[name]) for name, template in METRIC_TEMPLATES.items() if metrics.get(name) is not None
    ]
    return "\n".join(map(escape_control_characters, lines))
