"""The objective of ν-regression, and its reduction to a classification `Problem`. docs/regression.md derives both.

The objective is  ‖u‖_q² / 2 + loss_weight · loss(u).  The loss is the mean of the largest νN absolute residuals, and
loss_weight is C · νN.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize_scalar

from pnsvm.core.arrays import Array, Floats, append
from pnsvm.core.certificate import margin_of
from pnsvm.core.constraints import append_column, negate_constraints
from pnsvm.core.norms import norm
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_constraints, replace_matrix
from pnsvm.regression.options import RegressionOptions

# The target is scaled so that u has this norm. It must exceed 1, below which ‖(u, 1)‖_∞ does not depend on u.
SCALED_NORM = 4.0
MIN_UNIMODAL_NORM = 1.5  # above this scaled norm, the lower bound has one local minimum for every q
LOWER_BOUND_TOL = 1e-8  # on the minimizer, whose error affects the minimum only in second order


class Loss(NamedTuple):
    """The loss at the optimal intercept, and the half-width of the tube of residuals that do not count."""

    value: float
    intercept: float
    epsilon: float


class Subproblem(NamedTuple):
    """The classification of the rows (x, scale · (y + shift)) against (x, scale · (y - shift))."""

    problem: Problem
    shift: float
    scale: float

    def to_hyperplane(self, u: Floats) -> Floats:
        return np.append(-self.scale * u, 1.0)

    def to_coefficients(self, w: Floats) -> Floats:
        return np.asarray(-w[:-1] / (w[-1] * self.scale) + 0.0)  # adding 0 removes negative zeros


class RegressionData:
    """`doubled` has each row twice: as a positive example, for residuals below the tube, and as a negative one."""

    def __init__(self, X: Array, y: Floats, weights: Floats | None, options: RegressionOptions) -> None:
        nu = options.nu
        fit_intercept = options.fit_intercept
        rows = sp.vstack([X, X], format="csr") if sp.issparse(X) else np.concatenate([X, X])
        doubled_weights = None if weights is None else np.tile(weights, 2)
        self.doubled = Problem(
            rows, np.repeat([1, -1], len(y)), options.p, nu / 2, fit_intercept, doubled_weights, options.constraints
        )
        self.y_offset = float(np.median(y)) * fit_intercept
        self.targets = np.tile(y - self.y_offset, 2)
        self.counted_weight = nu * self.doubled.total_weight / 2  # νN

    def compute_scores(self, u: Floats) -> Floats:
        """Return the residuals, then their negatives. They are affine in `u`."""
        return self.doubled.y * (self.targets - self.doubled.matrix.matvec(u))

    def compute_loss(self, u: Floats, scores: Floats) -> Loss:
        margin, thresholds = margin_of(self.doubled, scores)
        center = self.doubled.centre
        intercept = self.y_offset + (thresholds[0] - thresholds[-1]) / 2 - (0.0 if center is None else center @ u)
        return Loss(max(-margin, 0.0), float(intercept), max(-float(thresholds.mean()), 0.0))

    def create_subproblem(self, loss: float, radius: float, min_radius: float, loss_weight: float) -> Subproblem:
        """Return the problem that trades loss against norm as the objective does at a u with this `loss` and `radius`.

        Below `min_radius`, the slope of the penalty is taken from there, which keeps the margin above rounding error.
        """
        q = self.doubled.q
        slope_radius = max(radius, min_radius)
        scale = SCALED_NORM / slope_radius
        norm_slope = 1.0 if q == math.inf else (SCALED_NORM / _extend_norm(SCALED_NORM, q)) ** (q - 1)
        margin = slope_radius / (loss_weight * norm_slope)
        shift = loss + margin * _extend_norm(scale * radius, q) / scale
        column = scale * (self.targets + shift * self.doubled.y)
        matrix = InMemoryMatrix(append(self.doubled.matrix.load(), column[:, None], axis=1))
        column_scale = np.append(self.doubled.column_scale, math.sqrt(column @ column / len(column)))
        problem = replace_matrix(self.doubled, matrix, column_scale)
        if (constraints := problem.constraints) is not None:  # w is a negative multiple of u, then the target's weight
            constraints = append_column(negate_constraints(constraints), np.zeros(constraints.row_count), -np.inf)
        return Subproblem(replace_constraints(problem, constraints), shift, scale)


def compute_lower_bound(subproblem: Subproblem, max_margin: float, loss_weight: float) -> float:
    """Return a lower bound on the objective, from a certified upper bound on the subproblem's margin.

    That bound implies  loss(u) ≥ shift - max_margin · ‖(u, 1 / scale)‖_q  for every u, which leaves a minimization
    over the norm of u.
    """
    q = subproblem.problem.q
    weight = loss_weight * subproblem.scale * max_margin

    def compute_bound(radius: float) -> float:
        return radius**2 / 2 - weight * _extend_norm(radius, q)

    bounds = MIN_UNIMODAL_NORM, max(weight, 2 * MIN_UNIMODAL_NORM)
    minimum = minimize_scalar(compute_bound, bounds=bounds, method="bounded", options={"xatol": LOWER_BOUND_TOL}).fun
    minimum = min(minimum, -weight * _extend_norm(MIN_UNIMODAL_NORM, q))
    return max(float(loss_weight * subproblem.shift + minimum / subproblem.scale**2), 0.0)


def _extend_norm(radius: float, q: float) -> float:
    """Return ‖(u, 1)‖_q for a u of norm `radius`."""
    return norm(np.array([radius, 1.0]), q)
