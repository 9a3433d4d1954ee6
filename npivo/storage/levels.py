"""The absorbed levels' effects on a curve's columns, which a file with all its rows can do without.

That table has a number for each level and column. f needs only its product with the coefficients,
and the errors can take the rest from the rows.
"""

from __future__ import annotations

from dataclasses import fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.curve.nodes import Affine, LevelTable, Node, Stack, Sum
from npivo.curve.stored import StoredCurve
from npivo.inference.levels import level_effects, values_of
from npivo.rows.fold import Rows, by_row
from npivo.schema import Schema

_ROUNDING = 1e-7  # the levels' equations are solved to 10 digits


def without_level_table(curve: StoredCurve, schema: Schema, rows: Rows) -> tuple[StoredCurve, int]:
    """The same f, and how many of its columns `within_levels` must restore.

    That is none where the table is smaller than the covariance, or does not follow from the rows.
    """
    # A curve that is `judged_by` another starts with the other's columns.
    within = curve.columns.parts[0] if isinstance(curve.columns, Stack) else curve.columns
    match within:
        case Sum(columns, Affine(LevelTable() as effects)) if len(effects.table) > columns.width:
            if _follows_from(rows, schema, columns, effects):
                return _without(curve, within, columns, effects), columns.width
    return curve, 0


def _follows_from(rows: Rows, schema: Schema, columns: Node, effects: LevelTable) -> bool:
    """With two samples, or columns that are held to a range, it need not."""
    probe = np.random.default_rng(0).normal(size=(columns.width, 1))
    # At the rows, since rounding decides how factors share what they both hold.
    expected, found = (
        by_row(rows.block, partial(values_of, each))
        for each in (_times(effects, probe), level_effects(columns @ probe, schema, rows))
    )
    return bool(np.abs(found - expected).max() <= _ROUNDING * np.abs(expected).max())


def _without(curve: StoredCurve, within: Node, columns: Node, effects: LevelTable) -> StoredCurve:
    @cache
    def rewritten(held: Any) -> Any:
        if held is within:
            return columns
        if isinstance(held, Affine) and held.of is within and held.weights is not None:
            return replace(held, of=columns) - _times(effects, held.weights)
        if isinstance(held, tuple):
            return tuple(map(rewritten, held))
        inner = {field.name: getattr(held, field.name) for field in fields(held)}
        inner = {name: each for name, each in inner.items() if isinstance(each, Node | tuple)}
        changed = {name: rewritten(each) for name, each in inner.items()}
        return held if changed == inner else replace(held, **changed)

    level = curve.level - _times(effects, curve.coefficients[: columns.width, None])
    return replace(curve, columns=rewritten(curve.columns), level=level)


def _times(effects: LevelTable, weights: Floats) -> LevelTable:
    return replace(effects, table=effects.table @ weights)
