"""Every question, with weights, clusters and fixed effects: in memory, on Dask and once saved."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo

CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}, "rank": 20}
DOSES = {"at": [0.8, 1.0, 1.3], "treatment": "x"}


def draw(rows=1500):
    """log(y) = 5 + log(x) + o / 2, beside the units' effects."""
    rng, unit = np.random.default_rng(0), np.arange(rows) % 100
    z, u, v, e, o, blur = rng.normal(size=(6, rows))
    x = np.exp(0.3 * z + 0.15 * u + 0.1 * v)
    y = x * np.exp(5 + o / 2 + 0.2 * u + 0.1 * e + 0.1 * np.cos(unit))
    columns = {"y": y, "x": x, "z": z, "o": o, "unit": unit, "g": 1 * (o > 0), "p": u + v}
    return pd.DataFrame(columns | {"w": u + blur / 3, "weight": rng.uniform(0.5, 2, rows)})


def fit(model, data):
    bracket, roles = "[np.log(x) ~ z]", {"weights": "weight"}
    if model is npivo.KernelProximal:
        bracket, roles["treatment"] = "[w ~ p]", "np.log(x)"
    formula = f"np.log(y) ~ o + linear(C(unit)) + {bracket}"
    return model.from_formula(formula, data, **roles).fit(**CLUSTERED)


def answers(results, data):
    """For each question: the lower limits, the upper ones and the truth."""

    def table(found, truth):
        return found["conf_low"], found["conf_high"], truth

    def curve(found, truth):
        return *found.conf_int(0.001, uniform=True).to_numpy().T, truth

    rows, logs, alpha = draw(), np.log(DOSES["at"]), {"alpha": 0.001}
    cap = np.average(np.log(rows.x.clip(upper=1) / rows.x), weights=rows.weight)
    by = (data.o > 0).rename("side")
    found = [
        table(results.avg_comparisons({"x": lambda x: x.clip(upper=1)}, **alpha), cap),
        table(results.avg_comparisons({"x": (data.x, data.x.clip(upper=1))}, **alpha), cap),
        table(results.avg_slopes(slope="eyex", by=by, hypothesis="pairwise", **alpha), 0),
        table(results.avg_slopes("x", slope="eydx", **alpha), np.mean(1 / rows.x)),
        curve(results.dose_response(**DOSES, reference=1), logs),
        curve(results.dose_response(**DOSES, reference=1, scale="ratio"), 1 + logs / 5),
        curve(results.dose_response(**DOSES, reference=1, shape=["increasing", "concave"]), logs),
        (0, 0.05, results.test_shape("decreasing").pvalue),
    ]
    if results.model.name != "KernelProximal":
        doubted = results.sensitivity((0, 0.03), **alpha)
        found.append(table(results.avg_slopes("o", **alpha), 0.5))
        found.append((*doubted.conf_int().iloc[0], 0.92))
        found.append(curve(doubted.dose_response(**DOSES, reference=1), 0.92 * logs))
    return np.hstack([np.broadcast_arrays(*map(np.atleast_1d, each)) for each in found])


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS, npivo.KernelProximal])
def test_the_answers_hold_and_survive_saving(model):
    results = fit(model, draw())
    lower, upper, truth = found = answers(results, draw())
    assert np.all((lower <= truth) & (truth <= upper) & (upper - lower < 1))
    assert_allclose(answers(npivo.Results.from_bytes(results.to_bytes()), draw()), found)


def test_dask_gives_the_same_answers_and_refuses_a_policy_that_reads_other_rows():
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(draw(), npartitions=2)
        results = fit(npivo.KernelIV, frame)
        assert_allclose(answers(results, frame), answers(fit(npivo.KernelIV, draw()), draw()), 1e-4)
        with pytest.raises(npivo.NpivoError, match="depends on other rows"):
            results.avg_comparisons({"x": lambda x: x.clip(upper=x.median())})
        loaded = npivo.Results.from_bytes(results.to_bytes())
        policy = {"x": lambda x: x.clip(upper=1)}
        estimates = (each.avg_comparisons(policy)["estimate"] for each in (loaded, results))
        assert_allclose(*estimates, rtol=1e-4)
        with pytest.raises(npivo.NpivoError, match="saved only a sample"):
            loaded.avg_comparisons({"x": (draw().x, 1)})


def test_a_proximal_model_has_no_exclusion_restriction():
    with pytest.raises(npivo.NpivoError, match="proximal model has none"):
        fit(npivo.KernelProximal, draw(400)).sensitivity((0, 1))
