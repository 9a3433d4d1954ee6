"""Covariates cannot pass for instruments."""

import numpy as np
import pandas as pd

from tests.calibration.fits import covers, fit


def test_products_of_twenty_covariates_that_drive_the_instrument_leave_no_bias():
    def interval_holds(seed):
        rng = np.random.default_rng(seed)
        o, (u, v, e) = rng.normal(size=(3000, 20)), rng.normal(size=(3, 3000))
        products = (o[:, :10] * o[:, 10:]).sum(axis=1) / np.sqrt(10)
        covariates, z = pd.DataFrame(o).add_prefix("o"), v + products
        x = z + u
        data = covariates.assign(z=z, x=x, y=x + products + 0.5 * u + 0.3 * e)
        return covers(fit(f"y ~ {' + '.join(covariates)} + [x ~ z]", data), 1, widest=0.5)

    assert sum(map(interval_holds, range(4))) >= 3
