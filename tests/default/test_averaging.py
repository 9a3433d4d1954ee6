"""The average over priors against one Gaussian regression for each pair of them."""

from itertools import product

import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal

from npivo.default.averaging import Catalogue, average_priors

ROWS, NOISE = 30, 0.8
WIDTH = 3  # so few directions that no coincidence of the two blocks is penalised


def catalogue(rng):
    shapes = [rng.normal(size=(WIDTH, rank)) for rank in (WIDTH, 2)]
    log_prior = np.log(rng.dirichlet(np.ones(6))).reshape(2, 3)
    log_prior[1, 0] = -np.inf
    return Catalogue(shapes, np.array([0.0, 0.1, 1.0]), log_prior)


def options(priors):
    for shape, log_priors in zip(priors.shapes, priors.log_prior, strict=True):
        for amplitude, log_prior in zip(priors.amplitudes, log_priors, strict=True):
            yield amplitude * shape @ shape.T, log_prior


def posterior_mean(design, y, prior):
    return prior @ design.T @ np.linalg.solve(np.eye(ROWS) + design @ prior @ design.T, y)


def test_average_equals_enumeration():
    rng = np.random.default_rng(0)
    block = rng.normal(size=(ROWS, WIDTH))
    design = np.hstack([block, 0.7 * block + 0.5 * rng.normal(size=(ROWS, WIDTH))])
    y = design @ rng.normal(0, 0.4, 2 * WIDTH) + rng.normal(size=ROWS)
    real, mirror = catalogue(rng), catalogue(rng)

    means, evidences = [], []
    for (first, log_first), (second, log_second) in product(options(real), options(mirror)):
        prior = block_diag(first, second)
        marginal = multivariate_normal(cov=NOISE * (np.eye(ROWS) + design @ prior @ design.T))
        evidences.append(marginal.logpdf(y) + log_first + log_second)
        means.append(posterior_mean(design, y, prior))
    weights = softmax(evidences)
    assert weights.max() < 0.8  # or there would be little to average

    columns = np.column_stack([design, y])
    factor = average_priors(columns.T @ columns, NOISE, real, mirror)
    equivalent = posterior_mean(design, y, factor @ factor.T)
    assert_allclose(equivalent, weights @ means, atol=1e-8)
