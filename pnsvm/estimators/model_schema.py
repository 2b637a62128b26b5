"""The schema of the current model file version. docs/model-file.md describes it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pnsvm.estimators.encoding_record import EncodingRecord
from pnsvm.estimators.hyperplane import MultiClass
from pnsvm.estimators.selection_record import SelectionRecord
from pnsvm.estimators.weights_record import KernelRecord, PackedWeights
from pnsvm.io.column_constraints import ConstraintRecord

FORMAT = "pnsvm-model"
VERSION = 3

Norm = Annotated[float, Meta(ge=1)] | Literal["inf"]
Label = bool | int | float | str
Classes = Annotated[list[Label], Meta(min_length=2)]


class FormatHeader(Struct):
    """The fields that select the schema."""

    format: str = ""
    version: int = 0
    task: str = "classification"


class HyperplaneRecord(Struct, forbid_unknown_fields=True, omit_defaults=True):
    coef: list[float] | PackedWeights
    intercept: float
    nu: float | Literal["hard"]
    margin: float
    gap: float
    backend: str
    nu_range: tuple[float, float] | None
    note: str
    class_weight_exponent: float = 0.0
    support: list[int] | None = None  # with a kernel, the training rows that `coef` belongs to


class CalibrationRecord(Struct, forbid_unknown_fields=True):
    slopes: list[float]
    offsets: list[float]


class ModelRecord(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """An optional field has a default, and is written only if its value differs from that."""

    format: str
    version: Literal[3]
    p: Norm
    classes: Classes
    positive: Label | None = None
    notes: list[str]
    encoding: EncodingRecord
    multi_class: MultiClass
    planes: list[HyperplaneRecord]
    calibration: CalibrationRecord | None = None
    selection: SelectionRecord | None = None
    kernel: KernelRecord | None = None
    constraints: list[ConstraintRecord] = []


class RegressionRecord(Struct, forbid_unknown_fields=True, omit_defaults=True):
    format: str
    version: Literal[3]
    task: Literal["regression"]
    p: Norm
    notes: list[str]
    encoding: EncodingRecord
    coef: list[float] | PackedWeights
    intercept: float
    nu: float
    C: float
    epsilon: float
    gap: float
    backend: str
    kernel: KernelRecord | None = None
    constraints: list[ConstraintRecord] = []


class OneClassRecord(Struct, forbid_unknown_fields=True):
    format: str
    version: Literal[3]
    task: Literal["one-class"]
    notes: list[str]
    encoding: EncodingRecord
    plane: HyperplaneRecord
    kernel: KernelRecord | None
