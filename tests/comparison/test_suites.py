"""Suites: validation, reuse of stored runs, and the results file."""

import json
import signal
import tomllib
from dataclasses import replace

import psutil
import pytest
from conftest import ROOT
from pnsvm_native.solver import solve as solve_native

import pnsvm
from pnsvm.comparison.executor import execute_runs
from pnsvm.comparison.records import select_latest
from pnsvm.comparison.results_file import ResultsFile
from pnsvm.comparison.suite import create_jobs

FIXTURES = ROOT / "tests/fixtures"
SUITE = """
p = [1, 2, "inf"]
nu = 0.5
backends = ["native"]
repeats = 1
[[data]]
rows = [40, 80]
columns = 3
"""
SINGLE_RUN = 'p = 1\nnu = 0.5\nbackends = "mine"\ntrace = false\n[[data]]\nrows = 40\ncolumns = 3\n'


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_suite_leaves_no_process_and_resumes(site, tmp_path, signal_number):
    site.install_solver("slow", "time.sleep(0.05); return native(problem, settings)")
    (tmp_path / "suite.toml").write_text("trace = false" + SUITE.replace("native", "slow"))
    with site.start("-m", "pnsvm", "suite", "suite.toml", "--json") as process:
        next(line for line in process.stderr if line.startswith("[2/6]"))
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        output = process.stdout.read()
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert not [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE]
    assert signal_number == signal.SIGKILL or 2 <= len(json.loads(output)) < 6
    results = tmp_path / "suite.jsonl"
    saved_text = results.read_text()
    results.write_text(saved_text + '{"run": {"ke')
    assert site.pnsvm("suite", "suite.toml", "--json")[0] == 0
    assert results.read_text().startswith(saved_text)
    rows = pnsvm.Comparison.load(results).rows
    assert len(rows) == len({row.key for row in rows}) == 6


def test_run_keys_change_with_the_source_and_version_of_a_plugin_but_not_with_the_time_limit(site, tmp_path):
    site.install_solver("mine", "import my_helper; return native(problem, settings)")
    (tmp_path / "my_helper.py").write_text("STEP = 1")
    script = """
from pathlib import Path
from pnsvm.comparison.suite import create_jobs

def print_run_key(time_limit=60):
    suite = {"p": 2, "backends": "mine", "time_limit": time_limit, "data": {"rows": 40, "columns": 3}}
    print(create_jobs(suite, Path())[0][1].record.key)

print_run_key(time_limit=50)
print_run_key()
for path in map(Path, ("plugin_mine.py", "my_helper.py", "dist_mine-1.0.dist-info/METADATA")):
    path.write_text(path.read_text().replace("Version: 1.0", "Version: 2.0") + "\\n")
    print_run_key()
"""
    keys = site.python("-c", script)[1].split()
    assert keys[0] == keys[1]
    assert len(set(keys[1:])) == 4


@pytest.mark.parametrize(
    ("stored_fields", "time_limit", "is_reused"),
    [
        ({"status": "optimal", "seconds": 5}, 6, True),
        ({"status": "optimal", "seconds": 5}, 4, False),
        ({"status": "time limit"}, 4, True),
        ({"status": "time limit"}, 20, False),
        ({"status": "optimal", "seconds": 5, "cv": 2}, 20, False),  # a fold may have timed out
    ],
)
def test_a_stored_run_is_reused_if_the_new_time_limit_cannot_change_it(tmp_path, stored_fields, time_limit, is_reused):
    jobs = create_jobs(
        {"p": 2, "backends": "native", "time_limit": time_limit, "data": {"rows": 40, "columns": 3}}, tmp_path
    )
    file = ResultsFile.open_for_append(tmp_path / "results", {})
    file.append(replace(jobs[0][1].record, time_limit=10, **stored_fields))
    messages = []
    execute_runs(jobs, messages.append, results_file=file, deadline=0)  # the deadline skips any new run
    assert messages[0].startswith(f"Reused {int(is_reused)} of 1 runs")


def test_editing_a_registered_solver_changes_the_run_key(register, tmp_path):
    def get_run_key(solver):
        register("mine", solver)
        ((_, run),) = create_jobs({"p": 2, "backends": "mine", "data": {"rows": 40, "columns": 3}}, tmp_path)
        return run.record.key

    first, second = (lambda *_: 1), (lambda *_: 2)
    assert get_run_key(first) == get_run_key(first) != get_run_key(second)


