"""Bounds on the optimal margin that are valid for any α and any w, whichever solver produced them.

v is X'(y · α). A group is the set of rows in one sum constraint on α: a class, or all rows without an intercept.
"""

import math
from dataclasses import dataclass

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.constraints import sum_term_magnitudes
from pnsvm.core.ill_scaled_columns import (
    DOMINANT_COLUMN_THRESHOLD,
    EXTREME_COLUMN_THRESHOLD,
    Cancellation,
    find_ill_scaled_columns,
)
from pnsvm.core.norms import norm, unit
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem

EPSILON = float(np.finfo(np.float64).eps)
ZERO_MARGIN_THRESHOLD = 1e-10  # the margin is zero if every |v_i| / column_scale[i] is at most this
CHUNK_ENTRIES = 1 << 22  # rows are read in chunks of 32 MB
GROUP_SUM_TOL = 1e-11  # relative tolerance for a cumulative sum of upper bounds to equal the group sum


def relative_gap(lower: float, upper: float) -> float:
    """Return the relative duality gap, which `tol` bounds.

    Parameters
    ----------
    lower, upper : float
        Bounds on the margin.

    Returns
    -------
    float
        ``(upper - lower) / upper``, or infinity if `upper` is zero.

    Examples
    --------
    >>> from pnsvm.kit import relative_gap
    >>> relative_gap(3.0, 4.0)
    0.25
    """
    return (upper - lower) / upper if upper > 0 else math.inf


@dataclass(frozen=True)
class Certificate:
    """`w`, of q-norm 1, attains the margin `lower`. The feasible `alpha` proves the upper bound `upper`."""

    alpha: Floats
    v: Floats
    upper: float
    w: Floats
    thresholds: Floats
    lower: float
    multipliers: Floats | None = None

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper)


def certify(problem: Problem, alpha: Floats, w: Floats, tol: float, multipliers: Floats | None = None) -> Certificate:
    """Compute lower and upper bounds on the margin, each widened by its rounding error.

    If only the widening keeps the gap above `tol`, a tighter error bound is computed. If a few ill-scaled columns do,
    α is corrected so that v is zero in them.
    """
    alpha = make_feasible(problem, alpha)
    w = unit(problem.project(w), problem.q)
    v = problem.point(alpha, multipliers)
    rounding_error = compute_rounding_error(problem, alpha, multipliers)
    lower, thresholds = margin_of(problem, problem.scores(w))
    upper = norm(np.abs(v) + rounding_error, problem.p)
    lower -= float(np.abs(w) @ rounding_error + 4 * EPSILON * np.abs(thresholds).sum())
    if problem.constraints is not None and multipliers is not None:  # what w gains from its tolerated violations
        lower += float(np.minimum(multipliers * (problem.constraints.matrix @ w), 0).sum())
    if relative_gap(lower, upper) > tol > relative_gap(lower, norm(v, problem.p)):
        tight_error = _compute_tight_rounding_error(problem, alpha) + _compute_constraint_error(problem, multipliers)
        upper = min(upper, norm(np.abs(v) + tight_error, problem.p))
    for ratio in (EXTREME_COLUMN_THRESHOLD, DOMINANT_COLUMN_THRESHOLD):
        if relative_gap(lower, upper) > tol and lower > 0 and len(columns := find_ill_scaled_columns(problem, ratio)):
            canceled = cancel_columns(problem, alpha, multipliers, v, columns)
            if canceled[2] < upper:
                alpha, v, upper = canceled
    return Certificate(alpha, v, upper, w, thresholds, lower, multipliers)


def cancel_columns(
    problem: Problem, alpha: Floats, multipliers: Floats | None, v: Floats, columns: Indices
) -> tuple[Floats, Floats, float]:
    """Return a nearby feasible α whose v is almost zero in `columns`, that v, and an upper bound on the margin.

    The bound holds for the α that cancels the columns exactly, so it can be below the norm of v.
    """
    rounding_error = compute_rounding_error(problem, alpha, multipliers)
    alpha = make_feasible(problem, Cancellation(problem, alpha, columns).correct_alpha(v, rounding_error))
    v = problem.point(alpha, multipliers)
    v_bounds = np.abs(v) + compute_rounding_error(problem, alpha, multipliers)
    corrected_bounds = Cancellation(problem, alpha, columns).bound_corrected_v(v_bounds)
    return alpha, v, min(norm(v_bounds, problem.p), norm(corrected_bounds, problem.p))


