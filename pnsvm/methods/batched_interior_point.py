"""Mehrotra's predictor-corrector method at p = 2, vectorized over a batch of dense problems. It compiles nothing.

The unknowns are u = (w, ρ, b). Row n violates its margin by z_n = r_n'u, with r = (-y x, 1, -y). A C-SVM keeps ρ at 1.
With a = α / upper_bound, the optimality conditions are

    (w, -1, 0) + Σ α_n r_n = 0,      ξ - s = z,      a s = 0,      (1 - a) ξ = 0

`slacks` stacks a and 1 - a, and `multipliers` stacks s and ξ. A row's weight does not enter the last three, so the
iterates are the same as with repeated rows, and padding has no effect.
"""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import MIN_C_SVM_NORM, BatchSolution, ProblemBatch
from pnsvm.core.norms import compute_row_norms
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.linear_algebra import factor_cholesky
from pnsvm.methods.unknowns import compute_initial_points, create_batch_solution

MAX_ITERATIONS = 60  # 7 to 15 are typical
STEP_FRACTION = 0.995  # of the step to the boundary
C_SVM_PRODUCT = 3.0  # the initial product of a slack and its multiplier, over the mean |z|. That of a ν-SVM is ν
MIN_MEAN_VIOLATION = 1e-2  # of the threshold: a start with every row on the margin would have no interior
MIN_MARGIN_FRACTION = 0.02  # of the distance between the class means: a start with a smaller margin is scaled up
MAX_ROUNDING_ERROR = 1e-7  # below this, an estimated gap can grow from rounding error
MIN_COMPLEMENTARITY = 1e-3  # of such a gap: with less, further steps cannot reduce it
MAX_ESTIMATED_GAP = 1e3  # times tol: a larger complementarity alone shows that the iteration must continue
SLACK_SIGNS = np.array([1.0, -1.0]).reshape(2, 1, 1)  # the derivatives of both slacks in a


def solve_batch(batch: ProblemBatch, options: SolverOptions, start: BatchSolution | None) -> BatchSolution:
    """Iterate until each estimated gap is within `options.tol`."""
    rows = batch.load_dense_rows()
    u = compute_initial_points(batch, start or _create_cold_start(batch))
    if batch.C is None and start is not None and start.alpha is None:
        u *= _compute_start_factors(batch, start.w)[:, None]
    basis = None
    if rows.shape[2] > rows.shape[1]:  # w lies in the span of the rows
        basis, triangle = np.linalg.qr(rows.mT)
        rows = triangle.mT
        u = np.concatenate([np.vecmat(u[:, :-2], basis), u[:, -2:]], axis=1)
    state = _Iterate(batch, rows, u)
    best_u = list(state.u)
    best_fractions = list(state.slacks[0])
    best_errors = [np.inf] * len(batch)
    iteration_counts = np.zeros(len(batch), dtype=np.intp)

    def create_solution() -> BatchSolution:
        solution = create_batch_solution(np.array(best_u), batch.upper_bounds * best_fractions, iteration_counts)
        return solution if basis is None else solution._replace(w=np.matvec(basis, solution.w))

    running = list(range(len(batch)))
    for iteration in range(1, MAX_ITERATIONS + 1):
        if not (running and options.seconds_left):
            break
        try:
            state.take_step(running)
        except np.linalg.LinAlgError:
            break
        products, errors = state.estimate_gaps(MAX_ESTIMATED_GAP * options.tol)
        for index in running.copy():
            iteration_counts[index] = iteration
            error = errors[index]
            if error < (best_errors[index] if best_errors[index] < MAX_ROUNDING_ERROR else np.inf):
                best_errors[index] = error
                best_u[index] = state.u[index]
                best_fractions[index] = state.slacks[0, index]
            if not (error > options.tol and products[index] > MIN_COMPLEMENTARITY * min(error, MAX_ROUNDING_ERROR)):
                running.remove(index)
        if options.listener is not None:
            options.listener(create_solution().get_pair(0))
    return create_solution()


def _create_cold_start(batch: ProblemBatch) -> BatchSolution:
    """Return the difference of the class means. Its scale is too large, which costs fewer steps than one too small."""
    masks = zip(batch.group_masks, batch.group_weights.T, strict=True)
    w = batch.rmatmat(sum(mask / weights[:, None] for mask, weights in masks) * batch.row_weights * batch.y)
    return BatchSolution(w)


def _compute_start_factors(batch: ProblemBatch, w: Floats) -> Floats:
    """On unequal column scales a fitted w can have far less margin than the optimum, which shortens many steps."""
    ratios = compute_row_norms(_create_cold_start(batch).w, 2) / compute_row_norms(w, 2)
    return np.asarray(np.sqrt(np.maximum(MIN_MARGIN_FRACTION * ratios, 1)))


