"""The terms of `avg_slopes`: slopes and elasticities, in treatments and in covariates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.constants import COVARIATE_STEP
from npivo.data.naming import Named, by_column, sharing_columns
from npivo.data.options import check_choice, listed
from npivo.errors import NpivoError
from npivo.fit import Curve
from npivo.inference.analysis import Analysis
from npivo.inference.questions import choose_named
from npivo.inference.terms import Term, effect_terms, slope_term
from npivo.rows.block import Block
from npivo.spelling import Spelling

_ADVICE = " For an elasticity of a positive outcome, model its logarithm."
_LABELS = {"dydx": "dY/dX", "eyex": "eY/eX", "dyex": "dY/eX", "eydx": "eY/dX"}


def slope_terms(analysis: Analysis, variables: Any, kind: str) -> list[Term]:
    if isinstance(variables, Mapping):
        raise NpivoError(
            Spelling("avg_slopes()", "average_slopes()"),
            " takes names alone; ",
            Spelling("avg_comparisons()", "average_comparisons()"),
            " takes changes too.",
        )
    check_choice("slope", kind, _LABELS)
    schema = analysis.schema
    choices = *schema.treatments, *analysis.covariates, *schema.linear, *schema.absorbed
    chosen = choose_named(analysis.dataset.encoder, variables, choices, "treatments and covariates")
    if variables is None and kind != "dydx":
        chosen = [each for each in chosen if each.variable.kind == "continuous"] or chosen
    return [term for each in chosen for term in _terms(analysis, each, kind)]


def _terms(analysis: Analysis, named: Named, kind: str) -> Sequence[Term]:
    schema, variable = analysis.schema, named.variable
    if variable not in schema.treatments:
        _check_covariate(analysis, named)
    if variable.kind == "continuous":
        terms: Sequence[Term] = [_slope(analysis, named, kind)]
    elif kind == "dydx":
        terms = effect_terms(schema, variable)
    else:
        raise NpivoError(f"{variable.name!r} is {variable.kind}, so it has no slope={kind!r}.")
    if variable in schema.treatments:
        return terms
    step = COVARIATE_STEP * (variable.role == "o")
    return [replace(term, contrast=f"{term.contrast}, not causal", step=step) for term in terms]


def _check_covariate(analysis: Analysis, named: Named) -> None:
    if analysis.schema.proximal:
        raise NpivoError(
            f"{named.name!r} is a covariate, and its slope in a proximal model's bridge function "
            "says nothing of the outcome. Name a treatment."
        )
    if named.variable.role == "absorbed":
        raise NpivoError(f"{named.name!r} is a fixed effect, which is absorbed and not estimated.")
    if others := sharing_columns(named.encoder, named.variable):
        raise NpivoError(
            f"{named.name!r} cannot change while {listed(others)}, from the same column, stays as "
            "it is. Write that column once, as a covariate: f then has any shape in it."
        )


def _slope(analysis: Analysis, named: Named, kind: str) -> Term:
    schema, variable = analysis.schema, named.variable
    term = replace(slope_term(schema, variable), name=named.name, contrast=_LABELS[kind])
    along = named if kind == "dydx" else by_column(named.encoder, variable)
    factors = [_Factor(along, "ex" in kind)]
    if kind != "dydx":
        outcome = by_column(named.encoder, schema.y)
        factors.append(_Factor(outcome, "ey" in kind, inverted=True))
    constants = [each.constant() for each in factors]
    varying = [each for each, value in zip(factors, constants, strict=True) if value is None]
    for each in (each for each in varying if each.inverted):
        if schema.proximal or (analysis.two_sample and not each.is_fitted):
            cause = (
                "a proximal model gives only the mean" if schema.proximal else "two samples lack"
            )
            raise NpivoError(
                f"slope={kind!r} needs each row's {each.named.name!r} beside its dose, of which "
                f"{cause}. With a log outcome, 'eyex' and 'eydx' do not."
            )
    scale = term.scale * float(np.prod([each for each in constants if each is not None]))
    return replace(term, scale=scale, weighting=_Factors(tuple(varying)) if varying else None)


@dataclass(frozen=True)
class _Factor:
    """The derivative of a term in its column, or in that column's logarithm; or the inverse."""

    named: Named
    relative: bool
    inverted: bool = False  # as for the outcome

    @property
    def is_fitted(self) -> bool:
        """An additive error would make a row's own outcome a poor divisor, so f stands in."""
        return self.inverted and (self.named.through is None or self.named.through.is_linear)

    def __call__(self, encoded: Floats) -> Floats:
        factor = self.named.term_slopes(encoded)
        with np.errstate(all="ignore"):
            if self.relative:
                values = self.named.decode(encoded)
                factor = np.where(values == 0, 0.0, factor * values)
            return 1 / factor if self.inverted else factor

    def constant(self) -> float | None:
        variable = self.named.variable
        if variable.dated and self.relative:
            raise NpivoError(f"{variable.name!r} holds dates, which have no elasticity.")
        values = self(np.linspace(variable.low, variable.high, 3))
        return float(f"{values[1]:.10g}") if np.allclose(values, values[1], 1e-9, 0) else None


@dataclass(frozen=True)
class _Factors:
    """A `Weighting` that turns a slope of the outcome's term into the slope that was asked for."""

    factors: tuple[_Factor, ...]

    def __call__(
        self, curve: Curve, block: Block, features: Floats, values: Floats
    ) -> tuple[Floats, Floats]:
        for each in self.factors:
            variable = each.named.variable
            if each.is_fitted:
                levels = curve.features(block)
                at = np.einsum("ij,j->i", levels, curve.coefficients) + curve.offset(block)
            else:
                at = block.y if each.inverted else getattr(block, variable.role)[:, variable.start]
            factor = each(at)
            signs = each.named.decode(at) if each.inverted and each.relative else 1
            if not np.all(np.isfinite(factor) & (signs > 0)):
                which = "The fitted value of " if each.is_fitted else ""
                raise NpivoError(
                    f"{which}{each.named.name!r} is zero or less at some rows, where this slope "
                    f"has no meaning.{_ADVICE * each.inverted}"
                )
            if each.is_fitted:
                features = features - levels * (values * factor * variable.scale)[:, None]
            features, values = features * factor[:, None], values * factor
        return features, values
