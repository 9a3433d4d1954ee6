"""The doses of a dose response, and its table at the default ones, which a saved fit keeps."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.naming import Named
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.curves import choose_knots
from npivo.inference.estimands import Estimand, route_of
from npivo.inference.groups import Split
from npivo.inference.terms import Setting, Term, level_term, slope_term
from npivo.rows.block import Block
from npivo.schema import Schema, Variable

GRID_POINTS, _LISTED_DOSES = 50, 25
_TRIMMED = 0.01  # of the weight, left beyond each end of the default grid


@dataclass(frozen=True)
class DoseTable:
    """A dose response, or its slope, at its distinct doses in order."""

    treatment: str
    slope: bool
    averages: Effects
    own_variance: Floats | None  # see `Estimate`; version 1 files lack it


def quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order][np.searchsorted(cumulative[:-1], levels * cumulative[-1])]


def default_grid(analysis: Analysis, variable: Variable) -> Any:
    """A variable's levels or, over its bulk, its few values or else evenly spaced points."""
    if variable.kind != "continuous":
        return list(variable.levels)
    return analysis.once(_grid_key(variable.name), lambda: _grid(analysis.sample, variable))


def _grid(sample: Block, variable: Variable) -> Floats:
    values = getattr(sample, variable.role)[:, variable.start]
    low, high = quantiles(values, sample.weights, np.array([_TRIMMED, 1 - _TRIMMED]))
    if low == high:
        low, high = variable.low, variable.high
    low, high = variable.center + variable.scale * np.array([low, high])
    if 0 < len(variable.support) <= _LISTED_DOSES:
        support = np.array(variable.support)
        first, last = (np.abs(support - end).argmin() for end in (low, high))
        return support[first : last + 1]
    return np.linspace(low, high, GRID_POINTS)


def dose_terms(schema: Schema, variable: Variable, doses: Floats, slope: bool) -> tuple[Term, ...]:
    settings = [(Setting(variable, dose),) for dose in doses]
    if slope:
        return tuple(slope_term(schema, variable, setting) for setting in settings)
    return tuple(level_term(schema, setting) for setting in settings)


def has_default_table(analysis: Analysis, variable: Variable, slope: bool) -> bool:
    return _table_key(variable.name, slope) in analysis.known


def default_table(analysis: Analysis, variable: Variable, slope: bool) -> DoseTable:
    """Over all rows, at the default doses."""
    encoded = analysis.dataset.encoder.encode_values(variable, default_grid(analysis, variable))
    terms = dose_terms(analysis.schema, variable, choose_knots(encoded)[0], slope)
    source = analysis if has_default_table(analysis, variable, slope) else analysis.live
    table = source.once(
        _table_key(variable.name, slope),
        lambda: _estimate(source, variable, terms),
    )
    if table.own_variance is None:
        return replace(table, own_variance=source.shared_variance(terms))
    return table


def remember(analysis: Analysis, grids: dict[str, Floats], tables: Iterable[DoseTable]) -> None:
    """Take these as the analysis's default doses and dose responses."""
    analysis.known |= {_grid_key(name): grid for name, grid in grids.items()}
    analysis.known |= {_table_key(table.treatment, table.slope): table for table in tables}


def _grid_key(name: str) -> str:
    return f"grid of {name}"


def _table_key(name: str, slope: bool) -> str:
    return f"dose {'slope' if slope else 'response'} of {name}"


def curve_estimand(analysis: Analysis, terms: tuple[Term, ...], split: Split) -> Estimand:
    route = route_of(analysis.schema, terms[0], split.grouping)
    return Estimand(terms, split.rows, split.grouping, route, similar=True)


def _estimate(analysis: Analysis, variable: Variable, terms: tuple[Term, ...]) -> DoseTable:
    found = analysis.estimate(curve_estimand(analysis, terms, analysis.split(None)))
    slope = terms[0].slope_in is not None
    return DoseTable(variable.name, slope, found.averages, found.own_variance)


def columns_in(at: Any) -> list[Any]:
    return list(at if isinstance(at, dict) else getattr(at, "columns", ()))


def dose_values(analysis: Analysis, dose: Named, at: Any) -> pd.Series:
    """The doses with their index: a pandas object's own, or else the doses themselves."""
    if columns := columns_in(at):
        if dose.name not in columns:
            raise NpivoError(f"at has no column {dose.name!r}; it has {columns}.")
        at = at[dose.name]
    if isinstance(at, pd.Series):
        return at.rename(dose.name)
    if at is None:
        at = default_grid(analysis, dose.variable)
        at = at if dose.through is None else dose.through.inverse(at)
    if np.shape(at)[1:] == (1,):
        at = np.ravel(at)
    if np.ndim(at) > 1:
        raise NpivoError(f"at must list values of {dose.name!r}; got shape {np.shape(at)}.")
    return pd.Index(list(at) if np.ndim(at) else [at], name=dose.name).to_series()
