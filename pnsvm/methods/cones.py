"""The norm's block of the primal-dual Newton system: the optimality conditions that relate w to v.

docs/methods.md derives them. A block holds one iterate of those conditions, and its linearization is

    dv = h (dw - offset) + dτ · dv_dtau
"""

from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import margin_of
from pnsvm.core.norms import link, norm
from pnsvm.core.problem import Problem
from pnsvm.methods.central_path import ComplementaryPairs
from pnsvm.presolve.scaling import compute_median_scale

INITIAL_V_FRACTION = 0.2  # the typical ratio of the optimal v to that of the uniform α
# A large column's entry is divided by r · min(r, MAX_SECOND_FACTOR), where r is its scale over the median column's.
MAX_SECOND_FACTOR = 2
EXTREME_SCALE_RATIO = 1e5  # above this r it is divided by r², since the optimal entry is almost zero
MIN_CHECKED_SCALE_RATIO = 10  # below this r, shrinking too much costs little
MIN_MARGIN_FRACTION = 0.01  # of the norm of v: a smaller margin does not show that the large columns are used
LARGE_P_THRESHOLD = 4  # above this p, initialize as for p = ∞: the powers would make some multipliers almost zero
EMPTY = np.empty(0)


class Residual(NamedTuple):
    """The terms of a Newton step that are determined by the targets alone."""

    v: Floats  # the right-hand side for F'dα - h dw - dτ · dv_dtau
    offset: Floats = EMPTY
    ds: Floats = EMPTY
    dt: Floats = EMPTY
    dlambda: Floats = EMPTY  # this and the next are defined in `constraint_block.py`
    linear_rhs: Floats = EMPTY


class EuclideanBlock:
    """The block for p = 2, where w = v with no inequalities. The condition is linear, so `linearize` returns self."""

    pairs = ComplementaryPairs(EMPTY, EMPTY)
    tau = 0.0
    dv_dtau = None
    multipliers = None
    row_weights = EMPTY  # the curvature of the linear constraints

    def __init__(self, w: Floats, h: Floats | None = None) -> None:
        self.w = self.v = w
        self.h = np.ones(len(w)) if h is None else h

    def compute_optimal_w_norm(self, v: Floats) -> float:
        """Return the norm of w at an optimum with this v."""
        return norm(v, 2)

    def interpolate(self, v: Floats, w: Floats, fraction: float) -> EuclideanBlock:
        """Return (1 - fraction) times the block at the optimum (v, w), plus `fraction` times self. w has norm 1."""
        return EuclideanBlock((1 - fraction) * self.compute_optimal_w_norm(v) * w + fraction * self.w, self.h)

    def take_step(self, pairs: ComplementaryPairs, dw: Floats, dtau: float) -> tuple[EuclideanBlock, float]:
        """Return the block after a step, and the normalization by which the caller must divide all multipliers."""
        return EuclideanBlock(self.w + dw, self.h), 1.0

    def linearize(self) -> EuclideanBlock:
        return self

    def compute_residual(self, hull_point: Floats, pair_residual: Floats) -> Residual:
        """Return the residual at F'α = `hull_point`, given the residual of the block's complementary pairs."""
        return Residual(self.v - hull_point)

    def compute_tau_correction(self, residual: Residual, dw: Floats, dtau: float, dw_dtau: Floats) -> float:
        return 0.0

    def compute_slack_steps(
        self, residual: Residual, dw: Floats, dtau: float, linear_steps: Floats
    ) -> tuple[Floats, ...]:
        return ()


