"""Row reduction without a warm start: the solution on a random sample selects the working set."""

import math
from dataclasses import replace

import numpy as np

from pnsvm.core.bound_tracker import BoundTracker, Solver
from pnsvm.core.certificate import make_feasible, overlaps
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_rows
from pnsvm.core.solution import PrimalDualPair, Solution, SolverOptions, Stop
from pnsvm.presolve.row_working_set import RowWorkingSet
from pnsvm.presolve.working_set import compute_working_set_size, solve_on_working_set

MAX_SAMPLE_FRACTION = 1 / 4  # the sample is reduced recursively, so a large and accurate one is cheap
MAX_SAMPLE_ENTRIES = 1 << 23  # or the row count, if that is larger: the sample is held in memory
SAMPLE_TOL = 1e-2  # the sampling error exceeds this
MAX_EFFECTIVE_NU = 0.25  # above this ν, the density of rows near a threshold stops growing
FREE_ROWS_PER_COLUMN = 2.3  # rows on the margin, and those that tie with them
# The variance of the fraction of KKT violators that a sample leaves, in units of column_count · ν / sample_size.
VIOLATOR_VARIANCE = 1.4
STREAMED_VIOLATOR_VARIANCE = 2.8  # passes are expensive, so fewer iterations matter more than a small set
MIN_COLD_REDUCTION_RATIO = 4.5  # rows per working-set row, to repay solving the sample
MIN_WARM_REDUCTION_RATIO = 2  # with a warm start, only the KKT checks must be repaid


def solve_by_sampling(problem: Problem, options: SolverOptions, solver: Solver) -> Solution:
    """Solve a tall problem on a working set chosen from `options.start` or a sample, and any other directly."""
    sample_size, working_set_size = _compute_sizes(problem)
    estimate = options.start
    min_ratio = MIN_COLD_REDUCTION_RATIO if estimate is None else MIN_WARM_REDUCTION_RATIO
    if problem.shape[0] < min_ratio * working_set_size:
        return solver(problem, options)
    tracker = BoundTracker(problem, options)
    if estimate is None:
        sample = sample_rows(problem, sample_size)
        sample_options = replace(options, tol=max(options.tol, SAMPLE_TOL), listener=None)  # its α has fewer rows
        estimate = solve_by_sampling(sample, sample_options, solver)
        is_zero_margin_suspected = estimate.status is Stop.NO_MARGIN_SUSPECTED
        v = sample.point(make_feasible(sample, estimate.alpha), estimate.multipliers)
        if is_zero_margin_suspected or overlaps(sample, v):
            return tracker.create_solution(tracker.record_stage("sample", Stop.NO_MARGIN_SUSPECTED))
        del sample
        tracker.record_stage("sample", Stop.HANDED_OVER)
    working_set = RowWorkingSet(problem, PrimalDualPair(None, estimate.w), working_set_size)
    return tracker.create_solution(solve_on_working_set(tracker, solver, working_set))


def _compute_sizes(problem: Problem) -> tuple[float, int]:
    """Return the sample size, and the working-set size that such a sample requires."""
    row_count, column_count = problem.shape
    memory_limit = max(MAX_SAMPLE_ENTRIES, row_count) * row_count / max(problem.matrix.nnz, 1)
    # A sample of this size is as large as its working set, so a smaller one would save no memory.
    balanced_size = (row_count * math.sqrt(column_count)) ** (2 / 3)
    sample_size = min(MAX_SAMPLE_FRACTION * row_count, max(memory_limit, balanced_size))
    nu = min(1 / float(problem.caps.sum()), MAX_EFFECTIVE_NU)
    variance = STREAMED_VIOLATOR_VARIANCE if problem.matrix.streamed else VIOLATOR_VARIANCE
    violator_count = row_count * math.sqrt(variance * column_count * nu / sample_size)
    return sample_size, compute_working_set_size(violator_count + FREE_ROWS_PER_COLUMN * column_count, row_count)


def sample_rows(problem: Problem, count: float) -> Problem:
    """Sample about `count` rows in proportion to their upper bounds, reweighted to preserve each group's total."""
    generator = np.random.default_rng(0)
    selected_rows, upper_bounds = [], []
    for group in problem.groups:
        total = problem.caps[group].sum()
        expected_count = max(count / len(problem.groups), 1)
        probabilities = np.minimum(problem.caps[group] * (expected_count / total), 1)
        kept = np.flatnonzero(generator.random(len(group)) < probabilities)
        kept = kept if len(kept) else probabilities.argmax(keepdims=True)
        weights = problem.caps[group[kept]] / probabilities[kept]
        selected_rows.append(group[kept])
        upper_bounds.append(weights * (total / weights.sum()))
    rows = np.concatenate(selected_rows)
    matrix = InMemoryMatrix(problem.matrix.take(rows))
    return replace_rows(problem, matrix, problem.y[rows], np.concatenate(upper_bounds))
