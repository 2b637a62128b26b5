"""p-norms that neither overflow nor underflow, for any p from 1 to infinity."""

import math

import numpy as np

from pnsvm.core.arrays import Floats

MIN_SAFE_SQUARE = 1e-280  # a smaller sum of squares may have underflowed
MAX_SAFE_SQUARE = 1e280  # a larger one may have overflowed


def compute_conjugate_exponent(p: float) -> float:
    """Return the q with 1/p + 1/q = 1."""
    if p == 1:
        return math.inf
    return 1.0 if p == math.inf else p / (p - 1)


def norm(x: Floats, p: float) -> float:
    """The p-norm of a vector.

    Parameters
    ----------
    x : ndarray
        One-dimensional.
    p : float
        From 1 to infinity.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> pnsvm.kit.norm(np.array([3.0, -4.0]), 2)
    5.0
    """
    if p == 2 and MIN_SAFE_SQUARE < (square := float(np.vdot(x, x))) < MAX_SAFE_SQUARE:
        return math.sqrt(square)
    magnitudes = np.abs(x)
    if p == 1:
        return float(magnitudes.sum())
    max_magnitude = float(magnitudes.max())
    if p == math.inf or not 0 < max_magnitude < math.inf:
        return max_magnitude
    magnitudes /= max_magnitude
    return max_magnitude * float((magnitudes**p).sum()) ** (1 / p)  # type: ignore[no-any-return]


def compute_row_norms(vectors: Floats, p: float) -> Floats:
    """Return the p-norm of each row. At p = 2 the squares must not overflow or underflow."""
    if p == 2:
        return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))
    largest = np.abs(vectors).max(axis=1, initial=np.finfo(np.float64).tiny)
    return np.asarray(largest * np.linalg.norm(vectors / largest[:, None], p, axis=1))


def unit(w: Floats, q: float) -> Floats:
    """The vector divided by its q-norm. Zero stays zero.

    Parameters
    ----------
    w : ndarray
        One-dimensional.
    q : float
        From 1 to infinity.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> pnsvm.kit.unit(np.array([1.0, -3.0]), 1)
    array([ 0.25, -0.75])
    """
    w_norm = norm(w, q)
    return w / w_norm if w_norm > 0 else w


def link(v: Floats, p: float) -> Floats:
    """Eq. 16: a w with ‖w‖_q = 1 and w'v = ‖v‖_p. It is zero if v is.

    Parameters
    ----------
    v : ndarray
        A point of the reduced hull.
    p : float
        From 1 to infinity.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> import numpy as np, pnsvm
    >>> pnsvm.kit.link(np.array([3.0, -4.0]), 1)
    array([ 1., -1.])
    """
    magnitudes = np.abs(v)
    max_magnitude = magnitudes.max()
    if max_magnitude == 0:
        return np.zeros_like(v)
    w: Floats = np.sign(v) * (magnitudes == max_magnitude if p == math.inf else (magnitudes / max_magnitude) ** (p - 1))
    return w / norm(w, compute_conjugate_exponent(p))
