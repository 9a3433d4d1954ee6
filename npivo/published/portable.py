"""The published estimator's f as a `StoredCurve`, with the same columns in the same order."""

from __future__ import annotations

from npivo.curve.idioms import (
    dummies,
    inputs,
    kernel_at,
    kernel_diagonal,
    positive_part,
    row_sum,
    squared_norm,
)
from npivo.curve.nodes import Constant, Node, Stack
from npivo.curve.stored import StoredCurve
from npivo.data.schema import Schema
from npivo.published.basis import Basis
from npivo.published.curve import Expansion, PublishedCurve


def stored_curve(schema: Schema, curve: PublishedCurve) -> StoredCurve:
    x, o, linear, absorbed = inputs(schema, "x", "o", "linear", "absorbed")
    units, basis = curve.design.units, curve.design.second
    seen_x, seen_o = x * units.x.scale + units.x.shift, o * units.o.scale + units.o.shift
    joint = _features(basis, seen_x, seen_o)
    alone = _features(curve.design.covariates, seen_o[:0], seen_o)
    levels = [dummies(absorbed[at], count) for at, count in enumerate(units.absorbed_levels)]
    expansion = _expansion(curve.expansion, seen_x, seen_o)
    columns = Stack((joint, x, alone, o, Constant(1.0), linear, *levels, expansion))
    whole = kernel_diagonal(seen_x, basis.kernel) * kernel_diagonal(seen_o, basis.covariate_kernel)
    variance = positive_part(whole - squared_norm(joint)) * (1 / basis.mean_diagonal)
    return StoredCurve(columns, curve.coefficients, Constant(0.0), variance)


def _features(basis: Basis, own: Node, o: Node) -> Node:
    along_o = kernel_at(o, basis.covariate_kernel, basis.covariate_landmarks)
    return (kernel_at(own, basis.kernel, basis.landmarks) * along_o) @ basis.whitening


def _expansion(expansion: Expansion, x: Node, o: Node) -> Node:
    along_x, weights = kernel_at(x, expansion.kernel_x, expansion.x), expansion.weights
    along_o = kernel_at(o, expansion.kernel_o, expansion.o)
    if weights.ndim == 2:
        return row_sum((along_x @ weights) * along_o)
    return (along_x * along_o) @ weights
