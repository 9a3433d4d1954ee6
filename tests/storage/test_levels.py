"""A file with its rows leaves out the table of levels by columns, and answers as the fit does."""

import numpy as np
import pandas as pd
import pytest

import npivo

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")

ABSORBING = "y ~ o + linear(C(person) + C(firm)) + [x ~ z]"


def draw(rows=2400):
    rng = np.random.default_rng(0)
    z, o, u = rng.normal(size=(3, rows))
    person, x = np.arange(rows) // 3, z + u
    y = np.sin(x) + x * o + u + np.cos(person)
    firm, w = rng.integers(9, size=rows), rng.uniform(1, 2, rows)
    return pd.DataFrame({"y": y, "x": x, "z": z, "o": o, "person": person, "firm": firm, "w": w})


def assert_same_answers(loaded, results, new):
    close = {"rtol": 1e-7, "atol": 1e-9}
    np.testing.assert_allclose(loaded.predict(new), results.predict(new), **close)
    for question in "get_prediction", "slopes":
        found, expected = (getattr(each, question)(new) for each in (loaded, results))
        np.testing.assert_allclose(found.summary_frame(), expected.summary_frame(), **close)


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_many_levels_add_little_to_a_file_and_change_no_answer(model, monkeypatch):
    data = draw()
    results = model.from_formula(ABSORBING, data, weights=data.w).fit()
    saved, bare = results.to_bytes(), results.to_bytes(rows=False)
    assert len(saved) < 0.8 * len(bare)  # the table, which `bare` needs, outweighs the rows

    loaded = npivo.Results.from_bytes(saved)
    files = saved, bare, loaded.to_bytes(), loaded.to_bytes(rows=False)
    monkeypatch.setattr("npivo.results.estimate", None)  # no answer may come from a refit
    new = data.head(50).assign(x=np.linspace(-2, 2, 50), firm=3)
    for file in files:
        assert_same_answers(npivo.Results.from_bytes(file), results, new)


def test_a_table_from_another_sample_is_kept():
    data = draw()
    results = npivo.Kernel2SLS.from_formula(
        ABSORBING, data, stage1_data=pd.concat([data, data.assign(x=data.x + 0.1)])
    ).fit()
    assert_same_answers(npivo.Results.from_bytes(results.to_bytes()), results, data.head(50))
