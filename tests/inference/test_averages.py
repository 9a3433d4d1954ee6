"""Averages over rows, against linearmodels and the dense influence function."""

import numpy as np
import pandas as pd
import pytest
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose

from npivo.errors import NpivoError, NpivoWarning
from npivo.inference import averages
from tests.polynomial import draw, fit_polynomial

FORMULA = "y ~ o + [x ~ z]"


def quadratic(x, o):
    return np.column_stack(np.broadcast_arrays(1.0, x, o, x * x, x * o, o * o))


def slope(x, o):
    return np.column_stack(np.broadcast_arrays(0.0, 1.0, 0.0, 2 * x, o, 0.0))


def dense_average(data, features, member=1.0, weights=1.0):
    """The estimate, and each row's influence through the coefficients and through the mean."""
    weights = np.broadcast_to(weights, len(data))
    x, z = quadratic(data.x, data.o), quadratic(data.z, data.o) * weights[:, None]
    coefficients = np.linalg.solve(z.T @ x, z.T @ data.y)
    influence = (z * (data.y.to_numpy() - x @ coefficients)[:, None]) @ np.linalg.inv(z.T @ x).T
    shares = np.asarray(weights * member) / np.sum(weights * member)
    values = features @ coefficients
    return shares @ values, influence @ (shares @ features), shares * (values - shares @ values)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "theirs"),
    [
        ("HC0", None, {"cov_type": "robust"}),
        ("HC1", None, {"cov_type": "robust", "debiased": True}),
        ("cluster", {"groups": "id"}, {"cov_type": "clustered", "debiased": True}),
        ("HAC", {"maxlags": 3}, {"cov_type": "kernel", "bandwidth": 3, "debiased": True}),
    ],
)
def test_linear_limit_equals_linearmodels(cov_type, cov_kwds, theirs, weights):
    data = draw()
    ours = fit_polynomial(
        FORMULA, data, degree=1, cov_type=cov_type, cov_kwds=cov_kwds, weights=weights
    )
    clusters = {"clusters": data.id} if cov_type == "cluster" else {}
    model = IV2SLS.from_formula("y ~ 1 + o + [x ~ z]", data, weights=weights and data.w)
    reference = model.fit(**theirs, **clusters)
    assert_allclose(ours.params["x"], reference.params["x"])
    assert_allclose(ours.bse["x"], reference.std_errors["x"])


def test_discrete_treatments_equal_linearmodels():
    data = draw()
    for ours, theirs in [("[d ~ z2]", "[d ~ z2]"), ("[arm ~ z + z2 + w]", "[b + c ~ z + z2 + w]")]:
        results = fit_polynomial(f"y ~ o + {ours}", data, degree=1)
        dummies = data.join(pd.get_dummies(data.arm, dtype=float))
        reference = IV2SLS.from_formula(f"y ~ 1 + o + {theirs}", dummies).fit()
        assert_allclose(results.params, reference.params.iloc[2:])
        assert_allclose(results.cov_params(), reference.cov.iloc[2:, 2:])
    assert list(results.params.index) == ["arm[T.b]", "arm[T.c]"]
    contrast = results.avg_comparisons({"arm": ("b", "c")}).iloc[0]
    assert contrast["contrast"] == "c - b"
    assert_allclose(contrast["estimate"], results.params @ [-1, 1])
    assert_allclose(contrast["std_error"] ** 2, [-1, 1] @ results.cov_params() @ [-1, 1])
    assert_allclose(
        np.diff(results.dose_response(["a", "c"]).predicted_mean), results.params.iloc[1]
    )


def test_slopes_by_group_count_the_variance_of_averaging():
    data = draw()
    table = fit_polynomial(FORMULA, data, weights="w").avg_slopes(by="side")
    assert table["side"].tolist() == ["high", "low"]
    for row in table.itertuples():
        estimate, *parts = dense_average(data, slope(data.x, data.o), data.side == row.side, data.w)
        assert_allclose([row.estimate, row.std_error], [estimate, np.linalg.norm(sum(parts))])


@pytest.mark.parametrize("change", [None, -2.5, "sd", (1, 4)])
def test_comparisons_of_a_continuous_treatment(change):
    data = draw()
    step = {None: 1.0, "sd": data.x.std(ddof=0)}.get(change, change)
    low, high = change if isinstance(change, tuple) else (data.x, data.x + step)
    estimate, *parts = dense_average(data, quadratic(high, data.o) - quadratic(low, data.o))
    row = fit_polynomial(FORMULA, data).avg_comparisons({"x": change}).iloc[0]
    # Between set doses it is the dose response's difference, whose two variances add.
    error = np.linalg.norm(parts if isinstance(change, tuple) else sum(parts))
    assert_allclose([row["estimate"], row["std_error"]], [estimate, error])


@pytest.mark.parametrize(("is_slope", "features"), [(False, quadratic), (True, slope)])
def test_dose_response_by_group_is_debiased(is_slope, features):
    data = draw()
    curve = fit_polynomial(FORMULA, data).dose_response([3, 0, 3, 5], by="side", slope=is_slope)
    frame = curve.summary_frame()
    assert frame.index.names == ["side", "x"]
    assert frame.loc["low"].index.tolist() == [3, 0, 3, 5]
    for (side, dose), row in frame.iterrows():
        estimate, *parts = dense_average(data, features(dose, data.o), data.side == side)
        assert_allclose(
            [row["mean"], row["mean_se"]], [estimate, np.linalg.norm(sum(parts))], rtol=1e-6
        )


