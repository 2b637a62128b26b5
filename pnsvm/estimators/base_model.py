"""What trained classifiers, regressors and outlier detectors share: reading new data as the training data was read."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from pnsvm.core.arrays import Array, Floats
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.validation import validate_array
from pnsvm.errors import InputError
from pnsvm.estimators.prediction import compute_predictions
from pnsvm.io.dataset import Dataset, is_frame
from pnsvm.io.encoding import Encoding
from pnsvm.io.layout import DateOrder, DecimalSeparator, Layout
from pnsvm.io.options import Task
from pnsvm.io.reading import ColumnKeys, read_data
from pnsvm.text import format_truncated_list


@dataclass(repr=False)
class BaseModel:
    task: ClassVar[Task] = "classification"
    encoding: Encoding

    def __repr__(self) -> str:
        return f"{type(self).__name__}(columns: {format_truncated_list(self.encoding.columns)})"

    def read(
        self,
        path: Any,
        header: bool | None = None,
        *,
        label: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: DecimalSeparator | None = None,
        date_order: DateOrder | None = None,
        sheet: str | None = None,
        century_start: int | None = None,
        keep: ColumnKeys = (),
    ) -> Dataset:
        """Read data with the columns and types of the training data. It need not have the label column.

        Parameters
        ----------
        path : str, path-like, pandas.DataFrame or polars.DataFrame
            The data. "-" is standard input.
        label : str, optional
            The label column's name, if it is not the one that the model knows.
        header, encoding, delimiter, decimal, date_order, sheet, century_start, keep : optional
            As for `read_data`. Ambiguous values are read as in training.

        Returns
        -------
        Dataset

        Raises
        ------
        InputError
            If a column is absent, or a cell is not of its column's type.
        """
        layout = self.encoding.layout
        return read_data(
            path,
            header=header,
            layout=layout if label is None else _rename_label(layout, label),
            encoding=encoding,
            delimiter=delimiter,
            decimal=decimal,
            date_order=date_order,
            sheet=sheet,
            century_start=century_start,
            keep=keep,
            task=self.task,
        )

    def _to_dataset(self, data: Any) -> Dataset:
        if isinstance(data, Dataset):
            if not data.is_table or _have_same_columns(data.layout, self.encoding.layout):
                return data
            # It was read without the model, so its columns must be matched and parsed again.
            frame = data.X if data.layout.has_header else data.X.set_axis([""] * len(data.columns), axis=1)
            return replace(self.read(frame), y=data.y, notes=data.notes)
        if is_frame(data) or isinstance(data, str | os.PathLike):
            return self.read(data)
        columns = self.encoding.columns
        if self.encoding.layout.types:
            raise InputError(
                "The model has columns of text, categories or dates. Pass a file, or a DataFrame with the columns "
                f"{format_truncated_list(columns)}."
            )
        X = validate_array(data)
        if X.shape[1] != len(columns):
            raise InputError(f"X has {X.shape[1]} columns, but the model takes {len(columns)}.")
        return Dataset(X, None, Layout(columns))

    def _encode(self, dataset: Dataset, support_vectors: SupportVectors | None) -> Array:
        """Return the features: scaled for a kernel, and otherwise unscaled, for the weights of `unscale_weights`."""
        X = self.encoding.transform(dataset)
        return X if support_vectors is None else self.encoding.scale(X)

    def _compute_scores(
        self, dataset: Dataset, coef: Floats, intercept: float, support_vectors: SupportVectors | None
    ) -> Floats:
        if support_vectors is None:
            coef, intercept = unscale_weights(self.encoding, coef, intercept)
        return compute_predictions(self._encode(dataset, support_vectors), coef, intercept, support_vectors)

    def _to_labelled_dataset(self, data: Any) -> Dataset:
        dataset = self._to_dataset(data)
        layout = self.encoding.layout
        if dataset.y is None and layout.has_header:
            raise InputError(
                f"The data has no label column. The model's is {layout.label!r}; set another with `label`."
            )
        return dataset


def unscale_weights(encoding: Encoding, coef: Floats, intercept: Any) -> tuple[Floats, Any]:
    """Return the weights and intercept for unscaled features. Scaling them instead of the data avoids a copy."""
    if encoding.factor is None or encoding.offset is None:
        return coef, intercept
    return coef * encoding.factor, intercept + coef @ encoding.offset


def _rename_label(layout: Layout, label: str) -> Layout:
    if not layout.has_header:
        raise InputError("The model matches its columns by position, including the label. Omit `label`.")
    if layout.label is None:
        return replace(layout, label=label)
    all_columns = [label if name == layout.label else name for name in layout.all_columns]
    return replace(layout, label=label, all_columns=all_columns)


def _have_same_columns(first: Layout, second: Layout) -> bool:
    kinds = [{name: layout.types[name].kind for name in layout.types} for layout in (first, second)]
    return first.columns == second.columns and kinds[0] == kinds[1]


def warn_notes(dataset: Dataset, argument: object) -> None:
    """Issue the notes as warnings if the caller did not pass a Dataset, and so cannot read them."""
    if not isinstance(argument, Dataset):
        for note in dataset.notes:
            warnings.warn(note, UserWarning, stacklevel=3)
