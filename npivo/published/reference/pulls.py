"""Each treatment's linear first stage, and what the covariates say of it and of the treatment."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import FLAT
from npivo.curve.nodes import Constant, Evaluation, Input, Node, Stack
from npivo.gp.algebra import spans
from npivo.gp.block_priors import Prior, assemble, isotropic, retuned, whiten
from npivo.gp.evidence import solve_ridge
from npivo.gp.screening import linear_coefficients
from npivo.nuisance.jackknife import Jackknife, instruments_within_clusters, jackknife_of
from npivo.nuisance.means import curved_mean
from npivo.nuisance.nodes import fitted_node
from npivo.nuisance.workspace import Workspace
from npivo.published.reference.inputs import KernelInputs
from npivo.published.reference.modes import node_values, principal_lines


@dataclass(frozen=True)
class Pull:
    """How far the instruments, taken as they are, move one treatment column."""

    missed: float  # of its own mean given the covariates, in degrees of freedom
    learnt: Node  # the curved parts of its mean given the covariates, and of the treatment's
    lean: Node  # its whole mean given the covariates, standardised, as is the next
    resting: Node  # the treatment's mean given the covariates, less what comes through the lean
    value: Node  # with a variance of 1
    columns: Node  # of its regression
    jackknife: Jackknife
    scale: float

    def own_part(self, at: Evaluation) -> Floats:
        """What a row's own treatment, or its cluster's, put into `value`."""
        return self.jackknife(at.block, at.value(self.columns)) / self.scale


def fit_pull(space: Workspace, inputs: KernelInputs, column: int) -> Pull:
    x, sample, first = inputs.treatments[column], space.sample, space.for_instruments
    value = _regress(first, inputs, inputs.controls, x)[0]
    of_pull = curved_mean(space.within("lean", column), partial(node_values, value), space.layout.o)
    lean = fitted_node(of_pull, inputs.points)
    of_treatment = curved_mean(
        space.within("treatment", column),
        partial(node_values, Stack((lean, value, x))),
        space.layout.o,
    )
    learnt = Stack((lean, fitted_node(of_treatment, inputs.points)))
    value, columns, jackknife, scale = _regress(first, inputs, Stack((inputs.controls, learnt)), x)
    if sample.cluster is not None and not instruments_within_clusters(space):
        jackknife = jackknife.by_cluster(
            space.summer.rows, partial(node_values, columns), first.worth
        )

    def mean(target: Node, curved: Node, given: Node) -> Node:
        """The covariates' part in the target, standardised."""
        own = Stack((inputs.covariates, curved))
        flat = Stack((own, Constant(1.0), inputs.linear, given))
        fitted = linear_coefficients(
            node_values(flat, sample), node_values(target, sample), space.weights
        )
        return principal_lines(own @ fitted[: own.width], sample, 1)

    lean, resting = mean(value, lean, x[:0]), mean(x, learnt, value)
    return Pull(of_pull.missed, learnt, lean, resting, value, columns, jackknife, scale)


def _regress(
    space: Workspace, inputs: KernelInputs, flat: Node, x: Node
) -> tuple[Node, Node, Jackknife, float]:
    z = Input("z", space.sample.z.shape[1])
    blocks = flat, inputs.covariate_modes, z
    columns, rows = Stack((*blocks, x)), space.effective_rows
    gram, effects = space.summer.products(partial(node_values, columns))
    gram = gram * space.worth
    free, curved, own = (np.r_[span] for span in spans([each.width for each in blocks]))
    priors = [isotropic("controls", free, FLAT)]
    priors += [Prior("shrunk", each, np.eye(len(each)), 1.0) for each in (curved, own)]
    priors = retuned(priors, gram, rows)
    whitened, factor = whiten(gram, priors), assemble(priors, len(gram) - 1)
    slopes = (factor @ solve_ridge(whitened, rows).coefficients)[own]
    pulls = space.sample.z @ slopes
    center = np.average(pulls, weights=space.weights)
    scale = float(np.sqrt(np.average((pulls - center) ** 2, weights=space.weights))) + 1e-100
    jackknife = jackknife_of(whitened, own[0], factor, effects, space.worth * space.copies)
    return (z @ slopes - center) * (1 / scale), columns, jackknife, scale
