"""Coordinate descent on many one-vs-rest problems at once, against LIBSVM and LIBLINEAR."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

from pnsvm import NuSVMClassifier
from pnsvm.methods.coordinate_descent import method, scalar

WORDS_PER_ROW = 60


def generate_documents(row_count, class_count):
    """A fifth of a row's words come from its class's range. The first row is empty."""
    rng = np.random.default_rng(0)
    y = np.arange(row_count) % class_count
    words = rng.integers(0, 3_000, (row_count, WORDS_PER_ROW))
    words[:, ::5] = 50 * y[:, None] + words[:, ::5] % 80
    rows = np.arange(row_count).repeat(WORDS_PER_ROW)
    X = sp.csr_matrix((1.0 * (rows > 0), (rows, words.ravel())))
    X.eliminate_zeros()
    return normalize(X), y


def fail(*_):
    pytest.fail("the scalar iteration ran")


@pytest.mark.parametrize("class_count", [3, 16, 21])
def test_default_tolerance_needs_no_scalar_epoch(class_count, monkeypatch):
    monkeypatch.setattr(scalar, "run_epochs", fail)
    X, y = generate_documents(500, class_count)
    weights = 1.0 + np.arange(len(y)) % 4
    classifier = NuSVMClassifier(C=0.7, multi_class="ovr").fit(X, y, weights)
    assert {stage.method for stages in classifier.stages_ for stage in stages} == {"coordinate descent"}
    expected = SVC(C=0.7, kernel="linear", tol=1e-6).fit(X, y == 1, weights)
    assert np.allclose(classifier.decision_function(X)[:, 1], expected.decision_function(X), atol=0.02)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_scalar_epochs_continue_to_a_tolerance_below_float32(fit_intercept, monkeypatch):
    monkeypatch.setattr(method, "start_c_svms", fail)
    X, y = generate_documents(500, 5)
    classifier = NuSVMClassifier(C=0.7, multi_class="ovr", fit_intercept=fit_intercept, tol=1e-9).fit(X, y)
    assert {stage.method for stages in classifier.stages_ for stage in stages} == {"coordinate descent"}
    reference = SVC(C=0.7, kernel="linear", tol=1e-7)
    if not fit_intercept:
        reference = LinearSVC(C=0.7, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**6)
    expected = OneVsRestClassifier(reference).fit(X, y)
    assert np.allclose(classifier.decision_function(X), expected.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("factor", [1e-30, 1e-5, 1e5, 1e30])
def test_model_does_not_depend_on_the_scale_of_the_rows(factor):
    X, y = generate_documents(500, 5)
    actual = NuSVMClassifier().fit(X * factor, y)
    assert {stage.method for stages in actual.stages_ for stage in stages} == {"coordinate descent"}
    expected = NuSVMClassifier().fit(X, y)
    assert np.allclose(actual.decision_function(X * factor), expected.decision_function(X), atol=0.02)


def test_vector_operations_run_without_compiler():
    script = """
import numpy as np, scipy.sparse as sp, pnsvm
X = sp.random_array((30, 3_000), density=0.25, rng=0)
print(pnsvm.NuSVMClassifier(C=1, multi_class="ovr").fit(X, np.arange(30) % 3).margin_[0])
"""
    margins = [
        float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": flag}))
        for flag in "01"
    ]
    assert margins[0] == pytest.approx(margins[1], rel=1e-3)
