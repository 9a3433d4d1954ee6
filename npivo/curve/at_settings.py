"""An expression at many settings of one variable, for about the cost of one.

Most of a curve's columns read only that variable, or only others, or are a product of two such.
Each factor is then evaluated once: at the settings, or at the rows.
"""

from __future__ import annotations

from dataclasses import fields, replace

import numpy as np

from npivo.arrays import Floats, Mask
from npivo.curve.nodes import (
    Affine,
    Constant,
    Evaluation,
    Input,
    LevelTable,
    Node,
    Product,
    Select,
    Stack,
    Sum,
)
from npivo.rows.block import Block
from npivo.schema import Variable

_ONE = Constant(1.0)


class AtSettings:
    """Sums of a node's values, or of its slopes, at the `settings` (S, width) of a variable.

    `mixes` (T, S) has each sum's weights, and `weights` (G, rows) those of some totals over rows.
    """

    def __init__(
        self,
        block: Block,
        weights: Floats,
        variable: Variable,
        settings: Floats,
        mixes: Floats,
        slope_in: Variable | None,
    ) -> None:
        self.block, self.weights, self.variable = block, weights, variable
        self.settings, self.mixes, self.slope_in = settings, mixes, slope_in
        self._at_rows = Evaluation(block, slope_in)
        self._at_settings = self._set(block.take(np.zeros(len(settings), np.int64)), settings)
        self._read: dict[Node, Mask] = {}

    def linearise(self, node: Node, coefficients: Floats) -> tuple[Floats, Floats]:
        """The columns' totals (G, T, width), and the columns times the coefficients (rows, T)."""
        if factors := self._factors(node):
            # Only one of the two can have a slope in any one variable.
            if self.slope_in == self.variable:
                along = self._at_settings.dense_slope(factors[0])
                across = self._at_rows.value(factors[1])
            else:
                along = self._at_settings.value(factors[0])
                across = self._of(self._at_rows, factors[1])
            along = self.mixes @ along
            totals = (self.weights @ across)[:, None] * along
            scaled = along * coefficients
            if across.shape[1] == 1:
                return totals, across * scaled.sum(axis=1)
            return totals, across @ scaled.T
        if isinstance(node, Stack):
            edges = np.cumsum([part.width for part in node.parts])[:-1]
            found = list(map(self.linearise, node.parts, np.split(coefficients, edges)))
            return np.dstack([each[0] for each in found]), np.sum([each[1] for each in found], 0)
        if isinstance(node, Sum) and node.left.width == node.right.width:
            left, right = (self.linearise(each, coefficients) for each in (node.left, node.right))
            return left[0] + right[0], left[1] + right[1]
        if isinstance(node, Affine) and node.weights is not None and node.shift is None:
            if node.weights.ndim == 2:
                totals, values = self.linearise(node.of, node.weights @ coefficients)
                return totals @ node.weights, values
            totals, values = self.linearise(node.of, node.weights * coefficients)
            return totals * node.weights, values
        if isinstance(node, Affine) and node.weights is None and node.shift is not None:
            return self.linearise(node.of + _ONE @ node.shift[None], coefficients)
        return self._one_by_one(node, coefficients)

    def _one_by_one(self, node: Node, coefficients: Floats) -> tuple[Floats, Floats]:
        totals, values = [], []
        for setting in self.settings:
            at = self._set(self.block, setting)
            at.adopt(self._at_rows, self._is_fixed)
            columns = self._of(at, node)
            totals.append(self.weights @ columns)
            values.append(columns @ coefficients)
            self._at_rows.adopt(at, self._is_fixed)
        return self.mixes @ np.stack(totals, axis=1), np.column_stack(values) @ self.mixes.T

    def _set(self, block: Block, settings: Floats) -> Evaluation:
        values = getattr(block, self.variable.role).copy()
        values[:, self.variable.columns] = settings
        return Evaluation(replace(block, **{self.variable.role: values}), self.slope_in)

    def _is_fixed(self, node: Node) -> bool:
        return not self._reads(node)[0].any()

    def _of(self, at: Evaluation, node: Node) -> Floats:
        return at.dense_slope(node) if self.slope_in else at.value(node)

    def _factors(self, node: Node) -> tuple[Node, Node] | None:
        """One that reads only the variable and one that does not read it, if there are such."""
        pairs: list[tuple[Node, Node]] = [(_ONE, node), (node, _ONE)]
        if isinstance(node, Product):
            pairs += [(node.left, node.right), (node.right, node.left)]
        for along, across in pairs:
            if not self._reads(along)[1].any() and self._is_fixed(across):
                return along, across
        return None

    def _reads(self, node: Node) -> Mask:
        """(2, width): whether each column may read the variable, and whether anything else."""
        if node not in self._read:
            self._read[node] = np.broadcast_to(self._trace(node), (2, node.width))
        return self._read[node]

    def _trace(self, node: Node) -> Mask:
        if isinstance(node, Input):
            own = np.zeros(node.width, bool)
            if node.role == self.variable.role:
                own[self.variable.columns] = True
            return np.array([own, ~own])
        if isinstance(node, LevelTable):
            return np.array([[False], [True]])
        if isinstance(node, Select):
            return self._reads(node.of)[:, node.columns]
        if isinstance(node, Stack):
            return np.hstack([self._reads(part) for part in node.parts])
        if isinstance(node, Affine) and (node.weights is None or node.weights.ndim == 1):
            return self._reads(node.of)
        held = (getattr(node, field.name) for field in fields(node))
        inner = [self._reads(each) for each in held if isinstance(each, Node)]
        return np.asarray(np.hstack([np.zeros((2, 0), bool), *inner]).any(axis=1, keepdims=True))
