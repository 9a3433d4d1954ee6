"""The linear regressions that a reader compares a fit with, as a table."""

from __future__ import annotations

import pandas as pd

from npivo.inference.analysis import Analysis
from npivo.inference.effects import effects_table
from npivo.inference.terms import Term
from npivo.schema import Variable, level_label


def benchmarks_table(analysis: Analysis) -> pd.DataFrame:
    analysis.require_one_sample("benchmarks")
    schema, found = analysis.schema, analysis.diagnostics
    # A version 1 file has only the first two models.
    rest = found if found.reduced_form else analysis.live.diagnostics
    every = [(name, contrast, z) for z in schema.z for name, contrast in _contrasts(z)]
    instruments = [every[at] for at in rest.instruments]
    treatments = [(name, x.scale) for x in schema.x for name in x.effect_names]

    def on_instruments(lead: str, scale: float) -> list[Term]:
        return [
            Term(lead + name, scale / z.scale, contrast=words) for name, words, z in instruments
        ]

    stages = (on_instruments(f"{x} ~ " * (len(treatments) > 1), scale) for x, scale in treatments)
    models = {
        "2SLS": (analysis.terms, found.linear_2sls),
        "OLS": (analysis.terms, found.ols),
        "reduced form": (on_instruments("", schema.y.scale), rest.reduced_form),
        "first stage": ([term for stage in stages for term in stage], rest.first_stages),
    }
    tables = {
        model: effects_table(terms, effects, 0.05, analysis.df).set_index("term")
        for model, (terms, effects) in models.items()
        if effects is not None and terms
    }
    return pd.concat(tables, names=["model"])


def _contrasts(variable: Variable) -> list[tuple[str, str]]:
    if variable.kind == "continuous":
        return [(variable.name, "dY/dX")]
    first, *others = map(level_label, variable.levels)
    return [
        (n, f"{level} - {first}") for n, level in zip(variable.effect_names, others, strict=True)
    ]
