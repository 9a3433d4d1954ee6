import subprocess
import sys
from pathlib import Path

import numpy as np

import npivo
from npivo.r.service import serve
from npivo.r.values import decode, encode


def ask(operation, token=None, state=None, released=(), **arguments):
    request = {"token": token, "state": state, "released": released}
    return decode(serve(encode({"operation": operation, "arguments": arguments, **request})))


def fit(data, formula="y ~ [x1 ~ z1]"):
    model = {"formula": formula, "data": data}
    return ask("fit", estimator="KernelIV", model=model, settings={"seed": 1})


def test_a_released_fit_is_rebuilt_from_its_state():
    data, _ = npivo.datasets.simulate("linear", 200)
    expected = npivo.KernelIV.from_formula("y ~ [x1 ~ z1]", data).fit(seed=1).predict(data)
    kept = fit(data)["value"]
    question = {"token": kept["token"], "newdata": data}
    assert np.array_equal(ask("predict", **question)["value"], expected)
    assert ask("predict", released=[kept["token"]], **question)["lost"]
    assert np.array_equal(ask("predict", state=bytes(kept["state"]), **question)["value"], expected)


def test_errors_and_warnings_are_in_the_reply():
    data, _ = npivo.datasets.simulate("linear", 200)
    assert "no column 'x2'" in fit(data, "y ~ [x2 ~ z1]")["error"]
    data.loc[0, "y"] = np.nan
    assert "Dropped 1 of 200" in fit(data)["warnings"][0]["message"]


def test_without_rpy2_the_error_names_the_extra():
    code = "import sys; sys.modules['rpy2'] = None; import npivo; npivo.r.attach()"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[r]"' in failed.stderr.splitlines()[-1]


def test_the_r_package_has_this_version():
    description = Path(__file__).parents[2] / "r_bridge" / "DESCRIPTION"
    assert f"\nVersion: {npivo.__version__}\n" in description.read_text()


def test_every_plot_reaches_r_as_tables_without_matplotlib(monkeypatch):
    for name in ["matplotlib", *(each for each in sys.modules if each.startswith("matplotlib."))]:
        monkeypatch.setitem(sys.modules, name, None)
    data, _ = npivo.datasets.simulate("linear", 1000)
    token = fit(data)["value"]["token"]
    shared = dict.fromkeys(("treatment", "at", "reference")) | {"kind": "response"}
    settings = shared | dict.fromkeys(("against", "scale", "shape", "compare")) | {"alpha": 0.05}
    doubt = {"direct_effect": np.array([0, 0.1])}
    response = ask("plot", token, by=None, settings=settings)["value"]
    widened = ask("sensitivity_plot", token, doubt=doubt, settings=shared)["value"]
    waves = ask("smoothing", token, settings={"treatment": None})["value"]["chart"]
    expected = npivo.KernelIV.from_formula("y ~ [x1 ~ z1]", data).fit(seed=1).dose_response()
    assert np.array_equal(response["layers"][0]["table"]["y"], expected.predicted_mean)
    assert (widened["layers"][1]["table"]["low"] <= response["layers"][1]["table"]["low"]).all()
    assert (waves["x"]["scale"], waves["layers"][0]["label"]) == ("log", "Waves in x1")
