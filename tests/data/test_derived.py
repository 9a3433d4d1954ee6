"""Columns that are functions of others are refused, and those that only come close are not."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.errors import NpivoError
from npivo.models.base import IVModel


def draw(instrument, n=1500, seed=0):
    """The treatment's effect is 1."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=["a", "o", "u", "e", "noise"])
    data["s"] = rng.uniform(-1, 1, n)
    data["size"] = np.ceil(rng.gamma(4, 20, n))
    data["age"], data["few"] = rng.integers(55, 75, n), rng.integers(-3, 3, n)
    data["b"], data["post"] = rng.integers(0, 2, (2, n))
    data["g"] = rng.integers(0, 4, n)
    data["z"] = instrument(data) * 1.0
    data["x"] = 2 * data.z / data.z.std() + data.u
    return data.assign(y=data.x + data.u + data.e)


def class_size(enrolment):
    return enrolment / ((enrolment - 1) // 40 + 1)


RULES = {
    "step": (lambda d: d.s > 0, "s"),
    "rare step": (lambda d: d.s > 0.97, "s"),
    "band": (lambda d: d.s.between(-0.2, 0.3), "s"),
    "several cutoffs": (lambda d: np.floor(3 * d.s) % 2, "s"),
    "kink": (lambda d: d.s.clip(0), "s"),
    "rounded kink": (lambda d: d.s.clip(0).round(2), "s"),
    "single precision": (lambda d: class_size(100 + 99 * d.s).astype("float32"), "s"),
    "sawtooth": (lambda d: class_size(d["size"]), "size"),
    "rounded sawtooth": (lambda d: class_size(d["size"]).round(), "size"),
    "whole years": (lambda d: d.age >= 65, "age"),
    "six values": (lambda d: d.few >= 0, "few"),
    "both cutoffs": (lambda d: (d.s > 0) & (d.a > -0.5), "s + a"),
    "either cutoff": (lambda d: (d.s > 0.5) | (d.age >= 70), "s + age"),
    "a sum's cutoff": (lambda d: d.s + 0.5 * d.a > 0.2, "s + a"),
    "cutoff by group": (lambda d: d.s > 0.2 * d.g - 0.3, "s + C(g)"),
    "age by group": (lambda d: d.age >= 60 + 5 * d.b, "age + b"),
    "two by two": (lambda d: d.b * d.post, "b + post"),
    "product": (lambda d: d.s * d.a, "s + a"),
}
COVARIATES = ["o", "s", "a", "size", "age", "few", "b", "post", "C(g)"]
FORMULA = f"y ~ {' + '.join(COVARIATES)} + [x ~ z]"


def advice(formula, data):
    with pytest.raises(NpivoError, match="identifies nothing") as caught:
        IVModel.from_formula(formula, data)
    return str(caught.value).partition("Write: ")[2]


@pytest.mark.parametrize("name", RULES)
def test_a_rule_in_the_covariates_gets_the_formula_that_identifies_it(name):
    instrument, moved = RULES[name]
    data = draw(instrument)
    kept = [each for each in COVARIATES if each not in moved.split(" + ")]
    advised = advice(FORMULA, data)
    assert advised == f"y ~ {' + '.join(kept)} + linear({moved}) + [x ~ z]"
    assert IVModel.from_formula(advised, data).dataset.notes == ()


@pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("step", "y ~ s + [x ~ z]"),
        ("step", "y ~ s + slope + linear(o) + [x ~ z]"),
        ("step", "y ~ s + [x ~ z + slope]"),
        ("step", "y ~ s + [x ~ z + z:s]"),
        ("kink", "y ~ o + s + [x ~ z]"),
        ("sawtooth", "y ~ np.log(size) + [x ~ z]"),
        ("six values", "y ~ few + [x ~ z]"),
    ],
)
def test_the_advised_formula_finds_the_effect(name, formula):
    data = draw(RULES[name][0]).assign(slope=lambda d: d.s.clip(0))
    results = npivo.KernelIV.from_formula(advice(formula, data), data).fit(estimand="weighted")
    low, high = results.conf_int(0.01).iloc[0]
    assert 0.5 < low < 1 < high < 1.5


