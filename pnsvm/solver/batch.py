"""`solve_batch`: the common entry point of `solve`, paths, the C-SVM and the estimators.

If `native`'s method for the batch takes all problems at once, it runs first. Each problem that is then not certified,
and each problem of any other batch, goes through presolve and the backends on its own. A kernel problem goes to
`kernel_solve.py`.
"""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pnsvm.backends.protocol import Settings
from pnsvm.core.arrays import Floats
from pnsvm.core.batch import HARD_MARGIN, BatchSolution, ProblemBatch
from pnsvm.core.batch_certificate import BatchCertificate, certify_batch
from pnsvm.core.certificate import Certificate
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Stage, Stop
from pnsvm.errors import NuRangeError, ZeroMarginError
from pnsvm.methods.selection import BatchMethod, select_batch_method, select_c_svm_fallback
from pnsvm.solver.backend_loop import solve_with_backends
from pnsvm.solver.c_search import create_zero_result, rescale_to_c, search_nu_for_c
from pnsvm.solver.kernel_solve import KernelSolve
from pnsvm.solver.options import NATIVE, BatchOptions, compute_deadline
from pnsvm.solver.postprocessing import SolverReport, certify_sparsest, create_result
from pnsvm.solver.result import Result

BATCH_TOL_FRACTION = 0.9  # of target_tol: the batch methods' estimates of the gap are nearly upper bounds
MAX_ZERO_SOLUTION_GAP = 1e-6  # for a given C: a small C makes w = 0 nearly optimal even where a direction exists


def solve_batch(batch: ProblemBatch, options: BatchOptions, start: BatchSolution | None = None) -> list[Result]:
    """Return a certified result for each problem, or raise for the first that has none.

    The result of a C-SVM has its classical solution as `w / beta`, which can be 0. A `NuRangeError` gets the index of
    its problem as `batch_index`. A `start` without α is taken to have a margin at the batch's ν.
    """
    time_limit = options.time_limit and options.time_limit * len(batch)
    settings = Settings(
        tol=BATCH_TOL_FRACTION * options.target_tol,
        deadline=compute_deadline(time_limit),
        reduce=options.reduce,
        cancellation=options.cancellation,
    )
    method = select_batch_method(batch) if options.allows_batch_method else None
    attempt = None if method is None else _BatchAttempt(batch, method, options, settings, start)
    results = []
    for index in range(len(batch)):
        try:
            result = attempt.get_result(index) if attempt else None
            if result is None:
                stages = [attempt.create_stage(index, None)] if attempt else []
                problem_settings = replace(settings, start=_get_start(batch, start, index), stages=stages)
                separating_w = start.w[index] if start is not None and start.alpha is None else None
                result = _solve_problem(batch, index, options, problem_settings, attempt, separating_w)
        except NuRangeError as error:
            error.batch_index = index
            raise
        results.append(result)
    return results


