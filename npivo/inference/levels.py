"""A curve's columns less what the absorbed factors explain of them, found again from the rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.curve.nodes import Evaluation, LevelTable, Node
from npivo.curve.stored import StoredCurve
from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.sums import Summer
from npivo.schema import Schema


def level_effects(columns: Node, schema: Schema, rows: Rows) -> LevelTable:
    effects = Summer(schema, rows).products(partial(values_of, columns))[1]
    return LevelTable(effects.starts, effects.table)


def values_of(columns: Node, block: Block) -> Floats:
    return Evaluation(block).value(columns)


def within_levels(curve: StoredCurve, count: int, schema: Schema, rows: Rows) -> StoredCurve:
    """The same f, with the levels' effects taken out of its first `count` columns."""
    found = level_effects(curve.columns[:count], schema, rows)
    table = np.pad(found.table, [(0, 0), (0, curve.columns.width - count)])
    level = curve.level + LevelTable(found.starts, table @ curve.coefficients[:, None])
    return replace(curve, columns=curve.columns - LevelTable(found.starts, table), level=level)
