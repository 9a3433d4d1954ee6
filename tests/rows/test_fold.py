import re
import time
from dataclasses import replace

import numpy as np
import pytest
from statsmodels.stats import sandwich_covariance as sandwich

from npivo.rows.block import Block
from npivo.rows.dependence import Dependence
from npivo.rows.fold import Rows
from npivo.rows.progress import begin_stage, one_bar


def random_block(n, seed=0, weighted=True):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.2, 2, n) if weighted else np.ones(n)
    x, z, o = (rng.normal(size=(n, width)) for width in (1, 1, 2))
    none = np.empty((n, 0))
    return Block(rng.normal(size=n), x, z, o, none, none.astype(int), weights / weights.mean())


def scores(block):
    return np.column_stack([block.y + 1e6, block.x, block.o**2])


def centred_scores(block):
    values = scores(block) - scores(block)[0]
    return (values - np.average(values, axis=0, weights=block.weights)) * block.weights[:, None]


@pytest.mark.parametrize("n", [3, 1024, 40_001])
def test_sums_and_robust_moments_equal_the_dense_ones(n):
    block = random_block(n)
    rows = Rows.of(block)
    gram, count = rows.sum(lambda part: (part.o.T @ part.o, np.array(len(part))))
    np.testing.assert_allclose(gram, block.o.T @ block.o)
    assert count == n
    total, covariance = rows.score_moments(scores)
    np.testing.assert_allclose(total, block.weights @ scores(block))
    np.testing.assert_allclose(covariance, sandwich.S_white_simple(centred_scores(block)), 1e-6)


@pytest.mark.parametrize("clusters", [2, 7, 300, 30_000])
def test_clustered_moments_equal_statsmodels(clusters):
    block = random_block(40_001)
    groups = np.random.default_rng(1).integers(clusters, size=len(block))
    count = len(np.unique(groups))
    rows = Rows.of(replace(block, cluster=groups), Dependence("cluster", count))
    expected = sandwich.S_crosssection(centred_scores(block), groups) * count / (count - 1)
    np.testing.assert_allclose(rows.score_moments(scores)[1], expected, 1e-5)


@pytest.mark.parametrize(("n", "lags"), [(40_001, 0), (40_001, 1), (40_001, 9), (5000, 2100)])
def test_hac_moments_equal_statsmodels(n, lags):
    block = random_block(n)
    rows = Rows.of(block, dependence=Dependence("HAC", maxlags=lags))
    expected = sandwich.S_hac_simple(centred_scores(block), nlags=lags)
    np.testing.assert_allclose(rows.score_moments(scores)[1], expected, 1e-5)


def test_the_thread_count_changes_no_digit(monkeypatch):
    rows = Rows.of(random_block(50_000))
    answers = []
    for threads in "1", "3":
        monkeypatch.setenv("NPIVO_NUM_THREADS", threads)
        answers.append(rows.score_moments(scores)[1])
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("size", [1000, 10**6])
def test_the_sample_is_blind_to_row_order_and_rounding(size):
    block = random_block(30_000)
    shuffled = block.take(np.random.default_rng(2).permutation(len(block)))
    shuffled = replace(shuffled, y=shuffled.y * (1 + 1e-13))
    first, second = (Rows.of(each).sample(size, 5) for each in (block, shuffled))
    np.testing.assert_array_equal(first.x, second.x)
    assert len(first) == pytest.approx(min(size, len(block)), rel=0.1)
    assert first.weights.mean() == pytest.approx(1)
    assert not np.array_equal(Rows.of(block).sample(size, 6).x[:9], first.x[:9])


def test_the_sample_keeps_a_rare_level_at_its_true_weight():
    block = random_block(200_000, weighted=False)
    block = replace(block, z=(np.arange(len(block)) >= 100).astype(float)[:, None])
    sample = Rows.of(block).sample(2000, 0)
    rare = sample.z[:, 0] == 0
    assert rare.sum() >= 25
    assert sample.weights[rare].sum() / len(sample) == pytest.approx(100 / len(block), rel=0.4)


def test_few_distinct_rows_are_thinned_in_proportion():
    block = random_block(100_000, weighted=False)
    block = replace(block, **{role: (vars(block)[role] > 0.5) * 1.0 for role in "yxzo"})
    sample = Rows.of(block).sample(2000, 0)
    assert len(sample) == pytest.approx(2000, abs=20)
    assert np.average(sample.y, weights=sample.weights) == pytest.approx(block.y.mean(), abs=0.005)


def test_copies_in_one_cluster_come_together():
    original = np.tile(np.arange(3000), 10)
    rows = Rows.of(replace(random_block(3000).take(original), cluster=original))
    sample = rows.sample(5000, 0)
    assert len(sample) == pytest.approx(5000, rel=0.15)
    assert (np.ptp(sample.cluster.reshape(-1, 10), axis=1) == 0).all()


@pytest.mark.parametrize("progress", [None, True, False])
def test_a_script_sees_a_bar_only_on_request(progress, capsys):
    replace(Rows.of(random_block(100_000)), progress=progress).sum(lambda block: (block.y.sum(),))
    assert ("npivo" in capsys.readouterr().err) == bool(progress)


def test_the_passes_of_a_fit_share_one_bar(capsys):
    rows = replace(Rows.of(random_block(5000)), progress=True)

    def slow(block):
        time.sleep(0.11)  # past the shortest time between two drawings
        return (block.y.sum(),)

    with one_bar(True, rows.count):
        begin_stage("both stages", 0.3, 1.0)
        rows.sum(slow)
        rows.sum(slow)
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().err)]
    assert shares == sorted(shares)
    assert any(0 < share <= 30 for share in shares)
    assert shares[-1] > 30
