"""Intervals allow for weak instruments, and for each treatment on its own."""

import numpy as np

from tests.calibration.fits import covers, fit


def test_ten_instruments_at_an_f_of_eight_cover():
    def interval_holds(seed):
        judge, (v, e) = np.arange(1100) % 11, np.random.default_rng(seed).normal(size=(2, 1100))
        x = 0.08 * (judge - 5) + v
        data = {"judge": judge, "x": x, "y": x + 0.9 * v + 0.44 * e}
        return covers(fit("y ~ [x ~ C(judge)]", data), 1)

    # A coverage of 0.95 fails this 3% of the time, and one of 0.85 passes it 6% of the time.
    assert sum(map(interval_holds, range(100))) >= 91


def test_a_weak_treatment_does_not_widen_a_strong_one():
    z1, z2, u1, u2, e = np.random.default_rng(3).normal(size=(5, 1000))
    strong, weak = z1 + u1, 0.06 * z2 + u2
    y = strong + 0.5 * weak + 0.5 * u1 + e
    data = {"z1": z1, "z2": z2, "strong": strong, "weak": weak, "y": y}
    errors = fit("y ~ [strong + weak ~ z1 + z2]", data).bse
    assert errors["strong"] < 0.2
    assert errors["weak"] > 0.4
