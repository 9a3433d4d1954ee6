import dataclasses
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from npivo.errors import NpivoError
from npivo.rows.dependence import Dependence
from npivo.rows.fold import Rows

FORMULA = "y ~ o + k + g + [x ~ z]"


def assert_plain(value):
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    if isinstance(value, dict):
        assert all(isinstance(key, str) for key in value)
        value = tuple(value.values())
    if isinstance(value, tuple):
        for item in value:
            assert_plain(item)
    elif isinstance(value, np.ndarray):
        assert value.dtype.kind in "biuf"
    else:
        assert value is None or isinstance(value, int | float | str)


def test_clusters_by_name_or_by_values(frame, dataset_of):
    frame.loc[3, "y"] = np.nan
    dataset, used = dataset_of(FORMULA, frame), frame.id.drop(3)
    for groups in "id", ["id"], frame.id, frame.id.tolist(), used, frame.id.map("s{:02}".format):
        rows = dataset.for_covariance("cluster", {"groups": groups}).rows()
        assert rows.dependence == Dependence("cluster", used.nunique())
        np.testing.assert_array_equal(rows.block.cluster, pd.factorize(used, sort=True)[0])


def test_few_clusters_get_a_note(frame, dataset_of):
    dataset = dataset_of(FORMULA, frame)
    assert "only 3 clusters" in dataset.for_covariance("cluster", {"groups": "g"}).notes[0]
    assert dataset.for_covariance("cluster", {"groups": "id"}).notes == ()
    assert dataset.for_covariance("HAC", {"maxlags": 4.0}).dependence.maxlags == 4


def test_lopsided_clusters_keep_the_variance_of_a_mean_unbiased(frame, dataset_of):
    firms = frame.id.where(frame.index < 60, -1)
    rows = dataset_of(FORMULA, frame).for_covariance("cluster", {"groups": firms}).rows()
    # Each column is one row's unit error, so the trace is the expected estimate of Var(sum).
    errors = replace(rows.block, x=np.eye(len(frame)))
    covariance = Rows.of(errors, rows.dependence).score_moments(lambda block: block.x)[1]
    assert np.trace(covariance) == pytest.approx(len(frame))
    assert rows.dependence.df < 5


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "message"),
    [
        ("clustered", None, "Did you mean 'cluster'"),
        ("hc1", None, "Did you mean 'HC1'"),
        ("cluster", None, "needs cov_kwds"),
        ("cluster", {"group": "id"}, "Did you mean 'groups'"),
        ("cluster", {"groups": "idd"}, "Did you mean 'id'"),
        ("cluster", {"groups": ["id", "g", "o", "p", "k"]}, "from 1 to 4"),
        ("cluster", {"groups": np.ones(400)}, "one cluster"),
        ("cluster", {"groups": np.arange(398)}, "groups has 398 rows"),
        ("cluster", {"groups": pd.Series(range(400))[::-1]}, "index of groups differs"),
        ("HC1", {"groups": "id"}, "goes with cov_type='cluster'"),
        ("HAC", {"maxlags": 1.5}, "whole number"),
        ("HAC", {"maxlags": 400}, "only 400 rows"),
    ],
)
def test_bad_covariance_settings(cov_type, cov_kwds, message, frame, dataset_of):
    with pytest.raises(NpivoError, match=message):
        dataset_of(FORMULA, frame).for_covariance(cov_type, cov_kwds)


@pytest.mark.parametrize("by", ["g", "k", "b", "holed", ["g", "holed"], ["k", "b", "g"]])
def test_groups_equal_those_of_pandas(by, frame, dataset_of):
    frame["holed"] = frame.k.mask(frame.k == 2)
    frame.loc[3, "y"] = np.nan
    labels, rows = dataset_of(FORMULA, frame).groups(by)
    expected = frame.drop(3).groupby(by, dropna=False)
    assert labels.to_frame(index=False).equals(expected.size().index.to_frame(index=False))
    np.testing.assert_array_equal(rows.block.group, expected.ngroup())


def test_groups_of_values_keep_their_order_and_the_clusters(frame, dataset_of):
    dataset = dataset_of(FORMULA, frame).for_covariance("cluster", {"groups": "id"})
    thirds = pd.qcut(frame.o, 3, labels=["low", "middle", "high"])
    for each in dataset, dataset.detach():
        labels, rows = each.groups(thirds)
        assert (labels.tolist(), labels.name) == (["low", "middle", "high"], "o")
        np.testing.assert_array_equal(rows.block.group, thirds.cat.codes)
        assert rows.dependence == dataset.dependence


def test_a_continuous_variable_makes_no_groups(frame, dataset_of):
    with pytest.raises(NpivoError, match="Bin a continuous variable"):
        dataset_of(FORMULA, frame).groups("o")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 805, 2, name="row"),
        pd.Index(np.arange(400) % 7),
        pd.Index([None, *(f"é{number}" for number in range(399))]),
        pd.date_range("2020-01-01", periods=400, tz="Europe/Paris"),
        pd.period_range("2000Q1", periods=400, freq="Q"),
        pd.MultiIndex.from_product(
            [list("ab"), pd.date_range("2020", periods=200)], names=["i", 0]
        ),
    ],
)
def test_a_detached_dataset_is_plain_data_with_the_same_series(index, frame, dataset_of):
    formula = "y ~ bs(o, df=4) + scale(p) + g + linear(C(id)) + [x ~ z]"
    dataset = dataset_of(formula, frame.set_axis(index), weights="w")
    saved = dataset.for_covariance("cluster", {"groups": "id"}).detach()
    assert_plain(saved)
    expected = pd.Series(dataset.rows().block.y, index, name="y")
    pd.testing.assert_series_equal(saved.series(lambda b: b.y, "y"), expected, check_freq=False)
    assert saved.rows().dependence.clusters == frame.id.nunique()
