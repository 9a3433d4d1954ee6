"""A user's column of any dtype, as numbers or as codes of labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from npivo.arrays import Floats, Integers, Mask
from npivo.errors import NpivoError

Level = str | float | bool

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date", "period"}
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN where missing; or, if it has `labels`, their codes, with -1."""

    values: NDArray[Any]
    labels: tuple[Level, ...] | None = None
    declared: bool = False  # a factor by the user's word: C(), or a category dtype
    ordered: bool = False  # the labels are in the user's order, not sorted
    dated: bool = False  # the numbers are days since 1970
    reference: Level | None = None  # the level that the user wants first

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values) if self.labels is None else self.values < 0

    def take(self, rows: slice | Integers | Mask) -> Column:
        return replace(self, values=self.values[rows])

    def as_factor(self) -> Column:
        if self.labels is not None:
            return self
        codes, numbers = pd.factorize(self.values)
        return Column(codes, tuple(map(as_level, numbers.tolist())))

    def codes_in(self, levels: tuple[Level, ...], name: str) -> Integers:
        """Each row's place among `levels`, matched by label; -1 where it is missing."""
        factor = self.as_factor()
        assert factor.labels is not None
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([*(places.get(label, -2) for label in factor.labels), -1])[factor.values]
        if len(codes) and codes.min() == -2:
            unseen = factor.labels[factor.values[codes.argmin()]]
            known = ", ".join(map(repr, levels[:8])) + (", ..." if len(levels) > 8 else "")
            raise NpivoError(
                f"{name!r} has the level {unseen!r}, which the fit has not seen; its levels are "
                f"{known}."
            )
        return codes


def as_column(values: Any, name: str) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "fiu":
        return Column(np.asarray(values, float))
    series = pd.Series(values, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        labels = tuple(map(as_level, series.cat.categories.tolist()))
        return Column(series.cat.codes.to_numpy(), labels, declared=True, ordered=True)
    kind = pd.api.types.infer_dtype(series)
    if kind in _NUMBERS:
        return Column(series.to_numpy(float, na_value=np.nan))
    if kind in _DATES:
        return Column(seconds_since_1970(as_moments(series)) / _DAY.total_seconds(), dated=True)
    if kind in ("timedelta64", "timedelta"):
        return Column((pd.to_timedelta(series) / _DAY).to_numpy(float, na_value=np.nan))
    if kind == "complex":
        raise NpivoError(f"{name!r} holds complex numbers; pass real ones.")
    try:
        codes, uniques = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise NpivoError(f"{name!r} must hold one number or label in each row: {error}") from error
    return Column(codes, tuple(map(as_level, uniques.tolist())))


def as_level(label: Any) -> Level:
    """The label as plain data, the same whether a whole number came as an integer or a float."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, float) and label.is_integer() and abs(label) < 2**53:
        return int(label)
    return label if isinstance(label, str | int | float) else str(label)


def sorted_levels(levels: Any) -> tuple[Level, ...]:
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def as_dates(days: Floats) -> NDArray[np.datetime64]:
    return np.rint(days * 86_400_000).astype("datetime64[ms]")


def as_moments(series: pd.Series) -> pd.DatetimeIndex:
    """Dates of any dtype, in microseconds: nanoseconds, pandas 2's default, end in 2262."""
    if isinstance(series.dtype, pd.PeriodDtype):
        ordinals = series.dt.asfreq("s", "start").array.asi8  # type: ignore[attr-defined]
        series = pd.Series(ordinals.view("datetime64[s]"))
    if not isinstance(series.dtype, np.dtype | pd.DatetimeTZDtype) or series.dtype == object:
        codes, distinct = pd.factorize(series)
        stamps = [pd.Timestamp(each) for each in distinct]
        instants = np.array([*(each.as_unit("us").asm8 for each in stamps), "NaT"], "M8[us]")
        zone = stamps[0].tz if stamps else None
        moments = pd.DatetimeIndex(instants[codes])
        return moments if zone is None else moments.tz_localize("UTC").tz_convert(zone)
    return pd.DatetimeIndex(series).as_unit("us")


def seconds_since_1970(moments: pd.DatetimeIndex) -> Floats:
    return (moments.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
