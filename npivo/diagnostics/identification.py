"""What the instruments' values can identify, whatever their strength."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.data.options import listed
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema, Variable
from npivo.default.layout import Layout

_FEW_VALUES = 12  # instruments with more values than this, jointly, can trace out a curve
_NAMED_GROUPS = 3


def instrument_values(schema: Schema) -> int:
    """An upper limit on the number of distinct rows of the instruments."""
    return math.prod(variable.distinct for variable in schema.z)


def untraced_treatments(schema: Schema) -> list[Variable]:
    """The many-valued treatments whose curve the few values of the instruments cannot trace."""
    values = instrument_values(schema)
    many = (each for each in schema.x if each.kind == "continuous" and each.distinct > values)
    return list(many) if values <= _FEW_VALUES else []


def why_no_average_slope(schema: Schema, layout: Layout) -> str:
    """The reason to report an instrument-weighted response instead, if there is one."""
    bunched = np.flatnonzero(np.isfinite(layout.bounds).any(axis=0))
    if schema.proximal:
        return ""
    if untraced_treatments(schema):
        return "the discrete instruments do not identify the average slope"
    if len(bunched):
        name = layout.names[layout.owners[bunched[0]]]
        return f"many rows lie on an end of the range of {name}, where no slope can be estimated"
    return ""


def identification_notes(schema: Schema, rows: Rows) -> tuple[str, ...]:
    notes, instruments = [], listed(each.name for each in schema.z)
    if untraced := untraced_treatments(schema):
        values = instrument_values(schema)
        notes.append(
            f"With {values} values, {instruments} can identify at most {values - 1} "
            f"contrast{'s' * (values > 2)} at each value of the covariates, and not the curve in "
            f"{listed(each.name for each in untraced)}. The curve's shape rests on the kernel's "
            "smoothness, and its intervals are wide."
        )
    discrete = tuple(variable for variable in schema.o if variable.kind != "continuous")
    if discrete:
        count, weight, total, squares = rows.sum(partial(_group_sums, discrete))
        variances = squares / weight[:, None] - (total / weight[:, None]) ** 2
        fixed = np.flatnonzero(variances.max(axis=1) < 1e-10)
        labels = [f"{each.name} = {level!r}" for each in discrete for level in each.levels]
        if len(fixed):
            named = ", ".join(
                f"{labels[at]} ({count[at]:,.0f} rows)" for at in fixed[:_NAMED_GROUPS]
            )
            more = f" and {len(fixed) - _NAMED_GROUPS} more" * (len(fixed) > _NAMED_GROUPS)
            notes.append(
                f"There is no variation in {instruments} where {named}{more}. Effects in "
                "such a group are carried over from other rows."
            )
    return tuple(notes)


def _group_sums(variables: tuple[Variable, ...], block: Block) -> tuple[Floats, ...]:
    columns = (block.o[:, variable.columns] for variable in variables)
    member = np.hstack(
        [np.hstack([1 - each, each]) if each.shape[1] == 1 else each for each in columns]
    )
    weighted = member.T * block.weights
    return member.sum(axis=0), weighted.sum(axis=1), weighted @ block.z, weighted @ block.z**2
