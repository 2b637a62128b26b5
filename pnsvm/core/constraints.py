"""Constraints on w that do not depend on its scale: signs, and homogeneous linear equalities and inequalities.

They make the feasible w a cone. In the dual, each linear row adds a multiplier times that row to v, and each sign
constraint makes one entry of v count on one side only.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices, Mask, replace_values, scale_columns
from pnsvm.errors import InputError

FEASIBILITY_TOL = 1e-12  # of Σ |a_i w_i|: the violation of a linear row that counts as rounding error
CANCELLATION_TOL = 1e-10  # a weight that a projection reduces by this factor is zero
RANK_TOL = 1e-14  # a normalized row that is this close to the span of others depends on them
MAX_PROJECTIONS = 12  # each one adds the rows that the last one violated
MAX_DENSE_ENTRIES = 50_000  # up to here, dense products cost less than SciPy's call overhead
MAX_LINEAR_ROWS = 5_000  # a projection factors the violated rows
MAX_LINEAR_ENTRIES = 50_000_000  # as a dense block of the columns that they use


@dataclass(frozen=True, eq=False)
class Constraints:
    """The cone ``lower <= w <= upper`` and ``matrix @ w >= 0``, which `Problem.constraints` holds.

    Attributes
    ----------
    lower, upper : ndarray of shape (columns,)
        Each entry is zero or infinite.
    matrix : scipy.sparse.csr_array of shape (linear rows, columns)
        The rows with more than one entry, each times a nonzero factor. It may have no rows.
    is_equality : ndarray of bool, of shape (linear rows,)
        Marks the rows whose product with w must be zero.
    """

    lower: Floats
    upper: Floats
    matrix: Array
    is_equality: Mask

    @property
    def row_count(self) -> int:
        """The number of linear rows, which is that of the multipliers."""
        return len(self.is_equality)

    @cached_property
    def _rows(self) -> Array:
        """`matrix`, in the format with the faster products."""
        return self.matrix.toarray() if math.prod(self.matrix.shape) <= MAX_DENSE_ENTRIES else self.matrix

    @cached_property
    def _magnitudes(self) -> Array:
        return abs(self._rows)


def create_sign_constraints(signs: Floats) -> Constraints:
    """Return w_i ≥ 0 where `signs` is positive, and w_i ≤ 0 where it is negative."""
    lower = np.where(signs > 0, 0.0, -np.inf)
    upper = np.where(signs < 0, 0.0, np.inf)
    return Constraints(lower, upper, sp.csr_array((0, len(signs))), np.zeros(0, bool))


def create_linear_constraints(matrix: Array, has_lower: Mask, has_upper: Mask) -> Constraints:
    """Return a'w ≥ 0 for the rows with `has_lower`, and a'w ≤ 0 for those with `has_upper`.

    A row with one entry becomes a sign constraint, which holds exactly.
    """
    entry_counts = (matrix != 0).sum(axis=1) * (has_lower | has_upper)
    matrix = matrix * np.where(has_lower, 1.0, -1.0)[:, None]
    matrix = sp.csr_array(matrix) if sp.issparse(matrix) else matrix
    is_equality = has_lower & has_upper
    single_rows = np.flatnonzero(entry_counts == 1)
    rows, columns = matrix[single_rows].nonzero()
    is_positive = matrix.sum(axis=1)[single_rows[rows]] > 0
    lower = np.full(matrix.shape[1], -np.inf)
    upper = np.full(matrix.shape[1], np.inf)
    lower[columns[is_positive | is_equality[single_rows[rows]]]] = 0
    upper[columns[~is_positive | is_equality[single_rows[rows]]]] = 0
    return Constraints(lower, upper, sp.csr_array(matrix[entry_counts > 1]), is_equality[entry_counts > 1])


def intersect_constraints(parts: Sequence[Constraints | None]) -> Constraints | None:
    """Return the constraints of all parts together, or None if they restrict nothing."""
    given = [part for part in parts if part is not None]
    if not any(part.row_count or (part.lower == 0).any() or (part.upper == 0).any() for part in given):
        return None
    if len(given) == 1:
        return given[0]
    return Constraints(
        np.array([part.lower for part in given]).max(axis=0),
        np.array([part.upper for part in given]).min(axis=0),
        sp.vstack([part.matrix for part in given], format="csr"),
        np.concatenate([part.is_equality for part in given]),
    )


def parse_constraints(constraints: Any, column_count: int) -> Constraints | None:
    """Convert SciPy's `Bounds` and `LinearConstraint`, or a list of them."""
    if constraints is None:
        return None
    items = constraints if isinstance(constraints, list | tuple) else [constraints]
    parsed = intersect_constraints([_parse_constraint(item, column_count) for item in items])
    if parsed is not None and parsed.row_count:
        entry_count = parsed.row_count * len(np.unique(parsed.matrix.indices))
        if parsed.row_count > MAX_LINEAR_ROWS or entry_count > MAX_LINEAR_ENTRIES:
            raise InputError(
                f"constraints has {parsed.row_count:,} linear rows. The limits are {MAX_LINEAR_ROWS:,} rows, and "
                f"{MAX_LINEAR_ENTRIES:,} for the rows times the columns that they use. Remove redundant rows."
            )
    return parsed


