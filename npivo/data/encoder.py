"""From the user's columns to encoded blocks, for the fitted rows and for new ones."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from npivo.arrays import Floats, Integers, Mask
from npivo.blocks import block_slices, map_threads
from npivo.caller import caller_variables, warn
from npivo.data.columns import Column, as_column, as_dates
from npivo.data.design import Design, FormulaTerm
from npivo.data.expressions import Scope
from npivo.data.options import listed
from npivo.data.table import Table, as_table, is_dask, is_frame, named_columns
from npivo.errors import NpivoError, NpivoWarning
from npivo.rows.block import Block
from npivo.schema import Role, Schema, Variable, loading_name
from npivo.spelling import MISSING

ENCODING_ROWS = 16_384


class NewRows(NamedTuple):
    block: Block  # the complete rows alone; it has no z, and its y is NaN
    index: pd.Index  # type: ignore[assignment]  # of all the rows
    complete: Mask


@dataclass(frozen=True)
class Encoder:
    design: Design
    schema: Schema
    scope: Scope | None = None

    def trusted(self) -> Encoder:
        """An encoder that runs any term, with the functions and variables of the user's line."""
        variables = {**vars(builtins), **caller_variables()}
        names = {name for term in self.design.terms for name in term.expression.foreign}
        return replace(self, scope=Scope({k: variables[k] for k in names if k in variables}))

    def encode(self, newdata: Any, unread: Collection[Variable] = ()) -> NewRows:
        """Encode the inputs of f: a frame or a dict by name, or arrays by position.

        The `unread` variables need no column of a frame, and are left as NaN for the caller to set.
        """
        table = self._as_table(newdata)
        variables = [
            each
            for each in self.schema.variables
            if each.role not in ("y", "z") and each not in unread
        ]
        used = {each.term for each in variables}
        evaluated: dict[str, Column] = {}
        for term in self.design.terms:
            if term.name in used:
                evaluated |= self._evaluate(term, table)
        slopes = [loading_name(each.name) for each in variables if each.sloped]
        columns = {name: evaluated[name] for name in (*(each.name for each in variables), *slopes)}
        complete = np.ones(len(table.index), dtype=bool)
        for column in columns.values():
            complete &= ~column.missing
        for variable in variables:
            complete &= ~_among_singletons(variable, columns[variable.name])
        columns = {name: column.take(complete) for name, column in columns.items()}
        columns |= {each.name: _checked(each, columns[each.name]) for each in variables}
        block = encode_block(replace(self.schema, z=()), columns, np.ones(complete.sum()))
        return NewRows(block, table.index, complete)

    def encode_values(self, variable: Variable, values: Any) -> Floats:
        """One variable's encoded columns, (len(values), width), from values in its own units."""
        series = pd.Series(values if np.ndim(values) else [values])
        column = as_column(series, variable.name)
        if column.missing.any():
            raise NpivoError(f"The values given for {variable.name!r} include missing ones.")
        encoded = np.zeros((len(series), variable.width))
        _fill(variable, _numbers(variable, _checked(variable, column)), encoded)
        return encoded

    def decode_values(self, variable: Variable, columns: Floats) -> NDArray[Any]:
        """The values, in the user's units or labels, of one variable's encoded columns."""
        columns = np.asarray(columns).reshape(-1, variable.width)
        if variable.kind == "continuous":
            values = columns[:, 0] * variable.scale + variable.center
            if variable.support:  # rounding must not turn 12 years into 11.999999999999998
                support = np.array(variable.support, float)
                nearest = support[np.searchsorted((support[1:] + support[:-1]) / 2, values)]
                noise = 1e-12 * (variable.scale + abs(variable.center) / 1000)
                values = np.where(np.abs(values - nearest) <= noise, nearest, values)
        else:
            codes = columns.argmax(axis=1) if variable.width > 1 else np.rint(columns[:, 0])
            values = pd.Index(variable.levels).to_numpy()[codes.astype(int)]
        return as_dates(values) if variable.dated else values

    def _evaluate(self, term: FormulaTerm, table: Table) -> dict[str, Column]:
        expression = term.expression
        runnable = expression.rowwise and expression.may_run(self.scope)
        if not runnable or not set(expression.sources) <= set(table.names):
            names = [each.name for each in self.schema.variables if each.term == term.name]
            if set(names) <= set(table.names):
                return {name: as_column(table.column(name), name) for name in names}
        if not expression.rowwise:
            raise NpivoError(
                f"The {term} depends on the other rows of the data, so new rows would get values "
                "that mean something else. Use center() or scale(), or give the new data a column "
                f"called {term.name!r}."
            )
        return expression.evaluate(table, self.scope, new=True)

    def _as_table(self, newdata: Any) -> Table:
        if is_dask(newdata):
            raise NpivoError(
                "The new data is a Dask collection; .compute() it, or use its map_partitions."
            )
        groups: dict[str, list[str]] = {}
        for term in self.design.terms:
            if term.part.role not in ("y", "z"):
                groups.setdefault(term.part.argument, []).extend(term.expression.sources)
        names = list(dict.fromkeys(name for group in groups.values() for name in group))
        if isinstance(newdata, pd.Series) and any(name in newdata.index for name in names):
            newdata = newdata.to_frame().T.infer_objects()
        unnamed = isinstance(newdata, pd.DataFrame) and isinstance(newdata.columns, pd.RangeIndex)
        if is_frame(newdata) and not unnamed:
            return as_table(newdata, "the new data")
        if self.design.formula is not None and len(names) > 1:
            raise NpivoError(f"The new data must be a frame or a dict with {listed(names)}.")
        if isinstance(newdata, tuple):
            arrays = [array for array in newdata if array is not None]
            if len(arrays) != len(groups):
                raise NpivoError(
                    f"The new data is a tuple of {len(arrays)} arrays, but the model takes "
                    f"({', '.join(groups)})."
                )
            return _by_position(groups, arrays)
        return _by_position({"the new data": names}, [newdata])


