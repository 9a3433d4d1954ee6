"""The shortcuts of very large samples, against the same fit on all the rows."""

import numpy as np
import pytest

import npivo
from npivo.default import sketch


@pytest.fixture(scope="module")
def fits():
    data, truth = npivo.datasets.simulate("spreading", 90_000, seed=7)
    model = npivo.KernelIV.from_formula("y ~ o1 + [x1 ~ z1]", data)
    sketched = model.fit()
    sketched.summary()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sketch, "FEWEST_ROWS_TO_SKETCH", 10**9)
        whole = model.fit()
        whole.summary()
    return sketched, whole, truth.head(200)


def test_the_curve_moves_by_a_small_part_of_its_error(fits):
    sketched, whole, new = fits
    exact = whole.get_prediction(new).summary_frame()
    gaps = (sketched.predict(new) - exact["mean"]) / exact["mean_se"]
    assert 0 < np.sqrt(np.mean(gaps**2)) < 0.3


def test_errors_along_the_curve_agree(fits):
    """Smooth kernels have a great amplitude here, so rounding could swamp the errors."""
    sketched, whole = (each.get_prediction(fits[2]).summary_frame()["mean_se"] for each in fits[:2])
    np.testing.assert_allclose(sketched, whole, rtol=0.2)


def test_the_average_effect_and_its_error_agree(fits):
    sketched, whole, _ = fits
    assert abs(sketched.params - whole.params).item() < 0.2 * whole.bse.item()
    assert sketched.bse.item() == pytest.approx(whole.bse.item(), rel=0.02)


def test_linear_2sls_is_exact(fits):
    sketched, whole = (each._analysis.diagnostics.linear_2sls.estimates for each in fits[:2])
    assert sketched == pytest.approx(whole, rel=1e-8)
