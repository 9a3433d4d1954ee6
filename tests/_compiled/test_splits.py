import numpy as np
import pytest

from npivo._compiled.splits import best_split, cuts_below


def test_the_best_split_equals_trying_every_cut():
    rng = np.random.default_rng(0)
    bins, weights = rng.integers(9, size=(3, 80)).astype(np.uint16), rng.uniform(0.5, 2, 80)
    y, rows = rng.normal(size=80) + (bins[1] > 4), np.arange(10, 80)

    def squares(members):
        own = rows[members]
        enough = weights[own].sum() >= 12
        return (
            np.cov(y[own], aweights=weights[own], ddof=0) * weights[own].sum() if enough else np.inf
        )

    whole = squares(rows >= 0)
    gains = {
        (column, cut): whole
        - squares(bins[column, rows] <= cut)
        - squares(bins[column, rows] > cut)
        for column in range(3)
        for cut in range(8)
    }
    gain, *place = best_split(bins, 9, rows, weights * y, weights, 12)
    assert tuple(place) == max(gains, key=gains.get)
    assert gain == pytest.approx(max(gains.values()))


@pytest.mark.parametrize("count", [0, 1, 2, 7, 2048])
def test_cuts_below_is_searchsorted(count):
    values = np.random.default_rng(0).normal(size=5000)
    cuts = np.sort(values[:count])
    assert cuts_below(cuts, values).tolist() == np.searchsorted(cuts, values).tolist()
