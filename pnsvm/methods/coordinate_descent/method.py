"""The rounds of a batch: each problem iterates on its active set, and one product then evaluates all their gaps."""

import numpy as np

from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.solution import PrimalDualPair, SolverOptions
from pnsvm.methods.coordinate_descent.scalar import ScalarDescent, resume_c_svms, start_c_svms, start_nu_svms
from pnsvm.methods.coordinate_descent.shared import SharedRows
from pnsvm.methods.coordinate_descent.vectorized import VectorizedDescent, suits_vectorized_descent


def solve_batch(batch: ProblemBatch, options: SolverOptions, start: BatchSolution | None) -> BatchSolution:
    """Only the `alpha` of `start` is used, and only for a ν-SVM."""
    shared = SharedRows(batch.base)
    if batch.C is None:
        pending = solvers = start_nu_svms(shared, batch, start)
    elif not suits_vectorized_descent(batch, shared):
        pending = solvers = start_c_svms(shared, batch)
    else:
        vectorized = VectorizedDescent(batch, shared)
        solution = vectorized.run(options)
        if (vectorized.gaps <= options.tol).all():
            return solution
        solvers = resume_c_svms(shared, batch, solution)
        pending = _select_pending(batch, solvers, options.tol)
    while pending and options.seconds_left:
        for solver in pending:
            solver.run_round(options.tol)
        pending = _select_pending(batch, pending, options.tol)
        if options.listener is not None:
            options.listener(PrimalDualPair(solvers[0].state.alpha, solvers[0].state.u))

    w = np.array([solver.state.u for solver in solvers])
    shifts = np.array([shared.compute_center_product(row) for row in w])[:, None] * [1, -1]
    thresholds = np.array([solver.state.beta[[0, -1]] for solver in solvers]) + shifts
    alpha = np.array([solver.state.alpha for solver in solvers])
    return BatchSolution(w, alpha, thresholds, np.array([solver.epoch_count for solver in solvers]))


def _select_pending(batch: ProblemBatch, solvers: list[ScalarDescent], tol: float) -> list[ScalarDescent]:
    products = batch.base.matrix.matmat([solver.state.u for solver in solvers])
    return [solver for solver, row in zip(solvers, products, strict=True) if solver.check_gap(row, tol)]
