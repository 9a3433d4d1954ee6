"""A row's instrument carries nothing of that row's own error."""

import numpy as np
import pandas as pd
import pytest

import npivo
from tests.calibration.fits import covers, distance, fit


def test_a_binary_treatment_does_not_return_through_the_unit_effects_of_a_short_panel():
    def interval_holds(seed):
        rng, unit = np.random.default_rng(seed), np.arange(30_000) // 3
        z, u, e, o = rng.normal(size=(4, 30_000))
        u = u + rng.normal(size=10_000)[unit]
        x = 1.0 * (z + 0.4 * o + u > 0.3)
        y = 0.6 * x + o + 0.7 * u * (1 + np.tanh(o)) + e
        data = {"unit": unit, "z": z, "o": o, "x": x, "y": y}
        results = fit("y ~ o + linear(C(unit)) + [x ~ z]", data, cluster="unit")
        return covers(results, 0.6, widest=0.4)

    assert sum(map(interval_holds, range(3))) >= 2


@pytest.mark.parametrize(
    ("settings", "judges", "widest"),
    [({"cluster": "judge"}, 30, 1.5), ({"model": npivo.Kernel2SLS}, 10, np.inf)],
    ids=["KernelIV", "Kernel2SLS"],
)
def test_a_judges_leave_out_leniency_does_not_give_the_treatment_away(settings, judges, widest):
    def interval_holds(seed):
        rng = np.random.default_rng(seed)
        judge = np.repeat(np.arange(judges), rng.integers(30, 150, judges))
        o, u = rng.normal(size=len(judge)), rng.uniform(size=len(judge))
        x = 1.0 * (u < 0.5 + 0.15 * rng.normal(size=judges)[judge] + 0.05 * o)
        leniency = (np.bincount(judge, x)[judge] - x) / (np.bincount(judge)[judge] - 1)
        y = x + 0.5 * o - 3 * u + 0.5 * rng.normal(size=len(judge))
        data = {"judge": judge, "o": o, "x": x, "leniency": leniency, "y": y}
        return covers(fit("y ~ o + [x ~ leniency]", data, **settings), 1, widest)

    assert sum(map(interval_holds, range(5))) >= 4


@pytest.mark.parametrize(
    "counts",
    [np.random.default_rng(2).integers(1, 5, 400), np.full(400, 5)],
    ids=["uneven", "five each"],
)
def test_repeated_rows_give_the_estimate_of_their_counts_as_weights(counts):
    z, o, u, e = np.random.default_rng(0).normal(size=(4, 400))
    x = z + 0.3 * o + u
    data = pd.DataFrame({"z": z, "o": o, "x": x, "y": 2 * x + o + 1.2 * u + 0.3 * e})
    weighted = fit("y ~ o + [x ~ z]", data, weights=counts)
    repeated = fit("y ~ o + [x ~ z]", data.loc[data.index.repeat(counts)].reset_index(drop=True))
    assert distance(weighted, repeated) <= 0.5


def test_an_instrument_set_by_cluster_is_not_overcorrected_for_its_products_with_covariates():
    for seed in range(3):
        rng, site = np.random.default_rng(seed), np.arange(4000) % 40
        z, shared = site % 2, rng.normal(size=40)[site]
        o, (u, e) = rng.normal(size=(4000, 12)), rng.normal(size=(2, 4000))
        x = 0.35 * z + u
        y = x * (1 + 0.3 * o[:, 0]) + 0.4 * shared + 0.7 * u + 0.3 * e
        data = {f"o{at}": column for at, column in enumerate(o.T)}
        formula = f"y ~ {' + '.join(data)} + [x ~ z]"
        results = fit(formula, data | {"z": z, "x": x, "y": y, "site": site}, cluster="site")
        step = results.avg_comparisons({"x": 1}).iloc[0]
        # f is linear and the first stage is the same everywhere, so the two estimands agree.
        assert abs(step["estimate"] - results.params.iloc[0]) < 0.3 * results.bse.iloc[0]