def compute_rounding_error(problem: Problem, alpha: Floats, multipliers: Floats | None = None) -> Floats:
    """Return a per-column bound on the rounding error in v, the scores, α and its upper bounds."""
    absolute_sums = problem.column_scale * math.sqrt(len(alpha) * (alpha @ alpha))  # by Cauchy-Schwarz
    return compute_relative_error(problem.shape) * absolute_sums + _compute_constraint_error(problem, multipliers)


def _compute_constraint_error(problem: Problem, multipliers: Floats | None) -> Floats | float:
    if problem.constraints is None or multipliers is None:
        return 0.0
    return compute_relative_error(problem.constraints.matrix.shape) * sum_term_magnitudes(
        problem.constraints, multipliers
    )


def _compute_tight_rounding_error(problem: Problem, alpha: Floats) -> Floats:
    """Return a tighter bound for v alone, from |X|'α. The added column scale covers the rounding error in α."""
    absolute_sums = problem.column_scale.copy()
    support = np.flatnonzero(alpha)
    for rows in np.array_split(support, len(support) * problem.matrix.nnz // len(alpha) // CHUNK_ENTRIES + 1):
        absolute_sums += InMemoryMatrix(abs(problem.matrix.take(rows))).rmatvec(alpha[rows])
    return compute_relative_error(problem.shape) * absolute_sums


def compute_relative_error(shape: tuple[int, int]) -> float:
    """Return the allowance for the rounding error of a product, relative to the sum of its terms' magnitudes."""
    return EPSILON * (4 + math.sqrt(sum(shape)) / 16)


def overlaps(problem: Problem, v: Floats) -> bool:
    """Test whether the point v of the reduced hull is the origin, up to rounding error.

    If it is, the margin is zero and a method can stop.

    Parameters
    ----------
    problem : Problem
        Provides the column scales.
    v : ndarray of shape (columns,)
        ``problem.point(alpha)``, for a feasible α.

    Returns
    -------
    bool

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> problem = pnsvm.Problem([[3, 4], [5, 4], [0, 0]], [1, 1, 0], nu="hard")
    >>> pnsvm.kit.overlaps(problem, problem.point(np.array([0.5, 0, 0.5])))
    False
    """
    return bool((np.abs(v) <= ZERO_MARGIN_THRESHOLD * problem.column_units).all())


def margin_of(problem: Problem, scores: Floats) -> tuple[float, Floats]:
    """Return the minimum of α'scores over feasible α, and each group's threshold.

    A threshold is the Lagrange multiplier of the group's sum constraint. For a w of q-norm 1, the minimum is a lower
    bound on the margin. It is evaluated as the dual objective at the thresholds, so it is valid even if they are
    inexact.

    Parameters
    ----------
    problem : Problem
        Provides the upper bounds on α and the groups.
    scores : ndarray of shape (rows,)
        ``problem.scores(w)``.

    Returns
    -------
    margin : float
    thresholds : ndarray of shape (groups,)

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> problem = pnsvm.Problem([[3, 4], [5, 4], [0, 0]], [1, 1, 0], nu="hard")
    >>> pnsvm.kit.margin_of(problem, problem.scores(np.array([0.6, 0.8])))[0]
    2.5
    """
    margin = 0.0
    thresholds = np.empty(len(problem.groups))
    for k, group in enumerate(problem.groups):
        group_scores = scores[group]
        if problem.has_uniform_caps:
            upper_bound = float(problem.caps[0])
            thresholds[k], scores_below = _find_threshold_by_selection(group_scores, problem.mass / upper_bound)
            hinge_loss = upper_bound * (thresholds[k] - scores_below).sum()
        else:
            upper_bounds = problem.caps[group]
            thresholds[k] = _find_threshold_by_sorting(group_scores, upper_bounds, problem.mass)
            hinge_loss = upper_bounds @ np.maximum(thresholds[k] - group_scores, 0)
        margin += problem.mass * thresholds[k] - hinge_loss
    return float(margin), thresholds


def compute_reduced_costs(problem: Problem, scores: Floats, thresholds: Floats) -> Floats:
    """Return each row's score minus its group's threshold. A tie gives exactly zero."""
    reduced_costs: Floats = np.where(problem.y > 0, thresholds[0], thresholds[-1])
    np.subtract(scores, reduced_costs, out=reduced_costs)
    return reduced_costs


def _find_threshold_by_selection(scores: Floats, fractional_count: float) -> tuple[float, Floats]:
    """Return the threshold (the midpoint, if it is an interval) and the scores below it. Reorders `scores`."""
    saturated_count = int(fractional_count * (1 + GROUP_SUM_TOL))
    if saturated_count >= len(scores):
        return float(scores.max()), scores
    scores.partition(saturated_count)
    scores_below = scores[:saturated_count]
    if saturated_count >= fractional_count * (1 - GROUP_SUM_TOL):
        return float(scores_below.max() + scores[saturated_count]) / 2, scores_below
    return float(scores[saturated_count]), scores_below


def _find_threshold_by_sorting(scores: Floats, upper_bounds: Floats, group_sum: float) -> float:
    order = scores.argsort()
    cumulative_bounds = upper_bounds[order].cumsum()
    last_index = cumulative_bounds.searchsorted(cumulative_bounds[-1])  # the last row with a positive upper bound
    endpoints = np.minimum(
        cumulative_bounds.searchsorted([group_sum * (1 - GROUP_SUM_TOL), group_sum * (1 + GROUP_SUM_TOL)]), last_index
    )
    return float(scores[order[endpoints]].sum()) / 2


def make_feasible(problem: Problem, alpha: Floats) -> Floats:
    """Return a copy of α that satisfies the bounds and the sum constraint of each group.

    The p-norm of its `Problem.point` is an upper bound on the margin.

    Parameters
    ----------
    problem : Problem
        Provides the upper bounds on α and the groups.
    alpha : ndarray of shape (rows,)
        Need not be feasible.

    Returns
    -------
    ndarray of shape (rows,)

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> problem = pnsvm.Problem([[3, 4], [5, 4], [0, 0]], [1, 1, 0], nu="hard")
    >>> pnsvm.kit.make_feasible(problem, np.array([0.4, -1, 0.7]))
    array([0.5, 0. , 0.5])
    """
    alpha = np.minimum(np.maximum(alpha, 0.0), problem.caps)
    for group in problem.groups:
        _restore_group_sum(problem, alpha, group)
    return alpha


def _restore_group_sum(problem: Problem, alpha: Floats, group: Indices) -> None:
    group_alpha = alpha[group]
    residual = problem.mass - group_alpha.sum()
    if abs(residual) <= EPSILON * problem.mass:
        return
    upper_slack = (problem.caps[0] if problem.has_uniform_caps else problem.caps[group]) - group_alpha
    # Rows strictly between their bounds lie on the margin, so adjusting them changes the objective least.
    adjustment = np.minimum(group_alpha, upper_slack)
    if adjustment.sum() < abs(residual):
        adjustment = upper_slack if residual > 0 else group_alpha.copy()
    total = adjustment.sum()
    if total > 0:
        adjustment *= min(residual / total, 1.0)
        group_alpha += adjustment
        alpha[group] = group_alpha


def even_alpha(problem: Problem) -> Floats:
    """Return the feasible α proportional to the upper bounds. Its v is half the difference of the class means.

    Parameters
    ----------
    problem : Problem
        Provides the upper bounds on α and the groups.

    Returns
    -------
    ndarray of shape (rows,)

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> problem = pnsvm.Problem([[3, 4], [5, 4], [0, 0]], [1, 1, 0], nu="hard")
    >>> pnsvm.kit.even_alpha(problem)
    array([0.25, 0.25, 0.5 ])
    """
    alpha = np.array(problem.caps)
    for group in problem.groups:
        alpha[group] *= problem.mass / problem.caps[group].sum()
    return alpha
