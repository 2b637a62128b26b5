"""Save and load models. The file is JSON, so loading one never runs code. docs/model-file.md describes it."""

import codecs
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.errors import InputError
from pnsvm.estimators.base_model import BaseModel
from pnsvm.estimators.encoding_record import check_consistency, create_encoding_record, restore_encoding
from pnsvm.estimators.hyperplane import Hyperplane, format_hyperplane_notes
from pnsvm.estimators.model import Model
from pnsvm.estimators.model_migrations import decode_record
from pnsvm.estimators.model_schema import (
    FORMAT,
    VERSION,
    CalibrationRecord,
    FormatHeader,
    HyperplaneRecord,
    ModelRecord,
    OneClassRecord,
    RegressionRecord,
)
from pnsvm.estimators.one_class_model import OneClassModel
from pnsvm.estimators.probabilities import Calibration
from pnsvm.estimators.regression_model import RegressionModel
from pnsvm.estimators.weights_record import create_kernel_record, pack_weights, restore_support_vectors, unpack_weights
from pnsvm.files import PathLike, write_text
from pnsvm.io.column_constraints import describe_constraints
from pnsvm.io.encoding import Encoding
from pnsvm.io.layout import Layout
from pnsvm.regression.regressor import FittedRegressor
from pnsvm.text import serialize_p

MAX_FILE_BYTES = 1 << 32
PREFIX_BYTES = 20  # enough to reject a file that is not JSON without reading all of it


def save_model(model: Any, path: PathLike) -> None:
    """Save a model as JSON. An existing file is replaced only by a complete one.

    Parameters
    ----------
    model : Model, RegressionModel, OneClassModel or estimator
        A model from `fit_model`, or a fitted estimator.
    path : str or path-like
        The file to write.

    Raises
    ------
    InputError
        If the file cannot be written, or the classes are neither numbers nor text.

    Examples
    --------
    >>> pnsvm.save_model(pnsvm.fit_model("wine.csv"), "wine.model")  # doctest: +SKIP
    """
    model = model if isinstance(model, BaseModel) else _convert_estimator(model)
    record = RECORD_CREATORS[model.task](model)
    try:
        text = msgspec.json.encode(record).decode()
    except UnicodeError:
        raise InputError("A column name or label is not valid Unicode, so it cannot be saved. Correct it.") from None
    write_text(path, text + "\n")


def load_model(path: PathLike) -> Any:
    """Load a model that this or an earlier release saved. Loading never runs code.

    Parameters
    ----------
    path : str or path-like
        A file from `save_model` or `pnsvm fit`.

    Returns
    -------
    Model, RegressionModel or OneClassModel

    Raises
    ------
    InputError
        If the file is not a model, is damaged, or is from a later release.

    Examples
    --------
    >>> labels = pnsvm.load_model("wine.model").predict("wine.csv")  # doctest: +SKIP
    """
    file = Path(path)
    try:
        return _read_model(file)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{file} is truncated or damaged ({error}). Restore it, or fit the model again.") from None


def _read_model(file: Path) -> BaseModel:
    with file.open("rb") as stream:
        prefix = stream.read(PREFIX_BYTES).removeprefix(codecs.BOM_UTF8)
        could_be_model = prefix.lstrip().startswith(b"{") and file.stat().st_size <= MAX_FILE_BYTES
        content = prefix + stream.read() if could_be_model else b"{}"
    header = msgspec.json.decode(content, type=FormatHeader)
    if header.format != FORMAT:
        raise InputError(f"{file} is not a pnsvm model. Create one with `pnsvm fit DATA -o MODEL`.")
    if header.version > VERSION:
        raise InputError(
            f"{file} has format version {header.version}, and this pnsvm reads up to {VERSION}. Upgrade pnsvm."
        )
    if header.task == "regression":
        return _restore_regression_model(msgspec.json.decode(content, type=RegressionRecord))
    if header.task == "one-class":
        return _restore_one_class_model(msgspec.json.decode(content, type=OneClassRecord))
    return _restore_model(decode_record(content, header.version))


def _convert_estimator(estimator: Any) -> BaseModel:
    if isinstance(estimator, str | Path):
        raise InputError("save_model takes the model first, and then the path.")
    if not (hasattr(estimator, "_support_vectors_") and hasattr(estimator, "gap_")):
        raise InputError(
            "save_model takes a pnsvm Model or a fitted pnsvm estimator. To save a scaler with it, "
            'train with pnsvm.fit_model(dataset, scale="standard").'
        )
    has_names = hasattr(estimator, "feature_names_in_")
    names = estimator.feature_names_in_ if has_names else range(1, estimator.n_features_in_ + 1)
    columns = [str(name) for name in names]
    label = "label" if "label" not in columns else None
    layout = Layout(columns, label, all_columns=[*columns, label] if label else columns, has_header=has_names)
    support_vectors = estimator._support_vectors_
    if hasattr(estimator, "offset_"):
        return OneClassModel(Encoding(layout), estimator._hyperplane_, support_vectors)
    constraints = []
    if estimator._constraints_ is not None:
        constraints = describe_constraints(estimator._constraints_, columns, estimator.coef_.ravel())
    if hasattr(estimator, "_regressor_"):
        regressor = replace(
            estimator._regressor_, coef=estimator._get_weights().ravel(), intercept=estimator.intercept_
        )
        return RegressionModel(Encoding(layout), regressor, [], constraints)
    planes, classes, multi_class = estimator.planes_, estimator.classes_, estimator.multi_class_
    notes = format_hyperplane_notes(planes, classes, multi_class)
    return Model(
        Encoding(layout),
        classes,
        planes,
        estimator.p_,
        notes,
        multi_class,
        estimator.calibration_,
        selection=estimator.selection_,
        support_vectors=support_vectors,
        constraints=constraints,
    )


