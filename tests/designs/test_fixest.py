"""The linear benchmarks against pyfixest, over the ways in which papers set up a panel."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo

pyfixest = pytest.importorskip("pyfixest")

# npivo's fixed effects and pyfixest's.
EFFECTS = {
    "one": ("C(unit)", "unit"),
    "two": ("C(unit) + C(period)", "unit + period"),
    "three": ("C(unit) + C(period) + C(firm)", "unit + period + firm"),
    "interacted": ("C(unit) + C(state):C(period)", "unit + state^period"),
}
CLUSTERS = {
    "none": [],
    "nested": ["state"],
    "crossed": ["market"],
    "two-way": ["unit", "market"],
}
CASES = [
    (levels, effects, clusters, bool((row + column + at) % 2))
    for at, levels in enumerate((10, 50, 51, 1000))
    for row, effects in enumerate(EFFECTS)
    for column, clusters in enumerate(CLUSTERS)
    if levels == 51 or (row + at) % 4 == column
]


def panel(levels, seed=0):
    """Unbalanced, with some units seen once."""
    rng = np.random.default_rng(seed)
    unit, period = np.divmod(np.arange(levels * 12), 12)
    kept = (rng.random(len(unit)) < 0.8) & (unit % 10 != 3) | (period == 0)
    unit, period = unit[kept], period[kept]
    z, other, u, e, control = rng.normal(size=(5, len(unit)))
    firm, market = rng.integers([[levels // 2], [15]], size=(2, len(unit)))
    level = rng.normal(size=levels)[unit] + 0.2 * period + np.sin(firm)
    x = z + 0.5 * other + level + u
    return pd.DataFrame(
        {"unit": unit, "period": period, "firm": firm, "market": market, "state": unit // 2}
        | {"z": z, "other": other, "control": control, "x": x, "w": rng.uniform(0.3, 2, len(x))}
        | {"y": 2 * x + level + control + u + e * (1 + z**2) / 2 + np.cos(market) * z}
    )


def both(data, own, groups, weighted):
    weights = "w" if weighted else None
    formula = f"y ~ linear(control + {own}) + [x ~ z + other]"
    options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}} if groups else {}
    results = npivo.KernelIV.from_formula(formula, data, weights=weights).fit(**options)

    def feols(formula):
        vcov = {"CRV1": " + ".join(groups)} if groups else "hetero"
        demeaner = pyfixest.MapDemeaner(fixef_tol=1e-11)
        return pyfixest.feols(formula, data, vcov, weights=weights, demeaner=demeaner)

    return results, feols


@pytest.mark.filterwarnings("ignore:::pyfixest")
@pytest.mark.parametrize(("levels", "effects", "clusters", "weighted"), CASES)
def test_the_benchmarks_and_f_are_pyfixests(levels, effects, clusters, weighted):
    own, theirs = EFFECTS[effects]
    results, feols = both(panel(levels), own, CLUSTERS[clusters], weighted)
    table, iv = results.benchmarks, feols(f"y ~ control | {theirs} | x ~ z + other")
    stage = feols(f"x ~ z + other + control | {theirs}")
    assert results.nobs == iv._N
    compared = {
        ("2SLS", "x"): iv,
        ("OLS", "x"): feols(f"y ~ x + control | {theirs}"),
        ("reduced form", "z"): feols(f"y ~ z + other + control | {theirs}"),
        ("first stage", "other"): stage,
    }
    for (model, term), fitted in compared.items():
        row = table.loc[model, term]
        assert_allclose(row["estimate"], fitted.coef()[term], 1e-6)
        assert_allclose(row["std_error"], fitted.se()[term], 1e-5)
        if CLUSTERS[clusters]:
            assert_allclose(row["conf_low"], fitted.confint().loc[term].iloc[0], 1e-5)
    slopes = stage.coef()[["z", "other"]].to_numpy()
    wald = slopes @ np.linalg.solve(stage._vcov[:2, :2], slopes)
    assert_allclose(results.first_stage["f_statistic"], wald / 2, 1e-4)
