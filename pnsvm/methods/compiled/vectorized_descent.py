"""Dual coordinate descent on several C-SVMs with the same sparse rows. Each problem is one lane of a vector.

A row's entries are read once for all problems, and each column's weights share a cache line. α and its bound carry the
sign of y, so that w = Σ α x.
"""

from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import LANE_COUNT
from pnsvm.core.jit import entry, inner
from pnsvm.methods.compiled.coordinate_descent import PREFETCH_DISTANCE, shuffle_prefix
from pnsvm.methods.compiled.rows import Rows, prefetch, prefetch_row
from pnsvm.methods.compiled.simd import (
    Singles,
    Vector,
    broadcast,
    copysign,
    create_vectors,
    is_any_greater,
    load,
    maximum,
    minimum,
    store,
)


class VectorizedState(NamedTuple):
    """Each float32 array has one column per lane, and one row unless its comment says otherwise."""

    squared_norms: Floats  # of the rows
    active: Any  # row indices; the first `active_count` are active
    bounds: Singles  # per row
    alpha: Singles  # per row
    w: Singles  # per column
    w_square: Singles
    intercept: Singles  # the multiplier of Σ α = 0
    alpha_sum: Singles
    complementarity: Singles  # of the rows in the last epoch, each at the time of its visit
    is_running: Singles  # 1 or 0: whether an epoch may change the lane
    shrinking_tol: Singles  # a row at a bound stays active within this distance of the margin
    has_intercept: bool


def create_vectorized_state(squared_norms: Floats, column_count: int, has_intercept: bool) -> VectorizedState:
    """Return the state with all vectors zero and all rows active."""
    row_count = len(squared_norms)
    single_vectors = "w_square", "intercept", "alpha_sum", "complementarity", "is_running", "shrinking_tol"
    return VectorizedState(
        squared_norms=squared_norms,
        active=np.arange(row_count, dtype=np.uint32),
        bounds=create_vectors(row_count),
        alpha=create_vectors(row_count),
        w=create_vectors(column_count),
        has_intercept=has_intercept,
        **{name: create_vectors(1) for name in single_vectors},
    )


@inner(inline="always")
def _multiply_row(rows: Rows, row: int, w: Singles) -> Vector:
    """Two sums halve the chain of dependent additions."""
    start = rows.indptr[row]
    end = rows.indptr[row + 1]
    one = np.uint64(1)
    even = odd = broadcast(0.0)
    while start + one < end:
        even = even + broadcast(rows.values[start]) * load(w, rows.indices[start])
        odd = odd + broadcast(rows.values[start + one]) * load(w, rows.indices[start + one])
        start += one + one
    if start < end:
        even = even + broadcast(rows.values[start]) * load(w, rows.indices[start])
    return even + odd


@inner(inline="always")
def _add_row(rows: Rows, row: int, steps: Vector, w: Singles) -> None:
    for index in range(rows.indptr[row], rows.indptr[row + 1]):
        column = rows.indices[index]
        store(w, column, load(w, column) + broadcast(rows.values[index]) * steps)


@inner(inline="always")
def _prefetch_coordinates(rows: Rows, state: VectorizedState, row: int, later_row: int) -> None:
    prefetch_row(rows, row)
    prefetch(rows.indptr, np.int64(later_row))
    prefetch(state.squared_norms, np.int64(row))
    prefetch(state.bounds, np.int64(row) * LANE_COUNT)
    prefetch(state.alpha, np.int64(row) * LANE_COUNT)


@entry()
def run_vectorized_epoch(
    rows: Rows, state: VectorizedState, active_count: int, penalty: float, relaxation: float, seed: int
) -> int:
    """Minimize over each active row's α in turn, and return the new active count. Seed 0 keeps the rows' order."""
    active = state.active
    shuffle_prefix(active, active_count if seed else 0, seed)
    zero = broadcast(0.0)
    one = broadcast(1.0)
    is_running = load(state.is_running, 0)
    penalties = broadcast(penalty * state.has_intercept) * is_running
    shrinking_tol = load(state.shrinking_tol, 0)
    intercept = load(state.intercept, 0)
    alpha_sum = load(state.alpha_sum, 0)
    w_square = load(state.w_square, 0)
    complementarity = zero
    kept_count = 0
    for index in range(active_count):
        if index + 2 * PREFETCH_DISTANCE < active_count:
            _prefetch_coordinates(rows, state, active[index + PREFETCH_DISTANCE], active[index + 2 * PREFETCH_DISTANCE])
        row = active[index]
        signed_bound = load(state.bounds, row)
        low = minimum(signed_bound, zero)
        high = maximum(signed_bound, zero)
        old_alpha = load(state.alpha, row)
        product = _multiply_row(rows, row, state.w)
        y = copysign(one, signed_bound)
        residual = y - product - intercept - penalties * alpha_sum  # the derivative of the dual objective in α
        hinge_loss = maximum(signed_bound * residual, zero)
        complementarity = complementarity + (hinge_loss - old_alpha * residual)
        step_length = broadcast(relaxation / (state.squared_norms[row] + penalty)) * is_running
        new_alpha = minimum(maximum(old_alpha + step_length * residual, low), high)

        # Each is positive if α has slack in that direction, and the residual points there or is within the tolerance.
        may_rise = (high - new_alpha) * (residual + shrinking_tol)
        may_fall = (low - new_alpha) * (residual - shrinking_tol)
        active[kept_count] = row
        kept_count += is_any_greater(maximum(may_rise, may_fall), zero)

        step = new_alpha - old_alpha
        step_magnitude = copysign(step, one)
        if is_any_greater(step_magnitude, zero):
            store(state.alpha, row, new_alpha)
            _add_row(rows, row, step, state.w)
            alpha_sum = alpha_sum + step
            # ‖w + step · x‖², without reading all of w.
            w_square = w_square + step * (product + product + step * broadcast(state.squared_norms[row]))
    store(state.intercept, 0, intercept + penalties * alpha_sum)
    store(state.alpha_sum, 0, alpha_sum)
    store(state.w_square, 0, w_square)
    store(state.complementarity, 0, complementarity)
    return kept_count
