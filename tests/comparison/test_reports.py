"""Statistics, figures, LaTeX and the report command, on synthetic records."""

import base64
import math
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import pnsvm
from pnsvm.comparison.accuracy_statistics import collect_experiments, compute_rank_tests, estimate_cv_error
from pnsvm.comparison.charts import MAX_NAME_LENGTH, plot_profiles, shorten_names
from pnsvm.comparison.latex import render_latex
from pnsvm.comparison.records import RunRecord
from pnsvm.comparison.report import prepare_records
from pnsvm.comparison.results_file import ResultsFile
from pnsvm.comparison.timing_statistics import (
    compute_growth_curves,
    compute_phase_means,
    compute_profile_ratios,
    rank_backends,
)

SPECIAL_NAME = "[\\input{x} 100%_&#$^~<é数\x1b"


def create_record(backend, data, seconds, **fields):
    """Return a certified run, or a failed one if `seconds` is None."""
    inputs = {"family": "", "rows": 50, "columns": 3, "program": "QP", "p": 2.0, "nu": 0.5, "tol": 1e-6}
    defaults = inputs | {"reduce": False, "auto": False, "time_limit": 1000.0, "repeats": 1, "solve_seconds": seconds}
    key = repr((backend, data, fields))
    status = "optimal" if seconds else "error"
    return RunRecord(key, data, data_hash=data, backend=backend, status=status, seconds=seconds, **defaults | fields)


def create_records(seconds_by_backend, **fields):
    return [
        create_record(backend, f"set {index}", seconds, **fields)
        for backend, times in seconds_by_backend.items()
        for index, seconds in enumerate(times)
    ]


def write_results(path, records):
    file = ResultsFile.open_for_append(path, {})
    for record in records:
        file.append(record)


def test_a_weak_backend_changes_no_other_ratio_and_its_failures_cost_the_time_limit():
    times = {"fast": [10, 10], "slow": [20, 320]}
    (pair,) = rank_backends(create_records(times)).values()
    records = create_records(times | {"weak": [1, None], "partial": [30]})
    (ranking,) = rank_backends(records).values()
    assert ranking[:2] == pair
    ratios = {summary.label: summary.ratio for summary in ranking}
    assert ratios == pytest.approx({"fast": 1, "slow": 8, "weak": math.sqrt(1000) / 10, "partial": 3}, rel=1e-2)
    assert "8.0× the time over 2 tasks" in pnsvm.Comparison(records, []).to_html()


def test_phase_means_cover_the_same_problems_at_every_p():
    records = create_records({"a": [1, 100, 5], "weak": [1, None, 5]}) + create_records({"a": [2, 200, None]}, p=3.0)
    means, problems = compute_phase_means(records)
    assert [record.data for record in problems] == ["set 0", "set 1"]
    assert [mean.seconds and sum(mean.seconds) for mean in means] == [50.5, None, 101]


def test_profiles_use_the_selected_metric_and_distinct_markers():
    records = [create_record("a", "set", 1, iterations=30), create_record("b", "set", 4, iterations=10)]
    assert compute_profile_ratios(records, "seconds") == {"a": [1], "b": [4]}
    assert compute_profile_ratios(records, "iterations") == {"a": [3], "b": [1]}
    assert len({line.get_marker() for line in plot_profiles(records, "iterations").axes[0].lines}) == 2


def test_long_data_names_become_short_and_stay_distinct():
    names = [f"{directory}/{'x' * 20}{middle}{'y' * 20}.csv" for directory in "ab" for middle in "12"]
    short_names = set(shorten_names(names).values())
    assert len(short_names) == 4
    assert max(map(len, short_names)) <= MAX_NAME_LENGTH


def test_the_cv_interval_is_the_corrected_resampled_t_interval():
    estimate = estimate_cv_error(create_record("a", "set", 1, rows=10_000, cv=5, fold_accuracies=[0.7, 0.8] * 5))
    half_width = 2.262 * math.sqrt(0.025 / 9 * (1 / 10 + 1 / 4))  # the 97.5% point of t with 9 degrees of freedom
    assert estimate[:3] == pytest.approx((0.25, 0.25 - half_width, 0.25 + half_width), abs=1e-4)


def test_the_cv_interval_has_positive_width_without_errors():
    estimate = estimate_cv_error(create_record("a", "set", 1, rows=100, cv=5, fold_accuracies=[1.0] * 5))
    assert estimate[:3] == pytest.approx((0, 0, 1.96**2 / (100 + 1.96**2)), abs=1e-5)  # Wilson's interval for 0 of 100


def test_growth_curves_omit_sizes_at_which_some_nu_failed():
    times = {(10, 0.3): 1, (10, 0.6): 1, (20, 0.3): 4, (20, 0.6): 4, (40, 0.3): None, (40, 0.6): 1}
    records = [create_record("a", f"{rows}", times[rows, nu], family="f", rows=rows, nu=nu) for rows, nu in times]
    (curve,) = compute_growth_curves(records)
    assert (curve.sizes, curve.exponent) == ([10, 20], pytest.approx(2))


