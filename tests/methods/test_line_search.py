"""The line search of the Newton methods."""

import pytest

from pnsvm.methods.line_search import SLOPE_TOL, search_step_length


@pytest.mark.parametrize("root", [0.01, 0.3, 1, 2.5])
def test_line_search_stops_near_zero_slope(root):
    assert search_step_length(lambda length: length - root, root, max_step=3) == pytest.approx(root, rel=SLOPE_TOL)
