"""Messy data give the answer of clean data. Each test piles up several faults of one kind."""

import numpy as np
import pandas as pd
import pytest

import npivo
from tests.hard_inputs.routes import (
    INTERFACES,
    RANK,
    Route,
    assert_same_effects,
    clean_fit,
    draw,
    in_summary,
    warned,
)


@pytest.mark.parametrize("interface", INTERFACES[1:])
def test_the_interfaces_agree(model, interface, data):
    found, expected = clean_fit(Route(model.model, interface)), clean_fit(model)
    assert_same_effects(found, expected)
    np.testing.assert_allclose(found.predict(data), expected.predict(data), atol=1e-4)


def test_extreme_units_row_order_and_duplicate_labels(route, data):
    messy = data.assign(y=data.y * 1e12, x=data.x * 1e-9, o=data.o + 1e9, z=data.z * 1e12)
    messy = messy.sample(frac=1, random_state=0).set_axis(data.index // 3)
    found, expected = route.fit(messy), clean_fit(route)
    assert_same_effects(found, expected, 1e21, share=0.02)
    assert in_summary(found, f"{found.params.iloc[0]:.3e}")
    np.testing.assert_allclose(
        found.first_stage.f_statistic, expected.first_stage.f_statistic, 0.01
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_units_order_and_weight_scale(model, seed):
    rng = np.random.default_rng(seed)
    data = draw(seed=seed + 1).assign(weight=rng.uniform(0.5, 2, 200))
    scales = {name: 10 ** rng.uniform(-9, 12) for name in ("y", "x", "z", "o", "w", "k")}
    messy = data.assign(weight=data.weight * 1000).sample(frac=1, random_state=seed)
    for name, scale in scales.items():
        messy[name] = (messy[name] + rng.normal() * 1000) * scale
    found, expected = (model.fit(each, weights="weight") for each in (messy, data))
    assert_same_effects(found, expected, scales["y"] / scales["x"], share=0.02)
    centred = [each.fittedvalues - each.fittedvalues.mean() for each in (found, expected)]
    np.testing.assert_allclose(centred[0].sort_index() / scales["y"], centred[1], atol=0.01)


def test_dtypes_dates_and_awkward_names(route, data):
    names = {"y": "wage (€)", "x": "années [x]", "z": "x_hat", "o": "C", "b": "weights"}
    messy = data.astype({"y": "Float64", "x": "float64[pyarrow]", "b": "boolean", "g": "category"})
    messy["k"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.k, "D")
    roles = {"y": names["y"], "x": [names["x"]], "z": ["x_hat"], "o": ["C", "weights", "g"]}
    found = route.fit(messy.rename(columns=names), **roles)
    assert_same_effects(found, clean_fit(route))
    assert list(found.params.index) == ["années [x]"]


@pytest.mark.parametrize("role", ["x", "z"])
def test_a_binary_column_in_any_form(model, role, data):
    ones = data[role] > data[role].quantile(0.9)
    text = ones.map({False: "no", True: "yes"})
    expected = model.fit(data.assign(**{role: ones.astype("int8")}))
    for form in ones, text, text.astype("category"):
        assert_same_effects(model.fit(data.assign(**{role: form})), expected)


def test_read_only_fortran_arrays_and_lists(model, data):
    covariates = np.asfortranarray(data[["o", "b"]].to_numpy())
    covariates.flags.writeable = False
    proxies = [data.w.to_numpy()] * model.proximal
    arrays = data.y.tolist(), data[["x"]].to_numpy(), data.z.to_numpy(), *proxies, covariates
    found = getattr(npivo, model.model)(*arrays, linear=data.k.to_numpy(np.uint8)).fit(rank=RANK)
    assert_same_effects(found, model.fit(data, o=["o", "b"]))


def test_missing_values_and_zero_weights_are_as_absent_rows(route, data):
    data = data.assign(weight=1 + data.spare**2, firm=data.index // 4)
    holes = ["y", "x", "z", "o", "b", "g", "k", "weight", "firm"]
    messy = pd.concat([draw(15, seed=1).assign(weight=1.0, firm=0), data], ignore_index=True)
    for row, name in enumerate(holes):
        messy[name] = messy[name].mask(messy.index == row)
    messy.loc[len(holes) : 14, "weight"] = 0
    messy["weight"] *= 1000
    before = messy.copy()
    found, notes = warned(lambda: route.fit(messy, "firm", weights="weight"))
    assert_same_effects(found, Route(route.model).fit(data, "firm", weights="weight"))
    assert found.nobs == 200
    assert sum(note.startswith("Dropped 9 of 209 rows") for note in notes) == 1
    assert in_summary(found, "9 dropped for missing values")
    pd.testing.assert_frame_equal(messy, before)


def test_what_adds_nothing_is_named_and_left_out(route, data):
    messy = data.assign(flat=3.0, again=2 * data.o + 1, z2=-data.z)
    roles = {"o": ["o", "flat", "b", "again", "g"], "z": ["z", "z2"]}
    found, notes = warned(lambda: route.fit(messy, **roles))
    assert_same_effects(found, clean_fit(route))
    for name in "flat", "again", "z2":
        (note,) = (note for note in notes if repr(name) in note)
        assert "left out" in note
        assert in_summary(found, note)


def test_copies_clustered_by_their_original_are_no_evidence(route, data):
    copies = pd.concat([data.assign(row=data.index)] * 10, ignore_index=True)
    found, expected = route.fit(copies, "row"), clean_fit(route)
    assert abs(found.params.iloc[0] - expected.params.iloc[0]) < 0.5 * expected.bse.iloc[0]
    assert 2 / 3 < found.bse.iloc[0] / expected.bse.iloc[0] < 1.5


def test_one_thread_and_two_give_the_same_bits(model, monkeypatch):
    data, answers = draw(2500), []
    for threads in "1", "2":
        monkeypatch.setenv("NPIVO_NUM_THREADS", threads)
        results = model.fit(data)
        answers.append([*results.params, *results.bse, *results.fittedvalues])
    assert answers[0] == answers[1]
