"""The bias from instruments to spare (Nagar 1959).

The moments are as many as f's columns, but a prior that holds a coefficient leaves its instrument
over. Such instruments are related to the treatment by chance, which pulls an average towards least
squares or, with two samples, towards zero.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.instrumental.debiasing import Debiasing


def without_excess_bias(found: Debiasing, scale: float = 1.0) -> Debiasing:
    """`scale` is the system's independent rows over those of the sample with the treatments."""
    system, own = found.system, found.system.parts.instruments
    model, gram = system.model([*system.undersmoothed(), *system.unseen]), system.gram
    products = model.instruments[own].T @ gram[own, own] @ model.instruments[own] * system.worth
    used = model.relevance @ model.root
    spare = np.trace(products) - np.sum(used * (products @ used))
    sizes = np.sum(found.representers * (gram @ found.representers), axis=0) / system.count
    endogeneity = found.residual @ gram @ found.surprises / system.count
    bias = scale * spare * endogeneity * sizes / system.effective_rows
    # A fitted first stage can double it, so it also counts as error.
    return replace(found, shift=found.shift - bias, bias=found.bias + np.outer(bias, bias))
