"""Absorbed factors against dense dummies."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from npivo.rows.block import Block
from npivo.rows.fold import Rows
from npivo.rows.sums import Summer

ROWS = 6000  # several blocks


def columns(block):
    return np.column_stack([np.ones(len(block)), block.x, block.y])


@pytest.mark.parametrize("levels", [(), (60,), (60, 25), (30, 20, 7)])
def test_products_equal_those_of_residuals_on_dummies(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (ROWS, len(levels)))
    x, weights = rng.normal(size=(ROWS, 2)), rng.uniform(0.2, 1.8, ROWS)
    y, nothing = x[:, 0] + np.sin(codes).sum(axis=1) + 2, np.empty((ROWS, 0))
    block = Block(y, x, nothing, nothing, nothing, codes, weights / weights.mean())
    schema = SimpleNamespace(
        absorbed=[SimpleNamespace(levels=range(count), sloped=False) for count in levels]
    )
    gram, effects = Summer(schema, Rows.of(block)).products(columns)

    values, root = columns(block), np.sqrt(block.weights)[:, None]
    dummies = [np.eye(count)[column] for count, column in zip(levels, codes.T, strict=True)]
    dummies = np.hstack([np.ones((ROWS, 1)), *dummies])
    within = values - dummies @ np.linalg.lstsq(dummies * root, values * root, rcond=1e-10)[0]
    within += np.average(values, axis=0, weights=weights)
    assert_allclose(effects.remove(block, columns(block)), within, atol=1e-6)
    assert_allclose(gram / ROWS, (within * root).T @ (within * root) / ROWS, atol=1e-8)
