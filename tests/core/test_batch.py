"""The batched computations agree with those for one problem."""

import numpy as np
import pytest

import pnsvm
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.batch_certificate import certify_batch
from pnsvm.core.score_profile import ScoreProfile
from pnsvm.kit import margin_of

pytestmark = pytest.mark.parametrize("seed", range(8))


def create_batch(seed):
    """Return three problems of different lengths, with weights for odd seeds and an intercept for the first four."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3)).round(1)
    base = pnsvm.Problem(X, np.arange(30) % 2, fit_intercept=seed < 4)
    rows = np.array([rng.permutation(30) for _ in range(3)])
    y = np.where(X[rows, 0] + 0.5 * rng.normal(size=rows.shape) > 0, 1.0, -1.0) * (np.arange(30) < [[30], [24], [19]])
    weights = rng.integers(0, 4, y.shape) * np.abs(y) if seed % 2 else None
    batch = ProblemBatch(base, y, weights, np.zeros(3), None, rows, X[rows] * np.abs(y)[:, :, None])
    return batch.replace_parameters(2, nu=0.9 * batch.nu_max), rng


def test_score_profile_matches_margin_of(seed):
    batch, rng = create_batch(seed)
    w = [1, 0, 0] + 0.1 * rng.normal(size=(3, 3))
    profile = ScoreProfile(batch, w)
    margins = profile.compute_margins(batch.nu)[0]
    for index, min_nu in enumerate(profile.compute_min_nu()):
        problem = batch.get_problem(index)
        scores = problem.scores(w[index])
        assert margins[index] == pytest.approx(margin_of(problem, scores)[0])
        if min_nu > 0:
            assert margin_of(problem.replace(nu=min_nu), scores)[0] == pytest.approx(0, abs=1e-9)
        else:
            assert margin_of(problem.replace(nu="hard"), scores)[0] > 0


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_batch_certificate_brackets_the_margin_for_any_input(p, seed):
    batch, rng = create_batch(seed)
    batch = batch.replace_parameters(p)
    results = [pnsvm.solve(batch.get_problem(index), "nlp") for index in range(3)]
    for noise in (1e-3, 1):
        w = np.array([result.w for result in results]) + noise * rng.normal(size=(3, 3))
        alpha = np.array([np.pad(result.alpha, (0, 30 - len(result.alpha))) for result in results])
        thresholds = np.array([[each.beta - each.intercept, each.beta + each.intercept] for each in results])
        solution = BatchSolution(w, alpha + 0.1 * noise * rng.normal(size=alpha.shape), thresholds)
        certificate = certify_batch(batch, solution)
        assert ((certificate.alpha >= 0) & (certificate.alpha <= batch.upper_bounds * (1 + 1e-15))).all()
        assert batch.sum_by_group(certificate.alpha) == pytest.approx(1 / batch.group_count)
        assert (certificate.lower <= [result.upper_bound for result in results]).all()
        assert (certificate.upper >= [result.margin for result in results]).all()
        assert noise == 1 or (certificate.gap < 0.05).all()