def test_proximal_dose_response_is_debiased():
    data = draw()
    results = fit_polynomial("y ~ [x ~ z]", data, treatment="o")
    for dose, row in results.dose_response([0.0, 1.0, 2.5]).summary_frame().iterrows():
        estimate, *parts = dense_average(data, quadratic(data.x, dose))
        expected = [estimate, np.linalg.norm(sum(parts))]
        assert_allclose([row["mean"], row["mean_se"]], expected, rtol=1e-6)


def test_a_sampled_first_pass_changes_little(monkeypatch):
    data = draw(30_000)
    monkeypatch.setattr(averages, "EVALUATIONS", 30_000)
    results = fit_polynomial("y ~ [x ~ z]", data, treatment="o")
    for dose, row in results.dose_response(np.linspace(-1, 3, 9)).summary_frame().iterrows():
        estimate, *parts = dense_average(data, quadratic(data.x, dose))
        assert abs(row["mean"] - estimate) < 0.1 * row["mean_se"]
        assert_allclose(row["mean_se"], np.linalg.norm(sum(parts)), rtol=0.03)


def test_what_the_anchors_miss_is_counted(monkeypatch):
    data = draw(30_000)
    monkeypatch.setattr(averages, "EVALUATIONS", 1)
    monkeypatch.setattr(averages, "ANCHORS", (1, 1))
    results = fit_polynomial("y ~ [x ~ z]", data, treatment="o")
    frame = results.dose_response(np.linspace(-2, 4, 7)).summary_frame()
    exact = [dense_average(data, quadratic(data.x, dose)) for dose in frame.index]
    errors = np.array([np.linalg.norm(sum(parts)) for _, *parts in exact])
    added = np.sqrt(np.maximum(frame["mean_se"] ** 2 - errors**2, (errors / 10) ** 2))
    assert (added > errors / 2).any()
    assert (abs(frame["mean"] - [each[0] for each in exact]) < 3.5 * added).all()


def test_a_rare_group_is_not_lost_in_the_sample():
    data = draw(30_000)
    rare = np.arange(len(data)) < 3
    with pytest.warns(NpivoWarning, match="the smallest has 3"):
        row = fit_polynomial(FORMULA, data).avg_slopes(by=rare).iloc[1]
    estimate, *parts = dense_average(data, slope(data.x, data.o), rare)
    assert_allclose([row["estimate"], row["std_error"]], [estimate, np.linalg.norm(sum(parts))])


def test_many_doses_are_interpolated_and_keep_their_index():
    data = draw()
    results = fit_polynomial(FORMULA, data)
    doses = data.x.mask(np.arange(len(data)) == 1)
    many, few = results.dose_response(doses), results.dose_response(doses.head())
    assert many.summary_frame().index.equals(data.index)
    assert many.summary_frame().iloc[1].isna().all()
    pd.testing.assert_frame_equal(many.summary_frame().head(), few.summary_frame(), rtol=1e-6)


def test_with_no_covariates_the_dose_response_is_the_prediction():
    results = fit_polynomial("y ~ [x ~ z]", draw(), far_variance=1e4)
    points = pd.DataFrame({"x": [0.0, 2.0, 40.0]})
    with pytest.warns(NpivoWarning, match="'x' is far outside"):
        frames = results.dose_response(points), results.get_prediction(points)
    pd.testing.assert_frame_equal(*(each.summary_frame() for each in frames))


def test_intervals_cover_in_simulation():
    """Of 150 draws, a true 95% interval misses over 16 with probability 0.002."""
    misses = np.zeros(2)
    doses = np.linspace(-1, 5, 7)
    truth = 5 + 2 * doses + doses**2 / 4
    for seed in range(150):
        results = fit_polynomial(FORMULA, draw(400, seed), cov_type="HC1")
        lower, upper = results.conf_int().loc["x"]
        band = results.dose_response(doses).conf_int(uniform=True)
        misses += [not lower < 3 < upper, ((truth < band.lower) | (truth > band.upper)).any()]
    assert (misses <= 16).all()
    assert (misses >= 1).all()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda r: r.avg_slopes("xx"), "Did you mean 'x'"),
        (lambda r: r.avg_slopes(3), "not among the treatments"),
        (lambda r: r.avg_slopes({"x": 2}), "takes names alone"),
        (lambda r: r.avg_slopes([]), "variables is empty"),
        (lambda r: r.avg_slopes(by="sied"), "side"),
        (lambda r: r.avg_slopes(buy="side"), "Did you mean 'by'"),
        (lambda r: r.avg_comparisons({"x": 0}), "a step other than 0"),
        (lambda r: r.avg_comparisons({"x": "iqr"}), "a step other than 0"),
        (lambda r: r.avg_comparisons({"x": (1, 1)}), "one value twice"),
        (lambda r: r.avg_comparisons({"d": 1}), "two of its levels"),
        (lambda r: r.avg_comparisons({"d": (0, 2)}), "'d'"),
        (lambda r: r.dose_response([1]), "pass treatment="),
        (lambda r: r.dose_response([], treatment="x"), "no value of 'x'"),
        (lambda r: r.dose_response([[1, 2]], treatment="x"), "must list values"),
        (lambda r: r.dose_response([np.inf], treatment="x"), "infinite"),
        (lambda r: r.dose_response({"o": [1]}, treatment="x"), "no column 'x'"),
        (lambda r: r.dose_response(treatment="d", slope=True), "has no slope"),
        (lambda r: r.dose_response(np.arange(150) / 50, by="id", treatment="x"), "fewer groups"),
    ],
)
def test_bad_questions_get_clear_errors(question, message):
    with pytest.raises(NpivoError, match=message):
        question(fit_polynomial("y ~ o + [x + d ~ z + z2]", draw(), degree=1))
