"""The table of native methods, and the rules that select among them. docs/methods.md has the same table.

The rules depend only on the problem, never on the clock or on whether compiled code is loaded. Each threshold is where
two methods' times crossed, on the data of benchmarks/solver_comparison.py and benchmarks/default_fit.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.ill_scaled_columns import DOMINANT_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.problem import Problem
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.admm.method import run_admm
from pnsvm.methods.dual_newton.method import run_dual_newton
from pnsvm.methods.interior_point.disjoint_columns import find_disjoint_columns
from pnsvm.methods.interior_point.newton_system import MAX_ORDER
from pnsvm.methods.jit_warmup import wait_for_kernels
from pnsvm.methods.primal_newton.method import run_primal_newton
from pnsvm.methods.termination import MethodResult
from pnsvm.presolve.scaling import compute_median_scale

METHOD_OPTIONS = ("interior-point", "smoothing", "descent")  # the values of native's option `method`

MAX_TOY_ENTRIES = 20_000  # of a batch: up to here, solving without compiled code takes a few milliseconds
MAX_TOY_PROBLEMS = 10  # the pairs of five classes
MAX_SMALL_ENTRIES = 15_000  # below this, NumPy's call overhead dominates, so the method with the fewest steps wins
MAX_SMALL_ORDER = 600
MAX_CHEAP_ORDER = 250  # up to here, a factorization costs less than a few passes
MAX_SPARSE_DENSITY = 0.5
MIN_TALL_RATIO = 6  # rows per column
MAX_BATCH_METHOD_ENTRIES = 1 << 25  # on more, one compiled call could delay Ctrl-C, and sampling is faster
MAX_LAGRANGIAN_COLUMNS = 130  # its factorization is a plain loop
MIN_LAGRANGIAN_P = 1.1  # outside this range the norm is nearly that of an LP, but its kinks are not smoothed
MAX_LAGRANGIAN_P = 10
MAX_TALL_LAGRANGIAN_COLUMNS = 320
MAX_FALLBACK_LAGRANGIAN_COLUMNS = 1_000  # up to here, it solves a C-SVM faster than a search over ν does
MIN_LAGRANGIAN_TALL_RATIO = 50
MAX_NARROW_COLUMNS = 32  # up to here, a factorization costs almost nothing
MAX_DESCENT_SCALE_RATIO = 10  # coordinate descent is slow if a column's scale is further above the median
MAX_DESCENT_C = 10  # or if C times the mean squared row norm is larger
MAX_DESCENT_ROWS_PER_COLUMN = 2  # on sparse data it needs nearly orthogonal rows
MAX_ROWS_PER_EFFECTIVE_COLUMN = 40  # that count is (Σ scale²)² / Σ scale⁴; text has up to about 10
MAX_DUAL_NEWTON_ROWS = 500  # block pivoting converges slowly on more
MIN_WIDE_RATIO = 8  # columns per row
MIN_WIDE_RATIO_AT_P2 = 2  # one Newton step is exact, so less width is enough
MIN_SMOOTH_P = 1.25  # outside this range, the norm's curvature changes too fast for Newton's method
MAX_SMOOTH_P = 20


@dataclass(frozen=True)
class BatchMethod:
    """A method that takes all problems of a batch, ν-SVMs or C-SVMs, without presolve."""

    name: str
    module: str  # imported on first use, since Numba is slow to import
    is_compiled: bool

    def solve_batch(self, batch: ProblemBatch, options: SolverOptions, start: BatchSolution | None) -> BatchSolution:
        if self.is_compiled and not wait_for_kernels(options):
            return BatchSolution(np.zeros((len(batch), batch.shape[1])), 0 * batch.y, np.zeros((len(batch), 2)))
        solution: BatchSolution = import_module(self.module).solve_batch(batch, options, start)
        return solution


@dataclass(frozen=True)
class GeneralMethod:
    """A method for any p that takes one presolved ν-SVM. It may return an estimate for polishing."""

    name: str
    run: Callable[[BoundTracker], MethodResult] | None  # None for the interior-point method, which also polishes
    is_compiled: bool = False


type Method = BatchMethod | GeneralMethod

BATCHED_INTERIOR_POINT = BatchMethod("batched interior-point", "pnsvm.methods.batched_interior_point", False)
AUGMENTED_LAGRANGIAN = BatchMethod("augmented Lagrangian", "pnsvm.methods.augmented_lagrangian", True)
COORDINATE_DESCENT = BatchMethod("coordinate descent", "pnsvm.methods.coordinate_descent.method", True)
BATCHED_SMO = BatchMethod("batched SMO", "pnsvm.methods.smo.batched", False)  # it needs none of `load_kernels`
PRIMAL_NEWTON = GeneralMethod("tall smoothing", run_primal_newton)
DUAL_NEWTON = GeneralMethod("wide smoothing", run_dual_newton)
ADMM = GeneralMethod("descent", run_admm, True)
FALLBACK_ADMM = GeneralMethod("descent", partial(run_admm, last_resort=True), True)
INTERIOR_POINT = GeneralMethod("interior-point", None)


def select_methods(batch: ProblemBatch, reduce: bool = True, option: str | None = None) -> list[Method]:
    """Return the methods to try in order. `option` is one of METHOD_OPTIONS, if the user chose a family."""
    batch_method = select_batch_method(batch) if option is None else None
    if option == "descent" and batch.base.p == 2 and batch.base.constraints is None and _is_wide_and_sparse(batch):
        batch_method = COORDINATE_DESCENT
    general_methods = _select_general_methods(batch.base, reduce, option or _select_family(batch.base, reduce))
    return [*([batch_method] if batch_method else []), *general_methods, INTERIOR_POINT]


def select_batch_method(batch: ProblemBatch) -> BatchMethod | None:
    """Return the batch method that is faster than the general methods on this batch, if there is one."""
    if batch.base.kernel is not None:
        return None if batch.row_indices is None else BATCHED_SMO
    method = _select_by_shape(batch)
    if method is None or batch.base.constraints is None:
        return method
    takes_constraints = batch.shape[1] <= MAX_LAGRANGIAN_COLUMNS and (method.is_compiled or batch.C is not None)
    return AUGMENTED_LAGRANGIAN if takes_constraints or method is AUGMENTED_LAGRANGIAN else None


def select_c_svm_fallback(batch: ProblemBatch, failed_method: BatchMethod) -> BatchMethod | None:
    """Return the batch method to try on a C-SVM that `failed_method` left uncertified, if there is one."""
    is_suitable = failed_method is COORDINATE_DESCENT and batch.shape[1] <= MAX_FALLBACK_LAGRANGIAN_COLUMNS
    return AUGMENTED_LAGRANGIAN if is_suitable else None


def _select_by_shape(batch: ProblemBatch) -> BatchMethod | None:
    base = batch.base
    row_count, column_count = batch.shape
    if not (base.matrix.in_memory or batch.stacked_rows is not None) or (base.p != 2 and not _suits_lagrangian(batch)):
        return None
    is_toy = len(batch) <= MAX_TOY_PROBLEMS and len(batch) * row_count * column_count <= MAX_TOY_ENTRIES
    if is_toy and not batch.is_partial:
        return BATCHED_INTERIOR_POINT if base.p == 2 else None
    if batch.stacked_rows is not None:
        return AUGMENTED_LAGRANGIAN
    is_narrow = column_count <= _get_max_lagrangian_columns(batch)
    if batch.C is not None:  # the general methods would need a search over ν
        has_small_c = batch.C * float(base.column_scale @ base.column_scale) <= MAX_DESCENT_C
        suits_descent = column_count > MAX_NARROW_COLUMNS and has_small_c and _has_uniform_scales(base)
        return AUGMENTED_LAGRANGIAN if is_narrow and not suits_descent else COORDINATE_DESCENT
    if batch.nnz > MAX_BATCH_METHOD_ENTRIES:
        return None
    if is_narrow:
        return AUGMENTED_LAGRANGIAN
    if batch.is_sparse:
        return COORDINATE_DESCENT if _is_wide_and_sparse(batch) and _has_many_effective_columns(base) else None
    return COORDINATE_DESCENT if _has_uniform_scales(base) and not _suits_dual_newton(base) else None


def get_unsupported_reason(option: str, problem: Problem) -> str | None:
    """Return why the family of methods that the user chose cannot take the problem, or None."""
    row_count, column_count = problem.shape
    if option != "descent" and min(row_count, column_count) > MAX_ORDER:
        return f"needs at most {MAX_ORDER:,} rows or columns"
    if option == "smoothing" and row_count <= column_count and (problem.matrix.sparse or problem.constraints):
        return "takes sparse data or constraints only if there are more rows than columns"
    return None


def _select_family(problem: Problem, reduce: bool) -> str:
    row_count, column_count = problem.shape
    matrix = problem.matrix
    order = min(row_count, column_count)
    is_sparse = matrix.sparse and matrix.nnz < MAX_SPARSE_DENSITY * row_count * column_count
    max_small_order = MAX_CHEAP_ORDER if is_sparse else MAX_SMALL_ORDER
    if matrix.on_device or (matrix.nnz < MAX_SMALL_ENTRIES and order <= max_small_order):
        return "interior-point"
    if _is_tall(problem) and column_count <= MAX_CHEAP_ORDER:
        return "smoothing" if reduce else "interior-point"
    if _suits_dual_newton(problem):
        return "smoothing"
    is_disjoint = find_disjoint_columns(problem) if problem.program == "LP" else None
    if is_disjoint is not None and np.count_nonzero(~is_disjoint) <= MAX_CHEAP_ORDER:
        return "interior-point"
    return "descent" if order > MAX_CHEAP_ORDER else "interior-point"


def _select_general_methods(problem: Problem, reduce: bool, family: str) -> list[Method]:
    """Return the family's method for this shape, then its fallback other than the interior-point method."""
    if family == "smoothing" and problem.shape[0] <= problem.shape[1]:
        return [DUAL_NEWTON]
    if family == "smoothing":
        return [PRIMAL_NEWTON, FALLBACK_ADMM] if problem.program == "LP" else [PRIMAL_NEWTON]
    if family == "descent":
        return [ADMM, PRIMAL_NEWTON] if _is_tall(problem) and not problem.matrix.sparse and reduce else [ADMM]
    return []


