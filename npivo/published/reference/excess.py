"""The bias from instruments to spare (Nagar 1959).

The moments are as many as f's columns, but a prior that holds a coefficient leaves its instrument
over. Such instruments are related to the treatment by chance, which pulls an average towards least
squares or, with two samples, towards zero. It also makes the first stage look stronger than it is.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.arrays import Floats
from npivo.instrumental.debiasing import Debiasing

_LEAST_REAL_SHARE = 0.05  # of an average's first stage; its interval is unbounded well before this
_DOUBT = 0.5  # the share of the correction that counts as error: it takes the noise as of one size


def without_excess_bias(
    found: Debiasing, wanted: Floats, among: slice = slice(None), scale: float = 1.0
) -> Debiasing:
    """`wanted` has the averages' gradients in f's columns. Only the columns `among` meet the
    treatments' noise, and `scale` is the system's independent rows over those that have it."""
    system, gram = found.system, found.system.gram
    model = system.model([*system.undersmoothed(), *system.unseen])
    instruments, used = model.instruments[among], model.relevance @ model.root
    products = instruments.T @ gram[among, among] @ instruments * system.worth
    spare = np.trace(products) - np.sum(used * (products @ used))
    variances = np.sum((wanted @ model.regressors[system.parts.curve] @ model.root) ** 2, axis=1)
    chance = scale * system.design_effect * spare * variances / system.count
    share = chance * np.sum(found.surprises * (gram @ found.surprises), axis=0)
    stretch = 1 / np.maximum(1 - share, _LEAST_REAL_SHARE)
    bias = stretch * chance * (found.residual @ gram @ found.surprises)
    return replace(
        found,
        shift=found.shift - bias,
        representers=found.representers * stretch,
        bias=found.bias + _DOUBT**2 * np.outer(bias, bias),
    )
