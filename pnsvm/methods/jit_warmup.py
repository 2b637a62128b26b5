"""Compiling the kernels, or loading them from Numba's cache, ahead of their use."""

import math
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numpy as np
import scipy.sparse as sp

from pnsvm.core.batch import ProblemBatch
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.kernels.features import MIN_COMPILED_ENTRIES
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.problem import Problem
from pnsvm.core.solution import SolverOptions


@cache
def load_kernels() -> None:
    """Run each kernel once on a tiny problem."""
    from pnsvm.methods import augmented_lagrangian
    from pnsvm.methods.admm.restarts import RestartedAdmm
    from pnsvm.methods.coordinate_descent.shared import SharedRows
    from pnsvm.methods.coordinate_descent.vectorized import VectorizedDescent

    dense = Problem([[3, 4], [4, 1], [0, 0]], [1, 1, 0], nu="hard")
    sparse = Problem(sp.csr_array(dense.X), dense.y, p=1, nu="hard")
    admm = RestartedAdmm(BoundTracker(sparse, SolverOptions(tol=0.0)))
    while admm.products is None:
        admm.run_batch(is_stalled=False)
    augmented_lagrangian.solve_batch(ProblemBatch.from_problem(dense), SolverOptions(tol=0.1), start=None)
    c_svm = ProblemBatch.from_problem(sparse).replace_parameters(2, C=1.0)
    VectorizedDescent(c_svm, SharedRows(c_svm.base)).run(SolverOptions(tol=0.1))


@cache
def load_smo() -> None:
    """Run the compiled functions of kernel problems once, in both precisions."""
    from pnsvm.methods.smo.classification import ClassificationProgram
    from pnsvm.methods.smo.solver import MIN_SINGLE_TOL, SmoSolver

    X = np.arange(2.0 * math.isqrt(2 * MIN_COMPILED_ENTRIES))[:, None]
    problem = Problem(X, np.sin(X[:, 0]) > 0, kernel="rbf", gamma=1.0 / len(X))
    assert isinstance(problem.matrix, KernelMatrix)
    program = ClassificationProgram(problem, problem.matrix.features, None).program
    for tol in (MIN_SINGLE_TOL, MIN_SINGLE_TOL / 2):
        SmoSolver(program, SolverOptions(tol), problem.matrix.kernel.cache_bytes).run(tol, max_iterations=0)


def wait_for_kernels(options: SolverOptions) -> bool:
    """Return False if the deadline passes first. Compilation cannot be interrupted, so a thread then completes it."""
    if options.deadline < math.inf and not load_kernels.cache_info().currsize:
        pool = ThreadPoolExecutor(1)
        future = pool.submit(load_kernels)
        pool.shutdown(wait=False)
        wait([future], options.seconds_left)
    return options.seconds_left > 0
