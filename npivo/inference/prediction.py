"""A curve at some points, with pointwise intervals and uniform bands."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from npivo.arrays import Floats, Mask
from npivo.inference.bands import Band


def with_gaps(values: Floats, complete: Mask) -> Floats:
    """The values of the complete rows in their places, and NaN in the others."""
    padded = np.full(len(complete), np.nan)
    padded[complete] = values
    return padded


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """What `get_prediction`, `slopes` and `dose_response` return, in the user's units.

    The standard errors count the sampling noise of both stages and the bias that the penalty may
    cause, so the intervals are for the true curve and not for a smoothed version of it. They are
    not intervals for a new outcome.

    Examples
    --------
    >>> import npivo
    >>> card = npivo.datasets.load("card")
    >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
    >>> list(results.get_prediction(card.head()).summary_frame())
    ['mean', 'mean_se', 'mean_ci_lower', 'mean_ci_upper']
    """

    _index: pd.Index
    _complete: Mask
    _band: Band  # at the complete rows

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        return repr(self.summary_frame())

    def _repr_html_(self) -> str:
        return self.summary_frame().to_html(max_rows=20)

    @property
    def predicted_mean(self) -> pd.Series:
        """The estimate at each point."""
        return self._series(self._band.mean, "mean")

    @property
    def se_mean(self) -> pd.Series:
        """Its standard error."""
        return self._series(self._band.se, "mean_se")

    def conf_int(self, alpha: float = 0.05, *, uniform: bool = False) -> pd.DataFrame:
        """The limits `lower` and `upper` at each point.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.
        uniform : bool
            Whether to widen the intervals so that they cover the curve at all these points at
            once. The simulation behind this is seeded, so the band is the same on every call.
        """
        lower, upper = self._band.limits(alpha, uniform)
        return self._frame(lower=lower, upper=upper)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """`mean`, `mean_se`, and the pointwise limits `mean_ci_lower` and `mean_ci_upper`."""
        band = self._band
        lower, upper = band.limits(alpha, False)
        return self._frame(
            mean=band.mean, mean_se=band.se, mean_ci_lower=lower, mean_ci_upper=upper
        )

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(with_gaps(values, self._complete), self._index.copy(), name=name)

    def _frame(self, **columns: Floats) -> pd.DataFrame:
        padded = {name: with_gaps(values, self._complete) for name, values in columns.items()}
        return pd.DataFrame(padded, self._index.copy())
