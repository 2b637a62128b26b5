"""An iterate of the interior-point method, and its Newton directions."""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.problem import Problem
from pnsvm.methods.central_path import FRACTION_TO_BOUNDARY, ComplementaryPairs, Direction
from pnsvm.methods.cones import Residual
from pnsvm.methods.constraint_block import Block
from pnsvm.methods.interior_point.newton_system import NewtonSystem


class Iterate:
    """The slacks of `pairs` are α, then upper bound - α, then those of the norm's `block`. β holds the thresholds."""

    def __init__(
        self, problem: Problem, system: NewtonSystem, pairs: ComplementaryPairs, block: Block, beta: Floats
    ) -> None:
        row_count, column_count = problem.shape
        self.problem = problem
        self.system = system
        self.pairs = pairs
        self.block = block
        self.beta = beta
        self.alpha = pairs.slacks[:row_count]
        self.reduced_costs = system.matvec(np.concatenate([block.w, beta]))[:row_count]  # score minus threshold
        multipliers = block.multipliers
        sums = system.rmatvec(self.alpha if multipliers is None else np.append(self.alpha, 0 * multipliers))
        self.hull_point = sums[:column_count]  # F'α
        self.equality_residual = -problem.mass - sums[column_count:]  # each group's sum of α minus its target

    def take_step(self, direction: Direction, equal_steps: bool) -> Iterate:
        row_count, column_count = self.problem.shape
        primal_step = min(FRACTION_TO_BOUNDARY * direction.max_primal_step, 1.0)
        dual_step = min(FRACTION_TO_BOUNDARY * direction.max_dual_step, 1.0)
        if equal_steps:
            primal_step = dual_step = min(primal_step, dual_step)
        pairs = self.pairs.take_step(direction, primal_step, dual_step)
        beta = self.beta + dual_step * direction.u[column_count:]
        block, normalization = self.block.take_step(
            pairs.slice_from(2 * row_count), dual_step * direction.u[:column_count], primal_step * direction.tau
        )
        if normalization != 1:
            pairs = ComplementaryPairs(pairs.slacks, pairs.multipliers / normalization)
            beta = beta / normalization
        return Iterate(self.problem, self.system, pairs, block, beta)


class Linearization:
    """The factored Newton system at an iterate."""

    def __init__(self, iterate: Iterate) -> None:
        self.iterate = iterate
        self.row_count, self.column_count = iterate.problem.shape
        row_count = self.row_count
        ratios = iterate.pairs.multipliers[: 2 * row_count] / iterate.pairs.slacks[: 2 * row_count]
        self.barrier_diagonal = ratios[:row_count] + ratios[row_count:]  # 1 / D
        self.norm = iterate.block.linearize()
        if len(self.norm.row_weights):
            self.barrier_diagonal = np.append(self.barrier_diagonal, 1 / self.norm.row_weights)
        self.solve = iterate.system.factor(1 / self.barrier_diagonal, self.norm.h)
        self.tau_derivatives = None  # the derivatives of (α, u) with respect to τ
        if self.norm.dv_dtau is not None:
            self.tau_derivatives = self.solve(None, np.concatenate([self.norm.dv_dtau, np.zeros(len(iterate.beta))]))

    def compute_direction(self, targets: Floats | None, refine: bool = False) -> Direction:
        """Return the Newton direction toward multipliers equal to `targets`, optionally with iterative refinement."""
        iterate, row_count, column_count = self.iterate, self.row_count, self.column_count
        pair_residual = iterate.pairs.compute_residual(targets)
        residual = self.norm.compute_residual(iterate.hull_point, pair_residual[2 * row_count :])
        if targets is None:
            g = -iterate.reduced_costs
        else:
            g = targets[:row_count] - targets[row_count : 2 * row_count] - iterate.reduced_costs
        g = np.concatenate([g, residual.linear_rhs])
        r = np.concatenate([residual.v, iterate.equality_residual])
        dalpha, du, dtau = self._correct_tau(residual, *self.solve(g, r), 0.0)
        if refine:
            r_residual = r - iterate.system.rmatvec(dalpha)
            r_residual[:column_count] += self.norm.h * du[:column_count]
            if self.norm.dv_dtau is not None:
                r_residual[:column_count] += dtau * self.norm.dv_dtau
            g_residual = g - self.barrier_diagonal * dalpha - iterate.system.matvec(du)
            alpha_correction, u_correction = self.solve(g_residual, r_residual)
            dalpha, du, dtau = self._correct_tau(residual, dalpha + alpha_correction, du + u_correction, dtau)
        linear_steps = residual.linear_rhs - self.barrier_diagonal[row_count:] * dalpha[row_count:]
        block_steps = self.norm.compute_slack_steps(residual, du[:column_count], dtau, linear_steps)
        dslacks = np.concatenate([dalpha[:row_count], -dalpha[:row_count], *block_steps])
        return iterate.pairs.compute_direction(pair_residual, dslacks, du, dtau, iterate.block.tau)

    def _correct_tau(self, residual: Residual, dalpha: Floats, du: Floats, dtau: float) -> tuple[Floats, Floats, float]:
        if self.tau_derivatives is None:
            return dalpha, du, dtau
        dalpha_dtau, du_dtau = self.tau_derivatives
        correction = self.norm.compute_tau_correction(
            residual, du[: self.column_count], dtau, du_dtau[: self.column_count]
        )
        return dalpha + correction * dalpha_dtau, du + correction * du_dtau, dtau + correction
