"""The forms that shocks, treatments and effects take."""

import numpy as np
from scipy.special import expit

LINKS = {
    "plain": lambda s: s,
    "binary": lambda s: (s > 0.2) * 1.0,
    "skewed": lambda s: 1.5 * np.exp(0.5 * s.clip(max=5)) - 1.7,
    "share": lambda s: 3 * expit(2 * s) - 1.5,
    "rounded": lambda s: np.round(2 * s.clip(-2.5, 2.5)) / 2,
    "zeros": lambda s: np.maximum(s + 0.6, 0),
}


def shock(rng, kind, n):
    """Mean 0 and variance 1."""
    if kind == "skewed":
        return (rng.gamma(3, 1, n) - 3) / np.sqrt(3)
    if kind == "heavy":
        return rng.standard_t(5, n) / np.sqrt(5 / 3)
    if kind == "bimodal":
        return 0.85 * rng.choice([-1.0, 1.0], n) + 0.527 * rng.normal(size=n)
    return rng.normal(size=n)


def treatment_curve(rng, traits):
    """What a dose x does to the outcome of a row with the covariates o."""
    centre, pace = rng.uniform(-0.5, 0.8), rng.uniform(0.8, 2.5)
    shape = {
        "line": lambda x: 0.6 * x,
        "saturating": lambda x: np.tanh(pace * (x - centre) / 1.5),
        "bowl": lambda x: np.sqrt(1 + (x - centre) ** 2),
        "kink": lambda x: np.maximum(x - centre - 0.013, 0),
        "wave": lambda x: 0.3 * x + 0.6 * np.sin(pace * x + 4 * centre),
    }[traits["curve"]]
    return lambda x, o: shape(x) * (1 + 0.6 * np.tanh(o[:, 0]) * (traits["moderated"] == "yes"))
