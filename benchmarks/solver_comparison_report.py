"""Formats the records of solver_comparison.py as a CSV file, the tables in docs/performance.md and a plot."""

import pandas as pd
from docs_tables import DOCS, replace_section
from matplotlib.figure import Figure
from tabulate import tabulate
from timing import compute_geometric_mean

GROUPS = ["small", "tall", "medium", "wide", "sparse text", "real text"]
NO_BASELINE = "none"  # the baseline name in a record if no baseline reached the tolerance
MIN_NO_INTERCEPT_NNZ = 90_000  # on smaller cases, the times are dominated by call overhead


def write_report(records):
    table = pd.DataFrame(records)
    table.to_csv(DOCS / "solver_comparison.csv", index=False, float_format="%.4g")
    render_report(table)


def render_report(table):
    table = table.assign(speedup=table.baseline_seconds / table.native_seconds, timed_out=table.baseline == NO_BASELINE)
    with_intercept = table[table.fit_intercept]
    default_runs = with_intercept[(with_intercept.thread_count == 1) & (with_intercept.tol == 1e-6)]
    replace_section("means", _format_mean_speedups(with_intercept))
    replace_section("cases", tabulate(_format_case_rows(default_runs), _format_p_header(default_runs), "github"))
    replace_section("no intercept", _format_no_intercept_table(table[~table.fit_intercept]))
    _plot_speedups(default_runs).savefig(DOCS / "figures" / "solver_comparison.png", dpi=110)


def format_native_times(records):
    """Return a table of native's geometric mean time by group. Runs without an intercept form a separate row."""
    table = pd.DataFrame(records)
    subsets = _split_by_group(table[table.fit_intercept]) | {"no intercept": table[~table.fit_intercept]}
    rows = [
        [name, *_format_by_setting(runs, lambda runs: f"{1e3 * compute_geometric_mean(runs.native_seconds):.2f} ms")]
        for name, runs in subsets.items()
    ]
    rows.append(["not certified", *_format_by_setting(table, lambda runs: str((~runs.certified).sum()))])
    return tabulate(rows, ["Geometric mean", *_format_setting_header(table)], "github")


def _split_by_group(table):
    return {group: table[table.group == group] for group in GROUPS if (table.group == group).any()} | {"all": table}


def _format_by_setting(table, format_runs):
    return [format_runs(runs) for _, runs in table.groupby(["thread_count", "tol"])]


def _format_setting_header(table):
    return [
        f"{tol:.0e}, {thread_count} thread{'s' * (thread_count > 1)}".replace("e-0", "e-")
        for (thread_count, tol), _ in table.groupby(["thread_count", "tol"])
    ]


def _format_p_header(table):
    return ["Data", *(f"p = {p:g}" for p in table.p.unique())]


def _format_mean_speedup(runs):
    return f"{compute_geometric_mean(runs.speedup):.1f}×"


def _format_mean_speedups(table):
    rows = [[name, *_format_by_setting(runs, _format_mean_speedup)] for name, runs in _split_by_group(table).items()]
    rows.append(["worst case", *_format_by_setting(table, lambda runs: f"{runs.speedup.min():.1f}×")])
    return tabulate(rows, ["Shape", *_format_setting_header(table)], "github")


def _format_cell(run):
    if not run.certified:
        baseline = "no baseline converged" if run.timed_out else f"{run.baseline} {run.baseline_seconds:.1f} s"
        return f"not certified in {run.native_seconds:.0f} s; {baseline}"
    milliseconds, speedup = (f"{value:.{int(value < 10)}f}" for value in (1e3 * run.native_seconds, run.speedup))
    return f"{milliseconds} ms, >{speedup}×" if run.timed_out else f"{milliseconds} ms, {speedup}× {run.baseline}"


def _format_case_rows(table):
    return [[case, *map(_format_cell, runs.itertuples())] for case, runs in table.groupby("case", sort=False)]


def _format_no_intercept_table(table):
    table = table[(table.thread_count == 1) & (table.nnz >= MIN_NO_INTERCEPT_NNZ)]
    mean_row = ["geometric mean", *_format_by_setting(table, _format_mean_speedup)]
    return tabulate([*_format_case_rows(table), mean_row], ["Data", "1e-6", "1e-3"], "github")


def _plot_speedups(table):
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    cases = table.sort_values("group", key=lambda groups: groups.map(GROUPS.index), kind="stable").case.unique()
    y_by_case = {case: -index for index, case in enumerate(cases)}
    for p_index, (p, p_runs) in enumerate(table.groupby("p")):
        for timed_out, marker in ((False, "o"), (True, ">")):
            runs = p_runs[p_runs.timed_out == timed_out]
            y = runs.case.map(y_by_case) + 0.1 * (2 - p_index)
            axes.scatter(runs.speedup, y, marker=marker, color=f"C{p_index}", label=None if timed_out else f"p = {p:g}")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(list(y_by_case.values()), list(y_by_case))
    axes.set(xscale="log", xlabel="fastest baseline's time / native's time (▶: no baseline converged)")
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5)
    return figure
