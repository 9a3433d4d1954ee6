import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from npivo import diagnostics
from npivo.diagnostics.records import InstrumentStrength
from npivo.errors import NpivoError, WeakInstrumentWarning
from npivo.fit import Lengthscale
from npivo.rows.fold import Rows
from tests.polynomial import NO_DIAGNOSTICS, draw, fit_polynomial

FORMULA = "y ~ o + [x ~ z]"


@pytest.fixture
def passes(monkeypatch):
    """The names of the passes over the rows, as they are made."""
    made = []

    def watch(name):
        method = getattr(Rows, name)
        monkeypatch.setattr(Rows, name, lambda *args: (made.append(name), method(*args))[1])

    for name in ("fold", "score_moments", "sample"):
        watch(name)
    return made


def test_predicting_makes_no_pass_and_threads_share_one_computation(passes):
    data = draw()
    results = fit_polynomial(FORMULA, data)
    passes.clear()
    results.predict(data)
    assert passes == []
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: results.bse["x"], range(8)))) == 1
    assert passes.count("score_moments") == 1


def test_results_cannot_be_changed_even_through_what_they_return():
    data = draw()
    results = fit_polynomial(FORMULA, data, strength=(InstrumentStrength("x", 9.0, 0.1, 0.2, 2),))
    with pytest.raises(AttributeError, match="cannot be changed"):
        results.params = 1
    with pytest.raises(AttributeError, match="cannot be changed"):
        del results._analysis
    prediction = results.dose_response()
    for member in (
        *(lambda name=name: getattr(results, name) for name in ("params", "resid", "first_stage")),
        results.cov_params,
        results.predict,
        prediction.summary_frame,
        lambda: results.dose_response().predicted_mean,
    ):
        before, given = member().copy(), member()
        given.iloc[:] = 0
        given.index.name = "changed"
        assert member().equals(before)
        assert member().index.name != "changed"


def test_clusters_use_t_quantiles():
    results = fit_polynomial(FORMULA, draw(), cov_type="cluster", cov_kwds={"groups": "id"})
    assert results.df_inference == pytest.approx(39)
    assert_allclose(
        results.conf_int()["upper"], results.params + stats.t.ppf(0.975, 39) * results.bse
    )
    assert_allclose(results.pvalues, 2 * stats.t.sf(abs(results.tvalues), 39))
    with pytest.raises(NpivoError, match=r"pass alpha=0\.05"):
        results.conf_int(0.95)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e12), (1e12, 1e-9)])
def test_everything_is_in_the_users_units(x_unit, y_unit):
    data = draw()
    scales = (Lengthscale("a", "x", 3.0), Lengthscale("b", "x", 2.0), Lengthscale("c", "z", 1.0))
    plain = fit_polynomial(FORMULA, data)
    moved = data.assign(x=data.x * x_unit, y=data.y * y_unit, o=data.o + 1e6)
    scaled = fit_polynomial(FORMULA, moved, lengthscales=scales)
    assert_allclose(scaled.conf_int(), plain.conf_int() * y_unit / x_unit, rtol=1e-6)
    bands = [each.dose_response().conf_int(uniform=True) for each in (plain, scaled)]
    assert_allclose(bands[1], bands[0] * y_unit, rtol=1e-4)
    assert_allclose(bands[1].index, bands[0].index * x_unit, rtol=1e-6)
    assert scaled.lengthscales.to_dict() == pytest.approx(
        {"x": 2 * moved.x.std(ddof=0), "o": math.inf}
    )


def test_the_diagnostics_warn_once(monkeypatch):
    weak = replace(NO_DIAGNOSTICS, weak_instruments=("F is 1.2",))
    monkeypatch.setattr(diagnostics, "diagnose", lambda *_: weak)
    results = fit_polynomial(FORMULA, draw())
    results._analysis.known = {"tuned": SimpleNamespace(system=None)}
    with pytest.warns(WeakInstrumentWarning, match="F is 1.2") as caught:
        assert "Warning: F is 1.2" in results.summary().as_text()
        assert results.notes == ("F is 1.2",)
    assert [each.filename for each in caught] == [__file__]


def test_two_samples_say_what_they_lack():
    results = fit_polynomial(FORMULA, draw(), outcome_rows=70)
    assert results.nobs == 70
    assert "two samples" in results.test_linearity().reason
    assert "70 with the outcome, 600 with the treatment" in results.summary().as_text()
    for name in ("fittedvalues", "resid", "first_stage", "anderson_rubin", "smoothing"):
        with pytest.raises(NpivoError, match="two samples"):
            getattr(results, name)()


def test_pickling_keeps_the_fit_and_its_predictions():
    data = draw()
    results = fit_polynomial(FORMULA, data)
    copy = pickle.loads(pickle.dumps(results))
    assert copy.avg_slopes(by="side").equals(results.avg_slopes(by="side"))
    for curve in (results.slopes(data), results.dose_response()):
        band = pickle.loads(pickle.dumps(curve)).conf_int(uniform=True)
        assert band.equals(curve.conf_int(uniform=True))


def test_a_dask_frame_gives_the_same_results():
    data = draw()
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": "id"}, "weights": "w"}
    memory = fit_polynomial(FORMULA, data, **settings)
    lazy = fit_polynomial(FORMULA, dd.from_pandas(data, npartitions=3), **settings)
    for question in (
        lambda r: r.avg_slopes(by="side").select_dtypes("number"),
        lambda r: r.dose_response([1, 2]).summary_frame(),
    ):
        pd.testing.assert_frame_equal(question(lazy), question(memory))
    assert np.allclose(lazy.resid.compute(), memory.resid)
