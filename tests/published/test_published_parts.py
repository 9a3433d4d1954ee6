from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge as PlainRidge

import npivo
from npivo.gp.ridge_path import RidgePath
from npivo.kernels import Gaussian, Linear, Matern
from npivo.published.fit import fit_published


def test_ridge_and_its_held_out_loss_match_scikit_learn():
    rng = np.random.default_rng(0)
    x, other_x = rng.normal(1, 1, (2, 50, 6))
    y, other_y = rng.normal(2, 1, (2, 50, 3))
    # Two copies of the intercept: the unpenalised columns may be collinear.
    a, b = (np.c_[each, np.ones((50, 2))] for each in (x, other_x))
    ridge, penalties = RidgePath(a.T @ a, 6), np.array([0.1, 30.0])
    losses = ridge.held_out_loss(a.T @ y, b.T @ b, b.T @ other_y, penalties)
    for penalty, loss in zip(penalties, losses, strict=True):
        expected = PlainRidge(penalty).fit(x, y).predict(other_x)
        np.testing.assert_allclose(b @ ridge.solve(a.T @ y, penalty), expected)
        assert loss + np.sum(other_y**2) == pytest.approx(np.sum((other_y - expected) ** 2))


def test_evidence_recovers_the_noise_and_the_amplitude():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 200))
    y = x @ rng.normal(0, 0.1, 200) + rng.normal(0, 2, 2000)
    evidence = RidgePath(x.T @ x, 200).evidence(x.T @ y, y @ y, 2000, 1.0, 200)
    assert evidence.noise == pytest.approx(4, rel=0.1)
    assert evidence.amplitude == pytest.approx(0.01, rel=0.4)  # the grid's step is 1.8


@pytest.mark.parametrize("rank", ["exact", 20])
@pytest.mark.parametrize("kernel", [Gaussian(0.5), Matern(0.5, nu=2.2), Linear()], ids=repr)
def test_every_slope_feature_is_the_derivative_of_its_feature(kernel, rank):
    data, _ = npivo.datasets.simulate("many_covariates", 100)
    formula = "y ~ o1 + o2 + linear(o3 + o4) + [x1 + o5 ~ z1 + o6]"
    dataset = npivo.Kernel2SLS.from_formula(formula, data).dataset
    schema, block = dataset.schema, dataset.rows().block
    kernels = dict.fromkeys(["kernel_x", "kernel_o", "kernel_z", "kernel_o1"], kernel)
    curve = fit_published(schema, dataset.rows(), None, kernels=kernels, rank=rank).curve
    for variable in (*schema.x, *schema.o, *schema.linear):
        values = getattr(block, variable.role)
        step = 1e-5 * np.eye(values.shape[1])[variable.start]
        up, down = (
            curve.features(replace(block, **{variable.role: values + by})) for by in (step, -step)
        )
        slopes = curve.slope_features(block, variable)
        np.testing.assert_allclose(slopes, (up - down) / 2e-5, atol=1e-4)
