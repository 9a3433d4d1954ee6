"""How far `params` moves, in standard errors, under changes that should not matter.

    python benchmarks/stability.py                      # KernelIV, seeds 5000 to 5099
    python benchmarks/stability.py 0 50 --model proximal --only sampling=clusters

Each world is fitted again with another seed, with its columns and terms reversed, and with its rows
shuffled. Clustered worlds and panels are also fitted under HC1. The unit is the first fit's error.
"""

from dataclasses import replace
from functools import partial

import pandas as pd
from runs import MODELS, over_worlds, save, show, show_failures, world_parser

CHANGES = ["another seed", "column order", "row order", "HC1 for cluster"]
QUANTILES = {"median": 0.5, "90%": 0.9, "99%": 0.99, "largest": 1.0}


def measure(model, world):
    base = world.fit(model)
    fits = [
        world.fit(model, seed=1),
        with_columns_reversed(world).fit(model),
        with_frames(world, lambda frame: frame.sample(frac=1, random_state=0)).fit(model),
    ]
    if world.clusters:
        fits.append(world.fit(model, cov_type="HC1"))
    return {
        change: abs(other.params.iloc[0] - base.params.iloc[0]) / base.bse.iloc[0]
        for change, other in zip(CHANGES, fits, strict=False)
    }


def with_columns_reversed(world):
    return replace(
        with_frames(world, lambda frame: frame.iloc[:, ::-1]),
        covariates=world.covariates[::-1],
        instruments=world.instruments[::-1],
        outcome_proxies=world.outcome_proxies and world.outcome_proxies[::-1],
    )


def with_frames(world, change):
    frames = {name: each for name, each in vars(world).items() if name in ("rows", "stage1_rows")}
    changed = {name: change(each) for name, each in frames.items() if each is not None}
    return replace(world, **{name: each.reset_index(drop=True) for name, each in changed.items()})


def summarise(change, moves):
    quantiles = {name: moves.quantile(share) for name, share in QUANTILES.items()}
    return {"change": change, "worlds": moves.count(), **quantiles, "at seed": moves.idxmax()}


if __name__ == "__main__":
    options = world_parser(__doc__, range(5000, 5100)).parse_args()
    family, model = MODELS[options.model]
    table = over_worlds(partial(measure, model), family, options)
    save(table, options.save)
    show_failures(table)
    moves = table.set_index("seed").filter(CHANGES)
    rows = [summarise(*each) for each in moves.items()]
    show("Moves of the estimate, in standard errors", pd.DataFrame(rows), "{:.2g}")
