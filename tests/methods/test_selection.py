"""Every caller takes the method that the table gives."""

import math

import numpy as np
import pytest
import scipy.sparse as sp

import pnsvm
from pnsvm.core.batch import ProblemBatch
from pnsvm.io.generated import generate
from pnsvm.methods.selection import select_methods


def create_data(shape, density):
    X, y = generate(*shape)
    return (X if density == 1 else sp.csr_array(X * (np.random.default_rng(0).random(shape) < density))), y


@pytest.mark.parametrize(
    ("shape", "density", "p", "expected"),
    [
        ((270, 13), 1, 2, "batched interior-point"),
        ((270, 13), 1, 3, "interior-point"),
        ((3_000, 20), 1, 2, "augmented Lagrangian"),
        ((3_000, 20), 1, math.inf, "augmented Lagrangian"),
        ((100_000, 20), 1, 1.5, "augmented Lagrangian"),
        ((3_000, 40), 1, 1, "tall smoothing"),
        ((3_000, 200), 1, 3, "tall smoothing"),
        ((600, 400), 1, 2, "coordinate descent"),
        ((400, 900), 0.02, 2, "coordinate descent"),
        ((400, 900), 0.02, math.inf, "descent"),
        ((200, 900), 0.02, math.inf, "interior-point"),
        ((40, 900), 1, 3, "wide smoothing"),
    ],
)
def test_solve_and_estimator_use_the_same_method(shape, density, p, expected):
    X, y = create_data(shape, density)
    problem = pnsvm.Problem(X, y, p, 0.7)
    assert select_methods(ProblemBatch.from_problem(problem))[0].name == expected
    result = pnsvm.solve(problem, "native", tol=1e-3)
    (stages,) = pnsvm.NuSVMClassifier(p, 0.7, tol=1e-3).fit(X, y).stages_
    assert result.stages[0].method == expected
    assert [(stage.method, stage.iterations) for stage in stages] == [(s.method, s.iterations) for s in result.stages]
    assert not [stage for stage in stages if stage.ended in ("stalled", "broke down")]

    warm = pnsvm.solve(problem, "native", tol=1e-3, start=result)
    assert (warm.iterations, warm.margin) == (0, pytest.approx(result.margin, rel=1e-3))


def test_toy_data_loads_no_compiled_code(site):
    script = """
import sys, pnsvm
from sklearn import datasets
for load in (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer):
    pnsvm.NuSVMClassifier().fit(*load(return_X_y=True))
print("numba" in sys.modules)
"""
    assert site.python("-c", script)[1] == "False\n"


def test_failed_batch_method_is_recorded_and_not_repeated(monkeypatch):
    monkeypatch.setattr("pnsvm.methods.augmented_lagrangian.MAX_ITERATIONS", 1)
    (stages,) = pnsvm.NuSVMClassifier(nu=0.5).fit(*generate(3_000, 10)).stages_
    assert [(stage.method, stage.ended) for stage in stages[:2]] == [
        ("augmented Lagrangian", "stalled"),
        ("tall smoothing", "handed over"),
    ]
