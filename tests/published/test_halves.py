"""The split of Kernel2SLS, and its fits on Dask frames."""

import pickle
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from npivo import Kernel2SLS, NpivoError, Results

FORMULA = "y ~ o + b + [x ~ z]"
ROWS = 5000  # more than are used for tuning
DEPENDENCE = {
    "HC1": {},
    "cluster": {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}},
    "HAC": {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}},
}

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


def draw(kind, n=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    z, o, b, u, e = rng.normal(size=(5, n))
    x = z + 0.3 * o + u
    data = pd.DataFrame({"y": np.sin(x) + o + u + e, "x": x, "z": z, "o": o, "b": 1.0 * (b > 0)})
    coarse = {"continuous": [], "one continuous": ["x", "z", "o"], "binary": list(data)}[kind]
    data[coarse] = 1.0 * (data[coarse] > 0)
    return data.assign(firm=rng.integers(60, size=n))


def lazy(data):
    """Uneven partitions, one of them empty."""
    edges = [0, 3, 3, len(data) // 3, len(data)]
    parts = [dask.delayed(data.iloc[start:stop]) for start, stop in pairwise(edges)]
    return dd.from_delayed(parts, meta=data.iloc[:0])


def split(data, formula=FORMULA, **settings):
    return Kernel2SLS.from_formula(formula, data).split(**settings)


def assert_same_fit(found, expected, new):
    for figures in (
        lambda results: np.r_[results.params, results.bse],
        lambda results: results.get_prediction(new).summary_frame(),
    ):
        np.testing.assert_allclose(figures(found), figures(expected), rtol=0, atol=1e-6)


@pytest.mark.parametrize("dependence", DEPENDENCE)
@pytest.mark.parametrize("kind", ["continuous", "one continuous", "binary"])
def test_dask_splits_the_rows_as_memory_does(kind, dependence):
    data = draw(kind)
    found, expected = (split(each, **DEPENDENCE[dependence]) for each in (lazy(data), data))
    pd.testing.assert_series_equal(found.compute(), expected, check_index_type=False)


@pytest.mark.parametrize("kind", ["continuous", "one continuous", "binary"])
def test_the_halves_ignore_units_and_the_order_of_rows_and_columns(kind):
    data = draw(kind).drop(columns="firm")
    moved = data.assign(y=1e6 * data["y"] + 3, z=-data["z"], b=1 - data["b"])
    moved = moved.sample(frac=1, random_state=0)
    stages = split(data), split(moved, "y ~ b + o + [x ~ z]")
    found, expected = (data.assign(stage=each).value_counts().sort_index() for each in stages)
    assert found.equals(expected)
    assert (stages[0] == 1).sum() == ROWS // 2


def test_identical_rows_are_split_as_by_fair_coins():
    """Copies kept together would give a variance of 150, and copies dealt out in turn one of 0."""
    data = draw("binary").drop(columns="firm")
    model, scores = Kernel2SLS.from_formula(FORMULA, data), []
    for seed in range(30):
        cells = (model.split(seed=seed) == 1).groupby([data[name] for name in data])
        scores += list((cells.sum() - cells.size() / 2) / np.sqrt(cells.size() / 4))
    assert np.mean(np.square(scores)) == pytest.approx(1, abs=0.15)  # 960 scores; 3 errors


def test_the_labels_of_clusters_do_not_move_them():
    data = draw("continuous")
    renamed = data.assign(firm=data["firm"].astype(str))
    assert split(data, **DEPENDENCE["cluster"]).equals(split(renamed, **DEPENDENCE["cluster"]))


@pytest.mark.parametrize(
    ("kind", "dependence"), [("continuous", "cluster"), ("binary", "HC1"), ("binary", "HAC")]
)
def test_a_fit_on_dask_is_the_fit_in_memory(kind, dependence):
    data = draw(kind)
    found, expected = (
        Kernel2SLS.from_formula(FORMULA, each).fit(rank=12, **DEPENDENCE[dependence])
        for each in (lazy(data), data)
    )
    assert_same_fit(found, expected, data[:20])


@pytest.mark.parametrize("held", [(lazy, lazy), (pd.DataFrame, lazy)], ids=["both", "second"])
def test_two_samples_on_dask_give_the_fit_in_memory(held):
    first = draw("continuous").drop(columns="y")
    second = draw("continuous", 700, seed=1).drop(columns="x")
    found, expected = (
        Kernel2SLS.from_formula(FORMULA, other, stage1_data=one).fit(rank=12)
        for one, other in ((held[0](first), held[1](second)), (first, second))
    )
    assert_same_fit(pickle.loads(pickle.dumps(found)), expected, first[:20])


@pytest.mark.parametrize("samples", [1, 2])
def test_a_dask_fit_with_absorbed_levels_is_the_fit_in_memory_and_can_be_saved(samples):
    data, other = (draw("continuous", 900, seed).eval("unit = index // 6") for seed in (0, 1))

    def fit(held):
        frames = {"data": held(data)}
        if samples == 2:
            frames = {"data": held(other.drop(columns="x")), "stage1_data": held(data)}
        model = Kernel2SLS.from_formula("y ~ o + linear(C(unit)) + [x ~ z]", **frames)
        return model.fit(rank=12, cov_type="cluster", cov_kwds={"groups": "unit"})

    assert_same_fit(Results.from_bytes(fit(lazy).to_bytes()), fit(pd.DataFrame), data[:20])


def test_the_exact_fit_refuses_dask_with_the_way_out():
    data = draw("continuous", 100)
    for frames in {"data": lazy(data)}, {"data": lazy(data), "stage1_data": data}:
        with pytest.raises(NpivoError, match=r'rank="exact" needs .* \.compute\(\)'):
            Kernel2SLS.from_formula(FORMULA, **frames).fit(rank="exact")
