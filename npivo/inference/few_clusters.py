"""Errors for estimates that rest on few of the clusters, such as those of a few treated states.

The residuals of a cluster that decides an estimate are shrunk towards zero by it. So the variance
is scaled up, and has fewer degrees of freedom (Bell and McCaffrey 2002).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npivo.arrays import Floats
from npivo.caller import warn
from npivo.data.clusters import concentration
from npivo.fit import Correction, Fit, Grouping
from npivo.rows.dependence import Dependence, satterthwaite, unshrinking
from npivo.rows.fold import Rows
from npivo.rows.freedom import shrinking_between_clusters
from npivo.schema import Schema

_FEW = 10.0  # clusters
_COST = "so the intervals are wide, and may still be too narrow if those clusters are the noisiest"


def by_instruments(schema: Schema, fit: Fit, rows: Rows) -> tuple[Dependence, tuple[str, ...]]:
    """The dependence for all that rests on the instruments; a note if few clusters hold them."""
    influence = fit.weighted_response(rows, Grouping()).influence
    shrinking = shrinking_between_clusters(schema, rows, influence)
    dependence = replace(rows.dependence, shrinking=shrinking)
    squares, cubes, _ = concentration(rows, influence)
    lopsided = float(squares.max()), float(cubes[squares.argmax()])
    if lopsided[0] <= dependence.squares:
        return dependence, ()
    note = (
        f"The instruments' variation lies in few of the {dependence.clusters:,} clusters, as when "
        f"few are treated. It is worth {1 / lopsided[0]:.1f} even ones, {_COST}."
    )
    return replace(dependence, lopsided=lopsided), (note,) * int(
        _count_few(squares, dependence) > 0
    )


def by_own_clusters(rows: Rows, correction: Correction) -> tuple[Floats, Floats, Floats]:
    """Each estimate's factor for its scores, its least sandwich, and its degrees of freedom."""
    dependence = rows.dependence
    squares, cubes, independent = concentration(rows, correction.influence)
    even, count = 1 / dependence.clusters, len(squares)
    squares, cubes = squares.clip(even), cubes.clip(even**2)
    scales = np.sqrt(unshrinking(squares) / unshrinking(dependence.squares))
    # One cluster alone shows none of its noise, which is then taken to be that of independent rows.
    least = squares**2 * independent / rows.count
    df = np.minimum(satterthwaite(squares, cubes), dependence.clusters - 1)
    if few := _count_few(squares, dependence):
        which = f"{few:,} of the {count:,} estimates rest" if count > 1 else "The estimate rests"
        warn(
            f"{which} on few clusters, worth as little as {1 / squares.max():.1f} even ones, "
            f"{_COST}."
        )
    return scales, least, df


def _count_few(squares: Floats, dependence: Dependence) -> int:
    """Of the estimates that rest on far fewer clusters than a note has already told of."""
    return int(np.sum(squares > max(1 / _FEW, 2 * dependence.squares)))