class ConeBlock:
    """The block for any p: minimize τ with -t ≤ v ≤ t and ‖t‖_p ≤ τ. It has the interface of `EuclideanBlock`.

    The slacks are t - v and t + v. Their multipliers have the difference w and the sum s, and optimality
    in t reads  log(s)/p = log(t/τ)/q  and  s't = τ,  which stays well scaled from p = 1 to p = ∞.
    """

    multipliers = None

    def __init__(self, p: float, pairs: ComplementaryPairs, tau: float | None = None) -> None:
        """τ defaults to ‖t‖_p."""
        column_count = len(pairs.slacks) // 2
        upper_slacks = pairs.slacks[:column_count]
        lower_slacks = pairs.slacks[column_count:]
        upper = pairs.multipliers[:column_count]
        lower = pairs.multipliers[column_count:]
        self.p = p
        self.pairs = pairs
        self.t = (lower_slacks + upper_slacks) / 2
        self.v = (lower_slacks - upper_slacks) / 2
        self.s = upper + lower
        self.w = upper - lower
        self.tau = norm(self.t, p) if tau is None else tau

    @classmethod
    def create_centered(cls, v: Floats, p: float) -> ConeBlock:
        """Return a well-centered initial iterate with this v."""
        largest = np.abs(v).max()
        if p <= LARGE_P_THRESHOLD:
            t = np.abs(v) + largest
            s = (t / norm(t, p)) ** (p - 1)
        else:
            t = np.full(len(v), 2 * largest)
            s = np.full(len(v), len(v) ** (1 / p - 1))
        return cls(p, _create_pairs(v, t, s * v / t, s))

    def compute_optimal_w_norm(self, v: Floats) -> float:
        return 1.0

    def interpolate(self, v: Floats, w: Floats, fraction: float) -> ConeBlock:
        t = np.full(len(v), np.abs(v).max()) if self.p == np.inf else np.abs(v)
        s = np.ones(len(v)) if self.p == 1 else np.abs(w)
        optimal = _create_pairs(v, t, w, s)
        slacks = (1 - fraction) * optimal.slacks + fraction * self.pairs.slacks
        multipliers = (1 - fraction) * optimal.multipliers + fraction * self.pairs.multipliers
        return ConeBlock(self.p, ComplementaryPairs(slacks, multipliers))

    def take_step(self, pairs: ComplementaryPairs, dw: Floats, dtau: float) -> tuple[ConeBlock, float]:
        if self.p in (1, np.inf):  # the conditions are linear, so a step preserves them
            return ConeBlock(self.p, pairs, self.tau + dtau), 1.0
        # A long step violates τ = ‖t‖_p and ‖s‖_q = 1, so restore both.
        column_count = len(dw)
        s_norm = norm(pairs.multipliers[:column_count] + pairs.multipliers[column_count:], self.p / (self.p - 1))
        return ConeBlock(self.p, ComplementaryPairs(pairs.slacks, pairs.multipliers / s_norm)), s_norm

    def linearize(self) -> LinearizedCone:
        return LinearizedCone(self)


def _create_pairs(v: Floats, t: Floats, w: Floats, s: Floats) -> ComplementaryPairs:
    return ComplementaryPairs(np.concatenate([t - v, t + v]), np.concatenate([s + w, s - w]) / 2)


class ConstraintGradient(NamedTuple):
    """The derivatives of  s't - τ  after eliminating ds and dv."""

    wrt_t: Floats
    wrt_w: Floats
    wrt_tau: float


