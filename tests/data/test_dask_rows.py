import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from npivo.errors import NpivoError
from npivo.rows import fold

FORMULA = "y ~ scale(o) + g + rare + linear(C(firm) + o:g) + [x ~ z]"
EDGES = [0, 0, 3, 4, 1500, 1500, 1700, 4100, 4200, 4300, 4400, 6000]


@pytest.fixture(scope="module")
def table():
    """Sorted, so that partitions differ in their levels and moments."""
    rng = np.random.default_rng(0)
    n = EDGES[-1]
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("yxzo")).assign(
        g=rng.choice(list("abc"), n),
        rare=np.arange(n) < 12,
        firm=rng.integers(80, size=n),
        mixed=np.where(rng.uniform(size=n) < 0.5, -1, rng.integers(2000, size=n)).astype(float),
        w=rng.uniform(0.5, 2, n),
    )
    table = table.sort_values(["g", "x"], ignore_index=True)
    table.loc[[3, 77], "y"] = table.loc[90, "mixed"] = np.nan
    return table


@pytest.fixture(scope="module")
def files(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number in range(len(EDGES) - 1):
        part = table[EDGES[number] : EDGES[number + 1]].astype({"g": "string"})
        part.to_parquet(folder / f"part.{number:02}.parquet", index=True)
    return dd.read_parquet(folder)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def both(table, files, dataset_of):
    return [dataset_of(FORMULA, each, weights="w") for each in (table, files)]


def assert_same_moments(both, cov_type, cov_kwds, progress=None):
    def scores(block):
        return np.column_stack([block.y, block.x, block.o, block.linear, block.absorbed])

    memory, lazy = (
        each.for_covariance(cov_type, cov_kwds).rows(progress=progress) for each in both
    )
    assert (memory.count, memory.dependence.clusters) == (lazy.count, lazy.dependence.clusters)
    for expected, found in zip(
        memory.score_moments(scores), lazy.score_moments(scores), strict=True
    ):
        np.testing.assert_allclose(found, expected, 1e-9, 1e-6)


def test_schema_notes_sums_and_series_agree(both):
    memory, lazy = both
    assert (lazy.notes, lazy.dropped, lazy.index) == (memory.notes, 2, None)
    for left, right in zip(memory.schema.variables, lazy.schema.variables, strict=True):
        assert (left.name, left.levels, left.distinct) == (right.name, right.levels, right.distinct)
        assert (left.center, left.scale) == pytest.approx((right.center, right.scale))
    sums = [each.rows().sum(lambda b: ((b.o.T * b.weights) @ b.o,))[0] for each in both]
    np.testing.assert_allclose(*sums, atol=1e-8)
    series = [each.series(lambda block: block.y, "y") for each in both]
    pd.testing.assert_series_equal(series[1].compute(), series[0])


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        ("HC1", None),
        ("HAC", {"maxlags": 150}),
        ("cluster", {"groups": "g"}),
        ("cluster", {"groups": "mixed"}),
    ],
)
def test_score_moments_agree(cov_type, cov_kwds, both):
    assert_same_moments(both, cov_type, cov_kwds)


@pytest.mark.parametrize("groups", ["g", "mixed"])
def test_clusters_too_many_to_list_are_sorted_instead(groups, both, monkeypatch):
    monkeypatch.setattr(fold, "MAX_CLUSTER_SUMS", 0)
    assert_same_moments(both, "cluster", {"groups": groups})


@pytest.mark.parametrize("size", [300, 10_000])
def test_the_sample_ignores_the_partitions(size, both, assert_same_rows):
    assert_same_rows(*(each.rows().sample(size, 1) for each in both))


def test_discrete_rows_give_the_same_sample(table, dataset_of, assert_same_rows):
    discrete = table[list("yxzo")].dropna().round()
    datasets = (
        dataset_of("y ~ o + [x ~ z]", each) for each in (discrete, dd.from_pandas(discrete, 7))
    )
    assert_same_rows(*(each.rows().sample(200, 0) for each in datasets))


def test_groups_agree(both):
    (labels, memory), (lazy_labels, lazy) = (each.groups(["g", "rare"]) for each in both)
    assert labels.equals(lazy_labels)
    sums = [
        rows.sum(lambda b: (np.bincount(b.group, b.y, len(labels)),)) for rows in (memory, lazy)
    ]
    np.testing.assert_allclose(*sums)


def test_series_as_weights_and_splines_agree(table, files, dataset_of, assert_same_rows):
    formula = "y ~ bs(o, df=5) + [x ~ z]"
    memory, lazy = (dataset_of(formula, each, weights=2 * each.w) for each in (table, files))
    lazy = pickle.loads(pickle.dumps(lazy))
    assert_same_rows(memory.rows().sample(300, 0), lazy.rows().sample(300, 0))


def test_categories_may_differ_between_partitions(table, dataset_of):
    lazy = dd.from_pandas(table, 5).astype({"g": "category"})
    assert dataset_of("y ~ g + [x ~ z]", lazy).schema.o[0].levels == ("a", "b", "c")


def test_refusals(files, dataset_of):
    with pytest.raises(NpivoError, match="depends on other rows"):
        dataset_of("y ~ I(o - o.mean()) + [x ~ z]", files)
    with pytest.raises(NpivoError, match="copy of the treatment"):
        dataset_of("y ~ [x ~ twin]", files.assign(twin=2 * files.x))
    with pytest.raises(NpivoError, match="Did you mean 'mixed'"):
        dataset_of("y ~ [x ~ z]", files, weights="mixd")
    with pytest.raises(NpivoError, match="name of a column"):
        dataset_of("y ~ [x ~ z]", files, weights=np.ones(6000))


def test_a_saved_dataset_keeps_a_sample_and_says_so(both, assert_same_rows):
    saved = both[1].detach()
    assert (saved.count, saved.rows().count, saved.index) == (5998, 5998, None)
    assert_same_rows(saved.rows().sample(100, 0), both[1].rows().sample(100, 0))
    with pytest.raises(NpivoError, match="needs all the rows"):
        saved.rows().sum(lambda block: (block.y.sum(),))


def test_a_bar_on_request(both, capsys):
    both[1].rows(progress=True).sum(lambda block: (block.y.sum(),))
    assert "npivo" in capsys.readouterr().err


def test_a_cluster_that_loses_a_worker_in_mid_pass(table, files, dataset_of, tmp_path, monkeypatch):
    marker = tmp_path / "lost"

    def total(block):
        import os

        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return (block.weights @ block.x**2,)
        os._exit(1)

    settings = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(tmp_path)}
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(host="127.0.0.1", **quiet, **settings) as cluster, Client(cluster):
        both = [dataset_of(FORMULA, each, weights="w") for each in (table, files)]
        assert both[1].rows().sum(total)[0] == pytest.approx(5998)
        assert marker.exists()
        monkeypatch.setattr(fold, "MAX_CLUSTER_SUMS", 0)
        assert_same_moments(both, "cluster", {"groups": "firm"}, progress=True)
