"""Time the Pyomo backends, large inputs, nu="auto", the estimators, the readers, interruption and the commands.

python benchmarks/features.py [SECTION ...]
"""

import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from baselines import Task, build_dual_program, prepare_highs
from cases import CASES, generate_gaussian, generate_text
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from timing import compute_geometric_mean, measure_min_time, measure_time

import pnsvm

PS = (1, 1.5, 2, 3, math.inf)


def solve_problem(X, y, p=2, nu=0.3, backend="native", **settings):
    return pnsvm.solve(pnsvm.Problem(X, y, p, nu), backend, **settings)


def measure_handover():
    """Time the Pyomo backends at the sizes where they take about 0.1 s."""
    for shape in [
        (100, 10),
        (500, 10),
        (300, 30),
        (1000, 10),
        (600, 30),
        (1000, 30),
        (2000, 10),
        (60, 150),
        (60, 300),
        (30, 600),
    ]:
        X, y = generate_gaussian(*shape)
        times = [measure_min_time(lambda p=p: solve_problem(X, y, p, 0.4, "by-p")) for p in (1, 2, 3)]
        print(f"{shape}: LP {times[0]:.3f} s, QP {times[1]:.3f} s, NLP {times[2]:.3f} s")
    problem = pnsvm.Problem(*generate_gaussian(50_000, 50))
    print(f"build_model at 50,000 x 50: {measure_min_time(lambda: pnsvm.build_model(problem), 2):.2f} s")


def measure_reduction():
    """Time each Pyomo backend with row reduction against a direct call of its solver on the full problem."""
    import cvxopt

    X, y = generate_gaussian(100_000, 50)
    for p in (1, math.inf):
        direct_seconds = prepare_highs(Task(X, y, p, 0.3, True), "ipm")(1e-7)[0]
        reduced_seconds = measure_min_time(lambda: solve_problem(X, y, p, backend="highs"), 2)
        print(f"highs, p={p}: {reduced_seconds:.1f} s; directly {direct_seconds:.1f} s")
    reduced_seconds = measure_min_time(lambda: solve_problem(X, y, 2, backend="cvxopt"), 1)
    program = build_dual_program(Task(X, y, 2, 0.3, True))
    alpha_selection = sp.eye_array(len(y), len(program["c"]))
    P, G, A = (
        cvxopt.spmatrix(matrix.data, matrix.row.tolist(), matrix.col.tolist(), matrix.shape)
        for matrix in (
            program["P"].tocoo(),
            sp.vstack([alpha_selection, -alpha_selection]).tocoo(),
            program["A"].tocoo(),
        )
    )
    c, h, b = map(cvxopt.matrix, (program["c"], np.repeat([1.0, 0.0], len(y)), program["b"]))
    options = {"show_progress": False, "abstol": 1e-30, "reltol": 1e-6}
    direct_seconds = measure_time(lambda: cvxopt.solvers.qp(P, c, G, h, A, b, options=options))[0]
    print(f"cvxopt, p=2: {reduced_seconds:.1f} s; directly {direct_seconds:.1f} s")
    reduced_seconds = measure_min_time(lambda: solve_problem(X, y, 3, backend="nlp"), 1)
    full_result = solve_problem(X, y, 3, backend="nlp", reduce=False)
    print(f"nlp, p=3: {reduced_seconds:.1f} s; POUNCE alone on the full problem {full_result.timings['solve']:.1f} s")


def measure_large_inputs():
    """Measure time and peak memory on the largest inputs, and on a tenth of the rows."""
    for (X, y), tol in [
        (generate_gaussian(100_000, 50), 1e-6),
        (generate_gaussian(1_000_000, 50), 1e-6),
        (generate_text(200_000, 200_000), 1e-3),
    ]:
        data_bytes = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        solve_problem(X[:2000], y[:2000], tol=0.1)
        for p in PS:
            tracemalloc.start()
            seconds, result = measure_time(lambda: solve_problem(X, y, p, tol=tol))
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"{X.shape} p={p}: {seconds:.2f} s, gap {result.gap:.0e}, "
                f"{peak_bytes / data_bytes:.2f} x the data allocated"
            )


def measure_nu_selection():
    """Time nu="auto" and the detection of a zero margin, relative to one solve at a given nu."""

    def solve_with_zero_margin(X, y, nu):
        with suppress(pnsvm.ZeroMarginError):
            solve_problem(X, y, nu=nu)

    selection_ratios = []
    zero_margin_ratios = []
    for name, (group, _, load_data) in CASES.items():
        if group == "real text":
            continue
        X, y = load_data()
        nu = pnsvm.choose_nu(X, y)
        min_nu = pnsvm.nu_range(X, y)[0]
        solve_seconds = measure_min_time(lambda: solve_problem(X, y, nu=nu))
        selection_ratios.append(measure_min_time(lambda: pnsvm.choose_nu(X, y)) / solve_seconds)
        zero_margin_ratios.append(
            measure_min_time(lambda: solve_with_zero_margin(X, y, min_nu / 2), 1) / solve_seconds
            if min_nu > 0
            else math.nan
        )
        print(
            f"{name:22} solve {solve_seconds:.4f} s, choose_nu {selection_ratios[-1]:.2f} x, "
            f"zero margin {zero_margin_ratios[-1]:.1f} x",
            flush=True,
        )
    print(
        f"geometric means: choose_nu {compute_geometric_mean(selection_ratios):.2f} x, "
        f"zero margin {compute_geometric_mean(zero_margin_ratios):.1f} x"
    )


