"""A factor with very many levels as the instrument."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import npivo
from tests.calibration.fits import covers, fit

FORMULA = "y ~ o + [x ~ C(judge)]"


def cases(judges, each, seed=0, spread=0.6):
    """The effect is 1. Least squares gives about 1.8, and 2SLS on the judges 1.2."""
    rng = np.random.default_rng(seed)
    judge = rng.permutation(judges * each) // each
    o, u, e = rng.normal(size=(3, len(judge)))
    x = spread * rng.normal(size=judges)[judge] + 0.3 * o + u
    columns = {"judge": judge, "court": judge // 3, "day": rng.integers(4, size=len(u)), "o": o}
    return pd.DataFrame(columns | {"x": x, "y": x + o + u + 0.5 * e, "w": np.exp(e / 3)})


def instrument(formula, data, weights=None, cluster=None):
    model = npivo.KernelIV.from_formula(formula, data, weights=weights)
    settings = ("cluster", {"groups": cluster}) if cluster else ("HC1",)
    dataset = model.dataset.for_covariance(*settings)
    (variable,) = dataset.schema.z
    return dataset.rows().block.z[:, 0] * variable.scale + variable.center


def others_mean(data, weights, own):
    sums, totals = (
        values.groupby(data["judge"]).transform("sum") - values.groupby(own).transform("sum")
        for values in (data["x"] * weights, weights)
    )
    return sums / totals - np.average(data["x"], weights=weights)


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_instrument_is_the_mean_of_the_judges_other_cases(weights):
    data = cases(300, 8)
    expected = others_mean(data, data["w"] ** bool(weights), data.index)
    assert_allclose(instrument("y ~ [x ~ C(judge)]", data, weights), expected, atol=0.03)


def test_cases_of_the_same_cluster_are_left_out_too():
    data = cases(300, 16)
    expected = others_mean(data, data["w"] ** 0, [data["judge"], data["day"]])
    assert_allclose(instrument("y ~ [x ~ C(judge)]", data, cluster="day"), expected, atol=0.03)


@pytest.mark.parametrize("effects", ["court", "person"])
def test_beside_fixed_effects_no_rows_own_treatment_is_left_in_it(effects):
    """Where the judges are alike, 2SLS's first stage has a product of 300 with the treatment."""
    products = []
    for seed in range(6):
        data = cases(300, 6, seed, spread=0).assign(person=np.arange(1800) // 4)
        z = instrument(f"y ~ linear(o + C({effects})) + [x ~ C(judge)]", data)
        x = data["x"] - 0.3 * data["o"]
        products.append(z @ (x - x.groupby(data[effects]).transform("mean")))
    assert abs(np.mean(products)) < 30


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_two_thousand_judges_leave_no_bias(model):
    results = model.from_formula(FORMULA, cases(2000, 10)).fit()
    assert covers(results, 1, widest=0.12)
    assert 1 in results.anderson_rubin()
    assert results.benchmarks.loc["first stage"].index.tolist() == ["others' x by judge"]


def test_a_hundred_thousand_levels_need_no_dummy_columns():
    data = cases(100_000, 3)
    expected = others_mean(data, data["w"] ** 0, data.index)
    assert_allclose(instrument("y ~ [x ~ C(judge)]", data), expected, atol=0.01)


def test_dask_and_a_saved_fit_give_the_same_answers():
    data, formula = cases(300, 8), "y ~ o + linear(C(court)) + [x ~ C(judge)]"
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": "day"}}
    local, lazy, shuffled = (
        npivo.KernelIV.from_formula(formula, each).fit(**settings)
        for each in (data, dd.from_pandas(data, 3), data[::-1])
    )
    for other in (lazy, shuffled):
        assert_allclose(other.conf_int(), local.conf_int(), rtol=1e-4)
    loaded = npivo.Results.from_bytes(local.to_bytes())
    assert loaded.avg_comparisons({"x": 2}).equals(local.avg_comparisons({"x": 2}))
    assert_allclose(loaded.predict(data.drop(columns="judge")), local.predict(data), 0, 1e-12)
    assert loaded.plot("first_stage", ax=Figure().subplots()).get_xlabel() == "others' x by judge"


def test_two_samples_take_the_judges_effects_from_the_one_with_the_treatment():
    data = cases(400, 40)
    model = npivo.Kernel2SLS.from_formula(FORMULA, data[::2], stage1_data=data[1::2])
    assert covers(model.fit(), 1, widest=0.4)


def test_each_of_several_treatments_gets_its_own_mean():
    data = cases(500, 20).assign(other=cases(500, 20)["judge"] % 3 + cases(500, 20, 1)["o"])
    results = fit("y ~ o + [x + other ~ C(judge)]", data)
    assert (abs(results.params - [1, 0]) < 3 * results.bse).all() and results.bse.max() < 0.1


@pytest.mark.parametrize("controls", ["linear(C(judge2))", "linear(C(judge2) + C(day))"])
def test_judges_that_the_fixed_effects_tell_apart_are_refused(controls):
    data = cases(300, 8).eval("judge2 = judge * 7 % 300")
    with pytest.raises(npivo.NpivoError, match=r"'judge'.* no outside variation"):
        fit(f"y ~ {controls} + [x ~ C(judge)]", data)


def test_days_that_judges_share_add_their_pairs_to_the_variance():
    """With nothing but the days' shocks, the scores of neighbouring days mirror each other."""
    rng, judge = np.random.default_rng(0), np.arange(6000) // 10
    day = (judge // 6 + np.arange(6000) % 2) % 100
    x = rng.normal(size=100)[day] + rng.normal(size=6000)
    data = pd.DataFrame({"judge": judge, "day": day, "x": x, "y": x + rng.normal(size=6000)})
    model = npivo.KernelIV.from_formula("y ~ [x ~ C(judge)]", data)
    (variable,) = model.dataset.for_covariance("cluster", {"groups": "day"}).schema.z
    # Each day gives each of two neighbours a weight of 30, and the shocks are half of the variance.
    pairs = variable.cluster_pairs * (variable.scale / x.std()) ** 2
    assert 0.5 < pairs / (200 * 30**2 / 4) < 4


def test_a_negative_variance_in_two_ways_does_not_make_strong_judges_weak():
    rng = np.random.default_rng(1)
    judge, (u, o) = rng.integers(300, size=3000), rng.normal(size=(2, 3000))
    x = rng.normal(size=300)[judge] + u
    data = pd.DataFrame({"judge": judge, "court": judge // 5, "o": o, "x": x, "y": x + u + o})
    model = npivo.KernelIV.from_formula("y ~ linear(C(court)) + [x ~ C(judge)]", data)
    for days in range(30, 36):
        ways = data[["court"]].assign(day=np.arange(3000) % days)
        results = model.fit(cov_type="cluster", cov_kwds={"groups": ways})
        assert results.first_stage["f_statistic"].iloc[0] > 100
