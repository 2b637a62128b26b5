"""A finished comparison and its output formats."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from pnsvm.comparison.planning import to_list
from pnsvm.comparison.records import RunRecord, group_by
from pnsvm.comparison.results_file import ResultsFile
from pnsvm.core.validation import validate_p
from pnsvm.errors import InputError
from pnsvm.files import PathLike, write_text
from pnsvm.text import escape_formula

EXPORTED_FIELDS = [field.name for field in fields(RunRecord) if field.name not in ("key", "w", "trace")]


@dataclass
class Comparison:
    """The runs of `compare` or `run_suite`. Printing it gives a table for each task.

    Attributes
    ----------
    rows : list of RunRecord
        One record per run, with the fields in the notes below. A value that was not measured is None.
    environments : list of dict
        The hardware and the package versions. There is more than one if a suite was resumed elsewhere.
    interrupted : bool
        Whether Ctrl-C stopped the comparison before its last run.

    Notes
    -----
    A record has these fields:

    - `data`, `family`, `data_hash`, `rows`, `columns`, `backend`, `options`, `program`, `p`, `nu`, `auto_nu`, `tol`,
      `reduce`, `threads`, `fit_intercept`, `time_limit`, `cv`: the inputs. `auto`: whether "auto" selects this backend.
    - `machine`, `versions`, `code_hash`: the hardware, the package versions, and a hash of the source code.
    - `status`: "optimal" only if certified. Otherwise "not certified", "time limit", "out of memory", "crashed",
      "error" or "skipped". `note`: the reason, warnings, and the backend's output. `solver_status`: the solver's claim.
    - `margin`, `upper_bound`, `gap`: the certificate.
    - `angle_degrees`: from w to the w with the best margin on the same problem.
    - `training_accuracy`, `held_out_accuracy`, `test_accuracy`: the last two on `held_out_rows` and `test_rows` rows.
    - `fold_accuracies`, `fold_nus`: the accuracy and the ν of each cross-validation fold.
    - `seconds`, `seconds_spread`, `repeats`: the median, the range and the number of the timed solves.
    - `build_seconds`, `handover_seconds`, `solve_seconds`, `certify_seconds`, `range_seconds`: medians by phase.
    - `cpu_seconds`, `peak_memory_mb`: CPU time and the increase in resident memory, subprocesses included.
    - `iterations`: summed over subproblems. `solved_rows`, `solved_columns`: the shape of the largest subproblem.
    - `key`, `w`, `trace`: the run's identifier in a results file, its weights, and its (seconds, gap) pairs. The
      `to_` methods omit these three.
    """

    rows: list[RunRecord]
    environments: list[dict[str, Any]]
    interrupted: bool = False

    def __post_init__(self) -> None:
        """Compute each record's angle to the w with the best certified margin on the same problem."""
        solved = sorted((row for row in self.rows if row.w and any(row.w)), key=lambda row: row.margin or 0)
        best_w = {row.problem: row.w for row in solved}
        self.rows = [
            replace(row, angle_degrees=_compute_angle(row.w, best_w[row.problem])) if row.w and any(row.w) else row
            for row in self.rows
        ]

    @classmethod
    def load(cls, path: PathLike) -> Comparison:
        """Read the results file of a suite.

        Parameters
        ----------
        path : str or path-like
            A file that `run_suite` wrote. A truncated last line is ignored.

        Returns
        -------
        Comparison
            Every run in the file. Of identical runs, only the last is kept.

        Raises
        ------
        InputError
            If the file is unreadable, damaged, of another kind, or of a newer format version.
        """
        file = ResultsFile(path)
        last_indices = {record.key: index for index, record in enumerate(file.records)}
        return cls([file.records[index] for index in sorted(last_indices.values())], file.environments)

    def select(
        self,
        backends: str | Sequence[str] | None = None,
        data: str | Sequence[str] | None = None,
        p: float | Sequence[float] | None = None,
    ) -> Comparison:
        """Keep the runs that match every given filter.

        Parameters
        ----------
        backends : str or sequence of str, optional
            Names of backends or option sets. A name may contain shell wildcards, as in "highs*".
        data : str or sequence of str, optional
            Names of data sets, which may contain shell wildcards.
        p : float or sequence of float, optional
            Values of p.

        Returns
        -------
        Comparison
            The matching runs.

        Raises
        ------
        InputError
            If a value matches no run, or no run matches all filters.
        """
        rows = self.rows
        ps = None if p is None else [validate_p(value) for value in to_list("p", p)]
        for field, patterns in (("backend", backends), ("data", data), ("p", ps)):
            if patterns is not None:
                values = _match_values(field, [getattr(row, field) for row in self.rows], to_list(field, patterns))
                rows = [row for row in rows if getattr(row, field) in values]
        if self.rows and not rows:
            raise InputError("No run matches all of the filters on backend, data and p. Remove one.")
        return replace(self, rows=rows)

    def by_task(self) -> list[list[RunRecord]]:
        """Group the runs by task: the data, the intercept, ν, p and the tolerance.

        Returns
        -------
        list of list of RunRecord
            The records of each task, in the order of `rows`.
        """
        return list(group_by(self.rows, lambda row: row.task).values())

    def to_frame(self) -> Any:
        """The runs as a pandas table.

        Returns
        -------
        pandas.DataFrame
            One row per run, and one column for each field except `key`, `w` and `trace`.
        """
        import pandas as pd

        return pd.DataFrame([vars(row) for row in self.rows], columns=EXPORTED_FIELDS)

    def to_json(self, path: PathLike | None = None) -> str:
        """The runs as a JSON list, with one object per run.

        p = ∞ is written as "inf", and any other number that is not finite as null.

        Parameters
        ----------
        path : str or path-like, optional
            A file to write the text to. It is replaced if it exists.

        Returns
        -------
        str
            The text, whether or not it was written.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        objects = [{name: values[name] for name in EXPORTED_FIELDS} for values in map(RunRecord.to_dict, self.rows)]
        return _write_and_return(json.dumps(objects, indent=2), path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """The runs as CSV, with a header and one line per run.

        Text that a spreadsheet would run as a formula gets a leading apostrophe. Lists and options are JSON.

        Parameters
        ----------
        path : str or path-like, optional
            A file to write the text to. It is replaced if it exists.

        Returns
        -------
        str
            The text, whether or not it was written.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        stream = io.StringIO()
        writer = csv.writer(stream)
        writer.writerow(EXPORTED_FIELDS)
        writer.writerows([_format_csv_cell(getattr(row, name)) for name in EXPORTED_FIELDS] for row in self.rows)
        return _write_and_return(stream.getvalue(), path)

    def to_html(self, path: PathLike | None = None, profile_metric: str = "seconds") -> str:
        """The report: one HTML page that needs no network.

        It has the backend to use for each p, charts of time and accuracy, and every run.

        Parameters
        ----------
        path : str or path-like, optional
            A file to write the page to. It is replaced if it exists.
        profile_metric : {"seconds", "solve_seconds", "cpu_seconds", "iterations", "peak_memory_mb"}, default "seconds"
            The field that the performance profiles compare.

        Returns
        -------
        str
            The page, whether or not it was written.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        from pnsvm.comparison.report import render_html

        return _write_and_return(render_html(self.rows, self.environments, self.interrupted, profile_metric), path)

    def __repr__(self) -> str:
        from pnsvm.comparison.terminal import format_comparison

        return format_comparison(self.rows)


def _match_values(field: str, values: list[Any], patterns: list[Any]) -> set[Any]:
    distinct_values, matches = dict.fromkeys(values), set()
    for pattern in patterns:
        matching = {value for value in distinct_values if value == pattern or fnmatchcase(str(value), str(pattern))}
        if not matching:
            raise InputError(f"No run has {field}={pattern!r}. The runs have: {', '.join(map(str, distinct_values))}.")
        matches |= matching
    return matches


def _format_csv_cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else escape_formula(value)


def _write_and_return(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(path, text)
    return text


def _compute_angle(first: Any, second: Any) -> float:
    """Return the angle in degrees, by a formula that stays accurate near 0."""
    a, b = (np.array(w) / np.linalg.norm(w) for w in (first, second))
    return float(np.degrees(2 * np.arctan2(np.linalg.norm(a - b), np.linalg.norm(a + b))))
