"""The unknowns u = (w, the mean threshold, the intercept) of the Newton-type batch methods, one row per problem."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.score_profile import ScoreProfile
from pnsvm.methods.squared_hinge.fitter import MIN_RIDGE, create_squared_hinge_fitter
from pnsvm.presolve.sampling import sample_rows

# A cold start needs only an approximate w, so it fits a sample. Its size is the largest of these three.
SAMPLE_ROWS_PER_COLUMN = 40
SAMPLE_FRACTION = 0.05
MIN_SAMPLE_ROWS = 2_000
TO_THRESHOLDS = np.array([[1.0, 1.0], [-1.0, 1.0]])  # the last two unknowns times this are the classes' thresholds
FROM_THRESHOLDS = np.linalg.inv(TO_THRESHOLDS)


def compute_initial_points(batch: ProblemBatch, start: BatchSolution | None) -> Floats:
    """A C-SVM starts at w = 0. A `start` with thresholds must have the scale of an optimum."""
    if batch.C is not None:
        u = np.zeros((len(batch), batch.shape[1] + 2))
        u[:, -2] = 1
        u[:, -1] = np.sign(batch.group_weights[:, 0] - batch.group_weights[:, -1])  # optimal for w = 0
        return u
    if start is None or start.thresholds is None:
        w = _estimate_weights(batch) if start is None else start.w
        start = ScoreProfile(batch, np.where(w.any(axis=1, keepdims=True), w, 1.0)).create_start(batch.nu)
    return np.concatenate([start.w, start.thresholds @ FROM_THRESHOLDS], axis=1)


def _estimate_weights(batch: ProblemBatch) -> Floats:
    sample_size = max(SAMPLE_ROWS_PER_COLUMN * batch.shape[1], SAMPLE_FRACTION * batch.shape[0], MIN_SAMPLE_ROWS)
    if batch.wraps_base and 2 * sample_size < batch.shape[0]:
        batch = ProblemBatch.from_problem(sample_rows(batch.base, sample_size))
    fitter = create_squared_hinge_fitter(batch, batch.shape[0], prefers_compiled=True)
    return fitter.fit(np.full(len(batch), MIN_RIDGE)).w


def create_batch_solution(u: Floats, alpha: Floats, iteration_counts: Indices | None = None) -> BatchSolution:
    return BatchSolution(u[:, :-2], alpha, u[:, -2:] @ TO_THRESHOLDS, iteration_counts)
