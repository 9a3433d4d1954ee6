"""Tests of linearity, exogeneity, over-identification and heterogeneity.

Each fits the null model and asks whether its residuals are correlated with a few probes. The probes
are first made orthogonal to the null model's columns, so that its errors do not reach the test.
None of them trusts a control function.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.constants import CURVATURE_PROBES, FEW_INSTRUMENT_VALUES
from npivo.data.options import listed
from npivo.diagnostics.records import HypothesisTest
from npivo.diagnostics.scores import Measured, Moments, plain_instruments
from npivo.instrumental import names
from npivo.instrumental.regularised import RegularisedIV
from npivo.instrumental.system import System
from npivo.rows.fold import Rows
from npivo.schema import Schema

_FAINT = 1e-8  # of a probe's squared size a row: all that rounding leaves of one that is absorbed
_BRIDGE = "it would concern the outcome proxies, and not the treatment"


@dataclass(frozen=True)
class Question:
    """A test before the pass over the rows: it has `moments`, or else a `reason`."""

    name: str
    null: str
    reason: str = ""
    moments: Moments | None = None
    slack: Floats | None = None  # covariance of the moments from the null model's remaining error
    caveat: str = ""

    def answer(self, measured: Measured | None, rows: Rows) -> HypothesisTest:
        from scipy.special import chdtrc

        if measured is None or self.slack is None:
            return HypothesisTest(self.name, self.null, reason=self.reason)
        total, units = measured.total, rows.dependence.clusters or rows.count
        if units <= 2 * len(total):
            reason = f"{units} clusters or rows are too few for its {len(total)} moments"
            return HypothesisTest(self.name, self.null, reason=reason)
        # Under the null the scores have mean zero, and not centring them holds the size better.
        covariance = measured.covariance + np.outer(total, total) / units + self.slack
        statistic = Measured(total, covariance).wald()
        pvalue = float(chdtrc(len(total), statistic))
        return HypothesisTest(
            self.name, self.null, statistic, pvalue, len(total), caveat=self.caveat
        )


def _ask(
    name: str, null: str, system: System, model: RegularisedIV, probes: Floats, count: int
) -> Question:
    """Keep the `count` directions of the probes that the null model absorbs least."""
    probes = probes - model.representer(model.regressors.T @ model.gram @ probes)
    sizes, directions = np.linalg.eigh(probes.T @ system.gram @ probes / system.count)
    keep = np.flatnonzero(sizes > _FAINT)[::-1][:count]
    if not len(keep):
        return Question(name, null, "the instruments have no variation left to test it with")
    probes = probes @ directions[:, keep] / np.sqrt(sizes[keep])
    imbalance = probes.T @ system.gram @ model.regressors @ model.root
    moments = Moments(
        probes, model.residual(system.select([-1])), model.freedom + system.learnt_freedom
    )
    return Question(name, null, "", moments, system.noise * imbalance @ imbalance.T)


def linearity(system: System, values: int) -> Question:
    name, null = "Linearity", "f is linear in the treatments, at each value of the covariates"
    spare = values - 1 - system.parts.width
    joint = [prior.columns for prior in system.priors if prior.name == names.JOINT]
    columns = [column for own in (*system.bends, *joint) for column in own[:CURVATURE_PROBES]]
    if system.schema.proximal:
        return Question(name, null, _BRIDGE)
    if all(each.kind != "continuous" for each in system.schema.x):
        return Question(name, null, "no treatment is continuous")
    if spare < 1:
        return Question(name, null, "the instruments have too few values to show curvature")
    model = system.model_of((*names.EXOGENOUS, names.LINEAR, names.SLOPE))
    return _ask(name, null, system, model, system.instrumented(system.select(columns)), spare)


def heterogeneity(schema: Schema, system: System) -> Question:
    name, null = "Heterogeneity", "the effects do not vary with the covariates"
    if schema.proximal:
        return Question(name, null, _BRIDGE)
    if not schema.o:
        return Question(name, null, "there are no covariates")
    model = system.model_of((*names.EXOGENOUS, names.LINEAR, names.TREATMENT, names.JOINT))
    probes = system.select(system.parts.moderators)
    question = _ask(name, null, system, model, probes, probes.shape[1])
    if shared := _shared_by_all_rows(schema):
        caveat = (
            f"The heterogeneity test also rejects if {shared} differ with the covariates, since "
            "linear() gives all rows the same. To allow for that, add their interactions inside "
            "linear()."
        )
        return replace(question, caveat=caveat)
    return question


def _shared_by_all_rows(schema: Schema) -> str:
    """What linear() holds, in words."""
    controls = (*schema.linear, *schema.absorbed)
    fixed = dict.fromkeys(each.term for each in schema.absorbed if not each.sloped)
    trends = dict.fromkeys(each.term for each in controls if each.term not in fixed)
    kinds = {"the trends in": trends, "the fixed effects of": fixed}
    return " or ".join(f"{kind} {listed(terms)}" for kind, terms in kinds.items() if terms)


def exogeneity(schema: Schema, system: System) -> Question:
    null = "the treatments are not confounded, given the covariates"
    if schema.proximal:
        null = "adjusting for the outcome proxies as covariates removes the confounding"
    deviations = system.select(system.parts.deviations)
    model = system.model(system.priors, exogenous=True)
    return _ask("Exogeneity", null, system, model, deviations, deviations.shape[1])


def overidentification(schema: Schema, system: System, values: int) -> Question:
    """`values` counts the instruments' distinct rows."""
    sources = "instruments" if not schema.proximal else "treatment proxies"
    name, null = "Over-identification", f"one f agrees with all of the {sources}"
    plain, parts = plain_instruments(system), system.parts
    squares = np.r_[parts.z][sum(len(each.effect_names) for each in schema.z) :]
    probes = system.select(np.concatenate([plain, squares]))
    if probes.shape[1] <= parts.width:
        return Question(name, null, f"it needs more {sources} than treatments")
    curved = [each.name for each in schema.x if each.kind == "continuous"]
    if curved and values - 1 <= len(plain) < FEW_INSTRUMENT_VALUES:
        reason = (
            f"a curve in {listed(curved)} can bend to agree with each of the {values} values of "
            f"the {sources}; it needs another one, or one with more values"
        )
        return Question(name, null, reason)
    model = system.model(system.priors)
    return _ask(name, null, system, model, probes, probes.shape[1] - parts.width)
