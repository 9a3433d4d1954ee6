import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern as DenseMatern
from statsmodels.formula.api import ols

import npivo
from npivo import Kernel2SLS, NpivoError
from npivo.kernels import Gaussian, Linear, Matern

FORMULA = "y ~ o + [x ~ z]"
GIVEN = {
    "kernel_x": Gaussian(2.0),
    "kernel_o": Gaussian(1.5),
    "kernel_z": Matern(2.0, nu=2.5),
    "kernel_o1": Matern(3.0, nu=2.0),
    "xi": 1e-3,
    "lam": 2e-3,
}
LINEAR = {"kernel_x": Linear(), "kernel_z": Linear(), "xi": 1e-11, "lam": 1e-11}


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    z, v, e, c = rng.normal(size=(4, n))
    o = rng.uniform(1, 4, n)
    x = 2 + z + 0.3 * o + 0.5 * v + 0.3 * c
    y = 3 + np.sin(x) + 0.3 * x * o + c + 0.4 * v + 0.3 * e
    extra = {"w": rng.uniform(0.3, 3, n), "g": rng.integers(0, 70, n)}
    return pd.DataFrame({"y": y, "x": x, "z": z, "o": o, "c": c} | extra)


def dense(first, second, new, weights=None, controls=None):
    """The published formulas. Weights and controls enter through the bordered normal equations."""

    def gaussian(a, b, name, lengthscale):
        return np.exp(-cdist(a[[name]], b[[name]], "sqeuclidean") / lengthscale**2)

    def stage_one(b):
        along_z = DenseMatern(2.0, nu=2.5)(first[["z"]].values, b[["z"]].values)
        return along_z * DenseMatern(3.0, nu=2.0)(first[["o"]].values, b[["o"]].values)

    def linear(frame):
        return np.empty((len(frame), 0)) if controls is None else controls(frame)

    def solve(gram, frame, penalty, top, bottom):
        w, free = frame[weights] if weights else np.ones(len(frame)), linear(frame)
        corner = np.zeros((free.shape[1],) * 2)
        system = np.block([[gram + np.diag(penalty * w.sum() / w), free], [free.T, corner]])
        return np.split(np.linalg.solve(system, np.concatenate([top, bottom])), [len(frame)])

    b, _ = solve(stage_one(first), first, 1e-3, stage_one(second), linear(second).T)
    g = (b.T @ gaussian(first, first, "x", 2.0) @ b) * gaussian(second, second, "o", 1.5)
    alpha, slopes = solve(g, second, 2e-3, second["y"], np.zeros(linear(second).shape[1]))
    features = (gaussian(new, first, "x", 2.0) @ b) * gaussian(new, second, "o", 1.5)
    return features @ alpha + linear(new) @ slopes


FIRST, SECOND = draw(150, 1), draw(120, 2)
NEW = FIRST[:40].assign(o=SECOND["o"][:40])


def two_samples(formula=FORMULA, first=FIRST, second=SECOND, weights=None):
    return Kernel2SLS.from_formula(
        formula, second.drop(columns="x"), stage1_data=first.drop(columns="y"), weights=weights
    )


@pytest.mark.parametrize("weights", [None, "w"])
def test_exact_equals_the_dense_formulas(weights):
    results = two_samples(weights=weights).fit(**GIVEN, rescale=False, rank="exact")
    expected = dense(FIRST, SECOND, NEW, weights)
    np.testing.assert_allclose(results.predict(NEW), expected, rtol=0, atol=1e-8)


def test_one_sample_equals_the_dense_formulas_on_the_split_that_it_shows():
    model = Kernel2SLS.from_formula(FORMULA, FIRST)
    stage = model.split(seed=4)
    results = model.fit(**GIVEN, rescale=False, rank="exact", seed=4)
    expected = dense(FIRST[stage == 1], FIRST[stage == 2], NEW)
    np.testing.assert_allclose(results.predict(NEW), expected, rtol=0, atol=1e-8)


def test_rescale_is_the_unit_cube_and_a_centred_outcome():
    both = pd.concat([FIRST.drop(columns="y"), SECOND.drop(columns="x")])
    low, span = both.min(), both.max() - both.min()
    low["y"], span["y"] = SECOND["y"].mean(), 1.0
    expected = low["y"] + dense(*((frame - low) / span for frame in (FIRST, SECOND, NEW)))
    results = two_samples().fit(**GIVEN, rank="exact")
    np.testing.assert_allclose(results.predict(NEW), expected, rtol=0, atol=1e-8)


def test_a_binary_input_keeps_its_values_without_rescale():
    first, second, new = (f.assign(o=np.where(f["o"] > 2, 3, 1)) for f in (FIRST, SECOND, NEW))
    results = two_samples(first=first, second=second).fit(**GIVEN, rescale=False, rank="exact")
    np.testing.assert_allclose(results.predict(new), dense(first, second, new), rtol=0, atol=1e-8)


