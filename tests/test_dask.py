"""Whole fits on a cluster of processes, from Parquet files that are sorted, uneven or empty."""

import os
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import npivo
from tests.hard_inputs.routes import assert_same_effects, draw

FORMULA = "y ~ o + g + linear(C(firm)) + [x ~ z]"
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}, "rank": 20}
EDGES = [0, 0, 3, 1500, 1500, 1700, 4000]

pytestmark = pytest.mark.filterwarnings("ignore:Dropped 1 of")


@pytest.fixture(scope="module")
def table():
    """Firms span the files, and no file has every level of g."""
    table = draw(EDGES[-1]).assign(firm=lambda d: d.index % 80, weight=lambda d: 1 + d.spare**2)
    return table.assign(y=table.y.mask(table.index == 9)).sort_values(["g", "x"], ignore_index=True)


@pytest.fixture(scope="module")
def files(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number, (start, stop) in enumerate(pairwise(EDGES)):
        part = table[start:stop].astype({"g": "string"})
        part.to_parquet(folder / f"part.{number}.parquet", index=True)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    settings |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    scratch = str(tmp_path_factory.mktemp("workers"))
    with LocalCluster(local_directory=scratch, **settings) as cluster, Client(cluster):
        yield dd.read_parquet(folder)


def fit(data):
    return npivo.KernelIV.from_formula(FORMULA, data, weights="weight").fit(**CLUSTERED)


@pytest.fixture(scope="module")
def in_memory(table):
    return fit(table)


def test_the_fit_its_inference_and_its_saved_form_agree_with_memory(
    table, files, in_memory, tmp_path
):
    results = fit(files)
    assert_same_effects(results, in_memory)
    assert results.summary().as_text() == in_memory.summary().as_text()
    pd.testing.assert_series_equal(results.resid.compute(), in_memory.resid, atol=1e-5)
    pd.testing.assert_frame_equal(
        *(each.avg_slopes(by="g") for each in (results, in_memory)), atol=1e-5
    )

    results.save(tmp_path / "fit.npivo")
    loaded = npivo.load(tmp_path / "fit.npivo")
    assert loaded.summary().as_text() == results.summary().as_text()
    for curve in lambda r: r.dose_response(), lambda r: r.get_prediction(table[::100]):
        saved, live, expected = (
            curve(each).conf_int(uniform=True) for each in (loaded, results, in_memory)
        )
        np.testing.assert_array_equal(saved, live)
        np.testing.assert_allclose(live, expected, atol=0.005)  # the bands are simulated


def test_a_proximal_fit_with_serial_correlation_agrees_with_memory(table, files):
    models = (
        npivo.KernelProximal.from_formula("y ~ g + [w ~ z]", each, treatment="x")
        for each in (files, table)
    )
    settings = {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}, "rank": 20}
    assert_same_effects(*(model.fit(**settings) for model in models))


def test_the_published_estimator_splits_identical_rows_as_in_memory(table, files):
    models = (
        npivo.Kernel2SLS.from_formula("I(y > 0) ~ g + [I(x > 0) ~ I(z > 0)]", each)
        for each in (files, table)
    )
    assert_same_effects(*(model.fit(rank=10) for model in models))


def test_a_worker_that_dies_in_mid_fit(files, in_memory, tmp_path):
    fuse = tmp_path / "fuse"

    def read(partition):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return partition
        os._exit(1)

    frame = files.map_partitions(read, meta=files._meta)
    model = npivo.KernelIV.from_formula(FORMULA, frame, weights="weight")
    fuse.touch()
    assert_same_effects(model.fit(**CLUSTERED), in_memory)
    assert not fuse.exists()
