"""What inference and reports need of a fitted model, in the units of encoded rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from npivo.arrays import Floats
from npivo.data.rows import Block, Rows
from npivo.data.schema import Variable

WEAK_F = 10.0  # Staiger and Stock's (1997) rule of thumb for the first stage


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


class Correction(Protocol):
    """What turns the plug-in estimates of k averages into debiased ones.

    The estimate is the weighted mean over rows of (plug-in value + `scores`). Its covariance is
    that of this mean, plus `covariance`.
    """

    def scores(self, block: Block) -> Floats:
        """(rows, k): the Riesz representer times the residual."""

    @property
    def mean(self) -> Floats | None:
        """(k,): the scores' weighted mean, if it is known without a pass over the rows."""

    @property
    def covariance(self) -> Floats:
        """(k, k): what the rows' scores miss, such as remaining bias or another sample's noise."""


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
    def lengthscales(self) -> tuple[Lengthscale, ...]: ...

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings from fitting, to raise and to repeat in the summary."""

    @property
    def degrees_of_freedom(self) -> float:
        """The effective number of parameters, for the small-sample factor of averages' scores."""

    def covariance(self, rows: Rows) -> Floats:
        """(p, p): the coefficients' error, counting both stages' noise and the penalty's bias."""

    def correction(self, gradients: Floats) -> Correction:
        """Debias the k averages whose plug-in estimates are gradients @ coefficients."""
