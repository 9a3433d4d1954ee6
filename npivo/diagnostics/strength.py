"""How strongly the instruments move each treatment, given the covariates and the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.data.schema import Schema
from npivo.default.index import locate
from npivo.default.tuned_fit import TunedFit
from npivo.diagnostics.identification import instrument_values
from npivo.diagnostics.records import InstrumentStrength
from npivo.diagnostics.scores import (
    Measured,
    Moments,
    Partialled,
    partial_out_covariates,
    project,
)
from npivo.fit import WEAK_F
from npivo.gp.algebra import spans
from npivo.gp.evidence import left_over
from npivo.gp.screening import linear_residuals
from npivo.gp.splines import fit_waves

_DOUBTFUL_F = 40.0  # below this, a robust F may well be weak where the classical one is not
_CRITICAL_F, _AMPLE_F = 3.84, 20.0
_WIDEST = 6.0


@dataclass(frozen=True)
class Relevance:
    """Sanderson and Windmeijer's (2016) conditional first stage, for one set of instruments."""

    moments: Moments
    signal: Floats  # the instruments' products with the treatment
    freedom: float
    partial_r2: float

    def f_statistic(self, measured: Measured, rows: int) -> float:
        """Robust, unless the instruments rest on so few rows that these fit their own noise."""
        robust = Measured(self.signal, measured.covariance).wald() / self.freedom
        return robust if robust < 3 * self.classical_f(rows) else self.classical_f(rows)

    def classical_f(self, rows: float) -> float:
        rows = left_over(rows, self.moments.freedom)
        return rows * self.partial_r2 / max(1 - self.partial_r2, 1e-12) / self.freedom


def relevances(fit: TunedFit, left: Partialled, column: int) -> tuple[Relevance, Relevance]:
    """With the instruments as they are, and with the fitted index, which sees curvature too."""
    spare = max(left.instruments.shape[1] - left.treatments.shape[1] + 1, 1)
    fitted = max(fit.design.locations[column].instrument_freedom, spare)
    return (
        _relevance(fit.gram, left, left.instruments, column, spare),
        _relevance(fit.gram, left, left.indices, column, fitted),
    )


def _relevance(
    gram: Floats, left: Partialled, instruments: Floats, column: int, freedom: float
) -> Relevance:
    own, others = left.treatments[:, [column]], np.delete(left.treatments, column, axis=1)
    predicted = project(gram, instruments, others)
    own = (
        own
        - others
        @ np.linalg.lstsq(predicted.T @ gram @ others, predicted.T @ gram @ own, rcond=None)[0]
    )
    explained = project(gram, instruments, own)
    share = (explained.T @ gram @ explained).item() / max((own.T @ gram @ own).item(), 1e-300)
    moments = Moments(instruments, own - explained, left.freedom + instruments.shape[1])
    return Relevance(moments, (instruments.T @ gram @ own)[:, 0], freedom, share)


def first_stages(fit: TunedFit, left: Partialled) -> list[Relevance]:
    rows, chosen = fit.count * fit.worth, []
    for column in range(len(fit.design.locations)):
        linear, curved = relevances(fit, left, column)
        # The index was fitted to these rows, so it must win by a margin that chance cannot give.
        misses_most = curved.classical_f(rows) > max(2 * linear.classical_f(rows), 2 * WEAK_F)
        chosen.append(curved if misses_most else linear)
    return chosen


def may_be_weak(fit: TunedFit) -> bool:
    """A check that needs no pass over the rows."""
    stages = first_stages(fit, partial_out_covariates(fit))
    return any(stage.classical_f(fit.count * fit.worth) < _DOUBTFUL_F for stage in stages)


def strength(
    schema: Schema, fit: TunedFit, sample: Block, column: int, stage: Relevance, measured: Measured
) -> InstrumentStrength:
    from scipy.special import chdtrc

    names = [name for each in schema.x for name in each.effect_names]
    statistic = stage.f_statistic(measured, fit.count)
    pvalue = float(chdtrc(stage.freedom, statistic * stage.freedom))
    directions = 0
    if statistic >= WEAK_F:
        directions = min(_directions(fit, sample, column), instrument_values(schema) - 1)
    return InstrumentStrength(names[column], statistic, pvalue, stage.partial_r2, directions)


def _directions(fit: TunedFit, sample: Block, column: int) -> int:
    """How many uncorrelated functions of a treatment each have a first-stage F above `WEAK_F`."""
    features, parts = fit.design.features, fit.design.parts
    blocks = spans(features.main_widths, 0)
    own = [column]
    for span, curved in zip(blocks[1:], features.layout.curved, strict=False):
        own += range(span.start, span.stop) if curved == column else []
    design = fit.design(sample)
    means = (design[:, parts.endogenous] - design[:, parts.mirror])[:, own]
    # The covariates predict a function of x through where they put x, with or without z's help.
    trend = design[:, : features.control_width] @ features.trends[column].linear
    trend += design[:, features.control_width + column]
    idle = locate(features.layout, fit.design.locations, replace(sample, z=0 * sample.z))[0]
    known = [design[:, parts.exogenous]]
    for place in (trend, idle[:, features.layout.index[column]]):
        place = (place - place.mean()) / (place.std() + 1e-9)
        known += [place[:, None], fit_waves(place, sample.weights, len(own) // 2)(place)]
    left = linear_residuals(np.hstack(known), means, sample.weights)
    signal = np.linalg.eigvalsh((left.T * sample.weights) @ left / len(sample))
    return max(1, int(np.sum(signal * fit.count * fit.worth > WEAK_F)))


def widening(f_statistic: float, instruments: float) -> float:
    """What a standard error is multiplied by where the instruments are weak.

    The t ratio of 2SLS is then not normal. The factor follows the shape of Lee, McCrary, Moreira
    and Porter's (2022) critical values, which grow without limit as F falls to 3.84. Many
    instruments make one F go further (Mikusheva and Sun 2022).
    """
    room = max(1 + (f_statistic - 1) * np.sqrt(instruments) - _CRITICAL_F, 1e-9)
    return float(np.clip(np.sqrt((_AMPLE_F - _CRITICAL_F) / room), 1.0, _WIDEST))
