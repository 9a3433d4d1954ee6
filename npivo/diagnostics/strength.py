"""How strongly the instruments move each treatment, given the covariates and the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.constants import DOUBTFUL_F, INFLATED_F, WEAK_F
from npivo.diagnostics.records import InstrumentStrength
from npivo.diagnostics.scores import Measured, Moments, Partialled, partial_out_covariates, project
from npivo.gp.evidence import left_over
from npivo.instrumental.system import System
from npivo.instrumental.weighted import needs_curved_first_stage

_FAINT = 1e-12


@dataclass(frozen=True)
class Relevance:
    """Sanderson and Windmeijer's (2016) conditional first stage, for one set of instruments."""

    moments: Moments
    signal: Floats  # the instruments' products with the treatment
    freedom: float
    partial_r2: float

    def classical_f(self, rows: float) -> float:
        rows = left_over(rows, self.moments.freedom)
        return rows * self.partial_r2 / max(1 - self.partial_r2, 1e-12) / self.freedom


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


def first_stages(system: System, left: Partialled) -> list[Relevance]:
    """With the instruments as they are or, if that misses most of their pull, with stage I."""
    instruments = left.shifts if needs_curved_first_stage(system) else left.instruments
    spare = max(instruments.shape[1] - system.parts.width + 1, 1)
    return [_relevance(system.gram, left, instruments, x, spare) for x in range(system.parts.width)]


def may_be_weak(system: System) -> bool:
    """A check that needs no pass over the rows."""
    stages = first_stages(system, partial_out_covariates(system))
    return any(stage.classical_f(system.effective_rows) < DOUBTFUL_F for stage in stages)


def strength(
    system: System, values: int, column: int, stage: Relevance, measured: Measured
) -> InstrumentStrength:
    """`values` counts the instruments' distinct rows."""
    from scipy.special import chdtrc

    names = [name for each in system.schema.x for name in each.effect_names]
    statistic = Measured(stage.signal, measured.covariance).wald() / stage.freedom
    pvalue = float(chdtrc(stage.freedom, statistic * stage.freedom))
    found = InstrumentStrength(names[column], statistic, pvalue, stage.partial_r2, 0)
    if why_weak(found, stage, system.count):
        return found
    return replace(found, directions=min(_directions(system, column), values - 1))


def why_weak(found: InstrumentStrength, stage: Relevance, rows: int) -> str:
    """A robust F is far too large where a few rows hold the instruments and fit their noise."""
    robust, classical = found.f_statistic, stage.classical_f(rows)
    if robust < WEAK_F:
        return f"{found.term!r} (F = {robust:.1f})"
    doubted = classical < min(WEAK_F, robust / INFLATED_F)
    return (
        f"{found.term!r} (classical F = {classical:.1f}, though the robust F is {robust:.1f})"
        * doubted
    )


def _directions(system: System, column: int) -> int:
    """How many functions of a treatment have a first-stage F above `WEAK_F`, each given the rest.

    Stage I proposes the functions. The rows' real treatments, which their instruments never saw,
    then confirm them, best first.
    """
    real = system.select(np.append(system.parts.treatments.start + column, system.bends[column]))
    covariates, gram = system.covariates_model(), system.gram / system.count
    real, instruments = covariates.residual(real), covariates.residual(system.instrumented(real))
    sizes, order = np.linalg.eigh(instruments.T @ gram @ instruments)
    order = order[:, sizes > _FAINT][:, ::-1]
    real, instruments = real @ order, instruments @ order
    found = 0
    for q, function in zip(instruments.T, real.T, strict=True):
        share = max(q @ gram @ function, 0) ** 2 / (q @ gram @ q * (function @ gram @ function))
        if system.effective_rows * share < WEAK_F * (1 - share):
            break
        found += 1
    return max(found, 1)
