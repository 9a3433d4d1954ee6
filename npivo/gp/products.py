"""Products of two inputs. Among many inputs, learnt waves would not find them all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import LARGEST_FACTOR, MOST_PRODUCTS


@dataclass(frozen=True)
class Products:
    pairs: Integers  # (products, 2)

    def __len__(self) -> int:
        return len(self.pairs)

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(inputs[:, self.pairs].clip(-LARGEST_FACTOR, LARGEST_FACTOR).prod(axis=2))


NO_PRODUCTS = Products(np.empty((0, 2), np.int64))


def screen_products(inputs: Floats, residuals: Floats, weights: Floats, price: float) -> Products:
    """Those whose own chi-squared is over half the price: the others will explain some noise."""
    inputs = inputs.clip(-LARGEST_FACTOR, LARGEST_FACTOR)
    scores = (inputs.T * (weights * residuals)) @ inputs
    spread = (inputs.T**2 * (weights * residuals**2)) @ inputs**2
    statistics = np.triu(scores**2 / (spread + 1e-300))
    best = np.argsort(-statistics, axis=None, kind="stable")[:MOST_PRODUCTS]
    best = best[statistics.flat[best] > price / 2]
    return Products(np.column_stack(np.unravel_index(best, statistics.shape)))
