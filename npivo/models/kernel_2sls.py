"""The published estimator, with its kernels and penalties in the user's hands."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from npivo.caller import warn
from npivo.data import design
from npivo.data.options import (
    EstimandName,
    check_estimand,
    check_flag,
    check_rank,
    check_seed,
    checks_keywords,
    listed,
)
from npivo.errors import NpivoError, WeakInstrumentWarning
from npivo.estimators import PUBLISHED, estimate
from npivo.inference.analysis import Recipe
from npivo.kernels import Kernel, Radial
from npivo.models.base import IVModel, Missing
from npivo.models.likeness import lender
from npivo.published.fit import PublishedFit
from npivo.published.halves import stages
from npivo.published.settings import Rank
from npivo.published.tuning import ROLES
from npivo.results import Results
from npivo.rows.progress import one_bar
from npivo.schema import Schema, Variable
from npivo.spelling import as_code

MAX_RANK = 5000


class Kernel2SLS(IVModel):
    """Kernel two-stage least squares with observed covariates (Shen et al. 2025).

    Stage I has m rows (z~, o~, x~) and stage II has n rows (z, o, y). With * the elementwise
    product, and o' a new value of the covariates::

        B     = (K_z(z~, z~) * K_o1(o~, o~) + m xi I)^-1 (K_z(z~, z) * K_o1(o~, o))
        alpha = ((B' K_x(x~, x~) B) * K_o(o, o) + n lam I)^-1 y
        f(x, o') = sum_i alpha_i (B' k_x(x~, x))_i k_o(o_i, o')

    The rows are split at random between the stages, unless `from_formula` is given `stage1_data`.
    Weights weigh both stages' squared errors. Linear controls enter both stages unpenalised, with
    an intercept; a level that a stage lacks gets its factor's mean effect there. `KernelIV` uses
    every row in both stages, and is the more accurate.

    Predictions are this f. The effects come from a debiased fit on the same kernels, made rougher,
    whose stage I leaves out each row or cluster in turn. A prediction's interval counts that fit's
    error and its distance from this f. With two samples, averages are over the rows of
    `stage1_data`.

    Parameters
    ----------
    outcome, treatment, instruments : array_like or pandas object
    covariates : array_like or pandas object, optional
        Further inputs of f, which are their own instruments.
    linear : array_like or pandas object, optional
        Controls that enter additively and linearly.
    weights : array_like, optional
        Sampling weights.
    missing : {"drop", "raise"}

    Examples
    --------
    >>> import npivo
    >>> from npivo.kernels import Gaussian
    >>> data, truth = npivo.datasets.simulate("sigmoid", 1000)
    >>> model = npivo.Kernel2SLS(data["y"], data["x1"], data["z1"])
    >>> results = model.fit(kernel_x=Gaussian(0.5), rank="exact")
    >>> bool(((results.predict(truth) - truth["f"]) ** 2).mean() < 0.2)
    True
    """

    @classmethod
    @checks_keywords
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        stage1_data: Any = None,
        weights: Any = None,
        missing: Missing = "drop",
    ) -> Self:
        """Build the model from a formula and one or two frames.

        Parameters
        ----------
        formula : str
            ``y ~ covariates + [treatments ~ instruments]``, as for `KernelIV.from_formula`.
        data : pandas, polars or Dask DataFrame
            With `stage1_data`, the rows of stage II, which need no treatment.
        stage1_data : pandas, polars or Dask DataFrame, optional
            The rows of stage I, which need no outcome.
        weights : str or array_like, optional
            Sampling weights. With two samples, the name of a column that both have.
        missing : {"drop", "raise"}
            What to do with rows that have a missing value.

        Examples
        --------
        >>> import npivo
        >>> card = npivo.datasets.load("card")
        >>> first, second = card[::2].drop(columns="lwage"), card[1::2].drop(columns="educ")
        >>> npivo.Kernel2SLS.from_formula("lwage ~ [educ ~ nearc4]", second, stage1_data=first)
        <Kernel2SLS: lwage ~ [educ ~ nearc4]; 1,505 rows>
        """
        inputs = design.formula_inputs(
            formula, data, weights=weights, missing=missing, stage1_data=stage1_data
        )
        return cls.__new__(cls)._hold(inputs)

    @checks_keywords
    def fit(
        self,
        *,
        kernel_x: Kernel | None = None,
        kernel_o: Kernel | None = None,
        kernel_z: Kernel | None = None,
        kernel_o1: Kernel | None = None,
        xi: float | None = None,
        lam: float | None = None,
        rescale: bool = True,
        rank: Rank = "auto",
        estimand: EstimandName = "auto",
        cov_type: str = "HC1",
        cov_kwds: Mapping[str, Any] | None = None,
        like: Results | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> Results:
        """Fit both stages. Whatever is left as None is chosen from the data.

        The results' `settings` shows the choices.

        Parameters
        ----------
        kernel_x, kernel_o : npivo.kernels.Kernel, optional
            Stage II's kernels on the treatments and the covariates. By default they are Gaussian,
            with lengthscales by marginal likelihood. Lengthscales go by variable, in the model's
            order. A categorical variable has a 0/1 column for each level.
        kernel_z, kernel_o1 : npivo.kernels.Kernel, optional
            Stage I's kernels on the instruments and the covariates. By default they are Matern of
            order 5/2, with lengthscales by cross-validation.
        xi, lam : float, optional
            The penalties of stage I and stage II; by default by cross-validation and by marginal
            likelihood.
        rescale : bool
            Whether the kernels see each input mapped to [0, 1] by its range, and the outcome less
            its mean. Otherwise they see the data as they are.
        rank : "auto", "exact" or int
            The most landmarks in each stage; "auto" is 150 to 400. The time is then linear in the
            rows. "exact" uses the dense formulas, in cubic time.
        estimand : {"auto", "average", "weighted"}
            As in `KernelIV.fit`.
        cov_type : {"HC1", "HC0", "cluster", "HAC"}
        cov_kwds : dict, optional
            ``{"groups": name_or_values}`` for "cluster", or a list or a frame of them for several
            ways; ``{"maxlags": 4}`` for "HAC". Two samples
            are taken to be independent of each other.
        like : Results, optional
            An earlier fit with the same covariates, which lends the kernels that are not given.
        seed : int
            For the split, which `split` shows, and the landmarks.
        progress : bool, optional
            Whether to show a progress bar; by default on long fits in a terminal or notebook.

        Examples
        --------
        >>> import npivo
        >>> data, _ = npivo.datasets.simulate_circle(2000, s_x=2, s_o=1, eta=1)
        >>> schedule = npivo.theory.Problem(s_x=2, s_o=1, eta0=1).schedule(1000)
        >>> npivo.Kernel2SLS.from_formula("y ~ o1 + [x1 ~ z1]", data).fit(**schedule)
        <Kernel2SLS results: y ~ o1 + [x1 ~ z1]; 2,000 rows>
        """
        rank, seed = check_rank(rank, ("auto", "exact")), check_seed(seed)
        if isinstance(rank, int) and rank > MAX_RANK:
            raise NpivoError(f'rank is {rank:,}; the limit is {MAX_RANK:,}, or else rank="exact".')
        xi, lam = _check_penalty("xi", xi), _check_penalty("lam", lam)
        rescale = check_flag("rescale", rescale)
        (dataset, rows), *second = self._prepare_samples(cov_type, cov_kwds, progress)
        given = dict(zip(ROLES, (kernel_x, kernel_o, kernel_z, kernel_o1), strict=True))
        settings = {"xi": xi, "lam": lam, "rescale": rescale, "rank": rank, "seed": seed}
        settings["estimand"] = check_estimand(estimand)
        outcomes = second[0][1] if second else None
        if rank == "exact" and not all(each.in_memory for each in (rows, outcomes or rows)):
            raise NpivoError(
                'rank="exact" needs all the rows in memory. Call .compute() on the Dask frame, or '
                'use rank="auto" or a number of landmarks.'
            )
        recipe = Recipe(PUBLISHED, _check_kernels(given, dataset.schema) | settings, outcomes)
        with one_bar(progress, rows.count):
            analysis = estimate(recipe, dataset, rows, lender(like, recipe, dataset.schema))
        fit = cast(PublishedFit, analysis.fit)
        warn(fit.weak_instruments, WeakInstrumentWarning)
        warn(note for note in fit.notes if note not in fit.weak_instruments)
        return Results(analysis)

    @checks_keywords
    def split(
        self, *, cov_type: str = "HC1", cov_kwds: Mapping[str, Any] | None = None, seed: int = 0
    ) -> pd.Series:
        """The stage, 1 or 2, in which `fit` with the same settings puts each row that it uses.

        The halves are as equal as they can be with whole clusters or, for "HAC", with runs of 20
        times `maxlags` rows. Except for "HAC", reordering the rows changes no row's stage.

        Examples
        --------
        >>> import npivo
        >>> data, _ = npivo.datasets.simulate("sigmoid", 1000)
        >>> stage = npivo.Kernel2SLS.from_formula("y ~ [x1 ~ z1]", data).split(seed=3)
        >>> len(data[stage == 1]), len(data[stage == 2])
        (500, 500)
        """
        if self.stage1_dataset is not None:
            raise NpivoError("There is no split: stage I uses stage1_data, and stage II uses data.")
        return stages(self.dataset.for_covariance(cov_type, cov_kwds), check_seed(seed))


def _check_penalty(name: str, value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise NpivoError(
            f"{name} must be a positive number, or ",
            as_code(None),
            " to choose it; got ",
            as_code(value),
            ".",
        )
    return float(value)


def _check_kernels(given: dict[str, Kernel | None], schema: Schema) -> dict[str, Kernel]:
    """The kernels that have inputs, each with one lengthscale or one for each encoded column."""
    kernels = {}
    for name, kernel in given.items():
        if kernel is not None and not isinstance(kernel, Kernel):
            raise NpivoError(
                f"{name} must be one of npivo.kernels, such as Gaussian(0.5), not {kernel!r}."
            )
        variables = getattr(schema, ROLES[name])
        if kernel is not None and variables:
            kernels[name] = _by_column(name, kernel, variables)
    return kernels


def _by_column(name: str, kernel: Kernel, variables: tuple[Variable, ...]) -> Kernel:
    widths = [each.width for each in variables]
    if not isinstance(kernel, Radial) or np.size(kernel.lengthscale) in (1, sum(widths)):
        return kernel
    if np.size(kernel.lengthscale) != len(variables):
        raise NpivoError(
            f"{name} has {np.size(kernel.lengthscale)} lengthscales, but its inputs are "
            f"{listed(each.name for each in variables)}; give one in all, or one for each."
        )
    return replace(kernel, lengthscale=tuple(np.repeat(kernel.lengthscale, widths)))
