"""The functions that formulas may call.

A stateful transform learns from the rows of the fit and then acts row by row, so that new rows
are treated exactly as the fitted ones were.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Mask
from npivo.data.columns import Column, as_column, as_level
from npivo.data.limits import MAX_CELLS_IN_MEMORY, MAX_COLUMNS
from npivo.data.profile import Profile, profile_of
from npivo.errors import NpivoError
from npivo.schema import loading_name

State = dict[str, Any]  # of Python literals


class Stateful(Protocol):
    def summarise(self, rows: Mask, share: float, *args: Any, **kwargs: Any) -> Any:
        """What one partition adds. It may keep a `share` of the values that fit in memory."""

    def learn(self, summaries: list[Any]) -> State: ...

    def apply(self, state: State, *args: Any, **kwargs: Any) -> Any: ...


@dataclass(frozen=True)
class Standardise:
    """`scale` and `center`, as in R; and `standardize`, as in formulaic."""

    rescales: bool
    ddof: int = 1

    def summarise(
        self, rows: Mask, share: float, values: Any, *args: Any, **options: Any
    ) -> Profile | None:
        numbers = _finite(values, rows)
        return profile_of("", Column(numbers)) if len(numbers) else None

    def learn(self, summaries: list[Profile]) -> State:
        whole = reduce(Profile.merge, summaries)
        squares = 0.0 if whole.constant else whole.squares  # rounding error must not be magnified
        return {"mean": whole.mean, "squares": squares, "count": whole.count, "ddof": self.ddof}

    def apply(
        self,
        state: State,
        values: Any,
        center: Any = True,
        scale: Any = True,
        ddof: float | None = None,
        *,
        rescale: Any = None,
    ) -> Floats:
        origin = state["mean"] if center is True else float(center)
        scale = scale if rescale is None else rescale
        if scale is True and self.rescales:
            # Release 0.1.0 saved no ddof, and used 1 throughout.
            freedom = state["count"] - (state.get("ddof", 1) if ddof is None else ddof)
            squares = state["squares"] + state["count"] * (state["mean"] - origin) ** 2
            scale = np.sqrt(squares / freedom)
        numbers = np.asarray(values, float)
        if not state["squares"]:
            numbers = 0 * numbers + state["mean"]
        return (numbers - origin) / (scale or 1)


@dataclass(frozen=True)
class FormulaicBasis:
    """One of formulaic's polynomial and spline bases."""

    name: str
    MAX_VALUES = 1_000_000  # beyond these, a Dask frame's knots come from evenly spaced quantiles

    def summarise(self, rows: Mask, share: float, values: Any, *args: Any, **kwargs: Any) -> Any:
        numbers = np.sort(_finite(values, rows))
        if share < 1 and len(numbers) > (size := int(share * self.MAX_VALUES) + 2):
            thinned = numbers[np.linspace(0, len(numbers) - 1, size).astype(int)]
            return thinned, len(numbers), args, kwargs
        return (numbers, len(numbers), args, kwargs) if len(numbers) else None

    def learn(self, summaries: list[Any]) -> State:
        values = np.concatenate([numbers for numbers, *_ in summaries])
        counts = np.concatenate([np.full(len(kept), n / len(kept)) for kept, n, *_ in summaries])
        order = np.argsort(values, kind="stable")
        ranks = np.cumsum(counts[order])
        values = np.interp(np.linspace(ranks[0], ranks[-1], len(ranks)), ranks, values[order])
        state: State = {}
        self._call(values, state, *summaries[0][2], **summaries[0][3])
        return _as_literals(state)

    def apply(self, state: State, values: Any, *args: Any, **kwargs: Any) -> Floats:
        numbers = np.asarray(values, float)
        finite = np.isfinite(numbers)
        arrays = {key: np.array(v) if isinstance(v, list) else v for key, v in state.items()}
        known = self._call(
            numbers[finite] if finite.any() else np.zeros(1), arrays, *args, **kwargs
        )
        basis = np.repeat(numbers[:, None], known.shape[1], axis=1)
        basis[finite] = known[: finite.sum()]
        return basis

    def _call(self, numbers: Floats, state: State, *args: Any, **kwargs: Any) -> Floats:
        from formulaic.transforms import TRANSFORMS

        if self.name == "bs":
            kwargs = {"extrapolation": "extend", **kwargs}
        basis = TRANSFORMS[self.name](numbers, *args, _state=state, **kwargs)
        return np.column_stack(list(basis.values())) if isinstance(basis, dict) else np.array(basis)


class Interaction:
    """`a:b`: a product of numbers, a crossing of factors, or a slope for each level."""

    def summarise(self, rows: Mask, share: float, *factors: Any) -> Any:
        crossed, product = self._split(factors)
        if crossed is None or product is None:
            return ()
        used = crossed.take(rows & ~crossed.missing)
        return (profile_of("an interaction", used),) if len(used.values) else None

    def learn(self, summaries: list[Any]) -> State:
        profiles = [profile for summary in summaries for profile in summary]
        return {"levels": reduce(Profile.merge, profiles).levels if profiles else ()}

    def apply(self, state: State, *factors: Any) -> Any:
        crossed, product = self._split(factors)
        if product is None:
            return crossed
        if crossed is None:
            return product if product.shape[1] > 1 else product[:, 0]
        return Slopes(crossed, state["levels"], product)

    @staticmethod
    def _split(factors: Sequence[Any]) -> tuple[Column | None, Floats | None]:
        columns = [as_column(factor, "a factor of an interaction") for factor in factors]
        numbers = [np.column_stack([each.values]) for each in columns if each.labels is None]
        labelled = [column for column in columns if column.labels is not None]
        product = reduce(_all_products, numbers) if numbers else None
        return reduce(_cross, labelled) if labelled else None, product


