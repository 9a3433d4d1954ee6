"""Coverage of policies, reference doses, elasticities, shapes and sensitivity, on random worlds.

    python benchmarks/questions.py answers 20000 20305     # all but the next two
    python benchmarks/questions.py sensitivity 20000 20280
    python benchmarks/questions.py flat 20000 20280        # or hump: the test of a shape

Intervals are at 95%, and a curve counts as covered where its uniform band holds all nine doses.
Worlds with a binary treatment have no slopes or shapes, and are left out except for sensitivity.

`answers` adds 30 to the outcome, so that ratios and elasticities exist. `sensitivity` gives the
first instrument a direct effect at one end of the range that is then assumed; it leaves out factors
of judges. `flat` takes the treatment's effect out of the outcome, and `hump` puts a hump there.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from runs import over_worlds, save, show, show_failures, world_parser
from worlds import iv

LEVEL, STEP, ROWS = 30.0, 0.05, 100_000
TRUE_SHAPES = {
    "line": ["increasing", "concave"],
    "saturating": ["increasing"],
    "bowl": ["convex"],
    "kink": ["increasing", "convex"],
}
ALL_SHAPES = "increasing", "decreasing", "concave", "convex"


def holds(table, truth):
    return float(table["conf_low"].iloc[0] <= truth <= table["conf_high"].iloc[0])


def band_holds(curve, truth):
    lower, upper = curve.conf_int(uniform=True).to_numpy().T
    return float(np.all((lower <= truth + 1e-9) & (truth - 1e-9 <= upper)))


def with_outcome(world, change):
    return replace(world, rows=world.rows.assign(y=world.rows["y"] + change))


def answers(world):
    if world.traits["treatment"] == "binary":
        return None
    results = with_outcome(world, LEVEL).fit()
    return averages(world, results) | curves(world, results)


def averages(world, results):
    everyone, groups = world.everyone[:ROWS], (world.rows["o1"] > 0).astype(int)
    x, f, cap = everyone["x"], world.f(everyone), world.doses[-3]

    def slope_in(name, step):
        high, low = (world.f(everyone.assign(**{name: everyone[name] + h})) for h in (step, -step))
        return (high - low) / (2 * step)

    capped, slopes = world.f(everyone.assign(x=x.clip(upper=cap))) - f, slope_in("x", 1e-5)
    policy, compare = {"x": lambda doses: doses.clip(upper=cap)}, results.avg_comparisons
    shrunk = world.f(everyone.assign(x=0.9 * x)) - f
    # The units' own effects, which f leaves out, are small beside the level.
    elasticity = np.mean(slopes * x / (f + LEVEL))
    return {
        "policy: a cap": holds(compare(policy), capped.mean()),
        "policy: a tenth less": holds(compare({"x": lambda doses: 0.9 * doses}), shrunk.mean()),
        "policy: a cap, in one group": holds(
            compare(policy, by=groups), capped[everyone["o1"] <= 0].mean()
        ),
        "elasticity": holds(results.avg_slopes(slope="eyex"), elasticity),
        "a covariate's slope": holds(
            results.avg_slopes("o1"), slope_in("o1", STEP * everyone["o1"].std()).mean()
        ),
        "difference between groups": holds(
            results.avg_slopes(by=groups, hypothesis="pairwise"), np.diff(world.group_effects)[0]
        ),
    }


def curves(world, results):
    doses, truth, middle = world.doses, world.response + LEVEL, len(world.doses) // 2
    curve = partial(results.dose_response, doses)
    record = {
        "curve against a reference": band_holds(
            curve(reference=doses[middle]), truth - truth[middle]
        ),
        "ratio to a reference": band_holds(
            curve(reference=doses[middle], scale="ratio"), truth / truth[middle]
        ),
    }
    if shape := TRUE_SHAPES.get(world.traits["curve"]):
        free, held = curve(), curve(shape=shape)
        errors = [np.mean((each.predicted_mean - truth) ** 2) for each in (held, free)]
        widths = [np.ptp(each.conf_int(uniform=True), axis=1).mean() for each in (held, free)]
        lower, upper = held.conf_int().to_numpy().T
        record |= {
            "curve under a true shape": band_holds(held, truth),
            "its pointwise intervals": np.mean((lower <= truth) & (truth <= upper)),
            "test rejects a true shape": float(results.test_shape(shape).pvalue < 0.05),
            "ratio: its squared error over the free curve's": errors[0] / errors[1],
            "ratio: its band's width over the free curve's": widths[0] / widths[1],
        }
    return record


def sensitivity(world):
    if world.traits["instrument"] == "judges":
        return None
    z = world.rows["z1"]
    direct = np.sign(world.rows["y"].iloc[0] - world.rows["y"].iloc[1]) * 0.15 / z.std()
    results = with_outcome(world, direct * z).fit()
    doubted = results.sensitivity({"z1": sorted([0, direct])})
    truth = world.response + direct * world.everyone["z1"].mean()
    record = {
        "widened band": band_holds(doubted.dose_response(world.doses), truth),
        "band that ignores it": band_holds(results.dose_response(world.doses), truth),
    }
    if world.constant_effect or "weighted" not in results.estimand:
        for name, each in ("union of intervals", doubted), ("interval that ignores it", results):
            lower, upper = each.conf_int().iloc[0]
            record[name] = float(lower <= world.effect <= upper)
    return record


def shape_test(height, world):
    if world.traits["treatment"] == "binary":
        return None
    rows, middle = world.rows, np.median(world.doses)
    hump = height * np.exp(-(((rows["x"] - middle) / rows["x"].std()) ** 2))
    results = with_outcome(world, world.f(rows.assign(x=middle)) - world.f(rows) + hump).fit()
    size = f", at {world.traits['rows']:,} rows" * bool(height)
    return {
        f"test rejects {shape}{size}": float(results.test_shape(shape).pvalue < 0.05)
        for shape in (ALL_SHAPES[:1] if height else ALL_SHAPES)
    }


PARTS = {
    "answers": answers,
    "sensitivity": sensitivity,
    "flat": partial(shape_test, 0.0),
    "hump": partial(shape_test, 1.5),
}


def main():
    parser = world_parser(__doc__, range(20_000, 20_305), ["KernelIV"], list(PARTS))
    options = parser.parse_args()
    table = over_worlds(PARTS[options.part], iv, options)
    save(table, options.save)
    show_failures(table)
    figures = table.drop(columns=["seed", "failure", *iv.TRAITS])
    means = [
        np.exp(np.log(values).mean()) if name.startswith("ratio:") else values.mean()
        for name, values in figures.items()
    ]
    summary = pd.DataFrame({"worlds": figures.count(), "share, or geometric mean": means})
    show(options.part, summary.rename_axis("question").reset_index())


if __name__ == "__main__":
    main()
