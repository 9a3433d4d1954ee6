"""Two biases that a debiased average may still have."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import MISSED_PER_FITTED, SAMPLE_ROWS
from npivo.instrumental.regularised import RegularisedIV
from npivo.instrumental.system import System
from npivo.rows.block import Block
from npivo.rows.fold import Rows


def own_row_bias(
    system: System,
    rows: Rows,
    models: tuple[RegularisedIV, RegularisedIV],
    representers: Floats,
    residual: Floats,
) -> Floats:
    """What is lost because each row's treatment helped to choose its own representer.

    It is the mean of q e times the row's leverage on its own fitted value, in the first model less
    that in the second. It matters where many slopes each have a weak first stage.
    """
    parts = system.parts
    full, linear = (
        model.regressors[parts.endogenous] @ model.gain @ model.instruments[parts.instruments].T
        for model in models
    )
    sample = Rows.of(rows.sample(SAMPLE_ROWS))
    summand = partial(_leveraged, system, (full - linear) * system.worth, representers, residual)
    return sample.sum(summand)[0] / sample.count


def _leveraged(
    system: System, hat: Floats, representers: Floats, residual: Floats, block: Block
) -> tuple[Floats]:
    columns, parts = system.columns(block), system.parts
    leverage = np.einsum(
        "ij,ij->i", columns[:, parts.endogenous] @ hat, columns[:, parts.instruments]
    )
    return ((block.weights**2 * leverage * (columns @ residual)) @ columns @ representers,)


def covariate_bias(system: System, representers: Floats) -> Floats:
    """The covariance of what covariates add, where both q and the residual have a mean given them.

    Beside the leaks that a forest can see, each learner is taken to have missed about as much as it
    has fitted of the noise, which its degrees of freedom measure.
    """
    rows = system.count * system.worth
    # Only the instruments' part of q should have no such mean.
    own = system.covariates_model.residual(representers)
    exposed = representers if system.schema.proximal else own
    unseen = MISSED_PER_FITTED * math.prod(system.unlearnt) / rows * system.noise / rows
    leaked = system.leaked(representers).T / system.count
    # In one product, since thousands of averages make the result far larger than its factors.
    products = system.gram @ exposed * (unseen / system.count)
    return np.asarray(np.vstack([exposed, leaked]).T @ np.vstack([products, leaked]))
