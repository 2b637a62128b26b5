"""Timing helpers for the benchmarks."""

import time

import numpy as np


def measure_time(function, *args, **kwargs):
    """Call `function` once and return (seconds, return value)."""
    start_time = time.perf_counter()
    value = function(*args, **kwargs)
    return time.perf_counter() - start_time, value


def measure_min_time(function, run_count=3, warm_up=False):
    """Return the minimum duration of `run_count` calls, after one untimed call if `warm_up` is true."""
    if warm_up:
        function()
    return min(measure_time(function)[0] for _ in range(run_count))


def compute_geometric_mean(values):
    """Return the geometric mean, ignoring NaN."""
    return float(np.exp(np.nanmean(np.log(values))))
