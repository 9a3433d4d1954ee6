"""Several fits side by side, each with its linear benchmarks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from npivo.data.options import check_integer, checks_keywords
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.effects import effects_table
from npivo.inference.weak_instruments import is_weak
from npivo.report.chart import percent
from npivo.report.paper_table import MARK, PaperTable, Row, format_estimates
from npivo.report.wording import Wording

_MODELS = {
    "kernel": "Kernel estimate",
    "2SLS": "Linear 2SLS",
    "proximal 2SLS": "Linear proximal 2SLS",
    "OLS": "OLS",
}
_ESTIMATORS = {
    "KernelIV": "kernel IV",
    "Kernel2SLS": "kernel 2SLS",
    "KernelProximal": "kernel proximal",
}
_WEIGHTED = "instrument-weighted"
_SHOWN = "shown_"  # starts the names of the columns that hold the table's own words


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `npivo.compare` returns. It prints as text, and shows as HTML in a notebook."""

    _rows: pd.DataFrame  # of `fit_rows`, fit after fit
    _alpha: float
    _decimals: int | None = None

    def __post_init__(self) -> None:
        if self._decimals is not None:
            check_integer("decimals", self._decimals, 0)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    @property
    def frame(self) -> pd.DataFrame:
        """The numbers, with a row for each `fit`, `model` and `term`.

        After the columns of `avg_slopes` come `anderson_rubin`, which says if the interval inverts
        that test, and the fit's `f_statistic`, `outcome`, `estimator`, `estimand`, `nobs`,
        `cov_type` and `clusters`. With several ways of clustering, that is the least count.
        """
        return self._rows.loc[:, ~self._rows.columns.str.startswith(_SHOWN)].copy()

    @checks_keywords
    def as_text(self, *, caption: str | None = None) -> str:
        """The table in plain text."""
        return self._table().as_text(_checked(caption))

    @checks_keywords
    def as_html(self, *, caption: str | None = None) -> str:
        """The table as a fragment of HTML."""
        return self._table().as_html(_checked(caption))

    @checks_keywords
    def as_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        """The table as LaTeX, which needs booktabs. A `caption` makes it a float."""
        return self._table().as_latex(_checked(caption), label)

    def _table(self) -> PaperTable:
        return comparison_table(self._rows, self._alpha, self._decimals)


def fit_rows(
    analysis: Analysis, title: str, alpha: float, wording: Wording, benchmarks: bool
) -> pd.DataFrame:
    """All that the table shows of one fit. A loaded fit has it without a refit."""
    schema, found, dependence = analysis.schema, analysis.diagnostics, analysis.rows.dependence
    models = {"kernel": analysis.effects}
    if benchmarks:
        linear = {
            "proximal 2SLS" if schema.proximal else "2SLS": found.linear_2sls,
            "OLS": found.ols,
        }
        models |= {name: effects for name, effects in linear.items() if effects is not None}
    tables = {
        name: effects_table(analysis.terms, effects, alpha, analysis.df).assign(
            anderson_rubin=is_weak(effects)
        )
        for name, effects in models.items()
    }
    rows = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
    rows.insert(0, "fit", title)
    strength = {each.term: each.f_statistic for each in found.strength}
    weakest = min(strength.values(), default=math.nan)
    headings = {k: v for each in schema.treatments for k, v in wording.effects(each).items()}
    kinds = {"slope" if term.slope_in else "contrast" for term in analysis.terms}
    average = f"average {kinds.pop() if len(kinds) == 1 else 'effect'}"
    y, lags = schema.y, f", {dependence.maxlags} lags" * (dependence.cov_type == "HAC")
    labelled = y.levels and y.levels != (0, 1)
    return rows.assign(
        f_statistic=weakest if schema.proximal else rows["term"].map(strength).astype(float),
        outcome=y.name,
        estimator=analysis.recipe.model,
        estimand=analysis.estimand,
        nobs=analysis.nobs,
        cov_type=dependence.cov_type,
        clusters=pd.Series(dependence.clusters or None, rows.index, "Int64"),
        shown_term=rows["term"].map(headings),
        shown_outcome=wording.setting(y.name, y.levels[1]) if labelled else wording.name(y.name),
        shown_estimand=_WEIGHTED if analysis.weighted else average,
        shown_errors="clustered" if dependence.clusters else dependence.cov_type + lags,
        shown_clusters=" by ".join(f"{each:,}" for each in dependence.counts if each),
        shown_first_rows=f"{analysis.rows.count:,}" * analysis.two_sample,
    )


