"""With `pilot=False`, the curve has no shape in x that the instruments do not show."""

import numpy as np
import pytest

import npivo

DOSES = np.linspace(-1.5, 1.5, 31)
RIPPLE = 0.3 * np.sin(5 * DOSES)


@pytest.fixture(scope="module")
def curves():
    """Of a ripple that a control function sees, and that survives the first stage at 1e-5."""
    z, u, e = np.random.default_rng(0).normal(size=(3, 3000))
    x = z + u
    model = npivo.KernelIV(x + 0.3 * np.sin(5 * x) + 0.5 * u + 0.3 * e, x, z)
    return {pilot: model.fit(pilot=pilot).dose_response(at=DOSES) for pilot in (True, False)}


def test_only_the_pilot_lends_the_curve_detail_that_the_instruments_cannot_see(curves):
    def share(curve):
        return (curve.predicted_mean - DOSES) @ RIPPLE / (RIPPLE @ RIPPLE)

    assert share(curves[True]) > 0.3
    assert abs(share(curves[False])) < 0.15


def test_the_band_still_holds_that_detail(curves):
    lower, upper = curves[False].conf_int(uniform=True).to_numpy().T
    truth = DOSES + RIPPLE
    assert np.all((lower < truth) & (truth < upper))
