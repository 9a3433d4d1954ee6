"""Shape restrictions, against general-purpose optimisers and known curves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize

import npivo
from npivo import NpivoError, NpivoWarning
from npivo.inference.cones import Cone
from tests.polynomial import draw, fit_polynomial

POINTS = np.array([0.0, 0.3, 1.0, 1.2, 2.0, 3.5, 4.0])
CONES = [{1: 1}, {1: -1}, {2: 1}, {2: -1}, {1: 1, 2: -1}, {1: -1, 2: -1}, {0: -1, 1: 1}]


def differences(signs, points=POINTS):
    """Of each order, times its sign."""
    first = np.diff(np.eye(len(points)), axis=0) / np.diff(points)[:, None]
    orders = np.eye(len(points)), first, np.diff(first, axis=0)
    return np.vstack([sign * orders[order] for order, sign in signs.items()])


@pytest.mark.parametrize("signs", CONES, ids=str)
def test_the_nearest_curve_solves_the_quadratic_programme(signs):
    rng = np.random.default_rng(0)
    values, root = rng.normal(size=7), rng.normal(size=(7, 12))
    precision, inside = (
        np.linalg.inv(root @ root.T),
        {"type": "ineq", "fun": differences(signs).dot},
    )
    best = minimize(
        lambda g: (g - values) @ precision @ (g - values), 0 * values, constraints=inside, tol=1e-13
    )
    assert_allclose(Cone(signs).nearest(POINTS, values, root @ root.T), best.x, atol=1e-4)


@pytest.mark.parametrize("signs", CONES, ids=str)
def test_tightened_limits_hold_every_curve_of_the_shape(signs):
    limits = np.array([[-1.0], [1.0]]) * np.random.default_rng(1).uniform(0.1, 3, (2, 7))
    constraints = {"A_ub": -differences(signs), "b_ub": 0 * differences(signs)[:, 0]}
    exact = [
        [side * linprog(side * each, **constraints, bounds=limits.T).fun for each in np.eye(7)]
        for side in (1, -1)
    ]
    lower, upper = found = Cone(signs).tightened(POINTS, limits)
    assert np.all((lower < np.add(exact[0], 1e-9)) & (np.subtract(exact[1], 1e-9) < upper))
    assert np.ptp(found, axis=0).sum() < 1.1 * np.ptp(exact, axis=0).sum()


def fitted(curve, seed=0):
    z, u, e, o = np.random.default_rng(seed).normal(size=(4, 1500))
    x = z + 0.6 * u
    data = {"z": z, "x": x, "g": o > 0, "y": curve(x) + 0.5 * u + e}
    return npivo.KernelIV.from_formula("y ~ linear(g) + [x ~ z]", data).fit()


@pytest.fixture(scope="module")
def plateau():
    return fitted(lambda x: np.minimum(x, 0))


def test_a_true_shape_gives_a_narrower_band(plateau):
    free, held = (plateau.dose_response(shape=each) for each in (None, ["increasing", "concave"]))
    doses = free.se_mean.index.to_numpy()
    assert np.min(differences({1: 1, 2: -1}, doses) @ held.predicted_mean) > -1e-7
    (low, high), (lower, upper) = (e.conf_int(uniform=True).to_numpy().T for e in (free, held))
    assert np.all((low <= lower + 1e-9) & (upper <= high + 1e-9))
    assert np.all((lower < np.minimum(doses, 0)) & (np.minimum(doses, 0) < upper))
    assert np.mean(upper - lower) < 0.9 * np.mean(high - low)


def test_a_true_shape_gives_a_closer_curve_on_average():
    def errors(seed):
        results = fitted(lambda x: np.minimum(x, 0), seed)
        curves = (results.dose_response(shape=each) for each in (None, ["increasing", "concave"]))
        return [np.mean((c.predicted_mean - np.minimum(c.se_mean.index, 0)) ** 2) for c in curves]

    free, held = np.mean([errors(seed) for seed in range(6)], axis=0)
    assert held < free


def test_the_shape_holds_by_group_against_a_reference_and_in_the_slope(plateau):
    doses = [2.0, -1.0, 1.0, 0.5, 2.5]
    for settings in {"by": "g"}, {"reference": 1}, {"reference": 0.2, "by": "g"}:
        curve = plateau.dose_response(doses, shape="increasing", **settings)
        means = curve.predicted_mean.to_numpy().reshape(-1, 5)[:, np.argsort(doses)]
        assert np.diff(means).min() > -1e-9
    against = plateau.dose_response(doses, shape="increasing", reference=1).conf_int(uniform=True)
    assert against.loc[1.0].tolist() == [0, 0]
    assert against.loc[2.5, "lower"] == pytest.approx(0, abs=1e-9)
    slopes = plateau.dose_response(shape=["increasing", "concave"], slope=True).predicted_mean
    assert min(slopes.min(), -slopes.diff().max()) > -1e-9


def test_a_dose_gets_the_same_value_whichever_others_are_asked_for(plateau):
    alone, among = (plateau.dose_response(at, shape="increasing") for at in ([2.5], [0, 1, 2.5]))
    assert abs(alone.predicted_mean[2.5] - among.predicted_mean[2.5]) < 0.02 * among.se_mean[2.5]


def test_a_hump_is_rejected_and_its_band_stays_honest():
    hump = fitted(lambda x: np.exp(-(x**2)))
    assert (
        max(hump.test_shape(each).pvalue for each in ("increasing", "decreasing", "convex")) < 0.01
    )
    with pytest.warns(
        NpivoWarning, match="data reject that the dose response in 'x' is increasing"
    ):
        band = hump.dose_response(shape="increasing").conf_int(uniform=True)
    assert np.all(
        (band["lower"] < np.exp(-(band.index**2))) & (np.exp(-(band.index**2)) < band["upper"])
    )


def test_two_doses_make_a_one_sided_test_of_their_difference():
    results = fit_polynomial("y ~ o + [x ~ z]", draw(60))
    test = results.test_shape("decreasing", at=[-4, -3.5])
    row = results.avg_comparisons({"x": (-4, -3.5)}).iloc[0]
    assert test.statistic == pytest.approx(row.statistic)
    assert test.pvalue == pytest.approx(
        row.p_value / 2 if row.statistic > 0 else 1 - row.p_value / 2
    )
    assert "largest t of 1" in repr(test)
    assert "too few doses" in results.test_shape("convex", at=[0, 1]).reason


def test_the_test_has_its_size_under_a_flat_curve():
    def pvalue(seed):
        data = draw(400, seed)
        data["y"] = data.x - 2 * data.z + data.z2
        return fit_polynomial("y ~ [x ~ z]", data).test_shape("increasing").pvalue

    # A size of 0.2 gives 10 to 31 rejections 99% of the time.
    assert 10 <= sum(pvalue(seed) < 0.2 for seed in range(100)) <= 31


def test_a_bend_is_in_the_units_that_are_named(log_log):
    """The log of sales is a line in the log of the price, and so convex in the price."""
    assert log_log.test_shape("concave").pvalue > 0.05
    assert log_log.test_shape("concave", treatment="price").pvalue < 0.01


@pytest.mark.parametrize(
    ("shape", "message"),
    [("rising", "not known"), (["concave", "convex"], "one of each"), ([], "one of each")],
)
def test_a_bad_shape(plateau, shape, message):
    with pytest.raises(NpivoError, match=message):
        plateau.dose_response(shape=shape)


def test_levels_may_rise_and_cannot_bend():
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", draw(), degree=1)
    assert results.dose_response(shape="increasing").predicted_mean.is_monotonic_increasing
    with pytest.raises(NpivoError, match="'arm' is categorical"):
        results.test_shape("convex")


def test_doses_that_differ_by_rounding_are_one(plateau):
    doses = np.arange(-1.3, 1.01, 0.1)
    bands = (
        plateau.dose_response(at, reference=0.3, shape="concave").conf_int(uniform=True)
        for at in (doses, doses.round(6))
    )
    assert_allclose(*bands, atol=0.005)
    tests = (plateau.test_shape("convex", at=[-2, 0.3, 2, *more]) for more in ([], [0.1 + 0.2]))
    assert_allclose(*(each.statistic for each in tests))
