"""Expressions whose values are columns, (rows, width), with their forward derivatives.

Saved fits hold these nodes, so what one computes may never change. A node is its identity: one that
several others read is evaluated, and saved, once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from npivo._compiled.cosine import cosine
from npivo._compiled.splines import spline_values
from npivo.arrays import Floats, Integers
from npivo.kernels import Kernel
from npivo.rows.block import Block
from npivo.schema import Role, Variable

_FEWEST_WEIGHTS_FOR_BLAS = 65


class Evaluation:
    """The values of nodes at some rows, and their slopes in one variable, each computed once."""

    def __init__(self, block: Block, variable: Variable | None = None) -> None:
        self.block, self.variable = block, variable
        self._values: dict[Node, Floats] = {}
        self._slopes: dict[Node, Floats | None] = {}

    def value(self, node: Node) -> Floats:
        if node not in self._values:
            self._values[node] = node.value(self)
        return self._values[node]

    def slope(self, node: Node) -> Floats | None:
        """None stands for zeros, so that what does not read the variable costs nothing."""
        if node not in self._slopes:
            self._slopes[node] = node.slope(self)
        return self._slopes[node]

    def adopt(self, other: Evaluation, alike: Callable[[Node], bool]) -> None:
        """Take over the other's values of the nodes that are `alike` at both blocks."""
        self._values |= {node: value for node, value in other._values.items() if alike(node)}

    def dense_slope(self, node: Node) -> Floats:
        slope = self.slope(node)
        return np.zeros((len(self.block), node.width)) if slope is None else slope


@dataclass(frozen=True, eq=False)
class Node(ABC):
    """`+`, `-` and `*` act by element, on nodes or numbers, and broadcast a single column.

    `@` takes a matrix, or a vector for a result of one column.
    """

    __array_ufunc__ = None  # an array on the left must defer to these operators

    def __post_init__(self) -> None:
        # Products round according to the layout, which must therefore survive saving.
        for field in fields(self):
            if isinstance(held := getattr(self, field.name), np.ndarray):
                object.__setattr__(self, field.name, np.ascontiguousarray(held))

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def value(self, at: Evaluation) -> Floats: ...

    @abstractmethod
    def slope(self, at: Evaluation) -> Floats | None: ...

    def __add__(self, other: Node | ArrayLike) -> Node:
        if isinstance(other, Node):
            return Sum(self, other)
        return Affine(self, None, self._by_column(other))

    def __sub__(self, other: Node | ArrayLike) -> Node:
        return self + (other * -1.0 if isinstance(other, Node) else np.negative(other))

    def __mul__(self, other: Node | ArrayLike) -> Node:
        if isinstance(other, Node):
            return Product(self, other)
        return Affine(self, self._by_column(other), None)

    def __matmul__(self, weights: Floats) -> Node:
        return Affine(self, weights if weights.ndim == 2 else weights[:, None], None)

    def __getitem__(self, columns: slice | ArrayLike) -> Node:
        chosen = columns if isinstance(columns, slice) else np.array(columns, np.int64, ndmin=1)
        return Select(self, np.arange(self.width)[chosen])

    def _by_column(self, numbers: ArrayLike) -> Floats:
        return np.full(self.width, numbers, np.float64)


@dataclass(frozen=True, eq=False)
class Constant(Node):
    number: float

    @property
    def width(self) -> int:
        return 1

    def value(self, at: Evaluation) -> Floats:
        return np.full((len(at.block), 1), self.number, np.float64)

    def slope(self, at: Evaluation) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Input(Node):
    """The encoded columns of one role."""

    role: Role
    columns: int

    @property
    def width(self) -> int:
        return self.columns

    def value(self, at: Evaluation) -> Floats:
        return np.ascontiguousarray(vars(at.block)[self.role], np.float64)

    def slope(self, at: Evaluation) -> Floats | None:
        if at.variable is None or at.variable.role != self.role:
            return None
        slope = np.zeros((len(at.block), self.columns))
        slope[:, at.variable.start] = 1.0
        return slope


@dataclass(frozen=True, eq=False)
class LevelTable(Node):
    """The sum over the absorbed factors of the table's row for each one's level."""

    starts: Integers  # each factor's first row of the table
    table: Floats
    power: int = 1  # of the loadings; 2 for a table of variances

    def __post_init__(self) -> None:
        """A look-up is exact in any layout, so a vast table need not be copied."""

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def value(self, at: Evaluation) -> Floats:
        total = np.zeros((len(at.block), self.width))
        places = at.block.absorbed + self.starts
        for codes, loadings in zip(places.T, at.block.level_loadings.T**self.power, strict=True):
            total += self.table[codes] * loadings[:, None]
        return total

    def slope(self, at: Evaluation) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Select(Node):
    of: Node
    columns: Integers

    @property
    def width(self) -> int:
        return len(self.columns)

    def value(self, at: Evaluation) -> Floats:
        return at.value(self.of).take(self.columns, axis=1)

    def slope(self, at: Evaluation) -> Floats | None:
        if (inner := at.slope(self.of)) is None:
            return None
        chosen = inner.take(self.columns, axis=1)
        return chosen if chosen.any() else None


@dataclass(frozen=True, eq=False)
class Stack(Node):
    parts: tuple[Node, ...]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def value(self, at: Evaluation) -> Floats:
        return np.hstack([at.value(part) for part in self.parts])

    def slope(self, at: Evaluation) -> Floats | None:
        if all(at.slope(part) is None for part in self.parts):
            return None
        return np.hstack([at.dense_slope(part) for part in self.parts])


