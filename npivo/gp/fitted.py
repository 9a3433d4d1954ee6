"""A fitted function of a table of points."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.gp.level_slopes import LevelSlopes
from npivo.gp.surface import Surface
from npivo.gp.terms import KernelTerm


@dataclass(frozen=True)
class Fitted:
    """A sum of kernel terms, each with its coefficients, and of surfaces."""

    terms: tuple[KernelTerm, ...] = ()
    coefficients: tuple[Floats, ...] = ()
    surfaces: tuple[Surface | LevelSlopes, ...] = ()
    missed: float = 0.0  # what learning it left, in degrees of freedom, where that is known

    def __bool__(self) -> bool:
        return bool(self.terms or self.surfaces)

    def __add__(self, other: Fitted) -> Fitted:
        return Fitted(
            self.terms + other.terms,
            self.coefficients + other.coefficients,
            self.surfaces + other.surfaces,
            self.missed + other.missed,
        )

    def times(self, factor: float) -> Fitted:
        surfaces = (replace(s, coefficients=s.coefficients * factor) for s in self.surfaces)
        coefficients = tuple(each * factor for each in self.coefficients)
        return replace(self, coefficients=coefficients, surfaces=tuple(surfaces))

    def __call__(self, points: Floats) -> Floats:
        total = np.zeros(len(points))
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total += np.einsum("ij,j->i", term(points), coefficients)
        for surface in self.surfaces:
            total += surface(points)
        return total


NOTHING = Fitted()
