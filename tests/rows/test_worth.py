import numpy as np
import pytest

from npivo.rows.block import Block
from npivo.rows.worth import mean_copies, without_copies


def block_of(y, x, z):
    none = np.empty((len(y), 0))
    return Block(
        1.0 * y, 1.0 * x[:, None], 1.0 * z[:, None], none, none, none.astype(int), np.ones(len(y))
    )


RNG = np.random.default_rng(0)
DISCRETE, CONTINUOUS = RNG.integers(2, size=(3, 300)), RNG.normal(size=(3, 300))


@pytest.mark.parametrize("y", [DISCRETE[0], CONTINUOUS[0]])
@pytest.mark.parametrize("z", [DISCRETE[2], CONTINUOUS[2]])
def test_rows_that_agree_by_chance_are_no_copies(y, z):
    assert mean_copies(block_of(y, DISCRETE[1], z)) == 1


@pytest.mark.parametrize(("y", "z"), [(DISCRETE[0], CONTINUOUS[2]), (CONTINUOUS[0], DISCRETE[2])])
def test_copies_are_counted_and_become_weights(y, z):
    counts = np.arange(300) % 3 + 1
    copies = block_of(y, DISCRETE[1], z).take(np.repeat(np.arange(300), counts))
    assert mean_copies(copies) == pytest.approx(counts @ counts / counts.sum())
    merged = without_copies(copies)
    assert merged.y.tolist() == y.tolist()
    assert merged.weights.tolist() == (counts / 2).tolist()
