import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from npivo.gp.splines import fit_waves


@pytest.fixture(params=["normal", "skewed", "few values"])
def sample(request):
    rng = np.random.default_rng(0)
    column = rng.normal(size=2000)
    column = {"normal": column, "skewed": np.exp(column / 2), "few values": column.round()}
    return column[request.param], rng.uniform(0.5, 1.5, 2000)


def test_waves_are_natural_cubic_splines_and_straight_beyond_the_knots(sample):
    waves = fit_waves(*sample, 12)
    reference = CubicSpline(waves.knots, waves.values, bc_type="natural")
    at = np.linspace(waves.knots[0] - 2, waves.knots[-1] + 2, 301)
    inside = at.clip(waves.knots[0], waves.knots[-1])
    slopes = reference(inside, 1)
    assert_allclose(waves(at), reference(inside) + slopes * (at - inside)[:, None], atol=1e-8)
    assert_allclose(waves(at, slope=True), slopes, atol=1e-8)


def test_waves_are_orthonormal_and_orthogonal_to_lines(sample):
    column, weights = sample
    waves = fit_waves(column, weights, 12)
    weighted = waves(column).T * weights / weights.sum()
    assert waves.rank == min(12, len(np.unique(column)) - 2)
    # The tolerance is that of the ridge that keeps a thinly observed knot stable.
    assert_allclose(weighted @ waves(column), np.eye(waves.rank), atol=5e-3)
    assert_allclose(weighted @ np.vander(column, 2), 0, atol=5e-3)


def test_two_values_have_no_waves():
    column = np.array([0.0, 1.0] * 10)
    assert fit_waves(column, np.ones(20), 12)(column).shape == (20, 0)
