"""Each kind of surface among idle columns, against its known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from npivo.gp.surface import SurfaceProblem, learn_surface

ROWS, COLUMNS = 8000, 12
POINTS = np.random.default_rng(0).normal(size=(ROWS, COLUMNS))
NOISE = np.random.default_rng(1).normal(size=ROWS)


def rules(o):
    return 2.0 * ((o[:, 0] > 0.3) & (o[:, 4] < 0.8)) - ((o[:, 2] < -0.5) & (o[:, 7] > 0))


def products(o):
    return (o[:, :6] * o[:, 6:]).sum(axis=1) / np.sqrt(6)


def ridges(o):
    return np.tanh(o[:, 0] + o[:, 1] - o[:, 2]) * 1.5 + np.exp(
        -((o[:, 1] - o[:, 3] + o[:, 5]) ** 2) / 2
    )


def both(o):
    return rules(o) + ridges(o)


def learn(points, target):
    plane = 100 * np.column_stack([np.ones(ROWS), points])
    held_out = np.arange(ROWS) >= 0.85 * ROWS
    regression = SurfaceProblem(points, plane, plane.shape[1], target, np.ones(ROWS), held_out)
    coefficients, surface = learn_surface(regression, np.arange(points.shape[1]))
    return plane @ coefficients + surface(points), surface


@pytest.mark.parametrize("truth", [rules, products, ridges, both])
def test_little_is_left_of_what_a_plane_misses(truth):
    f, plane = truth(POINTS), np.column_stack([np.ones(ROWS), POINTS])
    missed = f - plane @ np.linalg.lstsq(plane, f, rcond=None)[0]
    assert np.mean((learn(POINTS, f + NOISE)[0] - f) ** 2) < 0.1 * missed.var()


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tailed_noise_gives_no_surface(seed):
    noise = np.random.default_rng(seed + 2).standard_t(5, ROWS)
    assert len(learn(POINTS, POINTS[:, 0] + noise)[1].coefficients) == 0


def test_the_order_units_and_signs_of_the_columns_do_not_matter():
    target = both(POINTS) + NOISE
    changed = POINTS[:, ::-1] * np.resize([3.0, -0.5], COLUMNS) + 2
    # The waves are trained in single precision.
    assert_allclose(learn(changed, target)[0], learn(POINTS, target)[0], atol=0.01)


def test_products_among_many_columns_are_found():
    points = np.random.default_rng(5).normal(size=(ROWS, 40))
    f = (points[:, :20] * points[:, 20:]).sum(axis=1) / np.sqrt(20)
    assert np.mean((learn(points, f + NOISE)[0] - f) ** 2) < 0.02
