import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose

import npivo
from npivo.report.wording import Wording
from tests.polynomial import draw

pytestmark = pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")
ODD = r"[a] <b>50% & $x_1^2$ \input{a} ~#"


@pytest.fixture(scope="module")
def fits():
    data = draw().eval("weak = z + 4 * z2").replace({"arm": {"c": ODD}})
    model, clustered = npivo.KernelIV.from_formula, {"groups": "id"}
    proximal = npivo.KernelProximal.from_formula("y ~ [x ~ z]", data, treatment="d")
    two = npivo.Kernel2SLS.from_formula("y ~ [x ~ z]", data[:250], stage1_data=data[250:])
    return {
        "Weak": model("y ~ o + [x ~ weak]", data).fit(rank=8),
        ODD: model("y ~ [arm ~ z + z2]", data).fit(rank=8, cov_type="cluster", cov_kwds=clustered),
        "Proximal": proximal.fit(rank=8),
        "Two": two.fit(rank=8),
    }


def test_the_frame_has_each_fits_effects_and_linearmodels_benchmarks(fits):
    frame = npivo.compare(fits, alpha=0.1).frame.set_index(["fit", "model"]).sort_index()
    for title, fit in fits.items():
        own = frame.loc[[(title, "kernel")]]
        assert_allclose(own[["conf_low", "conf_high"]], fit.conf_int(0.1))
        assert set(own["nobs"]) == {fit.nobs}
    data = draw().eval("weak = z + 4 * z2")
    for name, formula in ("2SLS", "y ~ 1 + o + [x ~ weak]"), ("OLS", "y ~ 1 + o + x"):
        line = IV2SLS.from_formula(formula, data).fit(debiased=True)
        figures = frame.loc[[("Weak", name)], ["estimate", "std_error"]]
        assert_allclose(figures, [[line.params["x"], line.std_errors["x"]]], rtol=1e-6)
    assert_allclose(frame.loc[[(ODD, "kernel")], "f_statistic"], fits[ODD].first_stage.f_statistic)
    assert set(frame.loc[ODD, "clusters"]) == {40}
    assert list(frame.loc["Two"].index) == ["kernel"]


def test_a_lopsided_interval_is_shown_as_it_is_and_marked(fits):
    low, high = fits["Weak"].conf_int().loc["x"]
    assert not np.isclose((low + high) / 2, fits["Weak"].params["x"], atol=0.01)
    table = npivo.compare(fits["Weak"], decimals=2)
    assert f"[{low:.2f}, {high:.2f}]\N{DAGGER}" in table.as_text()
    assert rf"$[{low:.2f},\ {high:.2f}]\rlap" in table.as_latex()
    assert "OLS" not in npivo.compare([fits["Weak"]], benchmarks=False).as_text()


def test_fits_saved_without_rows_give_the_same_table(fits):
    loaded = {k: npivo.Results.from_bytes(fit.to_bytes(rows=False)) for k, fit in fits.items()}
    assert npivo.compare(loaded).as_text() == npivo.compare(fits).as_text()


def test_the_users_text_stays_text_in_html(fits):
    texts, tags, parser = [], set(), HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.add(tag)
    parser.feed(npivo.compare(fits, labels={"y": ODD}).as_html(caption=ODD))
    assert texts.count(ODD) == 6  # the caption, a title and four outcomes
    assert f"arm ({ODD} against a)" in texts or f"arm (a against {ODD})" in texts
    assert "b" not in tags


def test_the_latex_compiles(fits, tmp_path):
    table = npivo.compare(fits, labels={"y": "*\n\n" + ODD}).as_latex(caption=ODD, label="tab:a_b")
    body = table + fits[ODD].summary().as_latex()
    assert r"\input" not in body
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(start + body + r"\end{document}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)


def test_refusals(fits):
    for call, message in [
        (lambda: npivo.compare({}), "one fit or more"),
        (lambda: npivo.compare({"a": 1}), "a is a int"),
        (lambda: npivo.compare(fits, labels=["a"]), "labels must"),
        (lambda: npivo.compare(fits, decimals=-1), "decimals"),
        (lambda: npivo.compare(fits).as_latex(caption="a", label="}"), "label needs"),
    ]:
        with pytest.raises(npivo.NpivoError, match=message):
            call()


@pytest.mark.parametrize(
    ("term", "shown"),
    [
        ("np.log(p)", "log(Price)"),
        ("I(p / 100)", "Price / 100"),
        ("I(a * (p + 1))", "a * (Price + 1)"),
        ('C(g, reference="b")', "g"),
        ("np.sqrt(`family size`)", "sqrt(family size)"),
        ("np.p (cents)", "np.p (cents)"),
    ],
)
def test_terms_read_as_mathematics(term, shown):
    assert Wording({"p": "Price"}).name(term) == shown
