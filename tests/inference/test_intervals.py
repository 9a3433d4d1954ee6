import math

import numpy as np
import pytest
from scipy import stats

from npivo.inference.bands import chunks
from npivo.inference.intervals import (
    covariance_root,
    critical_value,
    principal_root,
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


def test_many_independent_points_give_sidak():
    expected = stats.norm.ppf((1 + 0.95 ** (1 / 50_000)) / 2)
    assert simulate(np.zeros((50_000, 1)), np.ones(50_000)) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_band_with_both_kinds_of_error_covers_in_a_direct_simulation(share):
    rng, angles = np.random.default_rng(1), np.outer(np.linspace(0, 3, 500), np.arange(1, 5))
    loadings = np.hstack([np.cos(angles), np.sin(angles)]) * math.sqrt((1 - share) / 4)
    errors = loadings @ rng.normal(size=(8, 20_000)) + rng.normal(0, share**0.5, (500, 20_000))
    covered = np.abs(errors).max(axis=0) < simulate(loadings, np.full(500, share))
    assert covered.mean() == pytest.approx(0.95, abs=0.009)  # four errors of the two simulations


def test_the_principal_root_of_a_smooth_curve_is_narrow_and_ignores_rounding():
    points, scales = np.linspace(0, 4, 300), np.r_[0, np.geomspace(1e-6, 1e6, 299)]
    correlation = np.exp(-(np.subtract.outer(points, points) ** 2))
    root = principal_root(correlation * np.outer(scales, scales))[1:] / scales[1:, None]
    assert root.shape[1] < 20
    np.testing.assert_allclose(root @ root.T, correlation[1:, 1:], atol=1e-4)
    np.testing.assert_allclose(*(principal_root(correlation * s) / s**0.5 for s in (1, 3)), 0, 1e-6)


def test_the_principal_root_of_an_indefinite_matrix_drops_its_negative_part():
    matrix = np.array([[1, 0.9, 0.9], [0.9, 1, 0.3], [0.9, 0.3, 1]])
    values, vectors = np.linalg.eigh(matrix)
    root = principal_root(matrix)
    np.testing.assert_allclose(root @ root.T, (vectors * values.clip(0)) @ vectors.T)
