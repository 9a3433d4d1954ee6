"""Eighteen IV designs. The order of their random draws fixes the data that a seed gives."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from npivo.arrays import Floats
from npivo.data.options import check_choice
from npivo.datasets.draws import TEST_ROWS, Draw, Rng, TrueCurve, correlated, generator, season

_POPULATION_ROWS = 1_000_000


def simulate(name: str, n: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw from a design whose structural function is known.

    Parameters
    ----------
    name : str
        One of `DESIGNS`.
    n : int
        The number of rows to fit on.
    seed : int

    Returns
    -------
    data : DataFrame
        The outcome ``y``, treatments ``x1, ...``, instruments ``z1, ...`` and covariates
        ``o1, ...``.
    truth : DataFrame
        2,000 fresh treatments and covariates with the true ``f``, and its ``effect``: the slope in
        ``x1``, or the contrast where that is binary. For ``"demand"`` the rows are the published
        grid of 2,800 points. ``"step"`` has a jump, which its slope misses.

    Examples
    --------
    >>> import npivo
    >>> data, truth = npivo.datasets.simulate("weak", 500)
    >>> list(data), list(truth)
    (['y', 'x1', 'z1', 'o1'], ['x1', 'o1', 'f', 'effect'])
    """
    design, rng = _design(name), generator(n, seed)
    data = design(rng, int(n)).observed()
    return data, (_demand_grid() if name == "demand" else design(rng, TEST_ROWS)).truth()


def formula(name: str) -> str:
    """The formula that fits a design of `simulate`.

    Examples
    --------
    >>> import npivo
    >>> npivo.datasets.formula("two_treatments")
    'y ~ o1 + [x1 + x2 ~ z1 + z2]'
    """
    columns = _design(name)(generator(1, 0), 1).observed().columns
    x, z, o = ([column for column in columns if column[0] == role] for role in "xzo")
    return "y ~ " + " + ".join([*o, f"[{' + '.join(x)} ~ {' + '.join(z)}]"])


@cache
def average_effect(name: str) -> float:
    """The mean of a design's ``effect`` over a million draws.

    Examples
    --------
    >>> import npivo
    >>> round(npivo.datasets.average_effect("weak"), 2)
    0.8
    """
    population = _design(name)(np.random.default_rng(0), _POPULATION_ROWS)
    return float(population.truth()["effect"].mean())


def _design(name: str) -> Callable[[Rng, int], Draw]:
    return _DESIGNS[check_choice("name", name, _DESIGNS)]


def _sales(time: Floats, customer: Floats, price: Floats) -> Floats:
    return 100 + (10 + price) * customer * season(time) - 2 * price


def _demand(rng: Rng, n: int, spread: float, correlation: float) -> Draw:
    """Airline tickets, priced on fuel cost (Hartford et al. 2017)."""
    time = rng.uniform(0, 10, n)
    customer = rng.integers(1, 8, n).astype(float)
    fuel, shock = rng.normal(size=(2, n))
    price = 25 + (fuel + 3) * season(time) + shock
    noise = spread * correlated(rng, shock, correlation)
    return Draw(partial(_sales, time, customer), noise, [price], [fuel], [time, customer])


def _demand_grid() -> Draw:
    grid = np.meshgrid(
        np.linspace(10, 25, 20), np.linspace(0, 10, 20), np.arange(1.0, 8), indexing="ij"
    )
    price, time, customer = np.reshape(grid, (3, -1))
    return Draw(partial(_sales, time, customer), 0 * price, [price], [], [time, customer])


def _sigmoid(rng: Rng, n: int) -> Draw:
    """Chen and Christensen (2018)."""
    latent, shock = rng.normal(size=(2, n))
    return Draw(
        lambda x: np.log(np.abs(16 * x - 8) + 1) * np.sign(x - 0.5),
        correlated(rng, shock, 0.5),
        [ndtr((latent + shock) / np.sqrt(2))],
        [ndtr(latent)],
    )


def _one_curve(f: TrueCurve, rng: Rng, n: int) -> Draw:
    """Bennett, Kallus and Schnabel (2019). Only the first of two instruments matters."""
    z = rng.uniform(-3, 3, (2, n))
    confounder, in_x, in_y = rng.normal(size=(3, n))
    return Draw(f, confounder + 0.1 * in_y, [z[0] + confounder + 0.1 * in_x], z)


def _waves(along_x: float, along_o: float, rng: Rng, n: int) -> Draw:
    """Many waves along one side of the unit square, and half a wave along the other."""
    latent, shock = rng.normal(size=(2, n))
    o = rng.uniform(size=n)
    wave = np.cos(2 * np.pi * along_o * o)
    return Draw(
        lambda x: np.sin(2 * np.pi * along_x * x) * (1 + 0.5 * wave) + wave,
        correlated(rng, shock, 0.8),
        [ndtr(0.85 * latent + 0.45 * shock + 0.3 * np.sin(2 * np.pi * o))],
        [ndtr(latent)],
        [o],
    )


def _many_covariates(rng: Rng, n: int) -> Draw:
    """f depends on two covariates of ten; a third moves the treatment."""
    o = rng.normal(size=(10, n))
    z, shock = rng.normal(size=(2, n))
    return Draw(
        lambda x: np.tanh(x) * (1 + 0.5 * o[0]) + np.sin(o[1]) + 0.3 * o[0],
        correlated(rng, shock, 0.8),
        [z + 0.5 * o[0] + 0.5 * o[2] + 0.7 * shock],
        [z],
        o,
    )


