"""Check a file's records before anything is computed from them."""

from __future__ import annotations

import ast
import dataclasses
import math
import operator
from collections.abc import Callable, Iterator
from functools import cache
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from npivo.data.expressions import Expression
from npivo.data.limits import MAX_COLUMNS
from npivo.data.transforms import STATEFUL, FormulaicBasis

_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)
_PLAIN = (str, tuple, dict, np.ndarray, NoneType)
_GROWTH = {ast.Add: operator.add, ast.Sub: operator.add, ast.Mult: operator.mul}
_GROWTH |= {ast.Pow: math.pow, ast.LShift: lambda value, bits: value * math.pow(2, bits)}


def mistyped_fields(record: Any, seen: set[int]) -> Iterator[str]:
    """The fields, at any depth, that do not hold what their annotations say."""
    if id(record) in seen:
        return
    seen.add(id(record))
    for field in dataclasses.fields(record):
        value, hint = getattr(record, field.name), _hints(type(record))[field.name]
        if not _suits(value, hint):
            yield field.name
        for item in value if isinstance(value, tuple) else (value,):
            if dataclasses.is_dataclass(item):
                yield from mistyped_fields(item, seen)


def _suits(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_suits(value, part) for part in parts)
    if kind is tuple and isinstance(value, tuple) and parts[-1:] == (...,):
        return all(_suits(item, parts[0]) for item in value)
    if kind in (int, float, bool):
        return isinstance(value, Real)
    if kind in _PLAIN or dataclasses.is_dataclass(kind):
        return isinstance(value, kind)  # type: ignore[arg-type]
    return kind is Any or value is not None


def is_unbounded(expression: Expression) -> bool:
    """Whether a few characters of the term could ask for any amount of memory."""
    constants = {name: ast.parse(text, mode="eval") for name, text in expression.constants.items()}
    try:
        _Sizes(constants).of(ast.parse(expression.code or "0", mode="eval"))
    except (OverflowError, RecursionError):
        return True
    return False


class _Sizes:
    """Raises OverflowError at a repeated list or text, a vast number or a vast basis."""

    def __init__(self, constants: dict[str, ast.Expression]) -> None:
        self.constants = constants

    def of(self, node: ast.AST) -> float | str | None:
        """A bound on a constant's size; "sequence"; or None for what has a value for each row."""
        if isinstance(node, ast.Name):
            return self.of(self.constants[node.id]) if node.id in self.constants else None
        if isinstance(node, ast.Constant):
            return float(abs(node.value)) if isinstance(node.value, int | float) else "sequence"
        if isinstance(node, ast.Call):
            return self._call(node)
        parts = [self.of(part) for part in ast.iter_child_nodes(node) if hasattr(part, "lineno")]
        if isinstance(node, ast.List | ast.Tuple):
            return "sequence"
        if isinstance(node, ast.BinOp):
            return self._arithmetic(node.op, *parts)
        return None if None in parts or not parts else parts[0] if len(parts) == 1 else 1.0

    def _call(self, node: ast.Call) -> float | None:
        self.of(node.func)
        sizes = [self.of(each) for each in node.args]
        named = {each.arg: self.of(each.value) for each in node.keywords}
        if isinstance(STATEFUL.get(ast.unparse(node.func)), FormulaicBasis):
            widths = [*sizes[1:2], named.get("df"), named.get("degree")]
            if any(isinstance(width, float) and width > MAX_COLUMNS for width in widths):
                raise OverflowError
        first = sizes[0] if sizes and ast.unparse(node.func) in ("int", "abs", "round") else None
        return math.inf if isinstance(first, str) else first

    @staticmethod
    def _arithmetic(operation: ast.operator, left: Any, right: Any) -> float | str | None:
        if "sequence" in (left, right):
            if isinstance(operation, ast.Mult | ast.Mod):
                raise OverflowError
            return "sequence"
        if left is None or right is None:
            return None
        if type(operation) not in _GROWTH:
            return float(left / right if isinstance(operation, ast.Div) and right else left + right)
        if math.isinf(size := float(_GROWTH[type(operation)](left, right))):
            raise OverflowError
        return size
