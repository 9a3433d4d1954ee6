"""A warning about weak instruments that needs no pass over the rows."""

from __future__ import annotations

import numpy as np

from npivo.constants import WEAK_F
from npivo.fit import Grouping
from npivo.instrumental.system import System
from npivo.instrumental.weighted import weighted_response
from npivo.rows.fold import Rows


def weak_instrument_notes(system: System, rows: Rows, worth: float) -> tuple[str, ...]:
    """By the F of each treatment's one instrument from other rows, given the other treatments.

    `rows` are those with the treatments, and `worth` is theirs.
    """
    moments, gram = weighted_response(system, rows, Grouping()), system.gram / system.count
    sizes = [np.sum(v * (gram @ v), axis=0) for v in (moments.representers, moments.surprises)]
    statistics = rows.count * worth / (sizes[0] * sizes[1]).clip(1e-300) * (sizes[0] > 0)
    names = [name for each in system.schema.x for name in each.effect_names]
    weak = [f"{n!r} (F = {f:.1f})" for n, f in zip(names, statistics, strict=True) if f < WEAK_F]
    note = (
        f"The instruments are weak for {', '.join(weak)}, out of sample; an F below {WEAK_F:.0f} "
        "is weak. Report the intervals, which allow for that, and not the standard errors."
    )
    return (note,) if weak else ()
