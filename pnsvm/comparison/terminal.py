"""A comparison as text for the terminal."""

import textwrap

from pnsvm.comparison.formatting import (
    REDUCED_EXPLANATION,
    format_backend,
    format_optional,
    format_options,
    format_solved_rows,
    format_task,
)
from pnsvm.comparison.records import RunRecord, group_by
from pnsvm.comparison.tables import Cells, Table, create_error_table, create_rank_table, format_accuracies
from pnsvm.text import escape_control_characters, format_table

ASCII_SYMBOLS = str.maketrans({"ν": "nu", "∞": "inf", "χ": "chi", "²": "2"})  # not every terminal has these
LINE_WIDTH = 110
# These columns are aligned left.
TEXT_COLUMNS = ("backend", "program", "status", "rows", "metric", "evaluated on", "evaluated backend", "fastest")


def format_comparison(records: list[RunRecord]) -> str:
    if not records:
        return "No run finished."
    blocks = [_format_task_table(group) for group in group_by(records, lambda record: record.task).values()]
    thread_counts = ", ".join(sorted({str(record.threads) for record in records}))
    legend = [
        f"* marks auto's backend. Seconds are medians, on {thread_counts} thread(s); build includes model transfer.",
        '"total" and "solver" are ratios to the fastest time; "solver" excludes the Pyomo model and the certificate.',
    ]
    if any(record.reduce for record in records):
        legend.append(textwrap.fill(REDUCED_EXPLANATION, LINE_WIDTH))
    tables = [create_error_table(records), create_rank_table(records)]
    return "\n\n".join([*blocks, "\n".join(legend), *(_format_summary(table) for table in tables if table.sections)])


def _format_rows(rows: list[Cells], columns: list[str]) -> str:
    left_aligned = [index for index, name in enumerate(columns) if name in TEXT_COLUMNS]
    header, *body = (
        [cell.translate(ASCII_SYMBOLS) for cell in cells]
        for cells in (columns, *([row[name] for name in columns] for row in rows))
    )
    return format_table(body, header, left_aligned)


def _format_summary(table: Table) -> str:
    blocks = [textwrap.fill(f"{table.title}. {table.caption}", LINE_WIDTH)]
    for heading, rows in table.sections:
        blocks.append(f"{escape_control_characters(heading)}\n{_format_rows(rows, table.columns)}")
    return "\n\n".join(blocks).translate(ASCII_SYMBOLS)


def _format_ratio(record: RunRecord, task_records: list[RunRecord], field: str) -> str:
    """Format `field` relative to its minimum over the certified runs of the task."""
    values = [value for other in task_records if other.is_certified and (value := getattr(other, field))]
    return f"{getattr(record, field) / min(values):.1f}x" if record.is_certified and values else ""


def _format_task_table(records: list[RunRecord]) -> str:
    rows = [
        {
            "backend": format_backend(record) + (" *" if record.auto else ""),
            "program": record.program,
            "status": record.status,
            "margin": format_optional(record.margin, ".7g"),
            "gap": format_optional(record.gap, ".0e"),
            "iters": format_optional(record.iterations, "d"),
            "build s": f"{(record.build_seconds or 0) + (record.handover_seconds or 0):.3f}" if record.seconds else "",
            "solve s": format_optional(record.solve_seconds, ".3f"),
            "total": _format_ratio(record, records, "seconds"),
            "solver": _format_ratio(record, records, "solve_seconds"),
        }
        | format_accuracies(record)
        | {"rows": format_solved_rows(record)}
        for record in records
    ]
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    notes = [f"  {record.backend}: {note}" for record in records for note in _list_notes(record)]
    title = escape_control_characters(format_task(records[0]))
    return "\n".join([title, _format_rows(rows, columns), *map(escape_control_characters, notes)])


def _list_notes(record: RunRecord) -> list[str]:
    options = format_options(record.options)
    notes = [] if record.backend.endswith(options) else [f"options {options}"]  # a grid point's name has them
    if record.note:
        notes.append(record.note)
    if record.status == "not certified" and record.solver_status:
        notes.append(f"the solver reported {record.solver_status!r}, but the certified gap exceeds tol.")
    return notes
