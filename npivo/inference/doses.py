"""The dose response: f at a set treatment, averaged over the rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.fit import Grouping
from npivo.inference.analysis import Analysis
from npivo.inference.curves import choose_knots, curve_through
from npivo.inference.estimands import Estimand, Estimate, route_of
from npivo.inference.prediction import Prediction
from npivo.inference.questions import by_name, choose_one, warn_if_far
from npivo.inference.terms import Setting, Term, level_term, slope_term
from npivo.rows.block import Block
from npivo.rows.fold import Rows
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


def dose_response(
    analysis: Analysis, at: Any, by: Any, treatment: str | None, slope: bool
) -> Prediction:
    treatments = by_name(analysis.schema.treatments)
    named = _columns(at) or [getattr(at, "name", None)]
    if treatment is None and len(found := [name for name in treatments if name in named]) == 1:
        treatment = found[0]
    variable = choose_one(treatment, treatments, "treatment", "treatment")
    if slope and variable.kind != "continuous":
        raise NpivoError(
            f"{variable.name!r} is {variable.kind}, so its dose response has no slope; "
            "avg_comparisons() contrasts its levels."
        )
    doses = dose_values(analysis, variable, at)
    complete = doses.notna().to_numpy()
    if not complete.any():
        raise NpivoError(f"at holds no value of {variable.name!r}.")
    encoded = analysis.dataset.encoder.encode_values(variable, doses[complete])
    warn_if_far([(variable, encoded)])

    knots, reading = choose_knots(encoded)
    terms = dose_terms(analysis.schema, variable, knots, slope)
    if at is None and by is None:
        table, labels = default_table(analysis, variable, slope), None
    else:
        analysis = analysis.live
        rows, grouping, labels = analysis.split(by)
        table = _estimate(analysis, variable, terms, rows, grouping)
        complete = np.tile(complete, grouping.count)
    index = doses.index
    if labels is not None:
        levels = [labels.get_level_values(n).repeat(len(doses)) for n in range(labels.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, pd.concat([doses] * len(labels))])
    assert table.own_variance is not None
    estimate = Estimate(table.averages, table.own_variance)
    return curve_through(analysis, terms, estimate, reading, index, complete)


def has_default_table(analysis: Analysis, variable: Variable, slope: bool) -> bool:
    return _table_key(variable.name, slope) in analysis.known


def default_table(analysis: Analysis, variable: Variable, slope: bool) -> DoseTable:
    """Over all rows, at the default doses."""
    encoded = analysis.dataset.encoder.encode_values(variable, default_grid(analysis, variable))
    terms = dose_terms(analysis.schema, variable, choose_knots(encoded)[0], slope)
    source = analysis if has_default_table(analysis, variable, slope) else analysis.live
    table = source.once(
        _table_key(variable.name, slope),
        lambda: _estimate(source, variable, terms, source.rows, Grouping()),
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


def _estimate(
    analysis: Analysis, variable: Variable, terms: tuple[Term, ...], rows: Rows, grouping: Grouping
) -> DoseTable:
    route = route_of(analysis.schema, terms[0], grouping)
    found = analysis.estimate(Estimand(terms, rows, grouping, route, similar=True))
    slope = terms[0].slope_in is not None
    return DoseTable(variable.name, slope, found.averages, found.own_variance)


def _columns(at: Any) -> list[Any]:
    return list(at if isinstance(at, dict) else getattr(at, "columns", ()))


def dose_values(analysis: Analysis, variable: Variable, at: Any) -> pd.Series:
    """The doses with their index: a pandas object's own, or else the doses themselves."""
    if columns := _columns(at):
        if variable.name not in columns:
            raise NpivoError(f"at has no column {variable.name!r}; it has {columns}.")
        at = at[variable.name]
    if isinstance(at, pd.Series):
        return at.rename(variable.name)
    at = default_grid(analysis, variable) if at is None else at
    if np.shape(at)[1:] == (1,):
        at = np.ravel(at)
    if np.ndim(at) > 1:
        raise NpivoError(f"at must list values of {variable.name!r}; got shape {np.shape(at)}.")
    values = pd.Index(list(at) if np.ndim(at) else [at], name=variable.name)
    return values.to_series()
