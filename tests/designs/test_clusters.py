"""Several ways of clustering, and estimates that rest on few of the clusters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo
from tests.calibration.fits import covers, fit

FORMULA = "y ~ [x ~ z]"


def crossed(seed=0, rows=1500):
    rng = np.random.default_rng(seed)
    codes = rng.integers([[30], [20], [25]], size=(3, rows))
    z, u, e = rng.normal(size=(3, rows)) + rng.normal(size=(3, 30))[:, codes].sum(axis=1) / 2
    return pd.DataFrame(
        dict(zip("abc", codes, strict=True)) | {"z": z, "x": z + u, "y": z + 2 * u + e}
    )


def test_three_ways_count_each_pair_that_shares_any_cluster():
    data = crossed()
    linked = np.any([data[name].to_numpy() == data[[name]].to_numpy() for name in "abc"], axis=0)
    z, x, y = (data[name].to_numpy() - data[name].mean() for name in "zxy")
    scores = z * (y - x * (z @ y) / (z @ x)) / (z @ x)
    variance = scores @ linked @ scores * 20 / 19 * 1499 / 1498
    found = fit(FORMULA, data, cluster=["a", "b", "c"]).benchmarks.loc["2SLS", "x"]
    assert found["std_error"] == pytest.approx(np.sqrt(variance), rel=1e-6)


def test_the_ways_may_be_names_a_frame_or_a_multiindex():
    data = crossed()
    expected, ways = fit(FORMULA, data, cluster=["a", "b"]), data[["a", "b"]]
    assert expected.df_inference <= 19
    forms = ["b", "a"], ways, pd.MultiIndex.from_frame(ways), ways.to_numpy(), [data["a"], "b"]
    for groups in forms:
        assert_allclose(fit(FORMULA, data, cluster=groups).conf_int(), expected.conf_int())
    loaded = npivo.Results.from_bytes(expected.to_bytes())
    assert loaded.avg_comparisons({"x": 2}).equals(expected.avg_comparisons({"x": 2}))


def test_a_row_without_a_cluster_in_either_way_is_dropped():
    data = crossed()
    gaps = data.assign(a=data["a"].mask(data.index < 3), b=data["b"].mask(data.index > 1495))
    found = fit(FORMULA, gaps, cluster=["a", "b"])
    assert found.nobs == 1493
    assert_allclose(found.bse, fit(FORMULA, gaps.dropna(), cluster=["a", "b"]).bse)


def test_two_ways_never_give_less_than_one_does():
    """In this checkerboard the conventional two-way variance is negative."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(6, size=(2, 1200))
    z, u = rng.normal(size=(2, 1200))
    data = {"a": a, "b": b, "z": z, "x": z + u, "y": z + 2 * u + 2 * z * (-1.0) ** (a + b)}
    both, one = (fit(FORMULA, data, cluster=groups).bse["x"] for groups in (["a", "b"], "a"))
    assert both > 0.9 * one > 0


def few_treated(seed, treated):
    rng, state = np.random.default_rng(seed), np.arange(3000) // 60
    z, (u, e) = 1.0 * (state < treated), rng.normal(size=(2, 3000))
    y = 2 * z + 2 * u + rng.normal(size=50)[state] + 0.3 * e
    return fit(FORMULA, {"state": state, "z": z, "x": 2 * z + u, "y": y}, cluster="state")


def test_one_or_two_treated_clusters_give_intervals_that_hold():
    assert sum(covers(few_treated(seed, 1 + seed % 2), 1) for seed in range(20)) >= 19


def test_few_treated_clusters_have_bell_and_mccaffreys_freedom_and_say_why():
    results = few_treated(0, 4)
    pull = (np.arange(50) < 4) - 4 / 50
    shares = pull**2 / (pull @ pull)
    centred = np.diag(shares) - np.outer(shares, shares)
    assert results.df_inference == pytest.approx(np.trace(centred) ** 2 / np.sum(centred**2), 0.01)
    assert any("lies in few of the 50 clusters" in note for note in results.notes)
    assert not any("lies in few" in note for note in few_treated(0, 25).notes)


def test_a_group_that_is_one_cluster_keeps_its_noise():
    rng, state = np.random.default_rng(0), np.arange(4000) // 100
    z, u, e = rng.normal(size=(3, 4000))
    data = pd.DataFrame({"state": state, "z": z, "x": z + u, "y": z + 2 * u + e})
    independent = fit(FORMULA, data).avg_slopes(by="state")
    with pytest.warns(npivo.NpivoWarning, match="40 of the 40 estimates rest on few clusters"):
        table = fit(FORMULA, data, cluster="state").avg_slopes(by="state")
    assert (table["std_error"] > 0.6 * independent["std_error"]).all()
    assert ((table["conf_low"] < 1) & (table["conf_high"] > 1)).all()


def test_anderson_rubin_has_the_intervals_freedom_under_uneven_clusters():
    def holds(seed):
        rng, cluster = np.random.default_rng(seed), np.repeat(np.arange(64), [150] * 4 + [2] * 60)
        z, u, e = rng.normal(size=(3, 720)) + rng.normal(size=(3, 64))[:, cluster]
        data = {"cluster": cluster, "z": z, "x": z + u, "y": z + 2 * u + e}
        return 1 in fit(FORMULA, data, cluster="cluster").anderson_rubin()

    assert sum(map(holds, range(40))) >= 38


def test_an_effect_that_two_clusters_share_takes_half_of_their_shocks():
    rng, county = np.random.default_rng(0), np.arange(8000) // 20
    z, u = rng.normal(size=(2, 400))[:, county] + 0.3 * rng.normal(size=(2, 8000))
    data = {"county": county, "state": county // 2, "z": z, "x": z + u, "y": z + 2 * u}
    by_county, by_state = (
        fit("y ~ linear(C(state)) + [x ~ z]", data, cluster=groups)
        for groups in ("county", "state")
    )
    assert by_county.benchmarks.loc[("2SLS", "x"), "std_error"] < 0.8 * by_state.bse["x"]
    assert by_county.bse["x"] == pytest.approx(by_state.bse["x"], rel=0.15)
