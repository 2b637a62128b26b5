"""Check `by-p` and `native` against every reference margin, including the large files. Needs the shared directory."""

import csv
import sys
from functools import cache

from cases import SHARED, load_public_data
from timing import measure_time

import pnsvm

MAX_RELATIVE_ERROR = 1e-6  # the default tol of solve


def main():
    load_data = cache(load_public_data)
    max_error = 0.0
    for row in csv.DictReader((SHARED / "reference/margins.tsv").read_text().splitlines(), delimiter="\t"):
        nu = "hard" if row["nu"] == "hard" else float(row["nu"])
        problem = pnsvm.Problem(*load_data(row["file"]), float(row["p"]), nu, row["intercept"] == "true")
        for backend in ("native", "by-p"):
            seconds, result = measure_time(pnsvm.solve, problem, backend)
            error = abs(result.margin / float(row["upper"]) - 1)
            max_error = max(max_error, error)
            print(f"{row['file']:18} p={row['p']:4} {result.backend:7} {seconds:7.3f} s  error {error:.0e}", flush=True)
    print(f"The maximum relative error is {max_error:.1e}.")
    sys.exit(max_error > MAX_RELATIVE_ERROR)


if __name__ == "__main__":
    main()
