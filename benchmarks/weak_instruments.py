"""Coverage of `conf_int` with 1, 10 and 100 weak instruments.

    python benchmarks/weak_instruments.py
    python benchmarks/weak_instruments.py --draws 100 --instruments 10 --alpha 0.1 --heteroskedastic

The effect is 1, and the errors of the two stages have a correlation of 0.9. The instruments are
independent, normal and equally strong. "F" is the expected first-stage F, and "mean F" the
classical statistic's mean over the draws.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from runs import MODELS, parser_of, save, show, side_by_side
from statsmodels.api import OLS, add_constant

CORRELATION, EFFECT = 0.9, 1.0


def draw(rng, rows, instruments, strength, heteroskedastic):
    z, (v, noise) = rng.normal(size=(rows, instruments)), rng.normal(size=(2, rows))
    index = z.sum(axis=1) / np.sqrt(instruments)
    # The expected F is 1 plus the concentration parameter for each instrument.
    x = np.sqrt((strength - 1) * instruments / rows) * index + v
    error = CORRELATION * v + np.sqrt(1 - CORRELATION**2) * noise
    if heteroskedastic:  # along the first stage, where it matters most
        error *= np.sqrt(0.25 + 0.75 * index**2)
    return EFFECT * x + error, x, z


def measure(options, case):
    instruments, strength, seed = case
    y, x, z = draw(
        np.random.default_rng(case), options.rows, instruments, strength, options.heteroskedastic
    )
    _, model = MODELS[options.model]
    results = model(y, x, z).fit()
    lower, upper = results.conf_int(alpha=options.alpha).iloc[0]
    return {
        "instruments": instruments,
        "F": strength,
        "seed": seed,
        "sample F": OLS(x, add_constant(z)).fit().fvalue,
        "covered": lower <= EFFECT <= upper,
        "width": upper - lower,
        "error": results.params.iloc[0] - EFFECT,
    }


if __name__ == "__main__":
    parser = parser_of(__doc__)
    parser.add_argument("--model", choices=["KernelIV", "Kernel2SLS"], default="KernelIV")
    parser.add_argument("--instruments", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--strengths", type=int, nargs="+", default=[5, 10, 20], metavar="F")
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--alpha", type=float, default=0.05)
    parser.add_argument("--heteroskedastic", action="store_true")
    options = parser.parse_args()
    cases = product(options.instruments, options.strengths, range(options.draws))
    table = pd.DataFrame(side_by_side(partial(measure, options), cases, options.jobs))
    save(table, options.save)
    figures = {
        "mean F": ("sample F", "mean"),
        "coverage": ("covered", "mean"),
        "median width": ("width", "median"),
        "median bias": ("error", "median"),
    }
    title = f"{100 * (1 - options.alpha):g}% intervals, in {options.draws} draws"
    show(title, table.groupby(["instruments", "F"], as_index=False).agg(**figures))
