"""A curve against a reference dose."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import norm

import npivo
from npivo import NpivoError, NpivoWarning
from tests.polynomial import draw, fit_polynomial


@pytest.mark.parametrize("by", [None, "chain"])
def test_it_is_the_comparison_between_the_same_doses(log_log, by):
    curve = log_log.dose_response([2, 2.5, 4], treatment="price", reference=2.5, by=by)
    found = curve.summary_frame().to_numpy().reshape(-1, 3, 4)
    assert not found[:, 1].any()
    for place, dose in (0, 2), (2, 4):
        table = log_log.avg_comparisons({"price": (2.5, dose)}, by=by)
        assert_allclose(found[:, place], table[["estimate", "std_error", "conf_low", "conf_high"]])
    assert np.all(abs(found[..., 0] + 1.5 * np.log([0.8, 1, 1.6])) <= 3 * found[..., 1])


def test_it_is_the_curve_less_its_own_value(log_log):
    levels = log_log.dose_response([0.7, 1.0, 1.2]).predicted_mean
    against = log_log.dose_response([0.7, 1.2], reference=1).predicted_mean
    assert_allclose(against, levels[[0.7, 1.2]] - levels[1.0])


def test_doses_in_a_columns_units_give_the_terms_curve(log_log, market):
    by_term = log_log.dose_response(np.log(market.price[:3])).summary_frame()
    assert_allclose(log_log.dose_response(market[:3]).summary_frame(), by_term)
    slopes = log_log.dose_response([2, 4], treatment="price", slope=True).summary_frame()
    per_log_point = log_log.dose_response(np.log([2, 4]), slope=True).summary_frame()
    assert_allclose(slopes, per_log_point.to_numpy() / [[2], [4]])
    assert_allclose(
        log_log.dose_response(treatment="price").se_mean.index,
        np.exp(log_log.dose_response().se_mean.index),
    )


def test_a_ratios_limits_are_those_at_which_a_difference_just_passes():
    results = fit_polynomial("y ~ o + [x ~ z]", draw(150))
    (top, base), errors = results.dose_response([3, 0]).summary_frame().to_numpy().T[:2]
    between = (errors @ errors - results.dose_response([3], reference=0).se_mean[3] ** 2) / 2
    ratio = results.dose_response([3, 0], reference=0, scale="ratio").summary_frame()
    assert_allclose(ratio["mean"], [top / base, 1])
    assert ratio.loc[0].tolist() == [1, 0, 1, 1]
    for limit in ratio.loc[3, ["mean_ci_lower", "mean_ci_upper"]]:
        spread = np.sqrt(errors**2 @ [1, limit**2] - 2 * limit * between)
        assert abs(top - limit * base) / spread == pytest.approx(norm.ppf(0.975))


def test_a_ratio_to_a_mean_near_zero_is_unbounded():
    data = draw()
    data["y"] -= fit_polynomial("y ~ o + [x ~ z]", data).dose_response([0]).predicted_mean[0] - 0.01
    with pytest.warns(NpivoWarning, match="cannot be told from 0"):
        ratio = fit_polynomial("y ~ o + [x ~ z]", data).dose_response(
            [3], reference=0, scale="ratio"
        )
    assert ratio.conf_int().iloc[0].tolist() == [-np.inf, np.inf]


def test_risks_their_differences_and_their_ratios(risks):
    doses = np.linspace(0.05, 0.95, 7)
    risk = 0.02 + 0.6 * doses**2
    for settings, truth, low, high in (
        ({}, risk, 0, 1),
        ({"reference": 0.5}, risk - 0.17, -1, 1),
        ({"reference": 0.5, "scale": "ratio"}, risk / 0.17, 0, np.inf),
    ):
        lower, upper = risks.dose_response(doses, **settings).conf_int(uniform=True).to_numpy().T
        assert np.all(
            (low <= lower) & (lower < truth + 1e-9) & (truth - 1e-9 < upper) & (upper <= high)
        )
    assert risks.dose_response(doses).conf_int(uniform=True)["lower"].iloc[0] == 0
    assert risks.get_prediction({"x": doses}).conf_int(uniform=True)["lower"].iloc[0] == 0


def test_a_discrete_treatment_takes_a_level_as_its_reference():
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", draw(), degree=1)
    curve = results.dose_response(reference="a")
    assert_allclose(curve.predicted_mean, [0, *results.params], atol=1e-12)
    assert_allclose(curve.se_mean, [0, *results.bse], atol=1e-12)


def test_the_plot_draws_it_in_the_columns_units_beside_the_line(log_log):
    ax = log_log.plot(treatment="price", reference=3, compare="linear", ax=Figure().subplots())
    curve = log_log.dose_response(treatment="price", reference=3).predicted_mean
    slope = log_log.benchmarks.loc["2SLS", "estimate"].item()
    assert_allclose(ax.lines[0].get_xydata(), np.c_[curve.index, curve])
    assert_allclose(ax.lines[1].get_ydata(), slope * np.log(curve.index / 3))
    assert ax.get_xlabel() == "price"
    assert ax.get_ylabel() == "Change in mean log(sales), against price = 3"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scale": "ratio"}, "needs a reference dose"),
        ({"reference": 1, "scale": "rato"}, "Did you mean 'ratio'"),
        ({"reference": [1, 2]}, "must be one dose"),
        ({"reference": np.nan}, "missing"),
        ({"reference": 1, "slope": True}, "same against any reference"),
        ({"reference": 0, "treatment": "price"}, "no value where 'price' is 0"),
    ],
)
def test_a_bad_reference(log_log, settings, message):
    with pytest.raises(npivo.NpivoError, match=message):
        log_log.dose_response(**settings)


def test_only_a_response_is_plotted_against_a_reference(log_log):
    with pytest.raises(NpivoError, match="takes no reference="):
        log_log.plot("effect", reference=0)


def test_a_weak_instrument_misleads_neither_a_ratio_nor_the_test_of_a_shape():
    def rejections(seed):
        z, u, e = np.random.default_rng(seed).normal(size=(3, 500))
        results = npivo.KernelIV(10 + 2 * u + 0.3 * e, 1 * (0.06 * z + u > 0), z).fit(rank=8)
        lower, upper = results.dose_response([1], reference=0, scale="ratio").conf_int().iloc[0]
        return not lower < 1 < upper, results.test_shape("decreasing").pvalue < 0.05

    # With the usual errors, each rejects a fifth of the time.
    assert np.sum([rejections(seed) for seed in range(50)], axis=0).max() <= 6


def test_a_risk_ratio_does_not_depend_on_the_outcomes_codes():
    data = draw().assign(y=lambda d: 1 * (d.y > 8))
    fits = (fit_polynomial("y ~ [x ~ z]", data.assign(y=data.y + code)) for code in (0, 1))
    assert_allclose(*(e.dose_response([4], reference=2, scale="ratio").conf_int() for e in fits))
