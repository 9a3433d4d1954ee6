"""Fit once in each of many random worlds, and report coverage, width and error by trait.

    python benchmarks/sweep.py                                  # KernelIV, seeds 0 to 399
    python benchmarks/sweep.py 1000 1400 --model proximal
    python benchmarks/sweep.py --only sampling=panel --save panel.csv
    python benchmarks/sweep.py 0 100 --set background=network --rows 5000
    python benchmarks/sweep.py --model peers --save peers.csv   # the peers alone
    python benchmarks/sweep.py --peers peers.csv                # npivo beside those rows

Intervals are at 95%. "effect" is the average effect, "group" that of one of two groups, "contrast"
the step between two doses, "band" the whole dose response, and "points" f at fresh rows. A trait is
marked low where a true coverage of 0.93 would give so few hits less than once in 500 sweeps.

The peers, DoubleML and linear 2SLS, take the IV worlds that have a constant effect, independent
rows without weights, and instruments other than a factor of judges.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from runs import MODELS, over_worlds, save, show, show_failures, world_parser
from scipy.stats import binom
from worlds import iv

LEAST_COVERAGE, FALSE_ALARMS = 0.93, 0.002
HIT_OR_MISS = ["effect", "group", "contrast", "band"]
WIDTHS = [f"{name}_width" for name in HIT_OR_MISS]
ERRORS = ["effect_error", "band_mse", "points_mse"]
FAR_EFFECT, FAR_BAND = 4, 5  # standard errors
PEERS = "DoubleML", "linear 2SLS"


def measure(model, world):
    start = time.process_time()
    results = world.fit(model)
    limits = results.conf_int().iloc[0]
    record = {"seconds": time.process_time() - start, "peers_apply": peers_apply(world)}
    # An instrument-weighted response has a known value only where the effect is constant.
    if world.constant_effect or "weighted" not in results.estimand:
        record |= effect_figures(world, results.params.iloc[0], results.bse.iloc[0], *limits)

    # One group only, so that the worlds stay independent trials.
    side = int(world.rows["y"].iloc[0] > world.rows["y"].iloc[1])
    group = results.avg_slopes(by=(world.treated_rows["o1"] > 0).astype(int)).iloc[side]
    record |= interval("group", world.group_effects[side], group["conf_low"], group["conf_high"])
    if len(world.doses) > 3:
        step = results.avg_comparisons({"x": (world.doses[1], world.doses[-2])}).iloc[0]
        truth = world.response[-2] - world.response[1]
        record |= interval("contrast", truth, step["conf_low"], step["conf_high"])

    curve = results.dose_response(at=world.doses)
    record |= interval("band", world.response, *np.asarray(curve.conf_int(uniform=True)).T)
    error = np.asarray(curve.predicted_mean) - world.response
    record["band_z"] = np.max(np.abs(error) / np.asarray(curve.se_mean))
    record["band_mse"] = np.mean(error**2)
    if world.points is not None and "unit" not in world.rows:
        frame = results.get_prediction(world.points.drop(columns="f")).summary_frame()
        truth = world.points["f"]
        record["points"] = truth.between(frame["mean_ci_lower"], frame["mean_ci_upper"]).mean()
        record["points_mse"] = np.mean((frame["mean"] - truth) ** 2)
    return record


def interval(name, truth, lower, upper):
    covered = np.all((lower <= truth) & (truth <= upper))
    return {name: float(covered), f"{name}_width": np.mean(upper - lower)}


def effect_figures(world, estimate, standard_error, lower, upper):
    error = estimate - world.effect
    figures = {"effect_error": abs(error), "effect_z": error / standard_error}
    return interval("effect", world.effect, lower, upper) | figures


def peers_apply(world):
    independent = world.traits["sampling"] == "independent"
    return world.constant_effect and independent and world.traits.get("instrument") != "judges"


def run_peers(options):
    import sweep_peers  # only this needs the `benchmark` extra

    return over_worlds(partial(measure_peers, sweep_peers.intervals), iv, options)


def measure_peers(intervals, world):
    if not peers_apply(world):
        return None
    return {
        f"{peer} {name}": value
        for peer, found in intervals(world).items()
        for name, value in effect_figures(world, *found).items()
    }


def report(table, traits):
    show_failures(table)
    figures = [*HIT_OR_MISS, "points", *WIDTHS, *ERRORS, "effect_z", "band_z"]
    table = table.reindex(columns=["seed", *traits, *figures])
    table["far wrong"] = (table["effect_z"].abs() > FAR_EFFECT) | (table["band_z"] > FAR_BAND)
    show("Coverage", by_trait(table, traits, coverage))
    show("Median width and error", by_trait(table, traits, medians), "{:.3g}")
    if table["far wrong"].any():
        title = f"Far wrong: the effect by {FAR_EFFECT} standard errors, or a dose by {FAR_BAND}"
        show(title, table.loc[table["far wrong"], ["seed", *traits, "effect_z", "band_z"]])


def by_trait(table, traits, summarise):
    parts = {"all": table} | {
        f"{name}: {value}": part for name in traits for value, part in table.groupby(name)
    }
    rows = [{"worlds": name, "count": len(part)} | summarise(part) for name, part in parts.items()]
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def coverage(part):
    hits, trials = part[HIT_OR_MISS].sum(), part[HIT_OR_MISS].count()
    low = hits.index[hits < binom.ppf(FALSE_ALARMS, trials, LEAST_COVERAGE)]
    return dict(part[[*HIT_OR_MISS, "points", "far wrong"]].mean()) | {"low": ", ".join(low)}


def medians(part):
    """Medians, since an interval may be unbounded."""
    return {name.replace("_", " "): part[name].median() for name in [*WIDTHS, *ERRORS]}


def report_peers(table, methods):
    """Widths and errors are also given as median ratios to DoubleML's in the same world."""
    table = table.dropna(subset=[f"{method} effect" for method in methods])

    def figures(method):
        width, error = (table[f"{method} effect_{name}"] for name in ("width", "error"))
        return {
            "method": method,
            "coverage": table[f"{method} effect"].mean(),
            "far wrong": (table[f"{method} effect_z"].abs() > FAR_EFFECT).mean(),
            "median width": width.median(),
            "width / DoubleML's": (width / table["DoubleML effect_width"]).median(),
            "median error": error.median(),
            "error / DoubleML's": (error / table["DoubleML effect_error"]).median(),
        }

    def coverages(part):
        return {method: part[f"{method} effect"].mean() for method in methods}

    title = f"{len(table)} worlds with a constant effect, independent unweighted rows and no judges"
    show(title, pd.DataFrame(map(figures, methods)))
    show("Their coverage by trait", by_trait(table, iv.TRAITS, coverages))


