"""Every model, through every interface that it has, behind one call."""

import warnings
from dataclasses import dataclass
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

import npivo

MODELS = ("KernelIV", "Kernel2SLS", "KernelProximal")
RANK = 16  # the tests are about the input, so a coarse fit will do


def draw(n=200, seed=0):
    """The slope in x is 1, and u confounds it. `w` serves the proximal model as outcome proxy."""
    rng = np.random.default_rng(seed)
    z, o, u, v, e, noise, spare = rng.normal(size=(7, n))
    b, g = (rng.uniform(size=n) < 0.1) * 1, rng.choice(["east", "north", "west"], n)
    x = z + 0.5 * o + 0.6 * u + 0.6 * v
    y = x + np.sin(o) + b + (g == "west") + 0.6 * u + 0.3 * e
    columns = {"y": y, "x": x, "z": z, "o": o, "b": b, "g": g, "w": u + 0.3 * noise}
    return pd.DataFrame(columns | {"k": rng.integers(20, size=n), "spare": spare})


@dataclass(frozen=True)
class Route:
    model: str
    interface: str = "formula"

    def __str__(self):
        return f"{self.model}-{self.interface}"

    @property
    def proximal(self):
        return self.model == "KernelProximal"

    def build(self, data, y="y", x=("x",), z=("z",), o=("o", "b", "g"), linear=("k",), **settings):
        """The roles are names of columns, and so are any `weights`."""
        model = getattr(npivo, self.model)
        if self.interface == "arrays":
            roles = (x, z, ["w"], o) if self.proximal else (x, z, o)
            *frames, controls = (data[list(names)] if names else None for names in (*roles, linear))
            if "weights" in settings:
                settings["weights"] = data[settings["weights"]]
            return model(data[y], *frames, linear=controls, **settings)
        terms = [*map(_quoted, o), *(f"linear({_quoted(name)})" for name in linear)]
        endogenous, instruments = (" + ".join(map(_quoted, names)) for names in (x, z))
        if self.proximal:
            endogenous, settings["treatment"] = "w", list(x)
        formula = f"{_quoted(y)} ~ " + " + ".join([*terms, f"[{endogenous} ~ {instruments}]"])
        if self.interface == "dask":
            data = dd.from_pandas(data, npartitions=2, sort=False)
        return model.from_formula(formula, self.frame(data), **settings)

    def fit(self, data, clusters=None, **roles):
        settings = {}
        if clusters is not None:
            groups = data[clusters] if self.interface == "arrays" else clusters
            settings = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
        return self.build(data, **roles).fit(rank=RANK, **settings)

    def frame(self, data):
        """The rows as this interface's users hold them in memory."""
        return pl.from_pandas(data) if self.interface == "polars" else data


INTERFACES = ("formula", "arrays", "polars", "dask")
# The interfaces meet before any model runs, so each of either is met once or twice.
ROUTES = [
    Route("KernelIV"),
    Route("KernelIV", "polars"),
    Route("KernelIV", "dask"),
    Route("KernelProximal", "arrays"),
    Route("Kernel2SLS"),
]


@cache
def clean_fit(route):
    return route.fit(draw())


def warned(action):
    """The action's results, and the text of every warning up to their summary."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", npivo.NpivoWarning)
        results = action()
        results.summary()
    return results, [str(each.message) for each in caught]


def in_summary(results, text):
    return " ".join(text.split()) in " ".join(results.summary().as_text().split())


def assert_same_effects(found, expected, unit=1.0, share=1e-3):
    """Effects and their errors agree to a `share` of the standard error."""
    tolerance = share * expected.bse.min()
    np.testing.assert_allclose(found.params / unit, expected.params, 0, tolerance)
    np.testing.assert_allclose(found.bse / unit, expected.bse, 0, tolerance)


def _quoted(name):
    return name if name.isidentifier() or name.startswith(("scale(", "C(")) else f"`{name}`"
