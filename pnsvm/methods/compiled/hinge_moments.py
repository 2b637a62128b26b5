"""The moments of the rows that violate their margin, updated for the rows that have changed sides."""

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.jit import entry
from pnsvm.methods.compiled.moments import Candidates, Moments, create_moments, update_moments
from pnsvm.methods.compiled.rows import Rows, create_batch_rows, dot_row, select_problem_rows


class HingeMoments:
    def __init__(self, batch: ProblemBatch, weights: Floats) -> None:
        row_count, column_count = batch.shape
        self.rows = create_batch_rows(batch)
        self.all_candidates = Candidates(np.arange(row_count, dtype=np.uint32), np.array(batch.y), weights, row_count)
        moments = create_moments(row_count, column_count + 2)
        matrices = np.zeros((len(batch), *moments.matrix.shape))
        self.all_moments = moments._replace(matrix=matrices, is_included=np.zeros((len(batch), row_count), bool))

    def compute(self, u: Floats, is_needed: Mask) -> Floats:
        """Return each problem's matrix at its u = (w, 1, b). One that is not needed keeps its last value."""
        _update_batch(self.rows, self.all_candidates, self.all_moments, u, is_needed)
        return self.all_moments.matrix[:, : u.shape[1], : u.shape[1]]


@entry(fastmath=True)
def _update_batch(all_rows: Rows, all_candidates: Candidates, all_moments: Moments, u: Floats, is_needed: Mask) -> None:
    indices, signs, weights, row_count = all_candidates
    matrices, is_included, is_selected, positions, blocks = all_moments
    for index in range(len(u)):
        if not is_needed[index]:
            continue
        rows = select_problem_rows(all_rows, index)
        candidates = Candidates(indices, signs[index], weights[index], row_count)
        unknowns = u[index]
        for row in indices:
            score = candidates.signs[row] * (dot_row(rows, row, unknowns) + unknowns[len(unknowns) - 1])
            is_selected[row] = (score < 1) & (candidates.weights[row] > 0)
        matrix = matrices[index]
        moments = Moments(matrix, is_included[index], is_selected, positions, blocks)
        update_moments(rows, candidates, moments, row_count, len(unknowns))
        for i in range(len(matrix)):
            for j in range(i):
                matrix[i, j] = matrix[j, i]
