"""Short forms of a fit and of what is asked of it."""

import pandas as pd

import npivo


def fit(formula, data, *, weights=None, cluster=None, model=npivo.KernelIV, **settings):
    if cluster is not None:
        settings |= {"cov_type": "cluster", "cov_kwds": {"groups": cluster}}
    return model.from_formula(formula, pd.DataFrame(data), weights=weights).fit(**settings)


def covers(results, truth, widest=float("inf")):
    """Whether the 95% interval holds the truth, and is no wider than `widest`."""
    lower, upper = results.conf_int().iloc[0]
    return bool(lower <= truth <= upper and upper - lower <= widest)


def distance(results, other):
    """Between two fits' effects, in the standard error of the first."""
    return abs(other.params.iloc[0] - results.params.iloc[0]) / results.bse.iloc[0]
