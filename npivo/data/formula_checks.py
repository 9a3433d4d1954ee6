"""Mistakes in a formula, each with its remedy.

formulaic accepts some of them, such as `a - b` and `a^2`, and names no remedy for the others.
"""

from __future__ import annotations

import re
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from npivo.data.syntax import tokens_of, without_quoted, written
from npivo.errors import NpivoError

if TYPE_CHECKING:
    from formulaic.parser.types import Token

FORM = "y ~ covariates + [treatments ~ instruments]"
_ARITHMETIC = ("-", "/", "^", "%", "<", ">", "=", "**", "|")
_JOINS = ("+", ":", "*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def formula_tokens(formula: object) -> list[Token]:
    if not isinstance(formula, str):
        raise NpivoError(
            f"The formula must be text such as {FORM!r}, not {type(formula).__name__}."
        )
    tokens = _paired_tokens(formula)
    if len(_split(tokens, "|")) > 1:
        raise NpivoError(f"Formulas mark the instruments with brackets, not '|': {_hint(tokens)}")
    sides = _split(tokens, "~")
    if len(sides) != 2 or not all(sides):
        raise NpivoError(f"{formula!r} needs one '~' after the outcome, as in {FORM!r}.")
    marks = [token for token in tokens if token in ("~", "[", "]")]
    if marks != ["~", "[", "~", "]"] or any(
        pair in (("[", "~"), ("~", "]")) for pair in pairwise(tokens)
    ):
        raise NpivoError(
            f"{formula!r} needs one bracket with all the treatments and all their instruments, "
            f"as in {FORM!r}."
        )
    _check_terms(tokens, formula)
    return tokens


def control_tokens(controls: str) -> list[Token]:
    """Of what `linear()` holds."""
    tokens = _paired_tokens(controls)
    if not tokens:
        raise NpivoError("linear() is empty; name the controls, or remove it.")
    if "[" in tokens or "~" in tokens:
        raise not_its_own_term(controls)
    _check_terms(tokens, controls)
    return tokens


def not_its_own_term(text: str) -> NpivoError:
    return NpivoError(f"{text!r} must be a term of its own, as in {FORM + ' + linear(a)'!r}.")


def _paired_tokens(text: str) -> list[Token]:
    awaited: list[str] = []
    for mark in re.finditer(r"[][(){}`'\"]", without_quoted(text)):
        if mark[0] in _CLOSERS:
            awaited.append(_CLOSERS[mark[0]])
        elif not awaited or awaited.pop() != mark[0]:
            raise NpivoError(
                f"The {mark[0]} at position {mark.start() + 1} of {text!r} has no match."
            )
    if awaited:
        raise NpivoError(f"{text!r} lacks a closing {awaited[-1]!r}.")
    return tokens_of(text)


def _check_terms(tokens: list[Token], text: str) -> None:
    words = ["(", *(token.token for token in tokens), ")"]
    for place in range(len(tokens)):
        before, word, after = words[place : place + 3]
        if word == ".":
            raise NpivoError("'.' is not expanded in a formula; name the covariates.")
        if word in ("0", *_ARITHMETIC):
            raise _no_term(_summand(tokens, place))
        if word in _JOINS and (before in ("(", "[", "~", *_JOINS) or after in (")", "]", "~")):
            raise NpivoError(
                f"A term is missing in {text!r}: each {word!r} needs one on both sides."
            )
        if (word, after) == ("(", ")"):
            raise NpivoError(f"A term is missing in {text!r}: '()' needs one inside.")
        if (word == "[" and before not in "(+~") or (word == "]" and after not in ")+~-"):
            raise not_its_own_term(written(_summand(tokens, place)))


def _no_term(summand: list[Token]) -> NpivoError:
    text = written(summand)
    if summand == ["0"] or summand[-2:] == ["-", "1"]:
        return NpivoError("f always has a constant; remove the '0' or '- 1' from the formula.")
    if "[" in summand or any(re.match(r"linear\s*\(", token.token) for token in summand):
        return not_its_own_term(text)
    return NpivoError(
        f"{text!r} is not arithmetic in a formula. For arithmetic write "
        f"I({text.replace('^', '**')}); for a column of that name, `{text}`."
    )


def _depths(tokens: list[Token]) -> list[int]:
    """How many brackets hold each token. A bracket lies outside itself."""
    after = accumulate((token in ("(", "[")) - (token in (")", "]")) for token in tokens)
    return [depth - (token in ("(", "[")) for depth, token in zip(after, tokens, strict=True)]


def _summand(tokens: list[Token], place: int) -> list[Token]:
    """The tokens around one, as far as the nearest '+', '~' or enclosing bracket."""
    depths = _depths(tokens)
    cuts = [
        at
        for at, depth in enumerate(depths)
        if depth < depths[place] or (depth == depths[place] and tokens[at] in ("+", "~"))
    ]
    start = max((at + 1 for at in cuts if at < place), default=0)
    return tokens[start : min((at for at in cuts if at > place), default=None)]


def _split(tokens: list[Token], separator: str) -> list[list[Token]]:
    cuts = [at for at, depth in enumerate(_depths(tokens)) if not depth and tokens[at] == separator]
    return [tokens[a + 1 : b] for a, b in pairwise([-1, *cuts, len(tokens)])]


def _hint(tokens: list[Token]) -> str:
    """The bracket form of either of ivreg's forms."""
    head, *parts = _split(tokens, "|")
    outcome, *right = _split(head, "~")
    if len(right) != 1 or len(parts) > 2 or any("~" in part for part in parts):
        return FORM
    first, last = ([*map(written, _split(each, "+"))] for each in (right[0], parts[-1]))
    if len(parts) == 2:
        covariates, treatments = first, [written(parts[0])]
    else:
        covariates = [term for term in first if term in last]
        treatments = [term for term in first if term not in last]
    instruments = [term for term in last if term not in covariates]
    bracket = f"[{' + '.join(treatments)} ~ {' + '.join(instruments)}]"
    return f"{written(outcome)} ~ {' + '.join([*covariates, bracket])}"
