"""Seeded kernel problems, and a certificate in extended precision that uses no code from pnsvm."""

import numpy as np
import scipy.sparse as sp
from support.stress_problems import generate_stress_problem
from support.stress_verification import TIME_LIMIT_SECONDS, Status

import pnsvm

TOLS = (1e-3, 1e-6)
MAX_ROWS = 300
BOUND_RTOL = 1e-10  # covers the rounding error here, and that of the sums of α
MIN_RESOLVED_NORM = 1e-7  # of the largest row norm: the square root of the rounding error of a squared norm


def compute_gram_matrix(X, kernel):
    """Distances are computed from differences, so they do not cancel."""
    X = np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.longdouble)
    if kernel.name == "poly":
        return (kernel.gamma * (X @ X.T) + kernel.coef0) ** kernel.degree
    return np.exp(-kernel.gamma * np.array([((X - row) ** 2).sum(axis=1) for row in X]))


def compute_kernel_bounds(problem, gram_matrix, result):
    """Return the margin of the result's w, and the norm of its v."""
    alpha = result.alpha.astype(np.longdouble)
    assert (alpha >= 0).all() and (alpha <= problem.caps * (1 + BOUND_RTOL)).all()
    products = gram_matrix @ result.w
    score_sum = 0
    for group in problem.groups:
        assert abs(alpha[group].sum() - problem.mass) < BOUND_RTOL
        order = group[np.argsort((problem.y * products)[group])]
        bounds = problem.caps[order].astype(np.longdouble)
        score_sum += np.clip(problem.mass - (bounds.cumsum() - bounds), 0, bounds) @ (problem.y * products)[order]
    v = alpha * problem.y
    return float(score_sum / np.sqrt(result.w @ products)), float(np.sqrt(v @ gram_matrix @ v))


def verify_kernel_backends(seed, backends):
    """Solve a stress problem with a kernel. Return its kind, and the status of each backend."""
    kind, arguments = generate_stress_problem(seed)
    generator = np.random.default_rng(seed)
    y = arguments["y"]
    rows = np.union1d(np.arange(min(len(y), MAX_ROWS)), [y.argmax(), y.argmin()])
    weights = None if arguments["sample_weight"] is None else arguments["sample_weight"][rows]
    X = arguments["X"][rows]
    parameters = [{"kernel": "rbf"}, {"kernel": "poly", "coef0": 1.0}, {"kernel": "poly", "degree": 2}][seed % 3]
    problem = pnsvm.Problem(X, y[rows], 2, "hard", arguments["fit_intercept"], weights, **parameters)
    problem = problem.replace(nu=generator.choice([0.01, 0.3, 0.6, 0.9, 1]) * problem.nu_max)
    gram_matrix = compute_gram_matrix(X, problem.kernel)
    tol = generator.choice(TOLS)
    statuses = {}
    for backend in backends:
        try:
            result = pnsvm.solve(problem, backend, tol, time_limit=TIME_LIMIT_SECONDS)
        except pnsvm.ZeroMarginError:
            statuses[backend] = Status.WRONG if Status.CERTIFIED in statuses.values() else Status.ZERO_MARGIN
        except pnsvm.NotCertifiedError as error:
            is_tiny = error.result.upper_bound * tol**0.5 < MIN_RESOLVED_NORM * gram_matrix.max() ** 0.5
            statuses[backend] = Status.PRECISION_LIMIT if is_tiny else Status.ERROR
        except pnsvm.BackendError:
            statuses[backend] = Status.ERROR
        else:
            lower, upper = compute_kernel_bounds(problem, gram_matrix, result)
            is_valid = lower >= result.margin * (1 - BOUND_RTOL) and upper <= result.upper_bound * (1 + BOUND_RTOL)
            statuses[backend] = Status.CERTIFIED if is_valid and upper - lower <= tol * upper else Status.WRONG
    return kind, statuses