@dataclass(frozen=True, eq=False)
class Affine(Node):
    """`of` times a matrix, or times a vector by column, plus a shift. None leaves either out."""

    of: Node
    weights: Floats | None
    shift: Floats | None

    @property
    def width(self) -> int:
        return self.of.width if self.weights is None else self.weights.shape[-1]

    def value(self, at: Evaluation) -> Floats:
        values = self._weighted(at.value(self.of))
        return values if self.shift is None else values + self.shift

    def slope(self, at: Evaluation) -> Floats | None:
        inner = at.slope(self.of)
        return None if inner is None else self._weighted(inner)

    def _weighted(self, values: Floats) -> Floats:
        if self.weights is None:
            return values
        if self.weights.ndim == 1:
            return values * self.weights
        # In thin or tiny products BLAS would round a row according to its place in the block.
        if self.weights.shape[1] == 1:
            return np.asarray(np.einsum("ij,j->i", values, self.weights[:, 0]))[:, None]
        if self.weights.size < _FEWEST_WEIGHTS_FOR_BLAS:
            return np.asarray(np.einsum("ij,jk->ik", values, self.weights))
        return values @ self.weights


@dataclass(frozen=True, eq=False)
class _Pair(Node):
    left: Node
    right: Node

    @property
    def width(self) -> int:
        left = self.left.width
        return self.right.width if left == 1 else left


@dataclass(frozen=True, eq=False)
class Sum(_Pair):
    def value(self, at: Evaluation) -> Floats:
        return at.value(self.left) + at.value(self.right)

    def slope(self, at: Evaluation) -> Floats | None:
        total = _added(at.slope(each) for each in (self.left, self.right))
        if total is None or total.shape[1] == self.width:
            return total
        return total.repeat(self.width, axis=1)


@dataclass(frozen=True, eq=False)
class Product(_Pair):
    def value(self, at: Evaluation) -> Floats:
        return at.value(self.left) * at.value(self.right)

    def slope(self, at: Evaluation) -> Floats | None:
        return _added(
            slope * at.value(other)
            for one, other in ((self.left, self.right), (self.right, self.left))
            if (slope := at.slope(one)) is not None
        )


@dataclass(frozen=True, eq=False)
class KernelAt(Node):
    """The kernel between each row and each landmark."""

    of: Node
    kernel: Kernel
    landmarks: Floats

    @property
    def width(self) -> int:
        return len(self.landmarks)

    def value(self, at: Evaluation) -> Floats:
        return self.kernel.block(at.value(self.of), self.landmarks)

    def slope(self, at: Evaluation) -> Floats | None:
        if (inner := at.slope(self.of)) is None:
            return None
        return _added(
            self.kernel.block_gradient(at.value(self.of), self.landmarks, column)
            * inner[:, [column]]
            for column in np.flatnonzero(inner.any(axis=0)).tolist()
        )


@dataclass(frozen=True, eq=False)
class _Mapped(Node):
    """A function of one number, applied to each element."""

    of: Node

    @property
    def width(self) -> int:
        return self.of.width

    @abstractmethod
    def derivative(self, at: Evaluation) -> Floats: ...

    def slope(self, at: Evaluation) -> Floats | None:
        inner = at.slope(self.of)
        return None if inner is None else self.derivative(at) * inner


@dataclass(frozen=True, eq=False)
class Spline(_Mapped):
    """Natural cubic splines of one column, which are linear beyond the knots."""

    knots: Floats
    values: Floats  # (knots, splines)
    bends: Floats  # the second derivatives there

    def __post_init__(self) -> None:
        super().__post_init__()
        # The compiled loop checks no bounds, and these arrays may come from a file.
        if self.bends.shape != self.values.shape or not len(self.values) == len(self.knots) > 1:
            raise ValueError("a spline needs a value and a bend at each of two or more knots")

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def value(self, at: Evaluation) -> Floats:
        return spline_values(at.value(self.of)[:, 0], self.knots, self.values, self.bends)

    def derivative(self, at: Evaluation) -> Floats:
        return spline_values(at.value(self.of)[:, 0], self.knots, self.values, self.bends, True)


@dataclass(frozen=True, eq=False)
class Clip(_Mapped):
    """On a limit itself, the slope is that of the inside."""

    low: Floats | float
    high: Floats | float

    def value(self, at: Evaluation) -> Floats:
        return at.value(self.of).clip(self.low, self.high)

    def derivative(self, at: Evaluation) -> Floats:
        return np.asarray(at.value(self) == at.value(self.of), np.float64)


@dataclass(frozen=True, eq=False)
class Exp(_Mapped):
    def value(self, at: Evaluation) -> Floats:
        return np.exp(at.value(self.of))

    def derivative(self, at: Evaluation) -> Floats:
        return at.value(self)


@dataclass(frozen=True, eq=False)
class Cosine(_Mapped):
    def value(self, at: Evaluation) -> Floats:
        return cosine(at.value(self.of))

    def derivative(self, at: Evaluation) -> Floats:
        return -np.sin(at.value(self.of))


@dataclass(frozen=True, eq=False)
class Step(Node):
    """1 where a value is above its column's threshold, else 0. One column may meet them all."""

    of: Node
    thresholds: Floats

    @property
    def width(self) -> int:
        return len(self.thresholds)

    def value(self, at: Evaluation) -> Floats:
        return (at.value(self.of) > self.thresholds).astype(np.float64)

    def slope(self, at: Evaluation) -> None:
        return None


def _added(slopes: Iterable[Floats | None]) -> Floats | None:
    present = [slope for slope in slopes if slope is not None]
    return reduce(np.add, present) if present else None
