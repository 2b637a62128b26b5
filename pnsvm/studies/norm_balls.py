"""The paper's Fig. 1: p-balls that grow from the origin until they touch the hull."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pnsvm.comparison.formatting import format_p
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem
from pnsvm.geometry import contact, hull_outline
from pnsvm.studies.study import Study

PS = (1, 1.5, 2, 3, math.inf)
CASES = {
    "a": [(1.0, -0.1), (-0.12, 0.6), (0.45, 0.85), (1.0, 0.55)],
    "b": [(0.3, 0.35), (0.1, 0.5), (0.8, 0.17), (0.75, 0.7), (0.25, 0.8)],
}


def geometry() -> Study:
    """Draw the paper's Fig. 1: p-balls that grow from the origin until they touch a hull.

    In case (a) they all touch one facet, so w is the same for every p. In case (b) w rotates as p changes.

    Returns
    -------
    Study
        The finding gives the rotation of w. The table has `case`, `p`, `margin`, the point (`v1`, `v2`), the weights
        (`w1`, `w2`), their direction `w_degrees`, and `on_facet`. The figure is "geometry".

    Examples
    --------
    >>> from pnsvm import studies
    >>> [path.name for path in studies.geometry().save("studies")]
    ['geometry.csv', 'geometry.png']
    """
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    records = []
    for axes, (case, points) in zip(figure.subplots(1, 2), CASES.items(), strict=True):
        hull = Problem(points, np.ones(len(points)), nu="hard", fit_intercept=False)
        axes.fill(*hull_outline(hull).T, facecolor="0.88", edgecolor="0.3")
        for index, p in enumerate(PS):
            contact_point = contact(hull.replace(p=p))
            _draw_norm_ball(axes, p, contact_point.v, contact_point.w, f"C{index}", labeled=case == "a")
            degrees = math.degrees(math.atan2(contact_point.w[1], contact_point.w[0]))
            records.append(
                [case, p, norm(contact_point.v, p), *contact_point.v, *contact_point.w, degrees, contact_point.on_facet]
            )
        title = "w is one facet's normal for every p" if case == "a" else "w depends on p"
        axes.set(title=f"({case}) {title}", xlim=(-0.3, 1.1), ylim=(-0.3, 0.95), aspect="equal")
        axes.set(xlabel="$f_1$", ylabel="$f_2$")
        axes.plot(0, 0, "k+")
    figure.legend(
        loc="outside lower center", ncols=5, title="lines: p-balls.  dots: $v_p$.  arrows: direction of $w_p$"
    )
    table = pd.DataFrame(records, columns=["case", "p", "margin", "v1", "v2", "w1", "w2", "w_degrees", "on_facet"])
    rotation = table.groupby("case").w_degrees.agg(np.ptp)
    finding = (
        f"From p = 1 to inf, w turns by {rotation['a']:.1f} degrees in case (a), where v stays on one facet, "
        f"and by {rotation['b']:.1f} degrees in case (b), where it does not."
    )
    return Study("geometry", finding, table, {"geometry": figure})


def _draw_norm_ball(axes: Any, p: float, v: Any, w: Any, color: str, labeled: bool) -> None:
    angles = np.linspace(0, 2 * np.pi, 721)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ball = circle * norm(v, p) / np.linalg.norm(circle, p, axis=1, keepdims=True)
    axes.plot(*ball.T, color=color, linewidth=1, label=f"p = {format_p(p)}" if labeled else None)
    axes.plot(*v, "o", color=color, markersize=6)
    axes.annotate("", v + 0.22 * w / np.linalg.norm(w), v, arrowprops={"arrowstyle": "->", "color": color, "lw": 1.6})
