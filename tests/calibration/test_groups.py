"""A group's effect comes from that group's own rows, whether or not f sees the difference."""

import numpy as np
import pandas as pd

from tests.calibration.fits import fit


def test_two_groups_among_twenty_covariates_get_their_own_effects():
    def intervals_that_hold(seed):
        rng, truths = np.random.default_rng(seed), [0, 0.5]
        o, male = rng.normal(size=(5000, 20)), rng.integers(0, 2, 5000)
        z, (u, v, e) = rng.integers(0, 2, 5000), rng.normal(size=(3, 5000))
        covariates = pd.DataFrame(o).add_prefix("o").assign(male=male)
        x = 1.0 * (2 * z + u + 0.5 * v > 1)
        data = covariates.assign(z=z, x=x, y=0.5 * x * male + u + 0.2 * o.sum(axis=1) + e)
        table = fit(f"y ~ {' + '.join(covariates)} + [x ~ z]", data).avg_slopes(by="male")
        return ((table["conf_low"] < truths) & (table["conf_high"] > truths)).sum()

    assert sum(map(intervals_that_hold, range(6))) >= 10  # of 12


def test_the_levels_of_a_linear_control_get_their_own_effects():
    z, o, u, e = np.random.default_rng(0).normal(size=(4, 1000))
    sector, x = np.arange(1000) % 2, z + u
    data = {"z": z, "o": o, "x": x, "sector": sector, "y": (1 + 2 * sector) * x + o + u + 0.3 * e}
    table = fit("y ~ o + linear(C(sector)) + [x ~ z]", data).avg_slopes(by="sector")
    np.testing.assert_array_less(np.abs(table["estimate"] - [1, 3]), 3 * table["std_error"])
    assert table["std_error"].max() < 0.3


def test_two_hundred_sites_count_by_their_rows_and_not_by_their_first_stages():
    z, u, e = np.random.default_rng(0).normal(size=(3, 30_000))
    site = np.arange(30_000) % 200
    x = z * (0.3 + 1.2 * (site % 2)) + u
    data = {"site": site, "z": z, "x": x, "y": 2 * (site % 2) * x + u + 0.3 * e}
    results = fit("y ~ C(site) + [x ~ z]", data)
    assert abs(results.params["x"] - 1) < 3 * results.bse["x"] < 0.5
