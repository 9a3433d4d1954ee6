"""What R may ask for. Each function returns plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import npivo
from npivo.data.by_row import own_doses
from npivo.data.design import WEIGHTS
from npivo.diagnostics.records import HypothesisTest
from npivo.inference.prediction import Prediction
from npivo.inference.questions import choose_treatment
from npivo.report import plots
from npivo.report.chart import Chart
from npivo.report.summary import summarise
from npivo.results import Results

Keywords = dict[str, Any]


def fit(estimator: str, model: Keywords, settings: Keywords) -> Results:
    given = {name: _kernel(name, value) for name, value in settings.items()}
    results: Results = _model(estimator, model).fit(**given)
    return results


def split(model: Keywords, settings: Keywords) -> pd.Series:
    return _model("Kernel2SLS", model).split(**settings).reset_index(drop=True)


def _model(estimator: str, model: Keywords) -> Any:
    """R's user gave the weights by value, so no message should name the column that holds them."""
    if column := model.get("weights"):
        samples = {"data", "stage1_data"} & model.keys()
        renamed = {name: model[name].rename(columns={column: WEIGHTS}) for name in samples}
        model = model | renamed | {"weights": WEIGHTS}
    return getattr(npivo, estimator).from_formula(**model)


def _kernel(name: str, value: Any) -> Any:
    if not name.startswith("kernel_") or value is None:
        return value
    return getattr(npivo.kernels, value["kind"])(**dict(value["settings"]))


def effects(results: Results, alpha: float) -> pd.DataFrame:
    return results.avg_slopes(alpha=alpha)


def covariance(results: Results) -> Any:
    return results.cov_params().to_numpy()


def average(results: Results, method: str, variables: Any, by: Any, settings: Keywords) -> Any:
    return getattr(results, method)(variables, by=_groups(by), **settings)


def doses(results: Results, name: str) -> pd.Series:
    """What a policy gets. R's functions cannot cross, so R applies its own to these."""
    dataset = results._analysis.live.dataset
    dose = choose_treatment(dataset.encoder, name)
    return dataset.partitions.gather(partial(own_doses, dose))[0].reset_index(drop=True)


def by_row(results: Results, name: str) -> Any:
    return getattr(results, name).to_numpy()


def predict(results: Results, newdata: pd.DataFrame | None) -> Any:
    return results.predict(newdata).to_numpy()


def curve(
    results: Results, method: str, settings: Keywords, alpha: float, band: bool
) -> pd.DataFrame:
    return _limits(getattr(results, method)(**settings), alpha, band).reset_index(drop=True)


def dose_response(results: Results, by: Any, alpha: float, settings: Keywords) -> pd.DataFrame:
    limits = _limits(results.dose_response(by=_groups(by), **settings), alpha, band=True)
    return limits.reset_index(allow_duplicates=True)


def shape_test(results: Results, by: Any, settings: Keywords) -> pd.DataFrame:
    return _tests_table([results.test_shape(by=_groups(by), **settings)])


def sensitivity(results: Results, doubt: Keywords) -> pd.DataFrame:
    table = results.sensitivity(**doubt).summary_frame().rename_axis("term").reset_index()
    return table.rename(columns={"lower": "conf_low", "upper": "conf_high"})


def widened_response(results: Results, doubt: Keywords, settings: Keywords) -> pd.DataFrame:
    curve = results.sensitivity(**doubt).dose_response(**settings)
    return _limits(curve, doubt["alpha"], band=True).reset_index(allow_duplicates=True)


def sensitivity_plot(results: Results, doubt: Keywords, settings: Keywords) -> Chart:
    return results.sensitivity(**doubt)._chart(**settings)


def _limits(prediction: Prediction, alpha: float, band: bool) -> pd.DataFrame:
    names = ["estimate", "std_error", "conf_low", "conf_high"]
    table = prediction.summary_frame(alpha).set_axis(names, axis=1)
    if band:
        table[["band_low", "band_high"]] = prediction.conf_int(alpha, uniform=True).to_numpy()
    return table


def _groups(by: Any) -> Any:
    """Names, or else columns with the places of their rows in the data."""
    if not isinstance(by, dict):
        return by
    return by["columns"].set_axis(by["rows"] - 1)


def first_stage(results: Results) -> pd.DataFrame:
    table = results.first_stage.reset_index()
    return table.rename(columns={"f_statistic": "statistic", "pvalue": "p_value"})


def benchmarks(results: Results) -> pd.DataFrame:
    return results.benchmarks.reset_index()


def tests(results: Results) -> pd.DataFrame:
    found = (
        results.test_linearity(),
        results.test_exogeneity(),
        results.test_overidentification(),
        results.test_heterogeneity(),
    )
    return _tests_table(found)


def _tests_table(found: Iterable[HypothesisTest]) -> pd.DataFrame:
    table = pd.DataFrame(map(asdict, found)).rename(columns={"name": "test", "pvalue": "p_value"})
    return table[["test", "statistic", "df", "p_value", "null", "reason", "caveat"]]


def anderson_rubin(results: Results, alpha: float) -> pd.DataFrame:
    intervals = np.reshape(results.anderson_rubin(alpha).intervals, (-1, 2))
    return pd.DataFrame(intervals, columns=["conf_low", "conf_high"])


def lengthscales(results: Results) -> pd.Series:
    return results.lengthscales


def describe(results: Results) -> Keywords:
    return {"estimand": results.estimand, "cov_type": results.cov_type}


def summary(results: Results, alpha: float) -> Keywords:
    text = summarise(results.model.name, results._analysis, alpha, "r").as_text()
    return {"text": text, "notes": np.array(results.notes, object)}


def plot(results: Results, by: Any, settings: Keywords) -> Chart:
    return plots.chart_of(results._analysis, plots.Request(by=_groups(by), **settings))


def smoothing(results: Results, settings: Keywords) -> Keywords:
    measured = results.smoothing(**settings)
    return {"fields": measured, "text": repr(measured), "chart": measured._chart()}


def rates(problem: Keywords) -> Keywords:
    found = npivo.theory.Problem(**problem)
    return {"upper": found.upper_rate, "lower": found.lower_rate, "gap": found.gap}


def bounds(problem: Keywords, n: Any) -> pd.DataFrame:
    found, n = npivo.theory.Problem(**problem), np.atleast_1d(n)
    return pd.DataFrame({"n": n, "upper": found.upper_rate(n), "lower": found.lower_rate(n)})


def schedule(problem: Keywords, sizes: Keywords) -> Keywords:
    return {
        name: {"kind": type(value).__name__, "settings": value} if callable(value) else value
        for name, value in npivo.theory.Problem(**problem).schedule(**sizes).items()
    }


def load(name: str) -> pd.DataFrame:
    return npivo.datasets.load(name)