def _binary(rng: Rng, n: int) -> Draw:
    """A trial with imperfect compliance, whose effect differs between people."""
    o = rng.uniform(-1, 1, (5, n))
    offered = rng.integers(0, 2, n).astype(float)
    keenness = rng.normal(size=n)
    return Draw(
        lambda x: x * (2 * expit(4 * o[0]) + 0.5 * o[1]) + np.sin(2 * o[2]),
        correlated(rng, keenness, 0.7),
        [(2 * offered - 1 + 0.5 * o[0] + keenness > 0).astype(float)],
        [offered],
        o,
    )


def _two_treatments(rng: Rng, n: int) -> Draw:
    """Two prices with a cost shifter each, and noise whose spread follows the first."""
    costs, shocks = rng.normal(size=(2, 2, n))
    o = rng.uniform(-1, 1, n)
    prices = costs + 0.3 * costs[::-1] + 0.6 * shocks + 0.3 * o
    return Draw(
        lambda x: -2 * np.tanh(x * (0.7 + 0.3 * o)) + 0.5 * prices[1] + 0.2 * x * prices[1] + o**2,
        (0.5 + expit(2 * costs[0])) * correlated(rng, shocks.sum(axis=0) / np.sqrt(2), 0.8),
        prices,
        costs,
        [o],
    )


def _weak(rng: Rng, n: int) -> Draw:
    """A first-stage R-squared of 0.06."""
    z, shock, o = rng.normal(size=(3, n))
    return Draw(
        lambda x: 0.8 * x - 0.1 * x**2 + np.cos(o),
        correlated(rng, shock, 0.7),
        [0.25 * z + 0.3 * o + 0.92 * shock],
        [z],
        [o],
    )


def _spreading(rng: Rng, n: int) -> Draw:
    """The first stage's noise grows with the instrument, which breaks a control function."""
    z, shock = rng.normal(size=(2, n))
    o = rng.uniform(-1, 1, n)
    return Draw(
        lambda x: 2 * np.tanh(x / 2) * (1 + 0.5 * o) + o**2,
        correlated(rng, shock, 0.9),
        [z + (0.2 + 1.3 * expit(3 * z)) * shock + 0.3 * o],
        [z],
        [o],
    )


def _random_slope(rng: Rng, n: int) -> Draw:
    """The confounder is the response to the instrument itself, so no control function exists."""
    z, response, shock = rng.normal(size=(3, n))
    o = rng.uniform(-1, 1, n)
    return Draw(
        lambda x: np.sin(x) + 0.5 * x * o + np.abs(o),
        correlated(rng, response, 0.9),
        [(1 + 0.5 * response) * z + 0.3 * shock + 0.3 * o],
        [z],
        [o],
    )


def _false_bump(rng: Rng, n: int) -> Draw:
    """f is straight; the noise has a bump in the treatment, less its mean given the instrument."""
    z, shock = rng.normal(size=(2, n))
    o = rng.uniform(-1, 1, n)
    treatment = z + 0.5 * shock
    narrow, blurred = 0.3**2, 0.3**2 + 0.5**2
    bump = np.exp(-(treatment**2) / (2 * narrow))
    bump -= np.sqrt(narrow / blurred) * np.exp(-(z**2) / (2 * blurred))
    noise = 2 * bump + 0.6 * correlated(rng, shock, 0.5)
    return Draw(lambda x: -0.7 * x + o**2, noise, [treatment], [z], [o])


def _false_ripple(rng: Rng, n: int) -> Draw:
    """The noise has a wave in the treatment that is almost too fine for the instrument."""
    z, shock = rng.normal(size=(2, n))
    o = rng.uniform(-1, 1, n)
    treatment = z + 0.45 * shock
    ripple = np.cos(4 * treatment) - np.cos(4 * z) * np.exp(-0.5 * (4 * 0.45) ** 2)
    noise = 0.9 * ripple + 0.6 * correlated(rng, shock, 0.5)
    return Draw(lambda x: np.tanh(x) + 0.5 * o, noise, [treatment], [z], [o])


def _dense_controls(rng: Rng, n: int) -> Draw:
    """Twelve covariates with small direct effects: if shrunk away, they act as instruments."""
    numbers = rng.normal(size=(4, n))
    dummies = (rng.uniform(size=(8, n)) < 0.3).astype(float)
    z = rng.integers(0, 2, n).astype(float)
    shock = rng.normal(size=n)
    background = 0.4 * numbers.sum(axis=0) + 0.8 * dummies.sum(axis=0)
    return Draw(
        lambda x: 0.5 * x + 0.15 * background,
        correlated(rng, shock, 0.5),
        [0.5 * z + background + shock],
        [z],
        [*numbers, *dummies],
    )


_DESIGNS: dict[str, Callable[[Rng, int], Draw]] = {
    "demand": partial(_demand, spread=1.0, correlation=0.5),
    "demand_noisy": partial(_demand, spread=100.0, correlation=0.9),
    "sigmoid": _sigmoid,
    "abs": partial(_one_curve, np.abs),
    "sin": partial(_one_curve, np.sin),
    "step": partial(_one_curve, lambda x: np.where(x < 0, 1.0, 2.5)),
    "linear": partial(_one_curve, np.positive),
    "rough_o": partial(_waves, 0.5, 4.0),
    "rough_x": partial(_waves, 2.0, 0.5),
    "many_covariates": _many_covariates,
    "binary": _binary,
    "two_treatments": _two_treatments,
    "weak": _weak,
    "spreading": _spreading,
    "random_slope": _random_slope,
    "false_bump": _false_bump,
    "false_ripple": _false_ripple,
    "dense_controls": _dense_controls,
}
DESIGNS = tuple(_DESIGNS)
