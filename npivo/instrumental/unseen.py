"""Effects that may vary with the covariates where the instruments move nobody."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npivo.constants import UNSEEN_HETEROGENEITY
from npivo.gp.block_priors import Prior
from npivo.instrumental.system import System


def with_unseen_slopes(system: System, slopes: Sequence[Prior]) -> System:
    """`slopes` are the priors of the treatments' slopes along the covariates, at any amplitude."""
    variances = np.diagonal(system.gram)[system.parts.treatments] / system.count
    each = UNSEEN_HETEROGENEITY * system.noise / variances.mean()
    each *= len(variances) / max(len(slopes), 1)
    return replace(system, unseen=tuple(p.scaled(each / (p.amplitude or 1.0)) for p in slopes))
