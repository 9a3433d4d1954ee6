"""The summary says how the outcome is coded, how rows are weighted and what shapes the curve."""

import numpy as np
import pandas as pd
import pytest

import npivo
from tests.polynomial import draw

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")


def summary(data, weights=None, **settings):
    model = npivo.KernelIV.from_formula("y ~ [x ~ z]", data, weights=weights)
    return " ".join(model.fit(**settings).summary().as_text().split())


def test_which_label_is_one():
    data = draw(200)
    voted = pd.Categorical(np.where(data.y > data.y.median(), "Yes", "No"), ["Yes", "No"])
    text = summary(data.assign(y=voted, x=np.where(data.x > 0, "on", "off")))
    assert "y is 1 for 'No' and 0 for 'Yes'; x is 1 for 'on' and 0 for 'off'" in text
    assert "risk differences, in the probability that y = No" in text


def test_weights_risk_differences_and_the_control_function_are_named_only_where_they_apply():
    data = draw(200).assign(mass=np.linspace(1, 2, 200))
    full = summary(data.assign(y=1 * (data.y > data.y.median())), "mass")
    plain = summary(data, pilot=False)
    for phrase in "sampling weights 'mass'", "probability that y = 1", "control function":
        assert phrase in full
        assert phrase not in plain