@pytest.mark.parametrize(("rank", "tolerance"), [("exact", 1e-8), (1000, 2e-3)])
@pytest.mark.parametrize("levels", [3, 70])
def test_linear_controls_are_unpenalised_in_both_stages(rank, tolerance, levels):
    first, second = (draw(300, seed).assign(g=np.arange(300) % levels) for seed in (1, 2))
    model = two_samples("y ~ o + linear(c + C(g)) + [x ~ z]", first, second, "w")
    predicted = model.fit(**GIVEN, rescale=False, rank=rank).predict(first)
    expected = dense(first, second, first, "w", lambda f: np.c_[f["c"], np.eye(levels)[f["g"]]])
    assert np.sqrt(np.mean((predicted - expected) ** 2)) < tolerance


@pytest.mark.parametrize("seed", range(4))
def test_low_rank_converges_to_exact(seed):
    model = Kernel2SLS.from_formula(FORMULA, draw(400), weights="w")
    exact, *fits = (
        model.fit(**GIVEN, rescale=False, rank=rank, seed=seed).predict(NEW)
        for rank in ("exact", 10, 40, 160, 400)
    )
    errors = [(each - exact).abs().max() for each in fits]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 1e-5


@pytest.mark.parametrize("rank", ["exact", "auto"])
def test_the_linear_limit_is_two_sample_2sls(rank):
    stage_one = np.polyfit(FIRST["z"], FIRST["x"], 1)
    line = np.polyfit(np.polyval(stage_one, SECOND["z"]), SECOND["y"], 1)
    results = two_samples("y ~ [x ~ z]").fit(**LINEAR, rescale=False, rank=rank)
    # At such penalties the dense system has a condition number of 1e12.
    np.testing.assert_allclose(results.predict(NEW), np.polyval(line, NEW["x"]), rtol=1e-4)


def test_the_linear_limit_has_the_standard_error_of_two_sample_2sls():
    first, second = draw(3000, 1), draw(9000, 2)
    stage_one = ols("x ~ z", first).fit(cov_type="HC1")
    reduced = ols("y ~ z", second).fit(cov_type="HC1")
    pi, gamma = stage_one.params["z"], reduced.params["z"]
    se = np.hypot(reduced.bse["z"], gamma / pi * stage_one.bse["z"]) / pi  # the delta method
    results = two_samples("y ~ [x ~ z]", first, second).fit(**LINEAR)
    assert results.params["x"] == pytest.approx(gamma / pi, abs=0.1 * se)
    assert results.bse["x"] == pytest.approx(se, rel=0.01)


@pytest.mark.parametrize("rank", ["exact", "auto"])
def test_slopes_are_those_of_differences(rank):
    results = Kernel2SLS.from_formula(FORMULA, draw(300)).fit(**GIVEN, rank=rank)
    up, down = (results.predict(NEW.assign(x=NEW["x"] + step)) for step in (1e-3, -1e-3))
    slopes = results.slopes(NEW).summary_frame()["mean"]
    np.testing.assert_allclose(slopes, (up - down) / 2e-3, atol=1e-5)


def test_the_split_keeps_clusters_and_runs_whole_and_ignores_the_order_of_rows():
    data = draw(600).round(0).assign(o=draw(600)["o"])
    model = Kernel2SLS.from_formula(FORMULA, data)
    shuffled = Kernel2SLS.from_formula(FORMULA, data.sample(frac=1, random_state=0))
    for options in ({}, {"cov_type": "cluster", "cov_kwds": {"groups": "g"}}):
        stage = model.split(**options)
        assert stage.equals(shuffled.split(**options).sort_index())
        assert abs((stage == 1).sum() - 300) <= 10
    assert (stage.groupby(data["g"]).nunique() == 1).all()
    assert 0.4 < (model.split(seed=1) == model.split()).mean() < 0.6
    runs = model.split(cov_type="HAC", cov_kwds={"maxlags": 3}).values.reshape(10, 60)
    assert (runs == runs[:, :1]).all() and runs.mean() == 1.5


def test_a_tuned_fit_ignores_units_order_weight_scale_and_threads(monkeypatch):
    def outputs(data, factor=1.0):
        results = Kernel2SLS.from_formula(FORMULA, data, weights="w").fit()
        return np.r_[results.fittedvalues.sort_index(), results.params, results.bse] / factor

    data = draw(400)
    monkeypatch.setenv("NPIVO_NUM_THREADS", "2")
    expected = outputs(data)
    monkeypatch.setenv("NPIVO_NUM_THREADS", "1")
    np.testing.assert_array_equal(outputs(data), expected)
    moved = data.assign(
        y=1e12 * data["y"], z=1e-9 * data["z"], o=data["o"] + 1e6, w=1e3 * data["w"]
    )
    np.testing.assert_allclose(outputs(moved.sample(frac=1), 1e12), expected, rtol=1e-4)


def test_clustering_undoes_repeated_rows():
    data = draw(400).assign(row=range(400))
    plain = Kernel2SLS.from_formula(FORMULA, data).fit()
    repeated = Kernel2SLS.from_formula(FORMULA, pd.concat([data] * 10)).fit(
        cov_type="cluster", cov_kwds={"groups": "row"}
    )
    assert abs(repeated.params["x"] - plain.params["x"]) < 0.5 * plain.bse["x"]
    assert repeated.bse["x"] == pytest.approx(plain.bse["x"], rel=0.2)


