import numpy as np
from numpy.testing import assert_allclose

from npivo._compiled.forest import tree_means
from npivo.gp.forest import held_out_forest

RNG = np.random.default_rng(0)
INPUTS = RNG.uniform(-1, 1, (3000, 3))
ROWS, EVEN = np.arange(3000), np.ones(3000)


def predicted(inputs, target, units=ROWS):
    return held_out_forest(inputs, target[:, None], target[:, None], EVEN, units)[:, 0]


def test_a_tree_gives_the_weighted_means_of_the_other_rows():
    sides = 1.0 * (INPUTS[:, 0] > 0)
    values, weights = RNG.normal(size=(3000, 2)), RNG.uniform(1, 2, 3000)
    grown, read, found = ROWS[:2000].copy(), ROWS[2000:].copy(), np.zeros((3000, 2))
    draws = np.array([(np.argmin(sides[:2000]) + 0.5) / 2000])
    table = np.column_stack([sides, weights, weights * sides])
    tree_means(table, 1, values, grown, read, draws, 10, found)
    for side in (0, 1):
        inside = sides == side
        mean = np.average(values[:2000], axis=0, weights=(weights * inside)[:2000])
        assert_allclose(found[2000:][inside[2000:]] - mean, 0, atol=1e-12)
    assert not found[:2000].any()


def test_the_forest_finds_a_step():
    step = 1.0 * (INPUTS[:, 0] * INPUTS[:, 1] > 0)
    assert np.corrcoef(predicted(INPUTS, step + RNG.normal(size=3000) / 2), step)[0, 1] > 0.85


def test_the_guides_choose_the_neighbours():
    inputs = RNG.uniform(-1, 1, (3000, 12))
    fine, other = np.sin(20 * inputs[:, :1]), inputs[:, 1:2]
    guided, astray = (
        np.corrcoef(held_out_forest(inputs, guide, fine, EVEN, ROWS)[:, 0], fine[:, 0])[0, 1]
        for guide in (inputs[:, :1], other)
    )
    assert guided > 0.9 and astray < 0.2


def test_no_unit_is_predicted_from_its_own_rows():
    units = ROWS // 30
    inputs, target = INPUTS[units], RNG.normal(size=100)[units]
    assert np.corrcoef(predicted(inputs, target), target)[0, 1] > 0.9
    assert abs(np.corrcoef(predicted(inputs, target, units), target)[0, 1]) < 0.3
