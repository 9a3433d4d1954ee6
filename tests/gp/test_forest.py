import numpy as np
from numpy.testing import assert_allclose

from npivo._compiled.forest import tree_means
from npivo.gp.forest import held_out_forest

RNG = np.random.default_rng(0)
INPUTS = RNG.uniform(-1, 1, (3000, 3))
ROWS, EVEN = np.arange(3000), np.ones(3000)


def test_a_tree_gives_the_weighted_means_of_the_other_rows():
    sides = 1.0 * (INPUTS[:, :1] > 0)
    target, weights = RNG.normal(size=3000), RNG.uniform(1, 2, 3000)
    grown, read = ROWS[:2000].copy(), ROWS[2000:].copy()
    draws = np.array([(np.argmin(sides[:2000]) + 0.5) / 2000])
    found = tree_means(sides, weights * target, weights, grown, read, draws, 10)
    for side in (0, 1):
        inside = sides[:, 0] == side
        mean = np.average(target[:2000], weights=(weights * inside)[:2000])
        assert_allclose(found[2000:][inside[2000:]], mean)
    assert not found[:2000].any()


def test_the_forest_finds_a_step():
    step = 1.0 * (INPUTS[:, 0] * INPUTS[:, 1] > 0)
    found = held_out_forest(INPUTS, step + RNG.normal(size=3000), EVEN, ROWS)
    assert np.corrcoef(found, step)[0, 1] > 0.85


def test_no_unit_is_predicted_from_its_own_rows():
    units = ROWS // 30
    inputs, target = INPUTS[units], RNG.normal(size=100)[units]
    assert np.corrcoef(held_out_forest(inputs, target, EVEN, ROWS), target)[0, 1] > 0.9
    assert abs(np.corrcoef(held_out_forest(inputs, target, EVEN, units), target)[0, 1]) < 0.3
