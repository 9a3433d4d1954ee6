import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from npivo import KernelIV
from npivo.datasets import simulate
from npivo.report.pinches import without_pinches

X = np.linspace(-2, 2, 50)


def drawn_width(widths):
    arms = {"conf_low": -1, "conf_high": 1, "band_low": -2, "band_high": 2}
    limits = pd.DataFrame({"estimate": X} | {name: X + arm * widths for name, arm in arms.items()})
    return without_pinches(X, limits)["conf_high"] - X


def test_a_smooth_waist_stays_and_pinches_in_it_are_filled():
    smooth = np.hypot(1, X)
    assert_allclose(drawn_width(smooth), smooth)
    assert_allclose(
        drawn_width(smooth * np.resize([1, 0.8, 0.5, 0.8], 50))[1:-2], smooth[1:-2], 0.06
    )


def test_a_slopes_plot_holds_its_table_and_is_smoother():
    results = KernelIV.from_formula("y ~ [x1 ~ z1 + z2]", simulate("abs", 1000)[0]).fit()
    drawn = results.plot_data("slope")[["conf_low", "conf_high"]].to_numpy()
    table = results.dose_response(slope=True).conf_int().to_numpy()
    assert np.all((drawn - table) * [-1, 1] >= 0)
    bends = [np.diff(np.log(np.diff(each)[:, 0]), 2).max() for each in (drawn, table)]
    assert bends[0] < bends[1] / 2
