"""Helpers for testing the native methods and presolve."""

import math

import numpy as np
import pytest

import pnsvm

LP_NORMS = [1, math.inf]


def solve_without_fallback(problem, method, **settings):
    """Solve with the native backend, and assert that no stage failed, so that no fallback hides a defect."""
    result = pnsvm.solve(problem, "native", options={"method": method}, **settings)
    assert result.stages[-1].ended == "solved"
    assert not [stage for stage in result.stages if stage.ended in ("stalled", "broke down")]
    return result


def compute_reference_margin(problem):
    """Return the margin from the interior-point method without reductions, as a `pytest.approx`."""
    return pytest.approx(solve_without_fallback(problem, "interior-point", reduce=False).margin, rel=2e-6)


def generate_text_data(row_count=150, column_count=3000):
    """Return text-like data: most columns have one nonzero, and some are multiples of others."""
    generator = np.random.default_rng(0)
    X = generator.random((row_count, column_count)) * (
        generator.random((row_count, column_count)) < 0.7 / np.arange(1, column_count + 1) ** 0.6
    )
    X[:, -50:] = -2.5 * X[:, :50]
    return X, X[:, :20] @ generator.normal(size=20) > 0
