"""The columns of the reference's f. Each that involves x is a factor times a moderator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats, Integers
from npivo.constants import INTERACTING_LINES, INTERACTING_MODES, TREND_SPLINES, TYPICAL_LENGTHSCALE
from npivo.curve.nodes import Node, Stack
from npivo.gp.algebra import spans
from npivo.gp.fitted import Fitted
from npivo.instrumental.names import CONTROLS, COVARIATES, INTERACTION, LINEAR, SLOPE, TREATMENT
from npivo.kernels import Gaussian
from npivo.nuisance.means import curved_mean
from npivo.nuisance.nodes import fitted_node
from npivo.nuisance.workspace import Workspace
from npivo.published.reference.inputs import KernelInputs
from npivo.published.reference.modes import curved_modes, node_values
from npivo.published.reference.pulls import Pull
from npivo.rows.block import Block


@dataclass(frozen=True)
class ReferenceFeatures:
    inputs: KernelInputs
    centring: Node  # the exogenous columns that give the instruments' means
    known: Node  # the first exogenous columns, which owe nothing to the outcome
    flat: int  # how many of those have no penalty
    exogenous: Node
    pairs: Integers  # (2, endogenous columns): the factor and the moderator
    blocks: tuple[tuple[str, Integers], ...]  # of all the columns, each with one amplitude
    learnt_freedom: float
    unlearnt: tuple[float, float]  # this and the one above are `System`'s

    @property
    def columns(self) -> Node:
        factors, moderators = self.pairs
        products = self.inputs.factors[factors] * self.inputs.moderators[moderators]
        return Stack((self.exogenous, products))

    def endogenous(self, factors: Floats, moderators: Floats) -> Floats:
        """From the real factors, or from whatever stands for them."""
        return factors[:, self.pairs[0]] * moderators[:, self.pairs[1]]


def build_reference_features(
    first: Workspace, second: Workspace, inputs: KernelInputs, pulls: tuple[Pull, ...]
) -> ReferenceFeatures:
    """`first` has the treatments and `second` the outcome; they may be the same."""
    learnt = Stack(tuple(pull.learnt for pull in pulls))
    flat = Stack((inputs.controls, learnt))
    smooth = Gaussian(TYPICAL_LENGTHSCALE)
    leans, restings = (
        Stack(tuple(curved_modes(smooth, m, first.sample, TREND_SPLINES) for m in means))
        for means in zip(*((pull.lean, pull.resting) for pull in pulls), strict=True)
    )
    known = [flat, leans, restings, inputs.covariate_modes]

    given = [learnt, *(pull.value for pull in pulls)]
    if first is second:
        given += [inputs.treatments, inputs.treatment_modes[:INTERACTING_MODES]]
    outcome = curved_mean(
        second.afresh, partial(_with_outcome, Stack(tuple(given))), second.layout.o
    )
    kernels = (Fitted((term,), (term.bumps.whitener(),)) for term in outcome.terms)
    learnt_from_outcome = [
        fitted_node(each, inputs.points) for each in (Fitted(surfaces=outcome.surfaces), *kernels)
    ]
    exogenous = [*known, *learnt_from_outcome]
    names = [CONTROLS, *[COVARIATES] * (len(exogenous) - 1)]
    names[len(known)] = CONTROLS

    products = _products(inputs)
    widths = [each.width for each in exogenous] + [pairs.shape[1] for _, pairs in products]
    blocks = zip(names + [name for name, _ in products], spans(widths), strict=True)
    return ReferenceFeatures(
        inputs,
        Stack((flat, leans)),
        Stack(tuple(known)),
        flat.width,
        Stack(tuple(exogenous)),
        np.hstack([pairs for _, pairs in products]),
        tuple((name, np.r_[span]) for name, span in blocks if span.stop > span.start),
        sum(surface.freedom for surface in outcome.surfaces),
        (max(pull.missed for pull in pulls), outcome.missed),
    )


def _with_outcome(given: Node, block: Block) -> Floats:
    return np.column_stack([node_values(given, block), block.y])


def _products(inputs: KernelInputs) -> list[tuple[str, Integers]]:
    x, curved = (np.r_[s] for s in spans([inputs.treatments.width, inputs.treatment_modes.width]))
    widths = [1, inputs.covariate_lines.width, inputs.covariate_modes.width]
    one, lines, modes = (np.r_[span] for span in spans(widths))
    blocks = [(LINEAR, x, one), (TREATMENT, curved, one)]
    blocks += [(SLOPE, x[[a]], along) for a in x for along in (lines, modes)]
    blocks.append(
        (INTERACTION, curved[:INTERACTING_MODES], np.r_[lines, modes][:INTERACTING_LINES])
    )
    return [(name, np.array([a.repeat(len(b)), np.tile(b, len(a))])) for name, a, b in blocks]
