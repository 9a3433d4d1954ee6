"""How strongly the instruments move each treatment, given the covariates and the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.constants import DOUBTFUL_F, INFLATED_F, WEAK_F
from npivo.diagnostics.records import InstrumentStrength
from npivo.diagnostics.scores import Measured, Moments, Partialled, partial_out_covariates
from npivo.instrumental.strength import Relevance, conditional_first_stages, named_if_weak
from npivo.instrumental.system import System
from npivo.instrumental.weighted import needs_curved_first_stage

_FAINT = 1e-12


def first_stages(system: System, left: Partialled) -> list[Relevance]:
    """With the instruments as they are or, if that misses most of their pull, with stage I."""
    instruments = left.shifts if needs_curved_first_stage(system) else left.instruments
    return conditional_first_stages(system.gram, left.treatments, instruments, left.freedom)


def moments_of(stage: Relevance) -> Moments:
    return Moments(stage.instruments, stage.residual, stage.parameters)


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
    doubted = classical < min(WEAK_F, robust / INFLATED_F)
    return named_if_weak(found.term, robust) or (
        f"{found.term!r} (classical F = {classical:.1f}, though the robust F is {robust:.1f})"
        * doubted
    )


def _directions(system: System, column: int) -> int:
    """How many functions of a treatment have a first-stage F above `WEAK_F`, each given the rest.

    Stage I proposes the functions. The rows' real treatments, which their instruments never saw,
    then confirm them, best first.
    """
    real = system.select(np.append(system.parts.treatments.start + column, system.bends[column]))
    covariates, gram = system.covariates_model, system.gram / system.count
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
