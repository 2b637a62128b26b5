"""Sequential minimal optimization (SMO) on a Gram matrix whose rows are computed on demand.

It minimizes a convex quadratic in z, within bounds, while the sum of z in each group stays constant. A step increases
the variable with the least gradient, and decreases the one that gives the largest second-order gain.

The loops must vectorize, which a search for an index does not. So each value is packed with its index into one integer
that sorts as the value does, and the loops only take integer minima.
"""

from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import entry, inner

INDEX_BITS = 14  # this leaves 9 bits of each value's significand, which is enough to select a step
MAX_VARIABLES = 1 << INDEX_BITS
INDEX_MASK = np.int32(MAX_VARIABLES - 1)
MAX_KEY = np.int32(2**31 - 1)
EXCLUDED = np.float32(1e15)  # added to the gradient of a variable that cannot move; its square is finite
MIN_RELATIVE_CURVATURE = 1e-12  # equal rows have none
MIN_SELECTION_CURVATURE = np.float32(1e-6)
CHECK_INTERVAL = 48  # iterations between evaluations of the gap, each of which costs about as much as five
CHECK_BISECTIONS = 6


class Variables(NamedTuple):
    """The variables of group k are those from `group_starts[k]` to `group_starts[k + 1]`."""

    z: Floats
    lower: Floats
    upper: Floats
    group_starts: Any


class Workspace(NamedTuple):
    """Row i of the Gram matrix is `rows[slots[i]]`. A variable with a negative slot has no row, and does not move.

    The other arrays have the dtype of `rows`. `gradient` is relative to each group's threshold, and both it and the
    Gram matrix are scaled to magnitudes near 1.
    """

    rows: Floats
    slots: Any
    diagonal: Floats
    gradient: Floats
    increase_penalties: Floats  # 0 if the variable can increase, and otherwise EXCLUDED
    decrease_penalties: Floats
    increase_slacks: Floats  # the distance to the upper bound, or 0 without a row
    decrease_slacks: Floats


@inner(inline="always")
def _pack(value: Any, index: int) -> Any:
    bits = np.float32(value).view(np.int32)
    ordered = np.int32(bits ^ np.int32(np.int32(bits >> 31) & MAX_KEY))
    return np.int32(np.int32(ordered & ~INDEX_MASK) | np.int32(index))


@inner(fastmath=True)
def _find_min_index(values: Floats, penalties: Floats) -> int:
    best = MAX_KEY
    for index in range(len(values)):
        best = min(best, _pack(values[index] + penalties[index], index))
    return int(best & INDEX_MASK)


@inner(fastmath=True)
def _find_partner(gradient: Floats, penalties: Floats, diagonal: Floats, row: Floats, first: int) -> int:
    """Return the variable to decrease, given the `row` of the variable `first`, which increases."""
    best = MAX_KEY
    first_gradient = gradient[first]
    first_diagonal = diagonal[first]
    for index in range(len(gradient)):
        difference = np.float32(first_gradient - gradient[index] + penalties[index])
        curvature = np.float32(first_diagonal + diagonal[index] - row[index] - row[index])
        best = min(best, _pack(difference * abs(difference) / max(curvature, MIN_SELECTION_CURVATURE), index))
    return int(best & INDEX_MASK)


@inner(fastmath=True)
def _add_difference(gradient: Floats, first_row: Floats, second_row: Floats, step: float) -> None:
    factor = gradient.dtype.type(step)
    for index in range(len(gradient)):
        gradient[index] += factor * (first_row[index] - second_row[index])


@inner()
def _set_variable(variables: Variables, work: Workspace, index: int, value: float) -> None:
    variables.z[index] = value
    has_row = work.slots[index] >= 0
    work.increase_slacks[index] = (variables.upper[index] - value) * has_row
    work.decrease_slacks[index] = (value - variables.lower[index]) * has_row
    work.increase_penalties[index] = 0 if has_row and value < variables.upper[index] else EXCLUDED
    work.decrease_penalties[index] = 0 if has_row and value > variables.lower[index] else EXCLUDED


