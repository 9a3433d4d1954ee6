"""Find values so far from the rest that they are probably codes for a missing value."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from npivo.arrays import Floats
from npivo.data.probe import values_of
from npivo.errors import NpivoError
from npivo.rows.block import Block
from npivo.schema import Schema, Variable

# Distances from the median, in widths of the middle half of a variable's distinct values.
SUSPECT = 200
# Past this, the other rows are one point on the scale that the kernels work in.
UNUSABLE = 20_000
MIN_DISTINCT = 8

# What surveys write for "refused", "does not know" and "not asked": 9, 98, 999.9, -7, 888.
_CODE = re.compile(r"-?(9+[5-9]|9+\.9+|[789]|77+|88+)|-[1-6]")
_MAX_CODES = 6  # at one end of a variable
_MIN_REPEATS = 3


def outlier_notes(schema: Schema, probe: Block, nouns: Mapping[str, str]) -> list[str]:
    """`probe` holds some of the rows, and `nouns` names each term's part in the model."""
    notes = []
    for variable in schema.variables:
        if variable.kind != "continuous" or variable.levels:
            continue
        title = f"The {nouns[variable.term]} {variable.name!r}"
        values, counts = _distinct(variable, probe)
        distance, extreme = _farthest(values)
        if distance >= SUSPECT:
            fault = f"{title} reaches {extreme:,.6g}, over"
            advice = (
                f"times the spread of its values. If {extreme:.10g} codes a missing value, mark "
                "it as missing; otherwise take logs, or trim it."
            )
            if distance >= UNUSABLE and variable.role in "xzo" and len(values) >= MIN_DISTINCT:
                raise NpivoError(f"{fault} {UNUSABLE:,} {advice}")
            notes.append(f"{fault} {SUSPECT} {advice}")
        elif not variable.dated and (codes := _codes(values, counts)):
            rest = np.setdiff1d(values, codes)
            notes.append(
                f"{title} holds {', '.join(f'{code:.10g}' for code in codes)}, apart from its "
                f"other values, which run from {rest[0]:.6g} to {rest[-1]:.6g}. If such codes "
                "stand for missing values, mark them as missing."
            )
    return notes


def _distinct(variable: Variable, probe: Block) -> tuple[Floats, Floats]:
    """The values in the user's units, with the number of probed rows that have each."""
    seen = np.append(values_of(probe, variable), [variable.low, variable.high])
    encoded, counts = np.unique(seen, return_counts=True)
    counts[[0, -1]] -= 1
    if not variable.support:
        return encoded * variable.scale + variable.center, counts.astype(float)
    support = np.array(variable.support)
    edges = ((support[1:] + support[:-1]) / 2 - variable.center) / variable.scale
    return support, np.bincount(np.searchsorted(edges, encoded), counts, len(support)).astype(float)


def _farthest(values: Floats) -> tuple[float, float]:
    """The distance of the farthest of the distinct values, and that value."""
    # Counting each value once keeps a spread in a variable that is mostly zero.
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    extreme = max(values[0], values[-1], key=lambda end: abs(end - median))
    # Among a few values, the quartiles would lean on the extreme itself.
    spread = upper - lower if len(values) >= MIN_DISTINCT else np.ptp(values[values != extreme])
    return abs(extreme - median) / spread if spread else 0.0, extreme


def _codes(values: Floats, counts: Floats) -> list[float]:
    """The values at either end that are written like codes, and stand apart from the others."""
    below, above = (_written_as_codes(end[:_MAX_CODES]) for end in (values, values[::-1]))
    plain = values[below : len(values) - above]
    if len(plain) < 2:
        return []
    found = []
    for size in range(1, above + 1):
        codes, nearest, rows = values[-size:], values[-size - 1], counts[-size:].sum()
        # A lone 9 may be the tail of a count.
        if _stand_apart(codes[0], nearest, nearest - plain[0], rows, counts.sum()):
            found += list(codes) if codes[0] > 10 or rows >= _MIN_REPEATS else []
    for size in range(1, below + 1):
        codes, nearest, rows = values[:size], values[size], counts[:size].sum()
        # A scale may well run on from 0 to -1, but it does not leap to -9, or from 1 to -1.
        leaps = nearest > -1e-9 and nearest - codes[-1] > 1.5 and rows >= _MIN_REPEATS
        leaps &= len(plain) > 2 and nearest - codes[-1] > 1.5 * np.diff(plain).min()
        apart = _stand_apart(-codes[-1], -nearest, plain[-1] - nearest, rows, counts.sum())
        if codes[-1] < 0 and (leaps or (apart and codes[-1] < -6)):
            found += list(codes)
    return sorted(set(found))


def _written_as_codes(values: Floats) -> int:
    """How many of the first values are."""
    return [*(bool(_CODE.fullmatch(f"{value:.7g}")) for value in values), False].index(False)


def _stand_apart(code: float, nearest: float, span: float, rows: float, total: float) -> bool:
    """A lone value may be a long tail, and a common one a dose, so these must stand farther."""
    spans = 3 if rows < _MIN_REPEATS else 1 if rows < 0.2 * total else 4
    return bool(code > 1.75 * nearest and code - nearest >= spans * span)
