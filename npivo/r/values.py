"""R's values as Python's and back, with missing values, factors and dates intact."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from npivo.data.columns import as_moments, seconds_since_1970
from npivo.data.series import with_pandas_dtype
from npivo.errors import NpivoError
from npivo.r import wire
from npivo.r.wire import NA_INTEGER, Vector
from npivo.r.zones import zone_for_r, zone_from_r

_NA_INTEGER64 = -(2**63)
_NA_DOUBLE = np.uint64(0x7FF00000000007A2).view(np.float64)
_SECONDS_IN_DAY = 86_400


def decode(data: bytes | bytearray | memoryview) -> Any:
    """A named list becomes a dict, and a vector of one element becomes that element."""
    return _value(wire.read(data))


def encode(value: Any) -> bytearray:
    return wire.write(_vector(value))


def _value(vector: Vector) -> Any:
    if vector.type == wire.NULL:
        return None
    if vector.type == wire.RAW:
        return vector.values.data
    if vector.type != wire.LIST:
        column = _column(vector)
        return pd.Series(column).tolist()[0] if len(column) == 1 else column
    if "data.frame" in vector.attribute("class"):
        return _frame(vector)
    values = [_value(item) for item in vector.values]
    names = vector.attribute("names")
    return dict(zip(names, values, strict=True)) if names else values


def _frame(vector: Vector) -> pd.DataFrame:
    labels = vector.attribute("row.names")
    numbered = isinstance(labels, np.ndarray) and len(labels) == 2 and labels[0] == NA_INTEGER
    index = pd.RangeIndex(abs(labels[1])) if numbered else pd.Index(labels)
    frame = pd.DataFrame(dict(enumerate(map(_column, vector.values))), index, copy=False)
    return frame.set_axis(list(vector.attribute("names")), axis=1)


def _column(vector: Vector) -> Any:
    classes, values = vector.attribute("class"), vector.values
    if vector.type == wire.STRINGS:
        return np.array(values, object)
    if "levels" in vector.attributes:
        codes, labels = np.maximum(values, 0) - 1, vector.attribute("levels")
        if "factor" in classes:
            return pd.Categorical.from_codes(codes, labels, ordered="ordered" in classes)
        return np.array([*labels, None], object)[codes]  # text, which R packs like a factor
    if "integer64" in classes:  # bit64 keeps its integers in the bits of doubles
        whole = values.view(np.int64).copy()
        missing = whole == _NA_INTEGER64
        return pd.arrays.IntegerArray(whole, missing) if missing.any() else whole
    if vector.type == wire.DOUBLE:
        # R's NA is a signalling NaN, at which NumPy's arithmetic would warn.
        values = np.where(np.isnan(values), np.nan, values)
    if "Date" in classes or "POSIXct" in classes:
        seconds = values * (_SECONDS_IN_DAY if "Date" in classes else 1)
        moments = pd.DatetimeIndex(np.rint(seconds * 1e6).astype("datetime64[us]"))
        zone = zone_from_r(next(iter(vector.attribute("tzone")), "") or "UTC")
        return (moments if "Date" in classes else moments.tz_localize("UTC").tz_convert(zone)).array
    if vector.type == wire.DOUBLE:
        return values
    missing = values == NA_INTEGER
    if vector.type == wire.LOGICAL:
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    values = values.astype(np.int64)
    return pd.arrays.IntegerArray(values, missing) if missing.any() else values


def _vector(value: Any) -> Vector:
    if value is None:
        return Vector(wire.NULL)
    if isinstance(value, bytes):
        return Vector(wire.RAW, np.frombuffer(value, np.uint8))
    if isinstance(value, str):
        return _strings([value])
    if isinstance(value, pd.DataFrame):
        return _data_frame(value)
    if isinstance(value, pd.Series):
        names = {} if _is_numbered(value.index) else {"names": _strings(value.index)}
        return _with(_atomic(value), names)
    if dataclasses.is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return _with(_vector(list(value.values())), {"names": _strings(value)})
    if isinstance(value, list | tuple):
        return Vector(wire.LIST, [_vector(item) for item in value])
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return _with(_vector(value.ravel("F")), {"dim": Vector(wire.INTEGER, value.shape)})
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return _atomic(pd.Series(value))
    if pd.api.types.is_scalar(value):
        return _atomic(pd.Series([value]))
    raise NpivoError(f"A {type(value).__name__} has no counterpart in R.")


def _data_frame(frame: pd.DataFrame) -> Vector:
    if frame.index.nlevels > 1 or not frame.index.is_unique or frame.index.hasnans:
        frame = frame.reset_index(allow_duplicates=True)
    numbers = Vector(wire.INTEGER, [NA_INTEGER, -len(frame)])
    attributes = {
        "names": _strings(frame.columns),
        "class": _strings(["data.frame"]),
        "row.names": numbers if _is_numbered(frame.index) else _strings(frame.index),
    }
    return Vector(wire.LIST, [_atomic(column) for _, column in frame.items()], attributes)


def _atomic(series: pd.Series) -> Vector:
    series = with_pandas_dtype(series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy(np.int32)
        classes = ["ordered", "factor"] if series.cat.ordered else ["factor"]
        attributes = {"levels": _strings(series.cat.categories), "class": _strings(classes)}
        return Vector(wire.INTEGER, np.where(codes < 0, NA_INTEGER, codes + 1), attributes)
    kind = pd.api.types.infer_dtype(series)
    if kind in ("datetime64", "datetime", "date"):
        return _moments(as_moments(series))
    if kind not in ("boolean", "integer", "floating", "mixed-integer-float", "decimal"):
        gaps = series.isna().tolist()
        texts = [None if gap else str(each) for each, gap in zip(series, gaps, strict=True)]
        return Vector(wire.STRINGS, texts)
    numbers = series.to_numpy(float, na_value=np.nan)
    if kind in ("boolean", "integer") and not (abs(numbers) >= -NA_INTEGER).any():
        whole = np.nan_to_num(numbers, nan=NA_INTEGER)
        return Vector(wire.LOGICAL if kind == "boolean" else wire.INTEGER, whole)
    if kind == "integer" and (abs(numbers) >= 2**53).any():
        return _long_integers(series)
    return Vector(wire.DOUBLE, np.where(np.isnan(numbers), _NA_DOUBLE, numbers))


def _long_integers(series: pd.Series) -> Vector:
    """bit64's class, since doubles would merge them; or text, past its range."""
    if max(abs(int(each)) for each in series.dropna()) >= 2**63:
        return _atomic(series.astype("string"))
    whole = series.astype("Int64").to_numpy(np.int64, na_value=_NA_INTEGER64)
    return Vector(wire.DOUBLE, whole.view(np.float64), {"class": _strings(["integer64"])})


def _moments(moments: pd.DatetimeIndex) -> Vector:
    """Midnights in no time zone are R's dates."""
    seconds = seconds_since_1970(moments)
    if moments.tz is None and not (seconds % _SECONDS_IN_DAY > 0).any():
        return _with(_vector(seconds / _SECONDS_IN_DAY), {"class": _strings(["Date"])})
    zone = _strings([zone_for_r(moments.tz)])
    return _with(_vector(seconds), {"class": _strings(["POSIXct", "POSIXt"]), "tzone": zone})


def _is_numbered(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _strings(labels: Iterable[object]) -> Vector:
    return Vector(wire.STRINGS, [str(label) for label in labels])


def _with(vector: Vector, attributes: dict[str, Vector]) -> Vector:
    return dataclasses.replace(vector, attributes=vector.attributes | attributes)
