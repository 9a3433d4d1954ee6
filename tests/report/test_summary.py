import re
from xml.etree import ElementTree

import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.summary2 import summary_col

from npivo.diagnostics.records import Effects, HypothesisTest, InstrumentStrength
from npivo.report.layout import WIDTH
from npivo.report.paper_table import format_estimates
from tests.polynomial import draw, fit_polynomial

FORMULA = "y ~ o + [x ~ z]"


def figures(text, stub):
    """The numbers on the first line that starts with the stub."""
    line = next(line for line in text.splitlines() if line.startswith(stub + " "))
    return [float(word) for word in line.removeprefix(stub).split()]


@pytest.mark.parametrize("unit", [1, 1e-9, 1e12])
def test_the_summary_shows_the_figures_in_any_units(unit):
    data = draw()
    data = data.assign(x=data.x * unit, o=data.o.mask(data.index < 6))
    benchmark = Effects(np.array([0.5]), np.array([[1e-4]]))
    results = fit_polynomial(
        "y ~ o + z2 + [x ~ z]",
        data,
        degree=1,
        ols=benchmark,
        strength=(InstrumentStrength("x", 14.14, 0.0002, 0.0047, 2),),
        exogeneity=HypothesisTest("Exogeneity", "no confounding", 3.5, 0.061, 1),
    )
    text = results.summary(alpha=0.1).as_text()
    estimate, error, _, _, *limits = figures(text, "x")
    expected = [results.params["x"], results.bse["x"], *results.conf_int(0.1).loc["x"]]
    np.testing.assert_allclose([estimate, error, *limits], expected, rtol=0.005)
    used = data.dropna()
    assert figures(text, "  OLS")[0] == pytest.approx(0.5 * used.y.std() / used.x.std(), rel=0.005)
    assert figures(text, "Exogeneity") == [3.5, 1, 0.061]
    for phrase in ("597 (3 dropped", "14.1", "[0.05", "has no tests", "barely move it: z2."):
        assert phrase in text
    assert max(map(len, text.splitlines())) <= WIDTH


def test_influence_is_the_spread_that_a_covariate_causes():
    data = draw(3000).assign(y=lambda d: d.x + 2 * d.o)
    text = fit_polynomial(FORMULA, data, degree=1).summary().as_text()
    shown = float(re.search(r"outcome: o ([\d.]+)\.", text)[1])
    assert shown == pytest.approx(2 * data.o.std() / data.y.std(), rel=0.1)


def test_a_hundred_covariates_stay_on_one_screen():
    data = draw()
    names = [f"covariate{number}" for number in range(100)]
    noise = np.random.default_rng(1).normal(size=(100, len(data)))
    data = data.join(type(data)(noise.T, data.index, names))
    text = fit_polynomial(f"y ~ {' + '.join(names)} + [x ~ z]", data, degree=1).summary().as_text()
    assert len(text.splitlines()) <= 30
    assert max(map(len, text.splitlines())) <= WIDTH


def test_a_proximal_summary_speaks_of_proxies():
    strength = (InstrumentStrength("x", 14.14, 0.0002, 0.0047, 2),)
    text = str(fit_polynomial("y ~ [x ~ z]", draw(), treatment="o", strength=strength).summary())
    assert all(word in text for word in ("Outcome proxies", "Proxy strength", "bridge"))
    assert "nstrument" not in text


def test_names_stay_text():
    name = r"[<b>a&b</b> 5% $x_1^2$ \input{f} ~#|"
    data = draw().rename(columns={"x": name, "o": "<i>"})
    summary = fit_polynomial(f"y ~ `<i>` + [`{name}` ~ z]", data).summary()
    summary.add_extra_txt(["<i> & more"])
    assert isinstance(summary, Summary)
    page = ElementTree.fromstring(f"<div>{summary.as_html()}</div>")
    assert name in [cell.text.strip() for cell in page.iter("td")]
    assert page.find(".//i") is None
    latex = summary.as_latex()
    assert latex.count(r"\begin{tabular}") == 1
    assert r"5\% \$x\_1\textasciicircum{}2\$ \textbackslash{}input\{f\}" in latex
    words = re.sub(r"& \$[-\d.,()\[\]\\ ]+\$", "", latex)  # the figures are mathematics
    assert not re.search(r"(?<!\\)[$%#_^~<>|]|^\[", words, re.MULTILINE)
    assert "Outcome:" in summary.as_csv()


def test_summary_col_sets_it_beside_statsmodels():
    data = draw()
    results = fit_polynomial(FORMULA, data)
    table = summary_col([smf.ols("y ~ x", data).fit(), results], info_dict={"N": lambda r: r.nobs})
    assert table.tables[0].loc["x"].iloc[1] == f"{results.params['x']:.4f}"


@pytest.mark.parametrize(
    ("values", "error", "expected"),
    [
        ([0.131504, -1.0], 0.054144, ["0.1315", "-1.0000"]),
        ([11312.4], 1600.0, ["11312"]),
        ([1.3e-13], 5e-14, ["1.300e-13"]),
        ([2.0, np.nan], 0.0, ["2.00", "nan"]),
    ],
)
def test_digits_follow_the_standard_error(values, error, expected):
    assert format_estimates(values, error) == expected
