"""Choices that say nothing about the effect hardly move it."""

import numpy as np
import pandas as pd
import pytest

from tests.calibration.fits import distance, fit

COVARIATES = ["decade", "industry", *(f"share{k}" for k in range(5)), "C(division)"]


@pytest.fixture(scope="module")
def regions():
    """A shift-share study: 722 regions of 48 states in two decades.

    The instrument and the exposure are skewed and follow the covariates, which are alike within a
    region and a state. A few regions hold much of the weight.
    """
    rng = np.random.default_rng(3)
    decade, region = np.divmod(np.arange(2 * 722), 722)
    state = rng.choice(48, 722, p=rng.dirichlet(np.full(48, 3.0)))[region]

    def shocks(count, by_state, by_region):
        own = np.sqrt(1 - by_state**2 - by_region**2) * rng.normal(size=(count, len(region)))
        shared = by_state * rng.normal(size=(count, 48))[:, state]
        return shared + by_region * rng.normal(size=(count, 722))[:, region] + own

    size, industry, *shares = shocks(7, 0.65, 0.7)
    trade, u, e = shocks(3, 0.4, 0.3)
    z = np.exp(0.7 * industry + 0.6 * trade + 0.9 * decade - 0.4)
    x = z**0.8 * np.exp(0.5 * u)
    y = -1.5 * np.log1p(x) - 0.4 * industry * (1 + decade) + 0.3 * shares[0] + 0.6 * u + 1.3 * e
    columns = {"y": y, "x": x, "z": z, "industry": np.exp(0.5 * industry), "decade": decade}
    columns |= {f"share{k}": share + 0.4 * size for k, share in enumerate(shares)}
    return pd.DataFrame(columns).assign(state=state, division=state % 9, people=np.exp(1.5 * size))


def fit_regions(regions, covariates=COVARIATES, cluster="state", **settings):
    formula = f"y ~ {' + '.join(covariates)} + [x ~ z]"
    return fit(formula, regions, weights="people", cluster=cluster, **settings)


@pytest.fixture(scope="module")
def clustered(regions):
    return fit_regions(regions)


@pytest.mark.parametrize(
    ("change", "limit"),
    [({"covariates": COVARIATES[::-1]}, 0.01), ({"seed": 1}, 0.25), ({"cluster": None}, 0.5)],
    ids=["column order", "seed", "cov_type"],
)
def test_a_setting_moves_the_estimate_by_a_fraction_of_its_error(regions, clustered, change, limit):
    assert distance(clustered, fit_regions(regions, **change)) <= limit


def test_the_error_counts_four_outliers_in_200_000_rows_wherever_they_lie():
    u, z, e = np.random.default_rng(3).normal(size=(3, 200_000))
    e[:4] += [1000, -1000, 1000, -1000]
    data = pd.DataFrame({"z": z, "x": z + u, "y": z + 2 * u + e})
    shuffles = (data.sample(frac=1, random_state=seed) for seed in range(3))
    errors = [fit("y ~ [x ~ z]", rows).bse["x"] for rows in shuffles]
    assert max(errors) < 1.02 * min(errors)
