"""SMO on each of many small problems, whose Gram matrices are blocks of one that is stored."""

from typing import Any, NamedTuple

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import MIN_C_SVM_NORM
from pnsvm.core.jit import entry, inner
from pnsvm.methods.compiled.smo import Variables, Workspace, compute_group_gap, run_smo

MAX_ROUNDS = 40  # each starts from exact gradients, relative to the current thresholds
ROUND_ITERATIONS_PER_ROW = 4
ROUND_GAP_FRACTION = 0.01
THRESHOLD_BISECTIONS = 12


class Problems(NamedTuple):
    """One row per problem: the positive class, the negative class, then padding. The last three are the output."""

    row_indices: Any
    y: Floats
    upper_bounds: Floats
    is_c_svm: bool
    z: Floats  # y α
    thresholds: Floats
    iteration_counts: Any


@inner()
def _initialize(problems: Problems, index: int, variables: Variables) -> None:
    """Start a C-SVM at zero, and a ν-SVM with each class's first rows at their bounds."""
    group_sum = 0.0 if problems.is_c_svm else 0.5
    remaining_sum = group_sum
    positive_count = 0
    for row in range(len(variables.z)):
        sign = problems.y[index, row]
        if sign > 0:
            positive_count = row + 1
        elif row == positive_count:
            remaining_sum = group_sum
        bound = problems.upper_bounds[index, row]
        alpha = min(bound, remaining_sum)
        remaining_sum -= alpha
        variables.z[row] = sign * alpha
        variables.lower[row] = min(sign * bound, 0.0)
        variables.upper[row] = max(sign * bound, 0.0)
    variables.group_starts[0] = 0
    variables.group_starts[1] = positive_count
    variables.group_starts[len(variables.group_starts) - 1] = len(variables.z)


@inner(fastmath=True)
def _compute_gradient(variables: Variables, work: Workspace, y: Floats, is_c_svm: bool) -> float:
    """Set the gradient, and return the ‖w‖² that the gap is relative to."""
    z = variables.z
    scale = 0.0
    for row in range(len(z)):
        values = work.rows[row]
        product = 0.0
        for other in range(len(z)):
            product += values[other] * z[other]
        work.gradient[row] = product - y[row] * is_c_svm
        work.increase_slacks[row] = variables.upper[row] - z[row]
        work.decrease_slacks[row] = z[row] - variables.lower[row]
        scale += z[row] * product + MIN_C_SVM_NORM * abs(z[row]) * is_c_svm
    return scale


@inner()
def _subtract_threshold(work: Workspace, start: int, end: int) -> tuple[float, float]:
    """Make one group's gradient relative to its threshold. Return its gap and that threshold."""
    gradient = work.gradient[start:end]
    increase_slacks = work.increase_slacks[start:end]
    decrease_slacks = work.decrease_slacks[start:end]
    gap = threshold = 0.0
    for _ in range(3):  # each pass resolves the threshold relative to the last one
        gap, shift = compute_group_gap(gradient, increase_slacks, decrease_slacks, THRESHOLD_BISECTIONS)
        threshold += shift
        for row in range(len(gradient)):
            gradient[row] -= shift
    return gap, threshold


@entry()
def solve_problems(gram_matrix: Floats, problems: Problems, buffers: Variables, work: Workspace, tol: float) -> None:
    """`buffers` and `work` have the size of the longest problem."""
    for index in range(len(problems.y)):
        y = problems.y[index]
        rows = problems.row_indices[index]
        size = 0
        while size < len(y) and y[size]:
            size += 1
        for row in range(size):
            values = gram_matrix[rows[row]]
            for other in range(size):
                work.rows[row, other] = values[rows[other]]
            work.diagonal[row] = values[rows[row]]
        variables = Variables(problems.z[index, :size], buffers.lower, buffers.upper, buffers.group_starts)
        _initialize(problems, index, variables)
        starts = variables.group_starts
        for round_index in range(MAX_ROUNDS + 1):
            scale = _compute_gradient(variables, work, y, problems.is_c_svm)
            gap = 0.0
            for group in range(len(starts) - 1):
                group_gap, problems.thresholds[index, group] = _subtract_threshold(
                    work, starts[group], starts[group + 1]
                )
                gap += group_gap
            if gap <= tol * scale or round_index == MAX_ROUNDS:
                break
            target_gap = max(tol * scale / 2, ROUND_GAP_FRACTION * gap)
            max_iterations = ROUND_ITERATIONS_PER_ROW * size
            problems.iteration_counts[index] += run_smo(variables, work, 1.0, target_gap, max_iterations)
