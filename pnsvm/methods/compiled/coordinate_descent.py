"""Dual coordinate descent with shrinking. An augmented Lagrangian enforces the equality constraints."""

import math
from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import entry, inner
from pnsvm.methods.compiled.projection import ProjectionState, project_onto_ball
from pnsvm.methods.compiled.rows import Rows, add_row, add_scaled_row, dense_dot, dot_row, prefetch, prefetch_row

PREFETCH_THRESHOLD = 200_000  # active rows with more entries than this do not fit in the cache
PREFETCH_DISTANCE = 6  # in rows
LCG_MULTIPLIER = 6364136223846793005  # a full-period linear congruential generator modulo 2^64
LCG_INCREMENT = 1442695040888963407
EPOCH_OVERHEAD = 20  # the fixed cost of an epoch, in row visits
GENERAL_Q_COST_FACTOR = 20  # the projection costs this many times more for a q that needs logarithms
MIN_EPOCHS = 2  # before this, the gap on the active rows is unreliable
DIVERGENCE_FACTOR = 3  # a step in β this many times the gradient range means too few active rows for the equalities


class RowStatistics(NamedTuple):
    """The preconditioner, the center and the per-row quantities derived from them. They do not depend on the labels."""

    preconditioner: Floats  # diagonal, P; empty for the identity
    center: Floats  # c, subtracted from every row implicitly to preserve sparsity; may be empty
    squared_norms: Floats  # (x - c)' P (x - c)
    center_products: Floats  # (x - c)' P c


class DescentState(NamedTuple):
    """The constants and variables of coordinate descent on one problem."""

    signs: Floats
    upper_bounds: Floats
    coupling: float  # 0 if each group's sum of α is fixed; 1 if only their difference is, as in the C-SVM
    relaxation: float  # the over-relaxation factor on each coordinate step
    alpha: Floats
    u: Floats  # epochs add  preconditioner · F'Δα  to it
    active: Any  # row indices; the first `active_count` are active
    beta: Floats  # the multipliers of the equality constraints
    equality_residual: Floats  # each group's sum of α minus its right-hand side
    rhs_increment: Floats  # in the first epoch, each row adds this times its upper bound to that right-hand side
    gradient_range: Floats  # the minimum and maximum gradient of the coordinates updated in the last epoch
    constraint_rows: Rows  # the linear constraints, whose multipliers are further coordinates
    multipliers: Floats
    min_multipliers: Floats  # 0 for an inequality, and -∞ for an equality


@inner(fastmath=True)
def _compute_squared_norm(values: Floats, preconditioner: Floats) -> float:
    if not len(preconditioner):
        return dense_dot(values, values)
    total = 0.0
    for column in range(len(values)):
        total += values[column] * values[column] * preconditioner[column]
    return total


@entry()
def fill_row_statistics(rows: Rows, statistics: RowStatistics, scaled_center: Floats) -> None:
    """Fill in `squared_norms` and `center_products`. `scaled_center` is  preconditioner · center."""
    preconditioner = statistics.preconditioner
    center_square = _compute_squared_norm(statistics.center, preconditioner)
    for row in range(len(statistics.center_products)):
        start = rows.indptr[row]
        end = rows.indptr[row + 1]
        square = 0.0
        if len(rows.indices) and len(preconditioner):
            for index in range(start, end):
                square += rows.values[index] * rows.values[index] * preconditioner[rows.indices[index]]
        else:
            square = _compute_squared_norm(rows.values[start:end], preconditioner)
        product = dot_row(rows, row, scaled_center) if len(scaled_center) else 0.0
        statistics.squared_norms[row] = max(square - 2 * product + center_square, 0.0)
        statistics.center_products[row] = product - center_square


@inner(inline="always")
def _prefetch_coordinate(rows: Rows, statistics: RowStatistics, state: DescentState, row: int, later_row: int) -> None:
    """Prefetch a row's data, since the hardware prefetcher cannot predict a random order."""
    prefetch_row(rows, row)
    prefetch(rows.indptr, np.int64(later_row))
    for constants in (state.signs, state.upper_bounds):
        prefetch(constants, np.int64(row))
    for vector in (state.alpha, statistics.squared_norms, statistics.center_products):
        prefetch(vector, np.int64(row))


@inner(inline="always")
def shuffle_prefix(active: Any, active_count: int, seed: int) -> None:
    rng_state = np.uint64(seed)
    for index in range(active_count):
        rng_state = rng_state * np.uint64(LCG_MULTIPLIER) + np.uint64(LCG_INCREMENT)
        offset = ((rng_state >> np.uint64(32)) * np.uint64(active_count - index)) >> np.uint64(32)
        swap_index = np.uint64(index) + offset
        active[index], active[swap_index] = active[swap_index], active[index]


@inner(inline="always")
def _compute_violation(state: DescentState, group: int) -> float:
    """Return the violation of the group's equality constraint."""
    return state.equality_residual[group] - state.coupling * state.equality_residual[len(state.beta) - 1 - group]  # type: ignore[no-any-return]


