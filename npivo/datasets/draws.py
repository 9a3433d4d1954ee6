"""What a simulation design draws, and the tables that are made of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.options import check_integer, check_seed

Rng = np.random.Generator
TrueCurve = Callable[[Floats], Floats]

TEST_ROWS = 2000
_STEP = 1e-6


@dataclass(frozen=True)
class Draw:
    """`f` maps values of the first treatment to the truth, with each row's other inputs fixed."""

    f: TrueCurve
    noise: Floats
    x: Sequence[Floats] | Floats
    z: Sequence[Floats] | Floats
    o: Sequence[Floats] | Floats = ()

    def observed(self) -> pd.DataFrame:
        return pd.DataFrame({"y": self.f(self.x[0]) + self.noise, **self._columns("xzo")})

    def truth(self) -> pd.DataFrame:
        x = self.x[0]
        if np.isin(x, (0, 1)).all():
            effect = self.f(np.ones_like(x)) - self.f(np.zeros_like(x))
        else:
            effect = (self.f(x + _STEP) - self.f(x - _STEP)) / (2 * _STEP)
        return pd.DataFrame({**self._columns("xo"), "f": self.f(x), "effect": effect})

    def _columns(self, roles: str) -> dict[str, Floats]:
        return {
            f"{role}{number}": column
            for role in roles
            for number, column in enumerate(getattr(self, role), 1)
        }


def generator(n: int, seed: int) -> Rng:
    """Samples of different sizes are independent, even with one seed."""
    return np.random.default_rng([check_seed(seed), check_integer("n", n, 1)])


def correlated(rng: Rng, normal: Floats, correlation: float) -> Floats:
    """A standard normal with that correlation to another."""
    return correlation * normal + np.sqrt(1 - correlation**2) * rng.normal(size=len(normal))


def season(time: Floats) -> Floats:
    """The yearly pattern of the airline designs (Hartford et al. 2017)."""
    return 2 * ((time - 5) ** 4 / 600 + np.exp(-4 * (time - 5) ** 2) + time / 10 - 2)
