"""What the instruments' values can identify, whatever their strength."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.constants import BUNCHED, FEW_INSTRUMENT_VALUES
from npivo.data.options import listed
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Schema, Variable

_MANY_VALUES = 100  # the count stops here
_NAMED_GROUPS = 3


@dataclass(frozen=True)
class Identification:
    """From all rows, and the same however the instruments are coded."""

    values: int  # the instruments' distinct rows, up to a cap
    untraced: tuple[str, ...]  # many-valued treatments whose curve so few values cannot trace
    bunched: tuple[str, ...]

    @property
    def why_no_average_slope(self) -> str:
        """The reason to report an instrument-weighted response instead, if there is one."""
        if self.untraced:
            return "the discrete instruments do not identify the average slope"
        if self.bunched:
            name = self.bunched[0]
            return (
                f"many rows lie on an end of the range of {name}, where no slope can be estimated"
            )
        return ""


def why_no_weighted_response(schema: Schema) -> str:
    """The reason that a model has none, if there is one."""
    if schema.proximal:
        return "no instrument moves a proximal model's treatment"
    instruments, effects = (sum(len(v.effect_names) for v in role) for role in (schema.z, schema.x))
    return "there are fewer instruments than treatments" if instruments < effects else ""


def identify(schema: Schema, rows: Rows) -> Identification:
    continuous = tuple(each for each in schema.x if each.kind == "continuous")
    few = all(each.distinct < _MANY_VALUES for each in schema.z)
    distinct: Any
    on_ends, distinct = rows.sum(partial(_ends_and_values, continuous, few))
    values = len(distinct.rows) if few else _MANY_VALUES
    untraced = (each.name for each in continuous if each.distinct > values <= FEW_INSTRUMENT_VALUES)
    shares = on_ends.max(axis=0, initial=0) / rows.count
    bunched = (each.name for each, share in zip(continuous, shares, strict=True) if share > BUNCHED)
    return Identification(values, tuple(untraced), tuple(bunched))


@dataclass(frozen=True)
class _Distinct:
    rows: frozenset[bytes]

    def __add__(self, other: _Distinct) -> _Distinct:
        return _Distinct(frozenset(islice(self.rows | other.rows, _MANY_VALUES)))


def _ends_and_values(variables: tuple[Variable, ...], few: bool, block: Block) -> tuple[Any, ...]:
    ends = np.reshape([(each.low, each.high) for each in variables], (-1, 2)).T
    x = block.x[:, [each.start for each in variables]]
    rows = frozenset(map(np.ndarray.tobytes, block.z + 0.0)) if few else frozenset()
    return block.weights @ (np.abs(x - ends[:, None]) < 1e-9), _Distinct(rows) + _Distinct(
        frozenset()
    )


def identification_notes(schema: Schema, rows: Rows, found: Identification) -> tuple[str, ...]:
    notes, instruments, values = [], listed(each.name for each in schema.z), found.values
    if found.untraced:
        notes.append(
            f"With {values} values, {instruments} can identify at most {values - 1} "
            f"contrast{'s' * (values > 2)} at each value of the covariates, and not the curve in "
            f"{listed(found.untraced)}. The curve's shape rests on the kernel's "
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
