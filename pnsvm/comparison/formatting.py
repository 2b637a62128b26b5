"""Short labels for the fields of a run, used by the terminal, the report, the figures and LaTeX."""

import json
import math
from typing import Any

from pnsvm.comparison.records import RunRecord

REDUCED_LABEL = "(reduced)"
REDUCED_EXPLANATION = (
    f"{REDUCED_LABEL} means that pnsvm's row and column reduction ran in front of the backend: "
    "the time is that of a loop over small subproblems, not of the backend on the full problem."
)


def format_optional(value: Any, specification: str) -> str:
    return "" if value is None else format(value, specification)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_p(p: float) -> str:
    return "∞" if p == math.inf else f"{p:g}"


def format_nu(record: RunRecord) -> str:
    value = record.nu if isinstance(record.nu, str) else f"{record.nu:g}"
    return f"{value} (auto)" if record.auto_nu else value


def format_backend(record: RunRecord) -> str:
    return f"{record.backend} {REDUCED_LABEL}" if record.reduce else record.backend


def format_options(options: dict[str, Any] | None) -> str:
    return " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in (options or {}).items()
    )


def format_task(record: RunRecord) -> str:
    """Describe the task in ASCII, apart from the data's name."""
    title = f"{record.data} ({record.rows:,} x {record.columns:,}), p={record.p:g}, nu={format_nu(record)}"
    return f"{title}, tol={record.tol:g}{'' if record.fit_intercept else ', no intercept'}"


def format_spread(record: RunRecord) -> str:
    """Files of format versions 1 and 2 store a spread of 0 for a run that was timed once."""
    return format_optional(record.seconds_spread, ".2g") if record.repeats > 1 else ""


def format_accuracy(accuracy: float | None, row_count: int | None) -> str:
    return format_optional(accuracy, ".1%") + (f" of {row_count:,}" if row_count else "")


def format_solved_rows(record: RunRecord) -> str:
    if not record.solved_rows:
        return ""
    if record.solved_rows == record.rows:
        return "all"
    return f"reduced to {record.solved_rows:,}" if record.reduce else f"{record.solved_rows:,} internally"
