"""Time and memory, as ratios to two baselines in the same run. Use an idle machine.

    python benchmarks/speed.py                                # every part
    python benchmarks/speed.py default startup                # some parts
    python benchmarks/speed.py default --rows 1000 5000       # at other sizes

A time covers a warm fit from a formula, with all its tuning, and 2,000 predictions. It is the best
of three runs up to 100,000 rows, and one run beyond. An error is the mean squared error of f at
those 2,000 points. baselines.py has `nystrom_cv` and `dense_kiv`.
"""

import argparse
import multiprocessing
import platform
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from baselines import dense_kiv, nystrom_cv
from inference_coverage import markdown

import npivo
from npivo.blocks import thread_count
from npivo.datasets import simulate
from npivo.kernels import Gaussian

DESIGNS = ("demand_noisy", "many_covariates")
WARM_ROWS, DENSE_ROWS, REPEATED_ROWS = 500, 5000, 100_000
COVARIATES, YEARS, FIRM_ROWS = 100, 10, 50
EFFECT, RESAMPLES = 1.0, 7

# Those that the path to a summary imports; the others wait until they are needed.
DEPENDENCIES = "import numba, numpy, pandas, scipy.linalg, scipy.special, statsmodels.iolib.summary"
FIRST_SUMMARY = """
import npivo
data, _ = npivo.datasets.simulate({design!r}, {rows})
str(npivo.KernelIV.from_formula(npivo.datasets.formula({design!r}), data).fit().summary())
"""

warnings.simplefilter("ignore", npivo.NpivoWarning)


def formula_of(data):
    x, z, o = (list(data.filter(regex=f"^{role}")) for role in "xzo")
    absorbed = ["linear(C(worker) + C(firm))"] if "worker" in data else []
    return "y ~ " + " + ".join([*o, *absorbed, f"[{' + '.join(x)} ~ {' + '.join(z)}]"])


def fit(data):
    return npivo.KernelIV.from_formula(formula_of(data), data).fit(progress=False)


def default(data, new):
    return fit(data).predict(new)


def rank_100(data, new):
    """With the Gaussian kernels of `nystrom_cv`, restated on the unit cube; penalties are tuned."""
    head = data.head(10_000)
    unit = head.std() / (head.max() - head.min()) * np.sqrt(data.filter(regex="^[xo]").shape[1])
    x, z, o = (Gaussian(tuple(unit.filter(regex=f"^{role}"))) for role in "xzo")
    model = npivo.Kernel2SLS.from_formula(formula_of(data), data)
    results = model.fit(kernel_x=x, kernel_z=z, kernel_o=o, kernel_o1=o, rank=100, progress=False)
    return results.predict(new)


def timed(call):
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def measure(method, data, truth):
    """Seconds and error."""
    method(*simulate(DESIGNS[0], WARM_ROWS))
    repeats = 3 if len(data) <= REPEATED_ROWS else 1
    seconds, predictions = zip(
        *(timed(partial(method, data, truth)) for _ in range(repeats)), strict=True
    )
    return min(seconds), np.mean((predictions[0] - truth["f"]) ** 2)


def cases(sizes, designs=DESIGNS):
    for design in designs:
        for rows in sizes:
            yield {"design": design, "rows": f"{rows:,}"}, *simulate(design, rows)


def against_baselines(method, sizes):
    for case, data, truth in cases(sizes):
        seconds, error = measure(method, data, truth)
        for name, baseline in {"nystrom_cv": nystrom_cv, "dense_kiv": dense_kiv}.items():
            if baseline is nystrom_cv or len(data) <= DENSE_ROWS:
                other_seconds, other_error = measure(baseline, data, truth)
                yield case | {
                    "baseline": name,
                    "npivo, s": seconds,
                    "baseline, s": other_seconds,
                    "times faster": other_seconds / seconds,
                    "npivo's error": error,
                    "baseline's error": other_error,
                    "times lower": other_error / error,
                }


def extra_megabytes(path, columns, truth):
    """The peak of resident memory in a fit, over what it was with the data and the code loaded."""
    data = pd.DataFrame(np.load(path), columns=columns, copy=False)
    default(*simulate(DESIGNS[0], WARM_ROWS))
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(default, data, truth)
        while wait([fitting], timeout=0.002).not_done:
            peak = max(peak, process.memory_info().rss)
        fitting.result()
    return (peak - before) / 1e6


