"""The diagnostics say what their labels say, in words that a reader can act on."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import npivo
from tests.calibration.fits import fit

Z, OTHER, U, E = np.random.default_rng(0).normal(size=(4, 1000))


def test_the_robust_f_is_reported_however_far_from_the_classical():
    z = 1.0 * (np.arange(1000) < 40)
    x = 0.3 * z + U * np.where(z, 0.1, 1)
    data = pd.DataFrame({"z": z, "x": x, "y": x + E})
    results, classical = fit("y ~ [x ~ z]", data), smf.ols("x ~ z", data).fit()
    robust = classical.get_robustcov_results("HC1").fvalue
    assert robust > 3 * classical.fvalue
    assert results.first_stage.loc["x", "f_statistic"] == pytest.approx(robust, rel=1e-3)
    assert any("classical F" in note for note in results.notes)


def test_a_few_valued_instrument_says_why_it_has_no_overidentification_test():
    quarter = np.arange(1000) % 4
    data = pd.DataFrame({"quarter": quarter, "x": quarter + U, "y": quarter + 2 * U + E})
    data = data.join(pd.get_dummies(quarter, prefix="q", dtype=int))
    for instruments in ("C(quarter)", "q_1 + q_2 + q_3"):
        reason = fit(f"y ~ [x ~ {instruments}]", data).test_overidentification().reason
        assert "a curve in 'x' can bend to agree with each of the 4 values" in reason


def test_an_empty_set_and_no_directions_are_explained():
    data = {"z": Z, "other": OTHER, "x": Z + OTHER + U, "y": Z - OTHER + E, "idle": E[::-1]}
    assert "no one effect agrees" in repr(fit("y ~ [x ~ z + other]", data).anderson_rubin())
    assert "With 0 directions" in fit("y ~ [x ~ idle]", data).summary().as_text()


def test_benchmarks_name_each_treatments_first_stage():
    data = {"z": Z, "arm": OTHER > 0, "a": 3 * Z + U, "b": 2.0 * (OTHER > 0) + E, "y": U + Z}
    results = fit("y ~ [a + b ~ z + arm]", data)
    stages = results.benchmarks.loc["first stage", "estimate"]
    assert stages.to_dict() == pytest.approx(
        {"a ~ z": 3, "a ~ arm": 0, "b ~ z": 0, "b ~ arm": 2}, abs=0.2
    )
    assert ["term", *results.benchmarks] == list(results.avg_slopes())
    assert npivo.Results.from_bytes(results.to_bytes(rows=False)).benchmarks.equals(
        results.benchmarks
    )


def test_a_cutoff_in_a_factor_is_sent_to_linear():
    age = 55 + np.arange(1000) % 20
    data = {"age": age, "old": 1 * (age >= 65), "x": (age >= 65) + U, "y": U + E}
    with pytest.raises(npivo.NpivoError, match=r"linear\(age\)"):
        fit("y ~ C(age) + [x ~ old]", data)


def test_the_summary_counts_singletons_and_each_way_of_clustering():
    unit = np.minimum(np.arange(1000) // 4, 245) + np.maximum(np.arange(1000) - 996, 0)
    data = {"unit": unit, "day": np.arange(1000) % 40, "z": Z, "x": Z + U, "y": U + E}
    text = fit("y ~ linear(C(unit)) + [x ~ z]", data, cluster=["unit", "day"]).summary().as_text()
    assert "997 (3 dropped as singletons)" in text and "246 by 40 clusters" in text
