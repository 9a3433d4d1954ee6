"""Nonlinear Mendelian randomisation: npivo beside residual and doubly-ranked stratification.

    python benchmarks/mendelian.py
    python benchmarks/mendelian.py power --curve U --rows 50000 --strengths 0.05 0.1 --draws 20

A normal gene score explains a share R2 of the exposure's variance. A hidden confounder explains
half of the rest, and half of the outcome's noise. The exposure and that noise have variance 1. The
score is a valid instrument in every design.

`null` gives the exposure no effect, and lets the score act in three ways:

    alike in all          what both stratifications assume
    on the log scale      keeps people's ranks, which is all that double ranking assumes
    with the confounder   its effect is 1 + u / 2 times the mean one, at a confounder of u

`power` gives the exposure a curve, with a score that acts alike in all. The curve is a parabola,
which is the alternative that the stratifications' test is built for.

Both stratifications make ten strata, and estimate a slope in each. Their test is the weighted trend
of those slopes in the strata's mean exposures (the "quadratic test" of the R package nlmr), and
their curve joins the slopes piece by piece. Every curve is taken against the mean exposure, at six
doses within 1.5 standard deviations of it, with a 95% band that is uniform over the six.

Staley and Burgess (2017), Genetic Epidemiology 41: residual stratification.
Tian, Mason, Liu and Burgess (2023), PLOS Genetics 19: doubly-ranked stratification.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from runs import parser_of, save, show, side_by_side
from scipy.stats import norm

import npivo

STRATA, ALPHA = 10, 0.05
DOSES = np.array([-1.5, -1.0, -0.5, 0.5, 1.0, 1.5])
ACTIONS = ["alike in all", "on the log scale", "with the confounder"]
CURVES = {"none": np.zeros_like, "J": lambda x: 0.1 * (x + 1) ** 2, "U": lambda x: 0.1 * x**2}
# Rows and R2. Those for power span the strengths at which npivo begins to see the curve.
SIZES = {
    "null": [(20_000, 0.05), (20_000, 0.2)],
    "power": [*product([10_000], [0.05, 0.1, 0.3]), *product([100_000], [0.02, 0.05, 0.1])],
}
FIGURES = {
    "null": {"bend found": "bend", "band excludes no effect": "missed", "error": "error"},
    "power": {"bend found": "bend", "band's width": "width", "covers": "covered", "error": "error"},
}


def draw(rng, rows, strength, action, curve):
    score, confounder, own, noise = rng.normal(size=(4, rows))
    interaction = 0.5 if action == "with the confounder" else 0.0
    inherited = np.sqrt(strength) * score * (1 + interaction * confounder)
    x = inherited + np.sqrt((1 - strength * (1 + interaction**2)) / 2) * (confounder + own)
    if action == "on the log scale":
        x = np.exp(0.25 * x)  # skewed about as body mass is; R2 falls by 3% of itself
        x = (x - x.mean()) / x.std()
    return CURVES[curve](x) + (confounder + noise) / np.sqrt(2), x, score


def ranks(values):
    return np.argsort(np.argsort(values))


def slope(values, score):
    """The least-squares slope on the score, and its robust standard error."""
    centred = score - score.mean()
    weights = centred / (centred @ centred)
    estimate = weights @ values
    return estimate, np.linalg.norm(weights * (values - values.mean() - estimate * centred))


def by_residual(y, x, score):
    """Strata of the exposure less the score's part, which is taken as the same in all of them."""
    pull, _ = slope(x, score)
    strata = ranks(x - pull * score) * STRATA // len(x)
    return stratified(y, x, score, strata, np.full(STRATA, pull))


