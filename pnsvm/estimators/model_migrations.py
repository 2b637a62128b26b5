"""The schemas of earlier model file versions. Each upgrades itself to the next version."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from pnsvm.estimators.encoding_record import EncodingRecord, ScalingMethod, TypeRecord
from pnsvm.estimators.hyperplane import MultiClass
from pnsvm.estimators.model_schema import CalibrationRecord, Classes, HyperplaneRecord, ModelRecord, Norm
from pnsvm.io.layout import DecimalSeparator


class ModelRecordV2(Struct, forbid_unknown_fields=True):
    format: str
    version: Literal[2]
    p: Norm
    classes: Classes
    notes: list[str]
    encoding: EncodingRecord
    multi_class: MultiClass
    planes: list[HyperplaneRecord]
    calibration: CalibrationRecord | None = None

    def upgrade(self) -> ModelRecord:
        """Thresholds of these models apply to the second class, so that is their positive class."""
        fields: dict[str, Any] = msgspec.structs.asdict(self) | {"version": 3}
        return ModelRecord(**fields, positive=self.classes[1] if len(self.classes) == 2 else None)


class EncodingRecordV1(Struct, forbid_unknown_fields=True):
    columns: list[str]
    label: str | None
    order: list[str]
    named: bool
    by_id: bool
    fills: dict[str, float]
    categories: dict[str, tuple[str, ...]]
    scaling: ScalingMethod
    factor: list[float] | None
    offset: list[float] | None
    decimal_comma: bool | None = None

    def upgrade(self) -> EncodingRecord:
        separators: dict[bool | None, DecimalSeparator | None] = {True: ",", False: ".", None: None}
        return EncodingRecord(
            columns=list(self.columns),
            label=self.label,
            weight=None,
            order=list(self.order),
            named=self.named,
            by_id=self.by_id,
            types={name: TypeRecord("text", categories) for name, categories in self.categories.items()},
            fills=self.fills,
            decimal=separators[self.decimal_comma],
            delimiter=None,
            text_encoding=None,
            scaling=self.scaling,
            factor=self.factor,
            offset=self.offset,
        )


class ModelRecordV1(Struct):
    format: str
    version: Literal[1]
    p: Norm
    classes: Classes
    notes: list[str]
    encoding: EncodingRecordV1
    planes: list[HyperplaneRecord]

    def upgrade(self) -> ModelRecordV2:
        encoding = self.encoding.upgrade()
        return ModelRecordV2(self.format, 2, self.p, self.classes, self.notes, encoding, "ovo", self.planes)


def decode_record(content: bytes, version: int) -> ModelRecord:
    """Decode a model file of this version, and upgrade it to the current one."""
    if version == 1:
        return msgspec.json.decode(content, type=ModelRecordV1).upgrade().upgrade()
    if version == 2:
        return msgspec.json.decode(content, type=ModelRecordV2).upgrade()
    return msgspec.json.decode(content, type=ModelRecord)
