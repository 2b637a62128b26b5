"""Arrays on a device give the results of NumPy arrays. CuPy is tested where there is a GPU."""

import math
from importlib.util import find_spec

import numpy as np
import pytest
from conftest import PS
from sklearn.datasets import make_blobs

import pnsvm
from pnsvm.io.generated import generate
from pnsvm.testing import conformance_test


@pytest.fixture(params=["array_api_strict", "cupy"])
def to_device(request):
    library = pytest.importorskip(request.param)
    if request.param == "array_api_strict":
        return lambda array: library.asarray(array, device=library.Device("device1"))
    return library.asarray


test_conformance_on_gpu = pytest.mark.skipif(not find_spec("cupy"), reason="CuPy is not installed")(
    conformance_test("native", {"device": "gpu"})
)


@pytest.mark.parametrize("shape", [(20_000, 8), (20, 90)])
@pytest.mark.parametrize(("backend", "p"), [("native", p) for p in PS] + [("highs", 1)])
def test_solve(to_device, backend, p, shape):
    X, y = generate(*shape)
    X = (X + 500 * (np.arange(shape[1]) == 0)).astype(np.float32)
    result = pnsvm.solve(pnsvm.Problem(to_device(X), to_device(y), p, 0.4), backend)
    assert result.margin == pytest.approx(pnsvm.solve(pnsvm.Problem(X, y, p, 0.4), "native").margin, rel=2e-6)
    assert np.allclose(result.distance(to_device(X)), result.distance(X))
    assert not [stage for stage in result.stages if stage.ended in ("stalled", "broke down")]


@pytest.mark.parametrize(
    "parameters",
    [
        {"multi_class": "ovo"},
        {"multi_class": "ovr"},
        {"multi_class": "ovr", "p": math.inf},
        {"multi_class": "ovr", "nu": 0.15},
        {"multi_class": "ovr", "probability": True, "class_weight": "balanced"},
        {"C": 0.1},
    ],
)
@pytest.mark.parametrize("class_count", [2, 4])
def test_classifier(to_device, class_count, parameters):
    X, y = make_blobs(400, 12, centers=class_count, cluster_std=5, random_state=0)
    weights = 1.0 + np.arange(400) % 2
    expected = pnsvm.NuSVMClassifier(**parameters).fit(X, y, weights)
    classifier = pnsvm.NuSVMClassifier(**parameters).fit(to_device(X), to_device(y), to_device(weights))
    assert np.allclose(classifier.decision_function(to_device(X)), expected.decision_function(X), atol=0.05)


def test_cross_validation(to_device, data):
    X, y = data
    search = pnsvm.NuSVMClassifierCV([2, 1], 2, 2)
    assert search.fit(to_device(X), y).best_score_ == pytest.approx(search.fit(X, y).best_score_)
