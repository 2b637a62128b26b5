"""Compare with margins confirmed by independent solvers, and with a published table of ν ranges."""

import csv

import pytest
from conftest import SHARED, public

import pnsvm

# Too slow for by-p in a test; benchmarks/reference.py covers that combination.
LARGE_FILES = ("a9a", "w8a", "PCMAC.svm", "mushrooms", "spambase.data", "colon_alon.csv", "splice", "a1a")


def read_reference_rows(name):
    path = SHARED / "reference" / name
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter="\t")) if path.exists() else []
    return rows or [pytest.param(None, marks=pytest.mark.skip("the shared directory of public data is absent"))]


@pytest.mark.parametrize("row", read_reference_rows("margins.tsv"))
def test_margin_matches_reference(row):
    nu = "hard" if row["nu"] == "hard" else float(row["nu"])
    problem = pnsvm.Problem(*public(row["file"]), float(row["p"]), nu, row["intercept"] == "true")
    for backend in ["native"] if row["file"] in LARGE_FILES else ["native", "by-p"]:
        assert pnsvm.solve(problem, backend).margin == pytest.approx(float(row["upper"]), rel=1e-6)


@pytest.mark.parametrize("row", read_reference_rows("published.tsv"))
def test_nu_range_matches_published_table(row):
    assert pnsvm.nu_range(*public(row["file"])) == pytest.approx((float(row["nu_min"]), float(row["nu_max"])), abs=6e-4)
