"""Measures the cosines of Theorems 1 and 2 against their bound."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pnsvm.comparison.formatting import format_p
from pnsvm.core.problem import Problem
from pnsvm.geometry import Cosines, angle_bound, cosines
from pnsvm.solver.nu_selection import choose_nu
from pnsvm.studies.study import Study, validate_integers

PS = (1, 1.2, 1.5, 2, 3, 6, math.inf)
COLUMN_COUNTS = (2, 5, 20)
TITLES = {
    "v2_vp": "Theorem 1: cos ∠($v_2$, $v_p$)",
    "w2_wp": "Theorem 2: cos ∠($w_2$, $w_p$)",
    "vp_wp": "Theorem 2: cos ∠($v_p$, $w_p$)",
}
BOUND_TOL = 1e-6  # a cosine this far below the bound is within the solver's error


def _build_hull_problem(points: Any, p: float) -> Problem:
    return Problem(points, np.ones(len(points)), p, nu="hard", fit_intercept=False)


def tight_hulls(columns: int, epsilon: float = 1e-4) -> list[tuple[str, Problem]]:
    """Return four hulls on which a cosine nearly attains its bound: at p = 1 and ∞, for each theorem.

    Parameters
    ----------
    columns : int
        The number of columns, M.
    epsilon : float, default 1e-4
        The perturbation of a hull whose solution is not unique. The cosines approach the bound as it tends to zero.

    Returns
    -------
    list of (str, Problem)
        The field of `geometry.Cosines` that is nearly tight, "v2_vp" or "w2_wp", and the hull as a hard-margin
        problem without an intercept.

    Examples
    --------
    >>> from pnsvm import geometry, studies
    >>> [round(getattr(geometry.cosines(hull), field), 2) for field, hull in studies.tight_hulls(4)]
    [0.5, 0.5, 0.5, 0.5]
    """
    validate_integers(1, columns=columns)
    ones = np.ones(columns)
    first_unit_vector = np.eye(columns)[0]
    return [
        ("v2_vp", _build_hull_problem(np.diag(ones - epsilon * first_unit_vector), 1)),
        ("v2_vp", _build_hull_problem([(1 + epsilon) * first_unit_vector, ones], math.inf)),
        ("w2_wp", _build_hull_problem([epsilon * ones + (1 - epsilon) * first_unit_vector], 1)),
        ("w2_wp", _build_hull_problem([ones + epsilon * first_unit_vector], math.inf)),
    ]


def angles(seed: int = 0, hulls: int = 40) -> Study:
    """Measure the cosines of Theorems 1 and 2 on random hulls of a few points each, and on `tight_hulls`.

    It uses 2, 5 and 20 columns, and p = 1, 1.2, 1.5, 2, 3, 6 and ∞.

    Parameters
    ----------
    seed : int, default 0
        The seed of the random hulls.
    hulls : int, default 40
        The number of random hulls for each number of columns.

    Returns
    -------
    Study
        The finding counts the violations of the bound. The table has `hull` ("random" or "construction"), `columns`,
        `p` and the fields of `geometry.Cosines`. The figure is "angles".
    """
    validate_integers(0, seed=seed)
    validate_integers(1, hulls=hulls)
    generator = np.random.default_rng(seed)
    records = []
    relative_slacks = []
    for column_count in COLUMN_COUNTS:
        for _ in range(hulls):
            points = generator.normal(size=(generator.integers(1, 2 * column_count + 1), column_count))
            points *= generator.exponential(size=column_count)
            points *= np.sign(points @ generator.normal(size=column_count))[:, None]  # guarantees a positive margin
            records += [("random", column_count, p, *cosines(_build_hull_problem(points, p))) for p in PS]
        for field, hull in tight_hulls(column_count):
            result = cosines(hull)
            records.append(("construction", column_count, hull.p, *result))
            relative_slacks.append(getattr(result, field) / result.bound - 1)
    table = pd.DataFrame(records, columns=["hull", "columns", "p", *Cosines._fields])
    violation_count = int((table[list(TITLES)].min(axis=1) < table.bound - BOUND_TOL).sum())
    finding = (
        f"The bound failed in {violation_count} of {len(table):,} cases, and the constructions come within "
        f"{max(relative_slacks):.2%} of it at p = 1 and inf."
    )
    return Study("angles", finding, table, {"angles": _plot_cosines(table)})


def angles_on_data(X: Any, y: Any, nu: Any = "auto", fit_intercept: bool = True) -> Study:
    """Measure the cosines of Theorems 1 and 2 on the given data, at p = 1, 1.2, 1.5, 2, 3, 6 and ∞.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, columns)
        The data.
    y : array-like of shape (rows,)
        The labels, of two classes.
    nu : float, "auto" or "hard", default "auto"
        The ν for every p. "auto" calls `choose_nu`.
    fit_intercept : bool, default True
        If False, the hyperplane passes through the origin.

    Returns
    -------
    Study
        The finding names the p at which w deviates most from the Euclidean solution. The table has one row for each
        p, with `hull` ("data"), `columns`, `p` and the fields of `geometry.Cosines`. The figure is "angles".

    Raises
    ------
    InputError
        If the data or ν is invalid. For a ν without a margin, it is a `ZeroMarginError`.

    Examples
    --------
    >>> from pnsvm import studies
    >>> print(studies.angles_on_data([[3, 4], [0, 0]], [1, 0], nu="hard").finding)
    On this data w turns furthest from the Euclidean one at p = inf: by 36.9 degrees, where the bound allows 45.0.
    """
    problem = Problem(X, y, 2, choose_nu(X, y, fit_intercept) if nu == "auto" else nu, fit_intercept)
    records = [("data", problem.shape[1], p, *cosines(problem.replace(p=p))) for p in PS]
    table = pd.DataFrame(records, columns=["hull", "columns", "p", *Cosines._fields])
    worst_record = table.loc[table.w2_wp.idxmin()]
    angle, max_angle = (math.degrees(math.acos(min(value, 1))) for value in (worst_record.w2_wp, worst_record.bound))
    finding = (
        f"On this data w turns furthest from the Euclidean one at p = {worst_record.p:g}: by {angle:.1f} degrees, "
        f"where the bound allows {max_angle:.1f}."
    )
    return Study("angles", finding, table, {"angles": _plot_cosines(table)})


def _plot_cosines(table: Any) -> Figure:
    """The horizontal axis is 1/q, which puts p = 1, 2 and ∞ at 0, ½ and 1."""
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    inverse_q_grid = np.linspace(0, 0.9999, 201)
    for axes, (field, title) in zip(figure.subplots(1, 3, sharey=True), TITLES.items(), strict=True):
        for index, (column_count, group_table) in enumerate(table.groupby("columns")):
            color = f"C{index}"
            is_first_panel = field == "v2_vp"
            bound = [angle_bound(1 / (1 - inverse_q), column_count) for inverse_q in inverse_q_grid]
            axes.plot(
                inverse_q_grid, bound, color=color, label=f"bound, M = {column_count:,}" if is_first_panel else None
            )
            samples = group_table[group_table.hull != "construction"]
            constructions = group_table[group_table.hull == "construction"].groupby("p")[field].min()
            label = f"{samples.hull.iloc[0]}, M = {column_count:,}" if is_first_panel else None
            marker_size = 7 if len(constructions) else 30
            opacity = 0.5 if len(constructions) else 1.0
            axes.scatter(
                1 - 1 / samples.p + 0.015 * index,
                samples[field],
                s=marker_size,
                color=color,
                alpha=opacity,
                label=label,
            )
            if len(constructions):
                label = f"construction, M = {column_count}" if is_first_panel else None
                axes.scatter(
                    1 - 1 / constructions.index,
                    constructions,
                    marker="*",
                    s=110,
                    color=color,
                    edgecolors="k",
                    label=label,
                )
        axes.set_xticks([1 - 1 / p for p in PS], [format_p(p) for p in PS])
        axes.set(title=title, xlabel="p", ylim=(0, 1.04), ylabel="cosine" if field == "v2_vp" else None)
    figure.legend(loc="outside lower center", ncols=3, fontsize=9)
    return figure
