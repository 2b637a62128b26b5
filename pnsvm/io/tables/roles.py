"""Assign roles to a table's columns: feature, label, weight, or copied to the output."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches

from pnsvm.errors import InputError
from pnsvm.io.layout import Kind, Layout
from pnsvm.io.normalization import fold_name, normalize_text
from pnsvm.io.options import ColumnKey, ReadOptions
from pnsvm.text import format_truncated_list


@dataclass(frozen=True)
class Roles:
    """Column indices by role."""

    names: list[str]
    has_header: bool
    features: list[int]
    label: int | None
    weight: int | None = None
    requested_kinds: dict[int, Kind] = field(default_factory=dict)  # from the options `categorical` and `text`

    def create_layout(self) -> Layout:
        label, weight = (None if index is None else self.names[index] for index in (self.label, self.weight))
        return Layout([self.names[index] for index in self.features], label, weight, self.names, self.has_header)


class ColumnIndex:
    """Look up columns by name. An exact match takes precedence over one that ignores spacing, then case."""

    NORMALIZERS = (str, normalize_text, fold_name)

    def __init__(self, header: list[str]) -> None:
        self.names = _fill_empty_names(header)
        self._indices: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            for level, normalize in enumerate(self.NORMALIZERS):
                self._indices[level, normalize(name)].append(index)

    def find_name(self, name: str) -> int | None:
        for level, normalize in enumerate(self.NORMALIZERS):
            if indices := self._indices.get((level, normalize(name))):
                if len(indices) > 1:
                    raise _create_duplicate_error(name)
                return indices[0]
        return None

    def find_column(self, key: ColumnKey) -> int:
        """Return the index for a name, or for a position from 1 or from -1 for the last column."""
        text, count = str(key), len(self.names)
        if (index := self.find_name(text)) is not None:
            return index
        if text.removeprefix("-").isdecimal() and 0 < abs(int(text)) <= count:
            return int(text) - 1 if int(text) > 0 else count + int(text)
        suggestions = format_truncated_list(dict.fromkeys(get_close_matches(text, self.names) + self.names))
        raise InputError(f"There is no column {key!r}. Use a number from 1 to {count}, or one of: {suggestions}.")


def assign_roles(header: list[str], options: ReadOptions) -> Roles:
    """`header` has "" for a column without a name."""
    if options.layout:
        return _match_layout(header, options.layout)
    return _apply_options([normalize_text(name) for name in header], options)


def _apply_options(header: list[str], options: ReadOptions) -> Roles:
    lookup = ColumnIndex(header)
    names = lookup.names
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise _create_duplicate_error(duplicates[0])
    label, weight = (None if key is None else lookup.find_column(key) for key in (options.label, options.weight))
    if weight is not None and weight == label:
        raise InputError(f"column {names[weight]!r} cannot be both `label` and `weight`. Change one of them.")
    excluded = {lookup.find_column(key) for key in options.ignore} | {weight}
    if any(header) and not header[0]:  # the row names that pandas and R write
        excluded.add(0)
    included = [index for index in range(len(names)) if index not in excluded]
    if label is None and included and options.task != "one-class":
        label = included[-1]
    features = [index for index in included if index != label]
    if not features:
        raise InputError("it needs a label column and at least one other. If it has them, set `delimiter`.")
    kinds: dict[int, Kind] = {lookup.find_column(key): "category" for key in options.categorical}
    for index in map(lookup.find_column, options.text):
        if kinds.get(index) == "category" or index not in features:
            raise InputError(f"column {names[index]!r} is in `text`, so it must be a feature and not in `categorical`.")
        kinds[index] = "text"
    return Roles(names, any(header), features, label, weight, kinds)


def _match_layout(header: list[str], layout: Layout) -> Roles:
    file_names = header if any(header) and layout.has_header else layout.match_by_position(len(header))
    if file_names is None:
        count = len(layout.all_columns or layout.columns)
        alternative = f", or {count - 1} without the label" if layout.label else ""
        raise InputError(
            f"it has {len(header)} columns, but the model was trained on {count}{alternative}. "
            "Pass the same columns in the same order."
        )
    lookup = ColumnIndex(file_names)
    name_by_index: dict[int, str] = {}
    for name in layout.columns:
        index = lookup.find_name(name)
        if index is not None and (index not in name_by_index or lookup.names[index] == name):
            name_by_index[index] = name
    matched = set(name_by_index.values())
    if absent := [name for name in layout.columns if name not in matched]:
        similar = get_close_matches(absent[0], [name for name in lookup.names if name not in layout.all_columns], 1)
        hint = f" If that is its column {similar[0]!r}, rename it." if similar else ""
        raise InputError(f"it lacks columns that the model needs: {format_truncated_list(absent)}.{hint}")
    label = None if layout.label is None else lookup.find_name(layout.label)
    names = [name_by_index.get(index, name) for index, name in enumerate(lookup.names)]
    return Roles(names, any(header), list(name_by_index), None if label in name_by_index else label)


def _fill_empty_names(header: list[str]) -> list[str]:
    """Name each unnamed column by its position, in parentheses if another column has that name."""
    used, positions = set(header), map(str, range(1, len(header) + 1))
    return [
        name or (f"({position})" if position in used else position)
        for name, position in zip(header, positions, strict=True)
    ]


def _create_duplicate_error(name: str) -> InputError:
    return InputError(f"more than one column is named {name!r}. Give each a unique name.")
