"""Backend discovery, the plugin protocol, and the HiGHS and Pyomo plugins."""

import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from conftest import ROOT
from pnsvm_native.solver import solve as solve_native

import pnsvm
from pnsvm.comparison.environment import describe_versions
from pnsvm.io.generated import generate


def overwrite_data(problem, settings):
    problem.X[0] = 0


@pytest.mark.parametrize(
    ("solver", "error", "message"),
    [
        (lambda *_: None, pnsvm.BackendError, "NoneType"),
        (lambda *_: pnsvm.Candidate(np.ones(3), np.ones(6)), pnsvm.BackendError, "alpha of shape"),
        (lambda *_: pnsvm.Candidate(np.ones(120), np.full(6, np.nan)), pnsvm.BackendError, "NaN"),
        (lambda *_: pnsvm.Candidate(np.ones(120), np.ones(6), "optimal"), pnsvm.NotCertifiedError, "gap"),
        (lambda *_: pnsvm.Candidate(np.zeros(120), np.zeros(6)), pnsvm.NotCertifiedError, "gap"),
        (lambda *_: exit(3), pnsvm.BackendError, "SystemExit"),
        (overwrite_data, pnsvm.BackendError, "read-only"),
    ],
)
def test_invalid_candidates_are_rejected_with_the_backend_name(register, data, solver, error, message):
    register("incorrect", solver)
    with pytest.raises(error, match=f"'incorrect'.*{message}"):
        pnsvm.solve(pnsvm.Problem(*data), "incorrect")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("higs", "Did you mean 'highs'"),
        ("highs", "LP only"),
        ("pyomo:nosuch", "no solver"),
        ("native:x", "colon"),
    ],
)
def test_unknown_and_unsupported_backends(data, name, message):
    with pytest.raises(pnsvm.BackendError, match=message):
        pnsvm.solve(pnsvm.Problem(*data), name)


def test_a_missing_solver_is_reported_with_its_command(register, data):
    register("absent", lambda *_: 1 / 0, requires=["no_such_module"])
    with pytest.raises(pnsvm.BackendError, match="pip install no_such_module"):
        pnsvm.solve(pnsvm.Problem(*data), "absent")


def test_broken_plugins_do_not_affect_other_backends(site):
    hook = "@pnsvm.hookimpl\ndef pnsvm_backends():\n    "
    causes = {
        "failing": ("import no_such_module", "ModuleNotFoundError"),
        "exiting": ("raise SystemExit(4)", "SystemExit"),
        "raising": (hook + "raise RuntimeError('boom')", "boom"),
        "wrong_type": (hook + "return [42]", "got 42"),
        "misnamed": ("@pnsvm.hookimpl\ndef pnsvm_backend(): pass", "unknown hook"),
        "aaa": (hook + "return [pnsvm.Backend('highs', 'x', 'a:b')]", "already taken by pnsvm"),
    }
    for name, (source, _) in causes.items():
        site.install(name, source)
    status, output, _ = site.pnsvm("backends")
    assert status == 0
    for name, (_, cause) in causes.items():
        assert any(f"dist-{name}" in line and cause in line for line in output.splitlines())
    solve = "import pnsvm; print(pnsvm.solve(pnsvm.Problem([[1], [-1]], [1, 0], p=1)).backend)"
    assert site.python("-c", solve)[1] == "highs\n"


def test_without_cvxopt_auto_reports_its_fallback(site):
    script = (
        "import sys; sys.modules['cvxopt'] = None; import pnsvm; r = pnsvm.solve(pnsvm.Problem([[1], [-1]], [1, 0]))"
    )
    output = site.python("-c", script + "; print(r.backend, r.reason)")[1]
    assert output.startswith("native")
    assert ("needs Python 3.14" if sys.version_info >= (3, 15) else "pip install cvxopt") in output


def test_large_libraries_are_imported_lazily(site):
    script = """
import sys, pnsvm, pnsvm.cli
pnsvm.cli.main(["backends"])
assert not {"numpy", "pyomo", "highspy", "cvxopt"} & set(sys.modules)
from pnsvm.io.generated import generate
pnsvm.solve(pnsvm.Problem(*generate(300, 60), p=3), "native")
assert not {"numba", "pyomo", "sklearn", "pandas"} & set(sys.modules)
"""
    assert site.python("-c", script)[::2] == (0, "")


@pytest.mark.parametrize("form", ["dual", "primal"])
@pytest.mark.parametrize("p", [1, 1.5, 2, 4, np.inf])
def test_the_conic_form_matches_a_closed_form(register, p, form):
    pytest.importorskip("clarabel")
    register("conic", runpy.run_path(str(ROOT / "examples/pnsvm-clarabel/pnsvm_clarabel/solver.py"))["solve"])
    problem = pnsvm.Problem([[4, 5], [1, 1], [6, 5]], [1, 0, 1], p, "hard")
    assert pnsvm.solve(problem, "conic", options={"form": form}).margin == pytest.approx(np.linalg.norm([1.5, 2], p))


def test_reported_iterates_are_kept_after_a_timeout(register, data):
    def report_and_time_out(problem, settings):
        candidate = solve_native(problem, pnsvm.Settings(1e-4))
        settings.report(candidate.alpha, candidate.w)
        settings.report(problem.caps, -candidate.w)
        raise pnsvm.kit.OutOfTime

    register("interrupted", report_and_time_out)
    with pytest.raises(pnsvm.NotCertifiedError, match="time limit") as error_info:
        pnsvm.solve(pnsvm.Problem(data[0] * 1e6, data[1]), "interrupted", tol=1e-9, trace=True)
    result = error_info.value.result
    assert result.gap < 1e-4
    assert (result.trace[-1].margin, result.trace[-1].upper_bound) == pytest.approx((result.margin, result.upper_bound))


