"""The marginal likelihood against the dense Gaussian-process formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from npivo.constants import FLAT
from npivo.gp.evidence import solve_ridge, tune_amplitudes
from npivo.gp.likelihood import Likelihood, TuningProblem
from npivo.gp.terms import Bumps, KernelTerm

ROWS = 80


@pytest.fixture
def likelihood():
    """A kernel in which two columns share a lengthscale, and a kernel times a column."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(ROWS, 4))
    target = np.sin(2 * points[:, 0]) + points[:, 3] * points[:, 1] + 0.3 * rng.normal(size=ROWS)
    problem = TuningProblem(points, np.ones((ROWS, 1)), target, rng.uniform(0.5, 1.5, ROWS))
    first = Bumps(np.arange(3), np.array([1.2, 2.0, 2.0]), points[:12, :3])
    second = Bumps(np.array([1]), np.array([0.9]), np.linspace(-2, 2, 5)[:, None])
    terms = [
        KernelTerm("plain", first, np.array([0, 1, 1]), 12, 3.0),
        KernelTerm("multiplied", second, np.array([1]), 5, 0.7, multiplier=3),
    ]
    return Likelihood(problem, terms)


def prior_covariance(problem, terms):
    """Of the regression function at the rows, over the noise, with Nystrom kernels."""
    covariance = FLAT * problem.flat @ problem.flat.T
    for term in terms:
        scale = term.bumps.lengthscales
        landmarks = term.bumps.landmarks / scale
        rows = problem.points[:, term.bumps.columns] / scale
        cross = np.exp(-cdist(rows, landmarks, "sqeuclidean"))
        if term.multiplier is not None:
            cross *= problem.points[:, [term.multiplier]]
        among = np.exp(-cdist(landmarks, landmarks, "sqeuclidean"))
        covariance += term.amplitude * cross @ np.linalg.solve(among, cross.T)
    return covariance


def test_value_and_fit_equal_the_dense_formulas(likelihood):
    problem = likelihood.problem
    root = np.sqrt(problem.weights)
    total = np.eye(ROWS) + root[:, None] * prior_covariance(problem, likelihood.terms) * root
    solved = np.linalg.solve(total, root * problem.target)
    squares = root * problem.target @ solved
    rows = problem.weights.sum() - 1  # restricted likelihood: the unshrunk constant uses one
    dense = -(np.linalg.slogdet(total)[1] + rows * np.log(squares)) / 2

    tuned = likelihood.fit()
    # The tolerance is that of the floor on the noise.
    assert likelihood.derivatives(likelihood.start)[0] == pytest.approx(dense, rel=1e-5)
    assert tuned.noise == pytest.approx(squares / rows, rel=1e-5)
    assert_allclose(tuned.residuals(problem), solved / root, atol=1e-6)


def test_gradient_equals_finite_differences(likelihood):
    logs, step = likelihood.start + 0.1, 1e-5
    differences = [
        (likelihood.derivatives(logs + move)[0] - likelihood.derivatives(logs - move)[0])
        / (2 * step)
        for move in step * np.eye(len(logs))
    ]
    _, gradient, curvature = likelihood.derivatives(logs)
    assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(curvature).min() > 0


def test_amplitudes_find_the_variance_that_drew_the_coefficients():
    rng = np.random.default_rng(1)
    features = rng.normal(size=(2000, 160))
    coefficients = np.append(rng.normal(0, 2, 80), rng.normal(0, 0.2, 80))
    columns = np.column_stack([features, features @ coefficients + rng.normal(size=2000)])
    gram = columns.T @ columns
    found = tune_amplitudes(gram, 2000, [slice(80), slice(80, 160)], np.ones(2))
    assert_allclose(found, np.mean(coefficients.reshape(2, 80) ** 2, axis=1), rtol=0.2)
    assert solve_ridge(gram, 2000).noise == pytest.approx(1, abs=0.25)
