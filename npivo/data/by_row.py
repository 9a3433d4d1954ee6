"""Tell whether values that the user gives for each row are a variable's own, or those shifted."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from npivo.arrays import Floats
from npivo.data.build import Encoded
from npivo.data.dataset import Dataset
from npivo.data.design import attach
from npivo.data.encoder import Encoder
from npivo.errors import NpivoError
from npivo.schema import Variable

_GIVEN = "\0given"
_ROUNDING = 1e-5  # in standard deviations


def shift_from_own(dataset: Dataset, variable: Variable, values: Any, argument: str) -> Floats:
    """By how much the values exceed each row's own, in the variable's encoded columns."""
    dataset.require_rows()
    if dataset.sampled:
        raise NpivoError(f"{argument} has a value for each row, but the fit saved only a sample.")
    (rows,), name = attach((dataset._with_table(),), values, _GIVEN, argument, Encoded.with_column)
    ends = np.vstack(rows.gather(partial(_extreme_shifts, dataset.encoder, variable, name)))
    shift = np.where(np.abs(ends[0]) < _ROUNDING, 0.0, ends[0])
    if np.ptp(ends, axis=0).max() > _ROUNDING or (variable.kind != "continuous" and shift.any()):
        raise NpivoError(
            f"{argument} has a value for each row, and these must be the rows' own values of "
            f"{variable.name!r}, or those plus one number. For other values, use predict()."
        )
    return shift


def _extreme_shifts(encoder: Encoder, variable: Variable, name: str, encoded: Encoded) -> Floats:
    own = getattr(encoded.block, variable.role)[:, variable.columns]
    if not len(own):
        return np.empty((0, variable.width))
    shifts = encoder.encode_values(variable, encoded.column(name)) - own
    return np.array([shifts.min(axis=0), shifts.max(axis=0)])
