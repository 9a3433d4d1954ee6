import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from npivo import KernelIV, Results
from tests.polynomial import draw

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


def means(results, **settings):
    return results.plot_data("first_stage", **settings).query("series == 'mean'")


def test_means_and_t_intervals_are_those_of_all_rows_and_not_of_a_sample():
    data = draw(30_000).assign(quarter=lambda own: pd.qcut(own.z, 4, labels=list("abcd")))
    found = means(KernelIV.from_formula("y ~ [x ~ quarter]", data).fit(rank=8), alpha=0.1)
    groups = [own for _, own in data.groupby("quarter", observed=True).x]
    assert found["nobs"].tolist() == [7500] * 4
    assert_allclose(found["estimate"], [own.mean() for own in groups])
    limits = [stats.ttest_1samp(own, 0).confidence_interval(0.9) for own in groups]
    assert_allclose(found[["conf_low", "conf_high"]], limits)


def test_the_outer_bins_of_a_continuous_instrument_are_plain_means_too():
    data = draw(2000)
    found = means(KernelIV.from_formula("y ~ [x ~ z]", data).fit(rank=8))
    bins = np.repeat(np.arange(len(found)), found["nobs"].to_numpy(int))
    expected = data.sort_values("z").groupby(bins)[["z", "x"]].mean()
    assert_allclose(found[["z", "estimate"]], expected, atol=0.01)  # the curve is interpolated


def test_means_are_adjusted_for_a_covariate_that_moves_the_instrument():
    data = draw(4000).eval("offer = 1 * (z + o > 1)").eval("x = offer + 3 * o + z2 / 4")
    found = means(KernelIV.from_formula("y ~ linear(o) + [x ~ offer]", data).fit(rank=8))
    assert np.diff(found["estimate"]).item() == pytest.approx(1, abs=0.05)  # unadjusted, 4.4
    assert np.average(found["estimate"], weights=found["nobs"]) == pytest.approx(data.x.mean())


def test_a_covariates_bins_follow_the_weights_and_clusters():
    data = draw(2000).assign(area=lambda own: np.where(own.id < 39, "many", "one"))
    model = KernelIV.from_formula("y ~ area + [x ~ z]", data, weights="w")
    found = means(model.fit(rank=8, cov_type="cluster", cov_kwds={"groups": "id"}), against="area")
    own = data.query("area == 'many'")
    expected = sm.WLS(own.x, np.ones(len(own)), own.w).fit("pinv", "cluster", {"groups": own.id})
    assert found["estimate"].iloc[0] == pytest.approx(expected.params.item())
    # The clusters are nearly even, so their effective number is nearly their count.
    assert found["std_error"].iloc[0] == pytest.approx(expected.bse.item(), rel=1e-3)
    assert np.isnan(found["conf_low"].iloc[1])


def test_a_cutoff_shows_against_its_running_variable_from_any_source():
    data = draw(3000).eval("above = 1 * (z > 0)").eval("x = z + 2 * above + z2 / 4")
    local, lazy = (
        KernelIV.from_formula("y ~ linear(z) + [x ~ above]", each).fit(rank=8)
        for each in (data, dd.from_pandas(data, 3))
    )
    found = local.plot_data("first_stage", against="z")
    assert (found["above"] == (found["z"] > 0)).all()
    expected = found["z"] + 2 * (found["z"] > 0)
    assert_allclose(found["estimate"], expected, atol=0.12)  # 4 errors of a mean of 75 rows
    for other in lazy, Results.from_bytes(local.to_bytes()):
        again = other.plot_data("first_stage", against="z")
        pd.testing.assert_frame_equal(again, found, rtol=1e-5)
