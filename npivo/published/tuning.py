"""Kernels for the user who gave none.

Stage I gets Matern kernels, judged by how well each half of the rows predicts the other. Stage II
gets Gaussian kernels, judged by marginal likelihood. Each kernel has one free number, which
multiplies its columns' spreads.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from npivo.blocks import map_threads
from npivo.constants import (
    OCTAVE_SCAN,
    OCTAVE_SD,
    OCTAVE_STEPS,
    OCTAVES,
    PUBLISHED_TUNING_RANK,
    STAGE_ONE_ORDER,
)
from npivo.kernels import Gaussian, Kernel, Matern
from npivo.published.design import Candidates, StageBases
from npivo.published.samples import Samples
from npivo.published.stages import PublishedStages, StageOne
from npivo.published.units import Units

Kernels = dict[str, Kernel]

ROLES = {"kernel_x": "x", "kernel_o": "o", "kernel_z": "z", "kernel_o1": "o"}
_STAGE_ONE, _STAGE_TWO = ("kernel_z", "kernel_o1"), ("kernel_x", "kernel_o")


def choose_kernels(
    given: Kernels, xi: float | None, thin: Samples, pool: Candidates, rank: int
) -> tuple[Kernels, tuple[str, ...]]:
    """All four kernels, and notes on any search that ended at its shortest lengthscale."""
    units = pool.units
    free = [name for name in ROLES if name not in given and getattr(units, ROLES[name]).scale.size]
    rank = min(rank, PUBLISHED_TUNING_RANK)

    def kernels(octaves: dict[str, float]) -> Kernels:
        return {name: given.get(name) or _kernel(name, units, octaves[name]) for name in ROLES}

    def with_bases(octaves: dict[str, float], stage: tuple[str, str]) -> StageBases:
        one, other = (kernels(octaves)[name] for name in stage)
        if stage == _STAGE_ONE:
            return replace(design, first=pool.first(one, other, rank))
        return replace(design, second=pool.second(one, other, rank))

    def held_out_loss(octaves: dict[str, float]) -> float:
        trial = with_bases(octaves, _STAGE_ONE)
        return StageOne(trial, thin).validation[1]

    def deviance(octaves: dict[str, float]) -> float:
        trial = with_bases(octaves, _STAGE_TWO)
        stages = PublishedStages(trial, thin, xi)
        return stages.evidence().deviance + sum((octaves[k] / OCTAVE_SD) ** 2 for k in _STAGE_TWO)

    octaves = dict.fromkeys(ROLES, 0.0)
    if not free:
        return kernels(octaves), ()
    design = pool.design(kernels(octaves), rank)
    # Stage I is searched again once stage II has settled which functions of x it must predict.
    for stage in (_STAGE_ONE, _STAGE_TWO, _STAGE_ONE):
        if names := [name for name in stage if name in free]:
            if stage == _STAGE_ONE:
                octaves = _search(held_out_loss, octaves, names, (), OCTAVE_STEPS[0])
            else:
                octaves = _search(deviance, octaves, names, OCTAVE_SCAN, OCTAVE_STEPS[1])
            design = with_bases(octaves, stage)
    lowest = OCTAVES[0]
    notes = tuple(
        f"The search for the lengthscale of {name} ended at its lower limit, 1/{2**-lowest:.0f} "
        f"of the usual distance between rows; pass {name} to go further."
        for name in free
        if octaves[name] <= lowest
    )
    return kernels(octaves), notes


def _kernel(name: str, units: Units, octaves: float) -> Kernel:
    lengthscale = tuple(2.0**octaves * getattr(units, ROLES[name]).usual_distance) or 1.0
    if name in _STAGE_ONE:
        return Matern(lengthscale, nu=STAGE_ONE_ORDER)
    return Gaussian(lengthscale)


def _search(
    loss: Callable[[dict[str, float]], float],
    start: dict[str, float],
    names: list[str],
    scan: tuple[float, ...],
    step: float,
) -> dict[str, float]:
    """Scan each name, then step downhill. On a lattice, rounding cannot move the result."""

    @cache
    def loss_at(*values: float) -> float:
        return loss(dict(zip(start, values, strict=True)))

    def allowed(point: dict[str, float]) -> bool:
        lowest, highest = OCTAVES
        return all(lowest <= value <= highest for value in point.values())

    def improve(point: dict[str, float], moves: list[dict[str, float]]) -> dict[str, float]:
        trials = [point, *filter(allowed, (point | move for move in moves))]
        losses = np.array(map_threads(lambda trial: loss_at(*trial.values()), trials))
        return trials[np.argmax(losses <= losses.min() + 1e-7 * abs(losses.min()))]

    best = start
    for name in reversed(names):
        best = improve(best, [{name: value} for value in scan])
    while True:
        moved = improve(best, [{name: best[name] + by} for name in names for by in (-step, step)])
        if moved == best:
            return best
        best = moved
