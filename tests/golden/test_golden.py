import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.golden.fits import FITS, NUMBERS, numbers

PINNED = json.loads(NUMBERS.read_text(encoding="utf-8"))
SHARE = 0.01  # of a standard error: another BLAS rounds otherwise, and tuning magnifies that


@pytest.mark.parametrize("name", FITS)
def test_a_fresh_fit_gives_its_pinned_numbers(name):
    for kind, found in numbers(name).items():
        pinned = np.array(PINNED[name][kind])
        assert_allclose(found / pinned[1], pinned / pinned[1], 0, SHARE, err_msg=kind)