def beside_peers(table, peers):
    """Matched on the traits too, so that rows saved under another --set are never compared."""
    own = table.rename(columns=lambda name: f"npivo {name}" if name.startswith("effect") else name)
    both = own.drop(columns="failure").merge(peers, on=["seed", *iv.TRAITS])
    if missing := int(table["peers_apply"].sum()) - int(both["peers_apply"].sum()):
        raise SystemExit(f"The peers' rows lack {missing} of these worlds; run the peers again.")
    return both


def main():
    parser = world_parser(__doc__, range(400), [*MODELS, "peers"])
    parser.add_argument(
        "--peers",
        nargs="?",
        const=True,
        type=Path,
        metavar="SAVED",
        help="set the effect beside the peers': run now, or as saved by --model peers",
    )
    options = parser.parse_args()
    if options.model == "peers":
        peers = run_peers(options)
        save(peers, options.save)
        show_failures(peers)
        report_peers(peers, PEERS)
        return

    family, model = MODELS[options.model]
    if options.peers and family is not iv:
        parser.error(f"the peers take no {options.model} worlds")
    if options.peers:
        peers = run_peers(options) if options.peers is True else pd.read_csv(options.peers)
        show_failures(peers)
    table = over_worlds(partial(measure, model), family, options)
    save(table, options.save)
    report(table, family.TRAITS)
    if options.peers:
        report_peers(beside_peers(table, peers), ["npivo", *PEERS])


if __name__ == "__main__":
    main()
