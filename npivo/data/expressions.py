"""One term of a formula as plain data, and its evaluation on a table.

A formula is code. While a model has its `Scope`, a term may run anything that its author could.
Without one, as after loading from a file, only the transforms on the allow-lists run.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_series

from npivo.arrays import Mask
from npivo.data import transforms
from npivo.data.columns import Column, as_column
from npivo.data.syntax import QUOTED, Factors
from npivo.data.table import Table, is_dask, no_such_column
from npivo.errors import NpivoError

_ALLOWED_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
    *(ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
)
_SEES_MISSING = re.compile(r"\b(fillna|isna|isnull|notna|notnull|isnan|isfinite|nan_to_num)\b")


class Scope:
    """The user's functions and variables, and with them the consent to run any term.

    It is no dataclass on purpose: no file of plain data can hold one.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = dict(values)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, str]]:
        modules = {k: v.__name__ for k, v in self.values.items() if isinstance(v, ModuleType)}
        return {k: v for k, v in self.values.items() if k not in modules}, modules

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, str]]) -> None:
        self.values = state[0] | {name: import_module(path) for name, path in state[1].items()}


@dataclass(frozen=True)
class Expression:
    name: str
    sources: tuple[str, ...]  # the columns that it reads
    code: str = ""  # Python in which _0, _1, ... are the sources; none for a bare column
    constants: dict[str, str] = field(default_factory=dict)  # the user's, as literals
    foreign: tuple[str, ...] = ()  # names that only a Scope can supply
    states: tuple[str, ...] = ()  # of its stateful calls, innermost first, as literals
    rowwise: bool = True  # a row's value depends on that row alone
    absorbs: bool = False  # a slope for each level stays a factor and its numbers

    @property
    def needs_consent(self) -> bool:
        return bool(self.code) and (bool(self.foreign) or not _is_allowed(self._tree()))

    @property
    def sees_missing(self) -> bool:
        """Whether it handles missing values itself, as `x.fillna(0)` does."""
        return bool(_SEES_MISSING.search(self.code))

    @property
    def stateful_calls(self) -> list[transforms.Stateful]:
        calls = _stateful_calls(self._tree()) if self.code else []
        return [transforms.STATEFUL[ast.unparse(call.func)] for call in calls]

    def may_run(self, scope: object) -> bool:
        # A forged file may put any plain data in the place of the scope.
        return isinstance(scope, Scope) or not self.needs_consent

    def evaluate(self, table: Table, scope: Scope | None, new: bool = False) -> dict[str, Column]:
        """Its one or more columns, by name."""
        if not self.code:
            return {self.name: as_column(table.column(self.sources[0]), self.name)}
        result = self._run(table, scope)
        if isinstance(result, transforms.Slopes) and self.absorbs:
            named = result.absorbed(self.name)
        else:
            named = self._named(result, new)
        absent = np.zeros(len(table), bool)
        for source in () if self.sees_missing else self.sources:
            absent |= table.column(source).isna().to_numpy()
        return {name: _masked(name, part, absent) for name, part in named.items()}

    def _named(self, result: Any, new: bool) -> dict[str, Any]:
        if isinstance(result, transforms.Slopes):
            result = result.columns(self.name, check_levels=new)
        elif np.ndim(result) == 2:
            result = dict(enumerate((part for _, part in pd.DataFrame(result).items()), 1))
        if not isinstance(result, dict):
            return {self.name: result}
        return {f"{self.name}[{key}]": part for key, part in result.items()}

    def summarise_next(self, table: Table, scope: Scope, rows: Mask, share: float) -> Any:
        """What this table tells the first stateful call that has no state yet."""
        summarise = self.stateful_calls[len(self.states)].summarise
        return self._run(table, scope, partial(summarise, rows, share))

    def is_rowwise(self, table: Table, scope: Scope) -> bool:
        """Try it: a mean, a rank or a lag gives other values on a few of the rows."""
        if not self.needs_consent or len(table) < 4:
            return True
        rows = np.linspace(len(table) - 2, 1, min(len(table) // 2, 25)).astype(int)
        few = {name: table.column(name).iloc[rows] for name in self.sources}
        whole = self.evaluate(table, scope)
        try:
            part = self.evaluate(Table(table.index[rows], False, added=few), scope)
        except NpivoError:
            return False
        return part.keys() == whole.keys() and all(
            _same(whole[name].take(rows), part[name]) for name in whole
        )

    def _tree(self) -> ast.expr:
        return _parse(self.code, self.name)

    def _run(
        self, table: Table, scope: Scope | None, summarise: Callable[..., Any] | None = None
    ) -> Any:
        if not self.may_run(scope):
            raise NpivoError(
                f"The term {self.name!r} runs code that is not one of npivo's own transforms. If "
                "you trust the file, load it with trust=True; or else give the new data a column "
                f"called {self.name!r}."
            )
        inputs = {f"_{k}": _operand(table, name) for k, name in enumerate(self.sources)}
        tree = self._tree()
        try:
            names: dict[str, Any] = transforms.STATELESS | inputs | {"__builtins__": {}}
            names |= {name: ast.literal_eval(text) for name, text in self.constants.items()}
            if isinstance(scope, Scope):
                names |= {name: scope.values[name] for name in self.foreign if name in scope.values}
            for place, call in enumerate(_stateful_calls(tree)):
                transform = transforms.STATEFUL[ast.unparse(call.func)]
                call.func = ast.Name(alias := f"_call{place}", ast.Load())
                if place == len(self.states):
                    names[alias], tree = summarise, call
                    break
                names[alias] = partial(transform.apply, ast.literal_eval(self.states[place]))
            with np.errstate(all="ignore"):  # NaN and infinity are reported by name later
                return eval(ast.unparse(tree), names)
        except Exception as error:
            raise NpivoError(f"The term {self.name!r} cannot be computed: {error}") from error


def read_term(
    factors: Factors, columns: list[str], variables: Mapping[str, Any], title: str
) -> tuple[Expression, dict[str, Any]]:
    """A term's expression, and what it takes from the caller's `variables`.

    Columns come before variables. A pandas or NumPy vector of the caller's counts as a column.
    """
    name = ":".join(_unquoted(factor) for factor in factors)
    if len(factors) == 1 and name in columns:
        return Expression(name, (name,)), {}
    quoted: dict[str, str] = {}

    def alias(match: re.Match[str]) -> str:
        if not (text := match.group()).startswith("`"):
            return text
        quoted[key := f"_quoted{len(quoted)}"] = text[1:-1]
        return key

    code = ", ".join(re.sub(QUOTED, alias, factor) for factor in factors)
    tree = _parse(f"_interaction({code})" if len(factors) > 1 else code, name)
    resolver = _Resolver(tree, quoted, columns, variables, title)
    tree = resolver.visit(tree)
    sources = tuple(resolver.sources)
    if not sources:
        if isinstance(tree, ast.Name):
            raise no_such_column(name, columns, title)
        raise NpivoError(f"The term {name!r} reads no column of {title}.")
    if isinstance(tree, ast.Name):
        return Expression(sources[0], sources), resolver.taken
    foreign = tuple(key for key in resolver.taken if key not in sources)
    return Expression(name, sources, ast.unparse(tree), resolver.constants, foreign), resolver.taken


def with_short_names(expressions: Iterable[Expression]) -> list[Expression]:
    """Call `C(region)` just `region`, unless another term has that name."""
    expressions = list(expressions)
    names = {expression.name for expression in expressions}
    return [
        replace(each, name=each.sources[0])
        if re.match(r"C\(_0[,)]", each.code)
        and isinstance(each._tree(), ast.Call)
        and each.sources[0] not in names
        else each
        for each in expressions
    ]


class _Resolver(ast.NodeTransformer):
    """Decides what each name means, so that a column may be called `C` or `np`."""

    def __init__(
        self,
        tree: ast.expr,
        quoted: dict[str, str],
        columns: list[str],
        variables: Mapping[str, Any],
        title: str,
    ) -> None:
        self.quoted, self.columns, self.variables, self.title = quoted, columns, variables, title
        self.sources: list[str] = []
        self.constants: dict[str, str] = {}
        self.taken: dict[str, Any] = {}
        nodes = list(ast.walk(tree))
        self.functions = {node.func for node in nodes if isinstance(node, ast.Call)}
        self.functions |= {
            node.value
            for node in nodes
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "np"
        }
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)} | {
            node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store
        }

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return self._source(name)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # R's names, such as log.wage
        is_column = dotted in self.columns and node not in self.functions
        return self._source(dotted) if is_column else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name, called = node.id, node in self.functions
        if name in self.bound or (called and name in (*transforms.STATEFUL, "C", "I")):
            return node
        if name in self.quoted or (name in self.columns and not called):
            return self._source(self.quoted.get(name, name))
        own = transforms.STATELESS.get(name)
        value = self.variables.get(name, own or getattr(builtins, name, None))
        if own is not None and (value is own or (called and not callable(value))):
            return node
        if value is None:
            if called:
                raise NpivoError(f"The formula uses {name!r}, which is not defined.")
            raise no_such_column(name, self.columns, self.title)
        if value is np:
            return ast.Name("np", ast.Load())
        if _is_vector(value):
            self.taken[name] = value
            return self._source(name)
        if (literal := _as_literal(value)) is None:
            self.taken[name] = value
        else:
            self.constants[name] = literal
        return node

    def _source(self, name: str) -> ast.Name:
        if name not in self.columns and name not in self.taken:
            raise no_such_column(name, self.columns, self.title)
        if name not in self.sources:
            self.sources.append(name)
        return ast.Name(f"_{self.sources.index(name)}", ast.Load())


