"""The initial state and the row statistics for compiled coordinate descent."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.problem import Problem
from pnsvm.methods.compiled.coordinate_descent import DescentState, RowStatistics, fill_row_statistics
from pnsvm.methods.compiled.rows import Rows, as_readonly_contiguous, create_constraint_rows

# The penalty on the equality constraints, relative to the mean squared row norm. It grows with rows per column,
# because tall data has few active rows to enforce the constraints.
PENALTY_PER_ASPECT_RATIO = 0.002
MIN_PENALTY = 0.02
MAX_PENALTY = 0.5
MAX_CURVATURE_FRACTION = 0.05  # of the other columns' total; like an equality, an ill-scaled column couples all rows


def compute_row_statistics(problem: Problem, rows: Rows, preconditioner: Floats, centered: bool) -> RowStatistics:
    """Return the statistics of `rows`, optionally centered at their mean. An empty preconditioner is the identity."""
    center = problem.matrix.column_means.copy() if centered else np.zeros(0)
    return create_row_statistics(rows, preconditioner, center)


def create_row_statistics(rows: Rows, preconditioner: Floats, center: Floats) -> RowStatistics:
    row_count = len(rows.indptr) - 1
    statistics = RowStatistics(
        preconditioner, center, squared_norms=np.zeros(row_count), center_products=np.zeros(row_count)
    )
    fill_row_statistics(rows, statistics, preconditioner * center if len(center) and len(preconditioner) else center)
    return statistics


def limit_preconditioner(preconditioner: Floats, problem: Problem, ill_scaled_columns: Indices) -> Floats:
    """Return the preconditioner, reduced on the ill-scaled columns so that they do not dominate the row norms."""
    curvatures = preconditioner * problem.column_scale**2
    max_curvature = MAX_CURVATURE_FRACTION * np.delete(curvatures, ill_scaled_columns).sum()
    preconditioner = preconditioner.copy()
    preconditioner[ill_scaled_columns] *= np.minimum(max_curvature / curvatures[ill_scaled_columns], 1)
    return preconditioner


def create_initial_state(problem: Problem, c_svm_upper_bounds: Floats | None = None) -> DescentState:
    """Return the state with α = 0 and all rows active.

    The right-hand sides of the equality constraints rise gradually during the first epoch; otherwise the first rows
    visited would take the entire sum. A C-SVM has separate upper bounds, thresholds with mean 1, and no fixed sums.
    """
    is_c_svm = c_svm_upper_bounds is not None
    row_count, column_count = problem.shape
    group_count = len(problem.groups)
    constraints = problem.constraints
    is_equality = np.zeros(0, bool) if constraints is None else constraints.is_equality
    return DescentState(
        signs=as_readonly_contiguous(problem.y),
        upper_bounds=as_readonly_contiguous(c_svm_upper_bounds if is_c_svm else problem.caps),
        coupling=float(is_c_svm),
        relaxation=1.0,
        alpha=np.zeros(row_count),
        u=np.zeros(column_count),
        active=np.arange(row_count, dtype=np.uint32),
        beta=np.full(group_count, float(is_c_svm)),
        equality_residual=np.zeros(group_count),
        rhs_increment=np.array(
            [0.0 if is_c_svm else problem.mass / problem.caps[group].sum() for group in problem.groups]
        ),
        gradient_range=np.array([-np.inf, np.inf]),
        constraint_rows=create_constraint_rows(constraints),
        multipliers=np.zeros(len(is_equality)),
        min_multipliers=np.where(is_equality, -np.inf, 0.0),
    )


def compute_equality_penalty(problem: Problem, statistics: RowStatistics) -> float:
    row_count, column_count = problem.shape
    relative_penalty = min(max(PENALTY_PER_ASPECT_RATIO * row_count / column_count, MIN_PENALTY), MAX_PENALTY)
    return relative_penalty * float(statistics.squared_norms.mean())
