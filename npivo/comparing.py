"""`npivo.compare`, which checks and delegates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from npivo.data.options import check_alpha, check_flag, checks_keywords
from npivo.errors import NpivoError
from npivo.report.comparison import Comparison, fit_rows
from npivo.report.wording import Wording
from npivo.results import Results


@checks_keywords
def compare(
    results: Mapping[str, Results] | Sequence[Results] | Results,
    *,
    benchmarks: bool = True,
    labels: Mapping[str, str] | None = None,
    decimals: int | None = None,
    alpha: float = 0.05,
) -> Comparison:
    """Set fits side by side, each with linear 2SLS and OLS, as a table for a paper.

    Each effect has its standard error, its interval and its first-stage F, and each fit its
    outcome, estimand, rows and clusters. The result has `as_text`, `as_html`, `as_latex` and a
    `frame` of the numbers.

    Parameters
    ----------
    results : dict, list or Results
        The fits, by their columns' titles. Those of a list are numbered.
    benchmarks : bool
        Whether to show the linear models. A fit on two samples has none.
    labels : dict, optional
        Text to show for some columns or terms, as in ``{"educ": "Years of schooling"}``.
    decimals : int, optional
        By default, enough for three digits of each kernel estimate's standard error.
    alpha : float
        One minus the confidence level.

    Examples
    --------
    >>> import npivo
    >>> card = npivo.datasets.load("card")
    >>> fits = {
    ...     name: npivo.KernelIV.from_formula(f"lwage ~ exper + [educ ~ {name}]", card).fit()
    ...     for name in ("fatheduc", "motheduc")
    ... }
    >>> npivo.compare(fits).frame["model"].tolist()
    ['kernel', '2SLS', 'OLS', 'kernel', '2SLS', 'OLS']
    """
    settings = check_alpha(alpha), Wording.of(labels), check_flag("benchmarks", benchmarks)
    rows = [fit_rows(fit._analysis, title, *settings) for title, fit in _titled(results).items()]
    return Comparison(pd.concat(rows, ignore_index=True), settings[0], decimals)


def _titled(results: object) -> dict[str, Results]:
    if isinstance(results, list | tuple):
        results = {f"({place})": fit for place, fit in enumerate(results, 1)}
    elif not isinstance(results, Mapping):
        results = {"(1)": results}
    titled: dict[str, Any] = {str(title): fit for title, fit in results.items()}
    if not titled or len(titled) < len(results):
        raise NpivoError("compare needs one fit or more, each with a title of its own.")
    for title, fit in titled.items():
        if not isinstance(fit, Results):
            raise NpivoError(
                f"compare takes what npivo's fit() returns, but {title} is a {type(fit).__name__}."
            )
    return titled
