"""Differences between the rows of a table of effects."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.options import check_choice, listed
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from npivo.inference import weak_instruments
from npivo.inference.averages import MOST_AVERAGES
from npivo.inference.intervals import critical_values, first_crossing, two_sided_pvalues
from npivo.schema import level_label


def hypothesis_table(
    hypothesis: Any, keys: pd.DataFrame, effects: Effects, freedom: Floats, alpha: float
) -> pd.DataFrame:
    """`keys` has each row's `term`, `contrast` and groups. `effects` is in the user's units."""
    weights = _weights(_in_order(hypothesis, keys), len(keys))
    used = weights != 0
    estimate = weights @ effects.estimates
    error = np.sqrt(np.sum(weights @ effects.covariance * weights, axis=1).clip(0))
    df = np.where(used, freedom, np.inf).min(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / error
    critical = critical_values(alpha, df)
    names = hypothesis.columns if isinstance(hypothesis, pd.DataFrame) else None
    columns = {
        name: ["; ".join(dict.fromkeys(keys[name][row])) for row in used]
        for name in ("term", "contrast")
    }
    return pd.DataFrame(columns).assign(
        hypothesis=_labels(weights, keys) if names is None else list(map(str, names)),
        estimate=estimate,
        std_error=error,
        statistic=statistic,
        p_value=two_sided_pvalues(robust_statistics(weights, effects, statistic), df),
        conf_low=estimate - _reach(weights, effects, critical),
        conf_high=estimate + _reach(-weights, effects, critical),
    )


def robust_statistics(weights: Floats, effects: Effects, usual: Floats) -> Floats:
    """For each sum, the critical value at which its interval reaches 0, with the sum's sign."""
    if not weak_instruments.is_weak(effects).any():
        return usual
    estimates = weights @ effects.estimates
    sides = np.where(estimates < 0, -1.0, 1.0)
    sizes = first_crossing(
        lambda value: _reach(sides[:, None] * weights, effects, value) >= abs(estimates), abs(usual)
    )
    return sides * sizes


def _in_order(hypothesis: Any, keys: pd.DataFrame) -> Any:
    """Labelled weights, in the order of the rows that their labels name."""
    hypothesis = pd.Series(hypothesis) if isinstance(hypothesis, dict) else hypothesis
    if not isinstance(hypothesis, pd.Series | pd.DataFrame):
        return hypothesis
    labels = hypothesis.index
    for _, column in keys.items():
        if len(labels) == len(keys) == column.nunique() and set(labels) == set(column):
            return hypothesis.loc[column.tolist()]
    if not labels.equals(pd.RangeIndex(len(keys))):
        raise NpivoError(
            f"hypothesis is labelled {listed(labels)}, which does not name the table's "
            f"{len(keys)} rows. Label the weights by term or by group, or pass an array."
        )
    return hypothesis


def _reach(weights: Floats, effects: Effects, critical: Floats) -> Floats:
    """How far each sum may lie below its estimate. Each effect brings the arm of its own interval
    that lowers the sum, so lopsided ones stay so (Zou and Donner 2008)."""
    low, high = weak_instruments.limits(effects, critical[:, None])
    arms = weights * np.where(weights > 0, effects.estimates - low, high - effects.estimates)
    errors = np.sqrt(np.diag(effects.covariance).clip(1e-300))
    correlation = effects.covariance / errors / errors[:, None]
    return np.asarray(np.sqrt(np.sum(arms @ correlation * arms, axis=1).clip(0)))


def _weights(hypothesis: Any, count: int) -> Floats:
    """(hypotheses, rows)."""
    if isinstance(hypothesis, str):
        pairs = [(0, row) for row in range(1, count)]
        if check_choice("hypothesis", hypothesis, ("pairwise", "reference")) == "pairwise":
            if count * (count - 1) // 2 > MOST_AVERAGES:
                raise NpivoError(
                    f"{count:,} rows have over {MOST_AVERAGES:,} pairs; use fewer groups, or "
                    'hypothesis="reference".'
                )
            pairs = list(combinations(range(count), 2))
        if not pairs:
            raise NpivoError(
                "hypothesis compares rows, and the table has one; add by= or a variable."
            )
        first, second = np.transpose(pairs)
        return np.eye(count)[second] - np.eye(count)[first]
    try:
        weights = np.array(hypothesis, float, ndmin=2)
    except (TypeError, ValueError):
        weights = np.full((1, count), np.nan)
    weights = weights.T if len(weights) == count else weights
    if weights.shape[1:] != (count,):
        raise NpivoError(
            f"hypothesis needs a weight for each of the table's {count} rows, in a column for each "
            f"comparison; it has the shape {np.shape(hypothesis)}."
        )
    if not (len(weights) and np.isfinite(weights).all() and weights.any(axis=1).all()):
        raise NpivoError(
            'hypothesis must be "pairwise", "reference", or finite weights that are not all zero.'
        )
    return weights


def _labels(weights: Floats, keys: pd.DataFrame) -> list[str]:
    """Each sum written out, in whatever tells the rows apart."""
    apart = [name for name in keys if keys[name].nunique(dropna=False) > 1] or ["term"]
    if not keys[[name for name in apart if name != "contrast"] or apart].duplicated().any():
        apart = [name for name in apart if name != "contrast"] or apart
    rows = [
        ", ".join(
            level_label(value) if name in ("term", "contrast") else f"{name}={level_label(value)}"
            for name, value in zip(apart, row, strict=True)
        )
        for row in keys[apart].itertuples(index=False)
    ]

    def written(own: Floats) -> str:
        places = sorted(np.flatnonzero(own), key=lambda at: own[at] < 0)
        sizes = ("" if abs(own[at]) == 1 else f"{abs(own[at]):.4g} " for at in places)
        parts = (
            f"{'-' if own[at] < 0 else '+'} {size}({rows[at]})"
            for at, size in zip(places, sizes, strict=True)
        )
        return " ".join(parts).removeprefix("+ ")

    return list(map(written, weights))
