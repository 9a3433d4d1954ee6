import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from npivo.data.expressions import Expression
from npivo.errors import NpivoError
from npivo.models.base import IVModel

INPUTS = ("x", "o", "linear", "absorbed")
FORMULA = "y ~ scale(o) + b + g + linear(np.log(p) + C(id)) + [x ~ z]"


@pytest.mark.parametrize(
    "term",
    [
        *("scale(o)", "center(np.log(p))", "I(scale(center(o) ** 2) ** 2)", "poly(o, 3)"),
        *(
            "bs(o, df=5)",
            "cr(o, df=4)",
            "o:g",
            "poly(o, 2):g",
            "poly(o, 2):p",
            "C(k):g",
            "C(k, levels=[5, 4, 3, 2, 1, 0])",
        ),
    ],
)
def test_any_subset_is_encoded_as_it_was_fitted(term, frame, dataset_of, assert_same_rows):
    dataset = dataset_of(f"y ~ {term} + [x ~ z]", frame)
    for rows in [17], [5, 300, 2]:
        new = dataset.detach().encoder.encode(frame.iloc[rows].drop(columns=["y", "z"]))
        assert_same_rows(new.block, dataset.rows().block.take(rows), INPUTS, atol=1e-14)


def test_scale_gives_the_units_of_r(frame, dataset_of):
    treatment = dataset_of("y ~ [scale(x) ~ z]", frame).schema.x[0]
    assert (treatment.center, treatment.scale) == pytest.approx((0, np.sqrt(399 / 400)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f[f.columns[::-1]].assign(extra=1),
        lambda f: f.assign(g=pd.Categorical(f.g, ["west", "moon", "north", "east"])),
        lambda f: f.assign(b=f.b.astype(bool), id=f.id.astype(float)),
        lambda f: f.to_dict("list"),
        pl.from_pandas,
    ],
)
def test_columns_match_by_name_and_levels_by_label(convert, frame, dataset_of, assert_same_rows):
    dataset = dataset_of(FORMULA, frame)
    new = dataset.encoder.encode(convert(frame[:6]))
    assert_same_rows(new.block, dataset.rows().block.take(slice(6)), INPUTS, atol=0)


def test_one_row_as_a_series_or_a_dict(frame, dataset_of, assert_same_rows):
    dataset = dataset_of(FORMULA, frame)
    for row in frame.iloc[4], frame.iloc[4].to_dict():
        assert_same_rows(dataset.encoder.encode(row).block, dataset.rows().block.take([4]), INPUTS)


def test_missing_values_mask_their_rows(frame, dataset_of):
    encoder = dataset_of(FORMULA, frame).encoder
    new = frame[:4].set_axis(list("abca"))
    new.iloc[0, 3] = new.iloc[2, 7] = None
    encoded = encoder.encode(new)
    assert (encoded.complete.tolist(), len(encoded.block)) == ([False, True, False, True], 2)
    assert encoded.index.equals(new.index)
    assert not encoder.encode(new.assign(g=None, o=None)).complete.any()
    assert len(encoder.encode(new[:0]).block) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(g="south"), "'g' has the level 'south'"),
        (lambda f: f.assign(b=2), "'b' has the level 2"),
        (lambda f: f.assign(id=99), "'id' has the level 99"),
        (lambda f: f.assign(x="high"), "'x' held numbers"),
        (lambda f: f.assign(x=np.inf), "'x' has infinite"),
        (lambda f: f.rename(columns={"x": "X"}), "no column 'x' in the new data.*'X'"),
        (lambda f: f.to_numpy(), "must be a frame"),
    ],
)
def test_bad_new_data(change, message, frame, dataset_of):
    with pytest.raises(NpivoError, match=message):
        dataset_of(FORMULA, frame).encoder.encode(change(frame))


def test_an_array_model_takes_names_or_positions(frame, assert_same_rows):
    x, o, p = frame.x.to_numpy(), frame[["o", "b"]].assign(one=1).to_numpy(), frame.p.to_numpy()
    dataset = IVModel(frame.y, x, frame.z, o, linear=p).dataset
    named = {"x1": x, "o1": o[:, 0], "o2": o[:, 1], "linear1": p}
    for new in (x, o, p), np.column_stack([x, o, p]), named:
        assert_same_rows(dataset.encoder.encode(new).block, dataset, INPUTS, atol=0)
    with pytest.raises(NpivoError, match=r"takes \(treatment, covariates, linear\)"):
        dataset.encoder.encode((x, o))
    with pytest.raises(NpivoError, match="covariates must have a column for each of 'o1'"):
        dataset.encoder.encode((x, o[:, :2], p))


def test_values_survive_encoding_and_decoding(frame, dataset_of):
    frame["day"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(frame.id, "D")
    encoder = dataset_of("y ~ b + g + k + day + [x ~ z]", frame).encoder
    for variable in encoder.schema.o:
        encoded = encoder.encode_values(variable, frame[variable.name])
        np.testing.assert_array_equal(
            encoder.decode_values(variable, encoded), frame[variable.name]
        )


def test_the_callers_names_work_and_its_functions_need_consent(frame, assert_same_rows):
    def cube(values):
        return values**3

    cutoff, extra = 0.25, frame.p * 2  # noqa: F841
    model = IVModel.from_formula("y ~ cube(o) + I(k > cutoff) + extra + [x ~ z]", frame)
    dataset, new = model.dataset, frame.assign(extra=extra)
    assert_same_rows(dataset.encoder.encode(new).block, dataset, INPUTS)
    saved = dataset.detach()
    with pytest.raises(NpivoError, match=r"'cube\(o\)' runs code"):
        saved.encoder.encode(new)
    assert_same_rows(saved.trusted().encoder.encode(new).block, dataset, INPUTS)
    supplied = new.assign(**{"cube(o)": cube(frame.o)})
    assert_same_rows(saved.encoder.encode(supplied).block, dataset, INPUTS)


@pytest.mark.parametrize("scope", [None, {}, True])
@pytest.mark.parametrize("code", ["_0.to_csv({!r})", "np.save({!r}, _0)", "I(np).save({!r}, _0)"])
def test_a_term_off_the_allow_list_does_not_run(code, scope, frame, tmp_path):
    encoder = IVModel(frame.y, frame.x, frame.z).dataset.detach().encoder
    outcome, treatment, instrument = encoder.design.terms
    expression = Expression("x", ("p",), code.format(str(tmp_path / "written")))
    terms = outcome, replace(treatment, expression=expression), instrument
    forged = replace(encoder, design=replace(encoder.design, terms=terms), scope=scope)
    with pytest.raises(NpivoError, match="runs code"):
        forged.encode(frame[["p"]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("term", ["I(o - o.mean())", "o.rank()", "pd.qcut(o, 4)", "o.shift()"])
def test_a_term_that_looks_across_rows_fits_but_refuses_new_rows(term, frame):
    model = IVModel.from_formula(f"y ~ {term} + [x ~ z]", frame)
    encoder = pickle.loads(pickle.dumps(model)).dataset.encoder
    with pytest.raises(NpivoError, match="depends on the other rows"):
        encoder.encode(frame[:50])
