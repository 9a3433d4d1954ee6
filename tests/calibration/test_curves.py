"""A curve claims no more detail than the instruments can confirm."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

from npivo.curve.idioms import inputs, squared_norm
from npivo.instrumental.curve_errors import confront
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


def test_what_the_landmarks_miss_widens_a_point_and_not_an_average_over_the_covariates():
    z, u, e, o = np.random.default_rng(0).normal(size=(4, 500))
    data = {"z": z, "x": z + u, "o": o, "y": (z + u) * (1 + o) + u + e}
    plain, coarse = (fit("y ~ o + [x ~ z]", data) for _ in range(2))
    curve = coarse._analysis.curve
    (x,) = inputs(coarse._analysis.schema, "x")
    coarse._analysis.curve = replace(curve, scatter=curve.scatter + squared_norm(x))
    point, step = pd.DataFrame({"x": [2.0], "o": [0.0]}), {"x": (-1, 2)}
    assert coarse.get_prediction(point).se_mean[0] > 3 * plain.get_prediction(point).se_mean[0]
    assert_frame_equal(coarse.avg_comparisons(step), plain.avg_comparisons(step))
    assert_frame_equal(*(each.dose_response().summary_frame() for each in (coarse, plain)))


def test_a_curve_far_beyond_the_instruments_error_gets_no_trust():
    rng = np.random.default_rng(0)
    z, u, e = rng.normal(size=(3, 2000))
    tuned = fit("y ~ [x ~ z]", {"z": z, "x": z + u, "y": z + 2 * u + e})._analysis.fit
    own, wild = (confront(tuned.system, tuned.curve.coefficients, 0.0).coefficients for _ in "ab")
    wild[tuned.system.parts.treatments.stop] += 100
    assert np.abs(confront(tuned.system, wild, 0.7).coefficients - own).max() < 0.01