@dataclass(frozen=True)
class Slopes:
    """Numbers times the indicator of each level of a factor."""

    factor: Column
    levels: tuple[Any, ...]
    numbers: Floats

    def absorbed(self, name: str) -> dict[str, Column | Floats]:
        """The factor once for each column of numbers, those numbers, and a factor of one level,
        which holds the constant where no other factor does."""
        one = Column(np.zeros(len(self.numbers), np.int64), ("",), declared=True)
        found: dict[str, Column | Floats] = {f"{name}[1]": one}
        for place, numbers in enumerate(self.numbers.T, 1):
            own = f"{name}[{place}, slope]" if self.numbers.shape[1] > 1 else name
            found |= {own: replace(self.factor, declared=True), loading_name(own): numbers}
        return found

    def columns(self, name: str, check_levels: bool) -> dict[str, Floats]:
        """Rows that the fit dropped may have other levels; new rows may not."""
        limit = min(MAX_COLUMNS, MAX_CELLS_IN_MEMORY // max(len(self.numbers), 1))
        if (width := len(self.levels) * self.numbers.shape[1]) > limit:
            raise NpivoError(
                f"The term {name!r} has {width:,} columns; the limit is {limit:,}. Inside linear() "
                "it needs none."
            )
        assert self.factor.labels is not None
        others = () if check_levels else tuple(set(self.factor.labels) - set(self.levels))
        codes = self.factor.codes_in(self.levels + others, name)
        numbers = np.where(codes < 0, np.nan, self.numbers.T)
        return {
            f"{place}, {level}" if len(numbers) > 1 else str(level): column * (codes == code)
            for code, level in enumerate(self.levels)
            for place, column in enumerate(numbers, 1)
        }


def categorical(values: Any, reference: Any = None, levels: Any = None) -> Column:
    """`C(values)`. `levels` sets their order, and `reference` the first."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("M", "i", "u"):
        values = pd.Categorical(values)
    column = replace(as_column(values, "the argument of C()").as_factor(), declared=True)
    assert column.labels is not None
    if levels is not None:
        order = tuple(map(as_level, levels))
        column = Column(column.codes_in(order, "The argument of C()"), order, True, True)
    return column if reference is None else replace(column, reference=as_level(reference))


def identity(values: Any) -> Any:
    return values


def _all_products(left: Floats, right: Floats) -> Floats:
    return np.hstack([column[:, None] * right for column in left.T])


def _cross(left: Column, right: Column) -> Column:
    assert left.labels is not None and right.labels is not None
    width = len(right.labels)
    pairs = np.where(
        left.missing | right.missing, np.nan, left.values * float(width) + right.values
    )
    codes, seen = pd.factorize(pairs)
    labels = (f"{left.labels[int(p // width)]}:{right.labels[int(p % width)]}" for p in seen)
    return Column(codes, tuple(labels), declared=True)


def _finite(values: Any, rows: Mask) -> Floats:
    numbers = np.asarray(values, float)
    return numbers[rows & np.isfinite(numbers)]


def _as_literals(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_literals(item) for key, item in value.items()}
    return np.asarray(value).tolist()


STATEFUL: dict[str, Stateful] = {
    "scale": Standardise(rescales=True),
    "standardize": Standardise(rescales=True, ddof=0),
    "center": Standardise(rescales=False),
    **{name: FormulaicBasis(name) for name in ("poly", "bs", "cr", "cc")},
    "_interaction": Interaction(),
}
NUMPY_FUNCTIONS = [
    "abs",
    "absolute",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "cbrt",
    "ceil",
    "clip",
    "cos",
    "cosh",
    "digitize",
    "e",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "hypot",
    "inf",
    "isfinite",
    "isin",
    "isnan",
    "log",
    "log10",
    "log1p",
    "log2",
    "logical_and",
    "logical_not",
    "logical_or",
    "maximum",
    "minimum",
    "nan",
    "nan_to_num",
    "pi",
    "power",
    "round",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trunc",
    "where",
]
SERIES_ATTRIBUTES = [
    "abs",
    "astype",
    "between",
    "clip",
    "day",
    "dayofweek",
    "days",
    "dt",
    "fillna",
    "hour",
    "isin",
    "isna",
    "isnull",
    "month",
    "notna",
    "notnull",
    "quarter",
    "round",
    "year",
]
STATELESS: dict[str, Any] = {
    "np": np,
    "C": categorical,
    "I": identity,
    "Treatment": lambda reference=None: reference,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")},
    **{builtin.__name__: builtin for builtin in (abs, bool, float, int, round)},
}
