"""Detection and cancellation of columns far larger than the others, such as a timestamp in milliseconds.

Their weights are so small that they barely affect ‖w‖, so their entries of v are almost zero at the optimum. Any error
in α appears in those entries, multiplied by the column scale. A small correction to the α that are strictly between
their bounds cancels those entries, and barely changes the others.
"""

import math

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Floats, Indices, Mask, select_smallest, take, to_host
from pnsvm.core.problem import Problem

MAX_ILL_SCALED_COLUMNS = 8  # each adds an equation to the correction's least-squares problem
DOMINANT_COLUMN_THRESHOLD = 2.0  # a column this many times the joint scale of the others slows coordinate descent
EXTREME_COLUMN_THRESHOLD = 1e4  # at this ratio, its rounding error can dominate the duality gap
MAX_CORRECTED_ROWS = 2_000  # the correction uses the rows with the most slack
MIN_SINGULAR_VALUE_RATIO = 1e-10  # relative to the largest; a smaller singular value could be rounding error
NEGLIGIBLE_FRACTION = 1e-16  # of ‖v‖_p^p: below float64 resolution
SIGNIFICAND_BITS = 53
SAFETY_FACTOR = 2.0  # on the norm of the correction, for the rounding error in the smallest singular value


def find_ill_scaled_columns(problem: Problem, min_ratio: float) -> Indices:
    """Return the largest set of columns whose scales each exceed `min_ratio` times the 2-norm of the other scales."""
    scales = problem.column_scale
    max_scale = scales.max()
    min_remaining_sum = max(scales.dot(scales) - MAX_ILL_SCALED_COLUMNS * max_scale**2, scales.min() ** 2)
    if max_scale**2 <= min_ratio**2 * min_remaining_sum:
        return np.empty(0, np.intp)
    squares = scales**2
    largest = select_smallest(-squares, MAX_ILL_SCALED_COLUMNS)
    largest = largest[np.argsort(-squares[largest])]
    largest_squares = squares[largest]
    squares[largest] = 0
    remaining_sums = squares.sum() + np.append(largest_squares[:0:-1].cumsum()[::-1], 0)
    separated = np.flatnonzero((largest_squares > min_ratio**2 * remaining_sums) & (remaining_sums > 0))
    return largest[: separated[-1] + 1 if len(separated) else 0]


def _find_dependent_columns(problem: Problem, columns: Indices, sample: Floats) -> Mask:
    """Mark the columns that are exactly an integer combination of the others, plus a constant with an intercept.

    Such a column would make the correction singular, and it cancels when the others do. The coefficients are
    estimated on `sample`, some rows of `columns`, and then verified on all rows.
    """
    is_dependent = np.zeros(len(columns), bool)
    if len(columns) < 2 or len(sample) <= len(columns) or problem.constraints is not None:
        return is_dependent
    sample = sample - problem.fit_intercept * sample[0]
    if np.linalg.matrix_rank(sample / problem.column_scale[columns]) == len(columns):
        return is_dependent
    order = np.argsort(problem.column_scale[columns])
    for position, index in enumerate(order[1:], 1):
        basis = order[:position][~is_dependent[order[:position]]]
        coefficients = np.linalg.lstsq(sample[:, basis], sample[:, index])[0].round()
        if np.array_equal(sample[:, basis] @ coefficients, sample[:, index]):
            is_dependent[index] = _is_constant_sum(problem, columns[[index, *basis]], np.append(-1, coefficients))
    return is_dependent


def _is_constant_sum(problem: Problem, columns: Indices, coefficients: Floats) -> bool:
    """Return whether the columns times integer `coefficients` have an exactly constant sum: 0 without an intercept."""
    values = np.array([problem.matrix.matvec(np.eye(1, problem.shape[1], column)[0]) for column in columns])
    # Integer arithmetic is exact in float64 up to 2^53, so find the unit in which every partial sum stays below that.
    max_sum = np.abs(coefficients) @ np.abs(values).max(axis=1)
    unit = 2.0 ** (np.frexp(max_sum)[1] - SIGNIFICAND_BITS)
    total = coefficients @ values
    return bool((values % unit == 0).all() and (total == problem.fit_intercept * total[0]).all())


class Cancellation:
    """The minimum-norm correction to a feasible α that preserves the group sums and zeroes v in `columns`.

    Let slack be each α's distance to its nearest bound. B holds the rows' scaled entries in `columns` and their group
    indicators, times slack. The correction is slack · z for the minimum-norm z with B z = -(scaled entries of v, 0). It
    is feasible if ‖z‖_∞ ≤ 1.
    """

    def __init__(self, problem: Problem, alpha: Floats, columns: Indices) -> None:
        self.problem = problem
        self.alpha = alpha
        self.all_columns = columns
        slack = np.minimum(alpha, problem.caps - alpha)
        self.rows = select_smallest(np.where(slack > 0, -slack, np.inf), MAX_CORRECTED_ROWS)
        self.slack = slack[self.rows]
        entries = take(problem.matrix.take(self.rows), columns, axis=1)
        entries = entries.toarray() if sp.issparse(entries) else to_host(entries)
        is_independent = ~_find_dependent_columns(problem, columns, entries)
        self.columns = columns[is_independent]
        self.scales = problem.column_scale[self.columns]
        entries = entries[:, is_independent]
        y = problem.y[self.rows]
        groups = [y > 0, y < 0] if problem.fit_intercept else [np.ones(len(y))]
        self.B = np.vstack([(entries / self.scales).T * y, *(mask for mask in groups if mask.any())]) * self.slack

    def correct_alpha(self, v: Floats, rounding_error: Floats) -> Floats:
        """Return the corrected α, given its v and the rounding error of v. It may need `make_feasible` again.

        Each entry of v is reduced only until it is negligible in ‖v‖_p; at p = ∞, to the largest other entry.
        """
        negligible = NEGLIGIBLE_FRACTION ** (1 / self.problem.p) * np.abs(np.delete(v, self.all_columns)).max()
        entries = v[self.columns]
        limits = np.maximum(negligible - SAFETY_FACTOR * rounding_error[self.columns], 0)
        target = np.zeros(len(self.B))
        target[: len(self.columns)] = (entries.clip(-limits, limits) - entries) / self.scales
        alpha = self.alpha.copy()
        if len(self.rows):
            alpha[self.rows] += self.slack * np.linalg.lstsq(self.B, target, rcond=MIN_SINGULAR_VALUE_RATIO)[0]
        return alpha

    def bound_corrected_v(self, v_bounds: Floats) -> Floats:
        """Return bounds on |v| after the exact correction, or `v_bounds` if it cannot be proved feasible.

        The correction is too small to represent in float64, so its effect is bounded rather than computed.
        """
        if self.B.shape[1] < len(self.B):
            return v_bounds
        singular_values = np.linalg.svd(self.B, compute_uv=False)
        if not singular_values[-1] > MIN_SINGULAR_VALUE_RATIO * singular_values[0]:
            return v_bounds
        rhs_norm = float(np.linalg.norm(v_bounds[self.columns] / self.scales))
        z_norm = SAFETY_FACTOR * rhs_norm / singular_values[-1]  # an upper bound on ‖z‖_2
        if z_norm > 1:
            return v_bounds
        column_norms = self.problem.column_scale * math.sqrt(len(self.alpha))
        corrected_bounds: Floats = v_bounds + z_norm * self.slack.max() * column_norms  # by Cauchy-Schwarz
        corrected_bounds[self.all_columns] = 0
        return corrected_bounds
