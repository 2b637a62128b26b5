"""Theorems 1 and 2: bounds on the angle between the solution for p and the Euclidean solution."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.problem import Problem
from pnsvm.core.validation import validate_p, validate_positive
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.solve import solve

TARGET_TOL = 1e-10  # the error in a direction is about the square root of the gap
ACCEPTABLE_TOL = 1e-6  # the default of solve, used if TARGET_TOL cannot be reached


class Cosines(NamedTuple):
    """The three cosines that Theorems 1 and 2 bound, and their bound.

    v is the point of the reduced hull nearest the origin, and w the weights. The subscript is the norm.

    Attributes
    ----------
    v2_vp : float
        The cosine between v_2 and v_p (Theorem 1).
    w2_wp : float
        The cosine between w_2 and w_p (Theorem 2).
    vp_wp : float
        The cosine between v_p and w_p (Theorem 2).
    bound : float
        `angle_bound` for this p and number of columns.
    """

    v2_vp: float
    w2_wp: float
    vp_wp: float
    bound: float


def angle_bound(p: float, columns: int) -> float:
    """Return M^(-|p - 2| / 2p), the lower bound of Theorems 1 and 2 on the three cosines.

    Parameters
    ----------
    p : float
        The norm, from 1 to inf.
    columns : int
        The number of columns, M.

    Returns
    -------
    float
        1 at p = 2, falling to 1/√M at p = 1 and ∞.

    Raises
    ------
    InputError
        If p is below 1, or `columns` is not positive.

    Examples
    --------
    >>> from pnsvm.geometry import angle_bound
    >>> angle_bound(1, 4), angle_bound(2, 4)
    (0.5, 1.0)
    """
    return math.pow(validate_positive("columns", columns), -abs(0.5 - 1 / validate_p(p)))


def compute_cosine(a: Floats, b: Floats) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def solve_to_high_accuracy(problem: Problem) -> Result:
    """Solve to TARGET_TOL if possible. Raise NotCertifiedError only if the gap exceeds ACCEPTABLE_TOL."""
    try:
        return solve(problem, "native", tol=TARGET_TOL)
    except NotCertifiedError as error:
        if error.result.gap > ACCEPTABLE_TOL:
            raise
        return error.result


def cosines(problem: Problem) -> Cosines:
    """Solve the problem at `problem.p` and at p = 2, and return the three cosines that the theorems bound.

    Parameters
    ----------
    problem : Problem
        It is solved by "native", to a gap of 1e-10 where that can be reached.

    Returns
    -------
    Cosines
        `v2_vp`, `w2_wp`, `vp_wp` and their `bound`.

    Raises
    ------
    ZeroMarginError
        If the problem has no margin.
    NotCertifiedError
        If a solve does not reach a gap of 1e-6.

    Examples
    --------
    >>> import pnsvm
    >>> result = pnsvm.geometry.cosines(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1, nu="hard"))
    >>> round(result.w2_wp, 3), round(result.bound, 3)
    (0.99, 0.707)
    """
    result = solve_to_high_accuracy(problem)
    euclidean = solve_to_high_accuracy(problem.replace(p=2))
    bound = angle_bound(problem.p, problem.shape[1])
    return Cosines(
        compute_cosine(euclidean.v, result.v),
        compute_cosine(euclidean.w, result.w),
        compute_cosine(result.v, result.w),
        bound,
    )
