"""A proximal fit where low doses are never seen with high outcome proxies."""

import numpy as np
import pytest

import npivo


@pytest.fixture(scope="module")
def demand():
    data, truth = npivo.datasets.simulate_proximal("demand", 1000, seed=11)
    model = npivo.KernelProximal.from_formula("y ~ [w1 ~ z1 + z2]", data, treatment="a")
    return model.fit(), data, truth


def test_the_band_widens_where_overlap_fails_and_covers(demand):
    results, _, truth = demand
    band = results.dose_response(at=truth["a"]).conf_int(uniform=True)
    width = band["upper"] - band["lower"]
    assert truth["f"].between(band["lower"], band["upper"]).all()
    assert width.iloc[0] > 5 * width.iloc[-1]


def test_the_slope_follows_proxies_that_are_held_at_their_edge(demand):
    results, data, _ = demand
    new = data.nlargest(20, "w1").assign(a=14.0)
    assert np.ptp(results.predict(new)) < 1e-6  # all of them are held
    step = results.predict(new.assign(a=14.001)) - results.predict(new.assign(a=13.999))
    slopes = results.slopes(new).summary_frame()["mean"]
    np.testing.assert_allclose(slopes, step / 0.002, rtol=1e-4)
