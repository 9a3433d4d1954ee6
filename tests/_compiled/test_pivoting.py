import numpy as np
import pytest
from scipy.spatial.distance import cdist

from npivo._compiled.pivoting import pivoted_cholesky, pivoted_landmarks
from npivo.gp.algebra import upper_inverse


def numpy_pivots(gram, max_rank, tolerance, weights):
    pivots = []
    while len(pivots) < max_rank and gram.diagonal().max() > tolerance:
        pivot = np.argmax(weights * gram.diagonal() * (gram.diagonal() > tolerance))
        gram = gram - np.outer(gram[pivot], gram[pivot]) / gram[pivot, pivot]
        pivots.append(pivot)
    return pivots


@pytest.mark.parametrize(("max_rank", "tolerance"), [(23, 0.0), (200, 1e-3)])
def test_pivots_match_numpy(max_rank, tolerance):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(120, 2)) / 2, rng.uniform(0.5, 2, 120)
    gram = np.exp(-cdist(points, points, "sqeuclidean"))
    pivots = pivoted_landmarks(points, max_rank, tolerance, weights)
    assert list(pivots) == numpy_pivots(gram, max_rank, tolerance, weights)


def test_repeated_rows_are_chosen_once_and_ties_go_to_the_first():
    points = np.tile([[0.0], [50.0], [100.0]], (20, 1))
    assert list(pivoted_landmarks(points, 10, 0.0)) == [0, 1, 2]


def test_the_factor_and_its_whitening_reproduce_a_matrix_of_low_rank():
    root = np.random.default_rng(1).normal(size=(40, 6))
    gram = root @ root.T
    pivots, factor = pivoted_cholesky(gram.__getitem__, gram.diagonal(), 40, 1e-10)
    assert len(pivots) == 6
    np.testing.assert_allclose(factor.T @ factor, gram, atol=1e-12)
    np.testing.assert_allclose(
        gram[:, pivots] @ upper_inverse(np.triu(factor[:, pivots])), factor.T, atol=1e-12
    )
