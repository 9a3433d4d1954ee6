"""The strength check that both estimators share."""

import re

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from statsmodels.regression.linear_model import OLS

import npivo
from npivo.instrumental.strength import conditional_first_stages, named_if_weak, weak_notes


def test_each_f_is_sanderson_and_windmeijers():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 3))
    x = z @ [[0.5, 0.4], [0.2, 0.3], [0.0, 0.1]] + rng.normal(size=(400, 2))
    columns, select = np.hstack([x, z]), np.eye(5)
    stages = conditional_first_stages(columns.T @ columns, select[:, :2], select[:, 2:], 0)
    for own, stage in enumerate(stages):
        left = IV2SLS(x[:, own], None, x[:, 1 - own], z).fit().resids
        # Of three instruments, the other treatment takes one.
        assert stage.classical_f(400) == pytest.approx(OLS(left, z).fit().fvalue * 3 / 2)


def test_the_warning_names_four_weak_treatments_and_counts_the_rest():
    reasons = [named_if_weak(f"x{f}", f) for f in (10, 1, 2, 3, 4, 5, 9)]
    (note,) = weak_notes(reasons, proximal=False)
    assert re.findall(r"'(x\d+)'", note) == ["x1", "x2", "x3", "x4"] and "and 2 more" in note
    assert weak_notes(reasons[:1], proximal=False) == ()


@pytest.mark.parametrize("model", [npivo.KernelIV, npivo.Kernel2SLS])
def test_both_estimators_warn_of_treatments_that_the_instruments_move_alike(model):
    z, c, u, v, e = np.random.default_rng(0).normal(size=(5, 500))
    x, w = z + c + u, z + c + v
    data = pd.DataFrame({"y": x + w + u + e, "x": x, "w": w, "z": z, "c": c})
    with pytest.warns(npivo.WeakInstrumentWarning, match=r"weak for 'x' \(.*\), 'w' \("):
        model.from_formula("y ~ [x + w ~ z + c]", data).fit(rank=30)
