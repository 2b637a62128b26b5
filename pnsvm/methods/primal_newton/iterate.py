"""One iteration of the primal Newton method: a damped Newton step on w, then a reduction of the smoothing."""

from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import even_alpha, margin_of
from pnsvm.core.norms import link, norm, unit
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair
from pnsvm.methods.central_path import FRACTION_TO_BOUNDARY, Direction, compute_corrector_targets
from pnsvm.methods.cones import compute_objective_scale
from pnsvm.methods.constraint_block import Block, create_initial_block, interpolate_block
from pnsvm.methods.line_search import compute_smoothing_reduction, search_step_length, update_damping
from pnsvm.methods.primal_newton.huber_loss import HuberLoss
from pnsvm.methods.primal_newton.quadratic_model import QuadraticModel

COLD_SMOOTHING = 0.5  # the initial smoothing parameter, relative to the mean distance from a threshold
WARM_SMOOTHING = 0.05  # the same for a warm start, whose scores are more accurate
COLD_FRACTION = 0.1  # the cold block's weight in a warm start, times the ratio of their margins
MAX_COLD_FRACTION = 0.5  # keeps the block near the warm start
INITIAL_DAMPING = 0.3  # in units of one row's curvature
MIN_DAMPING = 0.01  # columns with no entry in the quadratic region have no other curvature
MAX_STEP_LENGTH = 3.0  # at p = 2, which has no boundary; the sampled Hessian may overestimate the curvature
MIN_FULL_STEP = 0.6  # if the boundary limits a step to less, it does not count as a full step for damping
# The floor on the norm's complementarity, relative to the smoothing gap. It is also the weight of complementarity in
# the remaining decrease and in the test for a centered iterate.
COMPLEMENTARITY_FRACTION = 0.3
SHORT_STEP_THRESHOLD = 0.3  # after a shorter step, the decrement is unreliable
MIN_REDUCTION_AFTER_SHORT_STEP = 0.6  # so the factor on the smoothing parameter is at least this

CACHE_THRESHOLD = 200_000  # with fewer nonzeros, a full pass costs less than selecting rows
MAX_QUADRATIC_FRACTION_TO_DROP = 0.3  # rows are dropped only once few are in the quadratic region
MIN_STEP_TO_DROP = 0.5  # and steps are long
KEPT_DISTANCE = 1.5  # a row is kept if its |scaled residual| is below this
KEPT_STEP_COUNT = 3  # plus this many times its change in the last step
MAX_KEPT_FRACTION = 0.4  # keeping more rows would not repay the copy


class Step(NamedTuple):
    model: QuadraticModel
    length: float
    decrement: float
    change: Floats  # of the scaled residuals, for a full step


