from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from npivo.curve.idioms import dummies
from npivo.curve.nodes import (
    Clip,
    Constant,
    Cosine,
    Evaluation,
    Exp,
    Input,
    KernelAt,
    LevelTable,
    Spline,
    Stack,
    Step,
)
from npivo.kernels import Gaussian, Linear, Matern
from npivo.rows.block import Block

rng = np.random.default_rng(0)
VALUES, CODES = rng.normal(size=(40, 2)), rng.integers(3, size=(40, 2))
WEIGHTS, LANDMARKS, TABLE = (
    rng.normal(size=(2, 50)),
    rng.normal(size=(4, 2)),
    rng.normal(size=(6, 2)),
)
KNOTS = np.linspace(-4, 4, 7)
CUBIC = CubicSpline(KNOTS, rng.normal(size=(7, 3)), bc_type="natural")
X, CUTS = Input("x", 2), np.array([0.0, 0.5])

CASES = {
    "affine": ((X * [2, 3] - 1) @ WEIGHTS, lambda x: (x * [2, 3] - 1) @ WEIGHTS),
    "vector": (X @ WEIGHTS[:, 0], lambda x: x @ WEIGHTS[:, :1]),
    "stack": (Stack((Constant(1.0), X[::-1])), lambda x: np.c_[np.ones(len(x)), x[:, ::-1]]),
    "sum": (X[0] - Stack((X[1], X[1])), lambda x: x[:, [0]] - x[:, [1, 1]]),
    "product": (X * Exp(X[0]), lambda x: x * np.exp(x[:, [0]])),
    "clip": (Clip(X, -CUTS, 1.0), lambda x: x.clip(-CUTS, 1)),
    "cosine network": (Cosine(X @ WEIGHTS + 0.3), lambda x: np.cos(x @ WEIGHTS + 0.3)),
    "rule": (
        Step(X[0], CUTS) * (Constant(1.0) - Step(X[1], CUTS)),
        lambda x: 1.0 * ((x[:, [0]] > CUTS) & (x[:, [1]] <= CUTS)),
    ),
    "spline": (Spline(X[0], KNOTS, CUBIC(KNOTS), CUBIC(KNOTS, 2)), lambda x: CUBIC(x[:, 0])),
    "levels": (
        LevelTable(np.array([0, 3]), TABLE),
        lambda x: TABLE[CODES[:, 0]] + TABLE[3 + CODES[:, 1]],
    ),
    "dummies": (dummies(Input("absorbed", 2)[1], 3), lambda x: np.eye(3)[CODES[:, 1]]),
} | {
    str(kernel): (
        KernelAt(X @ WEIGHTS[:, :2], kernel, LANDMARKS),
        lambda x, kernel=kernel: kernel(x @ WEIGHTS[:, :2], LANDMARKS),
    )
    for kernel in (Gaussian((1.0, 2.0)), Matern(1.0, nu=2.5), Linear())
}


def block_of(x):
    none = np.empty((len(x), 0))
    return Block(x[:, 0], x, none, none, none, CODES, np.ones(len(x)))


@pytest.mark.parametrize("case", CASES)
def test_values_and_slopes_agree_with_numpy(case):
    node, twin = CASES[case]
    assert node.width == twin(VALUES).shape[1]
    assert_allclose(Evaluation(block_of(VALUES)).value(node), twin(VALUES), atol=1e-12)
    for column, step in enumerate(1e-6 * np.eye(2)):
        at = Evaluation(block_of(VALUES), SimpleNamespace(role="x", start=column))
        difference = (twin(VALUES + step) - twin(VALUES - step)) / 2e-6
        assert at.dense_slope(node).shape == difference.shape
        assert_allclose(at.dense_slope(node), difference, atol=1e-7)


def test_a_shared_node_is_evaluated_once():
    node = X
    for _ in range(60):  # as a tree, it would have 2^60 leaves
        node = node + node
    assert_array_equal(Evaluation(block_of(VALUES)).value(node), VALUES * 2.0**60)


def test_a_spline_refuses_arrays_that_its_loop_would_overrun():
    with pytest.raises(ValueError, match="each of two or more knots"):
        Spline(X[0], KNOTS, TABLE, TABLE)
