"""Coverage in the designs of applied papers: panels, few treated clusters, and judges.

    python benchmarks/designs.py                      # every family, 200 draws each
    python benchmarks/designs.py judges --draws 50 --model Kernel2SLS

Each seed draws its own design within a family. The effect is 1 throughout, and 2SLS is that of
`results.benchmarks`, with the errors that fixest would give.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from runs import MODELS, parser_of, save, show, side_by_side

EFFECTS = {
    "one": "C(unit)",
    "two": "C(unit) + C(period)",
    "three": "C(unit) + C(period) + C(firm)",
    "interacted": "C(unit) + C(state):C(period)",
    "trends": "C(unit) + C(period) + C(unit):period",
}
CLUSTERS = {"none": [], "nested": ["unit"], "crossed": ["market"], "two-way": ["unit", "market"]}


def treated(rng, pull, hidden, binary):
    """A treatment, and the part of the outcome's error that goes with it."""
    u = hidden + rng.normal(size=len(pull))
    x = pull + u + 0.5 * rng.normal(size=len(pull))
    return (1.0 * (x > np.median(x)) if binary else x), rng.choice([-1, 1]) * 0.8 * u


def panel(rng):
    """Shocks of the instrument and of the error are shared within each cluster."""
    traits = {
        "levels": rng.choice([10, 50, 51, 1000]),
        "effects": rng.choice(list(EFFECTS)),
        "clusters": rng.choice(list(CLUSTERS)),
        "weights": rng.random() < 0.5,
        "singletons": rng.random() < 0.5,
    }
    units = traits["levels"]
    periods = int(rng.choice([4, 8] if units > 100 else [8, 20])) * (3 if units == 10 else 1)
    unit, period = np.divmod(np.arange(units * periods), periods)
    kept = (period == 0) | (unit % 5 > 0) | (not traits["singletons"])
    unit, period = unit[kept], period[kept]
    n, markets = len(unit), rng.choice([20, 60])
    rows = pd.DataFrame({"unit": unit, "period": period, "state": unit // 5})
    rows = rows.assign(firm=rng.integers(units // 3, size=n), market=rng.integers(markets, size=n))

    def shared():
        walks = rng.normal(size=(units, periods)).cumsum(axis=1) / np.sqrt(periods / 2)
        by = {"unit": walks[unit, period], "market": 0.6 * rng.normal(size=markets)[rows["market"]]}
        return sum(by[name] for name in CLUSTERS[traits["clusters"]]) + np.zeros(n)

    level = rng.normal(size=units)[unit]
    level += np.sin(period) * (traits["effects"] != "one")
    level += np.cos(rows["firm"]) * (traits["effects"] == "three")
    level += np.sin(rows["state"] * period) * (traits["effects"] == "interacted")
    level += rng.normal(size=units)[unit] * period / periods * (traits["effects"] == "trends")
    o, v, e = rng.normal(size=(3, n))
    z = v + shared() + 0.5 * level + 0.3 * o
    x, hidden = treated(rng, rng.uniform(0.5, 1.2) * z + level, shared(), rng.random() < 0.3)
    y = x + np.sin(o) + 2 * level + hidden + e * rng.uniform(0.3, 1) + 0.5 * shared()
    rows = rows.assign(o=o, z=z, x=x, y=y)
    if traits["weights"]:
        rows["weight"] = rng.lognormal(0, 0.5, units)[unit]
    formula = f"y ~ o + linear({EFFECTS[traits['effects']]}) + [x ~ z]"
    return traits, formula, rows, CLUSTERS[traits["clusters"]]


def few_treated(rng):
    """The instrument is on in a few of 50 states: throughout, or from half time in a panel."""
    traits = {"treated": rng.choice([1, 2, 3, 5, 10]), "panel": rng.random() < 0.5}
    state, period = np.divmod(np.arange(2000), 40)
    z = 1.0 * (state < traits["treated"]) * ((period >= 20) | (not traits["panel"]))
    walks = rng.normal(size=(50, 40)).cumsum(axis=1).ravel() / 5
    x, hidden = treated(rng, 2 * z, np.zeros(2000), False)
    rows = {"state": state, "period": period, "z": z, "x": x, "y": x + hidden + walks}
    effects = "linear(C(state) + C(period)) + " * traits["panel"]
    return traits, f"y ~ {effects}[x ~ z]", pd.DataFrame(rows), ["state"]


def judges(rng):
    """2,000 judges of 10 cases each. Cases go at random to the judges of their court."""
    traits = {
        "judges a court": rng.choice([2, 10, 2000]),
        "spread": rng.choice([0.25, 0.5]),
        "clusters": rng.choice(["none", "judge", "day"]),
        "binary": rng.random() < 0.5,
    }
    judge = np.arange(20_000) // 10
    court = judge // traits["judges a court"]
    # A judge hears several cases on one day, which has shocks of its own.
    day = (rng.integers(300, size=2000)[judge] + rng.integers(3, size=20_000)) % 300
    o, level = rng.normal(size=20_000), rng.normal(size=2000)[court]
    pull = traits["spread"] * rng.normal(size=2000)[judge] + 0.5 * level + 0.3 * o
    of_day = 0.5 * rng.normal(size=300)[day] * (traits["clusters"] == "day")
    x, hidden = treated(rng, pull, of_day, traits["binary"])
    y = x + np.sin(o) + level + hidden + 0.5 * rng.normal(size=20_000)
    rows = pd.DataFrame({"judge": judge, "court": court, "day": day, "o": o, "x": x, "y": y})
    effects = "linear(C(court)) + " * bool(court.any())
    groups = [] if traits["clusters"] == "none" else [str(traits["clusters"])]
    return traits, f"y ~ o + {effects}[x ~ C(judge)]", rows, groups


FAMILIES = {"panels": panel, "few-treated": few_treated, "judges": judges}


def measure(model, case):
    family, seed = case
    traits, formula, rows, groups = FAMILIES[family](np.random.default_rng([seed, len(family)]))
    settings = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if groups else {}
    weights = "weight" if "weight" in rows else None
    results = MODELS[model][1].from_formula(formula, rows, weights=weights).fit(**settings)
    own, linear = results.avg_slopes().iloc[0], results.benchmarks.loc["2SLS"].iloc[0]
    low, high = rows["x"].quantile([0.2, 0.8], "lower")
    contrast = results.avg_comparisons({"x": (low, high)}).iloc[0]
    widths = [each["conf_high"] - each["conf_low"] for each in (own, linear)]
    return {"family": family, "seed": seed, **traits} | {
        "effect": own["conf_low"] <= 1 <= own["conf_high"],
        "contrast": contrast["conf_low"] <= high - low <= contrast["conf_high"],
        "2SLS": linear["conf_low"] <= 1 <= linear["conf_high"],
        "width / 2SLS's": widths[0] / widths[1],
        "z": (own["estimate"] - 1) / own["std_error"],
    }


def summarised(table):
    figures = {"effect": "mean", "contrast": "mean", "2SLS": "mean", "width / 2SLS's": "median"}
    traits = table.columns.difference([*figures, "family", "seed", "z"], sort=False)
    parts = {"all": table} | {
        f"{name}: {value}": part for name in traits for value, part in table.groupby(name)
    }
    rows = [{"designs": name, "draws": len(p), **p.agg(figures)} for name, p in parts.items()]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--model", choices=["KernelIV", "Kernel2SLS"], default="KernelIV")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    cases = list(product(options.families, range(options.first, options.first + options.draws)))
    records = side_by_side(partial(measure, options.model), cases, options.jobs)
    save(pd.DataFrame(records), options.save)
    for family in options.families:
        show(family, summarised(pd.DataFrame([r for r in records if r["family"] == family])))
