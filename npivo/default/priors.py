"""The priors of stage II: where each block of the design starts, and what is averaged over."""

from __future__ import annotations

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import (
    ABOVE_FAINTEST,
    ABOVE_TUNED,
    AMPLITUDE_RATIO,
    FAINT_AMPLITUDE,
    FAINTEST_AMPLITUDE,
    FLAT,
    FREE_MIRROR,
    GENERAL_SHAPE,
    LARGEST_VARIANCE,
    MIRROR_RATIO,
    MIRROR_START,
    MODEST_AMPLITUDE,
    NO_CURVATURE,
    NO_INTERACTION,
    NO_MIRROR,
    SHAPES,
    SLOPE_VARIANCE,
)
from npivo.default.averaging import Catalogue
from npivo.default.design import StageTwoDesign
from npivo.gp.block_priors import Prior, column_blocks, isotropic
from npivo.gp.splines import Splines
from npivo.gp.terms import KernelTerm
from npivo.instrumental import names


def _tuned(name: str, columns: Integers, shape: Floats, amplitude: float) -> Prior:
    return Prior(name, columns, shape, 1.0).scaled(amplitude)


def unpaired_priors(
    design: StageTwoDesign, terms: tuple[KernelTerm, ...], noise: float
) -> list[Prior]:
    """For the columns in o alone, the treatments' slopes, and the control functions."""
    features, parts, slopes = design.features, design.parts, SLOPE_VARIANCE / noise
    flat, trends, along, *kernels = column_blocks(features.exogenous_widths, 0)
    x, leans = features.layout.x, trends[: 2 * len(features.trends) : 2]
    priors = [
        isotropic(names.CONTROLS, flat, FLAT + slopes),
        _tuned(names.LEANS, leans, np.eye(len(leans)), MODEST_AMPLITUDE),
        isotropic(names.TRENDS, np.setdiff1d(trends, leans), slopes),
        _tuned(names.TREND_SPLINES, along, np.eye(len(along)), FAINT_AMPLITUDE),
        isotropic(names.LINEAR, parts.endogenous.start + x, slopes),
        _tuned(names.MIRROR, parts.mirror.start + x, np.eye(len(x)), MODEST_AMPLITUDE),
    ]
    for splines in features.dose_splines.values():
        shape = splines.prior_factor(*GENERAL_SHAPE)
        priors.append(_tuned(names.DOSE, kernels.pop(0), shape, FAINT_AMPLITUDE))
    for columns, term in zip(kernels, features.covariate_terms, strict=True):
        priors.append(_tuned(term.name, columns, term.bumps.whitener(), term.amplitude))
    blocks = column_blocks(design.control_widths, parts.control.start)
    priors.append(isotropic(names.DEVIATION, blocks.pop(len(design.control_modes)), FLAT + slopes))
    controls = [term for term in terms if term.name == names.CONTROL] + [*design.varying_controls]
    for columns, term in zip(blocks, controls, strict=True):
        shape = np.eye(len(columns)) if term.name == names.CONTROL else term.bumps.whitener()
        priors.append(_tuned(term.name, columns, shape, term.amplitude))
    return priors


def paired_priors(
    design: StageTwoDesign, terms: tuple[KernelTerm, ...], noise: float, control_function: bool
) -> list[tuple[Prior, Prior]]:
    """For each curved or interacting block of f, and its mirror. The splines come first."""
    features, parts = design.features, design.parts
    shapes = [splines.prior_factor(*GENERAL_SHAPE) for splines in features.splines]
    shapes += [np.eye(modes.rank) for modes in features.joint]
    shapes += [product.term.bumps.whitener() for product in features.products]
    sources = [
        term for name in (names.TREATMENT, names.JOINT) for term in terms if term.name == name
    ]
    sources += [product.term for product in features.products]
    blocks = column_blocks(features.endogenous_widths, parts.endogenous.start)[1:]
    pairs = []
    for columns, shape, term in zip(blocks, shapes, sources, strict=True):
        mirrored = columns + parts.mirror.start - parts.endogenous.start
        mirror = _tuned(names.MIRROR, mirrored, shape, MIRROR_START * term.amplitude)
        if not control_function:
            mirror = Prior(names.MIRROR, mirrored, shape * np.sqrt(_free(term.amplitude, noise)))
        pairs.append((_tuned(term.name, columns, shape, term.amplitude), mirror))
    return pairs


def _free(amplitude: float, noise: float) -> float:
    """An amplitude at which a mirror takes whatever the instruments do not claim for f."""
    return max(FREE_MIRROR * amplitude, LARGEST_VARIANCE / noise)


def catalogues(
    pair: tuple[Prior, Prior],
    splines: Splines | None,
    size: float,
    noise: float,
    control_function: bool,
) -> tuple[Catalogue, Catalogue]:
    """For a block and its mirror. `size` is the information in the block at amplitude 1."""
    amplitude, low = pair[0].amplitude or 0.0, FAINTEST_AMPLITUDE / max(size, 1e-9)
    if splines:
        shapes = [splines.prior_factor(*shape) for shape in SHAPES]
        high, absent = LARGEST_VARIANCE / noise, NO_CURVATURE
    else:
        shapes = [np.eye(len(pair[0].columns))]
        tuned, absent = max(amplitude, pair[1].amplitude or 0), NO_INTERACTION
        high = max(ABOVE_TUNED * tuned, ABOVE_FAINTEST * low)
    real = _catalogue(shapes, low, high, AMPLITUDE_RATIO, absent)
    if control_function:
        return real, _catalogue(shapes, low, high, MIRROR_RATIO, NO_MIRROR)
    free = np.array([_free(amplitude, noise)])
    return real, Catalogue([np.eye(len(shapes[0]))], free, np.zeros((1, 1)))


def _catalogue(
    shapes: list[Floats], low: float, high: float, ratio: float, absent: float
) -> Catalogue:
    """Amplitudes even in their logarithm, and the chance `absent` that the block is not there."""
    count = max(2, int(np.ceil(np.log(high / low) / np.log(ratio))) + 1)
    amplitudes = np.append(0.0, low * ratio ** np.arange(count))
    log_prior = np.full((len(shapes), count + 1), np.log((1 - absent) / (len(shapes) * count)))
    log_prior[:, 0], log_prior[0, 0] = -np.inf, np.log(absent)
    return Catalogue(shapes, amplitudes, log_prior)
