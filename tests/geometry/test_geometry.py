import itertools
import math

import numpy as np
import pytest
from conftest import PS
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

import pnsvm
from pnsvm import geometry
from pnsvm.io.generated import generate


def build_hull_problem(points, p=2, nu="hard"):
    return pnsvm.Problem(points, np.ones(len(points)), p, nu, fit_intercept=False)


def generate_points(seed, column_count):
    generator = np.random.default_rng(seed)
    points = generator.normal(size=(generator.integers(2, 12), column_count))
    return points * np.sign(points @ generator.normal(size=column_count))[:, None]


@pytest.mark.parametrize(("p", "distance"), [(1, 2.5), (2, 2), (math.inf, 10 / 7)])
def test_distance_and_nearest_point(p, distance):
    x = np.array([1.0, 2.0])
    w = np.array([3.0, 4.0])
    nearest = geometry.nearest_point(x, w, p, -1)
    assert geometry.p_distance(x, w, p, -1) == pytest.approx(distance)
    assert (nearest @ w, np.linalg.norm(nearest - x, p)) == pytest.approx((1, distance))


def test_weights_from_point_matches_equation_16():
    assert geometry.weights_from_point([3, -4], 3) == pytest.approx(np.array([9, -16]) / 91 ** (2 / 3))
    assert geometry.weights_from_point([3e200, 4e200], 1e4).tolist() == pytest.approx([0, 1])


def test_outline_equals_convex_hull_of_triple_means():
    points = np.random.default_rng(0).normal(size=(9, 2))
    means = np.array([np.mean(triple, axis=0) for triple in itertools.combinations(points, 3)])
    outline = geometry.hull_outline(build_hull_problem(points, nu=1 / 3))
    assert np.allclose(np.sort(outline, axis=0), np.sort(means[ConvexHull(means).vertices], axis=0))


@pytest.mark.parametrize("seed", range(12))
def test_cosines_satisfy_angle_bound(seed):
    for p in PS:
        result = geometry.cosines(build_hull_problem(generate_points(seed, 2 + seed), p))
        assert min(result[:3]) >= result.bound - 1e-6


@pytest.mark.parametrize("seed", range(20))
def test_w_lies_in_normal_cone(seed):
    """§4.2, and with one normal §4.1. Qhull's facets are the independent reference."""
    column_count = 2 + seed % 2
    points = generate_points(seed, column_count)
    for p in (1.5, 2, 3):
        contact = geometry.contact(build_hull_problem(points, p))
        assert nnls(contact.normals.T, contact.w)[1] < 1e-4
        if len(points) > column_count:
            facets = ConvexHull(points).equations
            active_normals = -facets[np.abs(facets @ np.append(contact.v, 1)) < 1e-6, :-1]
            assert np.allclose(np.sort(active_normals, axis=0), np.sort(contact.normals, axis=0), atol=1e-6)
            assert contact.on_facet == (len(active_normals) == 1)


def test_plot_shows_hulls_and_margins():
    axes = geometry.plot_classifier(pnsvm.Problem(*generate(40, 2), p=3, nu=0.6))
    assert (len(axes.patches), len(axes.lines), axes.get_aspect()) == (2, 3, 1)


@pytest.mark.parametrize(("factor", "shift"), [([1, 1], [1e7, 0]), ([1e-5, 1e-5], [48.85, 2.35]), ([1, 1e11], [0, 0])])
def test_outline_is_equivariant_under_scaling_and_shift(factor, shift):
    X, y = generate(60, 2)
    outline, transformed_outline = (
        geometry.hull_outline(pnsvm.Problem(points, y, nu=0.5), y.max()) for points in (X, X * factor + shift)
    )
    assert np.allclose((transformed_outline - shift) / factor, outline, atol=1e-6)
