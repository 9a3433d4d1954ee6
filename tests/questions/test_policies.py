"""Policies, against the dense influence function and a known demand curve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo
from npivo import NpivoError, NpivoWarning
from tests.inference.test_averages import FORMULA, dense_average, quadratic
from tests.polynomial import draw, fit_polynomial

DATA = draw()
FIGURES = ["estimate", "std_error"]


@pytest.fixture(scope="module")
def results():
    return fit_polynomial(FORMULA, DATA, weights="w")


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (lambda x: x.clip(upper=3), DATA.x, DATA.x.clip(upper=3)),
        (lambda x: np.minimum(x, x.quantile(0.8)), DATA.x, DATA.x.clip(upper=DATA.x.quantile(0.8))),
        (lambda x: 0, DATA.x, 0),
        (lambda x: x - DATA.z, DATA.x, DATA.x - DATA.z),
        (DATA.z, DATA.x, DATA.z),
        ((DATA.z, DATA.o.to_numpy()), DATA.z, DATA.o),
        ((1, lambda x: x / 2), 1, DATA.x / 2),
    ],
    ids=["cap", "quantile", "no dose", "other column", "values", "two vectors", "a dose, a policy"],
)
def test_a_policy_is_the_mean_change_in_f(results, change, before, after):
    features = quadratic(after, DATA.o) - quadratic(before, DATA.o)
    for by, members in (None, [1.0]), ("side", [DATA.side == "high", DATA.side == "low"]):
        found = results.avg_comparisons({"x": change}, by=by)[FIGURES].to_numpy()
        for row, member in zip(found, members, strict=True):
            estimate, *parts = dense_average(DATA, features, member, DATA.w)
            assert_allclose(row, [estimate, np.linalg.norm(sum(parts))], rtol=1e-6)


def test_a_policy_may_move_some_rows_to_another_level():
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", DATA, degree=1)
    table = results.avg_comparisons({"arm": lambda arm: arm.replace("a", "c")})
    assert table["estimate"][0] == pytest.approx((DATA.arm == "a").mean() * results.params.iloc[1])


def test_a_tax_on_a_logged_price_is_given_in_the_prices_own_units(log_log, market):
    tax = log_log.avg_comparisons({"price": lambda price: 1.1 * price}).iloc[0]
    step = log_log.avg_comparisons({"np.log(price)": np.log(1.1)}).iloc[0]
    assert_allclose(tax[FIGURES].tolist(), step[FIGURES].tolist())
    truths = {
        0.2: np.log1p(0.2 / market.price).mean(),
        "sd": np.log1p(market.price.std() / market.price).mean(),
        (2, 3): np.log(1.5),
        (lambda p: 0.9 * p, lambda p: 1.1 * p): np.log(1.1 / 0.9),
    }
    for change, truth in truths.items():
        row = log_log.avg_comparisons({"price": change}).iloc[0]
        assert abs(row["estimate"] + 1.5 * truth) < 3 * row["std_error"] < 0.2 * truth


def test_a_rule_meets_the_columns_own_values():
    data = DATA.assign(x=np.rint(DATA.x - DATA.x.min()))
    seen = []
    results = fit_polynomial("y ~ [np.log(x + 2) ~ z]", data)
    results.avg_comparisons({"x": lambda x: seen.append(x) or x.clip(1)})
    assert seen[0].equals(data.x)


def test_a_policy_that_changes_nothing_has_no_effect(log_log):
    row = log_log.avg_comparisons({"price": lambda price: price.clip(upper=1e6)}).iloc[0]
    assert row[[*FIGURES, "conf_low", "conf_high"]].tolist() == [0, 0, 0, 0]


def test_a_policy_that_leaves_the_data_warns_and_is_wide(log_log):
    def per_log_point(factor):
        row = log_log.avg_comparisons({"price": lambda p: p.mask(p > 3, factor * p)}).iloc[0]
        return row["std_error"] / np.log(factor)

    with pytest.warns(
        NpivoWarning, match=r"takes 'price' outside its range .* for \d+% of the rows"
    ):
        far = per_log_point(5)
    assert far > 5 * per_log_point(1.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p - 3, r"'np.log\(price\)' has no value where 'price' is -"),
        (lambda p: p[:5].to_numpy(), "one dose for each of 3,000 rows"),
        (lambda p: min(p, 2), "The policy for 'price' failed"),
        (lambda p: p.where(p > 2), "no value where 'price' is nan"),
        ((np.ones(7), 2), "has 7 rows"),
        ((2, 2.0), "one value twice"),
        ("double", "a function of the doses"),
    ],
)
def test_a_bad_policy(log_log, change, message):
    with pytest.raises(NpivoError, match=message):
        log_log.avg_comparisons({"price": change})


def test_a_term_that_cannot_be_undone_says_so():
    with pytest.raises(NpivoError, match=r"cannot undo the term 'scale\(x\)'"):
        fit_polynomial("y ~ [scale(x) ~ z]", DATA).avg_comparisons({"x": 1})


def test_a_comparison_does_not_depend_on_those_beside_it():
    results = fit_polynomial("y ~ [x + o ~ z + z2]", DATA.assign(o=DATA.o + DATA.z2))
    changes = {"x": (1, 2), "o": 1}
    alone = [results.avg_comparisons({name: changes[name]})[FIGURES].iloc[0] for name in changes]
    assert_allclose(results.avg_comparisons(changes)[FIGURES], alone)


@pytest.mark.parametrize("distinct", [40, 400])
@pytest.mark.parametrize("saved", [False, True])
def test_ties_stay_on_their_side_of_a_threshold(distinct, saved):
    data = DATA.assign(x=np.ceil(DATA.x.rank(pct=True) * distinct))
    results = npivo.KernelIV.from_formula("y ~ [np.log(x) ~ z]", data).fit(rank=8)
    results = npivo.Results.from_bytes(results.to_bytes()) if saved else results
    for name, own in ("x", data.x), ("np.log(x)", np.log(data.x)):
        seen = []
        results.avg_comparisons({name: lambda x, seen=seen: seen.append(x) or x})
        assert seen[0].equals(own)


def test_a_policy_compares_ordered_labels_in_their_order():
    ordered = pd.Categorical(DATA.arm, ["c", "a", "b"], ordered=True)
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", DATA.assign(arm=ordered), degree=1)
    table = results.avg_comparisons({"arm": lambda arm: arm.where(arm >= "a", "a")})
    assert table["estimate"][0] == pytest.approx((DATA.arm == "c").mean() * results.params.iloc[0])


@pytest.mark.parametrize(
    "term",
    ["np.log(x)", "np.sqrt(x / 7)", "I(1 - x)", "I(-2 * x)", "I(100 / x)", "np.log1p(x - 3)"],
)
def test_a_small_step_in_a_columns_units_is_its_slope(term):
    results = fit_polynomial(f"y ~ [{term} ~ z]", DATA.assign(x=1e6 * (DATA.x + 20)))
    steps, slopes = results.avg_comparisons("x"), results.avg_slopes("x")
    assert_allclose(steps[FIGURES], slopes[FIGURES], rtol=1e-4)
    assert slopes["statistic"][0] > 5


def test_a_saved_fit_finds_its_rows_among_all_of_the_datas():
    data = DATA.assign(y=DATA.y.mask(DATA.id == 3))
    with pytest.warns(NpivoWarning, match="Dropped"):
        results = npivo.KernelIV.from_formula(FORMULA, data).fit(rank=8)
    fits = results, npivo.Results.from_bytes(results.to_bytes())
    assert_allclose(*(each.avg_comparisons({"x": data.z})[FIGURES] for each in fits))


def test_two_named_levels_are_never_compared_by_a_weighted_response():
    results = npivo.KernelIV.from_formula("y ~ o + [d ~ z2]", DATA).fit(estimand="weighted", rank=8)
    up, down = (results.avg_comparisons({"d": ends})["estimate"][0] for ends in ((0, 1), (1, 0)))
    assert_allclose([-down, results.dose_response(reference=0).predicted_mean[1]], up)
    assert results.avg_slopes(["d", "o"])["estimate"][0] == results.params["d"]