def _parse_constraint(item: Any, column_count: int) -> Constraints:
    if isinstance(item, Constraints) and len(item.lower) == column_count:
        return item
    from scipy.optimize import Bounds, LinearConstraint  # slow to import

    if isinstance(item, Bounds):
        has_lower, has_upper = _parse_limits(item, column_count)
        unconstrained = create_sign_constraints(np.zeros(column_count))
        return replace(unconstrained, lower=np.where(has_lower, 0, -np.inf), upper=np.where(has_upper, 0, np.inf))
    if not isinstance(item, LinearConstraint):
        raise InputError(
            f"constraints must be scipy.optimize.Bounds or LinearConstraint objects, not {type(item).__name__}."
        )
    matrix = sp.csr_array(item.A) if sp.issparse(item.A) else np.asarray(item.A)
    if matrix.shape[1] != column_count:
        raise InputError(f"A LinearConstraint has {matrix.shape[1]} columns, but X has {column_count}.")
    if not np.isfinite(matrix.sum()):
        raise InputError("A LinearConstraint contains NaN or infinity in its matrix. Correct those entries.")
    return create_linear_constraints(matrix, *_parse_limits(item, matrix.shape[0]))


def _parse_limits(item: Any, length: int) -> tuple[Mask, Mask]:
    name = type(item).__name__
    masks = []
    for side, limits, absent in (("lower", item.lb, -math.inf), ("upper", item.ub, math.inf)):
        if np.shape(limits) not in ((), (1,), (length,)):
            raise InputError(f"The {side} limits of {name} have shape {np.shape(limits)}. Give one, or {length}.")
        limits = np.broadcast_to(limits, length)
        if len(invalid := limits[(limits != 0) & (limits != absent)]):
            raise InputError(
                f"{name} has the {side} limit {invalid[0]}, but each must be 0 or {absent}. A hyperplane has no "
                "scale, so only limits of zero keep their meaning. To limit a ratio, write w_i - r w_j <= 0."
            )
        masks.append(limits == 0)
    return masks[0], masks[1]


def check_two_classes(class_count: int) -> None:
    if class_count > 2:
        raise InputError(
            f"Constraints need two classes, and there are {class_count}: with more, a score has no one direction. "
            "Fit one class against the rest."
        )


def normalize_constraints(constraints: Constraints, column_units: Floats) -> Constraints:
    """Scale each linear row to norm 1 on standardized columns, so that its multiplier has the scale of α."""
    if not constraints.row_count:
        return constraints
    matrix = constraints.matrix
    norms = np.hypot.reduceat(matrix.data / column_units[matrix.indices], matrix.indptr[:-1])
    return replace(constraints, matrix=replace_values(matrix, matrix.data / norms.repeat(np.diff(matrix.indptr))))


def scale_constraints(constraints: Constraints, factor: float | Floats) -> Constraints:
    """Return the constraints for columns that are multiplied by the positive `factor`."""
    if not constraints.row_count:
        return constraints
    return replace(constraints, matrix=scale_columns(constraints.matrix, factor))


def select_columns(constraints: Constraints, columns: Indices) -> Constraints:
    """Return the constraints on these columns, if the other weights are zero."""
    matrix = constraints.matrix[:, columns]
    return Constraints(constraints.lower[columns], constraints.upper[columns], matrix, constraints.is_equality)


