import warnings

import numpy as np
import pandas as pd
import pytest

import npivo


@pytest.fixture(autouse=True)
def no_numerical_warnings():
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        warnings.simplefilter("ignore", npivo.NpivoWarning)
        yield


@pytest.fixture(scope="session")
def market():
    """log(sales) = 3 - 1.5 log(price) + 0.4 log(income) + 0.3 rain - 0.2 chain, and confounding."""
    z, u, v, e, a, b, rain = np.random.default_rng(0).normal(size=(7, 3000))
    price, income, chain = np.exp(1 + 0.25 * z + 0.1 * u + 0.05 * v), np.exp(0.5 * a), 1 * (b > 0)
    sales = price**-1.5 * income**0.4 * np.exp(3 + 0.3 * rain - 0.2 * chain + 0.2 * u + 0.1 * e)
    columns = {"sales": sales, "price": price, "income": income, "rain": rain, "chain": chain}
    return pd.DataFrame(columns | {"z": z})


@pytest.fixture(scope="session")
def log_log(market):
    formula = "np.log(sales) ~ np.log(income) + chain + linear(rain) + [np.log(price) ~ z]"
    return npivo.KernelIV.from_formula(formula, market).fit()


@pytest.fixture(scope="session")
def risks():
    """The risk is 0.02 + 0.6 x^2, for x between 0 and 1."""
    z, u, chance = np.random.default_rng(1).uniform(size=(3, 6000))
    x = 0.75 * z + 0.25 * u
    y = chance < (0.02 + 0.6 * x**2) + 0.04 * (u - 0.5)
    return npivo.KernelIV.from_formula("y ~ [x ~ z]", {"y": y, "x": x, "z": z}).fit()
