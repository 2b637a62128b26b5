"""The generalization experiment: error rates with confidence intervals, and rank tests of p across data sets."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from pnsvm.comparison.formatting import format_backend, format_count, format_nu
from pnsvm.comparison.records import RunRecord, group_by

CONFIDENCE = 0.95
TIE_DIGITS = 12  # means that differ only by the order of summation are ties
MIN_FRIEDMAN_TREATMENTS = 3


class ErrorEstimate(NamedTuple):
    mean: float
    low: float
    high: float
    sample: str  # what the mean is over, such as "10 folds"


def estimate_cv_error(record: RunRecord) -> ErrorEstimate | None:
    """Use the corrected resampled t interval of Nadeau and Bengio, since the training sets of folds overlap.

    That interval has zero width if all folds agree, so it is widened to contain the binomial interval for the rows.
    """
    if not record.fold_accuracies or not record.cv:
        return None
    errors = 1 - np.array(record.fold_accuracies)
    variance = errors.var(ddof=1) * (1 / len(errors) + 1 / (record.cv - 1))
    half_width = stats.t.ppf((1 + CONFIDENCE) / 2, len(errors) - 1) * math.sqrt(variance)
    mean, repeat_count = float(errors.mean()), len(errors) // record.cv
    sample = f"{repeat_count} x {record.cv} folds" if repeat_count > 1 else f"{record.cv} folds"
    low, high = _compute_wilson_interval(mean, record.rows)
    return ErrorEstimate(mean, max(min(low, mean - half_width), 0.0), min(max(high, mean + half_width), 1.0), sample)


def estimate_test_error(record: RunRecord) -> ErrorEstimate | None:
    if record.test_accuracy is None or not record.test_rows:
        return None
    error = 1 - record.test_accuracy
    low, high = _compute_wilson_interval(error, record.test_rows)
    return ErrorEstimate(error, low, high, format_count(record.test_rows, "test row"))


def _compute_wilson_interval(error: float, row_count: int) -> tuple[float, float]:
    low, high = stats.binomtest(round(error * row_count), row_count).proportion_ci(CONFIDENCE, "wilson")
    return low, high


@dataclass(frozen=True)
class Experiment:
    """The runs on one data set with one setting of ν, at the smallest tolerance that has error estimates."""

    records: list[RunRecord]
    errors: dict[float, tuple[ErrorEstimate, str]]  # for each p, the estimate and its backend

    @property
    def nu_setting(self) -> str:
        return "auto" if self.records[0].auto_nu else format_nu(self.records[0])

    def get_errors(self) -> dict[float, float]:
        return {p: estimate.mean for p, (estimate, _) in self.errors.items()}

    def get_fastest_runs(self) -> dict[float, RunRecord]:
        """Return the fastest certified run at each p."""
        certified = [record for record in self.records if record.is_certified]
        groups = group_by(certified, lambda record: record.p)
        return {p: min(group, key=lambda record: record.seconds or 0.0) for p, group in groups.items()}

    def get_min_seconds(self) -> dict[float, float]:
        """Return the least time at each p, or nothing if those times are from different machines or thread counts."""
        runs = self.get_fastest_runs()
        if len({(run.machine, run.threads) for run in runs.values()}) > 1:
            return {}
        return {p: run.seconds or 0.0 for p, run in runs.items()}


def collect_experiments(records: list[RunRecord]) -> list[Experiment]:
    """Prefer a test set to cross-validation. Backends certify the same margin, so the first estimate is used."""
    experiments = []
    for group in group_by(records, lambda run: (run.data, run.data_hash, run.fit_intercept, run.nu)).values():
        has_test_set = any(record.test_rows for record in group)
        estimate_error = estimate_test_error if has_test_set else estimate_cv_error
        estimates = [(record, estimate) for record in group if (estimate := estimate_error(record))]
        if not estimates:
            continue
        tol = min(record.tol for record, _ in estimates)
        errors: dict[float, tuple[ErrorEstimate, str]] = {}
        for record, estimate in sorted(estimates, key=lambda pair: pair[0].p):
            if record.tol == tol:
                errors.setdefault(record.p, (estimate, format_backend(record)))
        experiments.append(Experiment([record for record in group if record.tol == tol], errors))
    return experiments


class RankTest(NamedTuple):
    """Friedman's test of whether p affects a metric. Rank 1 is the lowest value on a data set."""

    metric: str
    nu_setting: str
    data_count: int
    mean_ranks: dict[float, float]
    statistic: float | None  # None with fewer than three values of p, or if every data set is a complete tie
    p_value: float | None
    critical_difference: float  # of mean ranks, in Nemenyi's test


def compute_rank_tests(experiments: list[Experiment]) -> list[RankTest]:
    """Test the error and the time. In a ν sweep each ν is tested separately, since blocks must be independent."""
    by_data = group_by(experiments, lambda experiment: experiment.records[0].data_hash)
    is_sweep = any(len({experiment.nu_setting for experiment in group}) > 1 for group in by_data.values())
    groups = group_by(experiments, lambda experiment: experiment.nu_setting if is_sweep else "")
    metrics = {"error": Experiment.get_errors, "time": Experiment.get_min_seconds}
    return [
        test
        for group in groups.values()
        for metric, get_values in metrics.items()
        if (test := _compute_rank_test(group, metric, get_values))
    ]


def _compute_rank_test(
    experiments: list[Experiment], metric: str, get_values: Callable[[Experiment], dict[float, float]]
) -> RankTest | None:
    """Use the data sets that have a value at every p. Return None if fewer than two do."""
    blocks = {experiment.records[0].data_hash: get_values(experiment) for experiment in experiments}
    ps = sorted({p for block in blocks.values() for p in block})
    values = np.round([[block[p] for p in ps] for block in blocks.values() if len(block) == len(ps)], TIE_DIGITS)
    if len(values) < 2 or len(ps) < 2:
        return None
    mean_ranks = dict(zip(ps, stats.rankdata(values, axis=1).mean(axis=0).tolist(), strict=True))
    statistic = p_value = None
    if len(ps) >= MIN_FRIEDMAN_TREATMENTS and np.ptp(values, axis=1).any():
        statistic, p_value = map(float, stats.friedmanchisquare(*values.T))
    quantile = stats.studentized_range.ppf(CONFIDENCE, len(ps), math.inf)
    critical_difference = quantile * math.sqrt(len(ps) * (len(ps) + 1) / (12 * len(values)))
    nu_settings = {experiment.nu_setting for experiment in experiments}
    nu_setting = nu_settings.pop() if len(nu_settings) == 1 else "per data set"
    return RankTest(metric, nu_setting, len(values), mean_ranks, statistic, p_value, critical_difference)
