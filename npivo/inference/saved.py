"""The analysis of a loaded fit: what was saved, and a refit for whatever was not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.constants import SAMPLE_ROWS
from npivo.curve.stored import StoredCurve
from npivo.data.dataset import Dataset
from npivo.diagnostics.records import Diagnostics, Effects
from npivo.fit import Fit
from npivo.inference.analysis import Analysis, Recipe
from npivo.inference.levels import within_levels
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.sampling import draw_sample

Refit = Callable[[Recipe, Dataset, Rows], Analysis]


@dataclass(frozen=True)
class Tables:
    """The final values of the `Analysis` properties of these names. Version 1 may lack some."""

    covariance: Floats | None  # of the saved curve's coefficients
    lengthscales: dict[str, float]
    effects: Effects | None
    estimand: str | None
    diagnostics: Diagnostics | None
    influence: dict[str, float] | None
    other_effects: Effects | None = None
    within_levels: int = 0  # leading columns from which `covariance` takes the levels' effects out


class SavedAnalysis(Analysis):
    """Its dataset's notes are all the saved ones, so that the refit raises none of them again."""

    def __init__(
        self,
        dataset: Dataset,
        curve: StoredCurve,
        recipe: Recipe,
        outcome_rows: int | None,
        tables: Tables,
        refit: Refit,
        advice: str,
    ) -> None:
        self._hold(dataset, dataset.rows(), curve, recipe, outcome_rows)
        self.tables, self.refit, self.advice = tables, refit, advice

    @property
    def live(self) -> Analysis:
        held, caveats = self.once("held rows", self.dataset.held_rows)
        warn(caveats)
        return self.once("refit", lambda: self.refit(self.recipe, held, held.rows()))

    @cached_property
    def fit(self) -> Fit:  # type: ignore[override]
        return self.live.fit

    @property
    def covariance(self) -> Floats:
        return self.live.covariance

    @property
    def curve_with_covariance(self) -> tuple[StoredCurve, Floats]:
        covariance, curve = self.tables.covariance, self.curve
        if covariance is None:
            return self.once("judged", lambda: curve.judged_by(*self.live.curve_with_covariance))
        if count := self.tables.within_levels:
            curve = self.once(
                "within", partial(within_levels, curve, count, self.schema, self.rows)
            )
        return curve, covariance

    @property
    def sample(self) -> Block:
        if not self.advice or not self.dataset.has_rows:
            return super().sample
        # A version 1 file lacks the default doses and a part of their errors, which came from here.
        held = self.dataset.rows()
        return self.once(
            "sample",
            lambda: draw_sample(held.blocks, len(held.block), SAMPLE_ROWS, 0, by_position=True),
        )

    @property
    def lengthscales(self) -> dict[str, float]:
        return self.tables.lengthscales

    @property
    def effects(self) -> Effects:
        return self.tables.effects or self.live.effects

    @property
    def other_effects(self) -> Effects | None:
        return self.tables.other_effects if self.tables.effects else self.live.other_effects

    @property
    def estimand(self) -> str:
        return self.tables.estimand or self.live.estimand

    @property
    def diagnostics(self) -> Diagnostics:
        return self.tables.diagnostics or self.live.diagnostics

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dataset.notes if self.tables.diagnostics else self.live.notes

    @property
    def influence(self) -> dict[str, float]:
        return self.live.influence if self.tables.influence is None else self.tables.influence
