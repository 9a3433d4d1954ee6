"""Seconds for every public feature, through formulas, arrays, Dask and R.

    python benchmarks/features.py                         # 2,000 and 500,000 rows
    python benchmarks/features.py formula R --rows 2000   # some routes, at other sizes

The design is a health survey that the estimator was not developed on: a skewed dose, a continuous
and a binary instrument, and continuous, binary and categorical covariates. Each route is warmed on
a few rows. Features then run once each, in the table's order on one fit, so a later one may reuse
what an earlier one computed, as it would for a user. R needs Rscript on the PATH, with the R
package installed; `make benchmark` sees to both.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit
from speed import describe_machine, show, timed

import npivo
from npivo.r.values import encode

FORMULA = "y ~ age + female + region + linear(income) + [dose ~ distance + offer]"
PROXIMAL_FORMULA = "y ~ age + female + region + [marker ~ visits]"
COVARIATES = ["age", "female", "region"]
WARM_ROWS, NEW_ROWS, PARTITION_ROWS = 400, 2000, 100_000


def draw(rows):
    rng = np.random.default_rng(rows)
    frailty, income, *noise = rng.normal(size=(6, rows))
    age, distance = rng.uniform(30, 80, rows), rng.gamma(3, 4, rows)
    female, offer = rng.integers(2, size=(2, rows))
    region = rng.choice(5, rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    latent = 0.6 * offer - 0.8 * np.log(distance) + 0.01 * age + 0.4 * (frailty + noise[0])
    dose = 10 * np.logaddexp(0, 2 + latent)
    gain = np.log1p(dose) * (1 + expit((age - 55) / 5) + 0.3 * female)
    columns = {
        "y": gain - (age / 50) ** 2 + 0.2 * region + 0.3 * income - frailty + 0.5 * noise[1],
        "dose": dose,
        "distance": distance,
        "offer": offer,
        "age": age,
        "female": female,
        "region": pd.Categorical.from_codes(region, list("abcde")),
        "income": income,
        "marker": frailty + 0.5 * noise[2],
        "visits": frailty + 0.5 * noise[3],
        "clinic": rng.integers(max(rows // 100, 40), size=rows),
    }
    return pd.DataFrame(columns)


def formula_models(data):
    return {
        "KernelIV": lambda: npivo.KernelIV.from_formula(FORMULA, data),
        "KernelProximal": lambda: npivo.KernelProximal.from_formula(
            PROXIMAL_FORMULA, data, treatment="dose"
        ),
        "Kernel2SLS": lambda: npivo.Kernel2SLS.from_formula(FORMULA, data),
    }


def array_models(data):
    roles = data["y"], data["dose"], data[["distance", "offer"]], data[COVARIATES]
    return {
        "KernelIV": lambda: npivo.KernelIV(*roles, linear=data["income"]),
        "KernelProximal": lambda: npivo.KernelProximal(
            *roles[:2], data["visits"], data["marker"], data[COVARIATES]
        ),
        "Kernel2SLS": lambda: npivo.Kernel2SLS(*roles, linear=data["income"]),
    }


def time_python(models, data, new, path):
    fitting, results = timed(lambda: models["KernelIV"]().fit(progress=False))

    def plot(kind, **settings):
        figure = Figure()
        results.plot(kind, ax=figure.subplots(), **settings)
        figure.savefig(io.BytesIO())

    def band(curve):
        return curve.conf_int(uniform=True)

    tests = ("linearity", "exogeneity", "overidentification", "heterogeneity")
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": data["clinic"]}}
    features = {
        "summary": lambda: str(results.summary()),
        "predict": lambda: results.predict(new),
        "residuals": lambda: np.asarray(results.resid),
        "intervals": lambda: results.get_prediction(new).summary_frame(),
        "uniform band": lambda: band(results.get_prediction(new)),
        "slopes": lambda: results.slopes(new).summary_frame(),
        "dose response": lambda: band(results.dose_response()),
        "dose response by group": lambda: band(results.dose_response(by="female")),
        "average slopes by group": lambda: results.avg_slopes(by="region"),
        "average comparison": lambda: results.avg_comparisons({"dose": 2}),
        "policy": lambda: results.avg_comparisons({"dose": lambda dose: dose.clip(upper=10)}),
        "elasticity": lambda: results.avg_slopes(slope="dyex"),
        "covariate's slope": lambda: results.avg_slopes("age"),
        "differences between groups": lambda: results.avg_slopes(
            by="region", hypothesis="pairwise"
        ),
        "reference dose": lambda: band(results.dose_response(reference=5)),
        "ratio": lambda: band(results.dose_response(reference=10, scale="ratio")),
        "shape": lambda: band(results.dose_response(shape=["increasing", "concave"])),
        "test of a shape": lambda: results.test_shape("increasing"),
        "sensitivity": lambda: results.sensitivity({"offer": (0, 0.1)}).summary_frame(),
        "widened band": lambda: band(results.sensitivity({"offer": (0, 0.1)}).dose_response()),
        "tests": lambda: [getattr(results, f"test_{name}")() for name in tests],
        "Anderson-Rubin": results.anderson_rubin,
        "smoothing": results.smoothing,
        "plot: response": lambda: plot("response", compare=True),
        "plot: slope": lambda: plot("slope"),
        "plot: effect": lambda: plot("effect", against="age"),
        "plot: first stage": lambda: plot("first_stage"),
        "save": lambda: results.save(path),
        "load and predict": lambda: npivo.load(path).predict(new),
        "clustered fit and effect": lambda: (
            models["KernelIV"]().fit(**clusters, progress=False).bse
        ),
    }
    for name in list(models)[1:]:
        features[f"{name}: fit and effect"] = lambda name=name: (
            models[name]().fit(progress=False).bse
        )
    return {"fit": fitting} | {name: timed(call)[0] for name, call in features.items()}


def through_formula(data, folder):
    return time_python(formula_models(data), data, data.head(NEW_ROWS), folder / "fit.npivo")


def through_arrays(data, folder):
    return time_python(array_models(data), data, data.head(NEW_ROWS), folder / "fit.npivo")


def through_dask(data, folder):
    """From Parquet files, on the threaded scheduler."""
    files = folder / f"{len(data)}.parquet"
    dd.from_pandas(data, npartitions=max(2, len(data) // PARTITION_ROWS)).to_parquet(files)
    frame = dd.read_parquet(files)
    models = formula_models(frame)
    return time_python(models, {"clinic": "clinic"}, data.head(NEW_ROWS), folder / "fit.npivo")


def through_r(data, folder):
    """features.R warms itself, in a process of its own."""
    (path := folder / "data").write_bytes(encode(data))
    command = ["Rscript", Path(__file__).with_suffix(".R"), path, str(WARM_ROWS), str(NEW_ROWS)]
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    printed = subprocess.check_output(command, env=environment, text=True)
    return pd.read_csv(io.StringIO(printed), index_col=0)["seconds"]


ROUTES = {
    "formula": through_formula,
    "arrays": through_arrays,
    "Dask": through_dask,
    "R": through_r,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("routes", nargs="*", help=f"of {', '.join(ROUTES)}; all by default")
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 500_000])
    options = parser.parse_args()
    routes = options.routes or list(ROUTES)
    if unknown := set(routes) - set(ROUTES):
        parser.error(f"no such route: {', '.join(sorted(unknown))}")
    if "R" in routes and not shutil.which("Rscript"):
        parser.error("Rscript is not on the PATH; name the other routes, or use `make benchmark`")
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        for name in set(routes) - {"R"}:
            ROUTES[name](draw(WARM_ROWS), Path(scratch))
        for rows in options.rows:
            data = draw(rows)
            columns = [pd.Series(ROUTES[name](data, Path(scratch)), name=name) for name in routes]
            table = pd.concat(columns, axis=1, sort=False).reset_index(names="feature")
            show(f"Seconds at {rows:,} rows", table)


if __name__ == "__main__":
    main()
