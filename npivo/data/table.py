"""The user's frames and arrays, read a column at a time and never changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from npivo.data.options import suggestion
from npivo.data.series import from_polars, tidied
from npivo.errors import NpivoError
from npivo.rows.partitions import Lazy, Local, Partitions


def is_dask(value: object) -> bool:
    return hasattr(value, "__dask_graph__")


@dataclass(frozen=True)
class Table:
    index: pd.Index
    labelled: bool  # the index is the user's own, so other pandas inputs must share it
    frame: Any = None
    keys: Mapping[str, Any] = field(default_factory=dict)  # the frame's own key for each name
    added: Mapping[str, pd.Series] = field(default_factory=dict)
    title: str = "the data"
    unread: tuple[str, ...] = ()  # columns of a Dask frame that this pass has left on disk

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> list[str]:
        return [*self.keys, *self.added]

    def column(self, name: str) -> pd.Series:
        if name in self.added:
            return self.added[name]
        if name not in self.keys and name in self.index.names:
            raise NpivoError(
                f"{name!r} is in the index of {self.title}, and is not a column. Make it one with "
                ".reset_index()."
            )
        if name not in self.keys:
            raise no_such_column(name, [*self.names, *self.unread], self.title)
        values = self.frame[self.keys[name]]
        if isinstance(values, pd.DataFrame):
            raise NpivoError(f"{values.shape[1]} columns are called {name!r}; rename all but one.")
        return _as_series(values, name)

    def with_column(self, name: str, values: Any, argument: str) -> Table:
        """Add values that are aligned with the rows. `argument` names them in errors."""
        series = _as_series(values, argument)
        if len(series) != len(self):
            raise NpivoError(
                f"{argument} has {len(series):,} rows but {self.title} has {len(self):,}; pass the "
                "same observations to both."
            )
        table = self
        if isinstance(values, pd.Series | pd.DataFrame):
            if not self.labelled:
                table = replace(self, index=series.index, labelled=True)
            elif not series.index.equals(self.index):
                raise NpivoError(
                    f"The index of {argument} differs from that of the other inputs, so their rows "
                    "cannot be paired. Align them first, for example with .reindex()."
                )
        return replace(table, added={**self.added, name: series})


def no_such_column(name: str, names: list[str], title: str) -> NpivoError:
    visible = [each for each in names if not each.startswith("\0")]
    return NpivoError(f"There is no column {name!r} in {title}. {suggestion(name, visible)}")


def is_frame(data: object) -> bool:
    lazy = nw.dependencies.is_polars_lazyframe(data)
    return lazy or nw.dependencies.is_into_dataframe(data) or isinstance(data, Mapping)


def as_table(data: Any, title: str = "the data") -> Table:
    if not is_frame(data):
        raise NpivoError(
            f"Pass {title} as a pandas, polars or Dask frame, not {type(data).__name__}."
        )
    if isinstance(data, pd.DataFrame):
        keys = {str(key): key for key in data.columns}
        return Table(data.index, True, data.copy(deep=False), keys, title=title)
    if isinstance(data, Mapping):
        lengths = [len(values) for values in data.values() if np.ndim(values)]
        table = Table(pd.RangeIndex(lengths[0] if lengths else 1), False, title=title)
        for key, values in data.items():
            filled = values if np.ndim(values) else [values] * len(table)
            table = table.with_column(str(key), filled, repr(key))
        return table
    frame = nw.from_native(data).lazy().collect()
    keys = {name: name for name in frame.columns}
    return Table(pd.RangeIndex(len(frame)), False, frame.to_native(), keys, title=title)


def named_columns(values: Any, argument: str, stem: str) -> dict[str, Any]:
    """The columns of one argument of an array model. Those with no name are numbered."""
    if values is None:
        return {}
    _refuse_dask(values, argument)
    columns: list[tuple[Any, Any]]
    if isinstance(values, pd.DataFrame | Mapping):
        columns = list(values.items())
    elif is_frame(values):
        table = as_table(values)
        columns = [(name, table.frame[name]) for name in table.names]
    elif isinstance(values, pd.Series | ExtensionArray) or hasattr(values, "null_count"):
        columns = [(getattr(values, "name", None), values)]
    elif isinstance(values, list) and values and all(isinstance(v, pd.Series) for v in values):
        columns = [(series.name, series) for series in values]
    else:
        array = _as_array(values, argument)
        if array.ndim not in (1, 2):
            raise NpivoError(
                f"{argument} must be a vector or a matrix with a row for each observation, not "
                f"{type(values).__name__} of shape {array.shape}. To name columns, use "
                "from_formula."
            )
        columns = [(None, column) for column in (array.T if array.ndim == 2 else [array])]
    names = [
        name if isinstance(name, str) and name else stem + ("" if stem == "y" else str(place))
        for place, (name, _) in enumerate(columns, 1)
    ]
    if stem == "y" and len(names) != 1:
        raise NpivoError(f"{argument} has {len(names)} columns; a model has one outcome.")
    for name, count in Counter(names).items():
        if count > 1:
            raise NpivoError(f"{argument} has {count} columns called {name!r}; rename all but one.")
    return {name: column for name, (_, column) in zip(names, columns, strict=True)}


def _as_series(values: Any, argument: str) -> pd.Series:
    return tidied(_one_column(values, argument))


def _one_column(values: Any, argument: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    _refuse_dask(values, argument)
    if is_frame(values):
        columns = list(named_columns(values, argument, "column").values())
        if len(columns) != 1:
            raise NpivoError(f"{argument} must be one column, not {len(columns)}.")
        return _one_column(columns[0], argument)
    if nw.dependencies.is_polars_series(values):
        return from_polars(values)
    if hasattr(values, "null_count"):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))  # type: ignore[attr-defined]
    if isinstance(values, pd.Index | ExtensionArray):
        return pd.Series(values)
    array = _as_array(values, argument)
    if array.ndim == 0 or array.size != len(array):
        raise NpivoError(f"{argument} must have one value a row, not the shape {array.shape}.")
    return pd.Series(array.reshape(-1), copy=False)


def _as_array(values: Any, argument: str) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise NpivoError(f"The rows of {argument} have unequal lengths.") from error
    # NumPy would turn the numbers and the NaN of a mixed list into text.
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def _refuse_dask(values: Any, argument: str) -> None:
    if is_dask(values):
        raise NpivoError(
            f"{argument} is a Dask collection. Pass a Dask frame to from_formula, or .compute() it."
        )


def partitions_of(data: Any, title: str) -> tuple[Partitions[Table], list[str]]:
    """The user's frame, and the names of its columns."""
    if is_dask(data) and hasattr(data, "columns"):
        names = [str(key) for key in data.columns]
        return Lazy(data.copy(), frozenset(), ((partial(_read, title, names), ()),)), names
    table = as_table(data, title)
    return Local(table), table.names


def _read(title: str, names: list[str], partition: Any) -> Table:
    return replace(as_table(partition, title), unread=tuple(names))
