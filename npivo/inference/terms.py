"""The linear functionals of f at one row: its level, its slope, or a contrast."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import LONGEST_LENGTHSCALE
from npivo.fit import Curve
from npivo.rows.block import Block
from npivo.schema import Schema, Variable, level_label

# From some rows' gradients and values, to those of a term that also weighs each row.
Weighting = Callable[[Curve, Block, Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Setting:
    """A variable set to `encoded` in every row or, if `relative`, moved by it."""

    variable: Variable
    encoded: Floats
    relative: bool = False
    by_row: int | None = None  # where its own further move starts, among a row's `Block.moves`


def intervene(block: Block, settings: tuple[Setting, ...]) -> Block:
    for setting in settings:
        role, columns = setting.variable.role, setting.variable.columns
        values = getattr(block, role).copy()
        values[:, columns] = setting.encoded + (values[:, columns] if setting.relative else 0.0)
        if setting.by_row is not None and block.moves is not None:
            values[:, columns] += block.moves[:, setting.by_row :][:, : setting.variable.width]
        block = replace(block, **{role: values})
    return block


@dataclass(frozen=True)
class Term:
    """f under `settings`, less f under `baseline` if there is one; or its slope in `slope_in`.

    Its methods work in encoded units; `center + scale * value` is in the user's.
    """

    name: str
    scale: float
    center: float = 0.0
    settings: tuple[Setting, ...] = ()
    baseline: tuple[Setting, ...] | None = None
    slope_in: Variable | None = None
    contrast: str = ""
    step: float = 0.0  # if there is one, the slope is a central difference, and counts f's jumps
    weighting: Weighting | None = None
    spelt_out: bool = False  # the user named both ends, so no weighted response may stand for it

    @property
    def overwritten(self) -> tuple[Variable, ...]:
        """The variables whose values in a row have no bearing on the term."""
        ends = (self.settings, self.settings if self.baseline is None else self.baseline)
        high, low = ([each.variable for each in end if not each.relative] for end in ends)
        return tuple(each for each in high if each in low)

    @property
    def sets_a_number(self) -> bool:
        return any(setting.variable.kind == "continuous" for setting in self.settings)

    @property
    def follows_a_policy(self) -> bool:
        return any(each.by_row is not None for each in (*self.settings, *(self.baseline or ())))

    @property
    def at_set_doses(self) -> bool:
        """Whether every row has the same value of a continuous variable, at each end."""
        return any(each.kind == "continuous" for each in self.overwritten)

    def concerns(self, variables: tuple[Variable, ...]) -> bool:
        return self.slope_in in variables or any(s.variable in variables for s in self.settings)

    def linearise(self, curve: Curve, block: Block) -> tuple[Floats, Floats]:
        """The rows' gradients in the coefficients (rows, p), and their values (rows,)."""
        moved = intervene(block, self.settings)
        offset: Floats | float
        if self.slope_in is not None and self.step:
            high, low = (
                curve.features(intervene(moved, (Setting(self.slope_in, step, relative=True),)))
                for step in np.array([[self.step], [-self.step]])
            )
            features, offset = (high - low) / (2 * self.step), 0.0
        elif self.slope_in is not None:
            features, offset = curve.slope_features(moved, self.slope_in), 0.0
        elif self.baseline is None:
            features, offset = curve.features(moved), curve.offset(moved)
        else:
            base = intervene(block, self.baseline)
            features = curve.features(moved) - curve.features(base)
            offset = curve.offset(moved) - curve.offset(base)
        # BLAS would round a row's product differently according to its place in the block.
        values = np.einsum("ij,j->i", np.ascontiguousarray(features), curve.coefficients)
        if self.weighting is not None:
            return self.weighting(curve, moved, features, values + offset)
        return features, values + offset

    def offset_variance(self, curve: Curve, block: Block, lengthscales: dict[str, float]) -> Floats:
        """The variance by row that the coefficients' covariance leaves out."""
        if self.baseline is not None:
            high, low, apart = self._ends(curve, block, lengthscales)
            return (high - low) ** 2 + 2 * apart * high * low
        moved = intervene(block, self.settings)
        if self.slope_in is None:
            return curve.offset_variance(moved)
        # A process with kernel exp(-d^2 / l^2) has a slope with 2 / l^2 times its variance.
        return _kernel_variance(curve, moved) * 2.0 / _reach(self.slope_in, lengthscales) ** 2

    def shared_variance(self, curve: Curve, block: Block, lengthscales: dict[str, float]) -> float:
        """The part of the offset's variance that averaging over the rows does not remove.

        Where a continuous variable is set beyond the data, the rows share the fit's ignorance of
        what happens there, so what the setting adds is taken as perfectly correlated.
        """
        if not self.sets_a_number:
            return 0.0
        mean = partial(np.average, weights=block.weights)
        if self.baseline is None:
            added = self.offset_variance(curve, block, lengthscales)
            added -= replace(self, settings=()).offset_variance(curve, block, lengthscales)
            return float(mean(np.sqrt(added.clip(0))) ** 2)
        high, low, apart = self._ends(curve, block, lengthscales)
        added = 2 * apart * (high * low - _kernel_variance(curve, block))
        return float(mean(high - low) ** 2 + mean(np.sqrt(added.clip(0))) ** 2)

    def _ends(
        self, curve: Curve, block: Block, lengthscales: dict[str, float]
    ) -> tuple[Floats, Floats, Floats]:
        """The offset's standard deviation at each end of a contrast, and 1 less their correlation.

        The ends are values of one smooth process, so that a short step agrees with the slope.
        """
        ends = self.settings, self.baseline or ()
        moved, base = (intervene(block, end) for end in ends)
        changed = {each.variable.name: each.variable for end in ends for each in end}
        distance = sum(_squared_distance(v, moved, base, lengthscales) for v in changed.values())
        high, low = (np.sqrt(_kernel_variance(curve, each)) for each in (moved, base))
        return high, low, np.asarray(-np.expm1(-distance))


