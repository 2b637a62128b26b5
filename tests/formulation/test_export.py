"""Exported model files, solved by the external solvers directly."""

import subprocess

import highspy
import pytest
from conftest import shared
from pnsvm_nlp.executables import find_executable


@pytest.mark.parametrize(("form", "sign"), [("dual", 1), ("primal", -1)])
@pytest.mark.parametrize(
    ("p", "suffix", "optimum"),
    [
        ("1", "lp", 0.204341335),
        ("inf", "mps", 0.0311504254),
        ("2", "nl", 0.088852957**2 / 2),
        ("3", "nl", 0.063035248),
    ],
)
def test_external_solver_reaches_optimum_of_exported_file(cli, tmp_path, form, sign, p, suffix, optimum):
    model_path = tmp_path / f"model.{suffix}"
    assert cli("export", shared("data/heart_scale"), "-o", model_path, "--p", p, "--nu", 0.4, "--form", form)[0] == 0
    if suffix == "nl":
        command = [find_executable(""), model_path, "tol=1e-10", "bound_relax_factor=0"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        objective = float(next(line for line in log.splitlines() if line.startswith("Objective.")).split()[-1])
    else:
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(model_path))
        highs.run()
        objective = highs.getObjectiveValue()
    assert objective == pytest.approx(sign * optimum, rel=1e-4 if p == "2" else 1e-6)
