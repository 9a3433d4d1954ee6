"""The default model, which tunes itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from npivo.data.options import EstimandName, checks_keywords
from npivo.models.base import IVModel
from npivo.models.tuned import fit_tuned
from npivo.results import Results


class KernelIV(IVModel):
    """Nonparametric IV regression of Y = f(X, O) + e with E[e | Z, O] = 0, tuned from the data.

    f is a sum of kernels in the treatments X, in the covariates O and in both, with a lengthscale
    for each variable. The time is linear in the rows.

    Parameters
    ----------
    outcome, treatment, instruments : array_like or pandas object
        Treatments and instruments may have several columns, continuous, binary or categorical.
    covariates : array_like or pandas object, optional
        Further inputs of f, which are their own instruments.
    linear : array_like or pandas object, optional
        Controls that enter additively and linearly, such as fixed effects.
    weights : array_like, optional
        Sampling weights.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> import npivo
    >>> data, truth = npivo.datasets.simulate("sin", 1000)
    >>> results = npivo.KernelIV(data["y"], data["x1"], data[["z1", "z2"]]).fit()
    >>> bool(((results.predict(truth) - truth["f"]) ** 2).mean() < 0.02)
    True
    """

    @checks_keywords
    def fit(
        self,
        *,
        cov_type: str = "HC1",
        cov_kwds: Mapping[str, Any] | None = None,
        rank: int | Literal["auto"] = "auto",
        pilot: bool = True,
        estimand: EstimandName = "auto",
        like: Results | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> Results:
        """Tune and fit both stages.

        Parameters
        ----------
        cov_type : {"HC1", "HC0", "cluster", "HAC"}
            Under clusters, a row's instrument comes from other clusters. Tuning changes only where
            the covariates too are alike within clusters, or over time.
        cov_kwds : dict, optional
            ``{"groups": name_or_values}`` for "cluster", or a list or a frame of them for several
            ways; ``{"maxlags": 4}`` for "HAC".
        rank : "auto" or int
            The most landmarks of the largest kernels. "auto" is 60 at 1,000 rows and grows to 90;
            a kernel takes only as many as the rows can tell from noise.
        pilot : bool
            Whether the treatment's variation beyond the instruments may inform the shape of f, to
            the extent that the instruments agree with it. Without it the curve rests on the
            instruments alone, and is noisier. The intervals hold either way.
        estimand : {"auto", "average", "weighted"}
            What `params` holds: the average slope or contrast, or the instrument-weighted average
            causal response, which is 2SLS with flexible controls. "auto" takes the first, unless
            the instruments have too few values or the treatment is bunched on an end of its range.
        like : Results, optional
            An earlier fit with the same covariates, whose tuned kernels are reused: for a
            bootstrap, a placebo or a second outcome. Coefficients and errors come from these rows.
        seed : int
            For some of the final landmarks. Tuning does not depend on it.
        progress : bool, optional
            Whether to show a progress bar. By default long fits show one in a terminal or notebook.
        """
        return fit_tuned(self, cov_type, cov_kwds, rank, pilot, estimand, like, seed, progress)