class LinearizedCone:
    """Eliminates dt, as  dt = residual.dt + dt_dv · dv + dt_dtau · dτ.  At p = 1, τ does not appear."""

    row_weights = EMPTY

    def __init__(self, cone: ConeBlock) -> None:
        self.cone = cone
        inverse_p = 1 / cone.p
        inverse_q = 1 - inverse_p
        ratios = cone.pairs.multipliers / cone.pairs.slacks
        upper = ratios[: len(cone.v)]
        lower = ratios[len(cone.v) :]
        ratio_sum = upper + lower
        self.ratio_difference = upper - lower
        s_coefficient = inverse_p / cone.s
        t_coefficient = inverse_q / cone.t
        pivot = s_coefficient * ratio_sum + t_coefficient
        self.h = pivot / (4 * s_coefficient * upper * lower + t_coefficient * ratio_sum)
        self.dt_ds = s_coefficient / pivot
        self.dt_dv = self.dt_ds * self.ratio_difference
        self.dt_constant = (inverse_p * np.log(cone.s) - inverse_q * np.log(cone.t / cone.tau)) / pivot
        self.dt_dtau = EMPTY
        self.gradient = ConstraintGradient(EMPTY, EMPTY, 0.0)
        self.dv_dtau: Floats | None = None
        if cone.p > 1:
            self.dt_dtau = (inverse_q / cone.tau) / pivot
            self.dv_dtau = self.h * self.ratio_difference * self.dt_dtau
            wrt_t = cone.s - cone.t * ratio_sum
            wrt_v = cone.t * self.ratio_difference + wrt_t * self.dt_dv
            wrt_tau = wrt_t.dot(self.dt_dtau) + wrt_v.dot(self.dv_dtau) - 1
            self.gradient = ConstraintGradient(wrt_t, wrt_v * self.h, wrt_tau)

    def compute_residual(self, hull_point: Floats, pair_residual: Floats) -> Residual:
        upper = pair_residual[: len(hull_point)]
        lower = pair_residual[len(hull_point) :]
        ds = upper + lower
        dt = self.dt_constant + self.dt_ds * ds
        offset = upper - lower - self.ratio_difference * dt
        return Residual(self.cone.v - hull_point - self.h * offset, offset, ds, dt)

    def compute_tau_correction(self, residual: Residual, dw: Floats, dtau: float, dw_dtau: Floats) -> float:
        """Return the correction to dτ with which the step restores s't = τ."""
        cone, gradient = self.cone, self.gradient
        violation = cone.t.dot(cone.s + residual.ds) - cone.tau + gradient.wrt_t.dot(residual.dt)
        violation += gradient.wrt_w.dot(dw - residual.offset) + dtau * gradient.wrt_tau
        return float(-violation / (gradient.wrt_tau + gradient.wrt_w.dot(dw_dtau)))

    def compute_slack_steps(
        self, residual: Residual, dw: Floats, dtau: float, linear_steps: Floats
    ) -> tuple[Floats, ...]:
        """Return the steps of t - v and of t + v."""
        dv = self.h * (dw - residual.offset)
        dt = residual.dt
        if self.dv_dtau is not None:
            dv = dv + dtau * self.dv_dtau
            dt = dt + dtau * self.dt_dtau
        dt = dt + self.dt_dv * dv
        return dt - dv, dt + dv


NormBlock = EuclideanBlock | ConeBlock


def create_norm_block(problem: Problem, v: Floats, scale_down: bool = True) -> NormBlock:
    """Return the initial block for the v of the uniform α.

    `scale_down` shrinks v first, since the optimal v is usually far smaller, especially in large columns. A
    start that is too small keeps the steps short for far longer than one that is too large.
    """
    if scale_down:
        v = _shrink_initial_v(problem, v)
    return EuclideanBlock(v) if problem.p == 2 else ConeBlock.create_centered(v, problem.p)


def _shrink_initial_v(problem: Problem, v: Floats) -> Floats:
    """Large columns are not shrunk if the direction of v has a margin, since the optimum then uses them."""
    scale_ratios = np.maximum(problem.column_scale / compute_median_scale(problem), 1)
    if scale_ratios.max() > MIN_CHECKED_SCALE_RATIO:
        margin = margin_of(problem, problem.scores(link(v, problem.p)))[0]
        if margin > MIN_MARGIN_FRACTION * norm(v, problem.p):
            return v * INITIAL_V_FRACTION
    second_factors = np.where(
        scale_ratios > EXTREME_SCALE_RATIO, scale_ratios, scale_ratios.clip(max=MAX_SECOND_FACTOR)
    )
    return np.asarray(v * INITIAL_V_FRACTION / (scale_ratios * second_factors))


def compute_objective_scale(margin: float, p: float) -> float:
    """Return the objective value, to which complementarity is compared. At p = 2 it is the squared margin."""
    return margin**2 if p == 2 else margin
