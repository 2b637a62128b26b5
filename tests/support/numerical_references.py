"""Slow reference computations for testing derivatives and projections."""

import math

import numpy as np
from scipy.optimize import minimize

STEP = 1e-6  # for central differences


def estimate_jacobian(function, x):
    return np.array([(function(x + step) - function(x - step)) / (2 * STEP) for step in STEP * np.eye(len(x))]).T


def project_with_slsqp(target, preconditioner, q):
    """Project `target` onto the q-ball with SLSQP, on the magnitudes of its entries."""
    magnitudes = np.abs(target)
    ball = [] if q == math.inf else {"type": "ineq", "fun": lambda t: 1 - (t**q).sum()}
    settings = {"bounds": [(0, 1)] * len(magnitudes), "constraints": ball, "method": "SLSQP", "tol": 1e-12}
    return (
        np.sign(target)
        * minimize(lambda t: ((t - magnitudes) ** 2 / preconditioner).sum(), magnitudes / 100, **settings).x
    )
