"""One large solve and a fit of 100 dense classes, on a GPU and on the same machine's processor cores.

python benchmarks/gpu.py
"""

import argparse
import math
import os

import cupy
from timing import measure_time

import pnsvm

CLASS_SEPARATION = 0.15  # of the class means, per column; it gives about 85% accuracy


def create_binary_data(row_count, column_count):
    rng = cupy.random.default_rng(0)
    X = rng.standard_normal((row_count, column_count))
    scores = X @ rng.standard_normal(column_count) / math.sqrt(column_count)
    return X, (scores + 0.3 * rng.standard_normal(row_count) > 0).get()


def create_multiclass_data(row_count, column_count, class_count):
    rng = cupy.random.default_rng(0)
    y = cupy.arange(row_count) % class_count
    means = CLASS_SEPARATION * rng.standard_normal((class_count, column_count))
    return means[y] + rng.standard_normal((row_count, column_count)), y.get()


def measure_on_gpu(function):
    """Return the time of a second call, since the first compiles CuPy's kernels."""
    function()
    return measure_time(function)


def benchmark_solve(row_count, column_count, ps):
    X, y = create_binary_data(row_count, column_count)
    host_X = X.get()
    for p in ps:
        gpu_seconds, gpu_result = measure_on_gpu(lambda: pnsvm.solve(pnsvm.Problem(X, y, p, 0.3)))
        cpu_seconds, cpu_result = measure_time(lambda: pnsvm.solve(pnsvm.Problem(host_X, y, p, 0.3)))
        print(
            f"solve, {row_count:,} × {column_count:,}, p={p:g}: CPU {cpu_seconds:.2f} s, GPU {gpu_seconds:.2f} s, "
            f"{cpu_seconds / gpu_seconds:.1f}×; margins differ by {abs(gpu_result.margin / cpu_result.margin - 1):.0e}",
            flush=True,
        )


def benchmark_fit(row_count, column_count, class_count):
    X, y = create_multiclass_data(row_count, column_count, class_count)
    host_X = X.get()
    gpu_seconds, classifier = measure_on_gpu(lambda: pnsvm.NuSVMClassifier(multi_class="ovr").fit(X, y))
    name = f"fit, {row_count:,} × {column_count:,}, {class_count} classes"
    print(f"{name}: GPU {gpu_seconds:.2f} s, training accuracy {classifier.score(X, y):.4f}", flush=True)
    for n_jobs in (-1, 1):
        seconds, classifier = measure_time(pnsvm.NuSVMClassifier(multi_class="ovr", n_jobs=n_jobs).fit, host_X, y)
        accuracy = classifier.score(host_X, y)
        print(
            f"{name}: CPU, n_jobs={n_jobs}: {seconds:.2f} s, {seconds / gpu_seconds:.1f}×, {accuracy:.4f}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--p", type=float, nargs="*", default=[2, 3, math.inf], help="for the large solve")
    arguments = parser.parse_args()
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), f"and {os.process_cpu_count()} cores")
    X, y = create_multiclass_data(2_000, 300, 4)
    for p in (2, math.inf):
        pnsvm.NuSVMClassifier(p, multi_class="ovr").fit(X.get(), y)  # loads the compiled code
    benchmark_fit(100_000, 512, 100)
    benchmark_solve(20_000, 50, [2])
    benchmark_solve(1_000_000, 500, arguments.p)


if __name__ == "__main__":
    main()
