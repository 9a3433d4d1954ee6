"""The manual's examples run, its links lead somewhere, and it keeps up with the code."""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import npivo
from npivo.data import limits

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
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


@pytest.mark.parametrize("page", [with_examples(page) for page in PAGES if examples(page)])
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
