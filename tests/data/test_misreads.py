"""Columns mean what the user meant, or the user is told."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formulaic import model_matrix

import npivo
from npivo.data.columns import as_column
from npivo.data.table import as_table
from npivo.data.transforms import STATEFUL
from npivo.errors import NpivoError


@pytest.mark.parametrize(
    "noise",
    [
        lambda x: (7 * x + 0.3) - 7 * x,
        lambda x: (1e5 * x + 0.3) - 1e5 * x,
        lambda x: (x + 0.3) - 0.3 - x,
        lambda x: (7 * x.astype("f4") + np.float32(0.3)) - 7 * x.astype("f4"),
    ],
)
@pytest.mark.parametrize("term", ["level", "scale(level)"])
def test_rounding_error_is_constant(noise, term, frame, dataset_of):
    dataset = dataset_of(f"y ~ {term} + [x ~ z]", frame.assign(level=noise(frame.x)))
    assert dataset.notes == (f"The covariate {term!r} is constant, and was left out.",)


@pytest.mark.parametrize(
    "small", [lambda f: f.o * 1e-16, lambda f: 1e12 + f.o, lambda f: 1 + f.k * 1e-7]
)
def test_small_variation_is_kept(small, frame, dataset_of):
    assert dataset_of("y ~ small + [x ~ z]", frame.assign(small=small)).notes == ()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (lambda f: f.k, [9999]),
        (lambda f: f.k.clip(1), [9]),
        (lambda f: f.k.clip(1), [-1]),
        (lambda f: f.b, [9]),
        (lambda f: f.id // 3, [99]),
        (lambda f: f.id // 3, [98, 99]),
        (lambda f: f.id, [-9, 999]),
        (lambda f: f.o + 20, [99.9]),
        (lambda f: f.o, [-99]),
        (lambda f: 1000 * f.p, [-9]),
    ],
)
@pytest.mark.parametrize("formula", ["coded ~ [x ~ z]", "y ~ [coded ~ z]", "y ~ coded + [x ~ z]"])
def test_codes_for_missing_values_are_named(values, codes, formula, frame, dataset_of):
    coded = values(frame).mask(frame.index < 10, np.resize(codes, len(frame)))
    (note,) = dataset_of(formula, frame.assign(coded=coded)).notes
    assert all(word in note for word in ("'coded'", "missing value", *map(str, codes)))


@pytest.mark.parametrize(
    "values", [range(100), range(-1, 30), range(1, 10), [-1, 0, 1], [-1, 1, 3], [9, 29, 99]]
)
def test_ordinary_values_are_not_codes(values, frame, dataset_of):
    assert dataset_of("y ~ v + [x ~ z]", frame.assign(v=np.resize(values, 400))).notes == ()


def ordered_dictionary(codes):
    return pa.DictionaryArray.from_arrays(pa.array(1 - codes), ["1", "0"], ordered=True)


@pytest.mark.parametrize(
    "coding",
    [
        lambda b: pd.Categorical(b, [1, 0]),
        lambda b: pd.Categorical(b.astype(str), ["1", "0"], ordered=True),
        lambda b: pd.arrays.ArrowExtensionArray(ordered_dictionary(b)),
        ordered_dictionary,
    ],
)
@pytest.mark.parametrize("term", ["d", "C(d)"])
def test_the_first_category_is_the_baseline(coding, term, frame, dataset_of):
    data = {"y": frame.y, "z": frame.z, "d": coding(frame.b.to_numpy())}
    assert list(map(int, dataset_of(f"y ~ [{term} ~ z]", data).schema.x[0].levels)) == [1, 0]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_blank_text_is_missing(dtype, frame, dataset_of):
    frame.loc[:4, "g"] = ["", " ", "", "\t", ""]
    dataset = dataset_of("y ~ [g ~ z + o]", frame.astype({"g": dtype}))
    assert (dataset.schema.x[0].levels, dataset.dropped) == (("east", "north", "west"), 5)


def test_long_identifiers_stay_apart(frame, dataset_of):
    ids = [None, *(2**62 + frame.id[1:]).tolist()]
    data = pl.from_pandas(frame).with_columns(id=pl.Series(ids))
    dataset = dataset_of("y ~ linear(C(id)) + [x ~ z]", data)
    assert dataset.schema.absorbed[0].distinct == 60
    for groups in "id", np.array(ids[1:]):
        assert dataset.for_covariance("cluster", {"groups": groups}).dependence.clusters == 60


def test_a_polars_time_keeps_its_zone():
    times = pl.Series([datetime.datetime(2020, 1, 1, 23)]).dt.replace_time_zone("Asia/Tokyo")
    found = as_table(pl.DataFrame({"t": times})).column("t")
    assert (found[0], found[0].hour) == (pd.Timestamp("2020-01-01 14:00Z"), 23)


LAST = [datetime.date(9999, 12, 31), None]


@pytest.mark.parametrize(
    "dates",
    [
        LAST,
        np.array(LAST, "M8[s]"),
        pl.Series(LAST),
        pl.Series(LAST).cast(pl.Datetime("ms", "UTC")),
        pd.Series(LAST, dtype="date32[pyarrow]"),
        pd.Series(LAST, dtype="date32[pyarrow]").astype("timestamp[us][pyarrow]"),
        pd.PeriodIndex(["9999-12-31", None], freq="D"),
    ],
)
def test_the_year_9999(dates):
    days = as_column(as_table({"t": dates}).column("t"), "t").values
    np.testing.assert_array_equal(days, [2_932_896, np.nan])


@pytest.mark.parametrize("options", ["", ", rescale=False", ", ddof=1", ", False, True"])
def test_standardize_is_formulaics(options, frame, dataset_of):
    term = f"standardize(p{options})"
    (variable,) = dataset_of(f"y ~ {term} + [x ~ z]", frame).schema.o
    expected = model_matrix(f"0 + {term}", frame).to_numpy()
    assert (variable.center, variable.scale) == pytest.approx((expected.mean(), expected.std()))


def test_standardize_keeps_its_meaning_in_a_fit_of_the_first_release():
    state = {"mean": 0.0, "squares": 8.0, "count": 3}
    assert STATEFUL["standardize"].apply(state, [2.0]) == [1.0]


def test_advice_on_a_lag_and_on_a_level_of_the_index(frame, dataset_of):
    with pytest.raises(NpivoError, match=r"other rows.*groupby\(unit\)\['x'\].shift"):
        dataset_of("y ~ [x ~ x.shift(1)]", frame)
    panel = frame.set_index(["id", "k"])
    for formula in "y ~ linear(C(id)) + [x ~ z]", "y ~ k + [x ~ z]":
        with pytest.raises(NpivoError, match=r"is in the index.*reset_index"):
            dataset_of(formula, panel)
    with pytest.raises(NpivoError, match="'id' is in the index"):
        dataset_of("y ~ [x ~ z]", panel).for_covariance("cluster", {"groups": "id"})


@pytest.mark.parametrize("series", [lambda f: f["w"], lambda f: f["w"] + 0 * f["k"]])
@pytest.mark.parametrize(
    "shuffled",
    [
        lambda f: dd.from_pandas(f.drop(columns="z"), 6).merge(
            dd.from_pandas(f[["row", "z"]], 4), on="row"
        ),
        lambda f: dd.from_pandas(f, 6).shuffle("id"),
    ],
)
def test_series_of_a_shuffled_dask_frame_keep_their_rows(series, shuffled, frame, dataset_of):
    lazy = shuffled(frame.assign(row=frame.index, w=1.0 + frame.k))
    dataset = dataset_of("y ~ k + [x ~ z]", lazy, weights=series(lazy))
    _, rows = dataset.for_covariance("cluster", {"groups": series(lazy)}).groups(series(lazy))
    (k,) = dataset.schema.o
    for block in rows.filled.gather(lambda block: block):
        own = block.o[:, 0] * k.scale + k.center
        for found in block.weights * (1 + frame.k.mean()) - 1, block.cluster, block.group:
            np.testing.assert_allclose(found, own, atol=1e-9)


@pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")
def test_a_comparison_may_start_from_the_observed_values(frame):
    frame = frame.assign(x=frame.x + 2, y=frame.y.mask(frame.index == 3))
    results = npivo.KernelIV.from_formula("y ~ o + [x ~ z]", frame).fit()
    for each in results, npivo.Results.from_bytes(results.to_bytes()):
        row = each.avg_comparisons({"x": (frame.x.drop(3), 0)}).iloc[0]
        assert row.contrast == "0 - observed"
        assert abs(row.estimate + frame.x.mean()) < 3 * row.std_error < 1
    step = results.avg_comparisons({"x": (frame.x, frame.x + 1)}).estimate[0]
    assert step == pytest.approx(results.avg_comparisons({"x": 1}).estimate[0])


def test_categories_of_booleans_keep_their_order_in_a_term(frame, dataset_of):
    data = frame.assign(d=pd.Categorical(frame.o > frame.p, [True, False]))
    assert dataset_of("y ~ [C(d) ~ z]", data).schema.x[0].levels == (True, False)
