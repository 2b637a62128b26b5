"""Measures how the solve time of the LP, the QP and the NLP grows with N and M, without row reduction."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pnsvm.comparison.charts import plot_growth
from pnsvm.comparison.executor import execute_runs
from pnsvm.comparison.suite import create_jobs
from pnsvm.comparison.timing_statistics import compute_growth_curves
from pnsvm.errors import BackendError, InputError
from pnsvm.studies.study import Study

PROGRAMS = {float("inf"): "LP", 2.0: "QP", 3.0: "NLP"}


def load(
    seed: int = 0,
    rows: Sequence[int] = (500, 1000, 2000, 4000, 8000),
    columns: Sequence[int] = (10, 20, 40, 80),
) -> Study:
    """Time the LP (p = ∞), the QP (p = 2) and the NLP (p = 3) as the rows N and the columns M grow.

    Each is solved without row reduction by the backend that "by-p" selects. The data is generated, and ν is 0.5.

    Parameters
    ----------
    seed : int, default 0
        The seed of the data.
    rows : sequence of int, default (500, 1000, 2000, 4000, 8000)
        At least two values of N. They are measured at the second M listed.
    columns : sequence of int, default (10, 20, 40, 80)
        At least two values of M. They are measured at the second N listed.

    Returns
    -------
    Study
        The finding gives the exponents of the time in N and M. The table is that of `Comparison.to_frame`, with
        `family` "N" or "M" for the size that grows. The figures are "load_rows" and "load_columns".

    Raises
    ------
    InputError
        If a list has fewer than two different sizes, or some size has no margin.
    BackendError
        If a run is not certified.
    """
    if min(len(set(rows)), len(set(columns))) < 2:
        raise InputError("rows and columns must each list at least two sizes.")
    suite = {"p": list(PROGRAMS), "nu": 0.5, "backends": "by-p", "reduce": False, "held_out": False, "trace": False}
    suite["data"] = [
        {"name": "N", "rows": list(rows), "columns": columns[1], "seed": seed},
        {"name": "M", "rows": rows[1], "columns": list(columns), "seed": seed},
    ]
    comparison = execute_runs(create_jobs(suite, Path()))
    if comparison.interrupted:
        raise KeyboardInterrupt
    for run in comparison.rows:
        if not run.is_certified:
            raise BackendError(f"The {run.program} on {run.data} ended with status {run.status}. {run.note}")
    table = comparison.to_frame()
    records = [replace(run, backend=run.program) for run in comparison.rows]
    curves = compute_growth_curves(records)
    exponents = {(curve.p, curve.family): curve.exponent for curve in curves}
    seconds_at_max_rows = table[(table.family == "N") & (table.rows == max(rows))].set_index("p").seconds
    summaries = [
        f"as N^{exponents[p, 'N']:.2f} and M^{exponents[p, 'M']:.2f} for the {name} ({seconds_at_max_rows[p]:.2g} s)"
        for p, name in PROGRAMS.items()
    ]
    finding = f"Time grows {', '.join(summaries)}; the seconds are at {max(rows):,} x {columns[1]}."
    figures = {
        f"load_{dimension}": plot_growth([curve for curve in curves if curve.dimension == dimension], records)
        for dimension in ("rows", "columns")
    }
    return Study("load", finding, table, figures)