def comparison_table(rows: pd.DataFrame, alpha: float, decimals: int | None = None) -> PaperTable:
    """A column for each fit, and a block for each effect that any of them has."""
    fits = rows.drop_duplicates("fit").set_index("fit")

    def fact(stub: str, column: str, write: Callable[..., str] = str) -> Row:
        return Row(stub, tuple(map(write, fits[column])))

    effects = rows.groupby(["term", "contrast"], sort=False)
    blocks = [_effect_block(own, fits.index, decimals) for _, own in effects]
    head = Row("", tuple(fits.index)), fact("Outcome", "shown_outcome")
    facts = (
        fact("Estimator", "estimator", lambda name: _ESTIMATORS.get(name) or str(name)),
        fact("Estimand", "shown_estimand"),
        fact("Standard errors", "shown_errors"),
        fact("Clusters", "shown_clusters"),
        fact("Rows", "nobs", "{:,}".format),
        fact("Rows in the first stage", "shown_first_rows"),
    )
    return PaperTable(_filled(head), (*blocks, _filled(facts)), (_note(rows, alpha),))


def _effect_block(
    rows: pd.DataFrame, titles: Iterable[str], decimals: int | None
) -> tuple[Row, ...]:
    records = {(each["fit"], each["model"]): each for each in rows.to_dict("records")}

    def cells(title: str, model: str) -> tuple[str, str, str]:
        if (own := records.get((title, model))) is None:
            return "", "", ""
        figures = [own[name] for name in ("estimate", "std_error", "conf_low", "conf_high")]
        unit = records[title, "kernel"]["std_error"]
        estimate, error, low, high = format_estimates(figures, unit, decimals)
        return estimate, f"({error})", f"[{low}, {high}]" + MARK * own["anderson_rubin"]

    def strength(title: str) -> str:
        value = records.get((title, "kernel"), {}).get("f_statistic", math.nan)
        return "" if math.isnan(value) else f"{value:,.1f}" if value < 1e7 else f"{value:.2e}"

    block = []
    for model, name in _MODELS.items():
        lines = zip(*(cells(title, model) for title in titles), strict=True)
        block += [Row(stub, line, True) for stub, line in zip((name, "", ""), lines, strict=True)]
    block.append(Row("First-stage F", tuple(map(strength, titles)), True))
    return Row(rows["shown_term"].iloc[0]), *_filled(block)


def _filled(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple(row for row in rows if any(row.cells))


def _note(rows: pd.DataFrame, alpha: float) -> str:
    sentences = {
        f"Standard errors are in parentheses, and {percent(alpha)} intervals in brackets.": True,
        f"{MARK} The interval inverts the Anderson-Rubin test, which holds with weak instruments, "
        "and need not be centred on the estimate.": rows["anderson_rubin"].any(),
        "The estimand is the kernel estimate's.": rows["model"].ne("kernel").any(),
        "An instrument-weighted one is the average causal response, with more weight where the "
        "instruments move the treatment more.": rows["shown_estimand"].eq(_WEIGHTED).any(),
        "Linear models use the same rows, weights and clusters, with any covariates as linear "
        "controls.": rows["model"].ne("kernel").any(),
        "A proximal fit's F is the least among its outcome proxies.": (
            rows["estimator"].eq("KernelProximal").any()
        ),
        "A fit on two samples has no linear models or F.": rows["shown_first_rows"].ne("").any(),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _checked(caption: object) -> str | None:
    if caption is not None and not isinstance(caption, str):
        raise NpivoError(f"caption must be text; got {type(caption).__name__}.")
    return caption
