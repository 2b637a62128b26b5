"""Generalization error against N. With Gaussian inputs it is exactly the angle to the teacher over π."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from pnsvm.comparison.formatting import format_p
from pnsvm.core.problem import Problem
from pnsvm.geometry.angles import compute_cosine
from pnsvm.io.generated import draw_teacher_weights, sample_from_teacher
from pnsvm.solver.nu_selection import choose_nu
from pnsvm.solver.solve import solve
from pnsvm.studies.study import Study, validate_integers

PS = (1, 1.5, 2, 3, math.inf)
Z_SCORE_95 = 1.96  # half-width of a 95% confidence interval, in standard errors
SOLVER_TOL = 1e-5  # the resulting error in the angle is far below the sampling error
# name: (distribution of the teacher's weights, fraction of flipped labels)
SETTINGS = {
    "Gaussian teacher": ("gaussian", 0.0),
    "sparse teacher": ("sparse", 0.0),
    "±1 teacher": ("signs", 0.0),
    "noisy teacher (10% flips)": ("gaussian", 0.1),
}


def learning(
    seed: int = 0, columns: int = 30, sizes: Sequence[int] = (15, 30, 60, 120, 240, 480), trials: int = 30
) -> Study:
    """Measure the generalization error against the number of rows, at p = 1, 1.5, 2, 3 and ∞.

    Gaussian rows are labeled by a teacher hyperplane with Gaussian, sparse or ±1 weights, and fitted with a hard
    margin. A fourth teacher has Gaussian weights and 10% of its labels flipped, and is fitted with `choose_nu`'s ν.
    Every p uses the same samples. The error is against the teacher's labels without noise: exactly the angle
    between w and the teacher, over π.

    Parameters
    ----------
    seed : int, default 0
        The seed of the teachers and the samples.
    columns : int, default 30
        The number of columns, M.
    sizes : sequence of int, default (15, 30, 60, 120, 240, 480)
        The numbers of training rows.
    trials : int, default 30
        The number of teachers and samples to draw for each kind of teacher and each size.

    Returns
    -------
    Study
        The finding gives each teacher's best and worst p. The table has `setting` (the teacher), `rows`, `p`, the
        mean `error`, and its 95% confidence interval from `low` to `high`. The figure is "learning".

    Examples
    --------
    >>> from pnsvm import studies
    >>> list(studies.learning(columns=4, sizes=[20, 40], trials=2).table.columns)
    ['setting', 'rows', 'p', 'error', 'low', 'high']
    """
    validate_integers(0, seed=seed)
    validate_integers(1, trials=trials, sizes=min(sizes, default=None))
    validate_integers(2, columns=columns)  # with one column, w equals the teacher
    trials_table = pd.DataFrame(
        _run_trials(np.random.default_rng(seed), columns, sizes, trials),
        columns=["setting", "rows", "p", "error"],
    )
    table = (
        trials_table.groupby(["setting", "rows", "p"], sort=False)
        .error.agg(error="mean", standard_error="sem")
        .reset_index()
    )
    table = table.assign(
        low=table.error - Z_SCORE_95 * table.standard_error, high=table.error + Z_SCORE_95 * table.standard_error
    )
    summaries = []
    for setting, setting_table in table.groupby("setting", sort=False):
        log_errors = np.log(setting_table.pivot(index="rows", columns="p", values="error"))
        ratios = np.exp(log_errors.sub(log_errors[2], axis=0).mean())
        summaries.append(
            f"{ratios.min():.2f} (p = {ratios.idxmin():g}) "
            f"to {ratios.max():.2f} (p = {ratios.idxmax():g}) for the {setting}"
        )
    finding = f"Relative to p = 2, the mean error runs from {'; '.join(summaries)}."
    return Study(
        "learning", finding, table.drop(columns="standard_error"), {"learning": _plot_learning_curves(table, columns)}
    )


def _run_trials(
    generator: Any, column_count: int, sizes: Sequence[int], trial_count: int
) -> Iterator[tuple[str, int, float, float]]:
    for setting, (kind, flip_fraction) in SETTINGS.items():
        for row_count in np.repeat(sizes, trial_count).tolist():
            teacher = draw_teacher_weights(kind, column_count, generator)
            X, y = sample_from_teacher(teacher, row_count, flip_fraction, generator)
            problem = Problem(
                X, y, nu=choose_nu(X, y, fit_intercept=False) if flip_fraction else "hard", fit_intercept=False
            )
            for p in PS:
                w = solve(problem.replace(p=p), "native", tol=SOLVER_TOL).w
                yield setting, row_count, p, math.acos(min(compute_cosine(w, teacher), 1)) / math.pi


def _plot_learning_curves(table: Any, column_count: int) -> Figure:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for axes, (setting, setting_table) in zip(panels, table.groupby("setting", sort=False), strict=True):
        for index, (p, curve) in enumerate(setting_table.groupby("p")):
            axes.loglog(curve.rows, curve.error, "o-", color=f"C{index}", markersize=3, label=f"p = {format_p(p)}")
            axes.fill_between(curve.rows, curve.low, curve.high, color=f"C{index}", alpha=0.2, linewidth=0)
        axes.set(title=setting, xticks=setting_table.rows.unique())
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.grid(alpha=0.3, which="both", axis="y")
    panels[0].legend()
    figure.supxlabel(f"training rows N (M = {column_count}); bands are 95% confidence intervals of the mean")
    figure.supylabel("generalization error")
    return figure
