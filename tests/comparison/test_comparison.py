"""`compare`: what a run measures, and its isolation."""

import csv
import io
import json
import math
import os
import time

import numpy as np
import pytest
from pnsvm_native.solver import solve as solve_native

import pnsvm
from pnsvm.io.generated import generate

THREE_CLASSES = "x,y,kind\n3,4,a\n5,6,a\n0,0,b\n-1,-2,b\n3,5,a\n0,-1,b\n9,9,c\n"


def test_compare_measures_load_and_accuracy(data, register):
    register("<img/src=x>", solve_native)
    register("incorrect", lambda problem, _: pnsvm.Candidate(problem.caps, problem.X[0], "optimal"))
    backends = ["highs", "native", "<img/src=x>", "incorrect"]
    comparison = pnsvm.compare(*data, p=math.inf, backends=backends, name="=cmd|<script>$x^$")
    frame = comparison.to_frame()
    assert list(frame.status) == ["optimal"] * 3 + ["not certified"]
    assert list(frame[frame.auto].backend) == ["highs"]
    certified = frame[:3]
    assert certified.angle_degrees.max() < 0.2
    assert certified.held_out_accuracy.min() > 0.7
    assert certified[["seconds", "cpu_seconds", "certify_seconds"]].min().min() > 0
    held_out_count = sum(np.unique(data[1], return_counts=True)[1] // 5)
    assert f"% of {held_out_count}" in str(comparison)
    assert "the solver reported 'optimal'" in str(comparison)
    assert json.loads(comparison.to_json(), parse_constant=pytest.fail)[-1]["p"] == "inf"
    assert next(csv.DictReader(io.StringIO(comparison.to_csv())))["data"].startswith("'=")
    page = comparison.to_html()
    assert not any(text in page for text in ("<script", "<img/", "http://", "https://"))


@pytest.mark.parametrize("reduce", [False, True])
def test_backends_receive_the_full_problem_unless_reduce_is_set(register, reduce):
    def report_arguments(problem, settings):
        candidate = solve_native(problem, pnsvm.Settings(1e-9))
        return pnsvm.Candidate(candidate.alpha, candidate.w, f"reduce={settings.reduce}")

    register("plain", report_arguments)
    register("self-reducing", report_arguments, reduce=False)
    X, y = generate(6000, 3)
    options = {"reduce": True} if reduce else {}
    comparison = pnsvm.compare(X, y, 2, 0.4, ["plain", "self-reducing"], held_out=False, **options)
    plain, self_reducing = comparison.rows
    assert (plain.solved_rows < 6000) == reduce
    assert (self_reducing.solved_rows, self_reducing.solver_status) == (6000, "reduce=True")
    assert ("plain (reduced)" in str(comparison)) == reduce


def test_a_failing_backend_affects_only_its_row(site, tmp_path):
    bodies = {
        "hangs": "time.sleep(100)",
        "crashes": "os.abort()",
        "prints": "os.write(1, b'log line'); return native(problem, settings)",
        "allocates": "buffer = b'x' * 2**30; time.sleep(100)",
    }
    for name, body in bodies.items():
        site.install_solver(name, body)
    script = f"""
import pnsvm
options = dict(p=2, nu="hard", backends={[*bodies, "native"]}, time_limit=2, memory_limit_mb=600)
print(pnsvm.compare([[3, 4], [0, 0]], [1, 0], **options).to_json())
"""
    (tmp_path / "without_main_guard.py").write_text(script)
    rows = json.loads(site.python("without_main_guard.py")[1])
    assert [row["status"] for row in rows] == ["time limit", "crashed", "optimal", "out of memory", "optimal"]
    assert "log line" in rows[2]["note"]
    assert rows[4]["margin"] == pytest.approx(2.5)
    assert not list((tmp_path / "tmp").iterdir())


def test_size_limits_and_unreliable_times_are_reported(data, register):
    def reject(problem, settings):
        raise pnsvm.UnfitError(f"too large for {settings.threads} and {os.environ['VECLIB_MAXIMUM_THREADS']} thread")

    def wait(problem, settings):
        time.sleep(0.3)
        return solve_native(problem, settings)

    def use_extra_threads(problem, settings):
        get_process_time = time.process_time
        time.process_time = lambda: get_process_time() + 10
        return solve_native(problem, settings)

    solvers = {"reject": reject, "wait": wait, "threads": use_extra_threads}
    for name, solver in solvers.items():
        register(name, solver)
    rejected, waiting, threaded = pnsvm.compare(*data, p=2, backends=[*solvers], held_out=False, repeats=1).rows
    assert (rejected.status, rejected.note) == ("skipped", "too large for 1 and 1 thread")
    assert "far above the CPU time" in waiting.note
    assert "cores with threads=1" in threaded.note
    assert (waiting.repeats, waiting.seconds_spread) == (1, None)


def test_a_hang_in_a_fold_keeps_the_timed_result(data, register):
    def hang_on_folds(problem, settings):
        time.sleep(100 if problem.shape[0] == 60 else 0)
        return solve_native(problem, settings)

    register("hangs", hang_on_folds)
    (row,) = pnsvm.compare(*data, p=2, backends=["hangs"], cv=2, time_limit=1).rows
    assert (row.status, row.fold_accuracies) == ("optimal", None)
    assert "No cross-validation accuracy. Stopped after exceeding the time limit" in row.note


def test_the_command_selects_two_classes(cli, tmp_path):
    (tmp_path / "three.csv").write_text(THREE_CLASSES)
    command = ["compare", "three.csv", "--p", "2", "--backend", "native", "--json"]
    _, output, errors = cli(*command)
    assert (json.loads(output)[0]["rows"], json.loads(output)[0]["reduce"]) == (6, False)
    assert "two largest classes, a and b" in errors
    (row,) = json.loads(cli(*command, "--classes", "b,c", "--reduce")[1])
    assert (row["rows"], row["reduce"]) == (4, True)
    assert "a, b, c" in cli(*command, "--classes", "a,z")[2]


def test_runs_beyond_the_total_time_are_skipped():
    rows = pnsvm.compare([[1], [2]], [0, 1], backends=["native"], total_time=0.5).rows
    assert [row.status for row in rows] == ["skipped"] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total_time": -1}, "total_time"),
        ({"cv": 1}, "cv must be an integer of at least 2"),
        ({"cv": 100}, "smaller class"),
        ({"cv_repeats": 2}, "requires `cv`"),
        ({"cv_scale": "unit"}, "cv_scale must be"),
        ({"X_test": np.ones((1, 6))}, "together"),
        ({"X_test": np.ones((1, 5)), "y_test": [1]}, "6 columns"),
        ({"X_test": np.ones((1, 6)), "y_test": [7]}, "'7' is not a training class"),
        ({"X_test": np.full((1, 6), np.nan), "y_test": [1]}, "NaN"),
    ],
)
def test_invalid_parameters_are_named(data, options, message):
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.compare(*data, **options)
