"""Differences between the rows of a table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import npivo
from npivo import NpivoError
from tests.inference.test_averages import FORMULA, dense_average, slope
from tests.polynomial import draw, fit_polynomial

DATA = draw().assign(third=lambda d: np.digitize(d.o, [0.5, 1.5]))
FIGURES = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]


@pytest.fixture(scope="module")
def results():
    return fit_polynomial(FORMULA, DATA)


@pytest.mark.parametrize(
    ("hypothesis", "weights"),
    [
        ("pairwise", [[-1, 1, 0], [-1, 0, 1], [0, -1, 1]]),
        ("reference", [[-1, 1, 0], [-1, 0, 1]]),
        ([0.5, 0.5, -1], [[0.5, 0.5, -1]]),
        ([[1, 0, 0], [-1, 1, 0], [0, -1, 1]], [[1, -1, 0], [0, 1, -1], [0, 0, 1]]),
        ([[1, -1, 0], [0, 1, -1]], [[1, -1, 0], [0, 1, -1]]),
    ],
)
def test_differences_between_groups_count_their_covariance(results, hypothesis, weights):
    groups = [dense_average(DATA, slope(DATA.x, DATA.o), DATA.third == k) for k in range(3)]
    estimates, influences = [each[0] for each in groups], [sum(each[1:]) for each in groups]
    table = results.avg_slopes(by="third", hypothesis=hypothesis)
    assert_allclose(table["estimate"], np.dot(weights, estimates))
    assert_allclose(table["std_error"], np.linalg.norm(np.dot(weights, influences), axis=1))
    assert_allclose(table["conf_high"], table["estimate"] + 1.959964 * table["std_error"], 1e-6)


def test_each_row_says_what_it_compares(results):
    table = results.avg_comparisons({"x": (1, 2)}, by="side", hypothesis="pairwise")
    assert table.iloc[0, :3].tolist() == ["x", "2 - 1", "(side=low) - (side=high)"]
    named = results.avg_slopes(by="side", hypothesis=pd.DataFrame({"mean": [0.5, 0.5]}))
    assert named["hypothesis"].tolist() == ["mean"]


def test_labelled_weights_follow_their_labels_and_a_number_is_the_null(results):
    rows = results.avg_slopes(by="side")
    low = results.avg_slopes(by="side", hypothesis=pd.Series({"low": 1, "high": 0}))
    assert low["estimate"][0] == rows["estimate"][1]
    against = results.avg_slopes(by="side", hypothesis=rows["conf_low"][0])
    assert against["p_value"][0] == pytest.approx(0.05)
    assert against["estimate"].equals(rows["estimate"])


def test_two_levels_contrasts_differ_by_the_contrast_between_them():
    results = fit_polynomial("y ~ o + [arm ~ z + z2 + w]", DATA, degree=1)
    table = results.avg_slopes(hypothesis="pairwise")
    assert_allclose(table[FIGURES], results.avg_comparisons({"arm": ("b", "c")})[FIGURES])
    assert table["hypothesis"][0] == "(arm[T.c]) - (arm[T.b])"


def test_a_weak_groups_lopsided_interval_carries_over():
    z, u, e = np.random.default_rng(3).normal(size=(3, 2000))
    g = np.arange(2000) % 2
    x = np.where(g, 0.2, 1) * z + u
    data = {"z": z, "x": x, "g": g, "y": x + u + 0.3 * e}
    results = npivo.KernelIV.from_formula("y ~ linear(g) + [x ~ z]", data).fit()
    weak = results.avg_slopes(by="g").iloc[1]
    assert weak.estimate - weak.conf_low > 1.5 * (weak.conf_high - weak.estimate)
    alone = results.avg_slopes(by="g", hypothesis=[0, -1]).iloc[0]
    assert_allclose([alone.conf_low, alone.conf_high], [-weak.conf_high, -weak.conf_low])
    assert alone.p_value == pytest.approx(weak.p_value, rel=1e-6)
    difference = results.avg_slopes(by="g", hypothesis="pairwise").iloc[0]
    assert difference.conf_low < 0 < difference.conf_high


@pytest.mark.parametrize(
    ("by", "hypothesis", "message"),
    [
        ("side", "pairwize", "Did you mean 'pairwise'"),
        (None, "pairwise", "the table has one"),
        ("side", [1, 0, -1], "each of the table's 2 rows"),
        ("side", {"hi": 1, "lo": -1}, "does not name the table's 2 rows"),
        ("side", pd.DataFrame([[1, -1]]), "does not name the table's 2 rows"),
        ("side", [0, 0], "not all zero"),
        ("side", ["a", "b"], "finite weights"),
    ],
)
def test_a_bad_hypothesis(results, by, hypothesis, message):
    with pytest.raises(NpivoError, match=message):
        results.avg_slopes(by=by, hypothesis=hypothesis)
