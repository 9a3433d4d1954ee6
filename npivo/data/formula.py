"""The roles in `y ~ covariates + linear(controls) + [treatments ~ instruments]`."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from npivo.data.formula_checks import control_tokens, formula_tokens, not_its_own_term
from npivo.data.syntax import Factors, expand, operands, symbol_of, tokens_of, tree_of, written
from npivo.errors import NpivoError

if TYPE_CHECKING:
    from formulaic.parser.types import ASTNode, Token

_LINEAR = re.compile(r"linear\s*\((.*)\)", re.DOTALL)


@dataclass(frozen=True)
class Formula:
    outcome: Factors
    treatments: tuple[Factors, ...]
    instruments: tuple[Factors, ...]
    covariates: tuple[Factors, ...]
    linear: tuple[Factors, ...]


def parse_formula(formula: str) -> Formula:
    tokens = formula_tokens(formula)
    left, right = tree_of(tokens).args
    outcomes = _terms(left)
    if len(outcomes) != 1 or len(outcomes[0]) != 1:
        raise NpivoError(f"A model has one outcome; for arithmetic, write I({_outcome(tokens)}).")
    covariates, linear = [], []
    for node in operands(right, "+"):
        if symbol_of(node) == "~":
            treatments, instruments = map(_terms, node.args)
        elif not symbol_of(node) and (call := _LINEAR.fullmatch(node.token)):
            linear += _terms(tree_of(control_tokens(call[1])))
        else:
            covariates += _terms(node)
    roles = treatments, instruments, covariates, linear
    return Formula(outcomes[0], *(tuple(dict.fromkeys(terms)) for terms in roles))


def with_linear(formula: str, names: Collection[str]) -> str:
    """The formula with the covariates of these names moved inside `linear()`."""
    parsed, tokens = parse_formula(formula), tokens_of(formula)
    moved = [term for term in parsed.covariates if not _names(term).isdisjoint(names)]
    flexible = [":".join(term) for term in parsed.covariates if term not in moved]
    linear = " + ".join(map(":".join, dict.fromkeys((*moved, *parsed.linear))))
    bracket = written(tokens[tokens.index("[") : tokens.index("]") + 1])
    return f"{_outcome(tokens)} ~ {' + '.join([*flexible, f'linear({linear})', bracket])}"


def _outcome(tokens: list[Token]) -> str:
    return written(tokens[: tokens.index("~")])


def _names(term: Factors) -> set[str]:
    """What a term may be called: `C(g)` and `Q("g")` go by their column's name."""
    text = ":".join(term).replace("`", "")
    column = re.match(r"(?:C\(\s*)?Q\(['\"](.*?)['\"]\)|C\(\s*`(.*?)`|C\(\s*([\w.]+)", term[0])
    return {text, *filter(None, column.groups())} if column and len(term) == 1 else {text}


def _terms(node: ASTNode | Token) -> list[Factors]:
    """Of a sum, less its constant."""
    for factor in operands(node, "+", ":", "*"):
        if symbol_of(factor):
            raise not_its_own_term("[treatments ~ instruments]")
        if _LINEAR.match(factor.token):
            raise not_its_own_term(factor.token)
    return [term for each in operands(node, "+") if each != "1" for term in expand(each)]
