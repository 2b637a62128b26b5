"""Plots a two-dimensional classifier."""

from typing import Any

import numpy as np

from pnsvm.core.problem import Problem
from pnsvm.geometry.hulls import get_dense_rows, hull_outline
from pnsvm.solver.result import Result
from pnsvm.solver.solve import solve
from pnsvm.text import escape_plot_label


def plot_classifier(problem: Problem, result: Result | None = None, axes: Any = None) -> Any:
    """Draw the rows, the reduced hulls, the hyperplane and its margins, true to scale.

    Without an intercept there is one hull, of the points y·x. Its reflection represents the other class.

    Parameters
    ----------
    problem : Problem
        A problem with two columns.
    result : Result, optional
        Its solution. By default the problem is solved here.
    axes : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, which pyplot does not manage; for a window, pass `pyplot.gca()`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If there are not two columns.
    ZeroMarginError
        If the problem is solved here and has no margin.

    Examples
    --------
    >>> import pnsvm
    >>> problem = pnsvm.Problem([[2, 1], [4, 1], [2, 3], [0, 0], [-1, 1]], [1, 1, 1, 0, 0], p=1, nu="hard")
    >>> pnsvm.geometry.plot_classifier(problem).figure.savefig("classifier.png")
    """
    from matplotlib.figure import Figure

    combined_outline = hull_outline(problem)
    result = result or solve(problem)
    axes = axes or Figure(figsize=(6, 5), layout="constrained").subplots()
    X = get_dense_rows(problem)
    for label, sign, color in zip(reversed(problem.classes), (1, -1), ("C0", "C1"), strict=False):
        outline = hull_outline(problem, label) if problem.fit_intercept else sign * combined_outline
        axes.fill(*outline.T, facecolor=color, edgecolor=color, alpha=0.3)
        axes.scatter(*X[problem.y == sign].T, s=14, color=color, label=escape_plot_label(label))
    axes.scatter(*X[result.support].T, s=50, facecolors="none", edgecolors="grey", linewidths=0.6, label="support")
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), aspect="equal", xlabel="$x_1$", ylabel="$x_2$")
    w = result.w
    data_mean = X.mean(axis=0)
    line_direction = np.array([-w[1], w[0]]) * np.ptp(X, axis=0).max()
    for level, style, name in (
        (0.0, "-", "hyperplane"),
        (result.beta, "--", "margins ±β"),
        (-result.beta, "--", None),
    ):
        anchor_point = data_mean + (level - result.intercept - data_mean @ w) * w / (w @ w)
        axes.axline(
            anchor_point, anchor_point + line_direction, color="black", linestyle=style, linewidth=1, label=name
        )
    nu = problem.nu if isinstance(problem.nu, str) else f"{problem.nu:.3g}"
    axes.set_title(f"p = {problem.p:g}, ν = {nu}, margin {result.margin:.3g}")
    axes.legend(fontsize=8)
    return axes
