"""Seconds for every public feature, through formulas, arrays, Dask and R.

    python benchmarks/features.py                         # 2,000 and 500,000 rows
    python benchmarks/features.py formula R --rows 2000   # some routes, at other sizes
    python benchmarks/features.py categorical size        # the two further tables alone

The design is a health survey that the estimator was not developed on: a skewed dose, a continuous
and a binary instrument, and continuous, binary and categorical covariates. Each route is warmed on
a few rows. Features then run once each, in the table's order on one fit, so a later one may reuse
what an earlier one computed, as it would for a user. Intervals are at 2,000 rows unless a feature
says otherwise. Panels, clusters, judges and the other models have fits of their own.

R needs Rscript on the PATH, with the R package installed; `make benchmark` sees to both.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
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
OTHER_FORMULAS = {
    "panel": FORMULA.replace("income", "income + C(person) + C(year)"),
    "trends": FORMULA.replace("income", "income + C(person) + C(person):year"),
    "judges": "y ~ age + female + region + [sentence ~ C(judge)]",
}
COVARIATES = ["age", "female", "region"]
WARM_ROWS, NEW_ROWS, PARTITION_ROWS = 400, 2000, 100_000
YEARS, STRATA, JUDGES = 10, 20, 250
MOST_DOSES = np.linspace(2, 25, 4000 // STRATA)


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
    judge = np.arange(rows) // np.clip(rows // JUDGES, 2, 100)
    person, year = np.divmod(np.arange(rows), YEARS)
    return pd.DataFrame(columns).assign(
        person=person,
        year=year,
        stratum=rng.integers(STRATA, size=rows),
        judge=judge,
        sentence=rng.normal(size=rows)[judge] + frailty + noise[0],
    )


def formula_models(data):
    return {
        "KernelIV": lambda: npivo.KernelIV.from_formula(FORMULA, data),
        "KernelProximal": lambda: npivo.KernelProximal.from_formula(
            PROXIMAL_FORMULA, data, treatment="dose"
        ),
        "Kernel2SLS": lambda: npivo.Kernel2SLS.from_formula(FORMULA, data),
    } | {
        name: partial(npivo.KernelIV.from_formula, formula, data)
        for name, formula in OTHER_FORMULAS.items()
    }


def array_models(data):
    roles = data["y"], data["dose"], data[["distance", "offer"]], data[COVARIATES]
    factors = data.astype(dict.fromkeys(["person", "year", "judge"], "category"))
    return {
        "KernelIV": lambda: npivo.KernelIV(*roles, linear=data["income"]),
        "KernelProximal": lambda: npivo.KernelProximal(
            *roles[:2], data["visits"], data["marker"], data[COVARIATES]
        ),
        "Kernel2SLS": lambda: npivo.Kernel2SLS(*roles, linear=data["income"]),
        "panel": lambda: npivo.KernelIV(*roles, linear=factors[["income", "person", "year"]]),
        "judges": lambda: npivo.KernelIV(data["y"], data["sentence"], factors["judge"], roles[3]),
    }


def band(curve):
    return curve.conf_int(uniform=True)


def plot(source, kind, **settings):
    figure = Figure()
    source.plot(kind, ax=figure.subplots(), **settings)
    figure.savefig(io.BytesIO())


def time_python(models, data, column, path):
    """`column` gives a column that is not in the model, in the form that the route takes."""
    fitting, results = timed(lambda: models["KernelIV"]().fit(progress=False))
    features = questions(results, data, column, path) | other_fits(models, data, column)
    return {"fit": fitting} | {name: timed(call)[0] for name, call in features.items()}


def questions(results, data, column, path):
    new, curve = data.head(NEW_ROWS), results.dose_response
    tests = ("linearity", "exogeneity", "overidentification", "heterogeneity")
    cap = {"dose": lambda dose: dose.clip(upper=10)}
    doubted = partial(results.sensitivity, {"offer": (0, 0.1)})
    return {
        "summary": lambda: str(results.summary()),
        "predict": lambda: results.predict(new),
        "residuals": lambda: np.asarray(results.resid),
        "intervals": lambda: results.get_prediction(new).summary_frame(),
        "uniform band": lambda: band(results.get_prediction(new)),
        "uniform band on all rows": lambda: band(results.get_prediction(data)),
        "slopes": lambda: results.slopes(new).summary_frame(),
        "dose response": lambda: band(curve()),
        "dose response by group": lambda: band(curve(by="female")),
        "dose response at 4,000 points": lambda: band(curve(MOST_DOSES, by=column("stratum"))),
        "average slopes by group": lambda: results.avg_slopes(by="region"),
        "average comparison": lambda: results.avg_comparisons({"dose": 2}),
        "policy": lambda: results.avg_comparisons(cap),
        "policy by group": lambda: results.avg_comparisons(cap, by="region"),
        "two policies": lambda: results.avg_comparisons({"dose": (cap["dose"], lambda d: 1.1 * d)}),
        "elasticity": lambda: results.avg_slopes(slope="dyex"),
        "covariate's slope": lambda: results.avg_slopes("age"),
        "differences between groups": lambda: results.avg_slopes(
            by="region", hypothesis="pairwise"
        ),
        "reference dose": lambda: band(curve(reference=5)),
        "reference dose by group": lambda: band(curve(reference=5, by="female")),
        "ratio": lambda: band(curve(reference=10, scale="ratio")),
        "shape": lambda: band(curve(shape=["increasing", "concave"])),
        "shape by group": lambda: band(curve(shape="increasing", by="female")),
        "test of a shape": lambda: results.test_shape("increasing"),
        "sensitivity": lambda: doubted().summary_frame(),
        "breakdown": lambda: doubted().breakdown,
        "widened band": lambda: band(doubted().dose_response()),
        "tests": lambda: [getattr(results, f"test_{name}")() for name in tests],
        "Anderson-Rubin": results.anderson_rubin,
        "smoothing": results.smoothing,
        "plot: response": lambda: plot(results, "response", compare=True),
        "plot: slope": lambda: plot(results, "slope"),
        "plot: effect": lambda: plot(results, "effect", against="age"),
        "plot: first stage": lambda: plot(results, "first_stage"),
        "plot: sensitivity": lambda: plot(doubted(), "effect"),
        "save": lambda: results.save(path),
        "load and predict": lambda: npivo.load(path).predict(new),
    }


def other_fits(models, data, column):
    fits, five = {}, data.head(5)

    def fit(name, **settings):
        fits[name] = models[name]().fit(progress=False, **settings)
        return fits[name]

    def clustered(name, *ways):
        groups = [column(way) for way in ways]
        return fit(name, cov_type="cluster", cov_kwds={"groups": groups}).bse

    features = {
        "clustered fit and effect": lambda: clustered("KernelIV", "clinic"),
        "two-way clusters: fit and effect": lambda: clustered("KernelIV", "clinic", "year"),
        "two-way clusters: summary": lambda: str(fits["KernelIV"].summary()),
        "HAC: fit and effect": lambda: fit("KernelIV", cov_type="HAC", cov_kwds={"maxlags": 4}).bse,
        "panel: fit and effect": lambda: clustered("panel", "person"),
        "panel: summary": lambda: str(fits["panel"].summary()),
        "panel: dose response by group": lambda: band(fits["panel"].dose_response(by="female")),
        "panel: save, load and interval": lambda: (
            npivo.Results.from_bytes(fits["panel"].to_bytes()).get_prediction(five).se_mean
        ),
        "panel with trends: fit and effect": lambda: clustered("trends", "person"),
        "judges: fit and effect": lambda: fit("judges").bse,
        "judges: summary": lambda: str(fits["judges"].summary()),
        "judges: Anderson-Rubin": lambda: fits["judges"].anderson_rubin(),
        "judges in clusters: fit and effect": lambda: clustered("judges", "clinic"),
        "KernelProximal: fit and effect": lambda: fit("KernelProximal").bse,
        "Kernel2SLS: fit": lambda: fit("Kernel2SLS"),
        "Kernel2SLS: first interval on five rows": lambda: (
            fits["Kernel2SLS"].get_prediction(five).summary_frame()
        ),
        "Kernel2SLS: summary": lambda: str(fits["Kernel2SLS"].summary()),
    }
    if "trends" not in models:  # only a formula can ask for them
        del features["panel with trends: fit and effect"]
    return features


def through_formula(data, folder):
    return time_python(formula_models(data), data, data.get, folder / "fit.npivo")


def through_arrays(data, folder):
    return time_python(array_models(data), data, data.get, folder / "fit.npivo")


def through_dask(data, folder):
    """From Parquet files, on the threaded scheduler."""
    files = folder / f"{len(data)}.parquet"
    dd.from_pandas(data, npartitions=max(2, len(data) // PARTITION_ROWS)).to_parquet(files)
    frame = dd.read_parquet(files)
    models = formula_models(frame)
    return time_python(models, data, str, folder / "fit.npivo")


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


def categorical_treatments(rows=20_000):
    """Each arm needs an instrument: a draw assigns most rows, and the rest choose by frailty."""
    data, rng = draw(rows), np.random.default_rng(0)
    fit = partial(npivo.KernelIV.from_formula, "y ~ age + female + region + [C(arm) ~ C(drawn)]")
    for warming, levels in (True, 3), (False, 10), (False, 20), (False, 50):
        drawn, own = rng.integers(levels, size=rows), pd.qcut(data["marker"], levels, labels=False)
        arm = np.where(rng.random(rows) < 0.7, drawn, own)
        arms = data.assign(drawn=drawn, arm=arm, y=data["y"] + arm / levels)
        fitting, results = timed(lambda arms=arms: fit(arms).fit(progress=False))
        if not warming:
            summarising = timed(results.summary)[0]
            yield {
                "rows": f"{rows:,}",
                "levels": levels,
                "fit, s": fitting,
                "summary, s": summarising,
            }


def saved_sizes(rows=200_000):
    data, used = draw(rows), ["y", "dose", "distance", "offer", "income", *COVARIATES]
    for factor in [], ["person"]:
        formula = FORMULA.replace("income", "income + C(person)") if factor else FORMULA
        results = npivo.KernelIV.from_formula(formula, data).fit(progress=False)
        whole, bare = (len(results.to_bytes(rows=kept)) / 1e6 for kept in (True, False))
        yield {
            "rows": f"{rows:,}",
            "levels": f"{rows // YEARS * len(factor):,}",
            "the frame's columns, MB": data[used + factor].memory_usage().sum() / 1e6,
            "the encoded rows, MB": encoded_megabytes(results),
            "the file, MB": whole,
            "with rows=False, MB": bare,
        }


def encoded_megabytes(results):
    """A factor among the covariates has a column for each level."""
    arrays = vars(results._analysis.rows.block).values()
    return sum(each.nbytes for each in arrays if each is not None) / 1e6


TABLES = {
    "categorical": ("A categorical treatment", categorical_treatments),
    "size": ("A saved fit beside its rows, without and with a factor", saved_sizes),
}


def show_routes(routes, sizes):
    with tempfile.TemporaryDirectory() as scratch:
        for name in set(routes) - {"R"}:
            ROUTES[name](draw(WARM_ROWS), Path(scratch))
        for rows in sizes:
            data = draw(rows)
            columns = [pd.Series(ROUTES[name](data, Path(scratch)), name=name) for name in routes]
            table = pd.concat(columns, axis=1, sort=False).reset_index(names="feature")
            show(f"Seconds at {rows:,} rows", table)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*ROUTES, *TABLES]
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; all by default")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[2000, 500_000], help="for the routes"
    )
    options = parser.parse_args()
    parts = options.parts or known
    if unknown := set(parts) - set(known):
        parser.error(f"no such route or table: {', '.join(sorted(unknown))}")
    if "R" in parts and not shutil.which("Rscript"):
        parser.error("Rscript is not on the PATH; name the other routes, or use `make benchmark`")
    describe_machine()
    if routes := [name for name in parts if name in ROUTES]:
        show_routes(routes, options.rows)
    for title, table in (TABLES[name] for name in parts if name in TABLES):
        show(title, pd.DataFrame(table()))


if __name__ == "__main__":
    main()
