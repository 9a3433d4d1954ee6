"""The grammar of `y ~ covariates + linear(controls) + [treatments ~ instruments]`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from npivo.data.transforms import expand_operators
from npivo.errors import NpivoError

FORM = "y ~ covariates + [treatments ~ instruments]"
QUOTED = r"`[^`]*`|'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

Factors = tuple[str, ...]  # the expressions whose product is one term


@dataclass(frozen=True)
class Formula:
    outcome: Factors
    treatments: tuple[Factors, ...]
    instruments: tuple[Factors, ...]
    covariates: tuple[Factors, ...]
    linear: tuple[Factors, ...]


def parse_formula(formula: str) -> Formula:
    if not isinstance(formula, str):
        raise NpivoError(
            f"The formula must be text such as {FORM!r}, not {type(formula).__name__}."
        )
    if len(_split(formula, "|")) > 1:
        raise NpivoError(f"Formulas mark the instruments with brackets, not '|': {_hint(formula)}")
    sides = _split(formula, "~")
    if len(sides) != 2 or not all(sides):
        raise NpivoError(f"{formula!r} needs one '~' after the outcome, as in {FORM!r}.")
    outcomes = _terms(sides[0])
    if len(outcomes) != 1 or len(outcomes[0]) != 1:
        raise NpivoError(f"A model has one outcome; for arithmetic, write I({sides[0]}).")

    brackets, covariates, linear = [], [], []
    for piece in _pieces(sides[1]):
        if _outline(piece) == "[]":
            brackets.append(_split(piece[1:-1], "~"))
        elif _outline(piece) == "linear()":
            linear += _terms(piece[piece.index("(") + 1 : -1])
        else:
            covariates += _terms(piece)
    if len(brackets) != 1 or len(brackets[0]) != 2 or not all(brackets[0]):
        raise NpivoError(
            f"{formula!r} needs one bracket with all the treatments and all their instruments, "
            f"as in {FORM!r}."
        )
    treatments, instruments = map(_terms, brackets[0])
    roles = treatments, instruments, covariates, linear
    return Formula(outcomes[0], *(tuple(dict.fromkeys(terms)) for terms in roles))


def with_linear(formula: str, names: Collection[str]) -> str:
    """The formula with the covariates of these names moved inside `linear()`."""
    parsed = parse_formula(formula)
    outcome, right = _split(formula, "~")
    moved = [term for term in parsed.covariates if not _names(term).isdisjoint(names)]
    flexible = [":".join(term) for term in parsed.covariates if term not in moved]
    linear = " + ".join(map(":".join, dict.fromkeys((*moved, *parsed.linear))))
    bracket = next(piece for piece in _pieces(right) if _outline(piece) == "[]")
    return f"{outcome} ~ {' + '.join([*flexible, f'linear({linear})', bracket])}"


def _names(term: Factors) -> set[str]:
    """What a term may be called: `C(g)` and `Q("g")` go by their column's name."""
    text = ":".join(term).replace("`", "")
    column = re.match(r"(?:C\(\s*)?Q\(['\"](.*?)['\"]\)|C\(\s*`(.*?)`|C\(\s*([\w.]+)", term[0])
    return {text, *filter(None, column.groups())} if column and len(term) == 1 else {text}


def _terms(text: str) -> list[Factors]:
    terms: list[Factors] = []
    for piece in _pieces(text):
        outline = _outline(piece)
        if piece == "1":
            continue
        if piece == "0" or re.search(r"-1$", outline):
            raise NpivoError("f always has a constant; remove the '0' or '- 1' from the formula.")
        if piece == ".":
            raise NpivoError("'.' is not expanded in a formula; name the covariates.")
        if re.search(r"(?<![\w.])linear\(\)|(?<![\w)\]`])\[\]", outline):
            raise NpivoError(
                f"{piece!r} must be a term of its own, as in {FORM + ' + linear(a)'!r}."
            )
        if re.search(r"[-/^%<>=]|\*\*", outline):
            raise NpivoError(
                f"{piece!r} is not arithmetic in a formula. For arithmetic write "
                f"I({piece.replace('^', '**')}); for a column of that name, `{piece}`."
            )
        if outline == "()":
            terms += _terms(piece[1:-1])
        elif re.search(r"[:*]", outline):
            terms += expand_operators(piece)
        else:
            terms.append((f"I({piece[1:-1]})" if outline == "{}" else piece,))
    return terms


def _pieces(text: str) -> list[str]:
    pieces = _split(text, "+")
    if not all(pieces):
        raise NpivoError(f"A term is missing in {text!r}: each '+' needs one on both sides.")
    return pieces


def _split(text: str, separator: str) -> list[str]:
    cuts = [place for place, character in _top_level(text) if character == separator]
    return [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, None], strict=True)]


def _outline(text: str) -> str:
    """The text without spaces, and without what its brackets and quotes hold."""
    return "".join(character for _, character in _top_level(text) if not character.isspace())


def _top_level(text: str) -> Iterator[tuple[int, str]]:
    awaited: list[str] = []
    for token in re.finditer(f"{QUOTED}|.", text, re.DOTALL):
        mark = token.group()
        if mark in ("`", "'", '"') or (mark in _CLOSERS.values() and awaited[-1:] != [mark]):
            raise NpivoError(
                f"The {mark} at position {token.start() + 1} of {text!r} has no match."
            )
        if awaited[-1:] == [mark]:
            awaited.pop()
        if not awaited:
            yield token.start(), mark[0]
        if mark in _CLOSERS:
            awaited.append(_CLOSERS[mark])
    if awaited:
        raise NpivoError(f"{text!r} lacks a closing {awaited[-1]!r}.")


def _hint(formula: str) -> str:
    """The bracket form of either of ivreg's forms."""
    head, *parts = _split(formula, "|")
    outcome, *right = _split(head, "~")
    if len(right) != 1 or len(parts) > 2 or any("~" in part for part in parts):
        return FORM
    first, last = _split(right[0], "+"), _split(parts[-1], "+")
    covariates = first if len(parts) == 2 else [term for term in first if term in last]
    treatments = [parts[0]] if len(parts) == 2 else [term for term in first if term not in last]
    instruments = [term for term in last if term not in covariates]
    bracket = f"[{' + '.join(treatments)} ~ {' + '.join(instruments)}]"
    return f"{outcome} ~ {' + '.join([*covariates, bracket])}"
