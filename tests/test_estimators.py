"""Each estimator's stored curve is its own curve, column for column."""

from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from tests.polynomial import draw
from tests.storage.test_schema import FITS

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


@pytest.mark.parametrize("name", FITS)
def test_the_stored_curve_is_the_estimators_own(name):
    analysis = FITS[name](draw(600).assign(many=lambda d: d.index % 301))._analysis
    stored, own, near = analysis.curve, analysis.fit.curve, analysis.rows.block
    for block in near, replace(near, x=4 * near.x[::-1], o=3 * near.o):
        for part in "features", "offset", "offset_variance":
            expected = getattr(own, part)(block)
            assert_allclose(getattr(stored, part)(block), expected, 1e-7, 1e-7, err_msg=part)
        for variable in {*analysis.schema.treatments, *analysis.schema.o}:
            if variable.kind == "continuous":
                expected = own.slope_features(block, variable)
                assert_allclose(stored.slope_features(block, variable), expected, 1e-7, 1e-7)
