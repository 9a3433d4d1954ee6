from itertools import pairwise

import numpy as np
import pytest
from linearmodels.iv import IV2SLS
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from npivo import KernelIV
from npivo.diagnostics.records import Effects
from npivo.errors import NpivoError
from tests.polynomial import draw, fit_polynomial

FORMULA = "y ~ o + [x ~ z]"


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


def drawn(ax, label):
    return next(each for each in ax.get_children() if each.get_label() == label)


@pytest.mark.parametrize("kind", ["response", "slope"])
def test_the_curve_and_both_bands_are_the_dose_response(ax, kind):
    results = fit_polynomial(FORMULA, draw())
    assert results.plot(kind, alpha=0.1, ax=ax) is ax
    curve = results.dose_response(slope=kind == "slope")
    assert_allclose(drawn(ax, "Kernel estimate").get_xydata(), curve.predicted_mean.reset_index())
    for label, uniform in [("90% pointwise interval", False), ("90% uniform band", True)]:
        edge = drawn(ax, label).get_paths()[0].vertices[:, 1]
        assert set(edge) == set(curve.conf_int(0.1, uniform=uniform).to_numpy().ravel())
    assert ax.get_xlabel() == "x"


@pytest.mark.parametrize(("treatment", "instrument"), [("x", "z"), ("d", "z2")])
def test_the_linear_line_is_that_of_linearmodels(ax, treatment, instrument):
    data, bracket = draw(), f"[{treatment} ~ {instrument}]"
    line = IV2SLS.from_formula(f"y ~ 1 + o + {bracket}", data).fit().params
    scale = (data.x.std() if treatment == "x" else np.sqrt(600 / 599)) / data.y.std()
    benchmark = Effects(np.array([line[treatment] * scale]), np.eye(1))
    results = fit_polynomial(f"y ~ o + {bracket}", data, linear_2sls=benchmark)
    results.plot(at=[0, 1], compare="linear", ax=ax)
    expected = line["Intercept"] + line["o"] * data.o.mean() + line[treatment] * np.arange(2)
    assert_allclose(drawn(ax, "Linear 2SLS").get_ydata(), expected)


def test_groups_and_levels_keep_their_names(ax):
    data = draw().replace({"arm": {"a": "$1 to $5 ^^"}}).rename(columns={"side": "_side"})
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", data, degree=1)
    results.plot(by="_side", ax=ax)
    assert [each.get_text() for each in ax.get_xticklabels()] == [r"\$1 to \$5 ^^", "b", "c"]
    expected = results.dose_response(by="_side").predicted_mean["low"]
    assert_allclose(drawn(ax, " _side = low").get_ydata(), expected)


def test_the_effect_along_a_continuous_covariate(ax):
    data = draw()
    results = fit_polynomial(FORMULA, data)
    results.plot("effect", ax=ax)
    o, effect = drawn(ax, "Kernel estimate").get_data()
    assert_allclose(effect[7], results.slopes(data.assign(o=o[7])).predicted_mean.mean())
    fifths = results.avg_slopes(by=(data.o.rank() - 1) // 120)
    assert_allclose(ax.containers[0].lines[0].get_ydata(orig=False), fifths["estimate"], rtol=0.01)


def test_the_effect_along_a_discrete_covariate(ax):
    results = fit_polynomial("y ~ side + [x ~ z]", draw())
    results.plot("effect", against="side", ax=ax)
    points = ax.containers[0].lines[0].get_ydata(orig=False)
    assert_allclose(points, results.avg_slopes(by="side")["estimate"])


def test_the_first_stage_is_in_the_users_units(ax):
    results = KernelIV.from_formula(FORMULA, draw(4000)).fit()
    results.plot("first_stage", ax=ax)
    assert (
        ax.lines[0].get_label() == f"First stage (F = {results.first_stage.f_statistic['x']:,.1f})"
    )
    for line in ax.lines:
        z, x = (np.array(each, float) for each in line.get_data())
        assert_allclose(x, 2 + 2 * z, atol=0.25)  # 3.5 standard errors of a mean of 200 rows


def test_the_uninstrumented_slope_shows_the_confounding(ax):
    data = draw(3000).assign(y=lambda d: d.x + 2 * (d.x - 2 * d.z) + d.z2)
    KernelIV.from_formula(FORMULA, data).fit().plot("slope", compare=True, ax=ax)
    least_squares = np.polyfit(data.x, data.y, 1)[0]
    assert drawn(ax, "Without instruments").get_ydata().mean() == pytest.approx(least_squares, 0.05)
    assert drawn(ax, "Kernel estimate").get_ydata().mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "slop"}, "Did you mean 'slope'"),
        ({"kind": "effect", "by": "side"}, "takes no by="),
        ({"kind": "effect", "against": "x"}, "not among the covariates"),
        ({"compare": "ols"}, "not among the comparisons"),
        ({"treatment": "o"}, "not among the treatments"),
    ],
)
def test_a_refused_plot_draws_nothing(ax, settings, message):
    with pytest.raises(NpivoError, match=message):
        fit_polynomial(FORMULA, draw()).plot(**settings, ax=ax)
    assert not ax.has_data()


