"""The published formulas, with dense matrices."""

from __future__ import annotations

import os

import numpy as np
from scipy import linalg

from npivo.arrays import Floats
from npivo.errors import NpivoError
from npivo.gp.ridge_path import generalised_inverse
from npivo.published.curve import Expansion
from npivo.published.settings import Settings
from npivo.published.subsample import Subsample
from npivo.published.units import Units
from npivo.rows.block import Block

_ASSUMED_MEMORY = 16e9  # where the system does not say
_SHARE_OF_MEMORY = 0.6


def check_memory(m: int, n: int) -> None:
    """Refuse stages of m and n rows whose matrices would not fit."""
    needed = 8 * (3 * m * n + 2 * max(m, n) ** 2)
    memory = _ASSUMED_MEMORY
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > _SHARE_OF_MEMORY * memory:
        raise NpivoError(
            f'rank="exact" needs about {needed / 1e9:,.1f} GB for stages of {m:,} and {n:,} rows, '
            f"and may use {_SHARE_OF_MEMORY * memory / 1e9:,.1f} GB of this machine's memory; "
            'use rank="auto" or a number of landmarks, such as rank=500'
        )


def fit_exact(settings: Settings, units: Units, one: Subsample, two: Subsample) -> Expansion:
    first, second = one.rows.block, two.rows.block
    x, z1, o1 = units.x(first.x), units.z(first.z), units.o(first.o)
    z2, o2 = units.z(second.z), units.o(second.o)

    def controls(sample: Subsample, block: Block) -> Floats:
        return np.hstack([units.controls(block), sample.dummies(block)])

    def stage_one_gram(z: Floats, o: Floats) -> Floats:
        gram = settings.kernel_z(z1, z)
        gram *= settings.kernel_o1(o1, o)
        return gram

    stage = _KernelRidge(
        stage_one_gram(z1, o1), first.weights, settings.xi, "xi", controls(one, first)
    )
    embedding = stage.prediction_weights(stage_one_gram(z2, o2), controls(one, second))
    del stage
    gram = embedding.T @ (settings.kernel_x(x, x) @ embedding)
    gram *= settings.kernel_o(o2, o2)
    stage = _KernelRidge(gram, second.weights, settings.lam, "lam", controls(two, second))
    alpha, slopes = stage.coefficients(second.y + units.level)
    if o2.shape[1]:
        embedding *= alpha
    else:
        embedding, o2 = embedding @ alpha[:, None], o2[:1]
    slopes, levels = np.split(slopes, [units.controls(second).shape[1]])
    return Expansion(x, o2, embedding, slopes, two.level_effects(levels))


class _KernelRidge:
    """Weighted kernel ridge regression beside unpenalised controls. It overwrites `gram`."""

    def __init__(
        self, gram: Floats, weights: Floats, penalty: float, name: str, controls: Floats
    ) -> None:
        ridge = penalty * weights.sum() / weights
        gram[np.diag_indices_from(gram)] += ridge
        try:
            self._factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            raise NpivoError(
                f'{name}={penalty:g} is lost in rounding with rank="exact" and these kernels; '
                f'raise {name}, or use rank="auto"'
            ) from None
        self._controls = controls
        solved = self._solve(controls)
        self._to_slopes = solved @ generalised_inverse(controls.T @ solved)

    def coefficients(self, target: Floats) -> tuple[Floats, Floats]:
        slopes = target @ self._to_slopes
        return self._solve(target - self._controls @ slopes), slopes

    def prediction_weights(self, gram: Floats, controls: Floats) -> Floats:
        """(rows, new rows): the weight of each row's target in each new row's prediction."""
        weights = self._solve(gram)
        if controls.size:
            weights += self._to_slopes @ (controls.T - self._controls.T @ weights)
        return weights

    def _solve(self, right: Floats) -> Floats:
        return linalg.cho_solve(self._factor, right, check_finite=False) if right.size else right
