"""`estimand=`, and the intervals of weakly instrumented effects, against 2SLS by other means."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from linearmodels.iv import IV2SLS
from scipy.stats import norm

import npivo

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


def draw(strength=1.0, rows=2000, seed=0):
    z, c, u, e = np.random.default_rng(seed).normal(size=(4, rows))
    x, side = strength * z + 0.3 * c + u, np.arange(rows) % 2
    y = (1 + side) * x + c + 0.9 * u + 0.4 * e
    return pd.DataFrame({"y": y, "x": x, "z": z, "c": c, "side": side})


def fit(data, formula="y ~ linear(c) + [x ~ z]", **settings):
    return npivo.KernelIV.from_formula(formula, data).fit(**settings)


def test_with_linear_controls_the_weighted_response_is_2sls():
    data = draw()
    results = fit(data, estimand="weighted")
    reference = IV2SLS.from_formula("y ~ 1 + c + [x ~ z]", data).fit(debiased=True)
    assert "weighted" in results.estimand
    assert results.params["x"] == pytest.approx(reference.params["x"], rel=1e-4)
    assert results.bse["x"] == pytest.approx(reference.std_errors["x"], rel=2e-3)
    assert results.avg_slopes()["contrast"].item() == "dY/dX, instrument-weighted"


def test_weighted_responses_by_group_are_each_groups_2sls():
    data = draw()
    table = fit(data, "y ~ [x ~ z]", estimand="weighted").avg_slopes(by="side")
    for side, row in table.set_index("side").iterrows():
        reference = IV2SLS.from_formula("y ~ 1 + [x ~ z]", data[data.side == side]).fit()
        assert row["estimate"] == pytest.approx(reference.params["x"], rel=1e-3)
        assert row["std_error"] == pytest.approx(reference.std_errors["x"], rel=0.01)


@pytest.fixture(scope="module")
def unequal():
    """Effects of 1 and 3, with first stages of 1/2 and 3/2: they average to 2, and weigh to 2.5."""
    z, u, e = np.random.default_rng(1).normal(size=(3, 6000))
    side = np.arange(6000) % 2
    x = (0.5 + side) * z + u
    return pd.DataFrame({"y": (1 + 2 * side) * x + u + e, "x": x, "z": z, "side": side})


@pytest.mark.parametrize(
    ("estimand", "truth", "other"),
    [
        ("auto", 2, "instrument-weighted"),
        ("average", 2, "instrument-weighted"),
        ("weighted", 2.5, "average"),
    ],
)
def test_each_estimand_finds_its_own_truth_and_shows_the_other(unequal, estimand, truth, other):
    results = fit(unequal, "y ~ side + [x ~ z]", estimand=estimand)
    assert abs(results.params["x"] - truth) < 3 * results.bse["x"] < 0.2
    assert ("weighted" in results.estimand) == (estimand == "weighted")
    for shown in results, npivo.Results.from_bytes(results.to_bytes(rows=False)):
        (line,) = (
            each
            for each in shown.summary().as_text().splitlines()
            if each.startswith(f"  {other} ")
        )
        assert float(line.split()[1]) == pytest.approx(4.5 - truth, abs=0.15)


def test_an_average_that_is_not_identified_is_given_on_request_with_a_warning():
    data = draw().eval("offered = z > 0")
    assert "weighted" in fit(data, "y ~ [x ~ offered]").estimand
    with pytest.warns(npivo.NpivoWarning, match="do not identify the average slope"):
        results = fit(data, "y ~ [x ~ offered]", estimand="average")
    assert "weighted" not in results.estimand


def test_an_estimand_that_does_not_exist_is_refused():
    with pytest.raises(npivo.NpivoError, match="Did you mean 'weighted'"):
        fit(draw(), estimand="weigted")
    with pytest.raises(npivo.NpivoError, match="fewer instruments"):
        fit(draw(), "y ~ [x + c ~ z]", estimand="weighted")
    proximal = npivo.KernelProximal.from_formula("y ~ [c ~ z]", draw(), treatment="x")
    with pytest.raises(npivo.NpivoError, match="proximal"):
        proximal.fit(estimand="weighted")


@pytest.mark.parametrize("alpha", [0.1, 0.01])
def test_a_weak_interval_ends_where_the_anderson_rubin_test_rejects(alpha):
    data = draw(0.1)
    results = fit(data, estimand="weighted")

    def pvalue(effect):
        reduced = smf.ols("left ~ z + c", data.assign(left=data.y - effect * data.x))
        return 2 * norm.sf(abs(reduced.fit(cov_type="HC1").tvalues["z"]))

    assert 10 < results.first_stage["f_statistic"].item() < 50
    assert [pvalue(end) for end in results.conf_int(alpha).loc["x"]] == pytest.approx(
        [alpha] * 2, rel=0.01
    )
    assert results.pvalues["x"] == pytest.approx(pvalue(0), rel=0.05)
    assert "Anderson-Rubin" in results.summary().as_text()


def test_with_no_first_stage_the_interval_runs_until_the_error_would_be_ten_times_as_large():
    data = draw(0.0)
    results = fit(data, estimand="weighted")
    assert not results.anderson_rubin().bounded
    residuals = smf.ols("left ~ c", data.assign(left=data.y - results.params["x"] * data.x)).fit()
    reach = 10 * residuals.resid.std() / smf.ols("x ~ c", data).fit().resid.std()
    ends = results.conf_int().loc["x"] - results.params["x"]
    assert ends.tolist() == pytest.approx([-reach, reach], rel=0.1)


@pytest.mark.parametrize("cause", ["x", "y", "z"])
def test_groups_that_the_model_sets_have_no_moments_of_their_own(cause):
    data = draw().eval("y = y - side * x")
    results = fit(data)
    with pytest.warns(npivo.NpivoWarning, match=f"set by '{cause}'"):
        table = results.avg_slopes(by=[data[cause] > 0, "side"])
    assert (abs(table["estimate"] - 1) < 3 * table["std_error"]).all()
    assert table["std_error"].max() < 0.2
