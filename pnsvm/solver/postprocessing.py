"""From a solver's solution to a `Result`, or to the reason why it is not certified."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.core.certificate import Certificate, certify, compute_rounding_error
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Stage, Stop
from pnsvm.core.validation import Nu
from pnsvm.methods.interior_point.newton_system import MAX_ORDER
from pnsvm.solver.result import Result
from pnsvm.solver.tracing import Bounds

TIMING_PHASES = ("build", "handover", "solve", "certify", "range")
SUPPORT_THRESHOLD = 1e-3  # of a typical α; an interior-point method leaves less than this on the other rows
ZEROING_THRESHOLDS: tuple[float, ...] = (
    1e-1,
    1e-2,
    1e-3,
    1e-4,
    1e-5,
)  # times √tol, which bounds an unused weight's relative effect
MAX_ZEROING_GAP = 100  # times √tol; a larger gap is not caused by zeroing weights
ROUNDING_LIMIT_FRACTION = 0.1  # of tol; a larger rounding error is reported as the cause of a missed gap


class SolverReport(NamedTuple):
    """The fields of a `Result` that describe how it was computed."""

    backend: str
    reason: str
    status: str
    iterations: int | None
    solved_shape: tuple[int, int]
    timings: dict[str, float]
    stages: tuple[Stage, ...]
    trace: tuple[Bounds, ...] = ()


def certify_sparsest(problem: Problem, solution: PrimalDualPair, tol: float) -> Certificate:
    """Certify a solution, with as many exact zeros as `tol` allows: at p = ∞, and where a sign constraint binds."""
    w = solution.w
    may_be_zero: bool | Mask = problem.p == math.inf
    thresholds = ZEROING_THRESHOLDS
    if problem.constraints is not None and problem.p < math.inf:
        has_bound = (problem.constraints.lower == 0) | (problem.constraints.upper == 0)
        may_be_zero = has_bound & (problem.point(solution.alpha, solution.multipliers) == 0)
        thresholds = (1 / math.sqrt(tol), *thresholds) if problem.p > 1 else thresholds
    if np.any(may_be_zero):
        effects = np.abs(w) * problem.column_scale
        previous_count = 0
        for threshold in thresholds:
            is_unused = (effects < threshold * math.sqrt(tol) * effects.max()) & (w != 0) & may_be_zero
            count = int(np.count_nonzero(is_unused))
            if count and count != previous_count:
                certificate = certify(problem, solution.alpha, np.where(is_unused, 0.0, w), tol, solution.multipliers)
                if certificate.gap <= tol:
                    return certificate
                if certificate.gap > MAX_ZEROING_GAP * math.sqrt(tol):
                    break
            previous_count = count
    return certify(problem, solution.alpha, w, tol, solution.multipliers)


def create_problem_result(problem: Problem, certificate: Certificate, report: SolverReport) -> Result:
    return create_result(problem, certificate, problem.nu, problem.weights, problem.total_weight, report)


def create_result(
    base: Problem, certificate: Certificate, nu: Nu, weights: Floats | None, total_weight: float, report: SolverReport
) -> Result:
    """Return the result of a problem that has the p and the center of `base`."""
    positive_threshold = float(certificate.thresholds[0])
    negative_threshold = float(certificate.thresholds[-1])
    intercept = (negative_threshold - positive_threshold) / 2
    if base.centre is not None:
        intercept -= float(base.centre @ certificate.w)
    typical_alpha: float | Floats = certificate.alpha.max()
    if weights is not None and nu != "hard":
        typical_alpha = np.minimum(weights / (nu * total_weight), typical_alpha)
    # With a kernel, prediction needs every row that has a coefficient.
    support = (certificate.w if base.kernel else certificate.alpha > SUPPORT_THRESHOLD * typical_alpha).nonzero()[0]
    return Result(
        w=certificate.w,
        intercept=intercept,
        beta=(positive_threshold + negative_threshold) / 2,
        alpha=certificate.alpha,
        v=certificate.v,
        support=support,
        margin=certificate.lower,
        upper_bound=certificate.upper,
        gap=certificate.gap,
        p=base.p,
        nu=nu,
        backend=report.backend,
        reason=report.reason,
        solver_status=report.status,
        iterations=report.iterations,
        solved_shape=report.solved_shape,
        timings=dict.fromkeys(TIMING_PHASES, 0.0) | report.timings,
        total_weight=total_weight,
        stages=report.stages,
        trace=report.trace,
        multipliers=certificate.multipliers,
    )


def format_gap_error(problem: Problem, result: Result, tol: float, status: Stop) -> str:
    bounds = f"the margin lies in [{max(result.margin, 0):.6g}, {result.upper_bound:.6g}]"
    summary = f"Backend {result.backend!r} reached a gap of {result.gap:.1e}, not tol={tol:g}: {bounds}."
    if status is Stop.OUT_OF_TIME:
        return f"{summary} The time limit was reached. Increase time_limit or tol."
    if status is Stop.TOO_LARGE:
        return f"{summary} The working set exceeds the largest order of a factorization, {MAX_ORDER}. Increase tol."
    rounding_error = norm(compute_rounding_error(problem, result.alpha), problem.p)
    if rounding_error > ROUNDING_LIMIT_FRACTION * tol * result.upper_bound:
        column = int(problem.column_scale.argmax())
        return (
            f"{summary} The float64 rounding error of the largest column (index {column}, scale "
            f"{problem.column_scale[column]:.1e}) hides so small a margin. Scale the columns, or increase nu or tol."
        )
    solver_status = f" with the status {str(result.solver_status)!r}" if result.solver_status else ""
    return f"{summary} The solver stopped{solver_status}. Try another backend, scale the columns, or increase tol."
