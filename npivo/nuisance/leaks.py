"""What the covariates still pass from the instruments to the outcome, after every learner.

A forest predicts each instrument from the covariates of other rows. If the learners missed nothing,
that prediction is unrelated to the residual (Liu, Mukherjee and Robins 2020).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.constants import CLEAR_LEAK, LEAST_SEEN_LEAK
from npivo.gp.forest import held_out_forest
from npivo.gp.surface import ordered_by_contents
from npivo.instrumental.system import System
from npivo.nuisance.workspace import Workspace


def with_leaks(system: System, space: Workspace) -> System:
    layout = space.layout
    columns = np.setdiff1d(layout.o, np.concatenate([[], *layout.large_factors]))
    if not len(columns):
        return system
    residual = system.model(system.priors).residual(system.select([-1]))
    wanted = np.hstack([system.centred_pulls(), residual])
    *pulls, residuals = space.by_row(lambda block: system.columns(block) @ wanted).T
    inputs = layout.points(space.large_sample)[:, columns]
    order, centers, scales = ordered_by_contents(inputs, residuals, space.large_sample.weights)
    inputs = (inputs[:, order] - centers) / scales
    return replace(system, leaks=np.array([_leak(space, inputs, p, residuals) for p in pulls]))


def _leak(space: Workspace, inputs: Floats, pull: Floats, residuals: Floats) -> float:
    """The direct effect on the outcome that a unit of the pull may seem to have."""
    sample, weights = space.large_sample, space.large_sample.weights
    units = np.arange(len(sample)) if sample.cluster is None else pd.factorize(sample.cluster)[0]
    predicted = held_out_forest(inputs, pull, weights, units)
    products = np.bincount(units, weights * predicted * residuals)
    # Two rows meet twice, once in each other's prediction.
    seen, noise = float(products.sum()), float(2 * products @ products)
    if space.summer.rows.dependence.cov_type == "HAC":
        noise *= space.design_effect / space.large_worth
    size = float(weights @ pull**2) + 1e-300
    share = LEAST_SEEN_LEAK + max(float(weights @ (predicted * pull)) / size, 0.0)
    return float(seen * max(1 - CLEAR_LEAK**2 * noise / (seen**2 + 1e-300), 0.0) / (share * size))