def memory_in_new_process(data, truth):
    """This process would reuse what earlier work has freed, and so hide the need."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
        np.save(path := Path(folder, "data.npy"), data.to_numpy())
        extra = pool.submit(extra_megabytes, path, data.columns, truth).result()
    return {"data, MB": data.memory_usage().sum() / 1e6, "beyond the data, MB": extra}


def memory(sizes):
    for case, data, truth in cases(sizes):
        yield case | memory_in_new_process(data, truth)


def scaling(sizes):
    previous = {}
    for case, data, truth in cases(sizes):
        seconds, error = measure(default, data, truth)
        growth = seconds / previous.get(case["design"], np.nan)
        yield case | {"seconds": seconds, "times the size before": growth, "error": error}
        previous[case["design"]] = seconds


def widened(frame, rng):
    present = frame.filter(regex="^o").shape[1]
    names = [f"o{number}" for number in range(present + 1, COVARIATES + 1)]
    return frame.join(pd.DataFrame(rng.normal(size=(len(frame), len(names))), columns=names))


def with_workers(frame, rng, firms, moving):
    """Each worker has `YEARS` rows, and in each moves to a random firm with the chance `moving`."""
    rows, target = np.arange(len(frame)), "y" if "y" in frame else "f"
    moved = (rng.random(len(frame)) < moving) | (rows % YEARS == 0)
    firm = rng.integers(firms, size=len(frame))[np.maximum.accumulate(rows * moved)]
    effects = np.sin(rows // YEARS) + np.cos(firm)
    return frame.assign(worker=rows // YEARS, firm=firm, **{target: frame[target] + effects})


def pyfixest_seconds(data):
    import pyfixest  # only this needs the `benchmark` extra

    x, z, o = (" + ".join(data.filter(regex=f"^{role}")) for role in "xzo")
    run = partial(pyfixest.feols, f"y ~ {o} | worker + firm | {x} ~ {z}", vcov="hetero")
    with warnings.catch_warnings(action="ignore"):
        return min(timed(partial(run, data))[0] for _ in range(2))


def before_and_after(change, sizes):
    for case, *frames in cases(sizes, ["many_covariates"]):
        plain_seconds, plain_error = measure(default, *frames)
        rng = np.random.default_rng(0)
        changed = [change(frame, rng) for frame in frames]
        seconds, error = measure(default, *changed)
        figures = {
            "seconds": seconds,
            "seconds without": plain_seconds,
            "error": error,
            "error without": plain_error,
        }
        yield case | figures | memory_in_new_process(*changed)


def levels(sizes):
    for rows in sizes:
        for moving in (1.0, 0.1):
            change = partial(with_workers, firms=rows // FIRM_ROWS, moving=moving)
            (record,) = before_and_after(change, [rows])
            data = change(simulate("many_covariates", rows)[0], np.random.default_rng(0))
            yield {"moving": moving} | record | {"pyfixest, s": pyfixest_seconds(data)}


def startup(sizes):
    def best(code):
        run = partial(subprocess.run, [sys.executable, "-W", "ignore", "-c", code], check=True)
        run()  # fills numba's cache
        return min(timeit.repeat(run, number=1, repeat=3))

    imports = best(DEPENDENCIES)
    for design in DESIGNS:
        for rows in sizes:
            total = best(FIRST_SUMMARY.format(design=design, rows=rows))
            figures = {"seconds": total, "dependencies, s": imports, "beyond, s": total - imports}
            yield {"design": design, "rows": f"{rows:,}"} | figures


def summary(sizes):
    def once(data):
        fitting, results = timed(partial(fit, data))
        return fitting, timed(lambda: str(results.summary()))[0]

    once(simulate(DESIGNS[0], WARM_ROWS)[0])
    for case, data, _ in cases(sizes):
        repeats = 3 if len(data) <= REPEATED_ROWS else 1
        fitting, summarising = np.min([once(data) for _ in range(repeats)], axis=0)
        yield case | {"fit, s": fitting, "summary, s": summarising, "share": summarising / fitting}


def multiply(sizes):
    """The operations in a fit's matrix products, over the whole fit's time."""
    square = np.random.default_rng(0).normal(size=(2, 2000, 2000))
    rate = 2 * 2000**3 / min(timeit.repeat(partial(np.matmul, *square), number=1, repeat=5))
    counter = [sys.executable, Path(__file__).with_name("operations.py")]
    fit(simulate(DESIGNS[0], WARM_ROWS)[0])
    for case, data, _ in cases(sizes):
        operations = int(subprocess.check_output([*counter, case["design"], str(len(data))]))
        seconds = timed(partial(fit, data))[0]
        yield case | {
            "fit, s": seconds,
            "fit, GFLOP/s": operations / seconds / 1e9,
            "machine, GFLOP/s": rate / 1e9,
            "share": operations / seconds / rate,
        }


def confounded_instrument(rows):
    """The instrument, the treatment and the outcome all bend with six covariates."""
    rng = np.random.default_rng(rows)
    o, (chance, confounder, *noise) = rng.normal(size=(6, rows)), rng.normal(size=(4, rows))
    z = np.sin(2 * o[0]) + 0.5 * o[1] ** 2 + 0.5 * o[2] * o[3] + chance
    x = z + np.cos(o[1]) + 0.5 * o[4] + confounder + 0.5 * noise[0]
    given_o = np.sin(2 * o[0]) + np.abs(o[1]) + 0.5 * o[2] * o[3] + np.tanh(o[5])
    columns = {"y": EFFECT * x + given_o + confounder + 0.5 * noise[1], "x": x, "z": z}
    return pd.DataFrame(columns | {f"o{number + 1}": each for number, each in enumerate(o)})


def against_doubleml(sizes):
    """Each time covers the fit, the effect and its interval. An error is from the true effect."""
    from sweep_peers import double_ml  # only this needs the `benchmark` extra

    def ours(data):
        results = fit(data)
        return results.params.iloc[0], results.bse.iloc[0], *results.conf_int().iloc[0]

    def theirs(data):
        return double_ml(data["y"], data["x"], data[["z"]], data.filter(regex="^o"))

    methods = {"npivo": ours, "DoubleML": theirs}
    for method in methods.values():
        method(confounded_instrument(WARM_ROWS))
    for rows in sizes:
        data, record = confounded_instrument(rows), {"rows": f"{rows:,}"}
        for name, method in methods.items():
            runs = [timed(partial(method, data)) for _ in range(3 if rows <= REPEATED_ROWS else 1)]
            seconds, (estimate, se, *_) = min(runs)
            record |= {
                f"{name}, s": seconds,
                f"{name}'s error": estimate - EFFECT,
                f"{name}'s se": se,
            }
        yield record | {"times faster": record["DoubleML, s"] / record["npivo, s"]}


def like(sizes):
    """Medians over some bootstrap resamples, from the frame to the fit."""

    def refit(resample, **settings):
        model = npivo.KernelIV.from_formula(formula_of(resample), resample)
        return model.fit(progress=False, **settings)

    for case, data, _ in cases(sizes):
        results = fit(data)
        resamples = [
            data.sample(frac=1, replace=True, random_state=seed, ignore_index=True)
            for seed in range(RESAMPLES)
        ]
        fresh, alike = (
            np.median([timed(partial(refit, each, **settings))[0] for each in resamples])
            for settings in ({}, {"like": results})
        )
        yield case | {"fresh, s": fresh, "like=, s": alike, "times faster": fresh / alike}


PARTS = {
    "default": (
        "KernelIV against the baselines",
        partial(against_baselines, default),
        [1000, 5000, 10_000, 100_000, 1_000_000],
    ),
    "published": (
        "Kernel2SLS with given kernels and rank 100",
        partial(against_baselines, rank_100),
        [100_000, 1_000_000],
    ),
    "memory": ("Peak memory of KernelIV", memory, [1_000_000]),
    "scaling": ("Growth with the rows", scaling, [10_000, 100_000, 1_000_000, 10_000_000]),
    "covariates": (
        f"With irrelevant covariates added, to make {COVARIATES}",
        partial(before_and_after, widened),
        [5000, 200_000],
    ),
    "levels": ("With fixed effects for workers and firms", levels, [1_000_000]),
    "startup": ("A second process, from its start to a summary", startup, [1000]),
    "summary": ("summary() beside the fit", summary, [1000, 5000, 100_000, 1_000_000]),
    "multiply": ("Share of the machine's matrix-multiply rate", multiply, [1_000_000]),
    "doubleml": (
        "An effect and its interval against DoubleML, where the instrument follows the covariates",
        against_doubleml,
        [2000, 20_000, 200_000, 1_000_000],
    ),
    "like": ("fit(like=results) against a fresh fit, on bootstrap resamples", like, [1000]),
}


def rounded(value):
    """Three significant digits, with no exponent."""
    if isinstance(value, str) or np.isnan(value):
        return value
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def show(title, table):
    print(f"## {title}\n\n{markdown(table.map(rounded))}\n", flush=True)


def describe_machine():
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{thread_count()} threads, {memory:.0f} GiB, {platform.system()} {platform.machine()}; "
        f"Python {platform.python_version()}, NumPy {np.__version__}, npivo {npivo.__version__}\n"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--rows", type=int, nargs="+", help="in place of each part's own sizes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    describe_machine()
    for name in options.parts or PARTS:
        title, part, sizes = PARTS[name]
        show(title, pd.DataFrame(part(options.rows or sizes)))


if __name__ == "__main__":
    main()
