"""What the covariates alone say of a treatment. Left out of f, it would pass for an instrument."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from npivo.arrays import Floats
from npivo.constants import TREND_SPLINES
from npivo.default.location import Location
from npivo.gp.fitted import Fitted
from npivo.gp.screening import linear_coefficients
from npivo.gp.splines import Splines, fit_splines
from npivo.instrumental.names import COVARIATES
from npivo.nuisance.layout import controls
from npivo.nuisance.workspace import Workspace
from npivo.rows.block import Block


@dataclass(frozen=True)
class Trend:
    """The index's mean given the covariates is linear in the controls, `lean` and `baseline`."""

    lean: Fitted  # of the instruments, towards the covariates
    baseline: Fitted  # the index's curved part in the covariates alone
    linear_lean: Floats  # on the controls, as is the next
    linear: Floats
    loadings: Floats
    center: float  # of that mean, without the linear controls
    scale: float
    splines: Splines  # along it: the shapes in which stage I passes the covariates on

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
    baseline = columns.surface.times(location.coefficients[space.control_width + 1, 0])
    for term, span in zip(columns.terms, columns.spans(space.control_width)[3:], strict=True):
        if term.name == COVARIATES:
            baseline += Fitted((term,), (location.coefficients[span, 0],))

    flat, curved = controls(sample), np.column_stack([lean(points), baseline(points)])
    index = columns(sample)[:, :-1] @ location.coefficients[:, 0]
    fitted = linear_coefficients(np.hstack([flat, curved]), index, space.weights)
    linear, loadings = np.split(fitted, [flat.shape[1]])
    direction = location.plain / (np.linalg.norm(location.plain) + 1e-300)
    linear_lean = linear_coefficients(flat, sample.z @ direction - curved[:, 0], space.weights)
    place = sample.o @ linear[1 : 1 + sample.o.shape[1]] + curved @ loadings
    center, scale = float(place.mean()), float(place.std()) + 1e-6
    splines = fit_splines((place - center) / scale, space.weights, TREND_SPLINES)
    return Trend(lean, baseline, linear_lean, linear, loadings, center, scale, splines)
