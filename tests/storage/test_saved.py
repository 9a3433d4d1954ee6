"""Fits that a release saved must open, whole, in every later one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.r.service import serve
from npivo.r.values import decode, encode
from tests.storage.saved.write import UNASKED, answers, draw

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

SAVED = Path(__file__).with_name("saved")
FIRST = SAVED / "version-1"
BARE = FIRST / f"{UNASKED}.npivo"  # it has a curve and rows, but no table
WHOLE = sorted(set(SAVED.glob("*/*.npivo")) - {BARE})
ADVICE = r"npivo 0\.1\.0, whose intervals can be too narrow.*Refit the model"
# Another machine's BLAS rounds differently, and kernel columns nearly cancel.
CLOSE = {"rel": 1e-5, "abs": 1e-8}


def label(path):
    return f"{path.parent.name} {path.stem}"


def refuse_to_refit(*_):
    raise npivo.NpivoError("there is no estimator")


def saved_answers(path):
    return json.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("path", WHOLE, ids=label)
def test_a_saved_fit_gives_its_saved_answers_without_any_estimator(path, monkeypatch):
    monkeypatch.setattr("npivo.results.estimate", refuse_to_refit)
    loaded, expected = npivo.load(path), saved_answers(path)
    if path.stem == "dask":  # its index was never saved
        del expected["fittedvalues"]
    if path.stem == UNASKED:
        del expected["dose response"], expected["doses"]
    for results in loaded, npivo.Results.from_bytes(loaded.to_bytes()):
        found = answers(results)
        for name, values in expected.items():
            assert found[name] == pytest.approx(values, **CLOSE), name
        assert results.summary().as_text() == path.with_suffix(".txt").read_text()


@pytest.mark.parametrize("path", sorted(FIRST.glob("*.npivo")), ids=label)
def test_a_migrated_fit_advises_a_refit_and_answers_new_questions(path):
    with pytest.warns(npivo.NpivoWarning, match=ADVICE) as caught:
        results = npivo.load(path)
    assert [each.filename for each in caught] == [__file__]
    with pytest.warns(npivo.NpivoWarning) as again:
        copy = npivo.Results.from_bytes(results.to_bytes())
    assert str(caught[0].message) in [str(each.message) for each in again]
    table = results.avg_comparisons()
    assert (table["std_error"] > 0).all()
    pd.testing.assert_frame_equal(copy.avg_comparisons(), table)


def test_a_migrated_published_fit_is_refitted_with_its_own_settings():
    results, data = npivo.load(FIRST / "two-samples.npivo"), draw(300, seed=0)
    assert results.settings["kernel_o"] == npivo.kernels.Linear()
    model = npivo.Kernel2SLS.from_formula(results.model.formula, data[:120], stage1_data=data[180:])
    expected = model.fit(**results.settings).avg_comparisons()
    pd.testing.assert_frame_equal(results.avg_comparisons(), expected)


def test_a_state_without_tables_keeps_its_curve_and_takes_the_rest_from_a_refit():
    with pytest.warns(npivo.NpivoWarning, match="saved: predictions. Recomputed.*average effects"):
        loaded = npivo.load(BARE)
    refit = npivo.KernelIV.from_formula(loaded.model.formula, draw(60, seed=2)).fit()
    new, means = draw(5, seed=1), saved_answers(BARE)["prediction"][::4]
    for results in loaded, npivo.Results.from_bytes(loaded.to_bytes()):
        assert results.predict(new).tolist() == pytest.approx(means, **CLOSE)
        np.testing.assert_allclose(results.conf_int(), refit.conf_int(), rtol=1e-5)
        # A slope's errors also draw a little on the lengthscales, which stay as saved.
        for question, tolerance in ("get_prediction", 1e-5), ("slopes", 0.05):
            own, other = (getattr(each, question)(new) for each in (results, refit))
            gap = own.predicted_mean - other.predicted_mean
            assert gap.abs().max() > 0.01
            np.testing.assert_allclose(own.se_mean, np.hypot(other.se_mean, gap), rtol=tolerance)


def test_r_hears_the_advice_once():
    request = {"operation": "effects", "arguments": {"alpha": 0.05}, "released": (), "token": "old"}
    replies = [decode(serve(encode(request | {"state": BARE.read_bytes()}))) for _ in range(2)]
    heard = [each["message"] for reply in replies for each in reply["warnings"]]
    assert sum("npivo 0.1.0" in message for message in heard) == 1
    assert replies[0]["value"].equals(replies[1]["value"])
