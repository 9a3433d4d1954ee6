import numpy as np
import pytest
from numpy.testing import assert_allclose

from npivo.report.chart import Layer, reaches, table
from npivo.report.plots import Request, chart_of
from tests.polynomial import draw, fit_polynomial


def chart(results, kind="response", **settings):
    unset = dict.fromkeys(("treatment", "against", "at", "by", "reference", "scale", "shape"))
    return chart_of(results._analysis, Request(kind, compare=False, alpha=0.05, **unset | settings))


def test_the_tables_hold_each_groups_dose_response():
    results = fit_polynomial("y ~ o + [x ~ z]", draw())
    curve = results.dose_response([0, 1, 3], by="side")
    layers = chart(results, at=[3, 0, 1], by="side").layers
    line, pointwise, _ = (each for each in layers if each.group == "side = low")
    assert (line.kind, pointwise.kind, layers[-1].kind) == ("line", "band", "rug")
    assert_allclose(line.table, curve.predicted_mean["low"].reset_index())
    assert_allclose(pointwise.table[["low", "high"]], curve.conf_int().loc["low"])
    assert sum(each.kind == "band" and each.in_legend for each in layers) == 2


def test_levels_are_places_on_the_axis_with_the_users_own_names():
    data = draw().replace({"arm": {"a": "$1 to $5"}})
    found = chart(fit_polynomial("y ~ o + [arm ~ z + z2 + w]", data, degree=1), by="side")
    assert (found.x.scale, found.x.labels) == ("levels", ("$1 to $5", "b", "c"))
    assert all(each.table["x"].tolist() == [0, 1, 2] for each in found.layers)
    assert sorted({each.shift for each in found.layers}) == pytest.approx([-0.1, 0.1])


def test_one_dose_is_a_point_with_intervals():
    found = chart(fit_polynomial("y ~ o + [x ~ z]", draw()), at=[1])
    assert [each.kind for each in found.layers] == ["points", "intervals", "intervals", "rug"]


def test_no_effect_is_marked_at_one_for_a_ratio():
    results = fit_polynomial("y ~ o + [x ~ z]", draw().assign(y=lambda data: data.y + 100))
    found = chart(results, reference=2, scale="ratio")
    assert [each.table["y"].item() for each in found.layers if each.label == "No effect"] == [1]


def test_an_unbounded_interval_does_not_stretch_the_axis():
    layers = [Layer("intervals", table(x=[0, 1], low=[1, -np.inf], high=[2, np.inf]), "")]
    assert reaches(layers, 0.96)
    assert not reaches(layers, 0)
