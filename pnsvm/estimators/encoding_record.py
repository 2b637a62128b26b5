"""The model file's `encoding` object, and its conversion to and from an Encoding."""

import re
from typing import Annotated, Literal, cast

import numpy as np
from msgspec import Meta, Struct, ValidationError

from pnsvm.io.encoding import Encoding
from pnsvm.io.layout import DEFAULT_CENTURY_START, ColumnType, DateOrder, DecimalSeparator, Kind, Layout
from pnsvm.io.options import CENTURY_STARTS
from pnsvm.io.tfidf import Vocabulary

ScalingMethod = Literal["none", "standard", "minmax", "maxabs"]
PackedNames = list[str | int]  # an integer is a numeric name, stored as its difference from the previous one
StoredKind = Literal["number", "date", "time", "text", "tfidf"]
Idf = list[Annotated[float, Meta(ge=0)]]

STORED_KINDS: dict[Kind, StoredKind] = {
    "number": "number",
    "date": "date",
    "time": "time",
    "category": "text",
    "text": "tfidf",
}
KINDS = {stored: kind for kind, stored in STORED_KINDS.items()}
NUMERIC_NAME = re.compile(r"0|[1-9][0-9]{0,17}")  # its differences fit in 64 bits


class TypeRecord(Struct, forbid_unknown_fields=True, omit_defaults=True):
    kind: StoredKind
    categories: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    # Added in version 3. The defaults give the behaviour of earlier versions.
    century_start: int = DEFAULT_CENTURY_START
    masks_placeholders: bool = False
    terms: list[str] = []
    idf: Idf = []


class EncodingRecord(Struct, forbid_unknown_fields=True, omit_defaults=True):
    columns: PackedNames
    label: str | None
    weight: str | None
    order: PackedNames
    named: bool
    by_id: bool
    types: dict[str, TypeRecord]
    fills: dict[str, float]
    decimal: DecimalSeparator | None
    delimiter: Annotated[str, Meta(pattern='^[^"\r\n]$', max_length=1)] | None
    text_encoding: str | None
    scaling: ScalingMethod
    factor: list[float] | None
    offset: list[float] | None
    idf: Idf | None = None  # added in version 3


def check_consistency(condition: bool, part: str) -> None:
    """The schema validates each field's type. This reports fields that contradict each other."""
    if not condition:
        raise ValidationError(f"its {part} are inconsistent")


def create_encoding_record(encoding: Encoding) -> EncodingRecord:
    layout = encoding.layout
    return EncodingRecord(
        columns=_pack_names(layout.columns),
        label=layout.label,
        weight=layout.weight,
        order=_pack_names(layout.all_columns),
        named=layout.has_header,
        by_id=layout.has_feature_ids,
        types={name: _create_type_record(layout.types[name], encoding.vocabularies.get(name)) for name in layout.types},
        fills=layout.imputed_values,
        decimal=layout.decimal,
        delimiter=layout.delimiter,
        text_encoding=layout.text_encoding,
        scaling=cast(ScalingMethod, encoding.scaling),
        factor=None if encoding.factor is None else encoding.factor.tolist(),
        offset=None if encoding.offset is None else encoding.offset.tolist(),
        idf=None if encoding.idf is None else encoding.idf.tolist(),
    )


def _create_type_record(column_type: ColumnType, vocabulary: Vocabulary | None) -> TypeRecord:
    return TypeRecord(
        kind=STORED_KINDS[column_type.kind],
        categories=column_type.categories,
        date_order=column_type.date_order,
        century_start=column_type.century_start,
        masks_placeholders=column_type.kind == "date" and column_type.masks_placeholders,
        terms=vocabulary.terms if vocabulary else [],
        idf=vocabulary.idf.tolist() if vocabulary else [],
    )


def restore_encoding(record: EncodingRecord) -> Encoding:
    layout = _restore_layout(record)
    vocabularies = {name: _restore_vocabulary(record.types[name]) for name in layout.list_columns("text")}
    factor, offset, idf = (
        None if values is None else np.array(values) for values in (record.factor, record.offset, record.idf)
    )
    encoding = Encoding(layout, record.scaling, factor, offset, vocabularies, idf)
    check_consistency(idf is None or len(idf) == len(layout.numeric_columns) > 0, "idf values")
    if factor is not None or offset is not None:
        check_consistency(len(record.factor or []) == len(record.offset or []) == len(encoding.features), "scales")
    return encoding


def _restore_layout(record: EncodingRecord) -> Layout:
    layout = Layout(
        columns=_unpack_names(record.columns),
        label=record.label,
        weight=record.weight,
        all_columns=_unpack_names(record.order),
        has_header=record.named,
        has_feature_ids=record.by_id,
        types={name: _restore_type(type_record) for name, type_record in record.types.items()},
        imputed_values=record.fills,
        decimal=record.decimal,
        delimiter=record.delimiter,
        text_encoding=record.text_encoding,
    )
    columns = set(layout.columns)
    check_consistency(len(columns) == len(layout.columns) > 0, "columns")
    check_consistency(not layout.all_columns or columns <= set(layout.all_columns), "columns")
    check_consistency(set(layout.types) <= columns and all(layout.categories.values()), "column types")
    return layout


def _restore_type(record: TypeRecord) -> ColumnType:
    check_consistency(record.century_start in CENTURY_STARTS, "date settings")
    return ColumnType(
        KINDS[record.kind],
        record.categories,
        date_order=record.date_order,
        century_start=record.century_start,
        masks_placeholders=record.masks_placeholders,
    )


def _restore_vocabulary(record: TypeRecord) -> Vocabulary:
    check_consistency(len(set(record.terms)) == len(record.terms) == len(record.idf) > 0, "vocabularies")
    return Vocabulary(record.terms, np.array(record.idf))


def _pack_names(names: list[str]) -> PackedNames:
    """Delta-encode ids and positions, so that each takes one or two digits."""
    packed: PackedNames = []
    previous = 0
    for name in names:
        if NUMERIC_NAME.fullmatch(name):
            packed.append(int(name) - previous)
            previous = int(name)
        else:
            packed.append(name)
    return packed


def _unpack_names(packed: PackedNames) -> list[str]:
    names, previous = [], 0
    for item in packed:
        if isinstance(item, int):
            previous += item
            names.append(str(previous))
        else:
            names.append(item)
    return names
