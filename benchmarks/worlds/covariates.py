"""A world's covariates, and the two functions through which they act."""

import numpy as np
from scipy.special import ndtr

from .backgrounds import FACTOR, background


class Covariates:
    """`driver` moves the treatment, the outcome and perhaps z; `other` never moves x or z."""

    def __init__(self, rng, traits):
        self.kinds = rng.integers(0, 4, traits["covariates"])
        self.kinds[0] %= 3  # the first covariate is continuous
        has_factor = traits["background"] == FACTOR
        self.levels = int(np.clip(traits["rows"] / 40, 8, 200)) * has_factor
        reference = self.draw(rng, 20_000)
        self.driver, self.other = (
            background(rng, traits["background"], reference) for _ in range(2)
        )

    @property
    def terms(self):
        count = len(self.kinds)
        return [f"o{j + 1}" for j in range(count)] + [f"C(o{count + 1})"] * bool(self.levels)

    def draw(self, rng, n):
        normal = 0.9 * rng.normal(size=(n, len(self.kinds))) + 0.44 * rng.normal(size=(n, 1))
        uniform, skewed = 3.46 * (ndtr(normal) - 0.5), np.expm1(0.6 * normal)
        o = np.choose(self.kinds, [normal, uniform, skewed, (normal > 0.3) * 2.0 - 0.8])
        return np.column_stack([o, rng.integers(self.levels, size=n)]) if self.levels else o

    def on_outcome(self, o):
        return 0.8 * self.driver(o) + 0.6 * self.other(o)
