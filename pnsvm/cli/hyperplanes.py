"""Format a model's hyperplanes and their certificates, for `fit` and `show`."""

from dataclasses import asdict
from typing import Any

import pnsvm
from pnsvm.text import format_table

MAX_SHOWN_CLASSES = 12
MAX_SHOWN_HYPERPLANES = 10  # more are summarised
CERTIFICATE_FIELDS = ("nu", "nu_range", "margin", "gap", "backend")

Record = dict[str, Any]


def list_hyperplane_records(model: pnsvm.Model) -> list[Record]:
    from pnsvm.estimators.hyperplane import list_hyperplane_classes

    classes = model.classes.tolist()
    class_indices = list_hyperplane_classes(len(classes), model.multi_class)
    return [
        {"classes": [classes[index] for index in indices]}
        | {name: getattr(hyperplane, name) for name in CERTIFICATE_FIELDS}
        for indices, hyperplane in zip(class_indices, model.planes, strict=True)
    ]


def summarize_selection(model: pnsvm.Model) -> Record:
    """Return the `selection` entry of a JSON summary."""
    return {"selection": model.selection and asdict(model.selection) | {"description": str(model.selection)}}


def format_selection(summary: Record) -> list[str]:
    if summary["selection"] is None:
        return []
    scheme = {"ovo": "one-vs-one; ", "ovr": "one-vs-rest; "}[summary["multi_class"]] * (len(summary["classes"]) > 2)
    return [f"Selected: {scheme}{summary['selection']['description']}."]


def format_class_pair(record: Record) -> str:
    return " vs ".join(map(str, [*record["classes"], "rest"][:2]))


def format_hyperplanes(records: list[Record], multi_class: str) -> str:
    if len(records) > MAX_SHOWN_HYPERPLANES:
        return _format_statistics(records, multi_class)
    from pnsvm.solver.zero_margin import format_nu_range

    columns = {
        "classes": [format_class_pair(record) for record in records],
        "nu": [_format_nu(record["nu"]) for record in records],
        "nu known to work": [format_nu_range(*record["nu_range"]) if record["nu_range"] else "" for record in records],
        "margin": [f"{record['margin']:.7g}" for record in records],
        "gap": [f"{record['gap']:.0e}" for record in records],
        "backend": [record["backend"] for record in records],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    return format_table([list(row) for row in zip(*shown.values(), strict=True)], list(shown))


def _format_statistics(records: list[Record], multi_class: str) -> str:
    scheme = "each class against the rest" if multi_class == "ovr" else "each pair of classes"
    backends = " and ".join(dict.fromkeys(record["backend"] for record in records))
    nus, margins, gaps = (sorted(record[name] for record in records) for name in ("nu", "margin", "gap"))
    ranks = {"minimum": 0, "median": len(records) // 2, "maximum": -1}
    rows = [[name, _format_nu(nus[rank]), f"{margins[rank]:.4g}", f"{gaps[rank]:.0e}"] for name, rank in ranks.items()]
    title = f"{len(records):,} hyperplanes, one for {scheme}, solved by {backends}. --json lists them."
    return f"{title}\n{format_table(rows, ['', 'nu', 'margin', 'gap'])}"


def _format_nu(nu: Any) -> str:
    return "hard" if nu == "hard" else f"{nu:.4g}"
