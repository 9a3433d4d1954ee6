"""The manual's examples run, its links lead somewhere, and it keeps up with the code."""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.data import limits

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
DESIGNS = ROOT / "docs/designs.md"
VIGNETTES = sorted(ROOT.glob("vignettes/*.qmd"))


def read(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def with_examples(page):
    marks = [pytest.mark.rpy2] if page.name == "r.md" else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize(
    "page", [with_examples(page) for page in PAGES if examples(page) and page != DESIGNS]
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    names = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", npivo.NpivoWarning)
        for example in examples(page):
            exec(example, names)
    plt.close("all")
    assert any(isinstance(value, npivo.Results) for value in names.values())


def designs():
    """Each heading of the page of designs, with its Python and its R."""
    pattern = r"^#+ ([^\n]*)\n(?:(?!^#).)*?^```python\n(.*?)^```\s*^```r\n(.*?)^```"
    found = re.findall(pattern, read(DESIGNS), re.DOTALL | re.MULTILINE)
    assert len(found) == len(examples(DESIGNS)) == read(DESIGNS).count("```r\n")
    return [pytest.param(*each, id=each[0]) for each in found]


def frames_for(design, rows=1200):
    """The frames that a design's example reads. Each confounded treatment has an effect of 1."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    z, z2, u, v, noise, age, pc1, pc2 = rng.normal(size=(8, rows))
    group, score, size = row // 10, rng.uniform(-1, 1, rows), rng.uniform(0.5, 2, rows)
    shared, enrolment = rng.normal(size=rows)[group], rng.integers(20, 120, rows)
    offered, above, predicted = group % 2, 1 * (score > 0), enrolment / np.ceil(enrolment / 40)
    x = {
        "Experiments with noncompliance": offered * (u + v > -1),
        "Judges": 1 * (2 * shared + u > 0),
        "Discontinuities and kinks": 3 * above + u,
        "A kink": 8 * np.maximum(score, 0) + u,
        "A class-size rule": predicted + u,
    }.get(design, z + u + v)
    columns = {
        "x x1 treated detained class_size bmi dose": x,
        "z z1 bartik gene_score": z,
        "village unit state family psu judge": group,
        "block court": group // 20,
        "year period month": row % 10,
        "population weight share_sum": size,
    }
    data = pd.DataFrame({name: each for names, each in columns.items() for name in names.split()})
    data = data.assign(y=x + 0.5 * (u + noise) + np.sin(age) / 4, age=age, sex=row % 2, time=row)
    data = data.assign(offered=offered, shift=row // 2, score=score, above=above, pc1=pc1, pc2=pc2)
    data = data.assign(enrolment=enrolment, predicted_size=predicted, z2=z2, x2=z2 + u - v)
    if design == "Several treatments":
        data["y"] += data["x2"]
    if design == "Proxies":
        data = data.assign(w=u + pc1 / 2, z=u + pc2 / 2)
    if design == "Two samples":
        return {"data": data[::2].drop(columns="x"), "first": data[1::2].drop(columns="y")}
    return {"data": data}


def fit_in_python(design, python):
    models = {name: getattr(npivo, name) for name in ["KernelIV", "Kernel2SLS", "KernelProximal"]}
    names = {"np": np} | models | frames_for(design)
    exec(python, names)
    return names["results"]


@pytest.mark.parametrize(("design", "python", "r"), designs())
def test_a_designs_formula_finds_the_effect(design, python, r):
    results = fit_in_python(design, python)
    assert (results.bse < 0.15).all()
    assert ((results.params - 1).abs() < 3 * results.bse).all()


@pytest.mark.rpy2
@pytest.mark.parametrize(("design", "python", "r"), designs())
def test_a_designs_formula_in_r_is_the_same_model(design, python, r):
    npivo.r.attach()
    from rpy2 import robjects

    for name, frame in frames_for(design).items():
        npivo.r.to_r(frame, name=name)
    robjects.r(re.sub(r"\s*\)\s*$", ", seed = 0)", r))  # R draws its default seed
    results = fit_in_python(design, python)
    np.testing.assert_allclose(robjects.r("coef(fit)"), results.params, rtol=1e-4)
    np.testing.assert_allclose(robjects.r("sqrt(diag(vcov(fit)))"), results.bse, rtol=1e-3)


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES + [each.with_suffix(".md") for each in VIGNETTES]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", read(page)):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_reference_names_everything_public():
    reference = read(ROOT / "docs/reference.md")
    members = [name for name in dir(npivo.Results) if not name.startswith("_")]
    public = [*npivo.__all__, *npivo.datasets.__all__, *members]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", reference)] == []


def test_the_stated_limits_are_the_codes():
    section = read(ROOT / "docs/results.md").partition("## Limits")[2]
    stated = set(re.findall(r"\d(?:[\d,]*\d)?", section))
    assert {f"{value:,}" for name, value in vars(limits).items() if name.isupper()} <= stated
