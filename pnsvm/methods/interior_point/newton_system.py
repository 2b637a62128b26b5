"""The Newton system of the interior-point method, reduced to the smaller of its two Schur complements.

    dα / D + F dw - E dβ = g,      F' dα - h dw = r,      E' dα = e

F holds the signed rows and E is the group indicator matrix. With A = [F, -E], u = (w, β) and h padded with
zeros, this is  dα / D + A du = g,  A' dα - h du = (r, -e).  Both forms multiply by A and A', and `factor`
returns the function from (g, (r, -e)) to (dα, du). A g of None is zero. Linear constraints are further rows of F,
in no group.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Mask, append, get_namespace, to_device
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem
from pnsvm.methods.interior_point.disjoint_columns import SchurNormalEquations, find_disjoint_columns
from pnsvm.methods.linear_algebra import DENSE_ROW_THRESHOLD, NormalEquations

Solve = Callable[[Floats | None, Floats], tuple[Floats, Floats]]

MAX_ORDER = 6_000  # the largest matrix that is factored: it takes 290 MB, and seconds per iteration
MAX_SPARSE_ROWS_PER_COLUMN = 1.2  # the row-space form is used up to this ratio: it passes dense columns to BLAS


class ColumnSpaceSystem:
    """Eliminates dα, which leaves a matrix of order column_count + group_count, and then any disjoint columns."""

    def __init__(
        self, array: Array, y: Floats, indicators: Floats, use_qr: bool, is_disjoint: Mask | None = None
    ) -> None:
        bordered = _create_bordered_matrix(array, y, indicators)
        self.padding = np.zeros(indicators.shape[1])
        self.equations: NormalEquations | SchurNormalEquations
        if is_disjoint is None:
            self.equations = NormalEquations(bordered, use_qr)
        else:
            self.equations = SchurNormalEquations(bordered, np.pad(is_disjoint, (0, len(self.padding))))
        self.matvec: Callable[[Floats], Floats]
        self.rmatvec: Callable[[Floats], Floats]
        if isinstance(bordered, np.ndarray):  # on small problems, a wrapper would cost more than the product
            self.matvec = bordered.dot
            self.rmatvec = bordered.T.dot
        else:
            matrix = InMemoryMatrix(bordered)
            self.matvec = matrix.matvec
            self.rmatvec = matrix.rmatvec

    def factor(self, D: Floats, h: Floats) -> Solve:
        factor = self.equations.factor(D, np.concatenate([h, self.padding]))

        def solve(g: Floats | None, r: Floats) -> tuple[Floats, Floats]:
            du = factor.solve(-r if g is None else self.rmatvec(D * g) - r)
            return D * ((0.0 if g is None else g) - self.matvec(du)), du

        return solve


class RowSpaceSystem:
    """Eliminates dw, which leaves a matrix of order row_count, and then dβ. Label signs are applied to the vectors."""

    def __init__(self, array: Array, y: Floats, indicators: Floats, use_qr: bool) -> None:
        self.y = y
        self.column_count = array.shape[1]
        self.indicators = indicators
        self.rows = InMemoryMatrix(array)
        self.equations = NormalEquations(array.T, use_qr)

    def matvec(self, u: Floats) -> Floats:
        return self.y * self.rows.matvec(u[: self.column_count]) - self.indicators @ u[self.column_count :]

    def rmatvec(self, alpha: Floats) -> Floats:
        return np.concatenate([self.rows.rmatvec(self.y * alpha), -alpha @ self.indicators])

    def factor(self, D: Floats, h: Floats) -> Solve:
        y = self.y
        inverse_h = 1 / h
        factor = self.equations.factor(inverse_h, 1 / D)
        dalpha_dbeta = factor.solve(self.indicators * y[:, None]) * y[:, None]
        inverse_schur_complement = np.linalg.inv(self.indicators.T @ dalpha_dbeta)

        def solve(g: Floats | None, r: Floats) -> tuple[Floats, Floats]:
            r, minus_e = r[: self.column_count], r[self.column_count :]
            dalpha_at_fixed_beta = y * factor.solve((0.0 if g is None else y * g) + self.rows.matvec(r * inverse_h))
            dbeta = inverse_schur_complement @ (-minus_e - dalpha_at_fixed_beta @ self.indicators)
            dalpha = dalpha_at_fixed_beta + dalpha_dbeta @ dbeta
            dw = (self.rows.rmatvec(y * dalpha) - r) * inverse_h
            return dalpha, np.concatenate([dw, dbeta])

        return solve


NewtonSystem = ColumnSpaceSystem | RowSpaceSystem


def is_too_large(problem: Problem) -> bool:
    return min(problem.shape) > MAX_ORDER and find_disjoint_columns(problem) is None


def create_newton_system(problem: Problem, use_qr: bool) -> NewtonSystem:
    row_count, column_count = problem.shape
    array = problem.matrix.load()
    y = problem.y
    indicators = _create_group_indicators(problem)
    if not use_qr or column_count > MAX_ORDER:
        is_disjoint = find_disjoint_columns(problem)
        if is_disjoint is not None:
            return ColumnSpaceSystem(array, y, indicators, use_qr, is_disjoint)
    if sp.issparse(array) and array.nnz > DENSE_ROW_THRESHOLD * row_count * column_count:
        array = array.toarray()
    use_row_space = row_count <= (MAX_SPARSE_ROWS_PER_COLUMN if sp.issparse(array) else 1) * column_count
    system_class = RowSpaceSystem if use_row_space else ColumnSpaceSystem
    constraints = problem.constraints
    if constraints is None or not constraints.row_count:
        return system_class(array, y, indicators, use_qr)
    count = constraints.row_count
    array = append(array, constraints.matrix)
    return system_class(array, np.append(y, np.ones(count)), np.pad(indicators, [(0, count), (0, 0)]), use_qr)


def _create_group_indicators(problem: Problem) -> Floats:
    """Return the group indicator matrix E."""
    indicators = np.zeros((problem.shape[0], len(problem.groups)))
    for group_index, group in enumerate(problem.groups):
        indicators[group, group_index] = 1
    return indicators


def _create_bordered_matrix(array: Array, y: Floats, indicators: Floats) -> Array:
    """Return A = [F, -E], in the storage format of `array`."""
    if sp.issparse(array):
        return sp.hstack([array * y[:, None], sp.csr_array(-indicators)], format="csr")
    if not isinstance(array, np.ndarray):
        signed = array * to_device(array, y[:, None].copy())
        return get_namespace(array).concat([signed, to_device(array, -indicators)], axis=1)
    row_count, column_count = array.shape
    bordered = np.empty((row_count, column_count + indicators.shape[1]), order="F")
    np.multiply(array.T, y, out=bordered.T[:column_count])
    bordered[:, column_count:] = -indicators
    return bordered
