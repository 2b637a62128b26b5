"""Solve from a memory-mapped file, counting passes and allocations.

python benchmarks/out_of_core.py --rows 20000000
"""

import argparse
import math
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from timing import measure_time

import pnsvm
from pnsvm.core.operators.blocked import BlockedMatrix

PS = (1, 2, 3, math.inf)


def write_data(path, rows, columns):
    rng = np.random.default_rng(0)
    X, y = np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns)), np.empty(rows, dtype=np.int8)
    true_weights = rng.normal(size=columns) / math.sqrt(columns)
    for start in range(0, rows, 200_000):
        block = X[start : start + 200_000]
        block[:] = rng.standard_normal(block.shape, dtype=np.float32)
        y[start : start + 200_000] = block @ true_weights + 0.3 * rng.normal(size=len(block)) > 0
    X.flush()
    return y


def count_calls(method, calls):
    def wrapper(self, *arguments):
        calls.append(self.streamed)
        return method(self, *arguments)

    return wrapper


def benchmark_memory_map(rows, columns):
    calls = []  # selecting rows counts as a full pass, though it reads far less
    BlockedMatrix.iter_blocks, BlockedMatrix.take = (
        count_calls(BlockedMatrix.iter_blocks, calls),
        count_calls(BlockedMatrix.take, calls),
    )
    with tempfile.TemporaryDirectory() as directory:
        y = write_data(Path(directory, "X.npy"), rows, columns)
        X = np.load(Path(directory, "X.npy"), mmap_mode="r")
        pass_seconds = min(measure_time(lambda: BlockedMatrix(X, None).matvec(np.ones(columns)))[0] for _ in range(2))
        print(f"One plain pass, X @ w in float64: {pass_seconds:.2f} s")
        for p in PS:
            calls.clear()
            tracemalloc.start()
            seconds, gap = measure_time(lambda: pnsvm.solve(pnsvm.Problem(X, y, p, 0.3)).gap)
            vectors = tracemalloc.get_traced_memory()[1] / (8 * rows)
            tracemalloc.stop()
            print(
                f"p={p}: gap {gap:.0e}, {sum(calls)} passes, {seconds:.1f} s, {seconds / pass_seconds:.0f} × one pass, "
                f"peak {vectors:.1f} vectors of length N",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=50)
    arguments = parser.parse_args()
    benchmark_memory_map(arguments.rows, arguments.columns)
