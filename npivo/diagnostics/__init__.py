"""Instrument strength and specification tests.

They read the named columns of a system of moments, and change no estimate.
"""

from __future__ import annotations

from npivo.blocks import single_threaded_blas
from npivo.diagnostics import linear, specification, strength
from npivo.diagnostics.records import ConfidenceSet, Diagnostics
from npivo.diagnostics.scores import measure, partial_out_covariates, plain_instruments
from npivo.instrumental.strength import weak_notes
from npivo.instrumental.system import System
from npivo.rows.fold import Rows

_NO_DIRECTIONS = (
    "With 0 directions, the instruments pin down not even a slope, let alone a curve. Read the "
    "intervals and not the estimates, or find a stronger instrument."
)


def diagnose(rows: Rows, system: System, values: int) -> Diagnostics:
    """Everything that a summary says beside the effects, from one pass over the rows.

    `values` counts the instruments' distinct rows.
    """
    schema = system.schema
    # Readers set these figures beside other packages', and the tests need no more.
    rows = rows.under(rows.dependence.conventional)
    with single_threaded_blas():
        stages = strength.first_stages(system, partial_out_covariates(system))
        questions = [
            specification.linearity(system, values),
            specification.exogeneity(schema, system),
            specification.overidentification(schema, system, values),
            specification.heterogeneity(schema, system),
        ]
        fits = linear.benchmarks(schema, system)
        wanted = {f"stage {at}": strength.moments_of(stage) for at, stage in enumerate(stages)}
        wanted |= {each.name: each.moments for each in questions if each.moments}
        measured = measure(system, rows, wanted | {name: f.moments for name, f in fits.items()})
        strengths = tuple(
            strength.strength(system, values, at, stage, measured[f"stage {at}"])
            for at, stage in enumerate(stages)
        )
        instruments = plain_instruments(system) - system.parts.z.start
    effects = {name: f.effects(measured[name], rows.dependence.df) for name, f in fits.items()}
    linearity, exogeneity, overidentification, heterogeneity = (
        question.answer(measured.get(question.name), rows) for question in questions
    )
    pairs = zip(strengths, stages, strict=True)
    reasons = [strength.why_weak(each, stage, rows.count) for each, stage in pairs]
    return Diagnostics(
        strengths,
        linearity,
        exogeneity,
        overidentification,
        heterogeneity,
        effects["ols"],
        effects.get("linear_2sls"),
        weak_notes(reasons, schema.proximal),
        _NO_DIRECTIONS * any(each.directions == 0 for each in strengths),
        tuple(instruments.tolist()),
        effects["reduced_form"],
        effects["first_stages"],
    )


def anderson_rubin(rows: Rows, system: System, alpha: float) -> ConfidenceSet:
    with single_threaded_blas():
        return linear.anderson_rubin_set(system.schema, rows, system, alpha)