def measure_estimators():
    for name, (X, y) in {
        "300,000 x 50": generate_gaussian(300_000, 50),
        "text 50,000 x 50,000": generate_text(50_000, 50_000),
    }.items():
        solve_seconds = measure_min_time(lambda: solve_problem(X, y), 7)
        estimator_seconds = measure_min_time(lambda: pnsvm.NuSVMClassifier(nu=0.3).fit(X, y), 7)
        print(f"{name}: solve {solve_seconds:.3f} s, the estimator {estimator_seconds / solve_seconds - 1:+.1%}")
    for shape in [(500, 20), (3000, 60), (40_000, 30)]:
        X, y = generate_gaussian(*shape)
        grid = {"nu": list(np.linspace(0.3, 0.75, 10)), "p": [1, 2, math.inf]}
        cv_seconds = measure_min_time(lambda: pnsvm.NuSVMClassifierCV(grid["p"], grid["nu"]).fit(X, y), 1)
        grid_search_seconds = measure_min_time(lambda: GridSearchCV(pnsvm.NuSVMClassifier(), grid).fit(X, y), 1)
        print(
            f"{shape}: NuSVMClassifierCV {cv_seconds:.2f} s, GridSearchCV {grid_search_seconds:.2f} s, "
            f"{grid_search_seconds / cv_seconds:.1f} x"
        )


def measure_readers():
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (2_000, 200_000):
            csv_path = Path(directory, "a.csv")
            libsvm_path = str(Path(directory, "a.svm"))
            X, y = generate_gaussian(row_count, 30)
            pd.DataFrame(X.round(6)).add_prefix("x").assign(kind=np.where(y > 0, "yes", "no")).to_csv(
                csv_path, index=False
            )
            dump_svmlight_file(*generate_text(row_count // 2, 20_000), libsvm_path)
            for file, baseline_reader in ((csv_path, pd.read_csv), (libsvm_path, load_svmlight_file)):
                times = [measure_min_time(lambda: read(file)) for read in (pnsvm.read_data, baseline_reader)]
                print(
                    f"{Path(file).stat().st_size / 1e6:.1f} MB: read_data {times[0]:.3f} s, "
                    f"{baseline_reader.__name__} {times[1]:.3f} s"
                )


def measure_stop_latency():
    """Measure the maximum latency from a time limit or SIGINT to the end of a solve."""
    dense = generate_gaussian(6000, 400)
    sparse = generate_text(20_000, 3000)
    jobs = [("highs", dense, 1), ("cvxopt", dense, 1), ("nlp", dense, 3), ("native", sparse, 1)]
    for backend, data, p in jobs:
        solve_problem(*generate_gaussian(300, 300), p, backend=backend)
        latencies = {"time limit": [], "Ctrl-C": []}
        for delay_seconds in (0.5, 1.5, 3, 5):
            start_time = time.perf_counter()
            with suppress(pnsvm.NotCertifiedError):
                solve_problem(*data, p, backend=backend, time_limit=delay_seconds)
            latencies["time limit"].append(time.perf_counter() - start_time - delay_seconds)
            interrupt_timer = threading.Timer(delay_seconds, os.kill, [os.getpid(), signal.SIGINT])
            start_time = time.perf_counter()
            interrupt_timer.start()
            with suppress(KeyboardInterrupt):
                solve_problem(*data, p, backend=backend)
                interrupt_timer.cancel()
            latencies["Ctrl-C"].append(time.perf_counter() - start_time - delay_seconds)
        print(
            f"{backend}: " + ", ".join(f"{cause} {max(delays):+.2f} s" for cause, delays in latencies.items()),
            flush=True,
        )


def measure_commands():
    with tempfile.TemporaryDirectory() as directory:
        for name, row_count in (("small", 300), ("large", 200_000)):
            np.savetxt(Path(directory, f"{name}.csv"), np.column_stack(generate_gaussian(row_count, 20)), "%.6g", ",")
        command_lines = ["--help", "backends", "compare", "export small.csv -o a.lp", "backends --check native"]
        for data in ("small.csv", "large.csv"):
            command_lines += [f"fit {data} -o model", f"predict model {data}", f"evaluate model {data}"]
        for line in command_lines:
            command = [sys.executable, "-m", "pnsvm", *line.split()]
            seconds = measure_min_time(
                lambda: subprocess.run(command, cwd=directory, capture_output=True, check=True), 2
            )
            print(f"pnsvm {line}: {seconds:.2f} s")


SECTIONS = {
    "handover": measure_handover,
    "reduction": measure_reduction,
    "size": measure_large_inputs,
    "auto": measure_nu_selection,
    "estimators": measure_estimators,
    "readers": measure_readers,
    "stopping": measure_stop_latency,
    "commands": measure_commands,
}


def main():
    for name, measure_section in SECTIONS.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            print(f"== {name}", flush=True)
            with threadpool_limits(1):
                measure_section()


if __name__ == "__main__":
    main()
