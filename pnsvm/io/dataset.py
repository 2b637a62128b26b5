"""The result of reading a data file."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnsvm.core.arrays import Floats
from pnsvm.errors import InputError
from pnsvm.io.layout import Layout


@dataclass
class Dataset:
    """A file's contents, before any encoding. `read_data` and `Model.read` make one.

    Attributes
    ----------
    X : pandas.DataFrame, numpy.ndarray or scipy.sparse.csr_array
        The features. A table gives a DataFrame of floats, dates, times and text, with its missing cells unfilled.
    y : numpy.ndarray or None
        The labels, or None if the file has none.
    weights : numpy.ndarray or None
        Each row's weight, or None if the file has none.
    columns : list of str
        The names of X's columns: by the header, by LIBSVM id, or by position from 1.
    label : str or None
        The label column's name, if the labels are a column.
    rows : int
        The number of rows.
    notes : list of str
        Messages about how the data was read. Fitting and predicting append to them.
    layout : Layout
        The columns' roles and types, which a model stores.
    values : dict or array
        The storage behind X. A table is a dict of arrays until X is accessed, which avoids importing pandas.
    kept : dict of str to list of str
        The columns named by `keep`, as they were written.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> dataset = pnsvm.read_data(pd.DataFrame({"size": [1, 2], "sold": ["no", "yes"]}))
    >>> dataset.columns, dataset.y.tolist()
    (['size'], ['no', 'yes'])
    """

    values: Any = field(repr=False)
    y: NDArray[Any] | None
    layout: Layout
    weights: Floats | None = None
    notes: list[str] = field(default_factory=list)
    kept: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @property
    def X(self) -> Any:
        if isinstance(self.values, dict):
            import pandas as pd

            # The frame replaces the arrays, so that the model sees any change made to it.
            series = {name: pd.Series(array, dtype=array.dtype) for name, array in self.values.items()}
            self.values = pd.DataFrame(series)
        return self.values

    @X.setter
    def X(self, values: Any) -> None:
        self.values = values

    @property
    def columns(self) -> list[str]:
        return self.layout.columns

    @property
    def label(self) -> str | None:
        return self.layout.label

    @property
    def is_table(self) -> bool:
        return isinstance(self.values, dict) or is_frame(self.values)

    @property
    def rows(self) -> int:
        return len(self.column(self.columns[0])) if self.is_table else int(self.values.shape[0])

    @property
    def labels(self) -> NDArray[Any]:
        """`y`, raising InputError if the data has no labels."""
        if self.y is None and self.layout.has_feature_ids:
            raise InputError(
                "No line starts with a label. Start each with one; the form label:weight is not supported."
            )
        if self.y is None:
            raise InputError("The data has no label column. Add it.")
        return self.y

    def column(self, name: str) -> NDArray[Any]:
        """One column of a table.

        Parameters
        ----------
        name : str
            One of `columns`.

        Returns
        -------
        numpy.ndarray
            float64, datetime64, timedelta64, or objects that are text or None.
        """
        return np.asarray(self.values[name])


def is_frame(data: object) -> bool:
    """Return whether `data` is a pandas or polars DataFrame, without importing either."""
    return any(base.__name__ == "DataFrame" for base in type(data).__mro__) and not hasattr(data, "__dask_graph__")
