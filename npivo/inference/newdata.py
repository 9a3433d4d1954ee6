"""Terms at the user's new rows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from npivo.data.encoder import NewRows
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.bands import Band, BoundedBand, WaldBand
from npivo.inference.pointwise import PointwiseErrors, evaluate
from npivo.inference.prediction import Prediction, with_gaps
from npivo.inference.questions import inputs_of_f, warn_if_far
from npivo.inference.terms import Term, level_term
from npivo.schema import Variable
from npivo.spelling import Spelling


def predict_values(analysis: Analysis, newdata: Any) -> pd.Series:
    block, index, complete = _encode(analysis, newdata)
    values = evaluate(analysis.curve, level_term(analysis.schema), block)
    return pd.Series(with_gaps(values, complete), index, name="predicted")


def predict_with_errors(analysis: Analysis, term: Term, newdata: Any) -> Prediction:
    block, index, complete = _encode(analysis, newdata, term.overwritten)
    curve, covariance = analysis.curve_with_covariance
    errors = PointwiseErrors(curve, term, block, covariance, analysis.lengthscales)
    band: Band = WaldBand(*errors.moments(), errors, analysis.df)
    is_level = term.slope_in is None and term.baseline is None
    if is_level and (risks := analysis.schema.y.two_values) and not analysis.schema.proximal:
        band = BoundedBand(band, *risks, holds_mean=False)
    return Prediction(index, complete, band)


def _encode(analysis: Analysis, newdata: Any, unread: tuple[Variable, ...] = ()) -> NewRows:
    if newdata is not None:
        new = analysis.dataset.encoder.encode(newdata, unread)
        warn_if_far(inputs_of_f(analysis.schema, new.block))
        return new
    analysis.dataset.require_rows()
    rows, index = analysis.rows, analysis.dataset.index
    if analysis.two_sample or index is None or not rows.in_memory:
        raise NpivoError(
            Spelling("A fit on a Dask frame or on two samples", "A fit on two samples"),
            " needs newdata to be given.",
        )
    return NewRows(rows.block, index, np.ones(rows.count, dtype=bool))
