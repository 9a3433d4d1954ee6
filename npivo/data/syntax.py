"""A formula's tokens, tree and products. This is the only module that uses formulaic's parser."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from npivo.errors import NpivoError

if TYPE_CHECKING:
    from formulaic.parser.types import ASTNode, Token

QUOTED = r"`[^`]*`|'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_WORD = r"[^-+*/^%<>=~|:\s()\[\]{}]"

Factors = tuple[str, ...]  # the expressions whose product is one term


def without_quoted(text: str) -> str:
    """The text with a plain word of the same length for everything in quotes or backticks."""
    return re.sub(QUOTED, _filler, text)


def tokens_of(text: str) -> list[Token]:
    """One for each operator, bracket and variable, as it is written."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize
    from formulaic.parser.types import Token

    # formulaic misses quotes inside a call, as in C(g, "(0, 5]"), takes \ in backticks for an
    # escape and % for a quote, and ends a variable at a space, as in np.log (a).
    plain = re.sub(rf"(?<={_WORD})\s+(?={_WORD}|\()", _filler, without_quoted(text))
    try:
        found = list(tokenize(plain.replace("%", "/"), word_chars=re.compile(_WORD)))
    except FormulaicError as error:
        raise _unreadable(text, error) from error
    tokens: list[Token] = []
    for token in found:
        kind, start, end = token.kind, token.source_start, token.source_end + 1
        spans = [(start, end + (text[start] == "{"))]
        if kind is Token.Kind.OPERATOR:  # neighbours come as one, such as the +- of a + -1
            spans = [each.span() for each in re.compile(r"\*\*|\S").finditer(text, start, end)]
        elif text[start] == "." and tokens and tokens[-1].kind is Token.Kind.PYTHON:
            kind, spans = Token.Kind.PYTHON, [(tokens.pop().source_start, end)]  # f(a).g()
        tokens += (
            Token(text[a:b], kind=kind, source=text, source_start=a, source_end=b - 1)
            for a, b in spans
        )
    return tokens


def written(tokens: list[Token]) -> str:
    """The text from the first to the last."""
    if not tokens:
        return ""
    return str(tokens[0].source[tokens[0].source_start : tokens[-1].source_end + 1])


def tree_of(tokens: list[Token]) -> ASTNode | Token:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags={"twosided", "multistage"})
    try:
        return parser.get_ast_from_tokens(tokens, context={})
    except FormulaicError as error:
        raise _unreadable(written(tokens), error) from error


def symbol_of(node: ASTNode | Token) -> str:
    """A node's operator. A variable has none."""
    return node.operator.symbol if hasattr(node, "operator") else ""


def operands(node: ASTNode | Token, *symbols: str) -> Iterator[ASTNode | Token]:
    """What these operators join, from the left. A sum may be too long for recursion."""
    waiting = [node]
    while waiting:
        if symbol_of(node := waiting.pop()) in symbols:
            waiting += reversed(node.args)
        else:
            yield node


def expand(node: ASTNode | Token) -> list[Factors]:
    """The terms of one variable, or of a product such as `a * (b + c)`.

    They give the terms their names, so one variable stays as it is written, and code in a product
    is spaced as formulaic does it.
    """
    from formulaic.parser.algos.sanitize_tokens import sanitize_python_code

    if not symbol_of(node):
        return [(re.sub(r"(?s)^\{(.*)\}$", r"I(\1)", node.token),)]
    for token in operands(node, "+", ":", "*"):
        if token.kind is token.Kind.VALUE:
            raise NpivoError(
                f"The number {token.token} cannot be part of a product of terms. Arithmetic goes "
                "inside I(), as in I(2 * a); a column of that name, in backticks."
            )
        if token.kind is token.Kind.PYTHON:
            try:
                token.token = sanitize_python_code(token.token.strip("{}"))
            except (SyntaxError, ValueError, IndexError) as error:
                raise _unreadable(token.token, error) from error
        else:
            token.token = token.token.replace("`", "")  # a and `a` are one factor
    return [tuple(_code(factor.token) for factor in term.factors) for term in node.to_terms()]


def _code(token: Token) -> str:
    return token.token if token.kind is token.Kind.PYTHON else written([token])


def _filler(match: re.Match[str]) -> str:
    return "_" * len(match.group())


def _unreadable(text: str, error: Exception) -> NpivoError:
    reason = error.msg if isinstance(error, SyntaxError) else str(error).splitlines()[0]
    return NpivoError(
        f"{text!r} cannot be read: {reason.rstrip('.?')}. Join terms with '+', put code inside "
        "I(), and put a name with spaces or signs in backticks."
    )
