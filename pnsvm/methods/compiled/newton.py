"""A semismooth Newton augmented Lagrangian method, for data with few columns.

The unknowns are u = (w, ρ, b): the weights, the mean threshold and the intercept. With r = (-y x, 1, -y), a row
violates its margin by z = r'u. Given each row's `multiplier` = α / upper_bound, a subproblem minimizes

    ‖w‖_q² / 2 - ρ + Σ upper_bound · smoothing · H(trial),    trial = multiplier + z / smoothing,    H' = clip(·, 0, 1)

and the clipped trial multipliers start the next subproblem. A row is free while its trial multiplier is within (0, 1).
A constraint a'w ≥ 0 is a further row with r = (-a, 0, 0), whose large upper bound makes its penalty exact.
"""

import math
from typing import NamedTuple

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.batch import MIN_C_SVM_NORM
from pnsvm.core.jit import entry, inner
from pnsvm.methods.compiled.cholesky import solve_cholesky
from pnsvm.methods.compiled.moments import Candidates, Moments, update_moments
from pnsvm.methods.compiled.regularizer import (
    Regularizer,
    add_regularizer_hessian,
    compute_fenchel_gap,
    compute_weight_norm,
    evaluate_regularizer,
    has_kinks,
    move_to_proximal_point,
    restart_regularizer,
)
from pnsvm.methods.compiled.rows import Rows, add_row, dense_dot, dot_row, select_problem_rows

# These were tuned for iteration counts on the tuning half of benchmarks/real_sets.py.
INITIAL_MULTIPLIER = 0.5  # makes the first subproblem the Huber smoothing of the hinge loss
MIN_SMOOTHING = 1e-5
MAX_THRESHOLD_GROWTH = 4.0  # beyond this factor the smoothing grows too, or too few rows would be free
INNER_TOL = 0.3  # a subproblem ends when a Newton decrement is below this fraction of the complementarity
SMOOTHING_REDUCTION = 0.3  # less smoothing speeds up the outer iteration but slows Newton's method
SLOW_CONVERGENCE_RATE = 0.4  # so it is reduced only if the complementarity fell by less than this factor
DAMPING = 1e-5  # curvature, in rows, for unknowns that no free row uses; it decreases with the gradient
MIN_DAMPED_GRADIENT = 1e-12  # in rows
PROJECTION_COST = 3.0  # of a constraint's violation, in multipliers; 2 would be its first-order effect on the gap
MAX_LINE_SEARCH_STEPS = 20
LINE_SEARCH_TOL = 0.05  # of the initial slope
BACKTRACKING_FRACTION = 0.25  # of the bracket, when a Newton step leaves it; such steps are far too long
MIN_RESCALING_FACTOR = 1.2  # a smaller error in the scale of u is left to Newton's method
SHRINKING_DISTANCE = 3.0  # rows further from their threshold than this many smoothing widths and steps are dropped
MIN_SHRINKING_ROWS = 50  # with fewer active rows, plus the next per unknown, shrinking saves less than a mistake costs
MIN_SHRINKING_ROWS_PER_UNKNOWN = 4
MAX_KEPT_FRACTION = 0.8  # dropping fewer of the active rows would not repay moving the others


class Limits(NamedTuple):
    first_problem: int
    end_problem: int
    tol: float
    max_iterations: int
    initial_smoothing: float  # relative to the threshold


class Constants(NamedTuple):
    signs: Floats
    upper_bounds: Floats
    entry_squares: Floats  # for each unknown, the mean square of its entries in r
    has_free_threshold: bool  # False keeps ρ constant, which gives the C-SVM
    has_intercept: bool


class Workspace(NamedTuple):
    """The per-row vectors are in the order of `active`, whose weights are the upper bounds."""

    active: Candidates
    moments: Moments  # of the free rows
    regularizer: Regularizer
    multipliers: Floats
    trials: Floats
    trial_changes: Floats  # for the last step
    fractions: Floats  # the α / upper_bound that `alpha_sums` includes
    alpha_sums: Floats  # Σ α r
    gradient: Floats
    direction: Floats
    hessian: Floats
    factor: Floats


@inner(inline="always")
def _clip(trial: float) -> float:
    return min(max(trial, 0.0), 1.0)


@inner(inline="always")
def _is_free(trial: float) -> bool:
    return (trial > 0) & (trial < 1)


@inner(fastmath=True)
def _compute_violations(rows: Rows, work: Workspace, active_count: int, u: Floats, factor: float) -> None:
    """Set `trial_changes` to `factor` times r'u."""
    indices, signs, _, data_row_count = work.active
    threshold = u[len(u) - 2]
    intercept = u[len(u) - 1]
    for index in range(active_count):
        row = indices[index]
        offset = (threshold - signs[index] * intercept) * (row < data_row_count)
        work.trial_changes[index] = factor * (offset - signs[index] * dot_row(rows, row, u))


