"""Time default fits on ill-conditioned data and on well-conditioned data of the same shape, on one thread.

python benchmarks/ill_conditioned_data.py               # rewrites its table in docs/performance.md
python benchmarks/ill_conditioned_data.py --only text   # the rows whose name contains "text"; writes no files
"""

import argparse
import math
import warnings

import numpy as np
from data_transformations import FAMILIES, TRANSFORMATIONS, keep_unchanged
from docs_tables import replace_section
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import measure_time

import pnsvm
from pnsvm.methods.jit_warmup import load_kernels

PS = (1, 2, math.inf)
SLOWDOWN_THRESHOLD = 5  # a fit is highlighted if it is this many times slower than on the unmodified data
MIN_HIGHLIGHT_SECONDS = 1.0  # and takes longer than this


def measure_fit(transform, X, p, time_limit):
    """Return the seconds of a fit on the transformed data, or infinity if it is not certified."""
    X, y = transform(np.random.default_rng(1), X)
    try:
        return measure_time(pnsvm.NuSVMClassifier(p=p, time_limit=time_limit).fit, X, y)[0]
    except pnsvm.NotCertifiedError:
        return math.inf


def format_cell(seconds, reference_seconds):
    text = "failed" if seconds == math.inf else f"{seconds:.2f}"
    return f"**{text}**" if seconds > max(SLOWDOWN_THRESHOLD * reference_seconds, MIN_HIGHLIGHT_SECONDS) else text


def measure_family(family, name_filter, time_limit):
    """Yield the table rows of one family: the unmodified data, then each transformation that matches."""
    generate_data, *shapes = FAMILIES[family]
    names = [name for name in TRANSFORMATIONS[family] if name_filter in f"{family}, {name}"]
    if not names:
        return
    cases = [(X, p) for X in (generate_data(*shape) for shape in shapes) for p in PS]
    reference_times = [measure_fit(keep_unchanged, X, p, time_limit) for X, p in cases]
    sizes = " and ".join(f"{row_count:,} × {column_count:,}" for row_count, column_count in shapes)
    yield [f"*Plain {family}, {sizes}*", *map(format_cell, reference_times, reference_times, strict=True)]
    for name in names:
        times = [measure_fit(TRANSFORMATIONS[family][name], X, p, time_limit) for X, p in cases]
        yield [name.capitalize(), *map(format_cell, times, reference_times, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="run only the rows whose name contains this text")
    parser.add_argument("--limit", type=float, default=30, help="seconds after which a fit counts as failed")
    arguments = parser.parse_args()
    rows = []
    warnings.simplefilter("ignore")
    load_kernels()
    with threadpool_limits(1):
        for family in FAMILIES:
            for row in measure_family(family, arguments.only, arguments.limit):
                print(f"{row[0]:50}", *(f"{cell:>10}" for cell in row[1:]), flush=True)
                rows.append(row)
    header = ["Seconds", *(f"{size}, p = {p:g}" for size in ("Medium", "Large") for p in PS)]
    if not arguments.only:
        replace_section("ill-conditioned data", tabulate(rows, header, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
