"""Run the estimator that a recipe names: for a model's `fit`, and again for a loaded fit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from npivo.data.dataset import Dataset
from npivo.default.steps import fit_default
from npivo.diagnostics.identification import (
    identification_notes,
    identify,
    why_no_weighted_response,
)
from npivo.errors import NpivoError
from npivo.fit import Fit
from npivo.inference.analysis import Analysis, Recipe
from npivo.inference.few_clusters import by_instruments
from npivo.kernels import Kernel
from npivo.published.fit import fit_published
from npivo.published.settings import Rank
from npivo.rows.fold import Rows
from npivo.schema import Schema

PUBLISHED = "Kernel2SLS"


def estimate(recipe: Recipe, dataset: Dataset, rows: Rows, like: Fit | None = None) -> Analysis:
    """The settings are keywords below, whose defaults serve the files that lack them.

    `like` is a fit of the same model to the same columns.
    """
    run = _published if recipe.model == PUBLISHED else _default
    settings = {name: value for name, value in recipe.settings.items() if name != "estimand"}
    estimand = recipe.settings.get("estimand")
    if estimand == "weighted" and (why := why_no_weighted_response(dataset.schema)):
        raise NpivoError(f'estimand="weighted" does not exist here: {why}. Use "average".')
    identification = identify(dataset.schema, rows)
    notes = identification_notes(dataset.schema, rows, identification)
    if (
        estimand == "average"
        and not dataset.schema.proximal
        and (why := identification.why_no_average_slope)
    ):
        notes += (
            f"The average slope leans on the kernel's smoothness, because {why}. "
            'estimand="weighted" does not.',
        )
    # A saved fit's dependence has what its instruments showed, which must not steer a refit.
    even = rows.under(replace(rows.dependence, lopsided=None, shrinking=1.0))
    fit, chosen = run(dataset.schema, even, recipe.outcomes, like, **settings)
    # With its choices among the settings, a refit repeats this fit whatever tuning has become.
    recipe = replace(recipe, settings=recipe.settings | chosen)
    if rows.dependence.clusters and not dataset.schema.proximal:
        dependence, few = by_instruments(dataset.schema, fit, rows)
        dataset, rows = replace(dataset, dependence=dependence), rows.under(dependence)
        notes += few
    fit = replace(fit, notes=fit.notes + notes)
    return Analysis(dataset, rows, fit, fit.curve, recipe, identification)


def _default(
    schema: Schema,
    rows: Rows,
    _: Rows | None,
    like: Any,
    *,
    pilot: bool,
    rank: int | None = None,
    seed: int = 0,
) -> tuple[Any, dict[str, Any]]:
    return fit_default(schema, rows, rank=rank, control_function=pilot, seed=seed, like=like), {}


def _published(
    schema: Schema,
    rows: Rows,
    outcomes: Rows | None,
    like: Any,
    *,
    xi: float | None,
    lam: float | None,
    rescale: bool,
    rank: Rank,
    seed: int,
    **kernels: Kernel,
) -> tuple[Any, dict[str, Any]]:
    fit = fit_published(
        schema,
        rows,
        outcomes,
        kernels=kernels,
        xi=xi,
        lam=lam,
        rescale=rescale,
        rank=rank,
        seed=seed,
        like=like,
    )
    return fit, fit.keywords(schema)
