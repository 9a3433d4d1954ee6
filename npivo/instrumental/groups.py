"""A system in which each group of rows has a level and slopes of its own, with their instruments.

A group's effect then solves that group's own moment, whether or not f saw how the groups differ.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import SLOPE_VARIANCE
from npivo.fit import Grouping
from npivo.gp.algebra import spans
from npivo.gp.block_priors import Prior, isotropic
from npivo.instrumental.system import MomentColumns, Parts, System
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.sums import Summer

GROUPS = "groups"


@dataclass(frozen=True)
class _Grouped:
    """The exogenous, endogenous and instrument columns each end with the groups' own."""

    base: MomentColumns
    anchors: Integers
    grouping: Grouping
    plain: bool  # whether the groups' instruments come from the linear first stage

    @property
    def added(self) -> list[int]:
        own = len(self.anchors), self.base.parts.width, self.base.parts.width
        return [self.grouping.count * width for width in own]

    @property
    def parts(self) -> Parts:
        widths = [span.stop - span.start for span in self.base.parts]
        widths[:3] = np.add(widths[:3], self.added).tolist()
        return Parts(*spans(widths))

    def __call__(self, block: Block) -> Floats:
        values, member, parts = self.base(block), self.grouping.indicators(block), self.base.parts
        instruments = parts.plain if self.plain else parts.shifts
        crossed = values[:, self.anchors], values[:, parts.treatments], values[:, instruments]
        pieces = []
        for span, columns in zip(parts, crossed, strict=False):
            products = member[:, :, None] * columns[:, None, :]
            pieces += [values[:, span], products.reshape(len(block), -1)]
        return np.hstack([*pieces, values[:, parts.deviations.start :]])


def with_groups(
    system: System, rows: Rows, grouping: Grouping, plain: bool = False
) -> tuple[System, Integers]:
    """The wider system, and the places among its curve's columns of those that f has."""
    source = _Grouped(system.source, system.anchors, grouping, plain)
    gram, effects = Summer(system.schema, rows).products(source)
    old, new, (levels, slopes, _) = system.parts, source.parts, source.added
    places = np.r_[old.exogenous, np.r_[old.endogenous] + levels]

    def moved(priors: tuple[Prior, ...]) -> tuple[Prior, ...]:
        return tuple(replace(prior, columns=places[prior.columns]) for prior in priors)

    own = (
        np.arange(old.exogenous.stop, new.exogenous.stop),
        np.arange(new.endogenous.stop - slopes, new.endogenous.stop),
    )
    priors = moved(system.priors) + tuple(isotropic(GROUPS, each, SLOPE_VARIANCE) for each in own)
    changed = {"source": source, "gram": gram, "effects": effects, "priors": priors}
    return replace(system, **changed, unseen=moved(system.unseen)), places  # type: ignore[arg-type]


Widening = Callable[..., tuple[System, Integers]]  # `with_groups`, or its like for two samples


def wanted_gradients(system: System, gradients: Floats, grouping: Grouping) -> Floats:
    """A row for each average, in the columns of the system that debiases it."""
    if grouping.own_moments:
        return group_gradients(system, gradients)
    return gradients.reshape(-1, gradients.shape[-1])


def group_gradients(system: System, gradients: Floats) -> Floats:
    """(groups, terms, f's columns) as (groups times terms, the wider system's curve)."""
    parts, own = system.parts, np.eye(len(gradients))[:, None, :, None]

    def crossed(columns: Integers | slice) -> Floats:
        return (own * gradients[:, :, None, columns]).reshape(*gradients.shape[:2], -1)

    pieces = gradients[..., parts.exogenous], crossed(system.anchors)
    wider = np.dstack([*pieces, gradients[..., parts.endogenous], crossed(parts.treatments)])
    return wider.reshape(-1, wider.shape[2])
