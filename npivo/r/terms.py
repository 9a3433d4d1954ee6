"""An R fit whose terms Python can compute.

R sends finished columns, named by their code, so its fits know `log(Wind)` and not `Wind`. When
one crosses to Python, R gives the Python code of each such column.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from npivo.data.expressions import Expression
from npivo.estimators import estimate
from npivo.results import Results
from npivo.storage.contents import analysis_of, contents_of

# By column: its `code`, in which _0, _1, ... are its `sources`.
Translations = Mapping[str, Mapping[str, Any]]


def with_raw_columns(results: Results, translations: Translations) -> Results:
    if not translations:
        return results
    saved = contents_of(results._analysis, rows=True)
    design = saved.encoder.design
    terms = tuple(
        replace(term, expression=_expanded(term.expression, translations)) for term in design.terms
    )
    encoder = replace(saved.encoder, design=replace(design, terms=terms), scope=None)
    return Results(analysis_of(replace(saved, encoder=encoder), estimate, trust=False))


def _expanded(expression: Expression, translations: Translations) -> Expression:
    if translations.keys().isdisjoint(expression.sources):
        return expression
    found = [translations.get(n, {"code": "_0", "sources": [n]}) for n in expression.sources]
    sources = tuple(dict.fromkeys(name for each in found for name in each["sources"]))
    parts = [
        _filled(each["code"], [f"_{sources.index(name)}" for name in each["sources"]])
        for each in found
    ]
    return replace(expression, sources=sources, code=_filled(expression.code or "_0", parts))


def _filled(code: str, parts: list[str]) -> str:
    trees = {f"_{place}": ast.parse(part, mode="eval").body for place, part in enumerate(parts)}

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return trees.get(node.id, node)

    return ast.unparse(Filler().visit(ast.parse(code, mode="eval")))