@inner(fastmath=True)
def _update_alpha(rows: Rows, work: Workspace, active_count: int, alpha: Floats) -> None:
    """Set α, `fractions` and `alpha_sums` from the trial multipliers."""
    indices, signs, upper_bounds, data_row_count = work.active
    positions = work.moments.positions
    changed_count = 0
    for index in range(active_count):  # a branch here would often be mispredicted
        positions[changed_count] = index
        changed_count += _clip(work.trials[index]) != work.fractions[index]
    total = signed_total = 0.0
    for position in range(changed_count):
        index = positions[position]
        row = indices[index]
        fraction = _clip(work.trials[index])
        change = upper_bounds[index] * (fraction - work.fractions[index])
        work.fractions[index] = fraction
        alpha[row] = upper_bounds[index] * fraction
        add_row(rows, row, -change * signs[index], work.alpha_sums)
        change *= row < data_row_count
        total += change
        signed_total += change * signs[index]
    work.alpha_sums[len(work.alpha_sums) - 2] += total
    work.alpha_sums[len(work.alpha_sums) - 1] -= signed_total


@inner()
def _compute_derivatives(constants: Constants, work: Workspace, u: Floats, smoothing: float, mean_bound: float) -> None:
    """Set the gradient and the damped Hessian. A constant unknown gets a zero gradient and a row of the identity."""
    gradient = work.gradient
    hessian = work.hessian
    order = len(u)
    for i in range(order):
        for j in range(order):
            hessian[i, j] = work.moments.matrix[i, j] * (1 / smoothing)
        gradient[i] = work.alpha_sums[i] + (work.regularizer.gradient[i] if i < order - 2 else -1.0 * (i == order - 2))
    for i, is_variable in ((order - 2, constants.has_free_threshold), (order - 1, constants.has_intercept)):
        if not is_variable:
            for j in range(order):
                hessian[i, j] = hessian[j, i] = 1.0 * (i == j)
            gradient[i] = 0.0
    gradient_square = 0.0
    for i in range(order):
        gradient_square += gradient[i] * gradient[i] / constants.entry_squares[i]
    gradient_norm = min(max(math.sqrt(gradient_square / order), MIN_DAMPED_GRADIENT * mean_bound), mean_bound)
    for i in range(order):
        hessian[i, i] += DAMPING * gradient_norm / smoothing * constants.entry_squares[i]
    add_regularizer_hessian(work.regularizer, hessian)


@inner(fastmath=True)
def _search_line(work: Workspace, u: Floats, active_count: int, smoothing: float, decrement: float) -> float:
    """Return a step length at which the slope is nearly zero, by Newton's method within a bracket."""
    initial_norm_slope = dense_dot(work.regularizer.gradient, work.direction)
    step = 1.0
    low = 0.0
    high = -1.0  # negative until there is a bracket
    for _ in range(MAX_LINE_SEARCH_STEPS):
        slope_change = 0.0
        curvature = 0.0
        for index in range(active_count):
            trial = work.trials[index]
            change = work.trial_changes[index]
            new_trial = trial + step * change
            slope_change += work.active.weights[index] * change * (_clip(new_trial) - _clip(trial))
            curvature += work.active.weights[index] * change * change * _is_free(new_trial)
        norm_slope, norm_curvature = evaluate_regularizer(work.regularizer, u, work.direction, step)
        slope = smoothing * slope_change + norm_slope - initial_norm_slope - decrement
        if abs(slope) <= LINE_SEARCH_TOL * decrement:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / (smoothing * curvature + norm_curvature + LINE_SEARCH_TOL * decrement)
        if high > 0 and not low < step < high:
            step = low + BACKTRACKING_FRACTION * (high - low)
    return step


@inner(fastmath=True)
def _take_newton_step(
    rows: Rows, constants: Constants, work: Workspace, u: Floats, active_count: int, smoothing: float, mean_bound: float
) -> float:
    """Return the Newton decrement: twice the decrease that the quadratic model predicts."""
    for index in range(active_count):
        work.moments.is_selected[index] = _is_free(work.trials[index])
    update_moments(rows, work.active, work.moments, active_count, len(u))
    evaluate_regularizer(work.regularizer, u, u, 0.0)
    _compute_derivatives(constants, work, u, smoothing, mean_bound)
    for i in range(len(u)):
        work.direction[i] = -work.gradient[i]
    solve_cholesky(work.hessian, work.factor, work.direction)
    decrement = -dense_dot(work.gradient, work.direction)
    _compute_violations(rows, work, active_count, work.direction, 1 / smoothing)
    step = _search_line(work, u, active_count, smoothing, decrement) if decrement > 0 else 0.0
    for i in range(len(u)):
        u[i] += step * work.direction[i]
    for index in range(active_count):
        work.trial_changes[index] *= step
        work.trials[index] += work.trial_changes[index]
    return decrement


