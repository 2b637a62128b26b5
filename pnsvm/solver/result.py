"""The result of `solve`, and the exception that carries an uncertified result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices, to_host
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.operators.factory import create_matrix
from pnsvm.core.solution import Stage, Stop
from pnsvm.core.validation import Nu, validate_array
from pnsvm.errors import InputError, PnsvmError
from pnsvm.solver.tracing import Bounds


@dataclass(frozen=True, eq=False)
class Result:
    """A classifier ``X @ w + intercept``, with proof that margin ≤ the optimal margin ≤ upper_bound.

    Attributes
    ----------
    w : ndarray of shape (columns,)
        Of q-norm 1. A positive score means the label that sorts last. At p = ∞, unused weights are exactly 0.
    intercept : float
        Zero without `fit_intercept`.
    beta : float
        ``w / beta`` is the classical solution, with its margins at ±1.
    alpha : ndarray of shape (rows,)
        A feasible dual point, in the caller's rows.
    v : ndarray of shape (columns,)
        The point of the reduced hull that `alpha` gives: ``problem.point(alpha, multipliers)``.
    support : ndarray of int
        The rows whose α is above 0.1% of a typical one.
    margin : float
        The margin of `w`.
    upper_bound : float
        No hyperplane has a larger margin.
    gap : float
        ``(upper_bound - margin) / upper_bound``.
    p : float
        The problem's norm.
    nu : float or "hard"
        The problem's ν.
    backend : str
        The backend that solved it.
    reason : str
        Why that backend was used, with any that "auto" tried first.
    solver_status : str
        The solver's termination message.
    iterations : int or None
        The solver's iteration count, summed over its calls.
    solved_shape : tuple of int
        The largest problem that the solver was given.
    timings : dict
        Seconds in "build", "handover", "solve" and "certify", and in "range" if the core had to find the
        range of ν. They add up to the time of the call.
    total_weight : float
        The sum of the rows' weights.
    stages : tuple of Stage
        The methods that ran, in order, including every fallback.
    trace : tuple of Bounds
        With ``trace=True``, each improvement of the bounds: its `seconds`, `margin` and `upper_bound`.
    multipliers : ndarray or None
        For a problem with linear constraints, one for each row of ``problem.constraints.matrix``.
    kernel_matrix : KernelMatrix or None
        For a kernel problem, the operator that `distance` uses. `w` and `v` then have one coefficient per row.
    """

    w: Floats = field(repr=False)
    intercept: float
    beta: float
    alpha: Floats = field(repr=False)
    v: Floats = field(repr=False)
    support: Indices = field(repr=False)
    margin: float
    upper_bound: float
    gap: float
    p: float
    nu: Nu
    backend: str
    reason: str = field(repr=False)
    solver_status: str = field(repr=False)
    iterations: int | None = field(repr=False)
    solved_shape: tuple[int, int] = field(repr=False)
    timings: dict[str, float] = field(repr=False)
    total_weight: float = field(repr=False)
    stages: tuple[Stage, ...] = field(repr=False)
    trace: tuple[Bounds, ...] = field(repr=False)
    multipliers: Floats | None = field(default=None, repr=False)
    kernel_matrix: KernelMatrix | None = field(default=None, repr=False)

    @property
    def equivalent_c(self) -> float:
        """The C at which the soft-margin C-SVM (eq. 6) has the same solution. For p = 2 only."""
        if self.p != 2:
            raise AttributeError("Only a result for p=2 has an equivalent C.")
        return np.inf if self.nu == "hard" else 1 / (self.nu * self.total_weight * self.beta * self.margin)

    def distance(self, X: Any) -> Floats:
        """Each row's signed p-distance from the hyperplane (eq. 12).

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Columns are taken by position.

        Returns
        -------
        ndarray of shape (rows,)
        """
        X = validate_array(X)
        column_count = len(self.w) if self.kernel_matrix is None else self.kernel_matrix.feature_map.column_count
        if X.shape[1] != column_count:
            raise InputError(f"X has {X.shape[1]} columns, but the problem had {column_count}.")
        matrix = create_matrix(X)
        if self.kernel_matrix is not None:
            return self.kernel_matrix.compute_scores(to_host(matrix.load()), self.w) + self.intercept
        return matrix.matvec(self.w) + self.intercept


class NotCertifiedError(PnsvmError):
    """The time limit or the backend's accuracy was reached before the gap was within `tol`.

    Attributes
    ----------
    result : Result
        The best hyperplane and bounds reached. The bounds are valid.
    ended : Stop
        The termination status, such as ``Stop.OUT_OF_TIME``.
    """

    def __init__(self, message: str, result: Result, ended: Stop = Stop.STALLED) -> None:
        super().__init__(message)
        self.result = result
        self.ended = ended

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result, self.ended)
