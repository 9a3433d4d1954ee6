"""Many terms at the same rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from npivo.arrays import Floats
from npivo.curve.at_settings import AtSettings
from npivo.curve.stored import StoredCurve
from npivo.fit import Curve
from npivo.inference.terms import Term
from npivo.rows.block import Block


def linearise_all(
    terms: Sequence[Term], curve: Curve, block: Block, weights: Floats
) -> tuple[Floats, Floats]:
    """The gradients' totals (G, terms, p) under weights (G, rows), and values (rows, terms)."""
    totals = np.empty((len(weights), len(terms), len(curve.coefficients)))
    values = np.empty((len(block), len(terms)))
    families = defaultdict(list)
    for place, term in enumerate(terms):
        if isinstance(curve, StoredCurve) and _only_sets_one_variable(term):
            families[term.settings[0].variable.name, term.slope_in and term.slope_in.name].append(
                place
            )
        else:
            features, values[:, place] = term.linearise(curve, block)
            totals[:, place] = weights @ features
    for places in families.values():
        assert isinstance(curve, StoredCurve)
        at = _at_settings([terms[place] for place in places], block, weights)
        totals[:, places], own = at.linearise(curve.columns, curve.coefficients)
        values[:, places] = own + at.linearise(curve.level, np.ones(1))[1]
    return totals, values


def _only_sets_one_variable(term: Term) -> bool:
    ends = [term.settings] if term.baseline is None else [term.settings, term.baseline]
    if term.step or term.weighting or any(len(end) != 1 for end in ends):
        return False
    variable = term.settings[0].variable
    return all(
        each.variable == variable and not each.relative and each.by_row is None for (each,) in ends
    )


def _at_settings(terms: list[Term], block: Block, weights: Floats) -> AtSettings:
    ends = [
        (place, sign, end[0].encoded)
        for place, term in enumerate(terms)
        for sign, end in ((1.0, term.settings), (-1.0, term.baseline))
        if end
    ]
    places, signs, encoded = map(np.array, zip(*ends, strict=True))
    settings, which = np.unique(encoded.reshape(len(ends), -1), axis=0, return_inverse=True)
    mixes = np.zeros((len(terms), len(settings)))
    np.add.at(mixes, (places, which.ravel()), signs)
    variable, slope_in = terms[0].settings[0].variable, terms[0].slope_in
    return AtSettings(block, weights, variable, settings, mixes, slope_in)
