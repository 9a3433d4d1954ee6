"""Instrument strength and specification tests.

They describe the data and the model, not one estimator, so all of them use the default fit.
"""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats
from npivo.blocks import single_threaded_blas
from npivo.data.rows import Block, Rows
from npivo.data.schema import Schema
from npivo.default.tuned_fit import TunedFit
from npivo.diagnostics import linear, specification, strength
from npivo.diagnostics.identification import why_no_average_slope
from npivo.diagnostics.records import ConfidenceSet, Diagnostics, InstrumentStrength
from npivo.diagnostics.scores import measure, partial_out_covariates
from npivo.fit import WEAK_F

_NAMED = 4
_SAMPLE_ROWS = 2000
_TESTS = (
    specification.linearity,
    specification.exogeneity,
    specification.overidentification,
    specification.heterogeneity,
)


def diagnose(schema: Schema, rows: Rows, fit: TunedFit) -> Diagnostics:
    """Everything that a summary says beside the average effects, from one pass over the rows."""
    with single_threaded_blas():
        left = partial_out_covariates(fit)
        stages = strength.first_stages(fit, left)
        questions = [ask(schema, fit) for ask in _TESTS]
        ols, two_stage = linear.benchmarks(schema, fit)
        fits = {"ols": ols, "2sls": two_stage}
        why_weighted = why_no_average_slope(schema, fit.design.features.layout)
        if two_stage and why_weighted:
            instruments = np.hstack([stage.moments.instruments for stage in stages])
            fits["weighted"] = linear.two_stage(
                fit.gram, left.outcome, left.treatments, instruments, len(stages), left.freedom
            )
        wanted = {f"stage {at}": stage.moments for at, stage in enumerate(stages)}
        wanted |= {each.name: each.moments for each in questions if each.moments}
        wanted |= {name: each.moments for name, each in fits.items() if each}
        measured = measure(fit, rows, wanted)
        sample = rows.sample(_SAMPLE_ROWS, 0)
        strengths = tuple(
            strength.strength(schema, fit, sample, at, stage, measured[f"stage {at}"])
            for at, stage in enumerate(stages)
        )
    effects = {name: each.effects(measured[name]) for name, each in fits.items() if each}
    linearity, exogeneity, overidentification, heterogeneity = (
        question.answer(measured.get(question.name), rows) for question in questions
    )
    weak = [each for each in strengths if each.f_statistic < WEAK_F]
    widenings = [
        strength.widening(each.f_statistic, stage.freedom)
        for each, stage in zip(strengths, stages, strict=True)
    ]
    weighted = fits.get("weighted")
    return Diagnostics(
        strengths,
        linearity,
        exogeneity,
        overidentification,
        heterogeneity,
        effects["ols"],
        effects.get("2sls"),
        weighted.guarded_effects(measured["weighted"], fit) if weighted else None,
        (_weak_note(weak, schema.proximal),) if weak else (),
        why_weighted,
        # One informative outcome proxy may be all that the confounder needs.
        min(widenings) if schema.proximal else max(widenings),
    )


def _weak_note(weak: list[InstrumentStrength], proximal: bool) -> str:
    named = ", ".join(f"{each.term!r} (F = {each.f_statistic:.1f})" for each in weak[:_NAMED])
    named += f" and {len(weak) - _NAMED} more" * (len(weak) > _NAMED)
    limit = f"an F below {WEAK_F:.0f} is weak"
    if proximal:
        return (
            f"The treatment proxies say little about {named}; {limit}. Confounding that no other "
            "outcome proxy reflects is poorly controlled."
        )
    return (
        f"The instruments are weak for {named}; {limit}. The intervals are widened to allow for "
        "that, and for one treatment anderson_rubin() gives a set that holds at any strength."
    )


def anderson_rubin(schema: Schema, rows: Rows, fit: TunedFit, alpha: float) -> ConfidenceSet:
    with single_threaded_blas():
        return linear.anderson_rubin_set(schema, rows, fit, alpha)


def first_stage_index(fit: TunedFit, block: Block) -> Floats:
    """The fitted E[X | Z, O] of each instrumented column."""
    layout = fit.design.features.layout
    deviations = fit.design(block)[:, fit.design.parts.mirror.start + layout.x]
    return np.asarray(block.x[:, layout.treatment_columns] - deviations)