def by_double_ranks(y, x, score):
    """Of each ten people with adjacent scores, the one with the k-th exposure goes to stratum k."""
    strata = np.empty(len(x), dtype=int)
    strata[np.lexsort((x, ranks(score) // STRATA))] = np.arange(len(x)) % STRATA
    pulls = [slope(x[strata == k], score[strata == k])[0] for k in range(STRATA)]
    return stratified(y, x, score, strata, np.array(pulls))


def stratified(y, x, score, strata, pulls):
    """The trend test's p-value, and the curve with its band, from each stratum's ratio estimate."""
    members = [strata == k for k in range(STRATA)]
    slopes, errors = np.transpose([slope(y[rows], score[rows]) for rows in members]) / pulls
    means = np.array([x[rows].mean() for rows in members])
    (trend, _), covariance = np.polyfit(means, slopes, 1, w=1 / np.abs(errors), cov="unscaled")
    pvalue = 2 * norm.sf(abs(trend) / np.sqrt(covariance[0, 0]))

    # Each slope holds up to halfway to the next stratum's mean.
    edges = np.r_[-np.inf, (means[1:] + means[:-1]) / 2, np.inf]
    lengths = np.clip(DOSES[:, None], edges[:-1], edges[1:]) - np.clip(0, edges[:-1], edges[1:])
    curve, spread = lengths @ slopes, np.linalg.norm(lengths * errors, axis=1)
    shocks = np.random.default_rng(0).normal(size=(4000, STRATA)) @ (lengths * errors).T
    reach = spread * np.quantile(np.abs(shocks / spread).max(axis=1), 1 - ALPHA)
    return pvalue, curve, curve - reach, curve + reach


def by_npivo(y, x, score):
    results = npivo.KernelIV(y, x, score).fit()
    response = results.dose_response(DOSES, reference=0)
    lower, upper = np.asarray(response.conf_int(ALPHA, uniform=True)).T
    return results.test_linearity().pvalue, np.asarray(response.predicted_mean), lower, upper


METHODS = {"npivo": by_npivo, "residual": by_residual, "doubly ranked": by_double_ranks}


def measure(case):
    curve, action, (rows, strength), seed = case
    cell = [list(CURVES).index(curve), ACTIONS.index(action), rows, round(1e4 * strength)]
    data = draw(np.random.default_rng([*cell, seed]), rows, strength, action, curve)
    truth = CURVES[curve](DOSES) - CURVES[curve](0.0)
    labels = {"curve": curve, "the score acts": action, "rows": rows, "R2": strength, "seed": seed}
    records = []
    for name, method in METHODS.items():
        pvalue, estimate, lower, upper = method(*data)
        covered = bool(np.all((lower <= truth) & (truth <= upper)))
        figures = {
            "bend": pvalue < ALPHA,
            "covered": covered,
            "missed": not covered,
            "width": np.mean(upper - lower),
            "error": np.sqrt(np.mean((estimate - truth) ** 2)),
        }
        records.append(labels | {"method": name} | figures)
    return records


def summarise(table, keys, figures):
    """A line for each design, whose cells hold the methods' means side by side."""
    means = table.groupby([*keys, "method"], sort=False)[list(figures.values())].mean()
    cells = means.groupby(keys, sort=False).agg(lambda each: " / ".join(f"{v:.2f}" for v in each))
    lines = cells.set_axis(list(figures), axis=1).reset_index()
    return lines.assign(rows=lines["rows"].map("{:,}".format))


def run(part, options):
    sizes = SIZES[part]
    if options.rows or options.strengths:
        rows, strengths = (sorted(set(each)) for each in zip(*sizes, strict=True))
        sizes = list(product(options.rows or rows, options.strengths or strengths))
    if part == "null":
        title, keys = "No effect", ["the score acts", "rows", "R2"]
        cases = product(["none"], ACTIONS, sizes, range(options.draws))
    else:
        title, keys = f"A {options.curve}-shaped curve", ["rows", "R2"]
        cases = product([options.curve], ACTIONS[:1], sizes, range(options.draws))
    records = side_by_side(measure, cases, options.jobs)
    table = pd.DataFrame([record for each in records for record in each])
    title += f", in {options.draws} draws: {' / '.join(METHODS)}"
    show(title, summarise(table, keys, FIGURES[part]), "{:g}")
    return table


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("part", nargs="?", choices=list(FIGURES), help="by default, both")
    parser.add_argument("--curve", choices=["J", "U"], default="J")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--strengths", type=float, nargs="+", metavar="R2")
    parser.add_argument("--draws", type=int, default=100)
    options = parser.parse_args()
    parts = [options.part] if options.part else FIGURES
    save(pd.concat(map(partial(run, options=options), parts)), options.save)
