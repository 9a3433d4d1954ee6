"""What every model's `fit` returns. The methods check and delegate."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd

from npivo import diagnostics
from npivo.data.options import check_alpha, check_flag, checks_keywords
from npivo.diagnostics.records import ConfidenceSet, HypothesisTest
from npivo.errors import NpivoError
from npivo.estimators import PUBLISHED, estimate
from npivo.inference import effects, pointwise
from npivo.inference.analysis import Analysis
from npivo.inference.benchmarks import benchmarks_table
from npivo.inference.comparisons import Comparisons
from npivo.inference.exclusion import Exclusion
from npivo.inference.newdata import predict_values, predict_with_errors
from npivo.inference.prediction import Prediction
from npivo.inference.questions import choose_one
from npivo.inference.responses import DoseRequest, Response
from npivo.inference.restrictions import Restriction, shaped_band
from npivo.inference.slopes import slope_terms
from npivo.inference.terms import level_term
from npivo.report import plots
from npivo.report.drawing import draw
from npivo.report.sensitivity import Sensitivity
from npivo.report.smoothing import Smoothing, smoothing
from npivo.report.wording import Wording
from npivo.spelling import Spelling

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from npivo.report.layout import Summary


@dataclass(frozen=True)
class ModelDescription:
    """The model that was fitted, under the names that statsmodels' `summary_col` reads."""

    name: str
    formula: str | None
    endog_names: str
    exog_names: tuple[str, ...]


