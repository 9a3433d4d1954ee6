"""A column of any library as a pandas series that has lost no digit, zone, order or gap."""

from __future__ import annotations

from typing import Any

import pandas as pd


def from_polars(values: Any) -> pd.Series:
    kind = values.dtype.base_type().__name__
    if kind in ("Enum", "Categorical"):
        levels = values.dtype.categories.to_list() if kind == "Enum" else None
        return pd.Series(pd.Categorical(values.to_numpy(), levels))
    if values.dtype.is_integer() and values.null_count():  # NumPy would make doubles of them
        whole, gaps = values.fill_null(0).to_numpy(), values.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(whole, gaps))
    series = pd.Series(values.to_numpy(), copy=False)
    if kind == "Datetime" and values.dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(values.dtype.time_zone)
    return series


def with_pandas_dtype(series: pd.Series) -> pd.Series:
    """Arrow's ordered dictionaries as categories, and its timestamps as pandas' own."""
    arrow = getattr(series.dtype, "pyarrow_dtype", None)
    if not (getattr(arrow, "ordered", False) or hasattr(arrow, "tz")):
        return series
    converted = series.array.__arrow_array__().to_pandas()  # type: ignore[attr-defined]
    return pd.Series(converted.array, series.index, name=series.name)


def tidied(series: pd.Series) -> pd.Series:
    """Blank text is missing, as it is in Stata, SPSS and spreadsheets."""
    series = with_pandas_dtype(series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        blanks = _blanks(series.cat.categories.tolist())
        kept = series.cat.categories.drop(blanks)
        return series.cat.set_categories(kept) if blanks else series
    kind = pd.api.types.infer_dtype(series)
    if kind == "integer" and series.dtype == object:
        return series.convert_dtypes()  # long identifiers, which doubles would merge
    if kind not in ("string", "mixed", "mixed-integer"):
        return series
    blanks = _blanks((series.unique() if kind == "string" else series).tolist())
    return series.mask(series.isin(blanks)) if blanks else series


def _blanks(labels: list[Any]) -> list[str]:
    return list({label for label in labels if isinstance(label, str) and not label.strip()})
