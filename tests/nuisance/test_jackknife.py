"""The jackknife against refitting without each row."""

import numpy as np
from numpy.testing import assert_allclose

from npivo.nuisance.jackknife import jackknife_of
from npivo.rows.block import Block
from npivo.rows.levels import no_effects

ROWS = 120


def own_parts(instruments):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(ROWS, instruments))
    z -= z.mean(axis=0)
    x = z.sum(axis=1) + rng.normal(size=ROWS)
    values = np.column_stack([np.full(ROWS, 1e3), z, x - x.mean()])
    jackknife = jackknife_of(
        values.T @ values, 1, np.eye(instruments + 1), no_effects(instruments + 2), 1.0
    )
    none = np.empty((ROWS, 0))
    block = Block(x, none, z, none, none, none.astype(int), np.ones(ROWS))
    return z, values[:, -1], jackknife(block, values), jackknife


def ridge(z, x):
    return np.linalg.solve(z.T @ z + np.eye(z.shape[1]), z.T @ x)


def test_a_row_is_left_out_in_every_direction_but_the_fits_own():
    z, x, own, jackknife = own_parts(15)
    slopes, precision = ridge(z, x), z.T @ z + np.eye(15)
    # A fit that is held fixed along `slopes`, and refitted without the row in the other directions.
    others = np.linalg.svd((precision @ slopes)[None])[2][1:].T
    for row in range(0, ROWS, 10):
        kept = np.arange(ROWS) != row
        columns, target = z[kept] @ others, x[kept] - z[kept] @ slopes
        change = np.linalg.solve(
            columns.T @ columns + others.T @ others, columns.T @ target - others.T @ slopes
        )
        assert_allclose(own[row], -z[row] @ others @ change, rtol=1e-5, atol=1e-9)
    assert 13 < jackknife.pairs < 14


def test_one_instrument_needs_no_jackknife():
    assert not own_parts(1)[2].any()