def _reach(variable: Variable, lengthscales: dict[str, float]) -> float:
    return min(lengthscales[variable.name], LONGEST_LENGTHSCALE)


def _squared_distance(
    variable: Variable, a: Block, b: Block, lengthscales: dict[str, float]
) -> Floats:
    """By row, in lengthscales. Different levels of a discrete variable are infinitely far apart."""
    step = (getattr(a, variable.role) - getattr(b, variable.role))[:, variable.columns]
    if variable.kind != "continuous":
        return np.where(step.any(axis=1), np.inf, 0.0)
    return np.asarray(step[:, 0] / _reach(variable, lengthscales)) ** 2


def _kernel_variance(curve: Curve, block: Block) -> Floats:
    """The offset's variance without that of absorbed effects, which differences cancel."""
    variance = curve.offset_variance(block)
    if block.absorbed.shape[1] == 0:
        return variance
    central = replace(block, x=np.zeros_like(block.x), o=np.zeros_like(block.o))
    return np.maximum(variance - curve.offset_variance(central), 0.0)


def level_term(schema: Schema, settings: tuple[Setting, ...] = ()) -> Term:
    return Term(schema.y.name, schema.y.scale, schema.y.center, settings)


def slope_term(schema: Schema, variable: Variable, settings: tuple[Setting, ...] = ()) -> Term:
    scale = schema.y.scale / variable.scale
    return Term(variable.name, scale, settings=settings, slope_in=variable, contrast="dY/dX")


def contrast_term(
    schema: Schema, name: str, low: Setting | None, high: Setting, label: str
) -> Term:
    """f at `high` less f at `low`, or less f at the row's own value where there is no `low`."""
    baseline = () if low is None else (low,)
    return Term(name, schema.y.scale, settings=(high,), baseline=baseline, contrast=label)


def effect_terms(schema: Schema, variable: Variable) -> tuple[Term, ...]:
    """A continuous treatment's slope, or the contrast of each level with the first."""
    if variable.kind == "continuous":
        return (slope_term(schema, variable),)
    binary = variable.kind == "binary"
    codes = np.array([[0.0], [1.0]]) if binary else np.eye(variable.width)
    first = Setting(variable, codes[0])
    labels = [level_label(level) for level in variable.levels]
    return tuple(
        contrast_term(schema, name, first, Setting(variable, code), f"{label} - {labels[0]}")
        for name, label, code in zip(variable.effect_names, labels[1:], codes[1:], strict=True)
    )


def all_effect_terms(schema: Schema) -> tuple[Term, ...]:
    """The terms of `params`, in order."""
    return tuple(term for variable in schema.treatments for term in effect_terms(schema, variable))