def encode_block(
    schema: Schema, columns: Mapping[str, Column], weights: Floats, rows: Integers | None = None
) -> Block:
    """Encode the columns, or some `rows` of them. A variable that is not among them is NaN."""
    count = len(weights)
    roles: tuple[Role, ...] = ("y", "x", "z", "o", "linear", "absorbed")
    arrays: dict[str, Any] = {
        role: np.zeros((count, schema.width(role)), np.int64 if role == "absorbed" else float)
        for role in roles
    }
    numbers: list[tuple[Variable, NDArray[Any], Integers | None]] = []
    for variable in schema.variables:
        if (column := columns.get(variable.name)) is None:
            arrays[variable.role][:, variable.columns] = np.nan
        elif variable.levels:
            codes = _numbers(variable, column if rows is None else column.take(rows))
            numbers.append((variable, codes.astype(np.min_scalar_type(variable.distinct)), None))
        else:
            numbers.append((variable, column.values, rows))

    def fill(part: slice) -> None:
        for variable, values, used in numbers:
            zeros = arrays[variable.role][part, variable.columns]
            _fill(variable, values[part if used is None else used[part]], zeros)

    map_threads(fill, block_slices(count, ENCODING_ROWS))
    if sloped := [each for each in schema.absorbed if each.sloped]:
        arrays["loadings"] = np.ones((count, len(schema.absorbed)))
        for each in sloped:
            along = columns[loading_name(each.name)].values[slice(None) if rows is None else rows]
            arrays["loadings"][:, each.start] = (along - each.center) / each.scale
    return Block(**{**arrays, "y": arrays["y"][:, 0]}, weights=weights)


def _among_singletons(variable: Variable, column: Column) -> Mask:
    if not variable.lone:
        return np.zeros(len(column.values), bool)
    lone = column.codes_in(variable.levels + variable.lone, variable.name) >= len(variable.levels)
    if lone.any():
        warn(
            NpivoWarning(
                f"{lone.sum():,} rows get ",
                MISSING,
                f": their levels of {variable.name!r} were dropped from the fit as singletons.",
            )
        )
    return lone


def _numbers(variable: Variable, column: Column) -> NDArray[Any]:
    """The column's numbers, or the places of its labels among the variable's levels."""
    if not variable.levels:
        return column.values
    if (
        column.labels is None
        and len(variable.levels) == 2
        and str not in map(type, variable.levels)
    ):
        second = column.values == variable.levels[1]
        if (second | (column.values == variable.levels[0])).all():
            return second
    return column.codes_in(variable.levels, variable.name)


def _fill(variable: Variable, numbers: NDArray[Any], zeros: NDArray[Any]) -> None:
    if variable.width > 1:
        zeros[np.arange(len(numbers)), numbers] = 1
    elif variable.kind == "continuous":
        np.divide(numbers - variable.center, variable.scale, out=zeros[:, 0])
    else:
        zeros[:, 0] = numbers


def _checked(variable: Variable, column: Column) -> Column:
    """New values, as numbers where the fitted ones were."""
    if variable.levels or not len(column.values):
        return column
    if column.labels is not None:
        if text := [label for label in column.labels if isinstance(label, str)]:
            fitted = "dates" if variable.dated else "numbers"
            raise NpivoError(
                f"{variable.name!r} held {fitted} in the fit, but now has text such as {text[0]!r}."
            )
        column = Column(np.array(column.labels, float)[column.values])
    if column.dated and not variable.dated:
        raise NpivoError(f"{variable.name!r} held numbers in the fit, but now has dates.")
    if np.isinf(column.values).any():
        raise NpivoError(f"{variable.name!r} has infinite values in the new data.")
    return column


def _by_position(groups: Mapping[str, list[str]], arrays: Sequence[Any]) -> Table:
    table = None
    for (argument, names), array in zip(groups.items(), arrays, strict=True):
        given = named_columns([array] if np.isscalar(array) else array, argument, "column")
        if len(given) != len(names):
            raise NpivoError(
                f"{argument} must have a column for each of {listed(names)}, in that order, but "
                f"it has {len(given)}."
            )
        order = names if given.keys() != set(names) else list(given)
        for name, column in zip(order, given.values(), strict=True):
            if table is None:
                table = Table(pd.RangeIndex(len(column)), False, title=argument)
            table = table.with_column(name, column, argument)
    assert table is not None
    return table
