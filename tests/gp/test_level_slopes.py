import numpy as np

from npivo.gp.level_slopes import learn_level_slopes

RNG = np.random.default_rng(0)
CODES, INPUTS = RNG.integers(40, size=4000), RNG.normal(size=(4000, 3))
POINTS, NOISE = np.hstack([np.eye(40)[CODES], INPUTS]), RNG.normal(size=4000)


def learn(residuals):
    return learn_level_slopes(POINTS, residuals, np.ones(4000), np.arange(40), np.arange(40, 43))


def test_the_slopes_are_found_in_the_one_column_that_has_them():
    slopes = RNG.normal(size=40)
    found = learn(slopes[CODES] * INPUTS[:, 1] + NOISE)
    assert found.columns.tolist() == [41]
    assert np.abs(found.coefficients[:, 1] - slopes).max() < 0.4


def test_noise_seldom_has_any():
    assert sum(learn(noise) is not None for noise in RNG.normal(size=(100, 4000))) < 12
