"""What each encoded column means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from npivo.arrays import Integers

Kind = Literal["continuous", "binary", "categorical"]
Role = Literal["y", "x", "z", "o", "linear", "absorbed"]


@dataclass(frozen=True)
class Variable:
    """One of the user's variables, and its place in the `role` field of a `Block`.

    A continuous variable is one column, (value - center) / scale, with weighted mean 0 and variance
    1; so is the outcome, whatever its values. A binary one is one 0/1 column that marks
    `levels[1]`. A categorical one has a 0/1 column for every level, or one column of codes where
    it is absorbed, or is an instrument with very many levels. A `sloped` one gives each level a
    slope in (number - center) / scale.
    """

    name: str
    role: Role
    kind: Kind
    start: int
    width: int
    center: float = 0.0
    scale: float = 1.0
    levels: tuple[str | float | bool, ...] = ()
    low: float = 0.0  # the smallest and the largest encoded value
    high: float = 1.0
    distinct: int = 2  # the number of values, counted up to a cap of at least 100
    term: str = ""  # the term that gave it, which may give several variables
    support: tuple[float, ...] = ()  # a continuous variable's values, where they are below the cap
    dated: bool = False  # its values are days since 1970
    sloped: bool = False
    # For a leave-out mean: the squared weights of rows in each other's, summed, over its variance.
    pairs: float = 0.0
    cluster_pairs: float = 0.0  # the same of whole clusters, times their squared correlation
    lone: tuple[str | float | bool, ...] = ()  # levels whose rows were all dropped as singletons

    @property
    def coded(self) -> bool:
        return self.kind == "categorical" and self.width == 1

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def two_values(self) -> tuple[float, float] | None:
        """Of an outcome that has no others, and whose mean is therefore a risk."""
        if self.levels:
            return 0.0, 1.0
        return (self.support[0], self.support[1]) if len(self.support) == 2 else None

    @property
    def effect_names(self) -> list[str]:
        """Its name or, if it is categorical, one for each level but the first."""
        if self.kind != "categorical":
            return [self.name]
        return [f"{self.name}[T.{level_label(level)}]" for level in self.levels[1:]]


@dataclass(frozen=True)
class Schema:
    """The variables of a model, by role.

    `treatments` are those whose effects are reported: `x` in an IV model. A proximal model has its
    outcome proxies in `x`, its treatment proxies in `z` and its treatments first in `o`.
    """

    y: Variable
    x: tuple[Variable, ...]
    z: tuple[Variable, ...]
    o: tuple[Variable, ...]
    linear: tuple[Variable, ...]
    absorbed: tuple[Variable, ...]
    treatments: tuple[Variable, ...]

    @property
    def proximal(self) -> bool:
        return self.treatments[0].role == "o"

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.y, *self.x, *self.z, *self.o, *self.linear, *self.absorbed)

    def width(self, role: Role) -> int:
        return sum(variable.width for variable in self.variables if variable.role == role)


def effect_columns(variable: Variable) -> Integers:
    """A variable's columns in its role, less a categorical one's baseline."""
    return np.arange(variable.start + (variable.kind == "categorical"), variable.columns.stop)


def loading_name(factor: str) -> str:
    """Of the column of numbers in which a sloped factor's levels have their slopes."""
    return f"the numbers of {factor}"


def level_label(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)
