import warnings

import pytest

import npivo


@pytest.fixture(autouse=True)
def _hard_inputs_may_warn():
    with warnings.catch_warnings(action="ignore", category=npivo.NpivoWarning):
        yield