def test_friedman_tests_are_separate_for_each_nu():
    records = [
        create_record("a", f"set {index}", 1, p=p, nu=nu, cv=2, fold_accuracies=[1 - sign * p / 100 - 0.1] * 2)
        for index in range(4)
        for p in (1.0, 2.0, 3.0)
        for nu, sign in ((0.3, 1), (0.6, -1))
    ]
    increasing, tied_times, decreasing, _ = compute_rank_tests(collect_experiments(records))
    assert (increasing.mean_ranks, decreasing.mean_ranks) == ({1: 1, 2: 2, 3: 3}, {1: 3, 2: 2, 3: 1})
    # With N identical rankings of k treatments, the statistic is N (k - 1). Demšar (2006) lists q = 2.343 for k = 3.
    assert (increasing.statistic, increasing.p_value) == pytest.approx((8, np.exp(-4)))
    assert increasing.critical_difference == pytest.approx(2.343 * math.sqrt(12 / 24), rel=1e-3)
    assert (tied_times.metric, tied_times.p_value) == ("time", None)


def test_times_from_different_machines_are_not_ranked():
    records = [
        create_record("a", data, p, p=p, machine=f"machine {p}", cv=2, fold_accuracies=[1, 1])
        for data in ("first", "second")
        for p in (1.0, 2.0, 3.0)
    ]
    assert [test.metric for test in compute_rank_tests(collect_experiments(records))] == ["error"]


def test_one_backend_name_with_different_options_is_not_averaged():
    records = [create_record("a", f"set {step}", 1, options={"step": step}) for step in (1, 2)]
    assert [record.backend for record in prepare_records(records)] == ["a step=1", "a step=2"]


def test_latex_states_the_settings_and_escapes_names():
    fields = {"reduce": True, "options": {"step_size": 2}, "cpu_seconds": 1.0, "repeats": 3, "seconds_spread": 0.25}
    record = create_record("a", SPECIAL_NAME, 3.0, held_out_accuracy=0.9, held_out_rows=10, **fields)
    text = render_latex([record])
    expected = [r"$\nu$ = 0.5", "tol = 1e-06", "50 x 3", "time limit 1000 s", "& 0.25 &", r"90.0\% of 10"]
    expected += ["a {(}reduced)", r"step\_size=2", r"3$^\dagger$"]
    assert [fragment for fragment in expected if fragment not in text] == []
    assert "\\input" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_breaks_across_pages(tmp_path):
    records = create_records({SPECIAL_NAME: [1] * 40, "*b": [None] * 40}, cv=2, fold_accuracies=[0.5, 1])
    document = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}" + "\n"
    (tmp_path / "a.tex").write_text(document + render_latex(records) + r"\end{document}", encoding="utf-8")
    log = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, check=True).stdout
    assert int(re.search(rb"\((\d+) pages", log)[1]) > 2
    assert b"Overfull \\vbox" not in log


def test_any_data_name_gives_valid_svg_images():
    records = [create_record(SPECIAL_NAME, SPECIAL_NAME, 1, trace=[(0.1, 0.5)], cv=2, fold_accuracies=[1, 1], gap=1e-7)]
    page = pnsvm.Comparison(records, []).to_html()
    images = [ElementTree.fromstring(base64.b64decode(image)) for image in re.findall('base64,([^"]*)', page)]
    assert len(images) == 5
    comparison = pnsvm.compare([[3, 4], [0, 0]], [1, 0], 2, "hard", ["native"], name="caf\udce9.csv")  # Latin-1 byte
    assert comparison.rows[0].data == "caf\\udce9.csv"


def test_report_merges_files_and_writes_figures_without_type_3_fonts(cli, tmp_path):
    write_results(tmp_path / "a", create_records({"a": [1, 2]}, trace=[(0.1, 0.5), (0.2, 1e-7)]))
    write_results(tmp_path / "b", create_records({"b": [1, None]}))
    assert cli("report", "a", "b", "--figures", "figures", "--latex", "t.tex")[0] == 0
    figures = [path.read_bytes() for path in (tmp_path / "figures").glob("*.pdf")]
    assert [b"/FontFile2" in figure and b"/Type3" not in figure for figure in figures] == [True] * 4
    assert r"b & 1 of 2" in (tmp_path / "t.tex").read_text()


def test_report_filters_by_backend_data_and_p(cli, tmp_path):
    times = {"first": [1, 2], "second": [1, 2]}
    write_results(tmp_path / "results", create_records(times) + create_records(times, p=math.inf))
    output = cli("report", "results", "--backend", "sec*", "--data", "set 1", "--p", "inf")[1]
    assert [text for text in ("first", "second", "set 0", "set 1", "p=2") if text in output] == ["second", "set 1"]
    assert "The runs have: first, second" in cli("report", "results", "--backend", "third")[2]
    assert "must be one of" in cli("report", "results", "-o", "r.html", "--profile-metric", "size")[2]


def test_report_finds_regressions(cli, tmp_path):
    write_results(tmp_path / "old", create_records({"a": [1, 1, 1]}))
    write_results(tmp_path / "new", create_records({"a": [1.1, 2, None]}))
    assert cli("report", "old", "--baseline", "old")[0] == 0
    status, output, _ = cli("report", "new", "--baseline", "old")
    assert (status, "slower, 2 s against 1 s" in output, "2 of 3" in output) == (1, True, True)
