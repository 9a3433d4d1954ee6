"""The linear benchmarks, the first stage and Anderson-Rubin against other packages."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose
from scipy import stats

import npivo
from npivo.inference.effects import in_user_units

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

ROWS, CLUSTERS = 600, 50


def draw(seed=0, strength=0.5):
    rng = np.random.default_rng(seed)
    z1, z2, o, c, shock, noise = rng.normal(size=(6, ROWS))
    g = rng.permutation(ROWS) % CLUSTERS
    x = 3 * (strength * (z1 + z2) + 0.4 * o + shock) + 10
    y = 2 * x + np.sin(o) + c + (2 + np.tanh(z1)) * (shock + noise) + np.cos(g)
    columns = {"y": y, "x": x, "z1": z1, "z2": z2, "o": o, "c": c, "g": g}
    return pd.DataFrame(columns).assign(w=rng.uniform(0.3, 3, ROWS))


DATA = draw()
COVARIANCES = {
    "HC0": (None, {"cov_type": "robust"}),
    "HC1": (None, {"cov_type": "robust", "debiased": True}),
    "cluster": (
        {"groups": "g"},
        {"cov_type": "clustered", "clusters": DATA["g"], "debiased": True},
    ),
    "HAC": ({"maxlags": 4}, {"cov_type": "kernel", "bandwidth": 4, "debiased": True}),
}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov_type", COVARIANCES)
def test_benchmarks_equal_linearmodels(cov_type, weights):
    cov_kwds, theirs = COVARIANCES[cov_type]
    model = npivo.KernelIV.from_formula("y ~ o + linear(c) + [x ~ z1 + z2]", DATA, weights=weights)
    analysis = model.fit(cov_type=cov_type, cov_kwds=cov_kwds)._analysis
    benchmarks = {"x": analysis.diagnostics.ols, "[x ~ z1 + z2]": analysis.diagnostics.linear_2sls}
    for term, benchmark in benchmarks.items():
        reference = IV2SLS.from_formula(f"y ~ 1 + o + c + {term}", DATA, weights=DATA.get(weights))
        reference, ours = reference.fit(**theirs), in_user_units(analysis.terms, benchmark)
        assert_allclose(ours.estimates, reference.params["x"], rtol=1e-7)
        assert_allclose(np.sqrt(ours.covariance), reference.std_errors["x"], rtol=1e-6)


def test_2sls_with_an_absorbed_factor_equals_dense_dummies():
    data = DATA.assign(g=np.arange(ROWS) % 150)
    model = npivo.KernelIV.from_formula("y ~ o + linear(C(g)) + [x ~ z1 + z2]", data)
    analysis = model.fit()._analysis
    assert analysis.schema.absorbed
    ours = in_user_units(analysis.terms, analysis.diagnostics.linear_2sls)
    reference = IV2SLS.from_formula("y ~ 1 + o + C(g) + [x ~ z1 + z2]", data).fit(debiased=True)
    assert_allclose(ours.estimates, reference.params["x"], rtol=1e-6)
    assert_allclose(np.sqrt(ours.covariance), reference.std_errors["x"], rtol=1e-6)


def without_covariates(cov_type):
    model = npivo.KernelIV.from_formula("y ~ linear(o + c) + [x ~ z1 + z2]", DATA)
    return model.fit(cov_type=cov_type, cov_kwds=COVARIANCES[cov_type][0])


@pytest.mark.parametrize("cov_type", ["HC1", "cluster"])
def test_first_stage_f_equals_statsmodels(cov_type):
    keywords = {"groups": DATA["g"]} if cov_type == "cluster" else None
    reference = smf.ols("x ~ z1 + z2 + o + c", DATA).fit(cov_type=cov_type, cov_kwds=keywords)
    ours = without_covariates(cov_type).first_stage.loc["x", "f_statistic"]
    assert ours == pytest.approx(reference.f_test("z1 = 0, z2 = 0").fvalue, rel=1e-3)


@pytest.mark.parametrize("cov_type", ["HC1", "cluster"])
def test_the_p_value_at_anderson_rubins_ends_is_alpha(cov_type):
    """Hotelling's test that the instruments' products with y - b x have mean zero."""
    y, x, z1, z2 = (smf.ols(f"{name} ~ o + c", DATA).fit().resid for name in ("y", "x", "z1", "z2"))
    (ends,) = without_covariates(cov_type).anderson_rubin(alpha=0.1).intervals
    pull = smf.ols("x ~ z1 + z2 - 1", DATA.assign(x=x, z1=z1, z2=z2)).fit().fittedvalues
    groups = DATA["g"] if cov_type == "cluster" else DATA.index
    shares = (pull**2).groupby(groups).sum().to_numpy() / (pull**2).sum()
    # The centred sums have this covariance, whose eigenvalues give Satterthwaite's freedom.
    centred = np.diag(shares) - np.outer(shares, shares)
    df = np.trace(centred) ** 2 / np.sum(centred**2)
    for end in ends:
        sums = pd.concat([z1, z2], axis=1).mul(y - end * x, axis=0).groupby(groups).sum()
        covariance = sums.cov() * (len(sums) - 1) / np.trace(centred)
        statistic = sums.sum() @ np.linalg.solve(covariance, sums.sum())
        # The tolerance is that of the factor for the five fitted parameters.
        pvalue = stats.f.sf(statistic * (df - 1) / (2 * df), 2, df - 1)
        assert pvalue == pytest.approx(0.1, abs=0.003)


def test_an_irrelevant_instrument_gives_a_warning_and_no_false_precision():
    with pytest.warns(npivo.WeakInstrumentWarning):
        results = npivo.KernelIV.from_formula("y ~ o + [x ~ z1]", draw(1, strength=0)).fit()
    robust = results.anderson_rubin()
    assert not robust.bounded
    assert 2 in robust
    lower, upper = results.conf_int().loc["x"]
    assert lower < 2 < upper
    assert upper - lower > 2


def test_anderson_rubin_refuses_several_treatments():
    data, _ = npivo.datasets.simulate("two_treatments", 300)
    results = npivo.KernelIV.from_formula("y ~ [x1 + x2 ~ z1 + z2]", data).fit()
    with pytest.raises(npivo.NpivoError, match="one effect"):
        results.anderson_rubin()
