"""Checks of the settings that several methods share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from numbers import Real
from typing import Any, Literal, ParamSpec, TypeVar, get_args

import numpy as np

from npivo.data.limits import MAX_LAGS
from npivo.errors import NpivoError
from npivo.rows.dependence import CovType
from npivo.spelling import Spelling, as_code

EstimandName = Literal["auto", "average", "weighted"]
Arguments = ParamSpec("Arguments")
Choice = TypeVar("Choice")
Result = TypeVar("Result")

MAX_NAMES_LISTED = 12
COVARIANCE_KEYWORDS = {"cluster": ("groups", '"state"'), "HAC": ("maxlags", "4")}


def listed(names: Iterable[object]) -> str:
    quoted = [repr(name) for name in names]
    more = len(quoted) - MAX_NAMES_LISTED
    return ", ".join(quoted[:MAX_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def suggestion(given: object, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them where none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(given).lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"The choices are {listed(by_lower_case.values())}." if by_lower_case else "It has none."


def choose(name: object, choices: dict[str, Choice], kind: str) -> Choice:
    """The choice of that name, or an error that suggests the nearest."""
    if isinstance(name, str) and name in choices:
        return choices[name]
    raise NpivoError(f"{name!r} is not among the {kind}. {suggestion(name, choices)}")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> Any:
    choices = tuple(choices)
    if not isinstance(value, str) or value not in choices:
        raise NpivoError(f"{name}=", as_code(value), f" is not known. {suggestion(value, choices)}")
    return value


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        flags = Spelling("True or False", "TRUE or FALSE")
        raise NpivoError(f"{name} must be ", flags, ", not ", as_code(value), ".")
    return bool(value)


def check_integer(name: str, value: Any, minimum: int) -> int:
    """Whole floats pass, since R has no other numbers by default."""
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 or value < minimum:
        raise NpivoError(
            f"{name} must be a whole number of at least {minimum}, not ", as_code(value), "."
        )
    return int(value)  # type: ignore[call-overload]


def check_estimand(estimand: object) -> str:
    return str(check_choice("estimand", estimand, get_args(EstimandName)))


def check_seed(seed: object) -> int:
    return check_integer("seed", seed, 0)


def check_rank(rank: object, words: tuple[str, ...] = ("auto",)) -> Any:
    """One of `words`, or a number of landmarks."""
    if isinstance(rank, str):
        return check_choice("rank", rank, words)
    return check_integer("rank", rank, 1)


def check_alpha(alpha: Any) -> float:
    if isinstance(alpha, bool) or not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise NpivoError(f"alpha must be between 0 and 0.5, not {alpha!r}; 0.05 gives 95% limits.")
    if (level := float(alpha)) > 0.5:
        raise NpivoError(
            f"alpha={level:g} asks for a {100 * (1 - level):g}% interval. alpha is one minus the "
            f"coverage: for {100 * level:g}%, pass alpha={1 - level:g}."
        )
    return level


def check_covariance(cov_type: object, cov_kwds: object) -> Any:
    """The one setting that `cov_type` takes: the clusters, the number of lags, or None."""
    kind = check_choice("cov_type", cov_type, get_args(CovType))
    settings = {} if cov_kwds is None else cov_kwds
    if not isinstance(settings, Mapping):
        raise NpivoError('cov_kwds must be a dict, such as {"groups": "state"}.')
    keyword, example = COVARIANCE_KEYWORDS.get(kind, (None, None))
    owners = {name: owner for owner, (name, _) in COVARIANCE_KEYWORDS.items()}
    for key in settings:
        if check_choice("cov_kwds key", key, owners) != keyword:
            raise NpivoError(
                f"cov_kwds has {key!r}, which cov_type={kind!r} does not use; it goes with "
                f"cov_type={owners[key]!r}."
            )
    if keyword is None:
        return None
    if settings.get(keyword) is None:
        raise NpivoError(f'cov_type={kind!r} needs cov_kwds, such as {{"{keyword}": {example}}}.')
    if kind == "cluster":
        return settings[keyword]
    if (lags := check_integer("maxlags", settings[keyword], 0)) > MAX_LAGS:
        raise NpivoError(f"maxlags is {lags:,}; the limit is {MAX_LAGS:,}.")
    return lags


def checks_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a misspelt keyword an `NpivoError` that suggests the nearest."""
    known = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for keyword in kwargs:
            if keyword not in known:
                name = type(args[0]) if function.__name__ == "__init__" else function
                raise NpivoError(
                    f"{name.__name__}() has no setting {keyword!r}. {suggestion(keyword, known)}"
                )
        return function(*args, **kwargs)

    return checked
