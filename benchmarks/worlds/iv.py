"""Random IV problems. E[e | Z, O] = 0 holds exactly in every one, given any fixed effects.

Published figures name these worlds by their seeds, so the order of the random draws must stay.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from .covariates import Covariates
from .sampling import BY_CLUSTER, group_shocks, sampling_columns
from .shapes import LINKS, shock, treatment_curve
from .traits import COMMON, EFFECT, SHOCK, STRENGTH, checked, draw, made_feasible
from .world import POPULATION, World, columns, names, numbered, truths

TRAITS = {
    **COMMON,
    "assignment": {"random": 1, "follows covariates": 1},
    "instrument": {"continuous": 5, "binary": 2, "several": 1, "many": 1, "judges": 1},
    "strength": STRENGTH,
    "response": {"shift": 3, "spread": 1, "varies by person": 1, "few movers": 1},
    "shock": SHOCK,
    **EFFECT,
    "confounding": {"linear": 3, "curved": 2, "by covariate": 1, "mimics f": 1},
    "sampling": {"independent": 5, "weights": 1, "clusters": 2, "panel": 2},
}
# The mean given (Z, O) of confounding that mimics f is known in this case alone.
_MIMICRY = {"treatment": "plain", "shock": "normal", "response": "shift", "sampling": "independent"}


def traits(seed, **fixed):
    return _traits(_generator(seed), fixed)


def make(seed, **fixed):
    return Population(seed, **fixed).world()


class Population:
    """The mechanism of one world, from which rows are drawn."""

    def __init__(self, seed, **fixed):
        self.rng = rng = _generator(seed)
        self.traits = t = _traits(rng, fixed)
        self.covariates = Covariates(rng, t)
        self.curve = treatment_curve(rng, t)
        self.judges = int(np.clip(t["rows"] / rng.uniform(15, 60), 5, 150))
        self.lean = rng.uniform(0.5, 1.2) * (t["assignment"] != "random")
        pulls = {"faint": 0.15, "modest": 0.38, "strong": 0.9}
        self.pull = pulls[t["strength"]] * rng.uniform(0.8, 1.2)
        self.direct = rng.uniform(0.3, 1.5)
        self.bias = rng.choice([-1, 1]) * rng.uniform(0.4, 0.9)
        self.frequency, self.phase = rng.uniform(1.5, 10), rng.uniform(0, 6.3)
        self.idle = rng.uniform(0.5, 1.2)
        self.periods, clusters = int(rng.choice([3, 6, 20])), int(rng.choice([40, 100]))
        units = max(t["rows"] // self.periods, 30)
        counts = {"clusters": clusters, BY_CLUSTER: clusters, "panel": units}
        if t["sampling"] == BY_CLUSTER:  # a judge with one cluster could not be told from its shock
            self.judges = clusters // 5
        self.groups = counts.get(t["sampling"], 0)

    def world(self):
        t = self.traits
        rows = self.sample(t["rows"], self.groups)
        everyone = self.sample(POPULATION, POPULATION // self.periods if self.groups else 0)
        x, o = everyone["x"].to_numpy(), columns(everyone, "o")
        level = self.direct * self.covariates.on_outcome(o)
        known = truths(lambda dose: self.curve(dose, o) + level, x, o, t["treatment"] == "binary")
        points = everyone[everyone["x"].between(*known["doses"][[0, -1]])].head(400)
        return World(
            t,
            rows,
            self.covariates.terms + ["linear(C(unit) + C(period))"] * ("unit" in rows),
            ["C(z1)"] if t["instrument"] == "judges" else names(rows, "z"),
            lambda frame: self._f(frame["x"].to_numpy(), columns(frame, "o")),
            points=points[["x", *names(points, "o")]].assign(
                f=self._f(points["x"].to_numpy(), columns(points, "o"))
            ),
            everyone=everyone,
            **known,
        )

    def sample(self, n, groups):
        rng, t = self.rng, self.traits
        group, shared, own = group_shocks(rng, n, groups, 3)
        o = self.covariates.draw(rng, n)
        driver = self.covariates.driver(o)
        z, reach = self._instruments(self.lean * driver + shared[0])
        if t["sampling"] == BY_CLUSTER:
            z, reach = z[group], reach[group]
        u, taste = shared[1] + own * shock(rng, t["shock"], n), rng.normal(size=n)
        slope = {"varies by person": 1 + 0.5 * taste, "few movers": 3.0 * (taste > 0.43)}
        spread = 0.4 + 0.9 * expit(2 * reach) if t["response"] == "spread" else 0.8
        centre = self.pull * reach * slope.get(t["response"], 1.0) + 0.4 * driver
        x = LINKS[t["treatment"]](centre + spread * (0.8 * u + 0.6 * rng.normal(size=n)))
        hidden = self._confounding(u, taste, x, centre, o)
        idle = self.idle * (shared[2] + own * shock(rng, t["shock"], n)) * (0.5 + expit(reach))
        frame = pd.DataFrame(
            {"y": self._f(x, o) + (hidden + idle), "x": x}
            | numbered("z", z)
            | numbered("o", o)
            | sampling_columns(rng, t["sampling"], group)
        )
        if t["sampling"] == "panel":  # the units' effects go with their instruments
            trend = 0.3 * (frame["period"] - frame["period"].mean()) / self.periods
            frame["y"] += 2 * shared[0] + trend
        return frame

    def _f(self, x, o):
        return self.curve(x, o) + self.direct * self.covariates.on_outcome(o)

    def _instruments(self, lean):
        """Their columns, and their pull on the treatment, which has a variance near 1."""
        rng, kind, n = self.rng, self.traits["instrument"], len(lean)
        if kind == "binary":
            offer = rng.uniform(size=n) < 0.1 + 0.8 * expit(2.5 * lean)
            return offer[:, None] * 1.0, 2.0 * offer - 1
        if kind == "judges":
            place = ndtr(0.7 * lean + rng.normal(size=n))
            judge = np.minimum(place * self.judges, self.judges - 1).astype(int)
            return judge[:, None], 3.46 * (judge / (self.judges - 1) - 0.5)
        count = {"continuous": 1, "several": 3, "many": 25}[kind]
        z = rng.normal(size=(n, count)) + lean[:, None] / np.sqrt(count)
        return z, z.sum(axis=1) / np.sqrt(count)

    def _confounding(self, u, taste, x, centre, o):
        kind, hidden = self.traits["confounding"], self.bias * u + 0.4 * taste
        if kind == "curved":
            return hidden + 0.3 * (u**2 - 1)
        if kind == "by covariate":
            return hidden * (1 + np.tanh(o[:, 0]))
        if kind == "mimics f":
            damping = np.exp(-((self.frequency * 0.8) ** 2) / 2)
            expected = np.cos(self.frequency * centre + self.phase) * damping
            return hidden + 0.6 * (np.cos(self.frequency * x + self.phase) - expected)
        return hidden


def _generator(seed):
    return np.random.default_rng([seed, 20270102])


def _traits(rng, fixed):
    drawn = draw(rng, TRAITS)
    if "mimics f" in (drawn["confounding"], fixed.get("confounding")):
        drawn |= _MIMICRY
    settled = made_feasible(drawn) | checked(fixed, TRAITS)
    if settled["confounding"] == "mimics f" and not _MIMICRY.items() <= settled.items():
        if "confounding" in fixed:
            raise ValueError(f"Confounding that mimics f needs {_MIMICRY}.")
        settled["confounding"] = "linear"
    return settled