@pytest.mark.parametrize(("backend", "p"), [("native", 2), ("native", np.inf), ("highs", 1)])
def test_a_trace_converges_to_the_margin_in_the_original_units(backend, p):
    X, y = generate(4000, 5)
    problem = pnsvm.Problem(X * 1e-7, y, p, 0.5, sample_weight=np.arange(4000) % 3)
    result = pnsvm.solve(problem, backend, trace=True)
    seconds, lower, upper = np.array([(entry.seconds, entry.margin, entry.upper_bound) for entry in result.trace]).T
    assert len(seconds) > (3 if backend == "native" else 0)
    assert all((np.diff(values) >= 0).all() for values in (seconds, lower, -upper))
    assert lower[-1] <= upper[-1] <= lower[-1] * (1 + 1e-6)
    assert seconds[-1] <= sum(result.timings.values()) - result.timings["certify"]
    assert pnsvm.solve(problem, backend).trace == ()


def test_an_inaccurate_solver_is_retried_with_a_smaller_tol(register, data):
    def solve_inaccurately(problem, settings):
        candidate = solve_native(problem, pnsvm.Settings(1e-12))
        return pnsvm.Candidate(candidate.alpha, candidate.w + 100 * settings.tol * np.abs(candidate.w).max())

    register("loose", solve_inaccurately)
    stages = pnsvm.solve(pnsvm.Problem(*data), "loose").stages
    assert [(stage.method, stage.ended) for stage in stages[:1]] == [("loose", "stalled")]
    assert len(stages) > 1


@pytest.mark.skipif(not shutil.which("glpsol"), reason="that solver is not installed")
def test_glpk_reads_an_extended_model(tmp_path):
    import pyomo.environ as pyo

    model = pnsvm.build_model(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1, nu="hard"), "primal")
    model.ignore_first_column = pyo.Constraint(expr=model.w[0] == 0)
    pnsvm.export_model(model, tmp_path / "model.mps")
    subprocess.run(["glpsol", "--freemps", "model.mps", "-o", "out"], cwd=tmp_path, check=True, capture_output=True)
    assert "= -2 (MINimum)" in (tmp_path / "out").read_text()


def test_a_solver_without_duals_solves_both_forms(data, monkeypatch):
    from pnsvm_pyomo.families import FAMILIES

    monkeypatch.setitem(FAMILIES, "highs", FAMILIES["highs"]._replace(has_duals=False))
    problem = pnsvm.Problem(*data, p=1)
    assert pnsvm.solve(problem, "pyomo:highs", time_limit=60).margin == pytest.approx(pnsvm.solve(problem).margin)
    with pytest.raises(pnsvm.UnfitError):
        pnsvm.solve(problem.replace(p=2), "pyomo:highs")


def test_a_variant_may_have_a_different_name_and_version(register):
    register(
        "mine",
        solve_native,
        specialise=lambda variant: pnsvm.Backend(f"mine-{variant}", "A variant", solve_native, version="v 7"),
    )
    assert describe_versions("mine:fast").endswith("v 7")


@pytest.mark.skipif(not shutil.which("ipopt"), reason="that solver is not installed")
def test_runs_of_ipopt_record_its_version():
    assert "pounce" in describe_versions("nlp")
    assert "pounce" not in describe_versions("nlp:ipopt")
    assert "Ipopt 3." in describe_versions("nlp:ipopt")


@pytest.mark.parametrize(
    ("solver", "fields"), [(None, {}), (solve_native, {"requires": None}), (solve_native, {"programs": None})]
)
def test_malformed_declarations(register, solver, fields):
    with pytest.raises(pnsvm.BackendError, match="'mine'"):
        register("mine", solver, **fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"solver": "no_such_module:solve"}, "cannot import its solver 'no_such_module:solve'"),
        ({"solver": solve_native, "specialise": lambda variant: None}, "invalid `specialise` function"),
        ({"solver": solve_native, "specialise": {"fast": None}.__getitem__}, "KeyError"),
    ],
)
def test_a_backend_that_cannot_be_selected_is_not_listed_as_ready(cli, register, data, fields, message):
    register("mine", **fields)
    output = cli("backends")[1]
    assert "ready" not in next(line for line in output.splitlines() if line.startswith("mine"))
    assert message in output
    with pytest.raises(pnsvm.BackendError, match=message):
        pnsvm.solve(pnsvm.Problem(*data), "mine")


def test_highs_counts_pdlp_iterations(data):
    assert pnsvm.solve(pnsvm.Problem(*data, p=1), "highs", tol=1e-2, options={"solver": "pdlp"}).iterations > 0


@pytest.mark.skipif(find_spec("highspy_extras") is not None, reason="HiPO is installed")
def test_highs_names_the_extra_that_provides_hipo(data):
    with pytest.raises(pnsvm.BackendError, match=r"highspy\[extras\]"):
        pnsvm.solve(pnsvm.Problem(*data, p=1), "highs", options={"solver": "hipo"})


@pytest.mark.parametrize("solver", ["cplex", "scip"])
def test_a_missing_executable_points_to_the_wheel_interface(data, solver):
    if shutil.which(solver):
        pytest.skip(f"{solver} is installed")
    with pytest.raises(pnsvm.BackendError, match=f"PATH, or use pyomo:{solver}_direct"):
        pnsvm.solve(pnsvm.Problem(*data, p=1), f"pyomo:{solver}")
