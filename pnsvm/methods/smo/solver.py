"""The outer iteration: a start from a sample, working sets near the thresholds, and gradient updates outside them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pnsvm.core.arrays import Floats, select_smallest
from pnsvm.core.batch import MIN_C_SVM_NORM
from pnsvm.core.certificate import EPSILON
from pnsvm.core.solution import SolverOptions, Stop
from pnsvm.errors import OutOfTime
from pnsvm.methods.compiled.smo import MAX_VARIABLES
from pnsvm.methods.smo.program import KernelProgram, Optimality
from pnsvm.methods.smo.working_set import WorkingSet

NAME = "SMO"
MIN_SINGLE_TOL = 1e-5  # below this gap, kernel values are stored as float64
MAX_SINGLE_MAGNITUDE = 30  # and also if rows are further from the center, in units of the kernel's width
MAX_SINGLE_DIAGONAL = 1e20
MIN_CACHED_VARIABLES = 64  # whatever the cache size is

MIN_SAMPLED_VARIABLES = 2_500  # a smaller program starts from the mean of PROBE_COUNT variables per group
PROBE_COUNT = 16
SAMPLE_STRIDE = 6
SAMPLE_TOL = 0.1  # the sampling error exceeds this

SET_SIZE_FACTOR = 1.6  # times the count of free variables and violators
SET_SIZE_OFFSET = 256
MAX_SET_FRACTION = 0.6  # a working set with more of the variables takes all of them
MIN_SHRINKING_FACTOR = 2  # a working set is kept unless it is this many times too large
MIN_CACHED_DIMENSION = 50  # from here on, computing a kernel value again costs more than SMO on all variables
ROUND_GAP_FRACTION = 0.03  # a round ends when its working set has this fraction of the last gap of all variables
SET_TOL_FRACTION = 0.8  # or this fraction of tol
MAX_STALLED_ROUNDS = 30
MIN_REFINEMENT_FACTOR = 0.5  # a failed check must be followed by one with this fraction of its gap

# It returns the certified gap, and each variable's exact product with w.
type SolutionCheck = Callable[[Floats, Stop], tuple[float, Floats]]


class SmoSolver:
    """`z` is feasible once there is a `gradient`, which accumulates rounding error until a check resets it."""

    def __init__(self, program: KernelProgram, options: SolverOptions, cache_bytes: int) -> None:
        self.exact_program = program
        self.options = options
        self.cache_bytes = cache_bytes
        self.iteration_count = 0
        self.report_gap: Callable[[float], None] | None = None
        self.z = np.zeros(len(program))
        self.gradient: Floats | None = None
        self.thresholds: Floats | float = 0.0
        features = program.features
        max_diagonal = features.diagonal.max()
        spread = features.magnitudes.max() ** 2 / (max_diagonal or 1.0)
        is_benign = spread < MAX_SINGLE_MAGNITUDE**2 and 1 / MAX_SINGLE_DIAGONAL < max_diagonal < MAX_SINGLE_DIAGONAL
        self.set_precision(np.float32 if options.tol >= MIN_SINGLE_TOL and is_benign else np.float64)

    def set_precision(self, dtype: type) -> None:
        self.dtype = dtype
        self.program = replace(self.exact_program, features=self.exact_program.features.select(slice(None), dtype))
        cached_count = max(math.isqrt(self.cache_bytes // np.dtype(dtype).itemsize), MIN_CACHED_VARIABLES)
        self.max_set_size = min(cached_count, MAX_VARIABLES, len(self.program))
        self.buffer: Floats = np.empty(self.max_set_size**2, dtype)  # only the pages that are written take memory
        self.working_set: WorkingSet | None = None

    def set_start(self, z: Floats) -> None:
        """Start from a feasible `z`."""
        self.z = z
        self.gradient = self._compute_gradient()

    def run_until_certified(self, check_solution: SolutionCheck, certified_tol: float, max_iterations: float) -> None:
        """Alternate between iterating and `check_solution`, whose exact products remove the accumulated error."""
        tol = self.options.tol
        previous_gap = math.inf
        while True:
            status = self.run(tol, max_iterations)
            gap, products = check_solution(self.z, status)
            self.gradient = self.program.apply_signs(products) + self.program.linear
            if gap <= certified_tol or self.iteration_count > max_iterations:
                return
            if status is Stop.STALLED or gap > MIN_REFINEMENT_FACTOR * previous_gap:
                if self.dtype is np.float64:
                    return
                self.set_precision(np.float64)
            previous_gap = gap
            tol *= MIN_REFINEMENT_FACTOR

    def run(self, tol: float, max_iterations: float) -> Stop:
        """Iterate until the estimated gap, relative to ‖w‖², is at most `tol`. Raises OutOfTime."""
        if self.gradient is None:
            self.gradient = self._initialize()
        gradient = self.gradient
        best_gap = math.inf
        stalled_count = 0
        while True:
            optimality = self.program.check_optimality(self.z, gradient, self.thresholds)
            self.thresholds = optimality.thresholds
            scale = self._compute_scale(gradient)
            if self.report_gap is not None:
                self.report_gap(optimality.gap / scale)
            if optimality.gap <= tol * scale:
                return Stop.SOLVED
            stalled_count = 0 if optimality.gap < best_gap else stalled_count + 1
            best_gap = min(optimality.gap, best_gap)
            if stalled_count > MAX_STALLED_ROUNDS or self.iteration_count > max_iterations:
                return Stop.STALLED
            self._run_round(gradient, optimality, tol, scale, max_iterations)

    def _check_time(self) -> None:
        if not self.options.seconds_left:
            raise OutOfTime

    def _compute_scale(self, gradient: Floats) -> float:
        """Return ‖w‖², plus a term that keeps it positive at w = 0."""
        linear = self.program.linear
        norm_square = max(float(self.z @ (gradient - linear)), EPSILON**2)
        return norm_square + MIN_C_SVM_NORM * float(np.abs(self.z) @ np.abs(linear))

    def _initialize(self) -> Floats:
        """Start at the vertex that is best for a sample's solution, and return its gradient."""
        program = self.program
        if len(program) >= MIN_SAMPLED_VARIABLES:
            solver = SmoSolver(_sample_program(program, SAMPLE_STRIDE), self.options, self.cache_bytes)
            solver.run(SAMPLE_TOL, len(program))
            self.iteration_count += solver.iteration_count
            estimate = program.multiply(solver.program, solver.z, self._check_time)
            self.z = program.minimize_linear(program.linear + estimate)
        elif program.group_sums.any():
            probe = np.zeros(len(program))
            for group, group_sum in zip(program.groups, program.group_sums, strict=True):
                members = probe[group][:: (group.stop - group.start) // PROBE_COUNT + 1]
                members[:] = group_sum / len(members)
            self.z = program.minimize_linear(program.linear + program.multiply(program, probe, self._check_time))
        if self._prefers_all_variables():
            self.working_set = working_set = WorkingSet(program, np.arange(len(program)), self.buffer)
            support = np.flatnonzero(self.z)
            rows = working_set.add_rows(support, self._check_time)
            return program.linear + (working_set.kernel_unit * self.z[support]).astype(self.dtype) @ rows
        return self._compute_gradient()

    def _compute_gradient(self) -> Floats:
        program = self.program
        products = program.features.multiply_gram(program.apply_signs(self.z), self._check_time)
        return program.linear + program.apply_signs(products)

    def _prefers_all_variables(self) -> bool:
        size = len(self.program)
        is_costly = self.program.features.dimension >= MIN_CACHED_DIMENSION
        return size == self.max_set_size and (is_costly or size < MIN_SAMPLED_VARIABLES)

    def _run_round(
        self, gradient: Floats, optimality: Optimality, tol: float, scale: float, max_iterations: float
    ) -> None:
        working_set = self._select_working_set(gradient - optimality.thresholds)
        indices = working_set.indices
        is_complete = len(indices) == len(gradient)
        target_gap = SET_TOL_FRACTION * tol * scale
        if is_complete:
            self._check_time()
            self.iteration_count += working_set.improve(self.z, gradient, optimality, target_gap, self._check_time)
            return
        z = self.z[indices]
        set_gradient = gradient[indices]
        target_gap = max(target_gap, ROUND_GAP_FRACTION * optimality.gap)
        optimality = Optimality(optimality.gap, optimality.thresholds[indices])
        while self.iteration_count <= max_iterations:
            self._check_time()
            row_count = working_set.row_count
            iteration_count = working_set.improve(z, set_gradient, optimality, target_gap, self._check_time)
            self.iteration_count += iteration_count
            previous_gap = optimality.gap
            optimality = working_set.program.check_optimality(z, set_gradient, optimality.thresholds)
            if optimality.gap <= target_gap or (optimality.gap >= previous_gap and row_count == working_set.row_count):
                break
        outside = np.delete(np.arange(len(gradient)), indices)
        gradient[outside] += self.program.select(outside).multiply(
            working_set.program, z - self.z[indices], self._check_time
        )
        gradient[indices] = set_gradient
        self.z[indices] = z

    def _select_working_set(self, excess: Floats) -> WorkingSet:
        """Return the free variables, the violators, and those nearest to violating; or the last set, if it has them."""
        program = self.program
        previous = self.working_set
        if self._prefers_all_variables():
            self.working_set = previous or WorkingSet(program, np.arange(len(program)), self.buffer)
            return self.working_set
        slacks = program.compute_slacks(self.z, excess)
        is_needed = slacks.values <= 0
        needed_count = int(np.count_nonzero(is_needed))
        size = int(SET_SIZE_FACTOR * needed_count) + SET_SIZE_OFFSET
        if (
            previous is not None
            and len(previous.indices) < MIN_SHRINKING_FACTOR * size
            and np.count_nonzero(is_needed[previous.indices]) == needed_count
        ):
            return previous
        size = min(len(program) if size > MAX_SET_FRACTION * len(program) else size, self.max_set_size)
        indices = np.sort(
            program.select_by_side(slacks, np.ones(len(excess), bool), size)
            if size < needed_count
            else select_smallest(slacks.values, size)
        )
        self.working_set = WorkingSet(program.select(indices), indices, self.buffer)
        return self.working_set


def _sample_program(program: KernelProgram, stride: int) -> KernelProgram:
    """Return the program on a fraction of the variables, with bounds that keep each group's totals."""
    generator = np.random.default_rng(0)
    indices = np.concatenate(
        [group.start + np.sort(generator.permutation(group.stop - group.start)[::stride]) for group in program.groups]
    )
    sample = program.select(indices)
    for bounds, sample_bounds in ((program.lower, sample.lower), (program.upper, sample.upper)):
        for group, sample_group in zip(program.groups, sample.groups, strict=True):
            sample_bounds[sample_group] *= bounds[group].sum() / (sample_bounds[sample_group].sum() or np.inf)
    return sample
