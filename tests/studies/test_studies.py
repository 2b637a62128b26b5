"""The experiments of pnsvm.studies, at small sizes."""

import math

import pytest
from conftest import requires_cvxopt

import pnsvm
from pnsvm import geometry, studies


@pytest.mark.parametrize("column_count", [2, 7, 20])
def test_tight_hulls_nearly_attain_angle_bound(column_count):
    for field, problem in studies.tight_hulls(column_count):
        assert getattr(geometry.cosines(problem), field) == pytest.approx(column_count**-0.5, rel=0.01)


def test_geometry_command_writes_table_and_figure(cli, tmp_path):
    assert "0.0 degrees in case (a)" in cli("study", "geometry", "-o", "out")[1]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["geometry.csv", "geometry.png"]


def test_angles_reports_no_bound_violation():
    assert "failed in 0 of" in studies.angles(hulls=2).finding


def test_angles_on_data_satisfy_bound(data):
    table = studies.angles_on_data(*data).table
    assert (table.w2_wp >= table.bound - 1e-9).all()


def test_infinity_norm_generalizes_better_for_sparse_teacher():
    errors = studies.learning(sizes=(20, 200), trials=3).table.set_index(["setting", "rows", "p"]).error
    assert errors["sparse teacher", 200, math.inf] < errors["sparse teacher", 200, 1] < errors["sparse teacher", 20, 1]


@requires_cvxopt
def test_load_measures_every_program_type():
    assert set(studies.load(rows=(50, 100), columns=(2, 4)).table.program) == {"LP", "QP", "NLP"}


@pytest.mark.parametrize(
    ("study", "name", "value"),
    [
        (studies.angles, "hulls", 0),
        (studies.angles, "seed", -1),
        (studies.tight_hulls, "columns", 0),
        (studies.learning, "trials", 0),
        (studies.learning, "columns", 1),
        (studies.learning, "sizes", []),
    ],
)
def test_invalid_count_error_names_parameter(study, name, value):
    with pytest.raises(pnsvm.InputError, match=f"{name} must be an integer"):
        study(**{name: value})
