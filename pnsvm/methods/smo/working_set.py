"""A working set of variables, with the rows of its Gram matrix that SMO has needed so far."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.kernels.features import Checkpoint
from pnsvm.methods.compiled.smo import Variables, Workspace, run_smo
from pnsvm.methods.smo.program import KernelProgram, Optimality

MIN_NEW_ROWS = 96  # fewer would use BLAS inefficiently
NEW_ROW_FRACTION = 0.4  # of the rows that exist: more would compute rows that later steps make unnecessary
TIE_TOL = 0.01  # of the worst violation: a variable this near its threshold may be the only partner for a violator
PARTIAL_GAP_FRACTION = 0.1  # while violators lack rows, SMO reduces the gap only to this fraction
MIN_GAP_FRACTION = 1e-3  # per call, since the workspace's rounding error is relative to the initial violations
MAX_CALL_ITERATIONS = 20_000  # the caller then checks its own limit
MAX_CALL_OPERATIONS = 200_000_000  # iterations times variables: about 0.2 s between checks for Ctrl-C


class WorkingSet:
    """`program` has the variables `indices` of a larger one. The Gram matrix is stored in `buffer`."""

    def __init__(self, program: KernelProgram, indices: Indices, buffer: Floats) -> None:
        self.program = program
        self.indices = indices
        size = len(program)
        diagonal = program.features.diagonal * (1 if program.signs is None else program.signs**2)
        self.kernel_unit = float(diagonal.mean()) or 1.0
        rows = buffer[: size * size].reshape(size, size)
        vectors = np.empty((5, size), buffer.dtype)
        self.work = Workspace(rows, np.full(size, -1), (diagonal / self.kernel_unit).astype(buffer.dtype), *vectors)
        self.row_count = 0

    def improve(self, z: Floats, gradient: Floats, optimality: Optimality, target_gap: float, check: Checkpoint) -> int:
        """Compute the rows of the worst violators, and run SMO. Update `z` and `gradient`; return the iterations."""
        program = self.program
        excess = gradient - optimality.thresholds
        slacks = program.compute_slacks(z, excess)
        unit = -float(slacks.values.min()) or 1.0
        is_missing = (self.work.slots < 0) & (slacks.values <= TIE_TOL * unit)
        new_count = max(MIN_NEW_ROWS, int(NEW_ROW_FRACTION * self.row_count))
        missing = program.select_by_side(slacks, is_missing, new_count)
        self.add_rows(missing, check)
        gap_fraction = PARTIAL_GAP_FRACTION if len(missing) < np.count_nonzero(is_missing) else MIN_GAP_FRACTION

        self.work.gradient[:] = excess / unit
        initial_gradient = self.work.gradient.copy()
        variables = Variables(z, program.lower, program.upper, program.group_starts)
        scaled_target = max(target_gap, gap_fraction * optimality.gap) / unit
        max_iterations = min(MAX_CALL_OPERATIONS // len(z), MAX_CALL_ITERATIONS)
        iteration_count = run_smo(variables, self.work, unit / self.kernel_unit, scaled_target, max_iterations)
        gradient += unit * np.subtract(self.work.gradient, initial_gradient, dtype=np.float64)
        return iteration_count

    def add_rows(self, variables: Indices, check: Checkpoint) -> Floats:
        """Compute and return these variables' rows of the Gram matrix, divided by `kernel_unit`."""
        features = self.program.features
        signs = self.program.signs
        block = self.work.rows[self.row_count : self.row_count + len(variables)]
        step = max(features.get_tile_shape(len(features))[0], 1)
        for rows, left in features.select(variables).split_rows(step):
            check()
            left.compute_products(features, block[rows])
        if signs is not None or self.kernel_unit != 1:
            block *= (1.0 if signs is None else np.outer(signs[variables], signs)) / self.kernel_unit
        self.work.slots[variables] = np.arange(self.row_count, self.row_count + len(variables))
        self.row_count += len(variables)
        return block
