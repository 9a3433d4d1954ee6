"""What inference and reports need of a fitted model, in the units of encoded rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.schema import Variable


class Curve(Protocol):
    """A fitted f: features(block) @ coefficients + offset(block). It reads neither y nor z."""

    @property
    def coefficients(self) -> Floats: ...

    def features(self, block: Block) -> Floats:
        """(rows, p)."""

    def slope_features(self, block: Block, variable: Variable) -> Floats:
        """The derivative of `features` in a continuous variable's encoded column."""

    def offset(self, block: Block) -> Floats:
        """The part of f that has no coefficient: (rows,)."""

    def offset_variance(self, block: Block) -> Floats:
        """Variance of f that the coefficients' covariance leaves out, as independent by row."""


@dataclass(frozen=True)
class Grouping:
    """A split of the rows: `codes(block)` numbers each row's group."""

    count: int = 1
    codes: Callable[[Block], Integers] | None = None
    # Whether E[e | Z, O, group] = 0, which no group that the treatment or outcome sets can claim.
    own_moments: bool = False

    def indicators(self, block: Block) -> Floats:
        if self.codes is None:
            return np.ones((len(block), 1))
        return (self.codes(block)[:, None] == np.arange(self.count)).astype(np.float64)


class Correction(Protocol):
    """What turns the plug-in estimates of k averages into debiased ones.

    An estimate is the weighted mean over rows of its plug-in value plus its score. Another k scores
    say how the first would change, were each average lower by 1: weak instruments make that large.
    """

    def scores(self, block: Block) -> Floats:
        """(rows, 2k): the Riesz representer times the residual, then times that change in it."""

    def influence(self, block: Block) -> Floats:
        """(rows, k): the representer, times the noise's standard deviation."""

    @property
    def covariance(self) -> Floats:
        """(2k, 2k): what the rows' scores miss, such as bias or another sample's noise."""

    @property
    def freedom(self) -> float:
        """The parameters that were fitted to get the residuals."""

    @property
    def exposure(self) -> Floats:
        """(k, instruments): what each estimate would gain, were an instrument added to y."""


@dataclass(frozen=True)
class DirectEffects:
    """What a fit would make of each instrument's effect column, were it added to y.

    The last two are mean products of the residual and of a part of each instrument.
    """

    coefficients: Floats  # (p, instruments): what those of `Fit.averaged_curve` would gain
    means: Floats
    unfitted: Floats  # with the part that this curve would leave
    spare: Floats  # with the part that no treatment's linear first stage holds


@dataclass(frozen=True)
class Lengthscale:
    """How fast one part of the model may vary along one variable, in encoded units."""

    part: str
    variable: str
    value: float


class Fit(Protocol):
    """A fitted model: it must pickle, and is never saved."""

    @property
    def curve(self) -> Curve: ...

    @property
    def averaged_curve(self) -> Curve:
        """The curve whose averages `correction` debiases."""

    @property
    def lengthscales(self) -> tuple[Lengthscale, ...]: ...

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings from fitting, to raise and to repeat in the summary."""

    @property
    def weak_instruments(self) -> tuple[str, ...]:
        """Those of the notes that take the place of the first-stage table's warning."""

    def covariance(self, rows: Rows) -> Floats:
        """(p, p): the coefficients' error, counting both stages' noise and the penalty's bias."""

    def correction(self, rows: Rows, gradients: Floats, grouping: Grouping) -> Correction:
        """Debias the averages whose plug-in estimates are gradients (groups, terms, p) times the
        coefficients."""

    def direct_effects(self) -> DirectEffects: ...

    def weighted_response(self, rows: Rows, grouping: Grouping) -> Correction:
        """Each group's instrument-weighted responses, as a correction to zero."""
