"""Data that differ only in form give the same encoded rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from npivo.datasets import load
from npivo.models.base import IVModel

FORMULA = "y ~ o + b + g + linear(p + C(id)) + [x ~ z]"


def test_the_encoding_is_the_documented_one(frame, dataset_of):
    dataset = dataset_of(FORMULA, frame, weights="w")
    block, weights = dataset.rows().block, frame.w / frame.w.mean()

    def standard(values):
        centred = values - np.average(values, weights=weights)
        return centred / np.sqrt(np.average(centred**2, weights=weights))

    np.testing.assert_allclose(block.y, standard(frame.y))
    dummies = pd.get_dummies(frame.g, dtype=float)
    np.testing.assert_allclose(block.o, np.column_stack([standard(frame.o), frame.b, dummies]))
    np.testing.assert_allclose(block.linear[:, 0], standard(frame.p))
    np.testing.assert_allclose(block.weights, weights)
    np.testing.assert_array_equal(block.absorbed[:, 0], pd.factorize(frame.id, sort=True)[0])
    assert [each.kind for each in dataset.schema.o] == ["continuous", "binary", "categorical"]
    assert dataset.notes == ()


@pytest.mark.parametrize("seed", range(15))
def test_units_row_order_and_labels_do_not_matter(seed, frame, dataset_of, assert_same_rows):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(frame))
    changed = frame.iloc[order].set_axis(rng.integers(5, size=len(frame)))
    for name in ["y", "x", "z", "o", "p", "b"]:
        factor, shift = [(1e-9, 0), (1e12, 0), (1, 1e9)][rng.integers(3)]
        changed[name] = changed[name] * factor + shift
    changed["w"] *= 1000
    clean, messy = (dataset_of(FORMULA, each, weights="w") for each in (frame, changed))
    assert_same_rows(clean.rows().block.take(order), messy, atol=1e-6)
    assert messy.index.equals(changed.index)


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.assign(b=f.b.astype(bool)),
        lambda f: f.assign(b=f.b.astype("boolean")),
        lambda f: f.assign(b=f.b.map({0: "no", 1: "yes"})),
        lambda f: f.assign(b=f.b.astype(str)),
        lambda f: f.assign(b=pd.Categorical(f.b, [2, 0, 1]), g=f.g.astype("category")),
        lambda f: f.assign(id=f.id.astype(np.uint8), b=f.b.astype(np.float32)),
        lambda f: f.assign(id=f.id + 2**60),
        lambda f: f.assign(o=pd.to_datetime(f.o * 1e6, unit="s").astype("timestamp[ns][pyarrow]")),
        lambda f: f.astype(object),
        lambda f: f.convert_dtypes(),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.assign(o=pd.Timestamp("2020-01-01", tz="CET") + pd.to_timedelta(f.o, "D")),
        lambda f: {name: list(values) for name, values in f.items()},
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda f: pl.from_pandas(f).lazy().with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
def test_dtypes_do_not_matter(convert, frame, dataset_of, assert_same_rows):
    frame.loc[3, "o"] = frame.loc[5, "g"] = None
    clean, converted = dataset_of(FORMULA, frame), dataset_of(FORMULA, convert(frame))
    assert_same_rows(clean, converted, atol=1e-9)
    assert converted.dropped == 2


def test_the_labels_of_levels_do_not_change_the_sample(frame, dataset_of):
    relabelled = frame.assign(b=1 - frame.b, g=frame.g.replace("east", "zulu"))
    first, second = (
        dataset_of("y ~ g + linear(b) + [x ~ z]", each).rows().sample(100, 0)
        for each in (frame, relabelled)
    )
    np.testing.assert_array_equal(first.y, second.y)


def test_awkward_names(frame, dataset_of, assert_same_rows):
    names = {"y": "wage [€]", "o": "C", "b": "x_hat", "g": "région", "p": "weights", "z": "np"}
    formula = "`wage [€]` ~ C + x_hat + C(région) + linear(weights + C(Q('id'))) + [x ~ np]"
    dataset = dataset_of(formula, frame.rename(columns=names))
    assert_same_rows(dataset, dataset_of(FORMULA, frame))
    assert [each.name for each in dataset.schema.o] == ["C", "x_hat", "région"]


def test_arrays_equal_the_formula_and_are_left_unchanged(frame, dataset_of, assert_same_rows):
    covariates = np.asfortranarray(frame[["o", "b"]], float)
    covariates.flags.writeable = False
    y = np.ma.masked_array(frame.y.to_numpy(), np.arange(len(frame)) == 7)
    before = frame.copy()
    model = IVModel(y, frame.x.tolist(), frame[["z"]], covariates, linear=frame.g, weights=frame.w)
    expected = dataset_of("y ~ o + b + linear(g) + [x ~ z]", frame.drop(7), weights="w")
    assert_same_rows(model.dataset, expected)
    assert [each.name for each in model.dataset.schema.variables] == [
        "y",
        "x1",
        "z",
        "o1",
        "o2",
        "g",
    ]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("column", ["y", "x", "z", "o", "g", "p", "k", "w", "id"])
def test_a_missing_value_drops_its_row_everywhere(column, frame, dataset_of, assert_same_rows):
    formula = "y ~ I(o > 0) + g + linear(I(scale(p) ** 2) + C(k)) + [x ~ z]"
    holed = frame.assign(**{column: frame[column].mask(frame.index < 9)})
    dataset, expected = (
        dataset_of(formula, each, weights="w").for_covariance("cluster", {"groups": each.id})
        for each in (holed, frame[9:])
    )
    assert_same_rows(dataset, expected)
    np.testing.assert_array_equal(dataset.rows().block.cluster, expected.rows().block.cluster)
    assert dataset.dropped == 9
    assert dataset.index.equals(frame.index[9:])
    assert dataset.notes[0].startswith("Dropped 9 of 400 rows")


def test_a_term_may_fill_in_missing_values(frame, dataset_of):
    frame.loc[:30, "o"] = np.nan
    assert dataset_of("y ~ o.fillna(0) + o.isna() + [x ~ z]", frame).dropped == 0


def test_zero_weights_are_as_absent_rows(frame, dataset_of, assert_same_rows):
    frame.loc[:19, ["w", "o", "g"]] = 0, np.inf, "south"
    dataset = dataset_of(FORMULA, frame, weights="w")
    assert_same_rows(dataset, dataset_of(FORMULA, frame[20:], weights="w"))
    assert (dataset.count, dataset.dropped, dataset.notes) == (380, 0, ())


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("y ~ o + one + [x ~ z]", "covariate 'one' is constant"),
        ("y ~ o + twin + [x ~ z]", "covariate 'twin' is a copy of the covariate 'o'"),
        ("y ~ o + linear(twin) + [x ~ z]", "linear control 'twin' is a copy"),
        ("y ~ o + linear(o) + [x ~ z]", "linear control 'o' is also a covariate"),
        ("y ~ o + [x ~ z + I(2 * z)]", "instrument 'I(2 * z)' is a copy of the instrument 'z'"),
        ("y ~ o + [x ~ z + I(z - o)]", "instrument 'I(z - o)' is determined by 'o', 'z'"),
    ],
)
def test_what_adds_nothing_is_left_out(formula, note, frame, dataset_of, assert_same_rows):
    dataset = dataset_of(formula, frame.assign(one=0.3, twin=1e9 - 3 * frame.o))
    assert_same_rows(dataset, dataset_of("y ~ o + [x ~ z]", frame))
    assert len(dataset.notes) == 1
    assert note in dataset.notes[0]


def test_fewer_instruments_than_treatments(frame, dataset_of):
    (note,) = dataset_of("y ~ [x + p ~ z]", frame).notes
    assert "fewer instruments (1) than treatments (2)" in note


def test_large_factors_are_absorbed(dataset_of):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30_000, 3)), columns=list("yxz"))
    data = data.assign(firm=np.arange(30_000) % 5000, size=lambda each: each.firm % 7)
    dataset = dataset_of("y ~ linear(C(firm) + size) + [x ~ z]", data)
    assert (dataset.rows().block.linear.shape[1], dataset.schema.absorbed[0].distinct) == (0, 5000)
    assert "'size' is constant within each level" in dataset.notes[0]
    assert "enters additively" in dataset_of("y ~ C(firm) + [x ~ z]", data).notes[0]


def test_a_reference_level_and_a_text_outcome(frame, dataset_of):
    frame["won"] = np.where(frame.y > 1, "yes", "no")
    dataset = dataset_of("won ~ [C(g, Treatment('west')) ~ z + o]", frame)
    assert dataset.schema.x[0].levels == ("west", "east", "north")
    y = dataset.schema.y
    np.testing.assert_allclose(dataset.rows().block.y * y.scale + y.center, frame.y > 1, atol=1e-12)


def test_interactions_are_products_and_crossings(frame, dataset_of, assert_same_rows):
    frame = frame.assign(op=frame.o * frame.p, gb=frame.g + frame.b.astype(str))
    slopes = {level: frame.z * (frame.g == level) for level in ("east", "north", "west")}
    expected = dataset_of("y ~ linear(op + gb) + [x ~ east + north + west]", frame.assign(**slopes))
    assert_same_rows(dataset_of("y ~ linear(o:p + g:C(b)) + [x ~ z:g]", frame), expected)


def test_cards_usual_controls_pass_without_a_note(dataset_of):
    regions = " + ".join(f"reg66{number}" for number in range(2, 10))
    formula = f"lwage ~ exper + expersq + black + smsa + south + {regions} + [educ ~ nearc4]"
    dataset = dataset_of(formula, load("card"))
    assert (len(dataset.schema.o), dataset.notes) == (13, ())
