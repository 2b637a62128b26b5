"""The suite file's schema. docs/comparing.md describes each key."""

from typing import Any

import msgspec

from pnsvm.comparison.planning import DEFAULT_PS, BenchmarkOptions
from pnsvm.errors import InputError
from pnsvm.io.layout import DateOrder, DecimalSeparator
from pnsvm.io.options import Case, ColumnKey
from pnsvm.text import format_suggestion

NumberOrKeyword = int | float | str  # the keywords are "inf", "auto" and "hard"
Grid = NumberOrKeyword | list[NumberOrKeyword]
Columns = ColumnKey | list[ColumnKey]
Section = dict[str, Any]  # validated separately, so that an error can name the section

_DEFAULTS = BenchmarkOptions()


class Suite(msgspec.Struct):
    data: Section | list[Section]
    p: Grid = msgspec.field(default_factory=lambda: list[NumberOrKeyword](DEFAULT_PS))
    nu: Grid = "auto"
    tol: float | list[float] = 1e-6
    backends: str | list[str] | None = None
    option_sets: dict[str, Section] = {}
    reduce: bool = False
    fit_intercept: bool = _DEFAULTS.fit_intercept
    time_limit: float = _DEFAULTS.time_limit
    memory_limit_mb: float | None = _DEFAULTS.memory_limit_mb
    repeats: int | None = _DEFAULTS.repeats
    threads: int = _DEFAULTS.threads
    held_out: bool = _DEFAULTS.held_out
    trace: bool = True  # a report may be generated later
    cv: int | None = _DEFAULTS.cv
    cv_repeats: int = _DEFAULTS.cv_repeats


class LabeledData(msgspec.Struct, kw_only=True):
    name: str | None = None
    nu: Grid | None = None
    scale: str = "none"
    classes: list[NumberOrKeyword] | None = None
    increasing: Columns = []
    decreasing: Columns = []
    parity: Columns = []
    positive: NumberOrKeyword | None = None
    kernel: str = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0


class SklearnData(LabeledData, kw_only=True):
    dataset: str


class DataFile(LabeledData, kw_only=True):
    file: str
    test: str | None = None
    # The remaining fields are parameters of `read_data`.
    label: ColumnKey | None = None
    ignore: Columns = []
    categorical: Columns = []
    text: Columns = []
    header: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: DecimalSeparator | None = None
    date_order: DateOrder | None = None
    case: Case | None = None
    sheet: str | None = None
    century_start: int | None = None

    def get_column_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("label", "ignore", "categorical", "text", "case")}

    def get_format_options(self) -> dict[str, Any]:
        """Return the options that also apply to the test file."""
        names = "header", "encoding", "delimiter", "decimal", "date_order", "sheet", "century_start"
        return {name: getattr(self, name) for name in names}


class GeneratedFamily(msgspec.Struct):
    rows: int | list[int]
    columns: int | list[int]
    name: str = "generated"
    nu: Grid | None = None
    teacher: str = "gaussian"  # the distribution of the true weights
    flips: float = 0.05  # the fraction of labels that are inverted
    seed: int = 0


class OptionSet(msgspec.Struct):
    backend: str
    options: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    reduce: bool | None = None


def validate_section[Schema: msgspec.Struct](section: Section, schema: type[Schema], location: str) -> Schema:
    """Convert `section` to `schema`. The keys are checked first, since msgspec's messages suggest no fix."""
    keys = schema.__struct_fields__
    for key in section:
        if key not in keys:
            hint = format_suggestion(key, keys)
            raise InputError(f"{location} has the unknown key {key!r}.{hint} The valid keys are: {', '.join(keys)}.")
    for field in msgspec.structs.fields(schema):
        if field.required and field.name not in section:
            raise InputError(f"{location} needs the key {field.name!r}.")
    try:
        return msgspec.convert(section, schema)
    except msgspec.ValidationError as error:
        raise InputError(f"In {location}, a value has the wrong type: {error}.") from None