@inner(fastmath=True)
def _compute_complementarity(work: Workspace, active_count: int, smoothing: float) -> float:
    """Return Σ upper_bound · max(z, 0) - α z over the active rows: the duality gap, if the gradient is zero."""
    indices, _, upper_bounds, data_row_count = work.active
    total = 0.0
    for index in range(active_count):
        violation = work.trials[index] - work.multipliers[index]
        fraction = work.fractions[index]
        cost = 1.0 if indices[index] < data_row_count else PROJECTION_COST * fraction
        total += upper_bounds[index] * violation * (cost * (violation > 0) - fraction)
    return total * smoothing


@inner()
def _estimate_infeasibility(constants: Constants, work: Workspace, u: Floats) -> float:
    """Return the gradient's effect on the gap: the mismatch of w and v, plus that of restoring the group sums."""
    column_count = len(u) - 2
    row_square = 0.0
    for i in range(column_count):
        row_square += constants.entry_squares[i]
    sum_error = abs(work.alpha_sums[column_count] - 1) * constants.has_free_threshold
    sum_error += abs(work.alpha_sums[column_count + 1]) * constants.has_intercept
    w = u[:column_count]
    gap = compute_fenchel_gap(work.regularizer, w, work.alpha_sums, -1.0)
    v_error = sum_error * math.sqrt(row_square)
    threshold_effect = sum_error * abs(float(u[column_count]))
    if not has_kinks(work.regularizer):  # the error's effect is of second order
        return 2 * gap + v_error**2 + threshold_effect  # type: ignore[no-any-return]
    return gap + v_error * compute_weight_norm(work.regularizer, w) + threshold_effect  # type: ignore[no-any-return]


@inner(fastmath=True)
def _drop_far_rows(work: Workspace, active_count: int) -> int:
    """Return the new active count."""
    if active_count < MIN_SHRINKING_ROWS + MIN_SHRINKING_ROWS_PER_UNKNOWN * len(work.gradient):
        return active_count
    _, is_included, is_kept, positions, _ = work.moments
    kept_count = 0
    for index in range(active_count):
        distance = abs(work.trials[index] - work.multipliers[index])
        is_kept[index] = is_included[index] | (distance < SHRINKING_DISTANCE * (1 + abs(work.trial_changes[index])))
        kept_count += is_kept[index]
    if kept_count > MAX_KEPT_FRACTION * active_count:
        return active_count
    kept_count = 0
    for index in range(active_count):
        positions[kept_count] = index
        kept_count += is_kept[index]
    for position in range(kept_count):
        index = positions[position]
        work.active.indices[position] = work.active.indices[index]
        is_included[position] = is_included[index]
        for vector in (work.active.signs, work.active.weights, work.multipliers, work.trials, work.fractions):
            vector[position] = vector[index]
    return kept_count


@inner(fastmath=True)
def _update_multipliers(work: Workspace, active_count: int, smoothing_factor: float) -> None:
    """Start the next subproblem, with the smoothing multiplied by `smoothing_factor`."""
    for index in range(active_count):
        violation = work.trials[index] - work.multipliers[index]
        work.multipliers[index] = work.fractions[index]
        work.trials[index] = work.fractions[index] + violation * (1 / smoothing_factor)


@inner(fastmath=True)
def _activate_all(rows: Rows, constants: Constants, work: Workspace, u: Floats, alpha: Floats, smoothing: float) -> int:
    """Start a subproblem from the current α, on all rows that have weight. Return their count."""
    count = 0
    for row in range(len(alpha)):
        work.active.indices[count] = row
        work.active.signs[count] = constants.signs[row]
        work.active.weights[count] = constants.upper_bounds[row]
        work.fractions[count] = alpha[row]
        count += constants.upper_bounds[row] > 0
    _compute_violations(rows, work, count, u, 1 / smoothing)
    for index in range(count):
        work.multipliers[index] = work.fractions[index] = work.fractions[index] / work.active.weights[index]
    for index in range(count):
        work.trials[index] = work.multipliers[index] + work.trial_changes[index]
        work.moments.is_included[index] = False
    return count


@inner()
def _rescale(work: Workspace, u: Floats, complementarity: float) -> float:
    """Scale u up so that ‖w‖ equals the margin, which Newton's method does only slowly. Return the factor."""
    w = u[: len(u) - 2]
    scaled_margin = u[len(w)] - dense_dot(work.alpha_sums, u) - complementarity
    factor = scaled_margin / compute_weight_norm(work.regularizer, w) ** 2
    if not factor > MIN_RESCALING_FACTOR:
        return 1.0
    for i in range(len(u)):
        u[i] *= factor
    for i in range(len(w)):
        work.regularizer.multipliers[i] *= factor
    return factor  # type: ignore[no-any-return]


