"""A variable as the user names it: by its term, or by the column that the term is made from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.column_maps import ColumnMap, column_map, columns_of
from npivo.data.encoder import Encoder
from npivo.data.expressions import Expression
from npivo.data.options import choose
from npivo.errors import NpivoError
from npivo.schema import Variable


@dataclass(frozen=True)
class Named:
    """Values are in the units of `name`."""

    name: str
    variable: Variable
    encoder: Encoder
    through: ColumnMap | None = None  # where `name` is the column's

    def encode(self, values: Any) -> Floats:
        if self.through is None:
            return self.encoder.encode_values(self.variable, values)
        series = pd.Series(values if np.ndim(values) else [values])
        numbers = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
        terms = self.through.with_slope(numbers)[0]
        if (bad := ~np.isfinite(terms)).any():
            raise NpivoError(
                f"{self.variable.name!r} has no value where {self.name!r} is "
                f"{series[bad].tolist()[0]!r}, as at {bad.sum():,} of the {len(bad):,} given."
            )
        return self.encoder.encode_values(self.variable, terms)

    def decode(self, columns: Floats) -> Any:
        variable = self.variable
        values = self.encoder.decode_values(variable, columns)
        if variable.kind != "continuous" or variable.dated:
            return values
        if variable.support and self.through is None:
            return values
        # Ties must stay on their side of a threshold, so the column is rounded, and not the term.
        values[np.abs(values) < 1e-13 * (variable.scale + abs(variable.center))] = 0
        through = column_map(expression_of(self.encoder, variable)) or ColumnMap(self.name)
        column = through.inverse(values)
        return column if self.through else through.with_slope(column)[0]

    def term_slopes(self, columns: Floats) -> Floats:
        """The term's derivative in what is named, at some encoded values."""
        if self.through is None:
            return np.ones(len(columns))
        return self.through.with_slope(self.decode(columns))[1]


def by_term(encoder: Encoder, variable: Variable) -> Named:
    return Named(variable.name, variable, encoder)


def by_column(encoder: Encoder, variable: Variable) -> Named:
    expression = expression_of(encoder, variable)
    through = column_map(expression) if variable.kind == "continuous" else None
    if through is None or variable.name != variable.term:
        raise NpivoError(
            f"npivo cannot undo the term {variable.name!r} to reach its column's own units. It "
            "undoes logarithms, square roots, and + - * / with numbers, on a continuous column. "
            "Ask in the term's units, or compute the term as a column first."
        )
    return Named(through.column, variable, encoder, through if through.steps else None)


def names_of(encoder: Encoder, variables: Iterable[Variable]) -> dict[str, Variable]:
    """Each variable by its term, and by its column where it has just one."""
    terms = {each.name: each for each in variables}
    sources = ((columns_of(expression_of(encoder, each)), each) for each in terms.values())
    return terms | {
        min(own): each for own, each in sources if len(own) == 1 and min(own) not in terms
    }


def named(encoder: Encoder, name: object, variables: Iterable[Variable], kind: str) -> Named:
    variable = choose(name, names_of(encoder, variables), kind)
    return (by_term if name == variable.name else by_column)(encoder, variable)


def sharing_columns(encoder: Encoder, variable: Variable) -> list[str]:
    """The other inputs of f that are computed from a column of this one."""
    own, schema = columns_of(expression_of(encoder, variable)), encoder.schema
    others = (each for each in schema.variables if each.role not in ("y", "z") and each != variable)
    return [each.name for each in others if own & columns_of(expression_of(encoder, each))]


def expression_of(encoder: Encoder, variable: Variable) -> Expression:
    bare = Expression(variable.name, (variable.name,))
    return next((t.expression for t in encoder.design.terms if t.name == variable.term), bare)
