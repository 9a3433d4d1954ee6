"""What the covariates alone say of a treatment. Left out of f, it would pass for an instrument."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from npivo.arrays import Floats
from npivo.data.rows import Block
from npivo.default.layout import controls
from npivo.default.location import Location
from npivo.default.workspace import Workspace
from npivo.gp.fitted import Fitted
from npivo.gp.screening import linear_coefficients
from npivo.gp.splines import Waves, fit_waves

_TREND_WAVES = 4


@dataclass(frozen=True)
class Trend:
    """The index's mean given the covariates is linear in the controls, `lean` and `baseline`."""

    lean: Fitted  # of the instruments, towards the covariates
    baseline: Fitted  # the index's curved part, averaged over the instruments
    reach: Fitted  # how the instruments' pull on the index varies with the covariates
    linear_lean: Floats  # on the controls, as is the next
    linear: Floats
    loadings: Floats
    center: float  # of that mean, without the linear controls
    scale: float
    waves: Waves  # along it: the shapes in which stage I passes the covariates on

    def direction(self, covariates: int) -> Floats:
        """Of that mean, on the covariates' columns, the lean and the baseline."""
        return np.append(self.linear[1 : 1 + covariates], self.loadings)

    def position(self, block: Block, curved: Floats) -> Floats:
        """`curved` has the lean and the baseline."""
        place = np.hstack([block.o, curved]) @ self.direction(block.o.shape[1])
        return np.asarray((place - self.center) / self.scale)


def fit_trend(space: Workspace, location: Location) -> Trend:
    columns, sample = location.columns, space.sample
    points, lean = columns.points(sample), columns.lean
    pull = points[:, space.layout.index[columns.column]]
    surface = columns.surface.times(location.coefficients[space.control_width + 1, 0])
    baseline = _over_instruments(space, location, points, np.ones(len(points))) + surface
    reach = _over_instruments(space, location, points, pull - pull.mean())

    flat, curved = controls(sample), np.column_stack([lean(points), baseline(points)])
    index = columns(sample)[:, :-1] @ location.coefficients[:, 0]
    fitted = linear_coefficients(np.hstack([flat, curved]), index, space.weights)
    linear, loadings = np.split(fitted, [flat.shape[1]])
    direction = location.plain / (np.linalg.norm(location.plain) + 1e-300)
    linear_lean = linear_coefficients(flat, sample.z @ direction - curved[:, 0], space.weights)
    place = sample.o @ linear[1 : 1 + sample.o.shape[1]] + curved @ loadings
    center, scale = float(place.mean()), float(place.std()) + 1e-6
    waves = fit_waves((place - center) / scale, space.weights, _TREND_WAVES)
    return Trend(lean, baseline, reach, linear_lean, linear, loadings, center, scale, waves)


def _over_instruments(
    space: Workspace, location: Location, points: Floats, weights: Floats
) -> Fitted:
    """The mean over the sample's instruments of the weights times the index's kernels in o."""
    terms, coefficients = [], []
    blocks = location.columns.spans(space.control_width)[3:]
    for term, span in zip(location.columns.terms, blocks, strict=True):
        in_o = np.isin(term.bumps.columns, space.layout.o)
        along_z = term.restricted(~in_o)(points) if not in_o.all() else np.ones((len(points), 1))
        if in_o.all() and term.multiplier is not None:
            along_z = points[:, [term.multiplier]]
        means = weights @ along_z / len(points)
        if in_o.any() and np.abs(means).max() > 1e-9:
            terms.append(replace(term.restricted(in_o), multiplier=None))
            coefficients.append(location.coefficients[span, 0] * means)
    return Fitted(tuple(terms), tuple(coefficients))
