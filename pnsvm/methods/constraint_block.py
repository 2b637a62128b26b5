"""The constraints' part of the primal-dual Newton system, added to the norm's block.

With all constraints written as C w ≥ 0, the conditions are  v = F'α + C'λ,  s = C w  and  λ s = 0.  The λ of a sign
constraint is eliminated, which adds to the norm's curvature h. The multipliers μ of the linear rows A remain in the
system, like the α of rows in no group:  dμ / row_weights + A dw = linear_rhs.
"""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.constraints import add_constraint_rows
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair
from pnsvm.methods.central_path import ComplementaryPairs
from pnsvm.methods.cones import NormBlock, Residual, create_norm_block
from pnsvm.methods.inequality_rows import InequalityRows, create_inequality_rows

# Opposite rows leave no interior, so their λ would diverge. Each row is therefore relaxed by this times λ s over the
# initial λ, which keeps λ near that size and vanishes at the optimum.
RELAXATION = 0.1
MAX_RELAXATION = 0.3  # of s: above 1, s would grow


class ConstrainedBlock:
    """A norm's block, followed by the pairs (λ, s). It has the interface of `EuclideanBlock`."""

    def __init__(
        self, inner: NormBlock, rows: InequalityRows, row_pairs: ComplementaryPairs, initial_lambda: float
    ) -> None:
        self.inner = inner
        self.initial_lambda = initial_lambda
        self.rows = rows
        self.row_pairs = row_pairs
        self.pairs = ComplementaryPairs(*map(np.concatenate, zip(inner.pairs, row_pairs, strict=True)))
        self.w = inner.w
        self.v = inner.v
        self.tau = inner.tau

    @property
    def multipliers(self) -> Floats:
        """One multiplier for each linear row of the constraints."""
        return self.rows.compute_multipliers(self.row_pairs.slacks)

    def compute_optimal_w_norm(self, v: Floats) -> float:
        return self.inner.compute_optimal_w_norm(v)

    def take_step(self, pairs: ComplementaryPairs, dw: Floats, dtau: float) -> tuple[ConstrainedBlock, float]:
        count = len(self.inner.pairs.slacks)
        inner_pairs = ComplementaryPairs(pairs.slacks[:count], pairs.multipliers[:count])
        inner, normalization = self.inner.take_step(inner_pairs, dw, dtau)
        row_pairs = ComplementaryPairs(pairs.slacks[count:], pairs.multipliers[count:] / normalization)
        return ConstrainedBlock(inner, self.rows, row_pairs, self.initial_lambda), normalization

    def linearize(self) -> LinearizedConstraints:
        return LinearizedConstraints(self)


class LinearizedConstraints:
    """`h` includes the curvature of the sign constraints."""

    def __init__(self, block: ConstrainedBlock) -> None:
        self.rows = rows = block.rows
        self.inner = block.inner.linearize()
        self.inner_count = len(block.inner.pairs.slacks)
        self.dv_dtau = self.inner.dv_dtau
        self.lambdas, slacks = block.row_pairs
        self.ratios = self.lambdas / slacks
        relaxations = np.minimum(RELAXATION * self.lambdas / block.initial_lambda, MAX_RELAXATION)
        self.infeasibility = rows.C @ block.w + slacks * (relaxations - 1)
        sign_count = len(rows.sign_columns)
        sign_curvatures = self.ratios[:sign_count] * rows.sign_entries**2
        self.h = self.inner.h + np.bincount(rows.sign_columns, sign_curvatures, len(block.w))
        self.row_weights = rows.sum_by_linear_row(self.ratios[sign_count:])

    def compute_residual(self, hull_point: Floats, pair_residual: Floats) -> Residual:
        rows = self.rows
        sign_count = len(rows.sign_columns)
        dlambda = self.ratios * (pair_residual[self.inner_count :] - self.infeasibility)
        lambdas = self.lambdas.copy()
        lambdas[:sign_count] += dlambda[:sign_count]
        residual = self.inner.compute_residual(
            hull_point + rows.C_transposed @ lambdas, pair_residual[: self.inner_count]
        )
        return residual._replace(dlambda=dlambda, linear_rhs=rows.compute_multipliers(dlambda) / self.row_weights)

    def compute_tau_correction(self, residual: Residual, dw: Floats, dtau: float, dw_dtau: Floats) -> float:
        return self.inner.compute_tau_correction(residual, dw, dtau, dw_dtau)

    def compute_slack_steps(
        self, residual: Residual, dw: Floats, dtau: float, linear_steps: Floats
    ) -> tuple[Floats, ...]:
        """`linear_steps` is A dw, which a Newton system can give more accurately than a product with dw does."""
        rows = self.rows
        products = np.append(
            rows.sign_entries * dw[rows.sign_columns], rows.linear_signs * linear_steps[rows.linear_indices]
        )
        dlambda = residual.dlambda - self.ratios * products
        return *self.inner.compute_slack_steps(residual, dw, dtau, linear_steps), dlambda


type Block = NormBlock | ConstrainedBlock


def create_initial_block(problem: Problem, alpha: Floats, scale_down: bool = True) -> Block:
    """Return the initial block for a nearly uniform α. `scale_down` is as for `create_norm_block`."""
    inner = create_norm_block(problem, problem.sum_rows(alpha), scale_down)
    if problem.constraints is None:
        return inner
    units = problem.column_units
    root_count = np.sqrt(len(units))
    initial_lambda = norm(inner.v / units, 2) / root_count
    rows = create_inequality_rows(problem.constraints, units)
    slacks = np.maximum(rows.C @ inner.w, 0) + norm(inner.w * units, 2) / root_count
    row_pairs = ComplementaryPairs(np.full(len(slacks), initial_lambda), slacks)
    return ConstrainedBlock(inner, rows, row_pairs, initial_lambda)


def interpolate_block(problem: Problem, cold: Block, start: PrimalDualPair, v: Floats, fraction: float) -> Block:
    """Return (1 - fraction) times the block at the optimum `start`, with this v, plus `fraction` times `cold`.

    The w of `start` must be feasible, with norm 1.
    """
    if not isinstance(cold, ConstrainedBlock):
        return cold.interpolate(v, start.w, fraction)
    rows = cold.rows
    lambdas = np.zeros(len(cold.row_pairs.slacks))
    if start.alpha is not None:
        absorbed = v - add_constraint_rows(rows.constraints, problem.sum_rows(start.alpha), start.multipliers)
        multipliers = np.zeros(rows.constraints.row_count) if start.multipliers is None else start.multipliers
        sign_lambdas = absorbed[rows.sign_columns] / rows.sign_entries
        lambdas = np.concatenate([sign_lambdas, multipliers[rows.linear_indices] * rows.linear_signs]).clip(min=0)
    slacks = np.maximum(cold.compute_optimal_w_norm(v) * (rows.C @ start.w), 0)
    row_pairs = ComplementaryPairs(
        (1 - fraction) * lambdas + fraction * cold.row_pairs.slacks,
        (1 - fraction) * slacks + fraction * cold.row_pairs.multipliers,
    )
    return ConstrainedBlock(cold.inner.interpolate(v, start.w, fraction), rows, row_pairs, cold.initial_lambda)