class PrimalNewton:
    """The variables are the norm's `block`, which holds w, and `offsets`. `smoothing` is the Huber parameter."""

    def __init__(self, problem: Problem, entry_squares: Floats, start: Floats | None) -> None:
        self.problem = problem
        self.block, is_warm = _initialize_block(problem, start)
        group_count = len(problem.groups)
        self.loss = loss = HuberLoss(problem, np.concatenate([self.block.w, np.zeros(group_count)]))
        thresholds = margin_of(problem, loss.scaled_residuals * problem.y)[1]
        self.offsets = np.array([thresholds[0] + thresholds[-1], thresholds[0] - thresholds[-1]])[:group_count] / 2
        loss.subtract_offsets(loss.scaled_residuals, self.offsets)
        self.smoothing = (WARM_SMOOTHING if is_warm else COLD_SMOOTHING) * float(np.abs(loss.scaled_residuals).mean())
        loss.scaled_residuals /= self.smoothing
        self.mean_squares = np.concatenate([entry_squares, np.ones(group_count)])
        self.damping = INITIAL_DAMPING

    def switch_problem(self, problem: Problem) -> None:
        """Continue from the current iterate on other rows, such as the full problem after a sample."""
        self.problem = problem
        self.loss = HuberLoss(problem, np.concatenate([self.block.w, self.offsets]) / self.smoothing)

    def take_step(self) -> Step:
        model = QuadraticModel(self.loss, self.block, self.smoothing, self.damping * self.mean_squares)
        targets = None
        max_step = MAX_STEP_LENGTH
        if pair_count := len(self.block.pairs.slacks):
            floor = COMPLEMENTARITY_FRACTION * model.smoothing_gap
            targets = compute_corrector_targets(self.block.pairs, model.compute_direction, floor, inexact=True)
        direction, decrement = model.compute_direction_and_decrement(targets)
        if pair_count:
            max_step = min(FRACTION_TO_BOUNDARY * direction.max_dual_step, 1.0)
        change = self.loss.matvec(direction.u / self.smoothing)
        length = self._search_step_length(model, direction, change, decrement, max_step)
        self.damping = max(update_damping(self.damping, length / min(max(max_step, MIN_FULL_STEP), 1)), MIN_DAMPING)
        primal_step = min(FRACTION_TO_BOUNDARY * direction.max_primal_step, 1.0 if length == max_step else length)
        self._update_variables(direction, primal_step, length)
        return Step(model, length, decrement, change)

    def reduce_smoothing(self, step: Step) -> None:
        """Shrink the quadratic region around the model's `centers`, and drop the rows unlikely to enter it."""
        loss = self.loss
        model = step.model
        remaining_decrease = step.decrement + COMPLEMENTARITY_FRACTION * self.block.pairs.compute_complementarity()
        factor = compute_smoothing_reduction(remaining_decrease, model.smoothing_gap)
        if step.length < SHORT_STEP_THRESHOLD:
            factor = max(factor, MIN_REDUCTION_AFTER_SHORT_STEP)
        if factor < 1:
            shift = model.centers * (1 - factor)
            loss.subtract_offsets(loss.scaled_residuals, shift)
            loss.scaled_residuals *= 1 / factor
            self.offsets += shift * self.smoothing
            self.smoothing *= factor
        has_few_quadratic_rows = model.quadratic_row_count < MAX_QUADRATIC_FRACTION_TO_DROP * len(loss.y)
        if loss.matrix.nnz > CACHE_THRESHOLD and has_few_quadratic_rows and step.length > MIN_STEP_TO_DROP:
            self._drop_far_rows(step.change, factor)

    def is_centered(self, step: Step) -> bool:
        """Test whether smoothing is now the main source of error."""
        gap = step.model.smoothing_gap
        return step.decrement < gap and COMPLEMENTARITY_FRACTION * self.block.pairs.compute_complementarity() < gap

    def compute_relative_gap(self, step: Step) -> float:
        return step.model.smoothing_gap / compute_objective_scale(norm(self.block.v, self.problem.p), self.problem.p)

    def has_margin(self) -> bool:
        if len(self.loss.y) < self.problem.shape[0]:  # rows are dropped only after w has nearly converged
            return True
        margin_without_offsets = margin_of(self.problem, self.loss.scaled_residuals * self.problem.y)[0]
        return bool(margin_without_offsets * self.smoothing + self.offsets[0] > 0)

    def _search_step_length(
        self, model: QuadraticModel, direction: Direction, change: Floats, decrement: float, max_step: float
    ) -> float:
        """Return the step length, and leave the scaled residuals at that step."""
        loss = self.loss
        clipped = model.clipped_residuals
        dw = direction.u[: model.column_count]
        initial_residuals = loss.scaled_residuals
        weighted = loss.half_bounds * change
        initial_product = weighted.dot(clipped)
        norm_curvature = model.compute_norm_curvature(dw)

        def compute_slope(length: float) -> float:
            loss.scaled_residuals = initial_residuals + (change if length == 1 else length * change)
            np.minimum(np.maximum(loss.scaled_residuals, -1.0, out=clipped), 1.0, out=clipped)
            loss_slope_change = self.smoothing * (weighted.dot(clipped) - initial_product)
            return float(loss_slope_change + length * norm_curvature - decrement)

        return search_step_length(compute_slope, decrement, max_step)

    def _update_variables(self, direction: Direction, primal_step: float, dual_step: float) -> None:
        column_count = self.loss.column_count
        pairs = self.block.pairs.take_step(direction, primal_step, dual_step)
        self.block, normalization = self.block.take_step(
            pairs, dual_step * direction.u[:column_count], primal_step * direction.tau
        )
        self.offsets = (self.offsets + dual_step * direction.u[column_count:]) / normalization
        self.smoothing /= normalization

    def _drop_far_rows(self, change: Floats, factor: float) -> None:
        distance_limit = np.abs(change, out=change)
        np.maximum(distance_limit, distance_limit.mean(), out=distance_limit)
        distance_limit *= KEPT_STEP_COUNT / factor
        distance_limit += KEPT_DISTANCE
        mask = np.abs(self.loss.scaled_residuals) < distance_limit
        if np.count_nonzero(mask) < MAX_KEPT_FRACTION * len(mask):
            self.loss.keep_rows(mask)


def _initialize_block(problem: Problem, start: Floats | None) -> tuple[Block, bool]:
    """Return the initial block, and whether it is a warm start. `start` is used only if its margin is positive."""
    cold = create_initial_block(problem, even_alpha(problem))
    if start is None:
        return cold, False
    w = unit(problem.project(start), problem.q)
    margin = margin_of(problem, problem.scores(w))[0]
    if not margin > 0:
        return cold, False
    cold_fraction = min(COLD_FRACTION * margin / norm(cold.v, problem.p), MAX_COLD_FRACTION)
    return interpolate_block(problem, cold, PrimalDualPair(None, w), margin * link(w, problem.q), cold_fraction), True
