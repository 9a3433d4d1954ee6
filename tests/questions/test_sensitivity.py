"""Sensitivity to the exclusion restriction, against refits of 2SLS and known direct effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import npivo
from npivo import NpivoError


def linear(direct=0.0):
    z, z2, o, u, e = np.random.default_rng(0).normal(size=(5, 5000))
    z, z2 = 3 * z + o, 1 * (z2 > 0)
    x = 0.2 * z - z2 + o + u
    y = 2 * x + o + direct * z + u + e * (1 + 0.5 * np.tanh(z))
    return pd.DataFrame({"z": z, "z2": z2, "o": o, "x": x, "y": y})


def union_of_2sls(data, ranges):
    """Conley, Hansen and Rossi's, on a grid."""
    model, found = f"y ~ 1 + o + [x ~ {' + '.join(ranges)}]", []
    for direct in product(*(np.linspace(*ends, 3) for ends in ranges.values())):
        shifted = data.assign(y=data.y - data[list(ranges)] @ direct)
        found.append(IV2SLS.from_formula(model, shifted).fit().conf_int().loc["x"])
    return np.min(found), np.max(found)


@pytest.fixture(scope="module")
def results():
    return npivo.KernelIV.from_formula("y ~ o + [x ~ z]", linear(0.1)).fit()


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
@pytest.mark.parametrize("estimand", ["average", "weighted"])
@pytest.mark.parametrize(
    "ranges", [{"z": (-0.05, 0.3)}, {"z": (0.1, 0.2), "z2": (-0.5, 0.2)}], ids=["one", "two"]
)
def test_a_linear_model_gives_the_union_of_2sls_intervals(model, estimand, ranges):
    formula = f"y ~ linear(o) + [x ~ {' + '.join(ranges)}]"
    results = model.from_formula(formula, linear()).fit(estimand=estimand)
    expected = union_of_2sls(linear(), ranges)
    tolerance = results.bse["x"] * (0.05 if estimand == "weighted" else 1)
    assert_allclose(results.sensitivity(ranges).conf_int().loc["x"], expected, atol=tolerance)


def test_no_direct_effect_changes_nothing(results):
    none = results.sensitivity(direct_effect=(0, 0))
    assert_allclose(none.conf_int(0.2), results.conf_int(0.2))
    for settings in {}, {"slope": True}, {"reference": 0}:
        curves = (each.dose_response([-1, 2], **settings) for each in (none, results))
        assert_allclose(*(curve.conf_int(uniform=True) for curve in curves))


def test_the_true_direct_effect_restores_the_effect_and_the_curve(results):
    data, doses, known = linear(0.1), np.array([-2.0, 0.0, 2.0]), results.sensitivity((0.1, 0.1))
    assert results.conf_int().loc["x", "lower"] > 2.3
    assert known.conf_int().loc["x", "lower"] < 2 < known.conf_int().loc["x", "upper"] < 2.2
    truth = 2 * doses + (data.o + 0.1 * data.z).mean()
    lower, upper = known.dose_response(doses).conf_int(uniform=True).to_numpy().T
    assert np.all((lower < truth) & (truth < upper))
    valid = npivo.KernelIV.from_formula("y ~ o + [x ~ z]", linear()).fit().dose_response(doses)
    assert_allclose(np.c_[lower, upper], valid.conf_int(uniform=True), atol=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_breakdown_is_where_the_interval_first_holds_zero(sign):
    data = linear().assign(y=lambda d: sign * d.y)
    results = npivo.KernelIV.from_formula("y ~ linear(o) + [x ~ z]", data).fit()
    breakdown = results.sensitivity((0, 0.01), alpha=0.1).breakdown["x"]
    limits = results.sensitivity(sorted([0, breakdown])).conf_int(0.1).loc["x"]
    assert limits["lower" if sign > 0 else "upper"] == pytest.approx(0, abs=1e-8)
    assert 0.3 < sign * breakdown < 0.4


def test_several_instruments_break_down_together_and_a_null_at_once():
    results = npivo.KernelIV.from_formula("y ~ linear(o) + [x ~ z + z2]", linear()).fit()
    size = results.sensitivity({"z": (0, 0), "z2": (0, 0)}).breakdown["x"]
    doubted = results.sensitivity(dict.fromkeys(["z", "z2"], (-size, size)))
    assert doubted.conf_int().loc["x", "lower"] == pytest.approx(0, abs=1e-8)
    assert doubted.plot(ax=Figure().subplots()).get_xlabel().startswith("Multiple")
    with pytest.raises(NpivoError, match="several instruments"):
        results.sensitivity((0, 1))
    null = npivo.KernelIV.from_formula("y ~ [x ~ z]", linear().eval("y = y - 2 * x - o")).fit()
    assert null.sensitivity((0, 1)).breakdown["x"] == 0


def test_a_direct_effect_is_per_unit_of_an_instrument_with_two_values():
    data = linear().assign(z2=lambda d: 10 * d.z2 - 3)
    results = npivo.KernelIV.from_formula("y ~ linear(o) + [x ~ z2]", data).fit()
    expected = union_of_2sls(data, {"z2": (0, 0.05)})
    assert_allclose(results.sensitivity((0, 0.05)).conf_int().loc["x"], expected, atol=0.002)


def test_a_leave_out_mean_must_be_named():
    data = linear().assign(judge=lambda d: d.z.rank().astype(int) // 20)
    results = npivo.KernelIV.from_formula("y ~ linear(o) + [x ~ C(judge)]", data).fit(rank=8)
    with pytest.raises(NpivoError, match="per unit of that"):
        results.sensitivity((0, 0.1))
    lower = results.sensitivity({"others' x by judge": (0, 0.1)}).conf_int().loc["x", "lower"]
    shift = 0.1 / results.benchmarks.loc["first stage", "estimate"].item()
    assert lower == pytest.approx(results.conf_int().loc["x", "lower"] - shift, abs=0.02)


def test_two_samples_give_the_reduced_form_less_the_direct_effect():
    data = linear(0.1)
    model = npivo.Kernel2SLS.from_formula(
        "y ~ linear(o) + [x ~ z]", data[::2], stage1_data=data[1::2]
    )
    lower, upper = model.fit().sensitivity((0.1, 0.1)).conf_int().loc["x"]
    assert lower < 2 < upper < lower + 0.8


def test_the_plots_draw_the_limits(results):
    doubted = results.sensitivity((0, 0.2))
    ax = doubted.plot(ax=Figure().subplots())
    x, y = ax.lines[0].get_xydata().T
    assert np.interp(0, x, y) == pytest.approx(results.params["x"])
    assert ax.lines[-1].get_xydata().tolist() == [[doubted.breakdown["x"], 0]]
    drawn = doubted.plot("response", ax=Figure().subplots()).collections[1].get_paths()[0].vertices
    assert drawn[:, 1].max() == doubted.dose_response().conf_int(uniform=True)["upper"].max()
    assert "z from 0 to 0.2" in repr(doubted)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (0.1, "two finite numbers"),
        ((1, 0), "the least first"),
        ((0, np.inf), "two finite numbers"),
        ({"o": (0, 1)}, "not among the instruments"),
        ({}, "is empty"),
    ],
)
def test_a_bad_range(results, given, message):
    with pytest.raises(NpivoError, match=message):
        results.sensitivity(given)