@entry(fastmath=True)
def compute_group_gap(
    gradient: Floats, increase_slacks: Floats, decrease_slacks: Floats, bisection_count: int
) -> tuple[float, float]:
    """Return a bound on the first-order decrease that one group allows, and the threshold that proves it."""
    scalar = gradient.dtype.type
    zero = scalar(0)
    low_key = high_key = MAX_KEY
    for index in range(len(gradient)):
        low_key = min(low_key, _pack(gradient[index] if increase_slacks[index] > 0 else EXCLUDED, 0))
        high_key = min(high_key, _pack(-gradient[index] if decrease_slacks[index] > 0 else EXCLUDED, 0))
    low = _unpack(low_key)
    high = -_unpack(high_key)
    if low >= high:
        return 0.0, (low + high) / 2 if low - high < EXCLUDED / 2 else low if abs(low) < abs(high) else high
    for _ in range(bisection_count):
        threshold = scalar((low + high) / 2)
        slope = zero
        for index in range(len(gradient)):
            increase = increase_slacks[index]
            decrease = decrease_slacks[index]
            slope += increase if gradient[index] < threshold else -decrease
        low, high = (low, float(threshold)) if slope > 0 else (float(threshold), high)
    threshold = scalar(low)
    gap = zero
    for index in range(len(gradient)):
        excess = gradient[index] - threshold
        gap += max(excess * decrease_slacks[index], -excess * increase_slacks[index])
    return float(gap), low


@inner(inline="always")
def _unpack(key: Any) -> float:
    """Return a lower bound on the value that was packed."""
    return float(np.int32(key ^ np.int32(np.int32(key >> 31) & MAX_KEY)).view(np.float32))


@inner()
def _take_step(variables: Variables, work: Workspace, start: int, end: int, z_unit: float) -> bool:
    """Optimize one pair of the group from `start` to `end`. Return whether any pair violates optimality."""
    gradient = work.gradient
    first = start + _find_min_index(gradient[start:end], work.increase_penalties[start:end])
    if work.increase_penalties[first]:
        return False
    first_row = work.rows[work.slots[first]]
    group_arrays = gradient[start:end], work.decrease_penalties[start:end], work.diagonal[start:end]
    second = start + _find_partner(*group_arrays, first_row[start:end], first - start)
    difference = float(gradient[second] - gradient[first])
    if work.decrease_penalties[second] or difference <= 0:
        return False
    diagonal_sum = float(work.diagonal[first]) + work.diagonal[second]
    curvature = max(diagonal_sum - 2.0 * first_row[second], MIN_RELATIVE_CURVATURE * diagonal_sum, 1e-300)
    z = variables.z
    increase_slack = variables.upper[first] - z[first]
    decrease_slack = z[second] - variables.lower[second]
    step = min(z_unit * difference / curvature, increase_slack, decrease_slack)
    _set_variable(variables, work, first, variables.upper[first] if step == increase_slack else z[first] + step)
    _set_variable(variables, work, second, variables.lower[second] if step == decrease_slack else z[second] - step)
    _add_difference(gradient[: len(z)], first_row, work.rows[work.slots[second]], step / z_unit)
    return True


@entry()
def run_smo(variables: Variables, work: Workspace, z_unit: float, target_gap: float, max_iterations: int) -> int:
    """Iterate until the gap of the variables that have rows is at most `target_gap`. Return the iteration count.

    A step of `z_unit` changes the gradient by one row.
    """
    for index in range(len(variables.z)):
        _set_variable(variables, work, index, variables.z[index])
    starts = variables.group_starts
    for iteration in range(1, max_iterations + 1):
        has_moved = False
        gap = 0.0 if iteration % CHECK_INTERVAL == 0 else np.inf
        for group in range(len(starts) - 1):
            start = starts[group]
            end = starts[group + 1]
            has_moved |= _take_step(variables, work, start, end, z_unit)
            if gap < np.inf:
                slacks = work.increase_slacks[start:end], work.decrease_slacks[start:end]
                gap += compute_group_gap(work.gradient[start:end], *slacks, CHECK_BISECTIONS)[0]
        if gap <= target_gap or not has_moved:
            return iteration
    return max_iterations