@inner()
def run_epoch(
    rows: Rows, statistics: RowStatistics, state: DescentState, active_count: int, penalty: float, shrinking_tol: float
) -> tuple[int, float]:
    """Minimize over each active α in turn. Return the new active count, and those rows' contribution to the gap.

    Shrinking removes a row at a bound if its gradient is outside the previous epoch's `gradient_range`, which includes
    ±`shrinking_tol`.
    """
    active, alpha, beta, u = state.active, state.alpha, state.beta, state.u
    preconditioner, center = statistics.preconditioner, statistics.center
    low = state.gradient_range[0]
    high = state.gradient_range[1]
    min_gradient = max_gradient = 0.0
    kept_count = 0
    gap = 0.0
    # Centering is deferred: the true u is  u - pending_center_scale · preconditioner · center,  and `center_dot_u` is
    # its product with the center.
    pending_center_scale = 0.0
    center_dot_u = dense_dot(center, u)
    center_square = _compute_squared_norm(center, preconditioner)
    should_prefetch = active_count * len(rows.values) > PREFETCH_THRESHOLD * len(alpha)
    for index in range(active_count):
        if should_prefetch and index + 2 * PREFETCH_DISTANCE < active_count:
            _prefetch_coordinate(
                rows, statistics, state, active[index + PREFETCH_DISTANCE], active[index + 2 * PREFETCH_DISTANCE]
            )
        row = active[index]
        sign = state.signs[row]
        upper_bound = state.upper_bounds[row]
        old_alpha = alpha[row]
        group = int((len(beta) == 2) & (sign < 0))
        state.equality_residual[group] -= state.rhs_increment[group] * upper_bound
        score = dot_row(rows, row, u) - center_dot_u - pending_center_scale * statistics.center_products[row]
        gradient = sign * score - beta[group] + penalty * _compute_violation(state, group)
        active[kept_count] = row
        kept_count += not ((old_alpha <= 0) & (gradient > high) | (old_alpha >= upper_bound) & (gradient < low))
        new_alpha = old_alpha - state.relaxation * gradient / (statistics.squared_norms[row] + penalty)
        new_alpha = min(max(new_alpha, 0.0), upper_bound)
        if new_alpha != old_alpha:
            min_gradient = min(min_gradient, gradient)
            max_gradient = max(max_gradient, gradient)
            alpha[row] = new_alpha
            gap += abs(gradient) * max(old_alpha, new_alpha)
            state.equality_residual[group] += new_alpha - old_alpha
            step = (new_alpha - old_alpha) * sign
            if len(preconditioner):
                add_scaled_row(rows, row, step, preconditioner, u)
            else:
                add_row(rows, row, step, u)
            pending_center_scale += step
            center_dot_u += step * (statistics.center_products[row] + center_square)
    for column in range(len(center)):
        u[column] -= pending_center_scale * center[column] * (preconditioner[column] if len(preconditioner) else 1.0)
    for group in range(len(beta)):
        beta[group] -= penalty * _compute_violation(state, group)
        state.rhs_increment[group] = 0.0
    state.gradient_range[0] = min(min_gradient, -shrinking_tol)
    state.gradient_range[1] = max(max_gradient, shrinking_tol)
    return kept_count, gap


@inner()
def _update_multipliers(state: DescentState, preconditioner: Floats) -> None:
    """Minimize over each linear constraint's multiplier in turn."""
    rows = state.constraint_rows
    for row in range(len(state.multipliers)):
        curvature = 0.0
        for index in range(rows.indptr[row], rows.indptr[row + 1]):
            curvature += rows.values[index] * rows.values[index] * preconditioner[rows.indices[index]]
        if curvature > 0:
            step = max(-dot_row(rows, row, state.u) / curvature, state.min_multipliers[row] - state.multipliers[row])
            state.multipliers[row] += step
            add_scaled_row(rows, row, step, preconditioner, state.u)


@entry()
def run_epochs(
    rows: Rows,
    statistics: RowStatistics,
    state: DescentState,
    projection: ProjectionState,
    q: float,
    active_count: int,
    penalty: float,
    shrinking_tol: float,
    target_gap: float,
    max_visits: int,
    seed: int,
) -> tuple[int, int, int]:
    """Run epochs and projections until the gap on the active rows is at most `target_gap`, or for `max_visits` rows.

    q = 0 skips the projections. Returns the active count, the epoch count and the number of row visits.
    """
    projection_cost = len(projection.w) * len(state.alpha) // len(rows.values)
    overhead = EPOCH_OVERHEAD + projection_cost * (1 if q in (1.0, 2.0, math.inf) else GENERAL_Q_COST_FACTOR)
    epoch_count = visit_count = 0
    while visit_count < max_visits:
        visit_count += active_count + overhead
        epoch_count += 1
        shuffle_prefix(state.active, active_count, seed + epoch_count)
        active_count, gap = run_epoch(rows, statistics, state, active_count, penalty, shrinking_tol)
        _update_multipliers(state, statistics.preconditioner)
        if q:
            project_onto_ball(projection, state.u, statistics.preconditioner, q)
        beta_step = penalty * (abs(_compute_violation(state, 0)) + abs(_compute_violation(state, len(state.beta) - 1)))
        is_diverging = beta_step > DIVERGENCE_FACTOR * (state.gradient_range[1] - state.gradient_range[0])
        if epoch_count >= MIN_EPOCHS and (gap <= target_gap or is_diverging):
            break
    return active_count, epoch_count, visit_count


@entry()
def reset_active_set(state: DescentState, products: Floats, shift: float, low: float, high: float) -> tuple[int, float]:
    """Activate all rows except those at a bound with a reduced cost beyond `low` or `high`. `products` is x'w + shift.

    Returns the active count and the complementarity, which is the duality gap if the equality constraints hold.
    """
    active_count = 0
    complementarity = 0.0
    for row in range(len(products)):
        sign = state.signs[row]
        upper_bound = state.upper_bounds[row]
        alpha = state.alpha[row]
        reduced_cost = sign * (products[row] - shift) - state.beta[int((len(state.beta) == 2) & (sign < 0))]
        complementarity += alpha * reduced_cost + upper_bound * max(-reduced_cost, 0.0)
        state.active[active_count] = row
        active_count += not ((alpha <= 0) & (reduced_cost > high) | (alpha >= upper_bound) & (reduced_cost < low))
    return active_count, complementarity
