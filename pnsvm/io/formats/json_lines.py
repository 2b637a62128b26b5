"""Parse JSON Lines with one object per row, or one JSON array of such objects."""

import json
import re
from collections import Counter
from typing import Any

from pnsvm.errors import InputError
from pnsvm.io.columns import create_column
from pnsvm.io.layout import DecimalSeparator
from pnsvm.io.table import Table, find_nested_columns, format_row_number

ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")


def parse_json(text: str, decimal: DecimalSeparator | None) -> Table:
    if ARRAY_OF_OBJECTS.match(text):
        records = _load_json(text, 1)
        locations = [format_row_number(row) for row in range(len(records))]
    else:
        lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
        records = [_load_json(line, number) for number, line in lines.items()]
        locations = [f"line {number}" for number in lines]
    for location, record in zip(locations, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f'{location} is not a JSON object. Write each row as {{"name": value, ...}}.')
    names = _collect_names(records)
    values = {index: [record.get(name) for record in records] for index, name in enumerate(names)}
    columns = [create_column(cells, decimal) for cells in values.values()]
    return Table(names, columns, locations.__getitem__, column_errors=find_nested_columns(values))


def _load_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line} is not JSON ({error.msg}). Write one complete object on each line.") from None


def _collect_names(records: list[dict[str, Any]]) -> list[str]:
    """Return every key. The key that most records end with comes last, since it is the default label."""
    last_key_counts = Counter(next(reversed(record)) for record in records if record)
    last = [name for name, _ in last_key_counts.most_common(1)]
    others = dict.fromkeys(name for record in records for name in record if name not in last)
    return [*others, *last]
