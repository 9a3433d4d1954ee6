"""Save some fits with the npivo that is imported, each with what it answers.

Run it once for each new format version, and after adding a fit. A file that exists is never written
again.
"""

import io
import json
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import npivo

UNASKED = "unasked"  # saved as R does, by `to_bytes` straight after the fit


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    z, hidden, o, noise, blur = rng.normal(size=(5, rows))
    x = np.exp(0.6 * z + 0.3 * hidden + 0.2 * o)
    return pd.DataFrame(
        {
            "y": np.log(x) * (1 + 0.5 * o) + np.sin(2 * o) + 0.3 * hidden + 0.2 * noise,
            "x": x,
            "z": z,
            "o": o,
            "kind": np.array(["a", "b", "c"])[np.arange(rows) % 3],
            "site": np.arange(rows) % 60,
            "weight": rng.uniform(0.5, 2, rows),
            "before": hidden + 0.5 * blur,
            "after": hidden + 0.5 * rng.normal(size=rows),
        }
    )


def answers(results):
    """What a user would read off a fit, as lists of numbers, less what the fit refuses."""
    new, effect = draw(5, seed=1), results.params.index[0]
    far = new.assign(x=10 * new.x, o=4 * new.o, after=4 * new.after)
    questions = {
        "params": lambda: results.params,
        "bse": lambda: results.bse,
        "lengthscales": lambda: 1 / results.lengthscales,
        "fittedvalues": lambda: pd.Series(results.fittedvalues.head()),
        "prediction": lambda: results.get_prediction(new).summary_frame(),
        "far prediction": lambda: results.get_prediction(far).summary_frame(),
        "slopes": lambda: results.slopes(new, treatment=effect).summary_frame(),
        "far slopes": lambda: results.slopes(far, treatment=effect).summary_frame(),
        "dose response": lambda: results.dose_response(treatment=effect).summary_frame().head(),
        "doses": lambda: results.dose_response(treatment=effect).predicted_mean.index[::10],
        "first stage": lambda: results.first_stage,
    }
    found = {}
    for name, question in questions.items():
        with suppress(npivo.NpivoError):
            found[name] = np.asarray(question(), float).ravel().tolist()
    return found


def fits():
    data, few = draw(300, seed=0), draw(60, seed=2)
    iv, published = npivo.KernelIV.from_formula, npivo.Kernel2SLS.from_formula
    proximal = npivo.KernelProximal.from_formula
    model = iv("y ~ scale(o) + kind + linear(C(site)) + [x ~ z]", data, weights="weight")
    yield "KernelIV", model.fit(rank=20, cov_type="cluster", cov_kwds={"groups": "site"})
    yield "Kernel2SLS", published("y ~ o + [np.log(x) ~ z]", data).fit(rank=20)
    yield "KernelProximal", proximal("y ~ o + [after ~ before]", data, treatment="x").fit(rank=20)

    yield UNASKED, iv("y ~ o + [x ~ z]", few).fit(rank=2)
    yield "dask", iv("y ~ [x ~ z]", dd.from_pandas(few, npartitions=2)).fit(rank=2)
    yield "overlap", proximal("y ~ [after ~ before]", few, treatment="x").fit(rank=2)
    yield "weighted response", iv("y ~ [x ~ I(z > 0)]", few).fit(rank=2)
    several = iv("y ~ [x + o + kind ~ z + before + after + weight]", few)
    yield "several treatments", several.fit(rank=2)
    two = published("y ~ o + linear(C(site)) + [x ~ z]", data[:120], stage1_data=data[180:])
    yield "two samples", two.fit(rank=4, kernel_o=npivo.kernels.Linear())
    trends = iv("y ~ linear(C(kind) + C(kind):o) + [x ~ z]", data.assign(day=data.index % 7))
    yield "two ways", trends.fit(rank=2, cov_type="cluster", cov_kwds={"groups": ["site", "day"]})
    judged = draw(630, seed=3).sort_values("z").assign(judge=np.arange(630) // 3)
    yield "judges", iv("y ~ [x ~ C(judge)]", judged).fit(rank=2)
    yield "many levels", iv("y ~ o + linear(C(site)) + [x ~ z]", data).fit(rank=2)
    yield "exact", published("y ~ o + [x ~ z]", few[:24]).fit(rank="exact")


def write(name, results):
    unasked = results.to_bytes()
    version = json.loads(zipfile.ZipFile(io.BytesIO(unasked)).read("fit.json"))["version"]
    path = Path(__file__).with_name(f"version-{version}") / f"{name.replace(' ', '-')}.npivo"
    if path.exists():
        return
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".json").write_text(json.dumps(answers(results), indent=1) + "\n")
    path.with_suffix(".txt").write_text(results.summary().as_text())
    if name == UNASKED:
        path.write_bytes(unasked)
    else:
        results.save(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore", npivo.NpivoWarning)
    for each in fits():
        write(*each)
