"""Plots a regularization path over ν."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pnsvm.errors import InputError
from pnsvm.solver.result import Result
from pnsvm.text import escape_plot_label

MAX_LABELED_FEATURES = 10  # the length of Matplotlib's default color cycle
MAX_PLOTTED_FEATURES = 200  # more lines cannot be distinguished


def plot_path(results: Sequence[Result], names: Any = None) -> Figure:
    """Plot the weights, the margin and the number of features in use, against ν.

    Parameters
    ----------
    results : sequence of Result
        From `nu_path`. A hard margin is drawn at ν = 0.
    names : sequence of str, optional
        One for each column. By default they are numbered from 0.

    Returns
    -------
    matplotlib.figure.Figure
        The ten features with the largest weights are labeled, and up to 200 are drawn.

    Examples
    --------
    >>> import pnsvm
    >>> path = pnsvm.nu_path([[0, 1], [2, 0], [6, 5], [8, 9]], [0, 0, 1, 1], p=float("inf"), nus=4)
    >>> pnsvm.plot_path(path, ["width", "height"]).savefig("path.png")
    """
    if not len(results) or not all(isinstance(result, Result) for result in results):
        raise InputError("results must be a non-empty sequence of Result, as returned by pnsvm.nu_path.")
    nus = np.array([0.0 if result.nu == "hard" else result.nu for result in results])
    order = nus.argsort()
    weights = np.array([result.w for result in results])[order]
    names = list(range(weights.shape[1]) if names is None else names)
    if len(names) != weights.shape[1]:
        raise InputError(
            f"names must have one entry per column; got {len(names)} names for {weights.shape[1]} columns."
        )
    figure = Figure(figsize=(7.5, 7), layout="constrained")
    weight_axes, margin_axes, count_axes = figure.subplots(3, sharex=True, height_ratios=[2, 1, 1])
    max_abs_weights = np.abs(weights).max(axis=0)
    for rank, column in enumerate(
        np.argsort(-max_abs_weights)[: min(MAX_PLOTTED_FEATURES, int(np.count_nonzero(max_abs_weights)))]
    ):
        style = (
            {"label": escape_plot_label(names[column])}
            if rank < MAX_LABELED_FEATURES
            else {"color": "0.8", "zorder": 1}
        )
        weight_axes.plot(nus[order], weights[:, column], **style)
    weight_axes.set(ylabel="weight", title=f"p = {results[0].p:g}")
    weight_axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    margin_axes.plot(nus[order], [results[index].margin for index in order], "o-", markersize=3)
    margin_axes.set(ylabel="margin")
    count_axes.plot(nus[order], np.count_nonzero(weights, axis=1), "o-", markersize=3)
    count_axes.set(ylabel="features in use", xlabel="ν", ylim=0)
    return figure
