import numpy as np
from numpy.testing import assert_allclose

from npivo._compiled.cosine import cosine


def test_the_cosine_equals_numpys():
    angles = np.random.default_rng(0).normal(size=(500, 7)) * np.geomspace(1e-3, 100, 7)
    assert_allclose(cosine(angles), np.cos(angles), rtol=0, atol=1e-13)
    assert cosine(angles[:, :0]).shape == (500, 0)
