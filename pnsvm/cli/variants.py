"""Format a model's kernel and constraints, for `fit` and `show`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pnsvm.text import format_truncated_list

if TYPE_CHECKING:
    from pnsvm.core.kernels.support_vectors import SupportVectors
    from pnsvm.io.column_constraints import ConstraintRecord

MAX_SHOWN_CONSTRAINTS = 30
PARAMETERS_BY_KERNEL = {"rbf": ["gamma"], "poly": ["gamma", "degree", "coef0"], "precomputed": []}


def summarize_variant(support_vectors: SupportVectors | None, constraints: list[ConstraintRecord]) -> dict[str, Any]:
    """Return the `kernel` and `constraints` entries of a JSON summary, with the kernel's parameters."""
    summary: dict[str, Any] = {"kernel": "linear", "constraints": [asdict(record) for record in constraints]}
    if support_vectors is not None:
        kernel = support_vectors.kernel
        summary |= {"kernel": kernel.name, "support_vectors": len(support_vectors.rows)}
        summary |= {name: getattr(kernel, name) for name in PARAMETERS_BY_KERNEL[kernel.name]}
    return summary


def format_variant(summary: dict[str, Any]) -> list[str]:
    lines = []
    if summary["kernel"] != "linear":
        parameters = "".join(f", {name} = {summary[name]:.4g}" for name in PARAMETERS_BY_KERNEL[summary["kernel"]])
        lines.append(f"Kernel: {summary['kernel']}{parameters}. Support vectors: {summary['support_vectors']:,}.")
    for title, binds in (("Constraints that bind", True), ("Other constraints", False)):
        names = [
            f"{record['name']} ({record['kind']})" for record in summary["constraints"] if record["binds"] == binds
        ]
        if names or (binds and summary["constraints"]):
            lines.append(f"{title}: {format_truncated_list(names, MAX_SHOWN_CONSTRAINTS) or 'none'}.")
    return lines
