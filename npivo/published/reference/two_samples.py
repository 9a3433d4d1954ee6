"""The reference fit to two independent samples.

Its moments are those of y - E[f | z, o] where there are outcomes, less those of f - E[f | z, o]
where there are treatments. They hold if stage I is right or if the samples share one distribution
of (z, o), and each sample adds its noise.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.caller import warn
from npivo.curve.stored import StoredCurve
from npivo.errors import NpivoError
from npivo.fit import Correction, Grouping
from npivo.gp.ridge_path import generalised_inverse
from npivo.instrumental.curve_errors import CurveErrors
from npivo.instrumental.debiasing import Debiasing, debias
from npivo.instrumental.groups import with_groups
from npivo.instrumental.system import System
from npivo.instrumental.weighted import weighted_response
from npivo.published.reference.embedding import has_treatments
from npivo.published.reference.membership import by_covariates
from npivo.rows.block import Block
from npivo.rows.fold import Rows

_UNKNOWN_GROUPS = (
    "The model's covariates do not tell these groups apart, so the rows with an outcome cannot be "
    "put into them. "
)


@dataclass(frozen=True, kw_only=True)
class Paired(System):
    """The system of the rows with an outcome, whose `gram` has the other sample's moments too."""

    treated: System

    @classmethod
    def of(cls, outcomes: System, treated: System) -> Paired:
        parts, added = outcomes.parts, treated.gram * outcomes.count / treated.count
        missed, instruments = np.zeros((2, len(added)))
        missed[parts.endogenous] = instruments[parts.instruments] = instruments[parts.plain] = 1
        kept = np.outer(missed, missed + instruments) + np.outer(instruments, missed)
        held: dict[str, Any] = {each.name: getattr(outcomes, each.name) for each in fields(System)}
        held["gram"] = outcomes.gram + kept * added
        return cls(**held, treated=treated)

    @property
    def ratio(self) -> float:
        """Of the independent rows with an outcome to those with treatments."""
        return self.effective_rows / self.treated.effective_rows

    def columns(self, block: Block) -> Floats:
        """A treated row has only its own part of the residual, and counts as in `gram`."""
        if not has_treatments(block):
            return super().columns(block)
        columns = self.treated.columns(block)
        columns[:, self.parts.exogenous] = 0
        columns[:, self.parts.endogenous] *= np.sqrt(self.count / self.treated.count)
        return columns

    def carried(self, instruments: Floats) -> Floats:
        """The weights of the treated rows' errors in these instruments' moments. Stage I carries
        those errors to the other sample, whose (z, o) may be spread differently."""
        treated, schema = self.treated, self.schema
        own = np.r_[: 1 + schema.width("o") + schema.width("linear"), self.parts.shifts]
        here, there = treated.gram[own] / treated.count, self.gram[own] / self.count
        carried = instruments.copy()
        carried[own] += generalised_inverse(here[:, own]) @ ((there - here) @ instruments)
        return carried

    def missed(self, variables: Floats) -> Floats:
        """The part of some variables that stage I misses, in the treated rows."""
        missed = np.zeros(variables.shape)
        missed[self.parts.endogenous] = variables[self.parts.endogenous]
        return missed


@dataclass(frozen=True)
class _Both:
    """A `Correction` whose scores are the treated rows'."""

    treated: Debiasing
    outcomes: Floats  # the covariance that the other sample adds
    exposure: Floats

    def scores(self, block: Block) -> Floats:
        return self.treated.scores(block)

    def influence(self, block: Block) -> Floats:
        return self.treated.influence(block)

    @property
    def covariance(self) -> Floats:
        return self.treated.covariance + self.outcomes

    @property
    def freedom(self) -> float:
        return self.treated.freedom


@dataclass(frozen=True)
class TwoSamples:
    curve: StoredCurve
    errors: CurveErrors
    outcomes: Rows

    def covariance(self, rows: Rows) -> Floats:
        errors, system = self.errors, _paired(self.errors.system)
        treated = replace(
            errors,
            system=system.treated,
            coefficients=system.missed(errors.coefficients),
            instruments=system.carried(errors.instruments) * system.count / rows.count,
            bias=errors.bias[:, :0],
            freedom=system.treated.learnt_freedom,
        )
        return errors.covariance(self.outcomes) + treated.covariance(rows)

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> Correction:
        if grouping.own_moments:
            known = by_covariates(self.errors.system.schema, rows, grouping)
            if known is None:
                warn(f"{_UNKNOWN_GROUPS}Each group's figure averages the f of all rows.")
            grouping = known or replace(grouping, own_moments=False)
        given = self.curve.coefficients, self.errors.approximate, gradients, grouping
        system = _paired(self.errors.system)
        return self._of_both(debias(system, rows, *given, self._with_groups, system.ratio))

    def weighted_response(self, rows: Rows, grouping: Grouping) -> Correction:
        found = (
            grouping
            if grouping.codes is None
            else by_covariates(self.errors.system.schema, rows, grouping)
        )
        if found is None:
            raise NpivoError(f"{_UNKNOWN_GROUPS}Group by a covariate or by a linear control.")
        return self._of_both(weighted_response(self.errors.system, rows, found, self._with_groups))

    def _with_groups(
        self, system: System, rows: Rows, grouping: Grouping, plain: bool = False
    ) -> tuple[System, Integers]:
        outcomes, places = with_groups(system, self.outcomes, grouping, plain)
        treated = with_groups(_paired(system).treated, rows, grouping, plain)[0]
        return Paired.of(outcomes, treated), places

    def _of_both(self, found: Debiasing) -> _Both:
        rows = self.outcomes
        noise = rows.score_moments(found.scores)[1] / rows.count**2
        noise *= rows.dependence.small_sample_factor(rows.count, found.freedom)
        return _Both(in_treated_rows(found), noise, found.exposure)


def in_treated_rows(found: Debiasing) -> Debiasing:
    """The part of a correction that the rows with treatments carry."""
    system = found.system
    if not isinstance(system, Paired):
        return found
    return replace(
        found,
        system=system.treated,
        representers=system.carried(found.representers),
        residual=system.missed(found.residual),
        surprises=system.missed(found.surprises),
        freedom=system.treated.learnt_freedom + system.treated.absorbed_freedom,
    )


def _paired(system: System) -> Paired:
    assert isinstance(system, Paired)
    return system
