"""The default estimator's f as a `StoredCurve`, with the same columns in the same order."""

from __future__ import annotations

import numpy as np

from npivo.curve.idioms import added, inputs, positive_part, squared_norm
from npivo.curve.nodes import Clip, Constant, Exp, KernelAt, LevelTable, Node, Spline, Stack
from npivo.curve.stored import StoredCurve
from npivo.data.schema import Schema
from npivo.default.curve import _UNSEEN_SLOPE, TunedCurve
from npivo.default.features import Features, Modes
from npivo.default.index import KernelSum
from npivo.default.overlap import _FAR, Overlap
from npivo.gp.algebra import spans
from npivo.gp.splines import Waves
from npivo.gp.terms import Bumps
from npivo.kernels import Gaussian

_ROUNDING = np.array([[-1e-12], [1e-12]])  # keeps the rows that set a proxy's limits within them


def stored_curve(schema: Schema, curve: TunedCurve) -> StoredCurve:
    x, o, linear = inputs(schema, "x", "o", "linear")
    features = curve.columns
    points = _points(features, x, o)
    exogenous = (Constant(1.0), o, linear, *_covariate_columns(features, points, o))
    columns: Node = Stack((*exogenous, *_treatment_columns(features, points)))
    variance = _unseen_variance(curve, Stack((x, o)), points)
    if len(curve.overlap.columns):
        free, held = columns, _points(features, _held(curve.overlap, x, o), o)
        columns = Stack((*exogenous, *_treatment_columns(features, held)))
        variance += squared_norm((free - columns) @ curve.coefficients)
    starts = curve.outcome_effects.starts
    if len(starts):
        columns -= LevelTable(starts, curve.column_effects.table)
        variance += LevelTable(starts, curve.level_variances[:, None])
    level = LevelTable(starts, curve.outcome_effects.table)
    return StoredCurve(columns, curve.coefficients, level, variance)


def _points(features: Features, x: Node, o: Node) -> Node:
    return Stack((x[features.layout.treatment_columns] - features.layout.treatment_means, o))


def _held(overlap: Overlap, x: Node, o: Node) -> Node:
    log_spread = Clip(o, -_FAR, _FAR) @ overlap.log_spread
    scaled = (x[overlap.columns] - (o @ overlap.typical + overlap.offsets)) * Exp(log_spread * -1)
    moves = (Clip(scaled, *(overlap.limits + _ROUNDING)) - scaled) * Exp(log_spread)
    return x + moves @ np.eye(x.width)[overlap.columns]


def _covariate_columns(features: Features, points: Node, o: Node) -> list[Node]:
    curved = [_kernel_sum(trend.curved, points) for trend in features.trends]
    baselines = [_kernel_sum(trend.baseline, points) for trend in features.trends]
    along = [
        _waves(trend.waves, (o @ trend.direction + baseline - trend.center) * (1 / trend.scale))
        for trend, baseline in zip(features.trends, baselines, strict=True)
    ]
    kernels = [_bumps(term.bumps, points) for term in features.covariate_terms]
    return [*curved, *baselines, *along, *kernels]


def _treatment_columns(features: Features, points: Node) -> list[Node]:
    layout = features.layout
    waves = [_waves(w, points[a]) for a, w in zip(layout.curved, features.waves, strict=True)]
    columns = [points[layout.x], *waves, *(_modes(each, points) for each in features.joint)]
    for product in features.products:
        if product.term.multiplier is None:
            (modes,) = features.interacting
            factor = _modes(modes, points) @ product.loadings
        else:
            factor = points[product.term.multiplier]
        columns.append(factor * (_bumps(product.covariate_bumps, points) - product.covariate_means))
    return columns


def _unseen_variance(curve: TunedCurve, encoded: Node, points: Node) -> Node:
    features = curve.columns
    variance = squared_norm(encoded - Clip(encoded, *curve.ranges)) * _UNSEEN_SLOPE**2
    blocks = spans(features.main_widths, sum(features.exogenous_widths))[1:]
    for waves, span in zip(features.waves, blocks, strict=False):
        variance += waves.unresolved_variance(curve.coefficients[span])
    for term in (*features.covariate_terms, *(product.term for product in features.products)):
        kept = squared_norm(_bumps(term.bumps, points) @ term.bumps.whitener())
        lost = positive_part(Constant(1.0) - kept) * (curve.noise * term.amplitude)
        if term.multiplier is not None:
            lost *= squared_norm(points[term.multiplier])
        variance += lost
    return variance


def _bumps(bumps: Bumps, points: Node) -> Node:
    return KernelAt(points[bumps.columns], Gaussian(tuple(bumps.lengthscales)), bumps.landmarks)


def _kernel_sum(kernels: KernelSum, points: Node) -> Node:
    pairs = zip(kernels.terms, kernels.coefficients, strict=True)
    return added(_bumps(term.bumps, points) @ weights for term, weights in pairs)


def _modes(modes: Modes, points: Node) -> Node:
    lines = points[modes.bumps.columns[: len(modes.lines) - 1]] @ modes.lines[1:] + modes.lines[0]
    return _bumps(modes.bumps, points) @ modes.rotation - lines


def _waves(waves: Waves, along: Node) -> Node:
    return Spline(along, waves.knots, waves.values, waves.bends)