class Results:
    """A fitted `KernelIV`, `Kernel2SLS` or `KernelProximal`. It cannot be changed.

    Everything is in the units of the data. Effects, tests and intervals are computed when they are
    first asked for, and the warnings of the diagnostics are raised then.

    Examples
    --------
    >>> import npivo
    >>> card = npivo.datasets.load("card")
    >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
    >>> list(results.params.index)
    ['educ']
    >>> results.avg_slopes(by="south")["south"].tolist()
    [0, 1]
    >>> results.dose_response(at=[12, 16]).conf_int(uniform=True).shape
    (2, 2)
    """

    __slots__ = ("_analysis",)
    _analysis: Analysis

    def __init__(self, analysis: Analysis) -> None:
        object.__setattr__(self, "_analysis", analysis)

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self._analysis,)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"Results cannot be changed; fit again for another {name!r}.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        model = self.model
        described = model.formula or f"{model.endog_names} on {', '.join(model.exog_names)}"
        return f"<{model.name} results: {described}; {self.nobs:,} rows>"

    # The fit

    @property
    def model(self) -> ModelDescription:
        """The model's `name` and `formula`."""
        analysis = self._analysis
        formula, names = analysis.dataset.encoder.design.formula, tuple(self._term_names)
        return ModelDescription(analysis.recipe.model, formula, analysis.schema.y.name, names)

    @property
    def nobs(self) -> int:
        """The number of rows used; with two samples, of those that have the outcome."""
        return self._analysis.nobs

    @property
    def cov_type(self) -> str:
        """The kind of covariance behind every standard error and test."""
        return self._analysis.rows.dependence.cov_type

    @property
    def df_inference(self) -> float:
        """The t distribution's degrees of freedom: infinite, or at most the clusters less one.

        Each average has its own, by how its weight is spread over the clusters. This is the least
        among `params`.
        """
        analysis = self._analysis
        own = analysis.effects.df if analysis.rows.dependence.clusters else None
        return analysis.df if own is None else float(own.min())

    @property
    def notes(self) -> tuple[str, ...]:
        """All the warnings about the data, the fit and the instruments."""
        return self._analysis.notes

    @property
    def fittedvalues(self) -> pd.Series:
        """f(x, o) at the rows used, with the data's index; lazy for a Dask frame."""
        return self._by_row(Spelling("fittedvalues", "fitted()"), pointwise.evaluate)

    @property
    def resid(self) -> pd.Series:
        """The structural residuals y - f(x, o), with the data's index; lazy for a Dask frame."""
        return self._by_row(Spelling("resid", "residuals()"), pointwise.residuals)

    @property
    def lengthscales(self) -> pd.Series:
        """The distance over which f may change along each input, in that input's own units.

        It is the shortest over the parts of f, and infinite where the kernels ignore the input.
        """
        schema, encoded = self._analysis.schema, self._analysis.lengthscales
        scaled = {each.name: encoded[each.name] * each.scale for each in (*schema.x, *schema.o)}
        return pd.Series(scaled, name="lengthscale")

    @property
    def settings(self) -> dict[str, Any]:
        """A `Kernel2SLS` fit's kernels, `xi` and `lam`, given or chosen, as keywords of its `fit`.

        With them come `rescale`, which sets the kernels' units, `rank` and `seed`. Under the same
        `cov_type`, ``model.fit(**results.settings)`` repeats the fit.
        """
        recipe = self._analysis.recipe
        if recipe.model != PUBLISHED:
            raise NpivoError(
                f"settings is for Kernel2SLS; {recipe.model} has no kernels or penalties to "
                "set. See lengthscales for what its tuning chose."
            )
        return dict(recipe.settings)

    # Average effects

    @property
    def params(self) -> pd.Series:
        """Each treatment's debiased average effect: see `estimand`.

        It is a slope for a continuous treatment, the contrast of the two levels for a binary one,
        and for a categorical one the contrast of each level with the first, as ``name[T.level]``.
        """
        return self._effects()["estimate"].rename("params")

    @property
    def estimand(self) -> str:
        """What `params` estimates, in words."""
        return self._analysis.estimand

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`. They count the variance of averaging over rows."""
        return self._effects()["std_error"].rename("bse")

    @property
    def tvalues(self) -> pd.Series:
        """`params` over `bse`."""
        return self._effects()["statistic"].rename("tvalues")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values for average effects of zero."""
        return self._effects()["p_value"].rename("pvalues")

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of `params`."""
        covariance = effects.in_user_units(self._analysis.terms, self._analysis.effects).covariance
        return pd.DataFrame(covariance, self._term_names, self._term_names)

    @property
    def benchmarks(self) -> pd.DataFrame:
        """Linear regressions on the same rows, weights and clusters, controlling for covariates.

        The table has the columns of `avg_slopes`, and is indexed by `model` and `term`. The models
        are "2SLS", "OLS", "reduced form" and "first stage". The last two have a row for each
        instrument; with several treatments, the first stage's terms read "treatment ~ instrument".
        """
        return benchmarks_table(self._analysis)

    @checks_keywords
    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The limits `lower` and `upper` of the 1 - `alpha` intervals for `params`."""
        limits = self._effects(check_alpha(alpha))[["conf_low", "conf_high"]]
        return limits.set_axis(["lower", "upper"], axis=1)

    @checks_keywords
    def avg_slopes(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        by: Any = None,
        slope: str = "dydx",
        hypothesis: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The debiased average slope of f in each treatment, or the contrasts of a discrete one.

        Without `by` these are `params`. Where discrete instruments identify no average slope, the
        `contrast` column says "instrument-weighted", and slopes by group come with a warning.

        Parameters
        ----------
        variables : str or list of str, optional
            The treatments; all by default. A term such as ``np.log(price)`` may be named by its
            column, for the slope per unit of that. A covariate or a linear control gives its own
            slope, which is marked as not causal.
        by : str, array_like or list of them, optional
            Columns of the data, or values for its rows, within whose groups to average.
        slope : {"dydx", "eyex", "dyex", "eydx"}
            "ey" and "ex" take the logarithm of the raw outcome and of the raw treatment, so "eyex"
            is the average elasticity. In a log-log model it is `params`.
        hypothesis : "pairwise", "reference", array_like or float, optional
            Give differences between the table's rows instead: each less each earlier one, each
            less the first, or weighted sums. A matrix has a column of weights for each sum. A
            number is the value that each row is tested against.
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            `term`, `contrast`, the groups or the `hypothesis`, `estimate`, `std_error`,
            `statistic`, `p_value`, `conf_low` and `conf_high`.
        """
        terms = slope_terms(self._analysis, variables, slope)
        return effects.average_effects(self._analysis, terms, by, hypothesis, alpha)

    @checks_keywords
    def avg_comparisons(
        self,
        variables: effects.Variables = None,
        *,
        by: Any = None,
        hypothesis: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The average change in f when a treatment changes, as a table like `avg_slopes`.

        Parameters
        ----------
        variables : str, list of str or dict, optional
            The treatments; all by default. A continuous one rises by one unit, and each level of a
            discrete one is set against the first. A dict gives other changes: a step, as in
            ``{"educ": 4}``; ``"sd"``; two values, from and to, as in ``{"educ": (12, 16)}``; or a
            policy, as in ``{"price": lambda p: 1.1 * p}``, which maps a Series of the rows' doses
            to new ones. Either end of a pair may be a policy, or have a value for each row. Doses
            are in the units of the name: a term's, or its column's.
        by, hypothesis, alpha
            As in `avg_slopes`.

        Examples
        --------
        >>> import npivo
        >>> card = npivo.datasets.load("card")
        >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
        >>> results.avg_comparisons({"educ": lambda years: years.clip(lower=12)})["contrast"][0]
        'policy - observed'
        """
        asked = Comparisons(self._analysis, variables)
        analysis, terms = self._analysis, asked.terms
        return effects.average_effects(analysis, terms, by, hypothesis, alpha, asked.moved)

    # Curves

    @checks_keywords
    def predict(self, newdata: Any = None) -> pd.Series:
        """f at new rows, with their index, or else `fittedvalues`.

        The rows need no outcome or instrument. One with a missing value gives NaN, and points far
        outside the data raise a warning.
        """
        if newdata is None:
            return self.fittedvalues
        return predict_values(self._analysis, newdata)

    @checks_keywords
    def get_prediction(self, newdata: Any = None) -> Prediction:
        """f at new rows, or else at the fitted ones, with intervals and bands: see `Prediction`."""
        return predict_with_errors(self._analysis, level_term(self._analysis.schema), newdata)

    @checks_keywords
    def slopes(self, newdata: Any = None, *, treatment: str | None = None) -> Prediction:
        """The analytic slope of f at each row, or the contrast for a discrete treatment.

        Where `params` has several entries, `treatment` names one of them. For a contrast, a frame
        needs no column for that treatment.
        """
        terms = {term.name: term for term in self._analysis.terms}
        term = choose_one(treatment, terms, "effect", "treatment")
        return predict_with_errors(self._analysis, term, newdata)

    @checks_keywords
    def dose_response(
        self,
        at: Any = None,
        *,
        by: Any = None,
        treatment: str | None = None,
        slope: bool = False,
        reference: Any = None,
        scale: str = "difference",
        shape: str | Iterable[str] | None = None,
    ) -> Prediction:
        """The mean outcome were every row given one dose: f averaged over its other inputs.

        Its errors count the variance of that averaging. It is debiased for a discrete treatment.
        For a continuous one its errors allow for the penalty's bias, which in a proximal model
        they measure against a debiased curve.

        Parameters
        ----------
        at : array_like, Series or DataFrame, optional
            The doses. By default, the treatment's values from its 1st to its 99th percentile if
            they are few, or else 50 points there. A pandas object lends the result its index;
            otherwise the doses are the index.
        by : str, array_like or list of them, optional
            As in `avg_slopes`. The index then holds the groups and the doses.
        treatment : str, optional
            Which one to set, where there are several. The others keep their values. If it names
            the column of a term such as ``np.log(price)``, doses are in the column's units.
        slope : bool
            Whether to give the curve's slope in the dose instead.
        reference : optional
            A dose, to give the curve against. The difference is that of `avg_comparisons`.
        scale : {"difference", "ratio"}
            Against the reference. For a binary outcome these are risk differences and risk ratios.
        shape : str or list of str, optional
            "increasing" or "decreasing", "concave" or "convex", or one of each. The curve then has
            that shape, and its bands leave out what the shape rules out. The standard errors stay
            those of the free curve. A shape that the data reject gets a warning.
        """
        response = Response(self._analysis, DoseRequest(at, by, treatment, slope, reference, scale))
        return response.prediction(shaped_band(response, shape))

    @checks_keywords
    def sensitivity(self, direct_effect: Any, *, alpha: float = 0.05) -> Sensitivity:
        """What remains if the instruments also move the outcome directly.

        The result has `conf_int`, `breakdown`, `dose_response` and `plot`: see `Sensitivity`.

        Parameters
        ----------
        direct_effect : (low, high), or a dict of those by instrument
            How far one unit of the instrument may move the outcome by itself, in the units of
            their terms. A factor's range holds for each level against the first, unless
            ``name[T.level]`` gives one its own. Instruments that a dict leaves out are taken as
            valid.
        alpha : float
            One minus the confidence level.
        """
        alpha = check_alpha(alpha)
        return Sensitivity(Exclusion(self._analysis, direct_effect), alpha)

    # Diagnostics

    @property
    def first_stage(self) -> pd.DataFrame:
        """The instruments' strength given the covariates, for each instrumented term.

        The columns are the robust `f_statistic`, its `pvalue`, the `partial_r2`, and the number of
        `directions` of f along that term that the instruments identify.
        """
        self._analysis.require_one_sample("first_stage")
        columns = ["term", "f_statistic", "pvalue", "partial_r2", "directions"]
        strength = [vars(each) for each in self._analysis.diagnostics.strength]
        return pd.DataFrame(strength, columns=columns).set_index("term")

    def test_linearity(self) -> HypothesisTest:
        """Test that f is linear in the treatments."""
        return self._analysis.diagnostics.linearity

    def test_exogeneity(self) -> HypothesisTest:
        """Test that the treatments are not confounded, so that no instrument is needed."""
        return self._analysis.diagnostics.exogeneity

    def test_overidentification(self) -> HypothesisTest:
        """Test that the instruments agree with one another about f."""
        return self._analysis.diagnostics.overidentification

    def test_heterogeneity(self) -> HypothesisTest:
        """Test that the effects do not vary with the covariates."""
        return self._analysis.diagnostics.heterogeneity

    @checks_keywords
    def test_shape(
        self,
        shape: str | Iterable[str],
        *,
        at: Any = None,
        by: Any = None,
        treatment: str | None = None,
    ) -> HypothesisTest:
        """Test that the dose response has a shape, in every group. See `dose_response`."""
        response = Response(self._analysis, DoseRequest(at, by, treatment))
        return Restriction(response, shape).test(response.knots)

    @checks_keywords
    def anderson_rubin(self, alpha: float = 0.05) -> ConfidenceSet:
        """A confidence set for a constant effect that holds with weak instruments.

        It may be unbounded, or a union of intervals.
        """
        analysis = self._analysis
        analysis.require_one_sample("anderson_rubin()")
        alpha, live = check_alpha(alpha), analysis.live
        return diagnostics.anderson_rubin(live.rows, live.tuned.system, alpha)

    @checks_keywords
    def smoothing(self, *, treatment: str | None = None, covariate: str | None = None) -> Smoothing:
        """How much the instruments blur waves along a treatment, beside waves along a covariate.

        The result has a `frame`, the fitted `exponent`, the `resolution` of these data and a
        `plot`: see `Smoothing`.

        Parameters
        ----------
        treatment, covariate : str, optional
            The first continuous ones by default. In a proximal model an outcome proxy takes the
            treatment's place, and the treatment counts as a covariate.
        """
        return smoothing(self._analysis, treatment, covariate)

    # Reports

    @checks_keywords
    def summary(self, alpha: float = 0.05) -> Summary:
        """The effects and diagnostics on one screen. Its `as_latex` gives a table for a paper."""
        from npivo.report.summary import summarise

        return summarise(self._analysis.recipe.model, self._analysis, alpha)

    @checks_keywords
    def plot(
        self,
        kind: str = "response",
        *,
        treatment: str | None = None,
        at: Any = None,
        by: Any = None,
        compare: bool | str | Iterable[str] = False,
        against: Any = None,
        reference: Any = None,
        scale: str | None = None,
        shape: str | Iterable[str] | None = None,
        alpha: float = 0.05,
        labels: Mapping[str, str] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the fit with its pointwise intervals and uniform band, and return the axes.

        Parameters
        ----------
        kind : {"response", "slope", "effect", "first_stage"}
            The dose response; its slope; the effect against a covariate; or the treatment against
            an instrument or a covariate.
        treatment : str, optional
            The first by default. The axis of a term such as ``np.log(price)`` is in its column's
            units, unless this names the term, or `at` or `reference` is in the term's units.
        at, by : optional
            For "response" and "slope", as in `dose_response`. For "effect", `at` lists the values
            of a continuous covariate.
        compare : bool, "linear" or "uninstrumented"
            For "response" and "slope": also draw linear 2SLS, the fit that uses no instrument, or
            both.
        against : optional
            For "effect", a covariate, or groups as in `avg_slopes`' `by`. For "first_stage", an
            instrument, a covariate or a linear control.
        reference, scale, shape : optional
            For "response", as in `dose_response`. "slope" takes a `shape` too.
        alpha : float
            One minus the confidence level.
        labels : dict, optional
            Text to show for some columns or terms, as in ``{"educ": "Years of schooling"}``.
        ax : matplotlib Axes, optional
        """
        curve = reference, scale, shape, Wording.of(labels)
        request = plots.Request(kind, treatment, against, at, by, compare, alpha, *curve)
        return draw(plots.chart_of(self._analysis, request), ax)

    @checks_keywords
    def plot_data(
        self,
        kind: str = "response",
        *,
        treatment: str | None = None,
        at: Any = None,
        by: Any = None,
        compare: bool | str | Iterable[str] = False,
        against: Any = None,
        reference: Any = None,
        scale: str | None = None,
        shape: str | Iterable[str] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The numbers that `plot` draws with the same arguments, with a row for each point.

        The columns are the `series`, any groups, the variable on the axis and the `estimate`. Where
        the plot has them, there follow `std_error`, `conf_low` and `conf_high`, the uniform band's
        `band_low` and `band_high`, and a bin's `nobs`.
        """
        curve = reference, scale, shape
        request = plots.Request(kind, treatment, against, at, by, compare, alpha, *curve)
        return plots.chart_of(self._analysis, request).data

    @checks_keywords
    def save(self, path: str | os.PathLike[str], *, rows: bool = True) -> None:
        """Write the fit for `npivo.load`, as versioned plain data. A failure leaves no part file.

        The file holds the curve, its covariance and the summary, which later releases show
        unchanged. A loaded fit answers other questions by fitting the saved rows again.

        Parameters
        ----------
        path : str or path
        rows : bool
            Whether to keep the model's columns for all its rows or, from a Dask frame, for a
            sample of 10,000. Without them a loaded fit predicts, summarises and gives its default
            dose responses, and refuses the rest. The curve's landmarks and knots, which are values
            from some of the rows, are kept either way.
        """
        from npivo.storage.files import save_fit

        save_fit(path, self._analysis, check_flag("rows", rows))

    @checks_keywords
    def to_bytes(self, *, rows: bool = True) -> bytes:
        """What `save` writes, for `Results.from_bytes`."""
        from npivo.storage.files import write_fit

        file = io.BytesIO()
        write_fit(file, self._analysis, check_flag("rows", rows))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, *, trust: bool = False) -> Results:
        """Rebuild a fit from `to_bytes`; see `npivo.load`."""
        return _read(io.BytesIO(data), "The data", trust)

    @property
    def _term_names(self) -> list[str]:
        return [term.name for term in self._analysis.terms]

    def _effects(self, alpha: float = 0.05) -> pd.DataFrame:
        analysis = self._analysis
        table = effects.effects_table(analysis.terms, analysis.effects, alpha, analysis.df)
        return table.set_axis(self._term_names)

    def _by_row(self, wanted: Spelling, function: Any) -> pd.Series:
        analysis, name = self._analysis, wanted.python
        analysis.require_one_sample(wanted)
        of_block = partial(function, analysis.curve, level_term(analysis.schema))
        series: pd.Series = analysis.once(name, lambda: analysis.dataset.series(of_block, name))
        return series.copy()


@checks_keywords
def load(path: str | os.PathLike[str], *, trust: bool = False) -> Results:
    """Open a fit that `Results.save` wrote. Loading runs no code from the file.

    A fit from release 0.1.0 keeps its saved results, and loads with a warning that advises a refit.

    Parameters
    ----------
    path : str or path
    trust : bool
        A formula is code. Standard transforms such as ``np.log(x)`` always work on new data; a
        formula that calls your own functions runs only if you trust the file.

    Raises
    ------
    NpivoError
        If the file is missing or damaged, or comes from a newer format.

    Examples
    --------
    >>> import npivo, pathlib, tempfile
    >>> card = npivo.datasets.load("card")
    >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     results.save(pathlib.Path(folder, "card.npivo"))
    ...     loaded = npivo.load(pathlib.Path(folder, "card.npivo"))
    >>> loaded.predict(card).equals(results.predict(card))
    True
    """
    saved = Path(path).expanduser()
    if not saved.is_file():
        raise NpivoError(f"There is no file {os.fspath(path)!r} to load.")
    with saved.open("rb") as file:
        return _read(file, repr(os.fspath(path)), trust)


def _read(file: Any, source: str, trust: bool) -> Results:
    from npivo.storage.files import read_fit

    return Results(read_fit(file, source, estimate, check_flag("trust", trust)))