def _create_record(model: Model) -> ModelRecord:
    classes = model.classes.tolist()
    if not all(type(label) in (bool, int, float, str) for label in classes):
        raise InputError("Only classes that are numbers or text can be saved. Convert the labels first.")
    return ModelRecord(
        format=FORMAT,
        version=3,
        p=serialize_p(model.p),
        classes=classes,
        positive=model.positive,
        notes=model.notes,
        encoding=create_encoding_record(model.encoding),
        multi_class=model.multi_class,
        planes=[_create_hyperplane_record(hyperplane, model.support_vectors) for hyperplane in model.planes],
        calibration=model.calibration and CalibrationRecord(*(array.tolist() for array in model.calibration)),
        selection=model.selection,
        kernel=create_kernel_record(model.support_vectors),
        constraints=model.constraints,
    )


def _restore_model(record: ModelRecord) -> Model:
    encoding = restore_encoding(record.encoding)
    classes = np.array(record.classes)
    class_count, is_pairwise = len(classes), record.multi_class == "ovo"
    check_consistency(classes.dtype.kind in "biufU" and (is_pairwise or class_count > 2), "classes")
    check_consistency(record.positive is None or (class_count == 2 and record.positive in classes.tolist()), "classes")
    check_consistency(len(record.planes) == (math.comb(class_count, 2) if is_pairwise else class_count), "planes")
    feature_count = len(encoding.features)
    support_vectors = restore_support_vectors(record.kernel, feature_count)
    planes = [_restore_hyperplane(hyperplane, feature_count, support_vectors) for hyperplane in record.planes]
    calibration = None
    if record.calibration:
        slopes, offsets = np.array(record.calibration.slopes), np.array(record.calibration.offsets)
        check_consistency(len(slopes) == len(offsets) == len(planes), "probabilities")
        calibration = Calibration(slopes, offsets)
    return Model(
        encoding,
        classes,
        planes,
        float(record.p),
        record.notes,
        record.multi_class,
        calibration,
        record.positive,
        record.selection,
        support_vectors,
        record.constraints,
    )


def _create_regression_record(model: RegressionModel) -> RegressionRecord:
    regressor = model.regressor
    fields: dict[str, Any] = vars(regressor) | {"p": serialize_p(regressor.p), "coef": pack_weights(regressor.coef)}
    fields["kernel"] = create_kernel_record(fields.pop("support_vectors"))
    encoding = create_encoding_record(model.encoding)
    return RegressionRecord(
        FORMAT, 3, "regression", notes=model.notes, encoding=encoding, constraints=model.constraints, **fields
    )


def _restore_regression_model(record: RegressionRecord) -> RegressionModel:
    encoding = restore_encoding(record.encoding)
    support_vectors = restore_support_vectors(record.kernel, len(encoding.features))
    coef = unpack_weights(record.coef, len(encoding.features if support_vectors is None else support_vectors.rows))
    fields = {name: getattr(record, name) for name in ("intercept", "nu", "C", "epsilon", "gap", "backend")}
    regressor = FittedRegressor(coef, p=float(record.p), support_vectors=support_vectors, **fields)
    return RegressionModel(encoding, regressor, record.notes, record.constraints)


def _create_one_class_record(model: OneClassModel) -> OneClassRecord:
    encoding = create_encoding_record(model.encoding)
    plane = _create_hyperplane_record(model.hyperplane, model.support_vectors)
    return OneClassRecord(
        FORMAT, 3, "one-class", model.notes, encoding, plane, create_kernel_record(model.support_vectors)
    )


def _restore_one_class_model(record: OneClassRecord) -> OneClassModel:
    encoding = restore_encoding(record.encoding)
    support_vectors = restore_support_vectors(record.kernel, len(encoding.features))
    hyperplane = _restore_hyperplane(record.plane, len(encoding.features), support_vectors)
    check_consistency(support_vectors is None or np.array_equal(hyperplane.support, support_vectors.rows), "weights")
    return OneClassModel(encoding, hyperplane, support_vectors, record.notes)


RECORD_CREATORS: dict[str, Callable[[Any], msgspec.Struct]] = {
    "classification": _create_record,
    "regression": _create_regression_record,
    "one-class": _create_one_class_record,
}


def _create_hyperplane_record(hyperplane: Hyperplane, support_vectors: SupportVectors | None) -> HyperplaneRecord:
    nu_range = hyperplane.nu_range
    return HyperplaneRecord(
        coef=pack_weights(hyperplane.coef),
        intercept=float(hyperplane.intercept),
        nu="hard" if hyperplane.nu == "hard" else float(hyperplane.nu),
        margin=float(hyperplane.margin),
        gap=float(hyperplane.gap),
        backend=hyperplane.backend,
        nu_range=None if nu_range is None else (float(nu_range[0]), float(nu_range[1])),
        note=hyperplane.note,
        class_weight_exponent=hyperplane.class_weight_exponent,
        support=None if support_vectors is None else hyperplane.support.tolist(),
    )


def _restore_hyperplane(
    record: HyperplaneRecord, feature_count: int, support_vectors: SupportVectors | None
) -> Hyperplane:
    fields = msgspec.structs.asdict(record)
    support = fields.pop("support") or []
    if support_vectors is not None:
        check_consistency(bool(np.isin(support, support_vectors.rows).all()), "support vectors")
        fields["support"] = np.array(support, dtype=np.intp)
    fields["coef"] = unpack_weights(record.coef, feature_count if support_vectors is None else len(support))
    return Hyperplane(**fields)
