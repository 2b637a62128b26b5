"""The ν-SVM^(p) problem. docs/theory.md defines the notation."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from pnsvm.core import validation
from pnsvm.core.arrays import Array, Floats, Indices, as_readonly, to_host
from pnsvm.core.constraints import (
    Constraints,
    normalize_constraints,
    parse_constraints,
    project_weights,
    reduce_point,
    scale_constraints,
)
from pnsvm.core.kernels.kernel import Kernel, check_kernel_settings, parse_kernel
from pnsvm.core.kernels.matrix import KernelMatrix, create_kernel_matrix
from pnsvm.core.norms import compute_conjugate_exponent
from pnsvm.core.operators.base import Matrix, ScaledMatrix
from pnsvm.core.operators.factory import compute_center, create_matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.validation import Nu
from pnsvm.errors import InputError

INACTIVE_UPPER_BOUND = 2.0  # exceeds every group sum, so this upper bound is never active

# The cached attributes that a change to each field invalidates.
_DEPENDENT_CACHES = {
    "matrix": ("X",),
    "y": ("groups", "nu_max", "total_weight", "caps", "has_uniform_caps"),
    "weights": ("nu_max", "total_weight", "caps", "has_uniform_caps"),
    "nu": ("caps", "has_uniform_caps"),
}


class Problem:
    """An immutable ν-SVM problem: the data, the norm and ν.

    It minimizes ‖Σ α_n y_n x_n‖_p over 0 ≤ α ≤ `caps`, where α sums to `mass` in each of the `groups`. The minimum
    is the margin.

    Parameters
    ----------
    X : array-like of shape (rows, columns)
        Dense, sparse, a memory map, a Dask array or an array on a device. It is not copied, so do not
        change it while the problem is in use.
    y : array-like of shape (rows,)
        Any two labels. The one that sorts last is positive. Without an intercept, one label is enough.
    p : float, default 2
        The norm of the distance, from 1 to ``float("inf")``. Weights are measured in the conjugate norm q.
    nu : float or "hard", default 0.5
        A bound on the fraction of rows inside the margin; "hard" allows none. See `nu_range` and `choose_nu`.
    fit_intercept : bool, default True
        If False, the hyperplane passes through the origin.
    sample_weight : array-like of shape (rows,), optional
        A weight of k acts as k copies of the row.
    constraints : scipy.optimize.Bounds, LinearConstraint or a list of them, optional
        Signs of w, and linear equalities and inequalities. A hyperplane has no scale, so each limit must be zero or
        infinite.
    kernel : {"linear", "rbf", "poly", "precomputed"}, default "linear"
        Any other than "linear" needs p = 2 and no constraints. w and v then have one coefficient per row, and `shape`
        is that of the Gram matrix.
    gamma, degree, coef0
        The kernel's parameters, as in scikit-learn. ``gamma="scale"`` uses the weighted variance.

    Attributes
    ----------
    classes : tuple
        The labels, in order.
    weights : ndarray or None
        The rows' weights. None means that all are 1.
    matrix : Matrix
        `X` minus `centre`, wherever it is stored.
    centre : ndarray or None
        The offset subtracted from each row to keep products accurate. None unless some column is far from zero.
    column_scale : ndarray
        The root mean square of each column of `matrix`, with rows of weight zero as zeros. A working set
        inherits the scales of the full problem.
    constraints : Constraints or None
        The constraints in one normal form: `lower`, `upper`, `matrix` and `is_equality`.

    Raises
    ------
    InputError
        If the data or a parameter is invalid.

    Examples
    --------
    >>> import pnsvm
    >>> problem = pnsvm.Problem([[3, 4], [0, 0]], ["yes", "no"], p=1, nu="hard")
    >>> round(pnsvm.solve(problem).margin, 5)
    3.5
    """

    p: float
    nu: Nu
    fit_intercept: bool
    classes: tuple[Any, ...]
    y: Floats  # ±1
    weights: Floats | None
    matrix: Matrix
    centre: Floats | None
    column_scale: Floats
    constraints: Constraints | None

    def __init__(
        self,
        X: Any,
        y: Any,
        p: float = 2,
        nu: Nu = 0.5,
        fit_intercept: bool = True,
        sample_weight: Any = None,
        constraints: Any = None,
        *,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
    ) -> None:
        p = validation.validate_p(p)
        fit_intercept = validation.validate_flag("fit_intercept", fit_intercept)
        X = validation.validate_array(X)
        signs, classes = validation.validate_labels(y, X.shape[0])
        weights = validation.validate_weights(sample_weight, X.shape[0])
        self._set_attributes(
            {"X": X, "y": signs, "classes": classes, "weights": weights, "p": p, "fit_intercept": fit_intercept}
        )
        self._check_classes()
        nu = validation.validate_nu(nu, self.nu_max)
        parsed_kernel = parse_kernel(kernel, gamma, degree, coef0)
        parsed = parse_constraints(constraints, X.shape[1])
        check_kernel_settings(parsed_kernel, p, parsed is not None)
        with np.errstate(all="ignore"):  # validate_column_norms reports NaN and infinity
            center = compute_center(X) if fit_intercept and parsed_kernel is None else None
            matrix = create_matrix(X, center)
        row_mask = None if weights is None or weights.all() else np.sign(weights)
        column_scale = validation.validate_column_norms(matrix, row_mask) / math.sqrt(X.shape[0])
        self._set_attributes({"nu": nu, "centre": center, "matrix": matrix, "column_scale": column_scale})
        self._set_attributes({"constraints": parsed and normalize_constraints(parsed, self.column_units)})
        if parsed_kernel is not None:
            self._set_attributes({"matrix": create_kernel_matrix(parsed_kernel, matrix, weights)})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name}: Problem is immutable. Use replace() or create a new Problem.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        row_count, column_count = self.shape
        return (
            f"Problem({row_count} x {column_count}, p={self.p:g}, nu={self.nu!r}, fit_intercept={self.fit_intercept})"
        )

    @cached_property
    def X(self) -> Array:
        """The rows. In the problem that a backend gets they are float64, as a NumPy or SciPy CSR array."""
        rows = to_host(self.matrix.load())
        return as_readonly(rows if self.centre is None else create_matrix(rows, -self.centre).load())

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.matrix.shape

    @property
    def kernel(self) -> Kernel | None:
        """The kernel's `name`, numeric `gamma`, `degree` and `coef0`, or None for a linear problem."""
        return self.matrix.kernel if isinstance(self.matrix, KernelMatrix) else None

    @property
    def q(self) -> float:
        """The conjugate of p, in which weights are measured."""
        return compute_conjugate_exponent(self.p)

    @cached_property
    def groups(self) -> tuple[Indices, ...]:
        """The row indices of each sum constraint: the positive and negative class, or all rows without an intercept."""
        if not self.fit_intercept:
            return (as_readonly(np.arange(len(self.y))),)
        return as_readonly((self.y > 0).nonzero()[0]), as_readonly((self.y < 0).nonzero()[0])

    @property
    def mass(self) -> float:
        """The sum of α in each group."""
        return 0.5 if self.fit_intercept else 1.0

    @cached_property
    def caps(self) -> Floats:
        """Each row's upper bound on α: its fraction of the total weight, divided by ν."""
        weights = 1.0 if self.weights is None else self.weights
        if self.nu == "hard":
            caps = (weights > 0) * INACTIVE_UPPER_BOUND
        else:
            caps = np.minimum(weights / self.total_weight, INACTIVE_UPPER_BOUND * self.nu) / self.nu
        if self.matrix.streamed:  # for out-of-core data, avoid allocating a vector of equal values
            return np.broadcast_to(caps, len(self.y))
        return as_readonly(np.full(len(self.y), caps))

    @cached_property
    def has_uniform_caps(self) -> bool:
        """Whether all rows have the same upper bound on α."""
        return self.weights is None or bool(self.caps.min() == self.caps.max())

    @property
    def program(self) -> str:
        """The kind of program that this p gives: "LP", "QP" or "NLP"."""
        return {1.0: "LP", math.inf: "LP", 2.0: "QP"}.get(self.p, "NLP")

    @cached_property
    def total_weight(self) -> float:
        """The sum of the rows' weights."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @cached_property
    def nu_max(self) -> float:
        """The largest ν at which the sum constraint of each group is feasible."""
        weights = self._compute_group_weights()
        return len(weights) * min(weights) / sum(weights)

    @property
    def column_units(self) -> Floats:
        """The divisors that standardize the columns: `column_scale`, or 1 where that is zero."""
        return np.where(self.column_scale > 0, self.column_scale, 1.0)

    def scores(self, w: Floats) -> Floats:
        """Return y_n w'x_n for each row, up to one constant per group.

        Parameters
        ----------
        w : ndarray of shape (columns,)
            Need not be normalized.

        Returns
        -------
        ndarray of shape (rows,)
        """
        scores = self.matrix.matvec(w)
        scores *= self.y
        return scores

    def point(self, alpha: Floats, multipliers: Floats | None = None) -> Floats:
        """Return the point v = Σ α_n y_n x_n of the reduced hull, whose p-norm bounds the margin.

        With constraints, v also has the linear rows times `multipliers`, and is clipped to the bounds on w.

        Parameters
        ----------
        alpha : ndarray of shape (rows,)
            Feasible.
        multipliers : ndarray, optional
            One for each row of ``constraints.matrix``. By default they are zero.

        Returns
        -------
        ndarray of shape (columns,)
        """
        v = self.sum_rows(alpha)
        return v if self.constraints is None else reduce_point(self.constraints, v, multipliers)

    def sum_rows(self, alpha: Floats) -> Floats:
        """Return Σ α_n y_n x_n, whatever the constraints are.

        Parameters
        ----------
        alpha : ndarray of shape (rows,)
            The coefficients.

        Returns
        -------
        ndarray of shape (columns,)
        """
        return self.matrix.rmatvec(alpha * self.y)

    def project(self, w: Floats) -> Floats:
        """Return weights near `w` that satisfy the constraints, or `w` itself if it does.

        Parameters
        ----------
        w : ndarray of shape (columns,)
            Need not be normalized.

        Returns
        -------
        ndarray of shape (columns,)
            The signs hold exactly, and each linear row to 1e-12 times Σ |a_i w_i|.
        """
        return w if self.constraints is None else project_weights(self.constraints, w, self.column_units)

    def replace(self, *, p: float | None = None, nu: Nu | None = None) -> Problem:
        """Return a problem on the same data with another p or ν. The data is not read again.

        Parameters
        ----------
        p, nu : optional
            As for `Problem`. An omitted parameter is unchanged.

        Returns
        -------
        Problem
        """
        changes: dict[str, Any] = {}
        if p is not None:
            changes["p"] = validation.validate_p(p)
            check_kernel_settings(self.kernel, changes["p"], has_constraints=False)
        if nu is not None:
            changes["nu"] = validation.validate_nu(nu, self.nu_max)
        return self._with(**changes)

    def _with(self, **changes: Any) -> Problem:
        """Return a copy with these attributes changed, without validation."""
        other = object.__new__(Problem)
        attributes = vars(other)
        attributes.update(vars(self))
        for field in changes:
            for cached in _DEPENDENT_CACHES.get(field, ()):
                attributes.pop(cached, None)
        other._set_attributes(changes)
        return other

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        """Set attributes during construction. Arrays other than X are stored as read-only views."""
        instance_attributes = vars(self)
        for name, value in attributes.items():
            instance_attributes[name] = as_readonly(value) if type(value) is np.ndarray and name != "X" else value

    def _compute_group_weights(self) -> list[float]:
        return [float(len(g) if self.weights is None else self.weights[g].sum()) for g in self.groups]

    def _check_classes(self) -> None:
        weights = self._compute_group_weights()
        if self.fit_intercept and min(weights) == 0:
            label = self.classes[-1] if weights[0] else self.classes[0]
            subject = "y has" if len(self.classes) == 1 else "The rows with positive weight have"
            raise InputError(f"{subject} only one class, {label!r}. A classifier needs rows of two classes.")


def replace_matrix(problem: Problem, matrix: Matrix, column_scale: Floats) -> Problem:
    """Return the problem with the same labels and upper bounds on another matrix, which is already centered."""
    return problem._with(matrix=matrix, centre=None, column_scale=column_scale)


def replace_constraints(problem: Problem, constraints: Constraints | None) -> Problem:
    return problem if constraints is problem.constraints else problem._with(constraints=constraints)


def replace_rows(problem: Problem, matrix: Matrix, y: Floats, upper_bounds: Floats) -> Problem:
    """Return the problem on other, already centered rows. Its weights and ν are chosen to give `upper_bounds`."""
    nu = 1 / float(upper_bounds.sum())
    return problem._with(matrix=matrix, centre=None, y=y, weights=upper_bounds, nu=nu, caps=upper_bounds)


def replace_labels(problem: Problem, y: Floats, weights: Floats | None) -> Problem:
    """Return the hard-margin problem on the same matrix, with labels `y` (±1) and row weights `weights`."""
    other = problem._with(y=y, weights=weights, nu="hard")
    if weights is problem.weights or weights is None or weights.all():
        return other
    squares = problem.matrix.compute_column_squares(np.sign(weights))
    return other._with(column_scale=np.sqrt(squares / len(y)))


def select_rows(problem: Problem, rows: Indices, y: Floats) -> Problem:
    """Return the hard-margin problem on `rows`, which must have positive weight, with labels `y` (±1)."""
    weights = None if problem.weights is None else problem.weights[rows]
    if isinstance(problem.matrix, KernelMatrix):
        return problem._with(matrix=problem.matrix.select_rows(rows), y=y, weights=weights, nu="hard")
    matrix = InMemoryMatrix(problem.matrix.take(rows))
    column_scale = np.sqrt(matrix.compute_column_squares() / len(rows))
    return problem._with(matrix=matrix, y=y, weights=weights, nu="hard", column_scale=column_scale)


def factor_kernel(problem: Problem, checkpoint: Callable[[], None]) -> Problem:
    """Return a linear problem with the same α, margin and inner products. A linear problem is returned unchanged."""
    if not isinstance(problem.matrix, KernelMatrix):
        return problem
    matrix = InMemoryMatrix(problem.matrix.compute_factor(checkpoint))
    # The factor's last columns are tiny. A common scale keeps presolve from enlarging all columns to suit them.
    scale = math.sqrt(matrix.compute_column_squares().max() / matrix.shape[0])
    return replace_matrix(problem, matrix, np.full(matrix.shape[1], scale))


def scale_problem(problem: Problem, factor: float | Floats) -> Problem:
    """Return the problem on X times `factor`: a scalar, which preserves α and w, or one value per column."""
    scaled = replace_matrix(problem, ScaledMatrix(problem.matrix, factor), problem.column_scale * factor)
    return replace_constraints(scaled, problem.constraints and scale_constraints(problem.constraints, factor))


def compute_entry_mean_squares(problem: Problem) -> Floats:
    """Return the mean square of each column's entries; in a sparse matrix, of the nonzero ones."""
    squares = problem.column_scale**2
    matrix = problem.matrix
    if matrix.sparse:
        matrix = matrix if isinstance(matrix, InMemoryMatrix) else InMemoryMatrix(matrix.load())
        squares /= np.maximum(matrix.compute_column_densities(), 1 / problem.shape[0])
    return squares
