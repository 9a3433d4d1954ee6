"""Common expressions, written in the nodes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from npivo.arrays import Floats
from npivo.curve.nodes import Clip, Constant, Input, KernelAt, Node, Step, Sum
from npivo.kernels import Kernel, Linear
from npivo.schema import Role, Schema


def inputs(schema: Schema, *roles: Role) -> list[Node]:
    return [Input(role, schema.width(role)) for role in roles]


def added(nodes: Iterable[Node]) -> Node:
    """Their sum, which is 0 where there are none."""
    listed = list(nodes)
    return reduce(Sum, listed) if listed else Constant(0.0)


def row_sum(of: Node) -> Node:
    return of @ np.ones(of.width)


def squared_norm(of: Node) -> Node:
    return row_sum(of * of)


def positive_part(of: Node) -> Node:
    return Clip(of, 0.0, math.inf)


def dummies(codes: Node, levels: int) -> Node:
    """A 0/1 column for each level, from one column of codes."""
    below = np.arange(levels, dtype=np.float64) - 0.5
    return Step(codes, below) - Step(codes, below + 1)


def kernel_at(of: Node, kernel: Kernel, landmarks: Floats) -> Node:
    """Every kernel is 1 on no columns; one column of ones broadcasts at no cost."""
    return KernelAt(of, kernel, landmarks) if of.width else Constant(1.0)


def kernel_diagonal(of: Node, kernel: Kernel) -> Node:
    return squared_norm(of) + 1.0 if isinstance(kernel, Linear) else Constant(1.0)