def append_column(constraints: Constraints, entries: Floats, lower: float) -> Constraints:
    """Return the constraints with a last column, which has these `entries` in the linear rows and this lower bound."""
    matrix = sp.hstack([constraints.matrix, sp.csr_array(entries[:, None])], format="csr")
    upper = np.append(constraints.upper, np.inf)
    return Constraints(np.append(constraints.lower, lower), upper, matrix, constraints.is_equality)


def negate_constraints(constraints: Constraints) -> Constraints:
    """Return the constraints that -w satisfies."""
    return Constraints(-constraints.upper, -constraints.lower, -constraints.matrix, constraints.is_equality)


def find_redundant_equalities(constraints: Constraints, column_units: Floats) -> Indices:
    """Return the equalities that the others imply, which would make some solvers' linear systems singular."""
    rows = np.flatnonzero(constraints.is_equality)
    columns = np.unique(constraints.matrix[rows].indices)
    columns = columns[constraints.lower[columns] < constraints.upper[columns]]
    if not len(columns):
        return rows
    block = constraints.matrix[rows][:, columns].toarray() / column_units[columns]
    triangle, order = scipy.linalg.qr(block.T, mode="r", pivoting=True)
    return np.asarray(rows[order[np.count_nonzero(np.abs(triangle.diagonal()) > RANK_TOL) :]])


def clip_multipliers(constraints: Constraints, multipliers: Floats) -> Floats:
    """Return the multipliers with those of the inequalities made nonnegative."""
    return np.where(constraints.is_equality, multipliers, np.maximum(multipliers, 0))


def add_constraint_rows(constraints: Constraints, v: Floats, multipliers: Floats | None) -> Floats:
    """Return v plus the linear rows times their multipliers. None means zeros."""
    if multipliers is None or not constraints.row_count:
        return v
    return np.asarray(v + clip_multipliers(constraints, multipliers) @ constraints._rows)


def reduce_point(constraints: Constraints, v: Floats, multipliers: Floats | None) -> Floats:
    """Return a vector whose product with every feasible w is at least that of v, and which is typically shorter."""
    return add_constraint_rows(constraints, v, multipliers).clip(constraints.lower, constraints.upper)


def sum_term_magnitudes(constraints: Constraints, multipliers: Floats) -> Floats:
    """Return |matrix|' |multipliers|, to which the rounding error of `add_constraint_rows` is proportional."""
    return np.asarray(np.abs(multipliers) @ constraints._magnitudes)


def compute_relative_slacks(constraints: Constraints, w: Floats) -> Floats:
    """Return a'w / Σ |a_i w_i| for each linear row, or 0 where both are zero."""
    magnitudes = constraints._magnitudes @ np.abs(w)
    return np.asarray(constraints._rows @ w / np.where(magnitudes > 0, magnitudes, 1))


def project_weights(constraints: Constraints, w: Floats, column_units: Floats) -> Floats:
    """Return a feasible vector near `w`, or `w` itself if that is feasible. Zero weights stay zero.

    Violated rows become equalities, which is the exact projection on standardized columns if `w` is nearly feasible.
    """
    clipped = w.clip(constraints.lower, constraints.upper)
    w = w if np.array_equal(clipped, w) else clipped
    is_active = constraints.is_equality.copy()
    projection_count = 0
    while constraints.row_count and (is_violated := _find_violated_rows(constraints, w)).any():
        is_active |= is_violated
        projection_count += 1
        w = w.copy()
        if projection_count > MAX_PROJECTIONS:  # the rows are too ill-conditioned, but zeros satisfy them
            w[constraints.matrix[is_violated].indices] = 0
            continue
        rows = constraints._rows[is_active]
        columns = np.flatnonzero((is_active @ constraints._magnitudes > 0) & (w != 0))
        block = rows[:, columns]
        block = (block.toarray() if sp.issparse(block) else block) / column_units[columns]
        projected = w[columns] - np.linalg.lstsq(block, rows @ w)[0] / column_units[columns]
        w[columns] = np.where(np.abs(projected) > CANCELLATION_TOL * np.abs(w[columns]), projected, 0)
        w = w.clip(constraints.lower, constraints.upper)
    return w


def _find_violated_rows(constraints: Constraints, w: Floats) -> Mask:
    slacks = compute_relative_slacks(constraints, w)
    return np.where(constraints.is_equality, np.abs(slacks), -slacks) > FEASIBILITY_TOL