@inner(fastmath=True)
def _start(rows: Rows, constants: Constants, work: Workspace, u: Floats, alpha: Floats, smoothing: float) -> int:
    """Start the first subproblem from α = 0. Return the count of rows that have weight."""
    for i in range(len(u)):
        work.alpha_sums[i] = 0.0
        for j in range(len(work.factor)):  # the last problem may have left infinities
            work.factor[j, i] = 0.0
    for i in range(len(u) - 2):
        work.regularizer.gradient[i] = 0.0
    row_count = _activate_all(rows, constants, work, u, alpha, smoothing)
    for index in range(row_count):
        work.multipliers[index] = INITIAL_MULTIPLIER * (work.active.indices[index] < work.active.data_row_count)
        work.trials[index] += work.multipliers[index]
    return row_count


@inner(inline="always")
def _minimize(rows: Rows, constants: Constants, work: Workspace, limits: Limits, u: Floats, alpha: Floats) -> int:
    """Iterate from `u` and α = 0 until the estimated gap is within `limits.tol`. Return the iteration count."""
    w = u[: len(u) - 2]
    regularizer = work.regularizer
    scale = max(u[len(w)], compute_weight_norm(regularizer, w) ** 2)  # the threshold that the smoothing suits
    smoothing = limits.initial_smoothing * scale
    active_count = row_count = _start(rows, constants, work, u, alpha, smoothing)
    mean_bound = dense_dot(work.multipliers[:row_count], work.active.weights) / (INITIAL_MULTIPLIER * row_count)
    previous_complementarity = 0.0
    is_restarted = True
    for iteration in range(1, limits.max_iterations + 1):
        if is_restarted:
            restart_regularizer(regularizer, w, constants.entry_squares, smoothing)
            _update_alpha(rows, work, active_count, alpha)
        decrement = _take_newton_step(rows, constants, work, u, active_count, smoothing, mean_bound)
        _update_alpha(rows, work, active_count, alpha)
        complementarity = _compute_complementarity(work, active_count, smoothing)
        min_norm = 0.0 if constants.has_free_threshold else MIN_C_SVM_NORM * work.alpha_sums[len(w)]
        max_gap = limits.tol * (compute_weight_norm(regularizer, w) ** 2 + min_norm)
        can_rescale = constants.has_free_threshold and active_count == row_count
        scale_factor = _rescale(work, u, complementarity) if can_rescale else 1.0
        evaluate_regularizer(regularizer, u, u, 0.0)
        complementarity += compute_fenchel_gap(regularizer, w, regularizer.gradient, 1.0)
        threshold_growth = u[len(w)] / scale
        is_restarted = True
        if scale_factor > 1:
            scale *= scale_factor
            smoothing *= scale_factor
            is_restarted = False
        elif threshold_growth > MAX_THRESHOLD_GROWTH:
            _update_multipliers(work, active_count, threshold_growth)
            scale = u[len(w)]
            smoothing *= threshold_growth
        elif not decrement <= INNER_TOL * max(complementarity, max_gap):
            is_restarted = False
        elif complementarity > max_gap:
            is_slow = complementarity > SLOW_CONVERGENCE_RATE * previous_complementarity
            smoothing_factor = SMOOTHING_REDUCTION if is_slow & (smoothing > MIN_SMOOTHING * u[len(w)]) else 1.0
            active_count = _drop_far_rows(work, active_count)
            _update_multipliers(work, active_count, smoothing_factor)
            smoothing *= smoothing_factor
            previous_complementarity = complementarity
        elif _estimate_infeasibility(constants, work, u) > max_gap:
            is_restarted = False
        elif active_count == row_count and not has_kinks(regularizer):
            return iteration
        else:  # the dropped rows, and the exact zeros of w, may have opened the gap
            move_to_proximal_point(regularizer, w)
            active_count = _activate_all(rows, constants, work, u, alpha, smoothing)
            gap = compute_fenchel_gap(regularizer, w, work.alpha_sums, -1.0) * has_kinks(regularizer)
            if gap + _compute_complementarity(work, active_count, smoothing) <= max_gap:
                return iteration
    return limits.max_iterations


@entry()
def minimize_batch(
    rows: Rows, constants: Constants, work: Workspace, limits: Limits, u: Floats, alpha: Floats, iterations: Indices
) -> None:
    """Each array of `constants`, and each of the last three, has a leading axis for the problems."""
    signs, upper_bounds, entry_squares, has_free_threshold, has_intercept = constants
    for k in range(limits.first_problem, limits.end_problem):
        problem = Constants(signs[k], upper_bounds[k], entry_squares[k], has_free_threshold, has_intercept)
        problem_rows = select_problem_rows(rows, k)
        iterations[k] = _minimize(problem_rows, problem, work, limits, u[k], alpha[k])
