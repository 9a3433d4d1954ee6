"""Proximal causal inference, on the default estimator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Self

from npivo.data import design
from npivo.data.options import EstimandName, checks_keywords
from npivo.errors import NpivoError
from npivo.models.base import Missing, Model
from npivo.models.tuned import fit_tuned
from npivo.results import Results


class KernelProximal(Model):
    """The effect of a treatment A whose confounder is hidden, but has two kinds of proxy.

    The bridge function h solves E[Y | Z, A, C] = E[h(W, A, C) | Z, A, C], and the dose response is
    E[Y | do(a)] = E[h(W, a, C)]. `predict` gives h, which has no causal meaning until averaged.

    Parameters
    ----------
    outcome, treatment : array_like or pandas object
        The treatment may be continuous, binary or categorical.
    treatment_proxies : array_like or pandas object
        Z: related to the confounder, with no effect of their own on the outcome.
    outcome_proxies : array_like or pandas object
        W: related to the confounder, and moved by neither the treatment nor Z.
    covariates, linear, weights, missing : optional
        As in `KernelIV`.

    Examples
    --------
    >>> import npivo
    >>> data, truth = npivo.datasets.simulate_proximal("cosine", 1000)
    >>> model = npivo.KernelProximal.from_formula("y ~ [w1 + w2 ~ z1 + z2]", data, treatment="a")
    >>> curve = model.fit().dose_response(at=truth["a"]).summary_frame()
    >>> bool(((curve["mean"] - truth["f"]) ** 2).mean() < 0.1)
    True
    """

    @checks_keywords
    def __init__(
        self,
        outcome: Any,
        treatment: Any,
        treatment_proxies: Any,
        outcome_proxies: Any,
        covariates: Any = None,
        *,
        linear: Any = None,
        weights: Any = None,
        missing: Missing = "drop",
    ) -> None:
        arrays = {
            design.OUTCOME: outcome,
            design.PROXIMAL_TREATMENT: treatment,
            design.OUTCOME_PROXY: outcome_proxies,
            design.TREATMENT_PROXY: treatment_proxies,
            design.COVARIATE: covariates,
            design.LINEAR: linear,
        }
        self._hold(design.array_inputs(arrays, weights=weights, missing=missing))

    @classmethod
    @checks_keywords
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        treatment: str | list[str] | None = None,
        weights: Any = None,
        missing: Missing = "drop",
    ) -> Self:
        """Build the model from a formula and a frame.

        Parameters
        ----------
        formula : str
            ``y ~ covariates + [outcome proxies ~ treatment proxies]``.
        data : pandas, polars or Dask DataFrame
        treatment : str or list of str
            The treatment's column, or a transform of it. It must be given.
        weights : str or array_like, optional
            Sampling weights: the name of a column, or a value for each row.
        missing : {"drop", "raise"}
            What to do with rows that have a missing value.

        Examples
        --------
        >>> import npivo
        >>> data, _ = npivo.datasets.simulate_proximal("cosine", 500)
        >>> npivo.KernelProximal.from_formula("y ~ [w1 + w2 ~ z1 + z2]", data, treatment="a")
        <KernelProximal: y ~ [w1 + w2 ~ z1 + z2]; 500 rows>
        """
        if treatment is None:
            raise NpivoError('A proximal model needs its treatment\'s name, as in treatment="a".')
        inputs = design.formula_inputs(
            formula, data, weights=weights, missing=missing, proximal_treatment=treatment
        )
        return cls.__new__(cls)._hold(inputs)

    @checks_keywords
    def fit(
        self,
        *,
        cov_type: str = "HC1",
        cov_kwds: Mapping[str, Any] | None = None,
        rank: int | Literal["auto"] = "auto",
        estimand: EstimandName = "auto",
        like: Results | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> Results:
        """Tune and fit the bridge function. The settings are those of `KernelIV.fit`.

        No instrument moves the treatment, so `estimand` cannot be "weighted".
        """
        return fit_tuned(self, cov_type, cov_kwds, rank, False, estimand, like, seed, progress)
