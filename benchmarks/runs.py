"""What the scripts on random worlds share: the choice of worlds, the workers and the tables."""

import argparse
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
from inference_coverage import markdown
from threadpoolctl import threadpool_limits
from worlds import iv, proximal, two_sample

import npivo

MODELS = {
    "KernelIV": (iv, npivo.KernelIV),
    "Kernel2SLS": (iv, npivo.Kernel2SLS),
    "proximal": (proximal, npivo.KernelProximal),
    "two-sample": (two_sample, npivo.Kernel2SLS),
}


def parser_of(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--save", type=Path, help="write a row for each fit to this CSV file")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    return parser


def world_parser(description, seeds, models=MODELS, parts=()):
    parser = parser_of(description)
    if parts:
        parser.add_argument("part", choices=parts)
    parser.add_argument("first", nargs="?", type=int, default=seeds.start, help="the first seed")
    parser.add_argument("stop", nargs="?", type=int, default=seeds.stop, help="one past the last")
    parser.add_argument("--model", choices=list(models), default="KernelIV")
    parser.add_argument("--rows", type=int, help="short for --set rows=ROWS")
    pairs = {"nargs": "+", "action": "extend", "type": _pair, "metavar": "TRAIT=VALUE"}
    parser.add_argument("--only", default=[], help="keep seeds that draw these traits", **pairs)
    parser.add_argument("--set", default=[], help="give every world these traits", **pairs)
    return parser


def over_worlds(measure, family, options):
    """A row for each chosen world: its traits, and `measure(world)` or why that failed.

    Worlds for which `measure` returns None are left out.
    """
    fixed = dict(options.set) | ({"rows": options.rows} if options.rows else {})
    try:
        family.traits(options.first, **fixed)
        family.traits(options.first, **dict(options.only))
    except ValueError as error:
        raise SystemExit(str(error)) from None
    seeds = [
        seed
        for seed in range(options.first, options.stop)
        if dict(options.only).items() <= family.traits(seed).items()
    ]
    visit = partial(_visit, measure, family.make, fixed)
    records = [record for record in side_by_side(visit, seeds, options.jobs) if record]
    if not records:
        raise SystemExit("None of these seeds gives such a world.")
    return pd.DataFrame(records)


def side_by_side(function, items, jobs):
    """The function of each item, in processes of one thread each."""
    call = partial(_quietly_on_one_thread, function)
    if jobs == 1:
        return list(map(call, items))
    with ProcessPoolExecutor(jobs) as pool:
        return list(pool.map(call, items))


def save(table, path):
    if path:
        table.to_csv(path, index=False, float_format="%.6g")


def show(title, table, digits="{:.3f}"):
    whole = dict.fromkeys(table.select_dtypes("integer"), str)
    print(f"### {title}\n\n{markdown(table.astype(whole), digits)}\n", flush=True)


def show_failures(table):
    failed = table[table["failure"].fillna("") != ""]
    if len(failed):
        show(f"Failures: {len(failed)} of {len(table)} worlds", failed[["seed", "failure"]])


def _pair(text):
    name, value = text.split("=")
    return name, int(value) if value.isdigit() else value


def _quietly_on_one_thread(function, item):
    os.environ["NPIVO_NUM_THREADS"] = "1"
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return function(item)


def _visit(measure, make, fixed, seed):
    world = make(seed, **fixed)
    try:
        figures = measure(world)
    except Exception as error:  # one world must not cost the whole run
        figures = {"failure": " ".join(repr(error).split())}
    return figures and {"seed": seed, **world.traits, "failure": ""} | figures
