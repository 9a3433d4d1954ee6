"""Stage II: one Bayesian regression of y on f's columns and on confounding, from sums over rows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from npivo.arrays import Floats
from npivo.constants import EMBEDDING_NOISE, MOST_BLOCK_VARIANCE
from npivo.default.design import StageTwoDesign
from npivo.default.mirrors import Mirrored, averaged
from npivo.default.priors import paired_priors, unpaired_priors
from npivo.default.sketch import sketch_size
from npivo.gp.block_priors import Prior, assemble, column_blocks, isotropic, retuned, whiten
from npivo.gp.evidence import solve_ridge
from npivo.gp.terms import KernelTerm
from npivo.instrumental import names
from npivo.nuisance.workspace import Workspace


@dataclass(frozen=True)
class Posterior:
    coefficients: Floats  # of all the design's columns
    noise: float  # the variance that neither f nor confounding explains
    curve_priors: tuple[Prior, ...]  # over the noise, as tuned before any averaging


def solve_stage_two(
    design: StageTwoDesign,
    terms: tuple[KernelTerm, ...],
    gram: Floats,
    rows: float,
    noise: float,
    control_function: bool,
) -> Posterior:
    """`noise` is a first guess. Without a `control_function`, confounding may take any shape."""
    unpaired = unpaired_priors(design, terms, noise)
    pairs = paired_priors(design, terms, noise, control_function)
    priors = [*unpaired, *(prior for pair in pairs for prior in pair)]
    errors = _error_priors(design, priors, gram, rows)
    priors = retuned(errors + priors, gram, rows)
    noise = solve_ridge(whiten(gram, priors), rows).noise
    curve, columns = design.parts.curve, len(gram) - 1
    first = len(errors) + len(unpaired)
    priors[first::2] = [_plausible(prior, gram, noise) for prior in priors[first::2]]
    curve_priors = tuple(
        prior for prior in priors if len(prior.columns) > 0 and prior.columns[0] < curve.stop
    )

    blocks = [
        Mirrored.of(real, mirror, splines, gram, noise, control_function)
        for real, mirror, splines in zip_longest(
            priors[first::2], priors[first + 1 :: 2], design.features.splines
        )
        if len(real.columns)
    ]
    priors = priors[:first] + averaged(blocks, priors[:first], gram, noise)
    factor = assemble(priors, columns)
    ridge = solve_ridge(whiten(gram, priors), rows)
    return Posterior(factor @ ridge.coefficients, ridge.noise, curve_priors)


def _plausible(prior: Prior, gram: Floats, noise: float) -> Prior:
    """With many rows, vast shapes in f and its mirror could cancel, to mend a control function."""
    own = np.sum(prior.factor * (gram[np.ix_(prior.columns, prior.columns)] @ prior.factor))
    return prior.scaled(min(1.0, MOST_BLOCK_VARIANCE * gram[-1, -1] / (noise * own + 1e-300)))


def essential_variables(
    design: StageTwoDesign,
    terms: tuple[KernelTerm, ...],
    space: Workspace,
    noise: float,
    control_function: bool,
    gram: Floats,
) -> Floats:
    """What must be summed over every row, as weights on the design: the linear model's variables,
    and a first fit of f and of the confounding."""
    parts, x = design.parts, design.features.layout.x
    # The priors must suit the rows behind `gram`, or the first fit would follow their noise.
    share = sketch_size(space.summer.rows) / space.summer.rows.count
    gram, rows = gram * space.worth * share, space.effective_rows * share
    pairs = paired_priors(design, terms, noise, control_function)
    priors = [*unpaired_priors(design, terms, noise), *(prior for pair in pairs for prior in pair)]
    priors = retuned(priors, gram, rows)
    theta = assemble(priors, len(gram)) @ solve_ridge(whiten(gram, priors), rows).coefficients
    in_curve = np.arange(len(gram)) < parts.curve.stop
    linear = np.r_[
        : design.features.control_width, parts.endogenous.start + x, parts.mirror.start + x, -1
    ]
    return np.column_stack([np.eye(len(gram))[:, linear], theta * in_curve, theta * ~in_curve])


def _error_priors(
    design: StageTwoDesign, priors: list[Prior], gram: Floats, rows: float
) -> list[Prior]:
    """Stage I's errors reach y in proportion to the confounding, and must not pass for f."""
    ridge = solve_ridge(whiten(gram, priors), rows)
    h = design.parts.confounding
    theta = (assemble(priors, len(gram) - 1) @ ridge.coefficients)[h]
    (v,) = (prior.columns for prior in priors if prior.name == names.DEVIATION)
    along = gram[v, h] @ theta
    total = theta @ gram[h, h] @ theta
    linear = along @ np.linalg.lstsq(gram[np.ix_(v, v)], along, rcond=1e-10)[0]
    sizes = np.array([*[total / len(v)] * len(v), EMBEDDING_NOISE * (total - linear) / rows])
    blocks = column_blocks(design.error_widths, design.parts.error.start)
    return [
        isotropic(names.ERROR, columns, max(size / (rows * ridge.noise), 1e-12))
        for columns, size in zip(blocks, sizes, strict=True)
    ]
