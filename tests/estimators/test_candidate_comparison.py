"""A candidate is scored on further tests only while it can still win."""

from types import SimpleNamespace

import numpy as np
import pytest

from pnsvm.estimators.candidate_comparison import CandidateComparison

ROW_COUNT = 100


class ScriptedTest:
    """Each candidate is a list of error counts, one for each test."""

    def __init__(self, index, fitted_tests):
        self.index = index
        self.fitted_tests = fitted_tests
        self.X = None
        self.class_indices = np.zeros(ROW_COUNT, int)
        self.fitted_class_indices = np.arange(2)
        self.weights = np.ones(ROW_COUNT)

    def fit(self, error_counts):
        self.fitted_tests.append(self.index)
        predicted = 1 * (np.arange(ROW_COUNT) < error_counts[self.index])
        return SimpleNamespace(predictor=SimpleNamespace(predict_class_indices=lambda _: predicted))


@pytest.mark.parametrize(
    ("error_counts", "expected_test_count", "expected_win"),
    [
        ([30, 0, 0, 0], 1, False),
        ([20, 21, 0, 0], 2, False),
        ([20, 10, 10, 10], 4, True),
        ([19, 19, 19, 24], 4, False),
    ],
)
def test_losing_candidate_is_abandoned_early(error_counts, expected_test_count, expected_win):
    fitted_tests = []
    tests = [ScriptedTest(index, fitted_tests) for index in range(4)]
    comparison = CandidateComparison(SimpleNamespace(is_imbalanced=False), [20] * 4, tests, min_effect=0.05)
    fitted_tests.clear()
    assert comparison.try_candidate(error_counts) is expected_win
    assert fitted_tests == list(range(expected_test_count))