def test_the_report_shows_the_options_of_the_last_suite_and_rerun_repeats_it(cli, register, tmp_path):
    register("base", lambda problem, _: solve_native(problem, pnsvm.Settings(1e-9)))
    for value in ("A", "B", "A"):
        option_set = f'[option_sets.mine]\nbackend = "base"\noptions = {{ rule = "{value}", bound = inf }}'
        (tmp_path / "suite.toml").write_text(SINGLE_RUN + option_set)
        _, output, errors = cli("suite", "suite.toml")
    assert "Reused 1 of 1" in errors
    assert "options rule=A bound=Infinity" in output
    assert cli("report", "suite.jsonl")[1] == output
    assert "[1/1]" in cli("suite", "suite.toml", "--rerun")[2]


def test_an_option_grid_runs_each_combination(tmp_path):
    grid = 'grid = { solver = ["simplex", "ipm"], form = ["dual", "primal"] }\noptions = { presolve = "off" }'
    (tmp_path / "suite.toml").write_text(f'{SINGLE_RUN}[option_sets.mine]\nbackend = "highs"\n{grid}')
    rows = pnsvm.run_suite(tmp_path / "suite.toml").rows
    assert [row.status for row in rows] == ["optimal"] * 4
    assert rows[2].backend == "mine solver=ipm form=dual"
    assert rows[2].options == {"presolve": "off", "solver": "ipm", "form": "dual"}


def test_the_example_suite_plans_cross_validation_at_every_p():
    jobs = create_jobs(tomllib.loads((ROOT / "examples/suite.toml").read_text()), ROOT / "examples")
    sizes = {run.record.data: run.record.rows for _, run in jobs}
    assert (sizes["breast cancer"], sizes["digits 1 vs 8"]) == (569, 182 + 174)
    assert all(run.options.cv and run.record.auto_nu for _, run in jobs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats", "repeat", "Did you mean 'repeats'"),
        ("repeats = 1", 'repeats = "1"', "wrong type"),
        ("p = [1,", "p = [0,", "from 1 to inf"),
        ("nu = 0.5", "nu = 1.5", "nu=1.5"),
        ("columns = 3", "", "needs the key 'columns'"),
        ("native", "natve", "no backend"),
        ("[[data]]", "[[data]", "line 6"),
        ("rows = [40, 80]\ncolumns = 3", 'dataset = "irs"', "dataset must be one of"),
        ("rows = [40, 80]\ncolumns = 3", 'dataset = "iris"', "3 classes. Select two with the key `classes`"),
        ("rows = [40, 80]\ncolumns = 3", 'dataset = "iris"\nclasses = [1, 2]', "two of setosa"),
        ("[[data]]", '[option_sets.native]\nbackend = "native"\ngrid = { method = [] }\n[[data]]', "empty list"),
    ],
)
def test_an_invalid_suite_is_rejected_before_any_run(tmp_path, old, new, message):
    (tmp_path / "suite.toml").write_text(SUITE.replace(old, new))
    with pytest.raises(pnsvm.PnsvmError, match=message):
        pnsvm.run_suite(tmp_path / "suite.toml", tmp_path / "results")
    assert not (tmp_path / "results").exists()


def test_a_file_of_another_format_is_not_modified(tmp_path):
    (tmp_path / "suite.toml").write_text(SUITE)
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(pnsvm.InputError, match="not a pnsvm results file"):
        pnsvm.run_suite(tmp_path / "suite.toml", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


@pytest.mark.parametrize("suffix", ["", "\n\n \n"])
def test_trailing_whitespace_in_a_results_file_loses_no_run(tmp_path, suffix):
    path = tmp_path / "results.jsonl"
    path.write_text((FIXTURES / "results-v1.jsonl").read_text().rstrip() + suffix)
    file = ResultsFile(path)
    file.append(replace(file.records[0], key="another"))
    assert len(pnsvm.Comparison.load(path).rows) == 2


@pytest.mark.parametrize("version", [1, 2])
def test_older_results_files_load_upgrade_and_render_without_loss(tmp_path, version):
    text = (FIXTURES / f"results-v{version}.jsonl").read_text()
    stored_runs = [entry["run"] for entry in map(json.loads, text.splitlines()) if "run" in entry]
    (tmp_path / "results").write_text(text)
    assert ResultsFile.open_for_append(tmp_path / "results", {}).version == 3
    for path in (FIXTURES / f"results-v{version}.jsonl", tmp_path / "results"):
        comparison = pnsvm.Comparison.load(path)
        for stored, record in zip(stored_runs, select_latest(comparison.rows), strict=True):
            loaded = json.loads(json.dumps(record.to_dict() | {"angle_degrees": None}))
            assert {name: loaded[name] for name in stored} == stored
    assert "native (reduced)" in comparison.to_html()
