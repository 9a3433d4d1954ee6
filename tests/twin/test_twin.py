"""The default estimator against a dense implementation that follows docs/method.md alone.

The twin was written by a model that had the page and not the package. Keep it so: where the two
disagree, mend the page or the package, and change the twin only to follow the page.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.twin.handover import CASES, handover
from tests.twin.inference import reproduce


@pytest.mark.parametrize("case", CASES)
def test_the_method_page_gives_the_fits_numbers(case):
    given, fit = handover(case)
    twin = reproduce(given)
    stage_one = "index", "spread", "surprise", "plain_instrument", "instrument"
    for name in *stage_one, "stage_two_curve", "own_curve":
        assert_allclose(fit[name], twin[name], atol=1e-4, err_msg=name)
    for name in "effect", "dose_response", "points":
        errors = twin[name][1]
        assert_allclose(fit[name] / errors, twin[name] / errors, 0, 1e-4, err_msg=name)
    assert_allclose(fit["interval"], twin["interval"], atol=1e-4 * np.ptp(twin["interval"]))
