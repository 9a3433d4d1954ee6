"""Run the estimator that a recipe names: for a model's `fit`, and again for a loaded fit."""

from __future__ import annotations

from dataclasses import replace

from npivo.blocks import single_threaded_blas
from npivo.data.dataset import Dataset
from npivo.data.memory import MemoryRows
from npivo.data.rows import Rows
from npivo.default import portable as default_portable
from npivo.default.steps import fit_default
from npivo.diagnostics.identification import identification_notes
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis, Recipe
from npivo.kernels import Kernel
from npivo.published import portable as published_portable
from npivo.published.fit import fit_published
from npivo.published.samples import Sample
from npivo.published.settings import Rank

PUBLISHED = "Kernel2SLS"


def estimate(recipe: Recipe, dataset: Dataset, rows: Rows) -> Analysis:
    """The settings are keywords below, whose defaults serve the files that lack them."""
    run = _published if recipe.model == PUBLISHED else _default
    return run(recipe, dataset, rows, **recipe.settings)


def in_memory(rows: Rows) -> MemoryRows:
    if not isinstance(rows, MemoryRows):
        raise NpivoError(
            "Kernel2SLS needs its data in memory, to split the rows. Call .compute() on the Dask "
            "frame, or use KernelIV, which works on it as it is."
        )
    return rows


def _default(
    recipe: Recipe,
    dataset: Dataset,
    rows: Rows,
    *,
    pilot: bool,
    rank: int | None = None,
    seed: int = 0,
) -> Analysis:
    schema = dataset.schema
    notes = identification_notes(schema, rows)
    fit = fit_default(schema, rows, rank=rank, trust=pilot, seed=seed)
    fit = replace(fit, notes=fit.notes + notes)
    with single_threaded_blas():
        curve = default_portable.stored_curve(schema, fit.curve)
    return Analysis(dataset, rows, fit, curve, recipe)


def _published(
    recipe: Recipe,
    dataset: Dataset,
    rows: Rows,
    *,
    xi: float | None,
    lam: float | None,
    rescale: bool,
    rank: Rank,
    seed: int,
    **kernels: Kernel,
) -> Analysis:
    schema, outcomes = dataset.schema, recipe.outcomes
    fit = fit_published(
        schema,
        _sample(in_memory(rows)),
        _sample(outcomes) if outcomes else None,
        kernels=kernels,
        xi=xi,
        lam=lam,
        rescale=rescale,
        rank=rank,
        seed=seed,
    )
    fit = replace(fit, notes=fit.notes + identification_notes(schema, rows))
    curve = published_portable.stored_curve(schema, fit.curve)
    # With its choices among the settings, a refit repeats this fit whatever tuning has become.
    chosen = replace(recipe, settings=recipe.settings | fit.keywords(schema))
    return Analysis(dataset, rows, fit, curve, chosen, outcomes.count if outcomes else None)


def _sample(rows: MemoryRows) -> Sample:
    return Sample(rows.block, rows.dependence, rows.progress)