def _get_max_lagrangian_columns(batch: ProblemBatch) -> int:
    row_count, column_count = batch.shape
    is_very_tall = row_count >= MIN_LAGRANGIAN_TALL_RATIO * column_count
    return MAX_TALL_LAGRANGIAN_COLUMNS if is_very_tall else MAX_LAGRANGIAN_COLUMNS


def _suits_lagrangian(batch: ProblemBatch) -> bool:
    """Test a batch whose p is not 2. At p = 1 most weights become equal, which is slow on unequal scales."""
    problem = batch.base
    if problem.program != "LP" and not MIN_LAGRANGIAN_P <= problem.p <= MAX_LAGRANGIAN_P:
        return False
    if problem.p == 1:
        return batch.shape[1] <= MAX_NARROW_COLUMNS and _has_uniform_scales(problem)
    return batch.shape[1] <= _get_max_lagrangian_columns(batch)


def _is_tall(problem: Problem) -> bool:
    return problem.shape[0] >= MIN_TALL_RATIO * problem.shape[1]


def _is_wide_and_sparse(batch: ProblemBatch) -> bool:
    return batch.is_sparse and batch.shape[0] <= MAX_DESCENT_ROWS_PER_COLUMN * batch.shape[1]


def _has_many_effective_columns(problem: Problem) -> bool:
    """A few numeric columns beside a one-hot id make the data tall in effect, whatever its shape."""
    squares = np.square(_get_regular_scales(problem) / (problem.column_scale.max() or 1.0))
    return bool(problem.shape[0] * (squares @ squares) <= MAX_ROWS_PER_EFFECTIVE_COLUMN * squares.sum() ** 2)


def _suits_dual_newton(problem: Problem) -> bool:
    row_count, column_count = problem.shape
    is_smooth = problem.program == "LP" or MIN_SMOOTH_P <= problem.p <= MAX_SMOOTH_P
    max_rows = min(MAX_DUAL_NEWTON_ROWS, column_count / (MIN_WIDE_RATIO_AT_P2 if problem.p == 2 else MIN_WIDE_RATIO))
    return is_smooth and row_count <= max_rows and not problem.matrix.sparse and problem.constraints is None


def _has_uniform_scales(problem: Problem) -> bool:
    return bool(_get_regular_scales(problem).max() <= MAX_DESCENT_SCALE_RATIO * compute_median_scale(problem))


def _get_regular_scales(problem: Problem) -> Floats:
    """Omit the few ill-scaled columns that the preconditioner of coordinate descent handles."""
    columns = find_ill_scaled_columns(problem, DOMINANT_COLUMN_THRESHOLD)
    return np.delete(problem.column_scale, columns) if len(columns) else problem.column_scale