def test_the_advice_is_in_the_users_own_terms():
    data = draw(RULES["step"][0]).rename(columns={"s": "test score"})
    formula = "I(2 * y) ~ `test score` + linear(C(g) + a:o) + b + [x ~ z]"
    expected = "I(2 * y) ~ b + linear(`test score` + C(g) + a:o) + [x ~ z]"
    assert advice(formula, data) == advice(formula, dd.from_pandas(data, 3)) == expected
    with pytest.raises(NpivoError, match="Pass 'test score' in linear="):
        IVModel(data.y, data.x, data.z, data[["o", "test score"]])


@pytest.mark.parametrize("n", [300, 3000])
@pytest.mark.parametrize(
    "instrument",
    [
        lambda d: d.s + 0.1 * d.noise > 0,
        lambda d: d.s + 0.02 * d.noise,
        lambda d: (d.s > 0) ^ (d.noise > 1.9),
        lambda d: (d.s > 0) & (d.noise > -1.5),
        lambda d: d.s.clip(0) * (d.noise > -1.5),
        lambda d: d.s + 0.5 * d.a + 0.2 * d.noise > 0,
        lambda d: d.age + d.noise > 65,
        lambda d: d.s + 0.15 * d.noise > 0.2 * d.g - 0.3,
        lambda d: class_size(d["size"]) + 0.3 * d.noise,
        lambda d: d.noise > 2.3,
    ],
)
def test_a_strong_dependence_with_overlap_passes(instrument, n):
    for seed in range(3):
        assert IVModel.from_formula(FORMULA, draw(instrument, n, seed)).dataset.notes == ()


def test_traits_of_clusters_are_not_rules():
    for seed in range(10):
        states = draw(lambda d: d.noise > 0, 40, seed)
        data = states.loc[states.index.repeat(30)].reset_index(drop=True)
        data["x"] += np.random.default_rng(seed).normal(size=len(data))
        assert IVModel.from_formula("y ~ o + s + a + b + [x ~ z]", data).dataset.notes == ()


def test_the_probe_sees_every_period_of_a_panel():
    data = draw(lambda d: (d.s > 0) & (d.index % 2 == 0), 20_000)
    assert IVModel.from_formula("y ~ s + [x ~ z]", data).dataset.notes == ()


@pytest.mark.parametrize(
    ("formula", "made"),
    [
        ("y ~ b + made + [x ~ z]", lambda d: d.x * d.b),
        ("y ~ made + [x ~ z]", lambda d: d.x * d.b),
        ("y ~ o + linear(made) + [x ~ z]", lambda d: (d.x - 1) * (d.o + 3)),
        ("y ~ C(g) + made + [x ~ z]", lambda d: d.x * (d.g == 2)),
        ("y ~ age + made + [x ~ z]", lambda d: d.x / d.age),
        ("y ~ b + made + [x ~ z]", lambda d: d.x**2 * d.b),
        ("y ~ b + [x + made ~ z + a]", lambda d: d.x * d.b),
        ("y ~ o + [x ~ z + made]", lambda d: d.x * d.o),
        ("y ~ made + [x ~ z]", lambda d: d.x > 1),
        ("y ~ made + [x ~ z]", lambda d: pd.qcut(d.x, 4)),
        ("y ~ o + made + [b ~ z]", lambda d: d.b * d.o),
        ("y ~ post + made + [b ~ z]", lambda d: d.b * d.post),
        ("y ~ made + [few ~ z]", lambda d: (d.few + 4) ** 2),
    ],
)
def test_a_column_made_from_the_treatment_is_refused(formula, made):
    with pytest.raises(NpivoError, match="'made' is built from the treatment"):
        IVModel.from_formula(formula, draw(lambda d: d.noise).assign(made=made))


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ b + [x ~ z]", lambda d: {"x": d.x + 40 * d.b}),
        ("y ~ post + [x ~ z]", lambda d: {"x": np.exp(d.x / 4) * d.post}),
        ("y ~ post + [x ~ b]", lambda d: {"x": d.b * (d.u > 0)}),
        ("y ~ b + bo + o + [x ~ z + z:b]", lambda d: {"bo": d.b * d.o}),
        ("y ~ [x ~ z]", lambda d: {"z": d["size"] * d.b, "x": d["size"]}),
    ],
)
def test_a_cause_of_the_treatment_passes(formula, change):
    data = draw(lambda d: d.noise)
    assert IVModel.from_formula(formula, data.assign(**change(data))).dataset.notes == ()
