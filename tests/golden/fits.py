"""Fresh fits whose numbers are pinned. After a change that should move them, and a sweep, run

python -m tests.golden.fits
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import npivo

NUMBERS = Path(__file__).with_name("numbers.json")
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}


def draw(rows):
    rng = np.random.default_rng(0)
    z, z2, a, b, c, u, v, e, blur = rng.normal(size=(9, rows))
    unit, judge = np.arange(rows) % 60, rng.integers(250, size=rows)
    rule, shock = 1.0 * ((a > 0) & (b < 0.5)), rng.normal(size=60)[unit]
    z = z + rule
    x = z + 0.5 * a + 0.7 * u + 0.4 * v + 0.3 * shock + 0.6 * rng.normal(size=250)[judge]
    columns = {"z": z, "z2": z2, "a": a, "b": b, "c": c, "x": x, "x2": z2 + 0.5 * u, "unit": unit}
    columns |= {"d": 1 * (x > 0.3), "skewed": np.exp(x / 2), "w": u + rule + blur / 2}
    columns |= {"judge": judge, "weight": rng.uniform(0.5, 2, rows), "p": u + v / 2}
    y = np.sin(x) * (1 + 0.4 * b) + 0.5 * x + rule + 0.7 * u + 0.3 * shock + 0.4 * e
    return pd.DataFrame(columns).assign(y=y)


def case(formula, model="KernelIV", rows=1000, roles=None, **settings):
    def fit():
        data, given = draw(rows), dict(roles or {})
        if given.pop("two_samples", False):
            data, given["stage1_data"] = data[::2].drop(columns="x"), data[1::2].drop(columns="y")
        return getattr(npivo, model).from_formula(formula, data, **given).fit(**settings)

    return fit


FITS = {
    "no covariates": case("y ~ [x ~ z]"),
    "covariates": case("y ~ a + b + c + [x ~ z]", rows=3000),
    "no pilot": case("y ~ a + b + [x ~ z]", pilot=False),
    "binary treatment": case("y ~ a + b + [d ~ z]"),
    "skewed treatment, weights": case("y ~ a + [skewed ~ z]", roles={"weights": "weight"}),
    "two treatments": case("y ~ b + [x + x2 ~ z + z2]", cov_type="HAC", cov_kwds={"maxlags": 3}),
    "panel": case("y ~ a + b + linear(C(unit)) + [x ~ z]", **CLUSTERED),
    "judges": case("y ~ b + [x ~ C(judge)]", rows=3000),
    "very many rows": case("y ~ b + [x ~ z]", rows=90_000),
    "proximal": case("y ~ a + b + [w ~ p]", "KernelProximal", roles={"treatment": "x"}),
    "published": case("y ~ a + b + [x ~ z]", "Kernel2SLS", **CLUSTERED),
    "two samples": case("y ~ b + [x ~ z]", "Kernel2SLS", 2000, {"two_samples": True}),
}


def numbers(name):
    """For each kind of answer, its estimates and then their standard errors."""
    with warnings.catch_warnings(action="ignore", category=npivo.NpivoWarning):
        results, rows = FITS[name](), draw(1000).head(3)
        treatment = results.params.index[0]
        by_group = results.avg_slopes(treatment, by=_halves(results, name))
        tables = {
            "groups": by_group[["estimate", "std_error"]],
            "doses": results.dose_response(rows[treatment], treatment=treatment).summary_frame(),
            "points": results.get_prediction(rows).summary_frame(),
        }
        found = {"effects": np.c_[results.params, results.bse]}
        found |= {kind: table.to_numpy()[:, :2] for kind, table in tables.items()}
        return {kind: values.T.tolist() for kind, values in found.items()}


def _halves(results, name):
    rows = draw(results.nobs * (2 if name == "two samples" else 1))
    return (rows[1::2] if name == "two samples" else rows)["b"] > 0


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(numbers(name))}" for name in FITS)
    NUMBERS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
