"""The default regressor and LinearSVR, on standardized real data and one thread.

python benchmarks/regression.py     # rewrites its table in docs/performance.md
"""

import warnings
from functools import partial

import numpy as np
from docs_tables import replace_section
from real_sets import DATA
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVR
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import compute_geometric_mean, measure_min_time

import pnsvm

NAMES = ("abalone", "ailerons", "cadata", "concrete", "kin8nm")
HEADER = ["Data", "Rows × columns", "pnsvm, ms", "LinearSVR, ms", "Speedup", "pnsvm, error", "LinearSVR, error"]


def measure_model(model, X, y):
    """Return the milliseconds of a fit and the held-out mean absolute error, as means over five folds."""
    results = []
    for train, test in KFold(shuffle=True, random_state=0).split(X):
        seconds = measure_min_time(partial(model.fit, X[train], y[train]), run_count=2)
        results.append((1e3 * seconds, np.abs(model.predict(X[test]) - y[test]).mean()))
    return np.mean(results, axis=0)


def main():
    warnings.simplefilter("ignore")
    rows = []
    speedups = []
    for name in NAMES:
        arrays = np.load(DATA / f"{name}.npz")
        X, y = scale(arrays["X"].astype(float)), scale(arrays["y"])
        with threadpool_limits(1):
            milliseconds, error = measure_model(pnsvm.NuSVMRegressor(), X, y)
            baseline_milliseconds, baseline_error = measure_model(LinearSVR(random_state=0), X, y)
        speedups.append(baseline_milliseconds / milliseconds)
        times = f"{milliseconds:,.0f}", f"{baseline_milliseconds:,.0f}", f"{speedups[-1]:.1f}×"
        rows.append([name, f"{len(X):,} × {X.shape[1]}", *times, f"{error:.4f}", f"{baseline_error:.4f}"])
    rows.append(["**Geometric mean**", "", "", "", f"{compute_geometric_mean(speedups):.1f}×", "", ""])
    table = tabulate(rows, HEADER, "github", disable_numparse=True)
    print(table)
    replace_section("regression", table)


if __name__ == "__main__":
    main()
