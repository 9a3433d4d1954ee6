import pickle

import numpy as np
import pandas as pd
import pytest

from npivo.errors import NeedsLinearControlsError, NpivoError, NpivoWarning
from npivo.spelling import MISSING, as_code, spell


@pytest.mark.parametrize(
    ("value", "in_r"),
    [
        (True, "TRUE"),
        (None, "NULL"),
        (pd.NA, "NA"),
        (-np.inf, "-Inf"),
        (2.0, "2"),
        ('True "é"', r'"True \"é\""'),
        (np.array([0.5, np.nan]), "c(0.5, NA)"),
        (pd.array([True, None]), "c(TRUE, NA)"),
        (np.array(3), "3"),
        ([], "list()"),
        ([[1, 2], 3], "list(c(1, 2), 3)"),
        ({"z": (0, 0.1), "log(w)": False}, "list(z = c(0, 0.1), `log(w)` = FALSE)"),
        (np.zeros(1000), f"c({'0, ' * 12}...)"),
    ],
)
def test_a_value_is_written_in_each_language(value, in_r):
    assert as_code(value) == (repr(value), in_r)


@pytest.mark.parametrize("kind", [NpivoError, NpivoWarning])
def test_a_message_is_pythons_and_keeps_its_parts_between_processes(kind):
    raised = pickle.loads(pickle.dumps(kind("Set 'NaN' to ", MISSING, ".")))
    assert raised.args == (str(raised),) == ("Set 'NaN' to NaN.",)
    assert spell(raised.parts, "r") == "Set 'NaN' to NA."


def test_the_terms_to_move_survive_pickling():
    raised = NeedsLinearControlsError("Move it.", terms=("o",))
    assert pickle.loads(pickle.dumps(raised)).terms == ("o",)
