"""The dual of a ν-SVM or a C-SVM, as a `KernelProgram`."""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.kernels.features import Features
from pnsvm.core.problem import Problem
from pnsvm.methods.smo.program import KernelProgram


class ClassificationProgram:
    """Variable k belongs to the row `rows[k]`, whose α is `alpha_signs[k]` times it. Rows of weight zero have none."""

    def __init__(self, problem: Problem, features: Features, C: float | None) -> None:
        self.row_count = len(problem.y)
        upper_bounds = problem.caps
        if C is not None:
            upper_bounds = np.full(self.row_count, C) if problem.weights is None else C * problem.weights
        groups = [group[upper_bounds[group] > 0] for group in problem.groups]
        self.rows = rows = np.concatenate(groups)
        y = problem.y[rows]
        # With an intercept, z is y α. Without one, no constraint has y, so z is α and the features get the sign.
        self.alpha_signs = y if problem.fit_intercept else np.ones(len(rows))
        signs = None if problem.fit_intercept or (y > 0).all() else y
        ends = self.alpha_signs * upper_bounds[rows]
        lower = np.minimum(ends, 0)
        upper = np.maximum(ends, 0)
        if C is None:
            group_starts = np.cumsum([0, *map(len, groups)])
            group_sums = problem.mass * np.array([1.0, -1.0])[: len(groups)]
            linear = np.zeros(len(rows))
        else:
            linear = -self.alpha_signs
            if not problem.fit_intercept:  # a last variable, without features or cost, takes up the sum
                self.rows = np.append(rows, rows[0])
                self.alpha_signs = np.append(self.alpha_signs, 0)
                signs = np.append(y, 0)
                linear = np.append(linear, 0)
                lower = np.append(lower, -2 * upper.sum())
                upper = np.append(upper, upper.sum())
            group_starts = np.array([0, len(linear)])
            group_sums = np.zeros(1)
        if not np.array_equal(self.rows, np.arange(self.row_count)):
            features = features.select(self.rows)
        self.program = KernelProgram(features, signs, linear, lower, upper, group_starts, group_sums)

    def to_alpha(self, z: Floats) -> Floats:
        return np.bincount(self.rows, self.alpha_signs * z, self.row_count).astype(np.float64)

    def to_variables(self, alpha: Floats) -> Floats:
        """Return the z of a ν-SVM's feasible α."""
        return alpha[self.rows] * self.alpha_signs