@pytest.mark.parametrize("kind", ["response", "effect"])
@pytest.mark.parametrize("layout", ["ours", None, "constrained"])
def test_the_legend_is_in_the_figure_and_leaves_the_panel_to_the_data(kind, layout):
    ax = None if layout == "ours" else Figure(layout=layout).subplots()
    ax = fit_polynomial(FORMULA, draw()).plot(kind, ax=ax)
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert 0 <= legend.y0 < legend.y1 <= ax.xaxis.label.get_window_extent().y0
    assert ax.dataLim.height > 0.8 * ax.viewLim.height


def test_a_logged_term_is_drawn_in_its_columns_units_unless_it_is_named(ax):
    results = fit_polynomial("y ~ o + [np.log(price) ~ z]", draw().eval("price = exp(x / 4)"))
    results.plot("slope", labels={"price": "Price"}, ax=ax)
    slope = results.dose_response(slope=True).predicted_mean
    assert_allclose(drawn(ax, "Kernel estimate").get_xydata(), np.c_[np.exp(slope.index), slope])
    assert (ax.get_xlabel(), ax.get_xscale()) == ("Price", "log")
    assert ax.get_ylabel() == "Slope of y in log(Price)"
    assert_allclose(results.plot_data(treatment="np.log(price)")["np.log(price)"], slope.index)
    assert results.plot_data(at=[0, 1])["np.log(price)"].tolist() == [0, 1]


def test_doses_of_a_logged_covariate_are_in_the_units_of_its_name():
    results = fit_polynomial("y ~ np.log(income) + [x ~ z]", draw().eval("income = exp(o)"))
    by_column = results.plot_data("effect", against="income", at=[1, 5])
    by_term = results.plot_data("effect", against="np.log(income)", at=np.log([1, 5]))
    assert_allclose(by_column["income"], np.exp(by_term["np.log(income)"]))
    assert_allclose(by_column["estimate"], by_term["estimate"])


def test_the_table_has_the_groups_and_both_bands():
    results = fit_polynomial(FORMULA, draw())
    found, curve = results.plot_data(at=[0, 1], by="d"), results.dose_response([0, 1], by="d")
    assert list(zip(found["d"], found["x"], strict=True)) == list(curve.se_mean.index)
    assert_allclose(found.loc[:, "estimate":"conf_high"], curve.summary_frame())
    assert_allclose(found[["band_low", "band_high"]], curve.conf_int(uniform=True))


@pytest.mark.parametrize("against", ["side", ["side", "d"]])
def test_an_effect_in_groups_from_outside_the_model(against):
    results = fit_polynomial(FORMULA, draw())
    found = results.plot_data("effect", against=against).set_index("series")
    figures = ["estimate", "conf_low", "conf_high"]
    assert_allclose(found.loc["average", figures], results.avg_slopes(by=against)[figures])
    assert_allclose(found.loc[["overall"], figures], results.avg_slopes()[figures])


def test_a_column_may_share_a_name_with_the_tables_own():
    data = draw().rename(columns={"x": "estimate", "side": "series"})
    found = fit_polynomial("y ~ o + [estimate ~ z]", data).plot_data(at=[7], by="series")
    assert list(found)[:4] == ["series", "series_", "estimate_", "estimate"]


@pytest.mark.parametrize("count", [5, 30])
def test_no_label_of_a_level_touches_the_next(count):
    data = draw(1500).assign(area=lambda own: "The district of " + (own.id % count).astype(str))
    ax = fit_polynomial(FORMULA, data).plot("effect", against="area")
    ax.figure.draw_without_rendering()
    labels = ax.get_xticklabels()
    assert {each.get_text().replace("\n", " ") for each in labels} == set(data.area)
    boxes = [each.get_window_extent() for each in labels]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
