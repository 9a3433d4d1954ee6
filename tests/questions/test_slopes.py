"""Elasticities, and the slopes of covariates."""

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose

import npivo
from npivo import NpivoError
from tests.inference.test_averages import FORMULA, dense_average, quadratic, slope
from tests.polynomial import draw, fit_polynomial


def test_a_log_log_models_elasticity_is_params(log_log):
    for name in None, "price":
        row = log_log.avg_slopes(name, slope="eyex").iloc[0]
        assert [row.estimate, row.std_error] == [log_log.params.item(), log_log.bse.item()]
    assert row.contrast == "eY/eX"


def test_each_kind_of_slope_in_a_log_log_model(log_log, market):
    truths = {"dydx": 1 / market.price, "eydx": 1 / market.price, "dyex": market.sales}
    for kind, factor in truths.items():
        row = log_log.avg_slopes("price", slope=kind).iloc[0]
        assert abs(row.estimate + 1.5 * factor.mean()) < 3 * row.std_error < 0.2 * factor.mean()


def test_the_base_of_the_logarithms_does_not_matter(market):
    formulas = "np.log(sales) ~ [np.log(price) ~ z]", "np.log10(sales) ~ [np.log2(price / 7) ~ z]"
    for kind in "eyex", "dyex", "eydx":
        tables = (fit_polynomial(each, market).avg_slopes(slope=kind) for each in formulas)
        assert_allclose(*(table[["estimate", "std_error"]] for table in tables), rtol=1e-6)


def test_an_elasticity_in_levels_has_the_delta_methods_error():
    data = draw().assign(y=lambda d: d.y + 30)
    x, z = quadratic(data.x, data.o), quadratic(data.z, data.o)
    coefficients = np.linalg.solve(z.T @ x, z.T @ data.y)

    def elasticities(theta):
        return slope(data.x, data.o) @ theta * data.x.to_numpy() / (x @ theta)

    values, steps = elasticities(coefficients), 1e-6 * np.eye(6)
    gradient = [(elasticities(coefficients + h) - values).mean() / 1e-6 for h in steps]
    through_theta = dense_average(data, np.tile(gradient, (len(data), 1)))[1]
    error = np.linalg.norm(through_theta + (values - values.mean()) / len(data))
    row = fit_polynomial(FORMULA, data).avg_slopes(slope="eyex").iloc[0]
    assert_allclose([row.estimate, row.std_error], [values.mean(), error], rtol=1e-5)


def test_covariates_slopes_in_a_linear_model_are_those_of_2sls():
    data = draw()
    table = fit_polynomial("y ~ o + d + [x ~ z]", data, degree=1).avg_slopes(["o", "d"])
    reference = IV2SLS.from_formula("y ~ 1 + o + d + [x ~ z]", data).fit()
    assert_allclose(table["estimate"], reference.params[["o", "d"]])
    assert_allclose(table["std_error"], reference.std_errors[["o", "d"]])
    assert table["contrast"].tolist() == ["dY/dX, not causal", "1 - 0, not causal"]


def test_the_slopes_of_covariates_and_of_a_linear_control(log_log):
    table = log_log.avg_slopes(["np.log(income)", "chain", "rain"])
    assert np.all(abs(table["estimate"] - [0.4, -0.2, 0.3]) < 3 * table["std_error"])
    assert table["std_error"].max() < 0.02
    elasticity = log_log.avg_slopes("income", slope="eyex")["estimate"][0]
    assert elasticity == pytest.approx(table["estimate"][0])


def test_a_covariates_slope_counts_a_jump():
    z, u, e, o = np.random.default_rng(0).normal(size=(4, 5000))
    data = {"z": z, "x": z + u, "o": o, "y": z + 1.5 * u + 2 * (o > 0) + 0.3 * e}
    row = npivo.KernelIV.from_formula("y ~ o + [x ~ z]", data).fit().avg_slopes("o").iloc[0]
    assert abs(row.estimate - 2 / np.sqrt(2 * np.pi)) < 3 * row.std_error < 0.3


@pytest.mark.parametrize(
    ("formula", "variable", "kind", "message"),
    [
        (FORMULA, "x", "eyxe", "Did you mean 'eyex'"),
        (FORMULA, "x", "eyex", "fitted value of 'y' is zero or less"),
        (FORMULA, "z", "dydx", "not among the treatments and covariates"),
        ("y ~ [d ~ z2]", None, "dyex", "'d' is binary"),
        ("y ~ linear(C(id)) + [x ~ z]", "id", "dydx", "fixed effect"),
        ("y ~ o + linear(o:w) + [x ~ z]", "o", "dydx", "while 'o:w', from the same column"),
        ("y ~ w + [I(x / w) ~ z]", "w", "dydx", "from the same column"),
        ("y ~ [scale(x) ~ z]", None, "dyex", "cannot undo"),
    ],
)
def test_a_slope_that_has_no_meaning(formula, variable, kind, message):
    with pytest.raises(NpivoError, match=message):
        fit_polynomial(formula, draw(), degree=1).avg_slopes(variable, slope=kind)


def test_a_bridge_function_has_no_covariates_slope_nor_a_rows_outcome():
    results = fit_polynomial("y ~ w + [x ~ z]", draw(), degree=1, treatment="o")
    with pytest.raises(NpivoError, match="bridge function"):
        results.avg_slopes("w")
    with pytest.raises(NpivoError, match="proximal"):
        results.avg_slopes(slope="eyex")
    assert results.avg_slopes(slope="dyex")["estimate"][0] == pytest.approx(
        results.params["o"] * draw().o.mean()
    )


def test_a_finished_column_is_read_by_its_name_as_r_sends_it(market):
    sent = pd.DataFrame({"log(sales)": np.log(market.sales), "log(price)": np.log(market.price)})
    results = fit_polynomial("`log(sales)` ~ [`log(price)` ~ z]", sent.assign(z=market.z))
    assert results.avg_slopes("price", slope="eyex")["estimate"][0] == results.params.item()


def test_a_name_with_brackets_is_a_plain_column_and_a_root_has_a_semi_elasticity_at_zero():
    data = draw().assign(x=lambda d: d.x - d.x.min())
    named = fit_polynomial("y ~ [`x (usd)` ~ z]", data.rename(columns={"x": "x (usd)"}), degree=1)
    assert named.avg_slopes(slope="dyex")["estimate"][0] == pytest.approx(
        named.params.item() * data.x.mean()
    )
    root = fit_polynomial("y ~ [np.sqrt(x) ~ z]", data, degree=1)
    expected = root.params.item() * np.sqrt(data.x).mean() / 2
    assert root.avg_slopes(slope="dyex")["estimate"][0] == pytest.approx(expected)
    with pytest.raises(NpivoError, match="no slope where 'x' is 0"):
        root.dose_response([0, 1], treatment="x", slope=True)
