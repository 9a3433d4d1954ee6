"""Random proximal problems, each with an exact bridge function.

A hidden U moves the treatment x, the outcome and both kinds of proxy. The covariates move all of
these, and U. The outcome proxies give a reading of U whose error has mean 0 and is independent of
everything else, or for a binary U has mean 0 given everything else. The outcome is linear in U, or
in a cosine that a normal error only damps, so the reading in place of U gives a bridge.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from .covariates import Covariates
from .sampling import group_shocks, sampling_columns
from .shapes import LINKS, shock, treatment_curve
from .traits import COMMON, EFFECT, SHOCK, STRENGTH, checked, draw, made_feasible
from .world import POPULATION, World, columns, names, numbered, truths

TRAITS = {
    **COMMON,
    "assignment": {"random": 1, "follows covariates": 1},  # of the proxies, given U
    "proxies": {"one": 4, "several": 2, "two confounders": 2, "binary": 2},
    "strength": STRENGTH,
    "proxy_moves_treatment": {"no": 1, "yes": 1},
    "shock": SHOCK,
    **EFFECT,
    "confounding": {"linear": 3, "curved": 2, "by covariate": 1, "by dose": 2},
    "sampling": {"independent": 5, "weights": 1, "clusters": 2},
}


def traits(seed, **fixed):
    return _traits(_generator(seed), fixed)


def make(seed, **fixed):
    return _Population(seed, fixed).world()


class _Population:
    def __init__(self, seed, fixed):
        self.rng = rng = _generator(seed)
        self.traits = t = _traits(rng, fixed)
        self.covariates = Covariates(rng, t)
        self.curve = treatment_curve(rng, t)
        self.binary = t["proxies"] == "binary"
        self.confounders = 2 if t["proxies"] == "two confounders" else 1
        self.copies = 3 if t["proxies"] == "several" else 1  # proxies of a kind for each confounder
        # About the correlation of U with what its proxies of one kind say together.
        loadings = {"faint": 0.5, "modest": 0.7, "strong": 0.87}
        self.loading = loadings[t["strength"]] * rng.uniform(0.93, 1.07)
        self.blur = np.sqrt(1 / self.loading**2 - 1)
        self.lean = rng.uniform(0.5, 1.2) * (t["assignment"] != "random")
        self.push = rng.uniform(0.15, 0.4) * (t["proxy_moves_treatment"] == "yes")
        self.direct, self.idle = rng.uniform(0.3, 1.5), rng.uniform(0.5, 1.2)
        self.bias = rng.choice([-1, 1], self.confounders) * rng.uniform(0.4, 0.9, self.confounders)
        self.frequency, self.phase = rng.uniform(0.6, 1.2), rng.uniform(0, 6.3)
        self.groups = int(rng.choice([40, 100])) * (t["sampling"] == "clusters")

    def world(self):
        t = self.traits
        rows, _ = self._sample(t["rows"], self.groups)
        everyone, u = self._sample(POPULATION, POPULATION * bool(self.groups))
        x, o = everyone["x"].to_numpy(), columns(everyone, "o")
        outcome = self._outcome(o, u, self._wave(u))
        return World(
            t,
            rows,
            self.covariates.terms,
            names(rows, "z"),
            self._bridge,
            outcome_proxies=names(rows, "w"),
            **truths(outcome, x, o, t["treatment"] == "binary"),
        )

    def _sample(self, n, groups):
        """The rows, and their hidden confounders."""
        rng, t = self.rng, self.traits
        group, shared, own = group_shocks(rng, n, groups, 2 + self.confounders)
        o = self.covariates.draw(rng, n)
        driver = self.covariates.driver(o)
        u = np.column_stack([each + own * shock(rng, t["shock"], n) for each in shared[2:]])
        u += 0.3 * np.tanh(o[:, :1])
        if self.binary:
            u = np.where(u > 0, 1.0, -1.0)
        z, w = self._proxies(u, driver), self._proxies(u, self.covariates.other(o))
        index = 0.6 * u.sum(axis=1) / np.sqrt(self.confounders) + self.push * z.mean(axis=1)
        index += 0.4 * driver + 0.7 * (shared[0] + own * rng.normal(size=n))
        x = LINKS[t["treatment"]](index)
        idle = self.idle * (shared[1] + own * shock(rng, t["shock"], n)) * (0.5 + expit(index))
        frame = pd.DataFrame(
            {"y": self._outcome(o, u, self._wave(u))(x) + idle, "x": x}
            | numbered("z", z)
            | numbered("w", w)
            | numbered("o", o)
            | sampling_columns(rng, t["sampling"], group)
        )
        return frame, u

    def _proxies(self, u, background):
        shift = self._shift(background)
        if self.binary:
            return 1.0 * (self.rng.uniform(-1, 1, u.shape) < self.loading * u + shift)
        noise = self.rng.normal(size=(len(u), self.confounders * self.copies))
        return u + shift + self.blur * np.sqrt(self.copies) * noise

    def _shift(self, background):
        """What the covariates add to a proxy. A binary one's chance must stay within [0, 1]."""
        shift = self.lean * background[:, None]
        return (1 - self.loading) * np.tanh(shift) if self.binary else shift

    def _wave(self, u):
        return np.cos(self.frequency * u[:, 0] + self.phase)

    def _outcome(self, o, u, wave):
        """The expected outcome as a function of the dose. It is linear in `u` and in `wave`."""
        kind, hidden = self.traits["confounding"], u @ self.bias
        if kind == "curved":
            hidden = hidden + 0.8 * wave
        if kind == "by covariate":
            hidden = hidden * (1 + np.tanh(o[:, 0]))
        level, gain = self.direct * self.covariates.on_outcome(o), 0.4 * (kind == "by dose")
        return lambda x: self.curve(x, o) + level + hidden * (1 + gain * np.tanh(x))

    def _bridge(self, frame):
        o, w = columns(frame, "o"), columns(frame, "w")
        shift = self._shift(self.covariates.other(o))
        if self.binary:
            reading = (2 * w - 1 - shift) / self.loading
            high, low = self._wave(np.array([[1.0], [-1.0]]))
            wave = (high + low) / 2 + (high - low) / 2 * reading[:, 0]
        else:
            reading = w.reshape(len(w), self.confounders, self.copies).mean(axis=2) - shift
            wave = self._wave(reading) * np.exp((self.frequency * self.blur) ** 2 / 2)
        return self._outcome(o, reading, wave)(frame["x"].to_numpy())


def _generator(seed):
    return np.random.default_rng([seed, 1])


def _traits(rng, fixed):
    return made_feasible(draw(rng, TRAITS)) | checked(fixed, TRAITS)
