"""How a term such as `np.log(price)` follows from its column, and the way back."""

from __future__ import annotations

import ast
import math
import re
from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.data.expressions import Expression

Steps = tuple[tuple[str, float], ...]  # "add", "times" or "power" with its number, or "log"

_LOG = ("log", 0.0)
_FUNCTIONS: dict[str, Steps] = {
    "I": (),
    "sqrt": (("power", 0.5),),
    "log": (_LOG,),
    "log1p": (("add", 1.0), _LOG),
    "log2": (_LOG, ("times", 1 / math.log(2))),
    "log10": (_LOG, ("times", 1 / math.log(10))),
}
_DIGITS = 12


@dataclass(frozen=True)
class ColumnMap:
    column: str
    steps: Steps = ()

    @property
    def is_linear(self) -> bool:
        return all(kind in ("add", "times") for kind, _ in self.steps)

    def with_slope(self, values: Floats) -> tuple[Floats, Floats]:
        """The term and its derivative in the column; not finite where it has no value."""
        slope = np.ones(np.shape(values))
        with np.errstate(all="ignore"):
            for kind, number in self.steps:
                if kind == "add":
                    values = values + number
                elif kind == "times":
                    values, slope = values * number, slope * number
                elif kind == "log":
                    values, slope = np.log(values), slope / values
                else:
                    values, slope = values**number, slope * number * values ** (number - 1)
        return values, slope

    def inverse(self, values: Floats) -> Floats:
        """Rounded, since a rule such as `price >= 12` must not meet 11.999999999999998."""
        for kind, number in reversed(self.steps):
            if kind == "add":
                values = np.where(np.isclose(values, number, 10.0**-_DIGITS, 0), 0, values - number)
            elif kind == "times":
                values = values / number
            else:
                values = np.exp(values) if kind == "log" else values ** (1 / number)
        sizes = np.floor(np.log10(np.where(values == 0, 1.0, np.abs(values))))
        unit = 10.0 ** (_DIGITS - sizes).clip(0, 300)
        return np.asarray(np.rint(values * unit) / unit)


def columns_of(expression: Expression) -> set[str]:
    """The columns behind a term. R sends finished columns, whose names are their code."""
    if expression.code or not re.search(r"\w\(|:", expression.name):
        return set(expression.sources)
    return set(re.findall(r"(?<![\w.])[^\W\d][\w.]*(?![\w.(])", expression.name))


def column_map(expression: Expression) -> ColumnMap | None:
    """None for a term that is no chain of logarithms, roots and arithmetic on one column."""
    if not expression.code and not re.match(r"[\w.]+\(", expression.name):
        return ColumnMap(expression.name)
    try:
        tree = ast.parse(expression.code or expression.name, mode="eval").body
    except (SyntaxError, ValueError):
        return ColumnMap(expression.name)
    found = _chain(tree)
    if found and expression.code:
        return ColumnMap(expression.sources[0], found.steps)
    return found


def _chain(node: ast.expr) -> ColumnMap | None:
    steps: Steps
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()):
            return ColumnMap(ast.unparse(node))
        case ast.Call(func=function, args=[inner], keywords=[]):
            if (name := ast.unparse(function).removeprefix("np.")) not in _FUNCTIONS:
                return None
            steps = _FUNCTIONS[name]
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            steps = (("times", -1.0),)
        case ast.BinOp(left=inner, op=op, right=other) if number := _number(other):
            steps = _arithmetic(op, number, number_first=False)
        case ast.BinOp(left=other, op=op, right=inner) if number := _number(other):
            steps = _arithmetic(op, number, number_first=True)
        case _:
            return None
    if not steps and not isinstance(node, ast.Call):
        return None
    found = _chain(inner)
    return found and ColumnMap(found.column, found.steps + steps)


def _number(node: ast.expr) -> float:
    """0 for anything else, which no invertible step has a use for."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return -_number(inner)
    return 0.0


def _arithmetic(operator: ast.operator, number: float, number_first: bool) -> Steps:
    match operator:
        case ast.Add():
            return (("add", number),)
        case ast.Mult():
            return (("times", number),)
        case ast.Sub():
            return (("times", -1.0), ("add", number)) if number_first else (("add", -number),)
        case ast.Div():
            return (
                (("power", -1.0), ("times", number)) if number_first else (("times", 1 / number),)
            )
    return ()
