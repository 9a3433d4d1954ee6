"""Draw a world's traits from their odds, and check those that a caller fixes."""

import numpy as np

from .backgrounds import BACKGROUNDS, FURTHER_BACKGROUNDS
from .sampling import BY_CLUSTER

COMMON = {
    "rows": {200: 1, 1000: 4, 5000: 3, 40_000: 2},
    "covariates": {1: 2, 3: 3, 6: 3, 15: 2},
    "background": dict.fromkeys(BACKGROUNDS, 2),
}
EFFECT = {
    "treatment": {"plain": 4, "binary": 3, "skewed": 1, "share": 1, "rounded": 1, "zeros": 1},
    "curve": {"line": 3, "saturating": 2, "bowl": 1, "kink": 1, "wave": 1},
    "moderated": {"no": 1, "yes": 1},
}
STRENGTH = {"faint": 1, "modest": 2, "strong": 2}
SHOCK = {"normal": 2, "skewed": 1, "heavy": 1, "bimodal": 1}


def draw(rng, table):
    drawn = {}
    for name, odds in table.items():
        weights = np.array(list(odds.values()), float)
        drawn[name] = list(odds)[rng.choice(len(odds), p=weights / weights.sum())]
    return drawn


def made_feasible(traits):
    """Small samples get the instruments that they need, and a binary treatment has no curve."""
    if traits["rows"] == 1000 and traits["strength"] == "faint":
        traits = traits | {"strength": "modest"}
    if traits["rows"] == 200:
        traits = traits | {"strength": "strong", "covariates": min(traits["covariates"], 6)}
    if traits["treatment"] == "binary":
        traits = traits | {"curve": "line"}
    return traits


def checked(fixed, table):
    """A misspelt trait would otherwise give some other world in silence."""
    for name, value in fixed.items():
        if name not in table:
            raise ValueError(f"{name!r} is no trait; the traits are {list(table)}.")
        further = {"background": FURTHER_BACKGROUNDS, "sampling": [BY_CLUSTER]}
        known = [*table[name], *further.get(name, ())]
        if isinstance(known[0], str) and value not in known:
            raise ValueError(f"{name} cannot be {value!r}; its values are {known}.")
    return fixed
