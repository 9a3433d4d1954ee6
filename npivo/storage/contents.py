"""From an `Analysis` to the contents of a file, and back."""

from __future__ import annotations

from dataclasses import replace

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.curve.stored import StoredCurve
from npivo.data.build import Encoded
from npivo.data.dataset import NO_ROWS, SAVED_SAMPLE_ROWS, Dataset
from npivo.data.index import PlainIndex
from npivo.inference import doses
from npivo.inference.analysis import Analysis, Recipe
from npivo.inference.saved import Refit, SavedAnalysis, Tables
from npivo.rows.fold import Rows
from npivo.rows.partitions import Lazy, Local
from npivo.storage.levels import without_level_table
from npivo.storage.schema import SavedFit, SavedRows

_EXACT_LANDMARKS = (
    'With rank="exact" every row is a landmark, so even with rows=False the file holds all the '
    "treatments of stage I and all the covariates of stage II."
)


def contents_of(analysis: Analysis, rows: bool) -> SavedFit:
    """Computes what the summary and the intervals need, so that later releases show the same."""
    dataset, recipe = analysis.dataset, analysis.recipe
    if not rows and recipe.settings.get("rank") == "exact":
        warn(_EXACT_LANDMARKS)
    curve, covariance, within_levels = _curve_to_save(analysis, rows)
    tables = Tables(
        covariance,
        analysis.lengthscales,
        analysis.effects,
        analysis.estimand,
        analysis.diagnostics,
        analysis.influence,
        analysis.other_effects,
        within_levels,
    )
    responses = _dose_responses(analysis, rows)
    answered = {table.treatment for table in responses}
    grids = {
        each.name: doses.default_grid(analysis, each)
        for each in analysis.schema.treatments
        if each.name in answered and each.kind == "continuous"
    }
    return SavedFit(
        recipe.model,
        recipe.settings,
        dataset.encoder,
        dataset.count,
        analysis.outcome_rows,
        dataset.dropped,
        dataset.dependence,
        analysis.notes,
        curve,
        tables,
        grids,
        responses,
        _saved_rows(dataset, recipe.outcomes) if rows and dataset.has_rows else None,
        analysis.advice if isinstance(analysis, SavedAnalysis) else "",
        dataset.singletons,
    )


def analysis_of(saved: SavedFit, refit: Refit, trust: bool) -> SavedAnalysis:
    rows = saved.rows or SavedRows(NO_ROWS, None, None, None)
    dataset = Dataset(
        saved.encoder,
        Local(Encoded(rows.block, rows.index)),
        (saved.count,),
        saved.dropped,
        saved.notes,
        saved.dependence,
        sampled=rows.index is None,
        singletons=saved.singletons,
    )
    outcomes = None
    if rows.outcomes is not None and rows.outcome_dependence is not None:
        outcomes = Rows.of(rows.outcomes, rows.outcome_dependence)
    analysis = SavedAnalysis(
        dataset.trusted() if trust else dataset,
        saved.curve,
        Recipe(saved.model, saved.settings, outcomes),
        saved.outcome_count,
        saved.tables,
        refit,
        saved.advice,
    )
    doses.remember(analysis, saved.grids, saved.dose_responses)
    return analysis


def _curve_to_save(analysis: Analysis, rows: bool) -> tuple[StoredCurve, Floats | None, int]:
    """With the `Tables` fields `covariance` and `within_levels`."""
    if rows and isinstance(analysis, SavedAnalysis) and analysis.tables.within_levels:
        return analysis.curve, analysis.tables.covariance, analysis.tables.within_levels
    dataset, (curve, covariance) = analysis.dataset, analysis.curve_with_covariance
    count = 0
    if rows and dataset.has_rows and not dataset.sampled and analysis.rows.in_memory:
        curve, count = without_level_table(curve, analysis.schema, analysis.rows)
    return curve, covariance, count


def _dose_responses(analysis: Analysis, rows: bool) -> tuple[doses.DoseTable, ...]:
    """Those already computed, and those that the file will lack the rows to compute."""
    dataset, tables = analysis.dataset, []
    loses_rows = not dataset.sampled and (not rows or isinstance(dataset.partitions, Lazy))
    for variable in analysis.schema.treatments:
        for slope in (False, True) if variable.kind == "continuous" else (False,):
            # A slope would cost Dask another pass, and its saved sample can stand in.
            wanted = loses_rows and not (slope and rows)
            if wanted or doses.has_default_table(analysis, variable, slope):
                tables.append(doses.default_table(analysis, variable, slope))
    return tuple(tables)


def _saved_rows(dataset: Dataset, outcomes: Rows | None) -> SavedRows:
    partitions = dataset.detach().partitions
    assert isinstance(partitions, Local)
    index = partitions.item.index
    rows = SavedRows(
        partitions.item.block, index if isinstance(index, PlainIndex) else None, None, None
    )
    if outcomes is None:
        return rows
    block = outcomes.block if outcomes.in_memory else outcomes.sample(SAVED_SAMPLE_ROWS)
    return replace(rows, outcomes=block, outcome_dependence=outcomes.dependence)
