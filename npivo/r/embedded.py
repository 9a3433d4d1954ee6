"""R inside Python, through rpy2.

The R code is the R package's own, but it calls `service.serve` directly: reticulate inside rpy2
hangs at exit. Everything crosses as bytes, whichever of rpy2's converters is active.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from npivo.caller import warn
from npivo.data.options import check_integer, check_seed, checks_keywords
from npivo.errors import NpivoError
from npivo.r.service import keep, recall, serve
from npivo.r.terms import with_raw_columns
from npivo.r.values import decode, encode
from npivo.results import Results


def from_r(value: Any) -> Any:
    """An R data frame as a pandas one to fit on, or an R fit as `Results`.

    Every NA stays missing, in a nullable dtype where need be. Factors keep their levels and their
    order, and dates stay dates. A fit predicts from the raw columns of terms such as
    ``log(Wind)``; a warning names any term that only R can compute.

    Parameters
    ----------
    value : rpy2 object or str
        The object, or its name in R.

    Examples
    --------
    >>> import npivo
    >>> air = npivo.r.from_r("airquality")
    >>> int(air["Ozone"].isna().sum())
    37
    >>> npivo.KernelIV.from_formula("Ozone ~ [Temp ~ Month]", air)
    <KernelIV: Ozone ~ [Temp ~ Month]; 116 rows>
    """
    if not isinstance(value, str | _rinterface().Sexp):
        raise NpivoError(f"from_r takes an R object or its name, not a {type(value).__name__}.")
    found = decode(_copied(_call("export_object", value, isinstance(value, str))))
    warn(found.get("notices", ()))
    if "fit" in found:
        return with_raw_columns(recall(**found["fit"]), found["translations"])
    return found["frame"]


@checks_keywords
def to_r(value: Any, *, name: str | None = None) -> Any:
    """Results as an R fit, a frame as a data frame, or a series or an array as a vector.

    The fit has the R package's methods. The last three keep missing values and categories.

    Parameters
    ----------
    value : Results, DataFrame, Series or array
    name : str, optional
        Also assign the object to this name in R's global environment.

    Examples
    --------
    >>> import npivo
    >>> from rpy2.robjects import r
    >>> card = npivo.datasets.load("card")
    >>> results = npivo.KernelIV.from_formula("lwage ~ exper + [educ ~ fatheduc]", card).fit()
    >>> fit = npivo.r.to_r(results, name="fit")
    >>> r("rownames(confint(fit))")[0]
    'educ'
    """
    is_fit = isinstance(value, Results)
    converted = _call("import_object", _raw(encode(keep(value) if is_fit else value)), is_fit)
    if name is not None:
        _rinterface().globalenv[name] = converted
    from rpy2.robjects import default_converter

    return default_converter.rpy2py(converted)


def attach() -> None:
    """Put the R package's functions on the embedded R's search path, as for ``%%R`` cells.

    The package need not be installed. If it is, it too runs in this Python from now on.

    Examples
    --------
    >>> import npivo
    >>> from rpy2.robjects import r
    >>> npivo.r.attach()
    >>> r("nobs(npivo(lwage ~ exper | educ | nearc4, npivo_data('card')))")[0]
    3010
    """
    _call("attach_exports")


@checks_keywords
def check_dense(*, n: int = 150, seed: int = 0) -> pd.DataFrame:
    """Set `Kernel2SLS` against its dense formulas in base R, for several choices of kernels.

    Examples
    --------
    >>> import npivo
    >>> bool(npivo.r.check_dense(n=60)["passed"].all())
    True
    """
    return _check("check_dense", n=check_integer("n", n, 1), seed=check_seed(seed))


@checks_keywords
def check_linear_limit(*, n: int = 500, seed: int = 0) -> pd.DataFrame:
    """Set `Kernel2SLS` with linear kernels and vanishing penalties against R's ivreg.

    Examples
    --------
    >>> import npivo
    >>> bool(npivo.r.check_linear_limit()["passed"].all())
    True
    """
    return _check("check_linear_limit", n=check_integer("n", n, 1), seed=check_seed(seed))


@checks_keywords
def check_monte_carlo(*, draws: int = 100, n: int = 1000, seed: int = 0) -> pd.DataFrame:
    """The bias, error and coverage of `KernelIV`, ivreg and an mgcv control function, from R.

    Examples
    --------
    >>> import npivo
    >>> npivo.r.check_monte_carlo(draws=2, n=200)["estimator"].unique().tolist()
    ['npivo', 'ivreg', 'mgcv']
    """
    sizes = {"draws": check_integer("draws", draws, 2), "n": check_integer("n", n, 1)}
    return _check("check_monte_carlo", **sizes, seed=check_seed(seed))


def _check(name: str, **settings: int) -> pd.DataFrame:
    table: pd.DataFrame = from_r(_call(name, **settings))
    return table


def _call(function: str, *arguments: Any, **settings: Any) -> Any:
    package = _package()
    try:
        return package[function](*arguments, **settings)
    except _rinterface().embedded.RRuntimeError as error:
        raise NpivoError(str(error).removeprefix("Error: ").strip()) from None


def _copied(raw: Any) -> memoryview:
    """R may free a vector of its own while a frame still has views of it."""
    return np.array(raw).data


def _raw(data: bytearray) -> Any:
    return _rinterface().ByteSexpVector.from_memoryview(memoryview(data))


@cache
def _package() -> Any:
    """An environment with the R package's code."""
    r = _rinterface()
    home = Path(__file__).parent
    package = r.baseenv["new.env"](parent=r.baseenv)
    r.baseenv["sys.source"](str(home / "embedded.R"), package)
    package["load_package"](str(home / "package"), _transport())
    return package


@cache  # R holds only a bare pointer to the callback, which must never be collected
def _transport() -> Any:
    return _rinterface().rternalize(lambda request: _raw(serve(_copied(request))))


@cache
def _rinterface() -> Any:
    try:
        from rpy2 import rinterface
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "npivo.r needs R and rpy2. Install npivo's extra \"r\": in npivo's source folder, run "
            'pip install ".[r]".',
            name="rpy2",
        ) from error
    # Only now, so that the hint above is not given for a fault of R's own.
    import rpy2.robjects  # noqa: F401  (starts R)

    return rinterface
