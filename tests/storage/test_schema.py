"""Every model's fit is made of listed records, and answers as before in a new process."""

import subprocess
import sys
from dataclasses import fields

import pytest

import npivo
from npivo.curve import nodes
from npivo.storage.schema import RECORDS
from tests.polynomial import draw

FORMULA = "y ~ o + side + linear(w) + [x ~ z]"
ANSWERS = """
def answers(results, data):
    bands = results.get_prediction(data).conf_int(uniform=True).to_numpy()
    changes = results.avg_comparisons(by="side").to_dict()
    return f"{results.summary()}{results.predict(data).tolist()}{bands.tolist()}{changes}"
"""
READER = """
import pathlib, sys
import pandas as pd
import npivo

folder = pathlib.Path(sys.argv[1])
data = pd.read_pickle(folder / "data")
for path in folder.glob("*.npivo"):
    path.with_suffix(".txt").write_text(answers(npivo.load(path), data))
"""
RICH = "y ~ o + side + linear(w + C(many)) + [x + d ~ z + z2]"
iv, published = npivo.KernelIV.from_formula, npivo.Kernel2SLS.from_formula
FITS = {
    "default": lambda data: iv(RICH, data).fit(rank=30, pilot=False, seed=3),
    "proximal": lambda data: npivo.KernelProximal.from_formula(
        "y ~ side + [x ~ z]", data, treatment="w"
    ).fit(),
    "published": lambda data: published(RICH, data).fit(kernel_x=npivo.kernels.Linear(), rank=40),
    "exact": lambda data: published(FORMULA, data[:200]).fit(rank="exact"),
    "two samples": lambda data: published(FORMULA, data[::2], stage1_data=data[1::2]).fit(),
}


@pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")
def test_saved_fits_answer_as_before_in_a_new_process(tmp_path):
    data, scope = draw(600).assign(many=lambda d: d.index % 31), {}
    exec(ANSWERS, scope)
    data.to_pickle(tmp_path / "data")
    fitted = {name: fit(data) for name, fit in FITS.items()}
    for name, results in fitted.items():
        results.save(tmp_path / f"{name}.npivo")
    subprocess.run([sys.executable, "-c", ANSWERS + READER, tmp_path], check=True)
    for name, results in fitted.items():
        assert (tmp_path / f"{name}.txt").read_text() == scope["answers"](results, data), name


def test_no_field_or_node_is_forgotten():
    unsaved = {
        (tag, field.name)
        for tag, (kind, names) in RECORDS.items()
        for field in fields(kind)
        if field.name not in names.split()
    }
    # A block has groups and moves only while a question is answered.
    assert unsaved == {("encoder", "scope"), ("block", "group"), ("block", "moves")} | {
        ("dependence", name) for name in ("way", "guarded")
    }
    public = [value for name, value in vars(nodes).items() if not name.startswith("_")]
    kinds = {each for each in public if isinstance(each, type) and issubclass(each, nodes.Node)}
    assert kinds - {kind for kind, _ in RECORDS.values()} == {nodes.Node}
