"""What the scalar and the vectorized iteration share: the row statistics and the rules that schedule the rounds."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.ill_scaled_columns import DOMINANT_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.problem import Problem
from pnsvm.methods.admm.initialization import compute_equality_penalty, compute_row_statistics, limit_preconditioner
from pnsvm.methods.compiled.rows import create_rows

RELAXATION = 1.2  # saves a third of the epochs on correlated rows, and costs little on others
INITIAL_INTERCEPT = 0.8  # of the best constant score, which the larger class's threshold approaches only slowly
GAP_REDUCTION = 0.02  # a round ends when the active set's gap is this fraction of the last full gap
ACTIVE_GAP_FRACTION = 0.8  # or this fraction of tol
SHRINKING_TOL_FACTOR = 0.25  # times √gap: how far a score may still move, relative to the threshold
MAX_SHRINKING_TOL = 0.3
THRESHOLD_SIGNS = np.array([-1.0, 1.0])  # of the intercept, in the positive and the negative class's threshold


class SharedRows:
    """The quantities that do not depend on the labels."""

    def __init__(self, problem: Problem) -> None:
        self.rows = create_rows(problem.matrix)
        self.ill_scaled_columns = find_ill_scaled_columns(problem, DOMINANT_COLUMN_THRESHOLD)
        preconditioner = np.zeros(0)
        if len(self.ill_scaled_columns):
            preconditioner = limit_preconditioner(np.ones(problem.shape[1]), problem, self.ill_scaled_columns)
        # Sparse rows are already nearly orthogonal, and centering them would cost a dense vector update per epoch.
        is_centered = problem.fit_intercept and not problem.matrix.sparse
        self.statistics = compute_row_statistics(problem, self.rows, preconditioner, is_centered)
        self.penalty = compute_equality_penalty(problem, self.statistics)
        self.mean_row_square = float(self.statistics.squared_norms.mean())

    def compute_center_product(self, w: Floats) -> float:
        return float(self.statistics.center.dot(w)) if len(self.statistics.center) else 0.0


def compute_initial_intercepts(batch: ProblemBatch) -> Floats:
    """Return each C-SVM's initial intercept, which is 0 if it has none."""
    return INITIAL_INTERCEPT * (batch.group_weights[:, 0] - batch.group_weights[:, -1]) / batch.total_weight


def compute_target_gap(gap: float | Floats, last_target: float | Floats, tol: float) -> Any:
    """Return the gap on the active rows at which the next round ends."""
    return np.minimum(np.maximum(GAP_REDUCTION * gap, ACTIVE_GAP_FRACTION * tol), last_target / 2)


def compute_shrinking_tol(gap: float | Floats) -> Any:
    """Return the distance from the margin, relative to the threshold, within which a row stays active."""
    return np.minimum(SHRINKING_TOL_FACTOR * np.sqrt(np.abs(gap)), MAX_SHRINKING_TOL)
