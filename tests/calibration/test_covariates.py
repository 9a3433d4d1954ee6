"""Covariates cannot pass for instruments."""

import numpy as np
import pandas as pd
import pytest

from tests.calibration.fits import covers, fit


def test_products_of_twenty_covariates_that_drive_the_instrument_leave_no_bias():
    def interval_holds(seed):
        rng = np.random.default_rng(seed)
        o, (u, v, e) = rng.normal(size=(3000, 20)), rng.normal(size=(3, 3000))
        products = (o[:, :10] * o[:, 10:]).sum(axis=1) / np.sqrt(10)
        covariates, z = pd.DataFrame(o).add_prefix("o"), v + products
        x = z + u
        data = covariates.assign(z=z, x=x, y=x + products + 0.5 * u + 0.3 * e)
        return covers(fit(f"y ~ {' + '.join(covariates)} + [x ~ z]", data), 1, widest=0.5)

    assert sum(map(interval_holds, range(4))) >= 3


def test_a_pattern_that_no_learner_finds_widens_the_interval():
    """Without the forest's measure, the estimate is over ten standard errors off."""
    rng = np.random.default_rng(0)
    o, (u, v, e) = rng.uniform(-1, 1, (20_000, 4)), rng.normal(size=(3, 20_000))
    h = np.sign(np.sin(o[:, :3] * [7, 6, 5]).prod(axis=1)) / 2
    data = pd.DataFrame(o).add_prefix("o").assign(z=v + h, x=v + h + u, y=v + 2 * h + 1.5 * u + e)
    assert covers(fit("y ~ o0 + o1 + o2 + o3 + [x ~ z]", data), 1)


@pytest.mark.parametrize("seed", range(3))
def test_many_small_steps_beneath_a_few_large_ones_widen_the_interval(seed):
    """The learners find only the large steps, and the rest bias the estimate by several errors."""
    rng = np.random.default_rng(seed)
    o, (u, v, e) = rng.normal(size=(5000, 6)), rng.normal(size=(3, 5000))
    node, h = np.ones((3, 5000), int), 0
    for _ in range(6):
        columns, cuts = rng.integers(6, size=(3, 64)), rng.uniform(-0.6, 0.6, (3, 64))
        at = np.arange(3)[:, None], node
        node = 2 * node + (o[np.arange(5000), columns[at]] > cuts[at])
        h = h + np.take_along_axis(rng.normal(0, 0.2, (3, 128)), node, 1).sum(axis=0)
    data = pd.DataFrame(o).add_prefix("o").assign(z=v + h, x=v + h + u, y=v + 2 * h + 1.5 * u + e)
    assert covers(fit("y ~ o0 + o1 + o2 + o3 + o4 + o5 + [x ~ z]", data), 1)


def test_slopes_that_differ_by_level_leave_no_bias():
    """Left out of the covariates' means, they put the estimate near 1.2."""
    rng = np.random.default_rng(0)
    site, (age, u, v, e) = rng.integers(100, size=6000), rng.normal(size=(4, 6000))
    h = 0.5 * rng.normal(size=100)[site] * age
    data = {"site": site, "age": age, "z": v + h, "x": v + h + u, "y": v + 2 * h + 1.5 * u + e / 2}
    assert covers(fit("y ~ age + C(site) + [x ~ z]", data), 1, widest=0.12)
