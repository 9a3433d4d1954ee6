import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from npivo.gp.splines import fit_splines


@pytest.fixture(params=["normal", "skewed", "few values"])
def sample(request):
    rng = np.random.default_rng(0)
    column = rng.normal(size=2000)
    column = {"normal": column, "skewed": np.exp(column / 2), "few values": column.round()}
    return column[request.param], rng.uniform(0.5, 1.5, 2000)


def test_splines_are_natural_cubic_splines_and_straight_beyond_the_knots(sample):
    splines = fit_splines(*sample, 12)
    reference = CubicSpline(splines.knots, splines.values, bc_type="natural")
    at = np.linspace(splines.knots[0] - 2, splines.knots[-1] + 2, 301)
    inside = at.clip(splines.knots[0], splines.knots[-1])
    slopes = reference(inside, 1)
    assert_allclose(splines(at), reference(inside) + slopes * (at - inside)[:, None], atol=1e-8)
    assert_allclose(splines(at, slope=True), slopes, atol=1e-8)


def test_splines_are_orthonormal_and_orthogonal_to_lines(sample):
    column, weights = sample
    splines = fit_splines(column, weights, 12)
    weighted = splines(column).T * weights / weights.sum()
    assert splines.rank == min(12, len(np.unique(column)) - 2)
    # The tolerance is that of the ridge that keeps a thinly observed knot stable.
    assert_allclose(weighted @ splines(column), np.eye(splines.rank), atol=5e-3)
    assert_allclose(weighted @ np.vander(column, 2), 0, atol=5e-3)


def test_two_values_have_no_splines():
    column = np.array([0.0, 1.0] * 10)
    assert fit_splines(column, np.ones(20), 12)(column).shape == (20, 0)
