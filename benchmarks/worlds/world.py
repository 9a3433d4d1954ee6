"""One problem: its rows, its model and its truths."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import npivo

POPULATION = 200_000  # fresh rows from which the truths are taken


@dataclass(frozen=True)
class World:
    traits: dict
    rows: pd.DataFrame  # y, x, z*, o*, and where they apply: w*, weight, cluster, unit, period
    covariates: list[str]  # terms of the formula, as are the instruments and the outcome proxies
    instruments: list[str]
    f: Callable[[pd.DataFrame], np.ndarray]  # less any fixed effects; or a bridge function
    effect: float  # the average slope, or for a binary x the average contrast
    constant_effect: bool  # if so, every weighting of the effects gives `effect`
    group_effects: np.ndarray  # the same where o1 <= 0, and where o1 > 0
    doses: np.ndarray
    response: np.ndarray  # the mean outcome if everyone had each dose
    points: pd.DataFrame | None = None  # fresh x and o*, with the true `f`
    everyone: pd.DataFrame | None = None  # many fresh rows, for other truths
    outcome_proxies: list[str] | None = None
    stage1_rows: pd.DataFrame | None = None  # these have no y, and `rows` then has no x

    @property
    def formula(self):
        inner = " + ".join(self.outcome_proxies or ["x"]), " + ".join(self.instruments)
        return f"y ~ {' + '.join(self.covariates)} + [{' ~ '.join(inner)}]"

    @property
    def treated_rows(self):
        """The rows over which effects are averaged."""
        return self.rows if self.stage1_rows is None else self.stage1_rows

    @property
    def clusters(self):
        """The name of the column within which errors are correlated, if there is one."""
        return next((name for name in ("cluster", "unit") if name in self.rows), None)

    def fit(self, model=npivo.KernelIV, **settings):
        """Fit with nothing but the formula, weights and clusters, unless `settings` says more."""
        roles = {"weights": "weight"} if "weight" in self.rows else {}
        if self.outcome_proxies:
            roles["treatment"] = "x"
        if self.stage1_rows is not None:
            roles["stage1_data"] = self.stage1_rows
        if self.clusters and "cov_type" not in settings:
            settings |= {"cov_type": "cluster", "cov_kwds": {"groups": self.clusters}}
        return model.from_formula(self.formula, self.rows, **roles).fit(**settings)


def truths(outcome, x, o, binary):
    """A world's truths, from everyone's expected `outcome(doses)` and their real x and o."""
    if binary:
        effects = outcome(np.ones(len(x))) - outcome(np.zeros(len(x)))
    else:
        effects = (outcome(x + 1e-5) - outcome(x - 1e-5)) / 2e-5
    doses = np.unique(np.quantile(x, np.linspace(0.05, 0.95, 9), method="lower"))
    return {
        "effect": float(effects.mean()),
        "constant_effect": bool(np.ptp(effects) < 1e-6),
        "group_effects": np.array([effects[o[:, 0] <= 0].mean(), effects[o[:, 0] > 0].mean()]),
        "doses": doses,
        "response": np.array([outcome(np.full(len(x), dose)).mean() for dose in doses]),
    }


def numbered(letter, values):
    """The columns of an array, named o1, o2 and so on."""
    return {f"{letter}{place}": column for place, column in enumerate(values.T, 1)}


def names(frame, letter):
    return list(frame.filter(regex=f"^{letter}[0-9]+$"))


def columns(frame, letter):
    return frame[names(frame, letter)].to_numpy()
