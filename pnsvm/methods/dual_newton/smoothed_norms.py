"""Smooth approximations of ‖v‖_p, for the dual Newton method.

In each class, `compute_gradient` returns a w, and `compute_curvature` returns X times the Hessian times X'.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.norms import link, norm
from pnsvm.core.problem import Problem

INITIAL_COLUMNS_PER_ROW = 3  # in the quadratic region: enough for the first Hessian to have full rank
RADIAL_CORRECTION = (
    0.7  # a norm has zero curvature along v, but the full rank-one correction would make the Hessian singular
)
MAGNITUDE_FLOOR = 0.03  # times √gap and the mean |v|: for p < 2, the curvature is infinite at v_i = 0
FLOAT32_RIDGE = 1e-6  # slightly above the rounding error of a float32 product
FLOAT64_RIDGE = 1e-12  # the same for float64


class Curvature(NamedTuple):
    H: Floats
    ridge: float = FLOAT64_RIDGE
    quadratic_column_count: int | None = None  # None if all columns have curvature
    predict_dw: Callable[[Floats], Floats] | None = None  # maps a step in v to the predicted step in w


class EuclideanNorm:
    """p = 2."""

    def __init__(self, problem: Problem) -> None:
        self.gram_matrix = problem.matrix.gram_matrix

    def compute_gradient(self, v: Floats) -> Floats:
        return link(v, 2)

    def compute_curvature(self, v: Floats, w: Floats, gap: float) -> Curvature:
        return Curvature(self.gram_matrix / norm(v, 2))


class PNorm:
    """Any other p between 1 and ∞. The Hessian need not be exact, so it is computed in float32 at half the cost."""

    def __init__(self, problem: Problem) -> None:
        self.X = problem.X
        self.p = problem.p
        self.scale = problem.column_scale
        self.inverse_scale = 1 / np.where(self.scale > 0, self.scale, np.inf)
        self.hessian_factor = np.empty_like(self.X, dtype=np.float32)

    def compute_gradient(self, v: Floats) -> Floats:
        return link(v, self.p)

    def compute_curvature(self, v: Floats, w: Floats, gap: float) -> Curvature:
        p = self.p
        v_norm = norm(v, self.p)
        magnitudes = np.abs(v) / v_norm
        if p < 2:
            floor = MAGNITUDE_FLOOR * math.sqrt(min(gap, 1)) * np.mean(magnitudes * self.inverse_scale) * self.scale
            magnitudes = np.where(self.scale > 0, np.maximum(magnitudes, floor), 1)
        sqrt_diagonal = magnitudes ** (p / 2 - 1)
        largest = (sqrt_diagonal * self.scale).max()  # divided out, to stay within float32's range
        np.multiply(self.X, sqrt_diagonal / largest, out=self.hessian_factor, casting="same_kind")
        coefficient = (p - 1) / v_norm
        Xw = self.X @ w
        H = _compute_gram_matrix(self.hessian_factor) * (largest**2 * coefficient)
        H -= np.outer(Xw, RADIAL_CORRECTION * coefficient * Xw)

        def predict_dw(dv: Floats) -> Floats:
            return np.asarray(coefficient * (sqrt_diagonal**2 * dv - RADIAL_CORRECTION * w.dot(dv) * w))

        return Curvature(H, FLOAT32_RIDGE, predict_dw=predict_dw)


class HuberNorm:
    """p = 1: each |v_i| is replaced by a quadratic within `smoothing` column scales of zero."""

    def __init__(self, problem: Problem, v: Floats) -> None:
        self.X = problem.X
        self.scale = problem.column_units
        magnitudes = np.sort(np.abs(v / self.scale)[v != 0])
        self.smoothing = float(magnitudes[min(INITIAL_COLUMNS_PER_ROW * problem.shape[0], len(magnitudes) // 2)])

    def compute_gradient(self, v: Floats) -> Floats:
        return np.minimum(np.maximum(v / (self.smoothing * self.scale), -1.0), 1.0)

    def compute_curvature(self, v: Floats, w: Floats, gap: float) -> Curvature:
        quadratic_columns = (np.abs(w) < 1).nonzero()[0]
        hessian_factor = self.X.take(quadratic_columns, 1) / np.sqrt(self.smoothing * self.scale[quadratic_columns])
        return Curvature(_compute_gram_matrix(hessian_factor), quadratic_column_count=len(quadratic_columns))


class SmoothedMaxNorm:
    """p = ∞: w is the projection of v / `smoothing` onto the 1-ball, so it is nonzero only for the largest |v_i|."""

    def __init__(self, problem: Problem, v: Floats) -> None:
        self.X = problem.X
        largest = np.sort(np.abs(v))[-min(INITIAL_COLUMNS_PER_ROW * problem.shape[0], len(v) // 2 + 1) :]
        self.smoothing = float((largest - largest[0]).sum() or largest[0])

    def compute_gradient(self, v: Floats) -> Floats:
        """Project by Michelot's algorithm: raise the threshold until the set of entries above it is unchanged."""
        magnitudes = above = np.abs(v)
        while True:
            threshold = (above.sum() - self.smoothing) / len(above)
            if len(remaining := above[above > threshold]) == len(above):
                return np.asarray(np.copysign(np.maximum(magnitudes - threshold, 0) / self.smoothing, v))
            above = remaining

    def compute_curvature(self, v: Floats, w: Floats, gap: float) -> Curvature:
        quadratic_columns = w.nonzero()[0]
        hessian_factor = self.X.take(quadratic_columns, 1) * (np.sign(w[quadratic_columns]) / math.sqrt(self.smoothing))
        hessian_factor -= hessian_factor.mean(axis=1, keepdims=True)
        return Curvature(_compute_gram_matrix(hessian_factor), quadratic_column_count=len(quadratic_columns))


SmoothedNorm = EuclideanNorm | PNorm | HuberNorm | SmoothedMaxNorm


def create_smoothed_norm(problem: Problem, v: Floats) -> SmoothedNorm:
    if problem.program == "LP":
        return (HuberNorm if problem.p == 1 else SmoothedMaxNorm)(problem, v)
    return EuclideanNorm(problem) if problem.p == 2 else PNorm(problem)


def _compute_gram_matrix(hessian_factor: Any) -> Floats:
    return np.asarray(hessian_factor @ hessian_factor.T, dtype=np.float64)
