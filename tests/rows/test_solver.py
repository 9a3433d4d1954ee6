"""Large systems of fixed effects against a direct sparse solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import spsolve

from npivo.rows.solver import solver_of

RNG = np.random.default_rng(0)
ROWS = np.arange(24_000)
WORKERS = ROWS // 6
LINKS = {
    "random": [WORKERS, RNG.integers(1800, size=len(ROWS))],
    "few movers": [WORKERS, RNG.integers(1800, size=len(ROWS))[ROWS - ROWS % 6 * (ROWS % 17 > 0)]],
    "a chain": [WORKERS, (ROWS + 3) // 6],
    "a ring": [WORKERS, (WORKERS // 2 + RNG.integers(12, size=len(ROWS))) % 2000, ROWS % 6],
    "nested": [WORKERS, WORKERS // 2, ROWS % 6],
    "three": [WORKERS, *RNG.integers(900, size=(2, len(ROWS)))],
}


@pytest.mark.parametrize("links", LINKS)
def test_the_fitted_values_are_those_of_a_direct_solve(links):
    dummies = sparse.hstack([sparse.csr_array((ROWS * 0 + 1.0, (ROWS, c))) for c in LINKS[links]])
    normal = sparse.csr_array(dummies.T @ dummies)
    normal = normal + sparse.diags_array(1e-10 * normal.diagonal() + 1e-12)
    values = np.column_stack([RNG.normal(size=len(ROWS)), np.sin(WORKERS), ROWS * 0])
    factors = np.concatenate([np.full(c.max() + 1, k) for k, c in enumerate(LINKS[links])])
    found = solver_of(normal, factors)(dummies.T @ values)
    expected = spsolve(normal.tocsc(), dummies.T @ values, "MMD_AT_PLUS_A")
    assert_allclose(dummies @ found, dummies @ expected, atol=1e-6)
