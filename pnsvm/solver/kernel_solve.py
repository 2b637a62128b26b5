"""Solving one kernel problem: by SMO, or by any backend on a factor of the Gram matrix. The core certifies both."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pnsvm.backends.protocol import Settings
from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import Certificate, even_alpha, make_feasible
from pnsvm.core.kernels.certificate import KernelCertificate, certify_kernel, create_trivial_certificate
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.problem import Problem, factor_kernel
from pnsvm.core.solution import Stage, Stop
from pnsvm.errors import OutOfTime, UnfitError, ZeroMarginError
from pnsvm.solver.c_search import rescale_to_c
from pnsvm.solver.options import NATIVE, BatchOptions
from pnsvm.solver.postprocessing import SUPPORT_THRESHOLD, SolverReport, create_problem_result
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.tracing import Bounds
from pnsvm.solver.zero_margin import format_nu_range

type LinearSolver = Callable[[Problem, float | None, BatchOptions], Result]

SMO_TOL_FRACTION = 0.8  # of the target gap; the rest allows for the error of float32 kernel values
# SMO takes 1 to 10 iterations per row. Beyond the first limit, the Gram matrix is ill-conditioned and so may have a low
# rank, which suits the linear methods. If it does not, SMO continues to the second.
ITERATIONS_PER_ROW = (50, 2_000)
MIN_LIMITING_ROWS = 1_000
FACTOR_TOL_FACTORS = (0.3, 1e-2, 1e-4)  # the kernel's certificate takes w from α, which can need a smaller gap
MIN_FACTOR_TOL = 1e-11
ROUNDING_LIMIT_FRACTION = 0.1  # of tol · ‖v‖²: with a larger rounding error, the margin counts as zero
RANGE_C = 100.0  # over the variance in feature space: the ν of this C-SVM is reported as the low end of the range


class KernelSolve:
    """One problem, which is a C-SVM if `C` is set. `best` is the result with the smallest gap so far."""

    def __init__(
        self, problem: Problem, C: float | None, options: BatchOptions, settings: Settings, solve_linear: LinearSolver
    ) -> None:
        assert isinstance(problem.matrix, KernelMatrix)
        self.problem = problem
        self.matrix = problem.matrix
        self.C = C
        self.options = options
        self.settings = settings
        self.solve_linear = solve_linear
        self.start_time = time.perf_counter()
        self.certify_seconds = 0.0
        self.stages = list(settings.stages)
        self.trace: list[Bounds] = []
        self.best: Result | None = None
        self.is_below_rounding = False

    def run(self) -> Result:
        options = self.options
        try:
            if options.backend.backend == NATIVE and not options.backend_options:
                self._run_smo()
            else:
                self._run_on_factor()
        except OutOfTime:
            raise self._create_failure(Stop.OUT_OF_TIME) from None
        if self.best is not None and self._is_certified:
            return self.best
        if self.is_below_rounding and self.C is None and not (self.best and self.best.margin > 0):
            raise self._create_zero_margin_error()
        raise self._create_failure(Stop.STALLED)

    @property
    def _is_certified(self) -> bool:
        return self.best is not None and self.best.gap <= self.options.tol

    def _run_smo(self) -> None:
        from pnsvm.methods.smo.classification import ClassificationProgram  # these import Numba
        from pnsvm.methods.smo.solver import NAME, SmoSolver

        dual = ClassificationProgram(self.problem, self.matrix.features, self.C)
        tol = SMO_TOL_FRACTION * self.options.target_tol
        solver = SmoSolver(dual.program, replace(self.settings, tol=tol), self.matrix.kernel.cache_bytes)
        solver.report_gap = self.options.report_gap
        if self.settings.start is not None and self.C is None:
            solver.set_start(dual.to_variables(make_feasible(self.problem, self.settings.start.alpha)))

        def check_solution(z: Floats, status: Stop) -> tuple[float, Floats]:
            alpha = dual.to_alpha(z)
            report = self._create_smo_report(NAME, solver.iteration_count, status)
            gap, products = self._certify(alpha, report)
            return gap, products[dual.rows]

        for index, iterations_per_row in enumerate(ITERATIONS_PER_ROW):
            max_iterations = iterations_per_row * max(len(dual.program), MIN_LIMITING_ROWS)
            solver.run_until_certified(check_solution, self.options.tol, max_iterations)
            if self._is_certified or self.is_below_rounding or index:
                return
            try:
                self._run_on_factor()
            except UnfitError:
                continue
            return

    def _run_on_factor(self) -> None:
        start_time = time.perf_counter()
        linear_problem = factor_kernel(self.problem, self.settings.check_time)
        factor_seconds = time.perf_counter() - start_time
        self.stages.append(
            Stage("kernel factor", None, factor_seconds, math.inf, Stop.HANDED_OVER, linear_problem.shape)
        )
        for factor in FACTOR_TOL_FACTORS:
            self.settings.check_time()
            tol = max(factor * self.options.tol, MIN_FACTOR_TOL)
            time_limit = self.settings.seconds_left if self.settings.deadline < math.inf else None
            options = replace(self.options, tol=tol, target_tol=tol, time_limit=time_limit)
            try:
                result = self.solve_linear(linear_problem, self.C, options)
            except NotCertifiedError as error:
                result = error.result
            self.stages += result.stages
            self.trace = list(result.trace)
            timings = {"build": factor_seconds + result.timings["build"], "handover": result.timings["handover"]}
            shape = result.solved_shape
            report = SolverReport(
                result.backend, result.reason, result.solver_status, result.iterations, shape, timings, ()
            )
            if self.C is not None and not result.w.any():
                self.best = replace(
                    result,
                    w=np.zeros(len(result.alpha)),
                    support=np.zeros(0, np.intp),
                    v=result.alpha * self.problem.y,
                    kernel_matrix=self.matrix,
                )
                return
            alpha = result.alpha if self.C is None else result.alpha * self.C * float(result.nu) * result.total_weight
            for threshold in (SUPPORT_THRESHOLD * min(math.sqrt(tol), 1), 0.0):  # an interior point has no zeros
                self._certify(np.where(alpha > threshold * alpha.max(), alpha, 0), report)
                if self._is_certified:
                    return
            if result.gap > tol or self.is_below_rounding:
                return

    def _certify(self, alpha: Floats, report: SolverReport) -> tuple[float, Floats]:
        """Update `best`. Return the gap, and the rows' products with Σ α y x. A C-SVM's α is not normalized."""
        start_time = time.perf_counter()
        problem = self.problem
        total = float(alpha.sum()) or 1.0
        if self.C is not None:
            problem = problem.replace(nu=min(total / (self.C * problem.total_weight), problem.nu_max))
        checked = certify_kernel(problem, self.matrix.features, alpha / total, self.settings.check_time)
        self.certify_seconds += time.perf_counter() - start_time
        result = self._create_result(problem, checked.certificate, report)
        if self.C is not None and checked.certificate.lower > 0:
            result = self._rescale_to_c(problem, result, checked, self.C)
        self.is_below_rounding = (
            checked.rounding_error > ROUNDING_LIMIT_FRACTION * self.options.tol * result.upper_bound**2
        )
        if self.best is None or result.gap < self.best.gap:
            self.best = result
        return result.gap, total * checked.products

    def _rescale_to_c(self, problem: Problem, result: Result, checked: KernelCertificate, C: float) -> Result:
        scores = problem.y * checked.products / result.upper_bound
        rescaled, c_gap = rescale_to_c(problem, result, C, scores)
        return replace(rescaled, gap=max(result.gap, c_gap))

    def _create_smo_report(self, name: str, iteration_count: int, status: Stop) -> SolverReport:
        seconds = self._get_solver_seconds() - sum(stage.seconds for stage in self.stages)
        iterations = iteration_count - sum(stage.iterations or 0 for stage in self.stages if stage.method == name)
        self.stages.append(Stage(name, iterations, seconds, math.inf, status, self.problem.shape))
        return SolverReport(NATIVE, self.options.backend.reason, status, iteration_count, self.problem.shape, {}, ())

    def _get_solver_seconds(self) -> float:
        return time.perf_counter() - self.start_time - self.certify_seconds

    def _create_result(self, problem: Problem, certificate: Certificate, report: SolverReport) -> Result:
        if self.stages and self.stages[-1].gap == math.inf:
            self.stages[-1] = replace(self.stages[-1], gap=certificate.gap)
        seconds = self._get_solver_seconds()
        if self.options.trace:
            self.trace.append(Bounds(seconds, max(certificate.lower, 0), certificate.upper))
        timings = report.timings | {"solve": seconds - sum(report.timings.values()), "certify": self.certify_seconds}
        report = report._replace(timings=timings, stages=tuple(self.stages), trace=tuple(self.trace))
        result = create_problem_result(problem, certificate, report)
        return replace(result, kernel_matrix=self.matrix)

    def _create_failure(self, status: Stop) -> NotCertifiedError:
        result = self.best
        if result is None:
            certificate = create_trivial_certificate(self.problem, self.matrix.features, even_alpha(self.problem))
            choice = self.options.backend
            report = SolverReport(choice.backend, choice.reason, status, None, self.problem.shape, {}, ())
            result = self._create_result(self.problem, certificate, report)
        summary = f"Backend {result.backend!r} reached a gap of {result.gap:.1e}, not tol={self.options.tol:g}."
        if status is Stop.OUT_OF_TIME:
            return NotCertifiedError(f"{summary} The time limit was reached. Increase `time_limit`.", result, status)
        fix = "increase `nu`" if self.C is None else "decrease `C`"
        return NotCertifiedError(
            f"{summary} The kernel matrix is ill-conditioned. Scale the columns, or {fix}.", result
        )

    def _create_zero_margin_error(self) -> ZeroMarginError:
        problem = self.problem
        C = RANGE_C / (self.matrix.estimate_variance() or 1.0) * len(problem.y) / problem.total_weight
        options = replace(self.options, tol=0.1, target_tol=0.1)
        try:
            low = float(KernelSolve(problem, C, options, self.settings, self.solve_linear).run().nu)
        except NotCertifiedError:
            low = problem.nu_max
        message = f"With this kernel, nu={problem.nu} leaves no margin above rounding error."
        has_range = (0 if problem.nu == "hard" else problem.nu) < low < problem.nu_max
        fix = f"Use {format_nu_range(low, problem.nu_max)}" if has_range else "Increase `gamma`"
        return ZeroMarginError(f'{message} {fix}, or use nu="auto".', low, problem.nu_max)
