"""Constrained problems against ReHLine, Clarabel and the unconstrained fit, on standardized data and one thread.

pip install ./examples/pnsvm-clarabel && OMP_NUM_THREADS=1 python benchmarks/constraints.py
"""

import math
import warnings
from contextlib import suppress

import numpy as np
from docs_tables import replace_section
from real_sets import load_splits
from rehline import ReHLine
from scipy.optimize import Bounds, LinearConstraint
from sklearn.preprocessing import scale
from tabulate import tabulate
from timing import compute_geometric_mean, measure_min_time

import pnsvm

NAMES = ("german, raw", "splice", "svmguide1, raw", "spambase, raw", "a1a", "mammography", "a9a")
C = 0.1
OBJECTIVE_TOL = 1e-3  # the relative excess that counts as equal accuracy
REHLINE_TOLS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5)  # the loosest that is accurate enough is timed
CONIC_PS = (1, 1.5, 3, math.inf)
CONIC_TOL = 1e-4
MAX_CONIC_ROWS = 10_000


def load_standardized(name):
    X, y, _, _ = load_splits(name, 1)[0]
    return scale(X.toarray() if hasattr(X, "toarray") else X), np.where(y == np.unique(y)[1], 1.0, -1.0)


def create_constraint_rows(X, y):
    """Return A for A w ≥ 0: signs, of which a quarter oppose the class means; or equal mean scores in two groups."""
    signs = np.where(X.T @ y > 0, 1.0, -1.0) * np.where(np.arange(X.shape[1]) % 4 == 3, -1, 1)
    is_in_group = X[:, 1] > 0
    difference = X[is_in_group].mean(axis=0) - X[~is_in_group].mean(axis=0)
    return {"signs": np.diag(signs), "parity": np.array([difference, -difference])}


def convert_rows(kind, A):
    if kind == "parity":
        return LinearConstraint(A[0], 0, 0)
    return Bounds(np.where(A.diagonal() > 0, 0, -np.inf), np.where(A.diagonal() < 0, 0, np.inf))


def measure_rehline_ratio(X, y, kind):
    """ReHLine has no unpenalized intercept, so both get a column of ones, and the same C."""
    A = np.pad(create_constraint_rows(X, y)[kind], [(0, 0), (0, 1)])
    X = np.pad(X, [(0, 0), (0, 1)], constant_values=1)
    ours = pnsvm.NuSVMClassifier(C=C, fit_intercept=False, constraints=LinearConstraint(A, 0))
    seconds = measure_min_time(lambda: ours.fit(X, y), warm_up=True)

    def compute_objective(w):
        return w @ w / 2 + C * np.maximum(1 - y * (X @ w), 0).sum()

    for tol in REHLINE_TOLS:
        peer = ReHLine(C=C, U=-y[None], V=np.ones((1, len(y))), A=A, b=np.zeros(len(A)), tol=tol, max_iter=100_000)
        peer_seconds = measure_min_time(lambda: peer.fit(X), run_count=2)
        excess = compute_objective(peer.coef_) / compute_objective(ours.coef_[0]) - 1
        if excess < OBJECTIVE_TOL and (A @ peer.coef_).min() > -OBJECTIVE_TOL * np.abs(peer.coef_).max():
            break
    return peer_seconds / seconds


def measure_clarabel_ratio(X, y, constraints, p):
    """Clarabel gets the faster form, and is not charged for building the model or for the certificate."""
    problem = pnsvm.Problem(X, y, p, pnsvm.choose_nu(X, y, constraints=constraints), constraints=constraints)
    seconds = measure_min_time(lambda: pnsvm.solve(problem, "native", CONIC_TOL), warm_up=True)
    peer_seconds = math.nan
    for form in ("primal", "dual"):
        with suppress(pnsvm.NotCertifiedError):
            result = pnsvm.solve(problem, "clarabel", CONIC_TOL, 20, {"form": form}, reduce=False)
            peer_seconds = np.fmin(peer_seconds, result.timings["solve"])
    return peer_seconds / seconds


def measure_cost_ratio(X, y, constraints, p):
    models = pnsvm.NuSVMClassifier(p, constraints=constraints), pnsvm.NuSVMClassifier(p)
    constrained, unconstrained = (measure_min_time(lambda: model.fit(X, y), warm_up=True) for model in models)
    return constrained / unconstrained


def main():
    warnings.simplefilter("ignore")
    rows = []
    for name in NAMES:
        X, y = load_standardized(name)
        for kind, A in create_constraint_rows(X, y).items():
            constraints = convert_rows(kind, A)
            clarabel_ratio = math.nan
            with suppress(pnsvm.ZeroMarginError):
                subset = slice(MAX_CONIC_ROWS)
                clarabel_ratio = compute_geometric_mean(
                    [measure_clarabel_ratio(X[subset], y[subset], constraints, p) for p in CONIC_PS]
                )
            costs = [measure_cost_ratio(X, y, constraints, p) for p in (2, math.inf)]
            rows.append([name.removesuffix(", raw"), kind, measure_rehline_ratio(X, y, kind), clarabel_ratio, *costs])
            print(*rows[-1], flush=True)
    for kind in ("signs", "parity"):
        values = np.array([row[2:] for row in rows if row[1] == kind])
        rows.append(["**Geometric mean**", kind, *map(compute_geometric_mean, values.T)])
    header = ["Data", "Constraint", "× ReHLine, p = 2", "× Clarabel, other p", "Cost, p = 2", "Cost, p = ∞"]
    rows = [[None if cell != cell else cell for cell in row] for row in rows]  # NaN becomes an empty cell
    table = tabulate(rows, header, "github", floatfmt=".1f")
    print(table)
    replace_section("constraints", table)


if __name__ == "__main__":
    main()
