"""The default estimator's f as a `StoredCurve`, with the columns of `Features` in their order."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.arrays import Floats
from npivo.constants import FARTHEST_DOSE
from npivo.curve.idioms import inputs, positive_part, squared_norm
from npivo.curve.nodes import Clip, Constant, Exp, Node, Spline, Stack
from npivo.curve.stored import StoredCurve
from npivo.default.features import Features, Modes
from npivo.default.overlap import Overlap
from npivo.gp.splines import Splines
from npivo.instrumental.stored import stored_curve
from npivo.instrumental.system import System
from npivo.nuisance.layout import ProxyMean
from npivo.nuisance.nodes import bumps_node, fitted_node

_ROUNDING = np.array([[-1e-12], [1e-12]])  # keeps the rows that set a proxy's limits within them


def fitted_curve(
    system: System,
    features: Features,
    coefficients: Floats,
    noise: float,
    level_weights: Floats,
    overlap: Overlap,
) -> StoredCurve:
    """`noise` is the unit of the terms' amplitudes."""
    x, o, linear = inputs(system.schema, "x", "o", "linear")
    points = _points(features, x, o)
    exogenous = (Constant(1.0), o, linear, *_covariate_columns(features, points, o))
    columns: Node = Stack((*exogenous, *_treatment_columns(features, points)))
    variance: Node = Constant(0.0)
    if len(overlap.columns):
        free, held = columns, _points(features, _held(overlap, x, o), o)
        columns = Stack((*exogenous, *_treatment_columns(features, held)))
        variance += squared_norm((free - columns) @ coefficients)
    curve = stored_curve(system, columns, coefficients, level_weights)
    scatter = _beyond_landmarks(features, noise, points)
    return replace(curve, variance=curve.variance + variance, scatter=scatter)


def _points(features: Features, x: Node, o: Node) -> Node:
    layout = features.layout
    points = Stack((x[layout.treatment_columns] - layout.treatment_means, o))
    if not layout.proxy_means:
        return points
    net = {mean.column: _departures(mean, points) for mean in layout.proxy_means}
    return Stack((*(net.get(column, points[column]) for column in layout.x), o))


def _departures(mean: ProxyMean, points: Node) -> Node:
    line = points[mean.covariates] @ mean.line[1:] + mean.line[0]
    return (points[mean.column] - (fitted_node(mean.curved, points) + line)) * (1 / mean.spread)


def _held(overlap: Overlap, x: Node, o: Node) -> Node:
    log_spread = Clip(o, -FARTHEST_DOSE, FARTHEST_DOSE) @ overlap.log_spread
    scaled = (x[overlap.columns] - (o @ overlap.typical + overlap.offsets)) * Exp(log_spread * -1)
    moves = (Clip(scaled, *(overlap.limits + _ROUNDING)) - scaled) * Exp(log_spread)
    return x + moves @ np.eye(x.width)[overlap.columns]


def _covariate_columns(features: Features, points: Node, o: Node) -> list[Node]:
    learnt = [fitted_node(each, points) for each in features.learnt]
    along = []
    for at, trend in enumerate(features.trends):
        place = Stack((o, *learnt[2 * at : 2 * at + 2])) @ trend.direction(o.width)
        along.append(_splines_node(trend.splines, (place - trend.center) * (1 / trend.scale)))
    kernels = [bumps_node(term.bumps, points) for term in features.covariate_terms]
    along += [
        _splines_node(splines, points[column]) for column, splines in features.dose_splines.items()
    ]
    return [*learnt, *along, *kernels]


def _treatment_columns(features: Features, points: Node) -> list[Node]:
    layout = features.layout
    splines = [
        _splines_node(w, points[a]) for a, w in zip(layout.curved, features.splines, strict=True)
    ]
    columns = [points[layout.x], *splines, *(_modes(each, points) for each in features.joint)]
    for product in features.products:
        if product.term.multiplier is None:
            (modes,) = features.interacting
            factor = _modes(modes, points) @ product.loadings
        else:
            factor = points[product.term.multiplier]
        columns.append(
            factor * (bumps_node(product.covariate_bumps, points) - product.covariate_means)
        )
    return columns


def _beyond_landmarks(features: Features, noise: float, points: Node) -> Node:
    """The interactions are centred, so what they lose has no part in f's mean over covariates."""
    variance: Node = Constant(0.0)
    for term in (*features.covariate_terms, *(product.term for product in features.products)):
        kept = squared_norm(bumps_node(term.bumps, points) @ term.bumps.whitener())
        lost = positive_part(Constant(1.0) - kept) * (noise * term.amplitude)
        if term.multiplier is not None:
            lost *= squared_norm(points[term.multiplier])
        variance += lost
    return variance


def _modes(modes: Modes, points: Node) -> Node:
    lines = points[modes.bumps.columns[: len(modes.lines) - 1]] @ modes.lines[1:] + modes.lines[0]
    return bumps_node(modes.bumps, points) @ modes.rotation - lines


def _splines_node(splines: Splines, along: Node) -> Node:
    return Spline(along, splines.knots, splines.values, splines.bends)
