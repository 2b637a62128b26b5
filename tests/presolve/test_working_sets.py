"""Row and column working sets."""

import numpy as np
import pytest
from support.native_solves import LP_NORMS, compute_reference_margin

import pnsvm
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.solution import PrimalDualPair, SolverOptions
from pnsvm.io.generated import generate
from pnsvm.methods.interior_point.method import solve_interior_point
from pnsvm.methods.polishing import polish
from pnsvm.methods.termination import ActiveSetEstimate
from pnsvm.presolve.row_working_set import RowWorkingSet
from pnsvm.presolve.working_set import solve_on_working_set


def test_nested_stage_times_are_not_double_counted():
    result = pnsvm.solve(pnsvm.Problem(*generate(6000, 4), 1, 0.4), "highs")
    assert [stage.method for stage in result.stages if stage.method != "highs"][-2:] == ["sample", "working set"]
    assert all(stage.seconds >= 0 for stage in result.stages)
    assert sum(stage.seconds for stage in result.stages) <= sum(result.timings.values())


@pytest.mark.parametrize("p", LP_NORMS)
def test_working_sets_grow_from_inaccurate_estimate(p):

    problem = pnsvm.Problem(*generate(200, 400), p, 0.6)
    scores = problem.scores(w := pnsvm.kit.link(problem.point(pnsvm.kit.even_alpha(problem)), p))
    alpha = problem.caps * (scores < np.quantile(scores, 0.6))
    tracker = BoundTracker(problem, SolverOptions())
    assert polish(tracker, ActiveSetEstimate(PrimalDualPair(alpha, w), 5, 5)).status == "solved"
    shapes = np.array([stage.shape for stage in tracker.options.stages[:-1]])
    assert (shapes[-1] > shapes[0]).all()
    assert tracker.lower == compute_reference_margin(problem)


def test_recenter_selects_best_point_on_segment():

    # The classes differ along the first column only, so the best w lies between these two.
    problem = pnsvm.Problem([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, 0, 0], nu="hard")
    overshooting = np.array([0.6, -0.8])
    rows = RowWorkingSet(problem, PrimalDualPair(None, np.array([0.6, 0.8])), 2).recenter(
        overshooting, problem.scores(overshooting)
    )
    assert (rows.w.tolist(), rows.margin) == (pytest.approx([1, 0]), pytest.approx(1))


def test_working_set_recenters_before_growing():

    problem = pnsvm.Problem(*generate(5000, 5), 2, 0.5)
    tracker = BoundTracker(problem, SolverOptions())
    inaccurate_w = pnsvm.solve(problem, "native").w + 0.1
    assert (
        solve_on_working_set(
            tracker, solve_interior_point, RowWorkingSet(problem, PrimalDualPair(None, inaccurate_w), 100)
        )
        == "solved"
    )
    assert tracker.options.stages[0].shape == tracker.options.stages[1].shape
