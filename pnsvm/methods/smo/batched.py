"""The batch method for the many small pairs of a kernel classifier."""

import numpy as np

from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.compiled.batched_smo import Problems, solve_problems
from pnsvm.methods.compiled.smo import Variables, Workspace


def solve_batch(batch: ProblemBatch, options: SolverOptions, start: BatchSolution | None) -> BatchSolution:
    """Each problem must have an intercept, and list its positive rows first. `start` is not used."""
    assert isinstance(batch.base.matrix, KernelMatrix)
    size = batch.shape[0]
    is_c_svm = batch.C is not None
    z = np.zeros(batch.y.shape)
    multipliers = np.zeros((len(batch), 2))
    iteration_counts = np.zeros(len(batch), np.intp)
    problems = Problems(batch.row_indices, batch.y, batch.upper_bounds, is_c_svm, z, multipliers, iteration_counts)
    buffers = Variables(np.empty(size), np.empty(size), np.empty(size), np.empty(2 if is_c_svm else 3, np.intp))
    work = Workspace(np.empty((size, size)), np.arange(size), *np.empty((6, size)))
    if options.seconds_left:
        solve_problems(batch.base.matrix.gram_matrix, problems, buffers, work, options.tol)
    thresholds = 1 + multipliers[:, :1] * [1, -1] if is_c_svm else multipliers * [1, -1]
    return BatchSolution(z, z * batch.y, thresholds, iteration_counts)
