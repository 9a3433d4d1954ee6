"""A slope's limits without the pinches that its spline's knots put in them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from npivo.arrays import Floats

# The most that the log of a width may curve upwards, over the square of the axis: a dip a tenth of
# the axis wide stays under 8% deep, and the usual waist of a band is left as it is.
_CURVATURE = 30.0
_CENTRES = np.linspace(-0.5, 1.5, 801)
_ROUNDING = 1e-3


def without_pinches(x: Floats, limits: pd.DataFrame) -> pd.DataFrame:
    """No limit moves towards the estimate, so a band loses no coverage."""
    places, limits = (x - x.min()) / (np.ptp(x) or 1.0), limits.copy()
    sags = _CURVATURE * (places[:, None] - _CENTRES) ** 2
    for name in "conf_low", "conf_high", "band_low", "band_high":
        arms = (limits[name] - limits["estimate"]).to_numpy()
        if np.all(np.isfinite(arms) & (arms != 0)):
            # Lower a parabola onto the widths at each centre, and keep the lowest of them all.
            widths = np.log(np.abs(arms))[:, None]
            growth = np.min(np.max(widths - sags, axis=0) + sags - widths, axis=1)
            limits[name] += arms * np.expm1(growth) * (growth > _ROUNDING)
    return limits
