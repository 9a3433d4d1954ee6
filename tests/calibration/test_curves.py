"""A curve claims no more detail than the instruments can confirm."""

import numpy as np

from tests.calibration.fits import fit


def test_the_band_holds_a_bend_when_a_gene_score_explains_two_percent_of_the_exposure():
    def risk(bmi):
        return np.where(bmi < 25, 0.012, 0.003) * (bmi - 25) ** 2

    def band_holds(seed):
        score, u, v, e, age = np.random.default_rng(seed).normal(size=(5, 20_000))
        bmi, doses = 27 + 4.5 * (0.14 * score + 0.6 * u + 0.79 * v), np.arange(18, 37)
        data = {"score": score, "age": age, "bmi": bmi, "y": risk(bmi) + 0.6 * u + 0.8 * e}
        curve = fit("y ~ age + [bmi ~ score]", data).dose_response(at=doses)
        lower, upper = curve.conf_int(uniform=True).to_numpy().T
        return np.all((lower < risk(doses)) & (risk(doses) < upper))

    # A coverage of 0.95 fails this 2% of the time, and one of 0.68 passes it 2% of the time.
    assert sum(map(band_holds, range(30))) >= 26


def test_an_instrument_that_cannot_predict_a_square_counts_at_most_two_directions():
    z, u, e = np.random.default_rng(0).normal(size=(3, 20_000))
    x = 0.14 * z + u
    results = fit("y ~ [x ~ z]", {"z": z, "x": x, "y": x + u + e})
    assert results.first_stage["directions"].iloc[0] <= 2