class _Iterate:
    """`design` has the vectors r as columns. Its row for a constant unknown is zero, so that no step changes that."""

    def __init__(self, batch: ProblemBatch, rows: Floats, u: Floats) -> None:
        self.u = u
        self.upper_bounds = upper_bounds = batch.upper_bounds
        self.min_norm_factor = 0.0 if batch.C is None else MIN_C_SVM_NORM
        negated_y = -batch.y * np.sign(upper_bounds)
        self.design = np.empty((len(batch), u.shape[1], batch.shape[0]))
        np.multiply(rows.mT, negated_y[:, None], out=self.design[:, :-2])
        self.design[:, -2] = np.abs(negated_y)
        self.design[:, -1] = negated_y * batch.base.fit_intercept
        violations = np.vecmat(u, self.design)
        self.design[:, -2] *= batch.C is None
        self.is_weight, self.linear_term = np.zeros((2, u.shape[1]))
        self.is_weight[:-2] = 1
        self.linear_term[-2] = -1 * (batch.C is None)
        self.curvatures = self.is_weight.copy()
        self.curvatures[-2:] = batch.C is not None, not batch.base.fit_intercept
        self.row_squares = np.vecdot(batch.column_scale, batch.column_scale)
        self.bound_sums = upper_bounds.sum(axis=1)

        # Every row starts on the central path, so only the first optimality condition is violated.
        mean_violations = np.vecdot(upper_bounds, np.abs(violations)) / self.bound_sums
        mean_violations = np.maximum(mean_violations, MIN_MEAN_VIOLATION * np.abs(u[:, -2]))
        products = (mean_violations / self.bound_sums if batch.C is None else C_SVM_PRODUCT * mean_violations)[:, None]
        half_violations = violations / 2
        self.multipliers = products + np.hypot(products, half_violations) - SLACK_SIGNS * half_violations
        self.slacks = products / self.multipliers
        self._update_residuals()

    def take_step(self, running: list[int]) -> None:
        """Only the problems in `running` are factored, so the others' iterates become meaningless."""
        slacks = self.slacks
        multipliers = self.multipliers
        ratios = multipliers / slacks
        scaling = 1 / (ratios[0] + ratios[1])
        weighted_design = self.design * (self.upper_bounds * scaling)[:, None]
        normal_matrices = weighted_design @ self.design.mT
        factors = [factor_cholesky(normal_matrices[index], self.curvatures) for index in running]
        slack_factors = SLACK_SIGNS * scaling / slacks

        def compute_direction(violations: Floats) -> tuple[Floats, Floats]:
            """Return the step of u, negated, and the slacks' steps relative to the slacks."""
            gradient = self.residual + np.matvec(weighted_design, violations)
            for index, factor in zip(running, factors, strict=True):
                gradient[index] = factor.solve(gradient[index])
            return gradient, slack_factors * (violations - np.vecmat(gradient, self.design))

        # The predictor aims at zero products, so each multiplier's relative step is -1 minus its slack's.
        violations = multipliers[1] - multipliers[0]
        slack_steps = compute_direction(violations)[1]
        multiplier_decreases = 1 + slack_steps
        max_decrease = np.maximum(-slack_steps, multiplier_decreases).max(axis=(0, 2), initial=1)
        centers = (1 - 1 / max_decrease) ** 3 * self.complementarity / (2 * self.bound_sums)
        targets = centers[:, None] / slacks + multipliers * slack_steps * multiplier_decreases

        descent, slack_steps = compute_direction(violations + targets[0] - targets[1])
        multiplier_steps = targets / multipliers - slack_steps - 1
        decrease = np.minimum(slack_steps, multiplier_steps).min(axis=(0, 2), initial=-STEP_FRACTION)
        step = (-STEP_FRACTION / decrease)[:, None]
        self.u = self.u - step * descent
        self.slacks = slacks * (1 + step * slack_steps)
        self.multipliers = multipliers * (1 + step * multiplier_steps)
        self._update_residuals()

    def estimate_gaps(self, threshold: float) -> tuple[list[float], list[float]]:
        """Return the complementarity over ‖w‖², and that plus the residual's effect if any is below `threshold`."""
        w = self.u[:, :-2]
        scales = np.vecdot(w, w)
        if self.min_norm_factor:
            scales += self.min_norm_factor * np.vecdot(self.upper_bounds, self.slacks[0])
        products = (self.complementarity / scales).tolist()
        if min(products) > threshold:
            return products, products
        w_residual = self.residual[:, :-2]
        sum_errors = np.abs(self.residual[:, -2:])
        sum_effects = np.vecdot(sum_errors, sum_errors * self.row_squares[:, None] + np.abs(self.u[:, -2:]))
        return products, ((self.complementarity + np.vecdot(w_residual, w_residual) + sum_effects) / scales).tolist()

    def _update_residuals(self) -> None:
        weighted_slacks = self.upper_bounds * self.slacks
        self.residual = self.is_weight * self.u + self.linear_term + np.matvec(self.design, weighted_slacks[0])
        products = np.vecdot(weighted_slacks, self.multipliers)
        self.complementarity = products[0] + products[1]
