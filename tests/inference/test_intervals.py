import math

import numpy as np
import pytest
from scipy import stats

from npivo.inference.bands import chunks
from npivo.inference.intervals import (
    covariance_root,
    critical_value,
    two_sided_pvalues,
    uniform_critical_value,
)


def simulate(loadings, own, alpha=0.05, df=math.inf):
    return uniform_critical_value(lambda at: (loadings[at], own[at]), chunks(len(own)), alpha, df)


def test_pointwise_figures_equal_scipy():
    for df, reference in [(math.inf, stats.norm), (7, stats.t(7))]:
        assert critical_value(0.1, df) == pytest.approx(reference.ppf(0.95))
        assert two_sided_pvalues(np.array([-2.0]), df) == pytest.approx(2 * reference.sf(2))


# The simulated quantile's own standard error is about 0.012 at 20,000 draws.
@pytest.mark.parametrize("shared", [True, False])
def test_independent_points_give_sidak(shared):
    scales = np.geomspace(1e-9, 1e12, 20)
    errors = (np.diag(scales), np.zeros(20)) if shared else (np.zeros((20, 1)), scales**2)
    assert simulate(*errors) == pytest.approx(stats.norm.ppf((1 + 0.95 ** (1 / 20)) / 2), abs=0.04)


@pytest.mark.parametrize("df", [math.inf, 12])
def test_a_whole_plane_of_points_gives_scheffe(df):
    angles = np.linspace(0, np.pi, 400)
    loadings = np.column_stack([np.cos(angles), np.sin(angles)])
    expected = math.sqrt(2 * stats.f.ppf(0.95, 2, min(df, 1e9)))
    assert simulate(loadings, np.zeros(400), df=df) == pytest.approx(expected, abs=0.06)


def test_copies_of_one_point_and_points_without_error_add_nothing():
    loadings = np.repeat([[1.0], [0.0]], 2500, axis=0)
    assert 1.959 < simulate(loadings, np.zeros(5000)) < 2.1


def test_a_level_beyond_the_simulation_falls_back_on_bonferroni():
    assert simulate(np.eye(4), np.zeros(4), alpha=1e-6) == pytest.approx(stats.norm.isf(1e-6 / 8))


def test_the_root_of_a_singular_and_badly_scaled_matrix():
    factor = np.random.default_rng(0).normal(size=(4, 2)) * [[1e-9], [1], [1e12], [0]]
    root = covariance_root(factor @ factor.T)
    np.testing.assert_allclose(root @ root.T, factor @ factor.T)
