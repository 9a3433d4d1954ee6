"""What limits a result gets one warning, with numbers, which the summary repeats."""

import re

import numpy as np
import pytest

import npivo
from npivo.gp import tuning
from tests.hard_inputs.routes import Route, clean_fit, in_summary, warned


def assert_warned(results, notes, pattern):
    (note,) = (note for note in notes if re.search(pattern, note))
    assert in_summary(results, note)


def test_an_irrelevant_instrument_and_few_clusters(route, data):
    results, notes = warned(lambda: route.fit(data, "k", z=["spare"]))
    assert_warned(results, notes, r"\((out-of-sample )?F = \d")
    assert_warned(results, notes, "only 20 clusters")
    low, high = results.conf_int().iloc[0]
    assert low < 1 < high
    assert route.proximal or high - low > 3 * np.ptp(clean_fit(route).conf_int().iloc[0])


def test_a_weak_instrument_has_a_warning_of_its_own(model, data):
    with pytest.warns(npivo.WeakInstrumentWarning):
        model.fit(data, z=["spare"]).summary()


def test_a_binary_instrument_that_is_fixed_in_one_group(route, data):
    messy = data.assign(z=(data.z > 0) & (data.g != "east"))
    results, notes = warned(lambda: route.fit(messy))
    assert_warned(results, notes, "With 2 values, 'z' can identify at most 1 contrast")
    assert_warned(results, notes, rf"in 'z' where g = 'east' \({sum(data.g == 'east')} rows\)")


def test_fewer_instruments_than_treatments(model, data):
    if model.proximal:
        formula = "y ~ [w + spare ~ z]"
        results, notes = warned(npivo.KernelProximal.from_formula(formula, data, treatment="x").fit)
    else:
        results, notes = warned(lambda: model.fit(data, x=["x", "w"]))
    assert_warned(results, notes, r"fewer .* \(1\) than .* \(2\)")


def test_one_giant_cluster_widens_the_interval(model, data):
    results, notes = warned(
        lambda: model.fit(data.assign(firm=data.index.where(data.k < 9, 0)), "firm")
    )
    assert_warned(results, notes, r"so uneven that they are worth \d\.\d even ones")
    assert results.df_inference < 10


@pytest.mark.parametrize("name", ["KernelIV", "KernelProximal"])
def test_tuning_that_did_not_converge(name, data, monkeypatch):
    # No data stall every version of the search, so each run of it reports much left to gain.
    run = tuning._run
    monkeypatch.setattr(tuning, "_run", lambda *arguments: (*run(*arguments)[:-1], 1000.0))
    results, notes = warned(lambda: Route(name).fit(data))
    assert_warned(results, notes, "Tuning of the curve was still improving")


def test_lags_that_span_the_sample_and_a_wild_outcome(model, data):
    built = model.build(data.assign(y=data.y.mask(data.index == 3, 9999)))
    results, notes = warned(lambda: built.fit(cov_type="HAC", cov_kwds={"maxlags": 50}, rank=8))
    assert_warned(results, notes, "maxlags=50 spans 25% of the rows")
    assert_warned(results, notes, "outcome 'y' reaches 9,999")
