"""What release 0.1.0's curves computed from their saved parts, as expressions.

This defines the meaning of version 1 files, so it shares nothing with the estimators.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

from npivo.blocks import single_threaded_blas
from npivo.curve.idioms import (
    added,
    dummies,
    inputs,
    kernel_at,
    kernel_diagonal,
    positive_part,
    row_sum,
    squared_norm,
)
from npivo.curve.nodes import Clip, Constant, Exp, KernelAt, LevelTable, Node, Spline, Stack
from npivo.curve.stored import StoredCurve
from npivo.kernels import Gaussian
from npivo.schema import Schema

_UNSEEN_SLOPE, _FAR_DOSE, _JITTER = 0.5, 4.0, 1e-9
_ROUNDING = np.array([[-1e-12], [1e-12]])  # keeps the rows that set a proxy's limits within them


def tuned_curve(schema: Schema, curve: Any) -> StoredCurve:
    """Of `KernelIV` and `KernelProximal`."""
    x, o, linear = inputs(schema, "x", "o", "linear")
    parts, encoded = curve.columns, Stack((x, o))
    points = _points(parts.layout, x, o)
    exogenous = (Constant(1.0), o, linear, *_covariate_columns(parts, points, o))
    columns: Node = Stack((*exogenous, *_treatment_columns(parts, points)))
    variance = squared_norm(encoded - Clip(encoded, *curve.ranges)) * _UNSEEN_SLOPE**2
    variance += _beyond_knots(curve, Stack(exogenous).width)
    variance += _beyond_landmarks(curve, points)
    if len(curve.overlap.columns):
        free, held = columns, _points(parts.layout, _held_proxies(curve.overlap, x, o), o)
        columns = Stack((*exogenous, *_treatment_columns(parts, held)))
        variance += squared_norm((free - columns) @ curve.coefficients)
    starts = curve.outcome_effects.starts
    if len(starts):
        columns -= LevelTable(starts, curve.column_effects.table)
        variance += LevelTable(starts, curve.level_variances[:, None])
    level = LevelTable(starts, curve.outcome_effects.table)
    return StoredCurve(columns, curve.coefficients, level, variance)


def published_curve(schema: Schema, curve: Any) -> StoredCurve:
    """Of `Kernel2SLS`: the reference fit's regressors, then the published expansion."""
    x, o, linear, absorbed = inputs(schema, "x", "o", "linear", "absorbed")
    units, basis, expansion = curve.design.units, curve.design.second, curve.expansion
    seen_x, seen_o = x * units.x.scale + units.x.shift, o * units.o.scale + units.o.shift
    joint = _nystrom(basis, seen_x, seen_o)
    alone = _nystrom(curve.design.covariates, seen_o[:0], seen_o)
    levels = [dummies(absorbed[at], count) for at, count in enumerate(units.absorbed_levels)]
    along_x = kernel_at(seen_x, expansion.kernel_x, expansion.x)
    along_o = kernel_at(seen_o, expansion.kernel_o, expansion.o)
    if expansion.weights.ndim == 2:
        published = row_sum((along_x @ expansion.weights) * along_o)
    else:
        published = (along_x * along_o) @ expansion.weights
    columns = Stack((joint, x, alone, o, Constant(1.0), linear, *levels, published))
    whole = kernel_diagonal(seen_x, basis.kernel) * kernel_diagonal(seen_o, basis.covariate_kernel)
    variance = positive_part(whole - squared_norm(joint)) * (1 / basis.mean_diagonal)
    return StoredCurve(columns, curve.coefficients, Constant(0.0), variance)


def _nystrom(basis: Any, own: Node, o: Node) -> Node:
    along_o = kernel_at(o, basis.covariate_kernel, basis.covariate_landmarks)
    return (kernel_at(own, basis.kernel, basis.landmarks) * along_o) @ basis.whitening


def _points(layout: Any, x: Node, o: Node) -> Node:
    return Stack((x[layout.treatment_columns] - layout.treatment_means, o))


def _held_proxies(overlap: Any, x: Node, o: Node) -> Node:
    log_spread = Clip(o, -_FAR_DOSE, _FAR_DOSE) @ overlap.log_spread
    scaled = (x[overlap.columns] - (o @ overlap.typical + overlap.offsets)) * Exp(log_spread * -1)
    moves = (Clip(scaled, *(overlap.limits + _ROUNDING)) - scaled) * Exp(log_spread)
    return x + moves @ np.eye(x.width)[overlap.columns]


def _covariate_columns(parts: Any, points: Node, o: Node) -> list[Node]:
    curved = [_kernel_sum(trend.curved, points) for trend in parts.trends]
    baselines = [_kernel_sum(trend.baseline, points) for trend in parts.trends]
    along = [
        _waves(trend.waves, (o @ trend.direction + baseline - trend.center) * (1 / trend.scale))
        for trend, baseline in zip(parts.trends, baselines, strict=True)
    ]
    kernels = [_bumps(term.bumps, points) for term in parts.covariate_terms]
    return [*curved, *baselines, *along, *kernels]


def _treatment_columns(parts: Any, points: Node) -> list[Node]:
    width = len(parts.layout.treatment_columns)
    curved = np.flatnonzero(parts.layout.continuous[:width])
    waves = [_waves(each, points[at]) for at, each in zip(curved, parts.waves, strict=True)]
    columns = [points[:width], *waves, *(_modes(each, points) for each in parts.joint)]
    for product in parts.products:
        if product.term.multiplier is None:
            (modes,) = parts.interacting
            factor = _modes(modes, points) @ product.loadings
        else:
            factor = points[product.term.multiplier]
        columns.append(factor * (_bumps(product.covariate_bumps, points) - product.covariate_means))
    return columns


def _beyond_knots(curve: Any, exogenous_width: int) -> float:
    """The variance of detail finer than the treatments' splines."""
    variance, stop = 0.0, exogenous_width + len(curve.columns.layout.treatment_columns)
    for waves in curve.columns.waves:
        count = waves.values.shape[1]
        finest, stop = curve.coefficients[stop + (count * 3 + 3) // 4 : stop + count], stop + count
        variance += 0.0 if waves.complete else 3 * float(finest @ finest)
    return variance


def _beyond_landmarks(curve: Any, points: Node) -> Node:
    parts, variances = curve.columns, []
    for term in (*parts.covariate_terms, *(product.term for product in parts.products)):
        kernel = _bumps(term.bumps, points)
        gram = kernel.kernel.block(kernel.landmarks, kernel.landmarks)
        with single_threaded_blas():
            whitener = linalg.inv(linalg.cholesky(gram + _JITTER * np.eye(len(gram))))
        lost = positive_part(Constant(1.0) - squared_norm(kernel @ whitener))
        if term.multiplier is not None:
            lost *= squared_norm(points[term.multiplier])
        variances.append(lost * (curve.noise * term.amplitude))
    return added(variances)


def _bumps(bumps: Any, points: Node) -> KernelAt:
    return KernelAt(points[bumps.columns], Gaussian(tuple(bumps.lengthscales)), bumps.landmarks)


def _kernel_sum(kernels: Any, points: Node) -> Node:
    pairs = zip(kernels.terms, kernels.coefficients, strict=True)
    return added(_bumps(term.bumps, points) @ weights for term, weights in pairs)


def _modes(modes: Any, points: Node) -> Node:
    lines = points[modes.bumps.columns[: len(modes.lines) - 1]] @ modes.lines[1:] + modes.lines[0]
    return _bumps(modes.bumps, points) @ modes.rotation - lines


def _waves(waves: Any, along: Node) -> Node:
    return Spline(along, waves.knots, waves.values, waves.bends)