class _BatchAttempt:
    """One run of a batch method, and the certificates of its solutions."""

    def __init__(
        self,
        batch: ProblemBatch,
        method: BatchMethod,
        options: BatchOptions,
        settings: Settings,
        start: BatchSolution | None,
    ) -> None:
        self.batch = batch
        self.method = method
        self.options = options
        self.settings = settings
        self.row_counts = batch.count_rows()
        start_time = time.perf_counter()
        with np.errstate(all="ignore"):  # a solution that overflows fails its certificate
            self.solution = method.solve_batch(batch, settings, start)
            solved_time = time.perf_counter()
            self.certificates: BatchCertificate | None = None
            if (len(batch) > 1 or batch.C is not None or batch.base.kernel) and batch.base.constraints is None:
                self.certificates = certify_batch(batch, self.solution)
        self.solve_seconds = (solved_time - start_time) / len(batch)
        self.certify_seconds = (time.perf_counter() - solved_time) / len(batch)

    def get_nu(self, index: int) -> float:
        """Return the problem's ν. A C-SVM has the ν of its α, or `nu_max` if that ν is out of range."""
        batch = self.batch
        if batch.C is None:
            return float(batch.nu[index])
        if self.certificates is None:
            nu = self.solution.alpha[index].sum() / (batch.C * batch.total_weight[index])
        else:
            nu = self.certificates.nu[index]
        return float(nu if 0 < nu < batch.nu_max[index] else batch.nu_max[index])

    def get_result(self, index: int) -> Result | None:
        """Return the problem's result if it is certified."""
        certificates = self.certificates
        if certificates and certificates.gap[index] <= self.options.tol and certificates.has_unique_thresholds[index]:
            certificate = certificates.get_certificate(index, self.row_counts[index])
            return self._create_result(index, certificate, self.certify_seconds)
        return self._certify_individually(index) if self.batch.base.kernel is None else None

    def create_stage(self, index: int, gap: float | None) -> Stage:
        """Return the method's stage for one problem. A gap of None means that it was not certified."""
        failure = Stop.STALLED if self.settings.seconds_left else Stop.OUT_OF_TIME
        status = failure if gap is None else Stop.SOLVED
        counts = self.solution.iteration_counts
        iterations = None if counts is None else int(counts[index])
        shape = self.row_counts[index], self.batch.shape[1]
        return Stage(self.method.name, iterations, self.solve_seconds, np.inf if gap is None else gap, status, shape)

    def _certify_individually(self, index: int) -> Result | None:
        start_time = time.perf_counter()
        batch = self.batch
        tol = self.options.tol
        alpha = self.solution.alpha[index, : self.row_counts[index]]
        w = self.solution.w[index]
        if not (0 < alpha.sum() < np.inf and np.isfinite(w).all()):
            return None
        problem = batch.get_problem(index, self.get_nu(index))
        multipliers = self.solution.multipliers
        if batch.C is not None:
            multipliers = None if multipliers is None else multipliers / alpha.sum()
            alpha = alpha / alpha.sum()
        pair = PrimalDualPair(alpha, w, multipliers=multipliers)
        certificate = certify_sparsest(problem, pair, tol)
        seconds = self.certify_seconds + time.perf_counter() - start_time
        if batch.C is None:
            return self._create_result(index, certificate, seconds) if certificate.gap <= tol else None
        if certificate.gap <= tol:
            result, c_gap = rescale_to_c(problem, self._create_result(index, certificate, seconds), batch.C)
            return result if c_gap <= tol or not self.options.requires_exact_c else None
        zero_result = create_zero_result(problem, pair, batch.C, self._create_report(index, 0.0, seconds))
        max_gap = min(tol, MAX_ZERO_SOLUTION_GAP) if self.options.requires_exact_c else tol
        return zero_result if zero_result.gap <= max_gap else None

    def _create_report(self, index: int, gap: float, certify_seconds: float) -> SolverReport:
        stage = self.create_stage(index, gap)
        timings = {"solve": self.solve_seconds, "certify": certify_seconds}
        reason = self.options.backend.reason
        return SolverReport(NATIVE, reason, stage.ended, stage.iterations, stage.shape, timings, (stage,))

    def _create_result(self, index: int, certificate: Certificate, certify_seconds: float) -> Result:
        batch = self.batch
        nu = self.get_nu(index)
        total_weight = float(batch.total_weight[index])
        weights = None if batch.weights is None else batch.weights[index, : self.row_counts[index]]
        report = self._create_report(index, certificate.gap, certify_seconds)
        return create_result(
            batch.base, certificate, "hard" if nu == HARD_MARGIN else nu, weights, total_weight, report
        )


def _get_start(batch: ProblemBatch, start: BatchSolution | None, index: int) -> PrimalDualPair | None:
    """Return one problem's warm start. A w without α is too inexact to help the general methods."""
    if start is None or start.alpha is None:
        return None
    row_count = batch.shape[0] if batch.row_indices is None else np.count_nonzero(batch.y[index])
    return PrimalDualPair(start.alpha[index, :row_count], start.w[index], multipliers=start.multipliers)


def _solve_problem(
    batch: ProblemBatch,
    index: int,
    options: BatchOptions,
    settings: Settings,
    attempt: _BatchAttempt | None,
    separating_w: Floats | None,
) -> Result:
    if batch.base.kernel is not None:
        return KernelSolve(batch.get_problem(index), batch.C, options, settings, _solve_linear).run()
    if batch.C is None:
        return solve_with_backends(batch.get_problem(index), options, settings, separating_w)
    return _solve_c_svm(batch, index, options, settings, attempt)


def _solve_c_svm(
    batch: ProblemBatch, index: int, options: BatchOptions, settings: Settings, attempt: _BatchAttempt | None
) -> Result:
    """Try the ν that the failed attempt reached, then another batch method, then a search over ν."""
    assert batch.C is not None
    if attempt and not options.requires_exact_c:
        problem = batch.get_problem(index, attempt.get_nu(index))
        with suppress(ZeroMarginError):  # the method stopped below the range of ν
            return rescale_to_c(problem, solve_with_backends(problem, options, settings), batch.C)[0]
    problem = batch.get_problem(index, HARD_MARGIN)
    if attempt and (fallback_method := select_c_svm_fallback(batch, attempt.method)):
        single = ProblemBatch.from_problem(problem).replace_parameters(2, C=batch.C)
        fallback = _BatchAttempt(single, fallback_method, options, settings, None)
        if result := fallback.get_result(0):
            return replace(result, stages=(*settings.stages, *result.stages))
        settings.stages.append(fallback.create_stage(0, None))
    return search_nu_for_c(problem, batch.C, options, settings)


def _solve_linear(problem: Problem, C: float | None, options: BatchOptions) -> Result:
    return solve_batch(ProblemBatch.from_problem(problem).replace_parameters(2, C=C), options)[0]