def _is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and len(value) > 25  # a shorter one is a list of knots or bins
    return is_into_series(value) or (is_dask(value) and hasattr(value, "dtype"))


def _as_literal(value: Any) -> str | None:
    if not isinstance(value, int | float | str | list | tuple | np.generic):
        return None
    text = repr(value.item() if isinstance(value, np.generic) else value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None
    return text


def _unquoted(factor: str) -> str:
    return re.sub(r"`([^`]*)`", r"\1", factor)


def _parse(code: str, name: str) -> ast.expr:
    try:
        return ast.parse(f"({code})", mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise NpivoError(
            f"The term {name!r} cannot be read. Join terms with '+', and put a name with spaces "
            "or signs in backticks."
        ) from error


def _stateful_calls(tree: ast.expr) -> list[ast.Call]:
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [call for call in reversed(calls) if ast.unparse(call.func) in transforms.STATEFUL]


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return name in transforms.NUMPY_FUNCTIONS
        case ast.Attribute(value=owner, attr=name):
            return name in transforms.SERIES_ATTRIBUTES and _is_allowed(owner)
        case ast.Name(id="np"):
            return False
    return isinstance(node, _ALLOWED_NODES) and all(map(_is_allowed, ast.iter_child_nodes(node)))


def _operand(table: Table, name: str) -> pd.Series:
    """Numbers become floats, which neither overflow nor depend on the dtype that they came in."""
    series = table.column(name).reset_index(drop=True)
    reordered = series.dtype == "category" and not series.cat.categories.is_monotonic_increasing
    if pd.api.types.is_bool_dtype(series) and not reordered:
        return series.astype(object if series.hasnans else bool)
    if pd.api.types.is_integer_dtype(series) and (series.abs() > 2**53).any():
        return series  # identifiers, which floats would merge
    if pd.api.types.is_numeric_dtype(series) or series.dtype == object:
        column = as_column(series, name)
        if column.labels is None and not column.dated:
            return pd.Series(column.values, copy=False)
    return series


def _masked(name: str, values: Any, absent: Mask) -> Column:
    """A row with a missing input is missing, though `NaN > 0` is False."""
    column = as_column(values, name)
    if column.values.shape != absent.shape:
        raise NpivoError(f"The term {name!r} must give one value a row.")
    if not absent.any():
        return column
    gap = np.nan if column.labels is None else -1
    return replace(column, values=np.where(absent, gap, column.values))


def _same(left: Column, right: Column) -> bool:
    if left.labels is None and right.labels is None:
        return np.allclose(left.values, right.values, rtol=1e-11, atol=0, equal_nan=True)
    labels = [
        [(*(each.labels or ()), None)[code] for code in each.values] for each in (left, right)
    ]
    return labels[0] == labels[1]
