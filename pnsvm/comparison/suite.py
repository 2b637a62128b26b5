"""Suites: a TOML file of data sets × p × ν × tolerances × backends. docs/comparing.md has the format."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import product
from pathlib import Path

import numpy as np

from pnsvm.comparison.datasets import BenchmarkData, encode_data, keep_two_classes, load_sklearn_frame
from pnsvm.comparison.environment import describe_environment
from pnsvm.comparison.executor import Job, execute_runs
from pnsvm.comparison.formatting import format_options
from pnsvm.comparison.planning import (
    BackendConfig,
    BenchmarkOptions,
    ProgressCallback,
    plan_runs,
    resolve_backends,
    to_list,
)
from pnsvm.comparison.results import Comparison
from pnsvm.comparison.results_file import ResultsFile
from pnsvm.comparison.suite_schema import (
    DataFile,
    GeneratedFamily,
    OptionSet,
    Section,
    SklearnData,
    Suite,
    validate_section,
)
from pnsvm.core.kernels.kernel import parse_tabular_kernel
from pnsvm.errors import BackendError, InputError
from pnsvm.files import PathLike
from pnsvm.io.column_constraints import ColumnConstraints
from pnsvm.io.generated import generate
from pnsvm.io.reading import list_column_keys, read_data

MAX_GENERATED_ENTRIES = 500_000_000  # 4 GB of float64


def run_suite(
    suite: PathLike,
    results: PathLike | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    *,
    rerun: bool = False,
) -> Comparison:
    """Run a suite: a TOML file of data sets × p × ν × tolerances × backends.

    Each run is performed as in `compare`. The suite is validated before the first run, except for solver options,
    which only the solver can validate.

    Parameters
    ----------
    suite : str or path-like
        The TOML file. The notes below list its keys.
    results : str or path-like, optional
        A file to which each run is appended as it ends. A stored run is reused, even if it failed, unless its data,
        settings, machine, package versions or source code have changed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers each get one run at a time. By default, runs are local.
    progress : callable, optional
        Called with one line of text as each run ends, and with the number of reused runs. For example `print`.
    rerun : bool, default False
        If True, no stored run is reused. The new runs are appended, and supersede the stored ones.

    Returns
    -------
    Comparison
        The suite's runs, reused and new. After Ctrl-C it has the finished ones, with `interrupted` set.

    Raises
    ------
    InputError
        If the suite or its data is invalid, or the results file cannot be used.
    BackendError
        If a named backend is unknown or not installed, or no selected backend supports any run.

    Notes
    -----
    Only `data` is required. The keys are:

    - `p`, `nu`, `tol`: a value or a list. Write "inf", "auto" and "hard" as text.
    - `backends`: names of backends and of option sets. By default, all.
    - `reduce`, `fit_intercept`, `time_limit`, `repeats`, `threads`, `held_out`, `cv`, `cv_repeats`,
      `memory_limit_mb`: as for `compare`.
    - `trace`: as for `compare`, but true by default.
    - `[[data]]` with `file`, a path relative to the suite. It may have `name`, `nu`, `classes` (two labels), `test` (a
      test file), `scale` as for `fit_model`, and options of `read_data` such as `label` and `ignore`.
    - `[[data]]` with `dataset`: scikit-learn's "breast_cancer", "digits", "iris" or "wine". It may have `name`, `nu`,
      `classes` and `scale`.
    - Either may have `increasing`, `decreasing`, `parity`, `positive`, `kernel`, `gamma`, `degree` and `coef0`, as for
      `fit_model`.
    - `[[data]]` with `rows` and `columns`, each a size or a list: one set of Gaussian rows, labelled by a hyperplane,
      for each pair of sizes. It may have `name`, `nu`, `seed`, `flips` (the fraction of wrong labels, by default
      0.05) and `teacher` ("gaussian", "sparse" or "signs").
    - `[option_sets.NAME]`: a `backend` under another name, with `options`, `reduce`, and a `grid` that maps option
      names to lists of values. Each combination of values is run.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pnsvm
    >>> _ = Path("suite.toml").write_text('''
    ... p = "inf"
    ... nu = 0.6
    ... backends = ["highs"]
    ... [[data]]
    ... rows = [40, 80]
    ... columns = 3
    ... ''')
    >>> [(row.data, row.status) for row in pnsvm.run_suite("suite.toml", "results.jsonl").rows]
    [('generated 40x3', 'optimal'), ('generated 80x3', 'optimal')]
    >>> len(pnsvm.Comparison.load("results.jsonl").to_frame())
    2
    """
    path = Path(suite)
    with _add_error_context(path):
        jobs = create_jobs(_parse_suite(path), path.parent, progress)
    results_file = None if results is None else ResultsFile.open_for_append(results, describe_environment())
    return execute_runs(jobs, progress, results_file=results_file, rerun=rerun, scheduler=scheduler)


def list_input_files(suite: PathLike) -> list[Path]:
    """Return the suite's path and the paths of the data files that it names."""
    path = Path(suite)
    with _add_error_context(path):
        sections = to_list("data", validate_section(_parse_suite(path), Suite, "the suite").data)
    names = [section[key] for section in sections for key in ("file", "test") if key in section]
    return [path, *(path.parent / str(name) for name in names)]


def _parse_suite(path: Path) -> Section:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


