"""A fit with its rows, and the costly things that follow from them, each computed once."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np

from npivo import diagnostics
from npivo.arrays import Floats
from npivo.blocks import map_threads
from npivo.caller import warn
from npivo.constants import PROBED_ROWS, SAMPLE_ROWS
from npivo.curve.stored import StoredCurve
from npivo.data.dataset import Dataset
from npivo.default.steps import fit_default
from npivo.default.tuned_fit import TunedFit
from npivo.diagnostics.identification import Identification, why_no_weighted_response
from npivo.diagnostics.records import Diagnostics, Effects, HypothesisTest
from npivo.errors import NpivoError, WeakInstrumentWarning
from npivo.fit import Fit, Grouping
from npivo.inference import groups
from npivo.inference.estimands import Estimand, Estimate, averages_of
from npivo.inference.pointwise import evaluate
from npivo.inference.terms import Setting, Term, all_effect_terms, intervene
from npivo.inference.weak_instruments import is_weak
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Variable
from npivo.spelling import Spelling

Value = TypeVar("Value")

_TWO_SAMPLES = "the outcome and the treatment come from two samples, so no row has a residual"
_WEIGHTED = "instrument-weighted average causal response"
_INFLUENCE_ROWS = 512


@dataclass(frozen=True)
class Recipe:
    """What it takes, beside the dataset, to make a fit again."""

    model: str
    settings: dict[str, Any]  # plain data and kernels
    outcomes: Rows | None = None  # stage II's own sample


class Analysis:
    """Everything here is in encoded units. `known` holds what has been computed.

    `curve` is `fit.curve` as it is saved. It gives every value at a row, so that a loaded fit
    repeats them: to the bit, unless its table of levels is rebuilt.
    """

    def __init__(
        self,
        dataset: Dataset,
        rows: Rows,
        fit: Fit,
        curve: StoredCurve,
        recipe: Recipe,
        identification: Identification,
    ) -> None:
        self.fit, self.identification = fit, identification
        self._hold(dataset, rows, curve, recipe, recipe.outcomes.count if recipe.outcomes else None)

    def _hold(
        self,
        dataset: Dataset,
        rows: Rows,
        curve: StoredCurve,
        recipe: Recipe,
        outcome_rows: int | None,
    ) -> None:
        self.dataset, self.rows, self.curve, self.recipe = dataset, rows, curve, recipe
        self.outcome_rows = outcome_rows
        self.known: dict[str, Any] = {}
        self.schema = dataset.schema
        self.terms = all_effect_terms(self.schema)
        self.df = rows.dependence.df
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"known": dict(self.known), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def live(self) -> Analysis:
        """The one to ask whatever needs `fit` or all the rows: this, or a loaded fit's refit."""
        return self

    def once(self, key: str, compute: Callable[[], Value]) -> Value:
        if key not in self.known:
            with self._lock:
                if key not in self.known:
                    self.known[key] = compute()
        return cast(Value, self.known[key])

    @property
    def two_sample(self) -> bool:
        return self.outcome_rows is not None

    @property
    def nobs(self) -> int:
        return self.rows.count if self.outcome_rows is None else self.outcome_rows

    @property
    def covariates(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.schema.o if each not in self.schema.treatments)

    def split(self, by: Any, moved: Dataset | None = None) -> groups.Split:
        """`moved` is the dataset with some policies' doses."""
        if by is None:
            return groups.Split(moved.rows() if moved else self.rows, Grouping(), None)
        return groups.split(moved or self.dataset, by)

    def require_one_sample(self, wanted: str | Spelling) -> None:
        if self.two_sample:
            raise NpivoError(wanted, f" is not available: {_TWO_SAMPLES}.")

    @property
    def covariance(self) -> Floats:
        """Of the coefficients of `fit.curve`."""
        return self.once("covariance", lambda: self.fit.covariance(self.rows))

    @property
    def curve_with_covariance(self) -> tuple[StoredCurve, Floats]:
        """A curve with the values of `curve`, and the covariance of its coefficients."""
        return self.curve, self.covariance

    @property
    def sample(self) -> Block:
        return self.once("sample", lambda: self.rows.sample(SAMPLE_ROWS))

    def thinned(self, size: int) -> Block:
        """At most `size` rows, spread evenly through the sample."""
        return self.sample.take(slice(None, None, math.ceil(len(self.sample) / size)))

    @property
    def tuned(self) -> TunedFit:
        """The default estimator's fit to these rows, on which the diagnostics rest."""
        if isinstance(self.fit, TunedFit):
            return self.fit
        return self.once("tuned", lambda: fit_default(self.schema, self.rows))

    @property
    def diagnostics(self) -> Diagnostics:
        """Their warnings are raised when they are first computed."""
        return self.once("diagnostics", self._diagnose)

    def _diagnose(self) -> Diagnostics:
        if self.two_sample:
            names = "Linearity", "Exogeneity", "Over-identification", "Heterogeneity"
            a, b, c, d = (HypothesisTest(name, "not tested", reason=_TWO_SAMPLES) for name in names)
            return Diagnostics((), a, b, c, d, None, None, ())
        found = diagnostics.diagnose(self.rows, self.tuned.system, self.identification.values)
        found = replace(found, weak_instruments=self.fit.weak_instruments or found.weak_instruments)
        raised = (*self.fit.notes, *self.dataset.notes)
        warn((note for note in found.weak_instruments if note not in raised), WeakInstrumentWarning)
        return found

    @property
    def notes(self) -> tuple[str, ...]:
        found = self.diagnostics
        notes = (*found.weak_instruments, *self.fit.notes, *self.dataset.notes)
        return tuple(dict.fromkeys(notes))

    @property
    def effects(self) -> Effects:
        """One for each of `terms`: these are `params`."""
        effects = self._weighted_effects if self.weighted else self._average_effects
        if isinstance(self.fit, TunedFit) and is_weak(effects).any():
            _ = self.diagnostics  # whoever reads such an effect must get their warning
        return effects

    @property
    def other_effects(self) -> Effects | None:
        """Those of the other estimand, where it exists and differs in meaning."""
        schema = self.schema
        one_effect = not schema.o and all(each.kind != "continuous" for each in schema.x)
        if one_effect or why_no_weighted_response(schema):
            return None
        if not self.weighted:
            return self._weighted_effects
        return None if self.why_no_average else self._average_effects

    @property
    def _average_effects(self) -> Effects:
        return self.once("average", lambda: self.estimate(Estimand(self.terms, self.rows)).effects)

    @property
    def _weighted_effects(self) -> Effects:
        estimand = Estimand(self.terms, self.rows, route="weighted")
        return self.once("weighted", lambda: self.estimate(estimand).effects)

    @property
    def why_no_average(self) -> str:
        return "" if self.schema.proximal else self.identification.why_no_average_slope

    @property
    def asked_for_weighted(self) -> bool:
        return self.recipe.settings.get("estimand") == "weighted"

    @property
    def weighted(self) -> bool:
        """Whether `effects` are instrument-weighted responses."""
        return self.estimand.startswith(_WEIGHTED)

    @property
    def estimand(self) -> str:
        if self.asked_for_weighted:
            return _WEIGHTED
        chooses = self.recipe.settings.get("estimand") != "average"
        if chooses and self.why_no_average and not why_no_weighted_response(self.schema):
            return f"{_WEIGHTED}, because {self.why_no_average}"
        parts = [
            f"the slope in {term.name}"
            if term.slope_in
            else f"the contrast {term.contrast} in {term.name}"
            for term in self.terms
        ]
        if len(parts) > min(2, len(self.schema.treatments)):
            kinds = {
                "the slope" if term.slope_in else "each level's contrast with the first"
                for term in self.terms
            }
            parts = [f"{' or '.join(sorted(kinds, reverse=True))}"]
        source = ", through the bridge function" if self.schema.proximal else ""
        return f"{' and '.join(parts)}{source}, averaged over the rows and debiased"

    @property
    def lengthscales(self) -> dict[str, float]:
        """Each input's shortest lengthscale over the parts of f; infinite where f ignores it."""
        shortest = {variable.name: math.inf for variable in (*self.schema.x, *self.schema.o)}
        for each in self.fit.lengthscales:
            if each.variable in shortest:
                shortest[each.variable] = min(shortest[each.variable], each.value)
        return shortest

    def estimate(self, estimand: Estimand) -> Estimate:
        averages = averages_of(estimand, self.fit, lambda: self.covariance)
        # A policy may take only a few rows far beyond the data.
        moved = any(term.follows_a_policy for term in estimand.terms)
        sample = estimand.rows.sample(SAMPLE_ROWS) if moved else None
        return Estimate(averages, self.shared_variance(estimand.terms, sample))

    def shared_variance(self, terms: Sequence[Term], sample: Block | None = None) -> Floats:
        """Each term's `Term.shared_variance`, by default on a few of the rows."""
        if not any(term.sets_a_number for term in terms):
            return np.zeros(len(terms))
        on_treatments = all(each.variable.role == "x" for term in terms for each in term.settings)
        curve = self.curve.without_scatter() if on_treatments else self.curve
        given = curve, sample or self.thinned(PROBED_ROWS), self.lengthscales
        return np.array(map_threads(lambda term: term.shared_variance(*given), terms))

    @property
    def influence(self) -> dict[str, float]:
        """The spread in f that each covariate causes: the root of Sobol's total-effect variance."""
        return self.once("influence", self._measure_influence)

    def _measure_influence(self) -> dict[str, float]:
        block, f = self.thinned(_INFLUENCE_ROWS), Term("f", 1.0)
        partners = block.take(np.random.default_rng(0).permutation(len(block)))
        fitted = evaluate(self.curve, f, block)
        influence = {}
        for variable in self.covariates:
            swapped = intervene(block, (Setting(variable, partners.o[:, variable.columns]),))
            change = evaluate(self.curve, f, swapped) - fitted
            variance = np.average(change**2 / 2, weights=block.weights * partners.weights)
            influence[variable.name] = math.sqrt(variance)
        return influence
