"""A stored curve has the columns that its estimator fitted, and their derivatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from npivo.inference.terms import Setting, intervene
from tests.calibration.fits import fit
from tests.polynomial import draw
from tests.storage.test_schema import FITS

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


@pytest.mark.parametrize("controls", ["", "+ linear(C(site))"])
def test_the_stored_columns_are_those_that_were_fitted(controls):
    z, u, e, a, b, c = np.random.default_rng(0).normal(size=(6, 2000))
    hidden = a * b + 2 * ((a > 0.5) & (c < 0)) + np.sin(a + b + c)
    x = z + hidden + u
    data = {"z": z + hidden, "x": x, "a": a, "b": b, "c": c, "site": np.arange(2000) % 80}
    data["y"] = np.sin(x) * (1 + b) + hidden + 0.5 * u + 0.2 * e
    analysis = fit(f"y ~ a + b + c {controls} + [x ~ z]", data)._analysis
    system, block = analysis.fit.system, analysis.rows.block
    fitted = system.columns(block)[:, system.parts.curve]
    assert_allclose(analysis.curve.features(block), fitted, 1e-7, 1e-7)


@pytest.mark.parametrize("name", FITS)
def test_the_stored_slopes_are_the_differences_of_the_columns(name):
    analysis = FITS[name](draw(600).assign(many=lambda d: d.index % 301))._analysis
    curve, block, step = analysis.curve, analysis.rows.block, 1e-5
    for variable in {*analysis.schema.treatments, *analysis.schema.o}:
        if variable.kind == "continuous":
            up, down = (
                curve.features(intervene(block, (Setting(variable, np.array([move]), True),)))
                for move in (step, -step)
            )
            same = np.isclose(
                curve.slope_features(block, variable), (up - down) / (2 * step), 1e-3, 1e-3
            )
            assert same.all(axis=1).mean() > 0.98  # a few rows sit on a kink or a rule's edge