def test_tuning_follows_the_anisotropy():
    data, truth = npivo.datasets.simulate("rough_o", 2000)
    results = Kernel2SLS.from_formula("y ~ o1 + [x1 ~ z1]", data).fit()
    assert results.lengthscales["o1"] < results.lengthscales["x1"] / 2
    assert np.mean((results.predict(truth) - truth["f"]) ** 2) < 0.1 * truth["f"].var()


def test_categorical_inputs_take_one_lengthscale_each():
    data = draw(500)
    data = data.assign(x=pd.qcut(data["x"], 3, list("abc")), k=np.array(list("pqr"))[data["g"] % 3])
    model = Kernel2SLS.from_formula("y ~ o + k + [x ~ z + c]", data)
    by_variable = model.fit(kernel_o=Gaussian([1, 4]), rank=30)
    by_column = model.fit(kernel_o=Gaussian([1, 4, 4, 4]), rank=30)
    assert by_variable.fittedvalues.equals(by_column.fittedvalues)
    assert list(by_variable.params.index) == ["x[T.b]", "x[T.c]"]


def test_an_irrelevant_instrument_in_two_samples_warns_and_widens():
    first, second = (draw(500, seed).assign(z=draw(500, seed + 9)["c"]) for seed in (1, 2))
    with pytest.warns(npivo.WeakInstrumentWarning, match="'x'"):
        weak = two_samples(first=first, second=second).fit(rank=40)
    strong = two_samples(first=draw(500, 1), second=draw(500, 2)).fit(rank=40)
    assert weak.bse["x"] > 4 * strong.bse["x"] and not strong.notes


@pytest.mark.parametrize("rank", ["exact", "auto"])
def test_a_fit_survives_saving_and_pickling(rank):
    results = two_samples().fit(**GIVEN, rank=rank)
    copies = pickle.loads(pickle.dumps(results)), npivo.Results.from_bytes(results.to_bytes())
    for copy in copies:
        assert copy.bse.equals(results.bse)
        before, after = (each.get_prediction(NEW).summary_frame() for each in (results, copy))
        assert after.equals(before)


def test_exact_beyond_memory_is_refused_before_any_work():
    model = Kernel2SLS.from_formula(FORMULA, draw(1_000_000))
    with pytest.raises(NpivoError, match=r'10,000.0 GB for stages of 500,000 .* rank="auto"'):
        model.fit(rank="exact")


@pytest.mark.filterwarnings("ignore:There are only 2 clusters")
def test_clusters_that_cannot_be_split_are_refused():
    with pytest.raises(NpivoError, match="only 3 of 150"):
        Kernel2SLS.from_formula(FORMULA, FIRST).fit(
            cov_type="cluster", cov_kwds={"groups": FIRST.index < 3}
        )


def test_a_single_landmark_leaves_the_linear_effect():
    results = two_samples("y ~ [x ~ z]").fit(rank=1)
    linear = two_samples("y ~ [x ~ z]").fit(**LINEAR)
    assert abs(results.params["x"] - linear.params["x"]) < linear.bse["x"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lam": 0}, "lam must be a positive"),
        ({"xi": "auto"}, "xi must be a positive"),
        ({"kernel_x": "rbf"}, "kernel_x must be one of npivo.kernels"),
        ({"kernel_z": Matern([1, 2])}, "kernel_z has 2 lengthscales, but its inputs are 'z'"),
        ({"rank": "exat"}, "Did you mean 'exact'"),
        ({"rank": 10**6}, "the limit is 5,000"),
        ({"lamda": 1}, "Did you mean 'lam'"),
        (
            GIVEN | {"kernel_z": Linear(), "kernel_o1": Linear(), "xi": 1e-30, "rank": "exact"},
            "xi=",
        ),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(NpivoError, match=message):
        Kernel2SLS.from_formula(FORMULA, FIRST).fit(**settings)


@pytest.mark.parametrize(
    ("formula", "given"),
    [
        ("y ~ o + C(g % 3) + [x ~ z]", {"seed": 4}),
        ("y ~ [x ~ z]", {"rescale": False, "rank": "exact", "lam": 0.01}),
    ],
)
def test_the_settings_repeat_the_fit_and_survive_saving(formula, given):
    model = Kernel2SLS.from_formula(formula, FIRST)
    results = model.fit(**given)
    settings = results.settings
    assert given.items() <= settings.items()
    assert ("kernel_o" in settings) == ("o +" in formula)
    again = model.fit(**settings)
    assert again.settings == settings
    np.testing.assert_allclose(again.predict(FIRST), results.predict(FIRST), rtol=1e-8)
    assert npivo.Results.from_bytes(results.to_bytes()).settings == settings


def test_the_default_estimator_says_that_it_has_no_settings():
    with pytest.raises(NpivoError, match="settings is for Kernel2SLS; KernelIV"):
        _ = npivo.KernelIV.from_formula(FORMULA, FIRST).fit().settings
