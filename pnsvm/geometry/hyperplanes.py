"""Points and hyperplanes in the p-norm (eqs. 12 and 16)."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.norms import compute_conjugate_exponent, link, norm
from pnsvm.core.validation import validate_p
from pnsvm.errors import InputError


def _validate_vector(name: str, values: Any) -> Floats:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or not vector.any() or not np.isfinite(vector).all():
        raise InputError(f"{name} must be a vector of finite numbers, not all zero.")
    return vector


def _compute_signed_distance(x: Any, w: Floats, p: float, intercept: float) -> Any:
    if np.shape(x)[-1:] != w.shape:
        raise InputError(f"x must have {len(w)} entries per point to match w; got shape {np.shape(x)}.")
    return (x @ w + intercept) / norm(w, compute_conjugate_exponent(validate_p(p)))


def p_distance(x: Any, w: Any, p: float, intercept: float = 0.0) -> Any:
    """Return the p-distance from a point, or from each row, to the hyperplane w'x + intercept = 0 (eq. 12).

    Parameters
    ----------
    x : array-like of shape (columns,) or (rows, columns)
        A point, or one point per row.
    w : array-like of shape (columns,)
        The hyperplane's normal, which must be nonzero.
    p : float
        The norm of distances, from 1 to inf.
    intercept : float, default 0.0
        The hyperplane's constant term.

    Returns
    -------
    float or ndarray of shape (rows,)
        |w'x + intercept| / ‖w‖_q, where 1/p + 1/q = 1.

    Raises
    ------
    InputError
        If w is zero or not finite, the shapes disagree, or p is below 1.

    Examples
    --------
    >>> from pnsvm.geometry import p_distance
    >>> p_distance([[3, 4], [-1, 0]], w=[1, 1], p=float("inf")).tolist()
    [3.5, 0.5]
    """
    return np.abs(_compute_signed_distance(x, _validate_vector("w", w), p, intercept))


def nearest_point(x: Any, w: Any, p: float, intercept: float = 0.0) -> Any:
    """Return a point of the hyperplane w'x + intercept = 0 that is nearest to x in the p-norm.

    At p = 1 and ∞ the nearest point may not be unique.

    Parameters
    ----------
    x : array-like of shape (columns,) or (rows, columns)
        A point, or one point per row.
    w : array-like of shape (columns,)
        The hyperplane's normal, which must be nonzero.
    p : float
        The norm of distances, from 1 to inf.
    intercept : float, default 0.0
        The hyperplane's constant term.

    Returns
    -------
    ndarray
        Of the shape of x. Each point is at `p_distance` from the corresponding point of x.

    Raises
    ------
    InputError
        If w is zero or not finite, the shapes disagree, or p is below 1.

    Examples
    --------
    >>> from pnsvm.geometry import nearest_point
    >>> nearest_point([3, 4], w=[1, 2], p=1).tolist()
    [3.0, -1.5]
    """
    w = _validate_vector("w", w)
    return x - np.multiply.outer(
        _compute_signed_distance(x, w, p, intercept), link(w, compute_conjugate_exponent(validate_p(p)))
    )


def weights_from_point(v: Any, p: float) -> Floats:
    """Return the weights for a point of the hull: w_i = sgn(v_i) |v_i|^(p−1), scaled to ‖w‖_q = 1 (eq. 16).

    At p = 1 and ∞, v may not determine w. This is then one choice, which need not be the problem's solution.

    Parameters
    ----------
    v : array-like of shape (columns,)
        The point, such as `Result.v`.
    p : float
        The norm of distances, from 1 to inf.

    Returns
    -------
    ndarray of shape (columns,)
        A w with w'v = ‖v‖_p.

    Raises
    ------
    InputError
        If v is zero or not finite, or p is below 1.

    Examples
    --------
    >>> from pnsvm.geometry import weights_from_point
    >>> weights_from_point([3, -4], p=2).round(6).tolist()
    [0.6, -0.8]
    """
    return link(_validate_vector("v", v), validate_p(p))
