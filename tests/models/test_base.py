import numpy as np
import pytest

from npivo import Kernel2SLS, KernelIV, KernelProximal
from npivo.datasets import simulate, simulate_proximal
from npivo.errors import NpivoError, NpivoWarning


def test_the_datas_warnings_point_at_the_users_line():
    data, _ = simulate("weak", 100)
    model = KernelIV.from_formula("y ~ one + [x1 ~ z1]", data.assign(one=1))
    with pytest.warns(NpivoWarning, match="'one' is constant") as caught:
        model._prepare_samples("HC1", None, None)
    assert [each.filename for each in caught] == [__file__]


def test_two_samples_share_a_schema_and_lack_a_role_each():
    data, _ = simulate("weak", 300)
    data["site"] = (data.index % 40).where(data.index != 0)
    first, second = data[:100].drop(columns="y"), data[100:].drop(columns="x1")
    model = Kernel2SLS.from_formula("y ~ center(o1) + [x1 ~ z1]", second, stage1_data=first)
    with pytest.warns(NpivoWarning, match="Dropped 1 of 100 rows of stage1_data"):
        (one, rows1), (two, rows2) = model._prepare_samples("cluster", {"groups": "site"}, None)
    assert one.schema is two.schema
    assert (rows1.count, rows2.count, rows1.dependence.clusters) == (99, 200, 40)
    assert np.isnan(rows1.block.y).all()
    assert np.isnan(rows2.sample(50, 0).x).all()
    centres = [each.center for each in one.schema.variables]
    assert centres == pytest.approx([second.y.mean(), first.x1[1:].mean(), data.z1[1:].mean(), 0])
    with pytest.raises(NpivoError, match="no column 'x1' in stage1_data"):
        Kernel2SLS.from_formula("y ~ [x1 ~ z1]", data, stage1_data=second)


def test_proximal_roles_from_a_formula_and_from_arrays():
    data, _ = simulate_proximal("cosine", 200)
    models = (
        KernelProximal.from_formula("y ~ z2 + [w1 ~ z1]", data, treatment="a"),
        KernelProximal.from_formula("y ~ z2 + a + [w1 ~ z1]", data, treatment=["a"]),
        KernelProximal(data.y, data.a, data.z1, data.w1, data.z2),
    )
    for schema in (model.dataset.schema for model in models):
        assert [each.name for each in schema.variables] == ["y", "w1", "z1", "a", "z2"]
        assert schema.treatments == schema.o[:1]


@pytest.mark.parametrize(
    ("formula", "treatment", "message"),
    [
        ("y ~ [w1 ~ one]", "a", "treatment proxy 'one' is constant"),
        ("y ~ [w1 ~ z1]", "one", "treatment 'one' is constant"),
        ("y ~ [w1 ~ twin]", "a", "treatment proxy 'twin' is a copy of the treatment 'a'"),
        ("y ~ twin + [w1 ~ z1]", "a", "treatment 'a' is a copy of the covariate 'twin'"),
        ("y ~ [w1 ~ z1]", "w1", "two roles, treatment and outcome proxy"),
        ("y ~ [w1 ~ z1]", None, "needs its treatment"),
    ],
)
def test_proximal_errors_speak_of_proxies(formula, treatment, message):
    data, _ = simulate_proximal("cosine", 200)
    with pytest.raises(NpivoError, match=message):
        KernelProximal.from_formula(formula, data.assign(one=1, twin=-data.a), treatment=treatment)
