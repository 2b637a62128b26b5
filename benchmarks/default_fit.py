"""Time the default fit and scikit-learn's linear classifiers, on real data and one thread.

python benchmarks/default_fit.py                 # p = 2 and p = ∞; rewrites their tables in docs/performance.md
python benchmarks/default_fit.py --only news20   # the sets whose name contains this text; prints only
"""

import argparse
import math
import warnings
from functools import partial

import numpy as np
from docs_tables import replace_section
from real_sets import SETS, load_splits
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import compute_geometric_mean, measure_time

import pnsvm

MODELS_BY_P = {
    "2": {
        "pnsvm": pnsvm.NuSVMClassifier,
        "LinearSVC": partial(LinearSVC, random_state=0),
        "LogisticRegression": LogisticRegression,
    },
    "inf": {
        "pnsvm": partial(pnsvm.NuSVMClassifier, p=math.inf),
        "L1 LinearSVC": partial(LinearSVC, penalty="l1", random_state=0),
    },
}
MAX_SPLIT_COUNT = 5
MAX_RUN_COUNT = 5
REPEAT_BUDGET_SECONDS = 0.5  # a fit on one split is repeated until it has taken this long


def measure_fit(create_model, splits):
    """Return the mean over the splits of the shortest of a few fits, in milliseconds."""
    min_times = []
    for X, y, *_ in splits[:MAX_SPLIT_COUNT]:
        times = []
        while len(times) < MAX_RUN_COUNT and sum(times) < REPEAT_BUDGET_SECONDS:
            times.append(measure_time(create_model().fit, X, y)[0])
        min_times.append(min(times))
    return 1e3 * np.mean(min_times)


def format_milliseconds(milliseconds):
    return f"{milliseconds:,.1f}" if milliseconds < 10 else f"{milliseconds:,.0f}"


def measure_sets(models, names):
    """Return the table. The speedup is over the fastest baseline on each set."""
    rows = []
    all_times = []
    speedups = []
    for name in names:
        splits = load_splits(name)
        X, y, *_ = splits[0]
        times = [measure_fit(create_model, splits) for create_model in models.values()]
        all_times.append(times)
        speedups.append(min(times[1:]) / times[0])
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}"
        rows.append([name, shape, len(set(y)), *map(format_milliseconds, times), f"{speedups[-1]:.1f}×"])
        print(*rows[-1], sep="\t", flush=True)
    mean_times = [format_milliseconds(compute_geometric_mean(times)) for times in np.transpose(all_times)]
    rows.append(["**Geometric mean**", "", "", *mean_times, f"{compute_geometric_mean(speedups):.1f}×"])
    header = ["Data", "Rows × columns", "Classes", *(f"{name}, ms" for name in models), "Speedup"]
    return tabulate(rows, header, "github", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="only the sets whose name contains this text")
    parser.add_argument("--p", choices=list(MODELS_BY_P), help="only this p")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in ("news20, 2 classes", "a9a", "reuters8"):  # loads the compiled code
        pnsvm.NuSVMClassifier(p=math.inf).fit(*load_splits(name)[0][:2])
    for p in [arguments.p] if arguments.p else MODELS_BY_P:
        with threadpool_limits(1):
            table = measure_sets(MODELS_BY_P[p], [name for name in SETS if arguments.only in name])
        print(table)
        if not arguments.only:
            replace_section(f"default fit, p = {p}", table)


if __name__ == "__main__":
    main()