@contextmanager
def _add_error_context(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except BackendError as error:
        raise BackendError(f"{path}: {error}") from None
    except ValueError as error:  # InputError, TOMLDecodeError or UnicodeDecodeError
        raise InputError(f"{path}: {error}") from None


def create_jobs(content: Section, directory: Path, progress: ProgressCallback | None = None) -> list[Job]:
    """Validate a parsed suite, load its data from paths relative to `directory`, and plan its runs."""
    suite = validate_section(content, Suite, "the suite")
    options = BenchmarkOptions(**{field.name: getattr(suite, field.name) for field in fields(BenchmarkOptions)})
    configs = _create_configs(suite, progress)
    jobs, data_names = [], set()
    for number, section in enumerate(to_list("data", suite.data), 1):
        entry = _validate_data_section(section, f"[[data]] number {number}")
        nus = suite.nu if entry.nu is None else entry.nu
        for data in _generate_family(entry) if isinstance(entry, GeneratedFamily) else [_load_data(entry, directory)]:
            if data.name in data_names:
                raise InputError(f"Two data sets are named {data.name!r}. Give each a different `name`.")
            data_names.add(data.name)
            try:
                runs = list(plan_runs(data, suite.p, nus, suite.tol, configs, options, suite.backends is not None))
            except InputError as error:
                raise InputError(f"{data.name}: {error}") from None
            jobs += [(data, run) for run in runs]
    return jobs


def _create_configs(suite: Suite, progress: ProgressCallback | None) -> list[BackendConfig]:
    option_sets = {name: _expand_option_set(name, section, suite.reduce) for name, section in suite.option_sets.items()}
    if suite.backends is None:
        installed = {config.name: [config] for config in resolve_backends(None, suite.reduce, progress)}
        return [config for configs in (installed | option_sets).values() for config in configs]
    names = dict.fromkeys(to_list("backends", suite.backends))
    if unused := [name for name in option_sets if name not in names]:
        raise InputError(f"The option set {unused[0]!r} is not in `backends`. Add it there, or remove it.")
    return [config for name in names for config in option_sets.get(name) or resolve_backends([name], suite.reduce)]


def _expand_option_set(name: str, section: Section, default_reduce: bool) -> list[BackendConfig]:
    """Return one configuration for each point of the grid, with the point's values appended to `name`."""
    option_set = validate_section(section, OptionSet, f"[option_sets.{name}]")
    reduce = default_reduce if option_set.reduce is None else option_set.reduce
    (config,) = resolve_backends([option_set.backend], reduce)
    if repeated := sorted(option_set.grid.keys() & option_set.options.keys()):
        raise InputError(f"[option_sets.{name}] has {repeated[0]!r} in both `options` and `grid`. Remove one.")
    value_lists = [to_list(f"option_sets.{name}.grid.{key}", values) for key, values in option_set.grid.items()]
    points = [dict(zip(option_set.grid, values, strict=True)) for values in product(*value_lists)]
    points_by_name = {f"{name} {format_options(point)}".strip(): point for point in points}
    return [
        replace(config, name=point_name, options=option_set.options | point)
        for point_name, point in points_by_name.items()
    ]


def _validate_data_section(section: Section, location: str) -> DataFile | SklearnData | GeneratedFamily:
    if "file" in section:
        return validate_section(section, DataFile, location)
    if "dataset" in section:
        return validate_section(section, SklearnData, location)
    return validate_section(section, GeneratedFamily, f"{location}, which has no `file` or `dataset`,")


def _load_data(entry: DataFile | SklearnData, directory: Path) -> BenchmarkData:
    columns = ColumnConstraints(*map(list_column_keys, (entry.increasing, entry.decreasing, entry.parity)))
    if isinstance(entry, SklearnData):
        training_set = read_data(load_sklearn_frame(entry.dataset))
        data = encode_data(entry.dataset, training_set, entry.scale, columns, entry.positive)
    else:
        format_options = entry.get_format_options()
        keep = columns.parity if entry.ignore else ()  # a parity column need not be a feature
        training_set = read_data(directory / entry.file, keep=keep, **entry.get_column_options(), **format_options)
        test_path = None if entry.test is None else directory / entry.test
        data = encode_data(entry.file, training_set, entry.scale, columns, entry.positive, test_path, **format_options)
    data.kernel = parse_tabular_kernel(entry.kernel, entry.gamma, entry.degree, entry.coef0)
    if entry.classes is not None:
        keep_two_classes(data, entry.classes)
        data.name += " " + " vs ".join(map(str, entry.classes))
    elif len(classes := np.unique(data.y)) > 2:
        raise InputError(f"{data.name} has {len(classes):,} classes. Select two with the key `classes`.")
    data.name = entry.name or data.name
    return data


def _generate_family(family: GeneratedFamily) -> Iterator[BenchmarkData]:
    if not 0 <= family.flips < 0.5:
        raise InputError(f"{family.name}: flips must be at least 0 and below 0.5; got {family.flips:g}.")
    for row_count, column_count in product(to_list("rows", family.rows), to_list("columns", family.columns)):
        name = f"{family.name} {row_count}x{column_count}"
        if min(row_count, column_count) < 1 or row_count * column_count > MAX_GENERATED_ENTRIES:
            raise InputError(f"{name}: rows x columns must be from 1 to {MAX_GENERATED_ENTRIES:,}.")
        X, y = generate(row_count, column_count, family.teacher, family.flips, family.seed)
        yield BenchmarkData(name, X, y, family.name)
