"""The bias from instruments to spare (Nagar 1959).

The moments are as many as f's columns, but a prior that holds a coefficient leaves its instrument
over. Such instruments are related to the treatment by chance, which pulls an average towards least
squares or, with two samples, towards zero. It also makes the first stage look stronger than it is.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import LEAST_REAL_SHARE
from npivo.instrumental.regularised import RegularisedIV
from npivo.instrumental.system import System
from npivo.rows.block import Block
from npivo.rows.fold import Rows


def excess_bias(
    system: System,
    rows: Rows,
    model: RegularisedIV,
    whitened: Floats,
    residual: Floats,
    surprises: Floats,
    ratio: float | None,
) -> tuple[Floats, Floats]:
    """Each average's bias, and the factor by which chance has shrunk its representer.

    `whitened` has the averages' gradients in the model's regressors. With two samples, `ratio` is
    the outcome's independent rows over the treatments', and only the instruments meet their noise.
    """
    gram, among = system.gram, system.parts.instruments if ratio else slice(None)
    instruments, used = model.instruments[among], model.relevance @ model.root
    products = instruments.T @ gram[among, among] @ instruments * system.worth
    spare = np.trace(products) - np.sum(used * (products @ used))
    if system.design_effect > 1:
        # An instrument that is set by cluster has a large design effect, but its products with
        # covariates that vary within clusters have none, and most spare instruments are those.
        noise = (
            model.unexplained(system.select(system.parts.treatments))[:, 0] if ratio else residual
        )
        meat = rows.score_moments(partial(_scores, system, among, instruments, noise))[1]
        meat *= system.worth**2 * system.count / (noise @ gram @ noise)
        spare = min(spare * system.design_effect, np.trace(meat) - np.sum(used * (meat @ used)))
    variances = np.sum((model.root.T @ whitened) ** 2, axis=0)
    chance = (ratio or 1.0) * spare * variances / system.count
    share = chance * np.sum(surprises * (gram @ surprises), axis=0)
    stretch = 1 / np.maximum(1 - share, LEAST_REAL_SHARE)
    return stretch * chance * (residual @ gram @ surprises), stretch


def _scores(
    system: System, among: slice, instruments: Floats, noise: Floats, block: Block
) -> Floats:
    columns = system.columns(block)
    return np.asarray(columns[:, among] @ instruments * (columns @ noise)[:, None])
