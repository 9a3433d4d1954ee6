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
from npivo.data.options import check_choice
from npivo.diagnostics.records import HypothesisTest
from npivo.errors import NpivoError
from npivo.inference.prediction import Prediction
from npivo.inference.questions import choose_treatment
from npivo.r import logicals
from npivo.r.terms import Translations, with_raw_columns
from npivo.report import plots
from npivo.report.chart import Chart
from npivo.report.comparison import Comparison, fit_rows
from npivo.report.summary import summarise
from npivo.report.wording import Wording
from npivo.results import Results

Keywords = dict[str, Any]


def fit(estimator: str, model: Keywords, settings: Keywords) -> Results:
    given = {name: _kernel(name, value) for name, value in settings.items()}
    results: Results = _model(estimator, model).fit(**given)
    return results


def fit_like(earlier: Results, estimator: str, model: Keywords, settings: Keywords) -> Results:
    return fit(estimator, model, settings | {"like": earlier})


def without_rows(results: Results) -> Results:
    return Results.from_bytes(results.to_bytes(rows=False))


def save(results: Results, path: str, rows: bool, translations: Translations) -> None:
    with_raw_columns(results, translations).save(path, rows=rows)


def load_fit(path: str) -> Results:
    return npivo.load(path)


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
    table = getattr(results, method)(variables, by=(groups := _groups(by)), **settings)
    return logicals.in_table(table, logicals.logical_names(results, groups))


def doses(results: Results, name: str) -> pd.Series:
    """What a policy gets. R's functions cannot cross, so R applies its own to these."""
    dataset = results._analysis.live.dataset
    dose = choose_treatment(dataset.encoder, name)
    return dataset.partitions.gather(partial(own_doses, dose))[0].reset_index(drop=True)


def by_row(results: Results, name: str) -> Any:
    return getattr(results, name).to_numpy()


def model_frame(results: Results) -> pd.DataFrame:
    """The variables of a fit that was made in Python, on the rows that it used."""
    analysis = results._analysis
    analysis.require_one_sample("model.frame()")
    dataset, count = analysis.dataset, len(results.fittedvalues)
    block, columns = dataset.rows().block, {}
    for each in analysis.schema.variables:
        if each.distinct > 1 and not each.sloped:
            encoded = getattr(block, each.role).reshape(count, -1)[:, each.columns]
            values = dataset.encoder.decode_values(each, encoded)
            is_factor = each.kind == "categorical" and not each.dated
            columns[each.name] = pd.Categorical(values, each.levels) if is_factor else values
    return pd.DataFrame(columns)


def row_labels(results: Results) -> Any:
    """The index of the rows used."""
    return results.fittedvalues.index.to_flat_index()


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


def sensitivity_plot(
    results: Results, doubt: Keywords, settings: Keywords, words: Any = None
) -> Chart:
    return results.sensitivity(**doubt)._chart(**settings, wording=_wording(words, results))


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
    return logicals.in_table(results.benchmarks.reset_index(), logicals.logical_names(results))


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


def design(results: Results) -> Keywords:
    """What the foot of a regression table says."""
    analysis = results._analysis
    dependence, absorbed = analysis.rows.dependence, analysis.schema.absorbed
    return {
        "clusters": np.array(dependence.counts if dependence.cov_type == "cluster" else [], int),
        "maxlags": dependence.maxlags,
        "absorbed": np.array([each.name for each in absorbed if each.distinct > 1], object),
    }


def kernel_settings(results: Results) -> Keywords:
    if results.model.name != "Kernel2SLS":
        raise NpivoError(
            "Only a fit by kernel_2sls() has kernels and penalties to set. See lengthscales() for "
            "what this one's tuning chose, or reuse it with like = fit."
        )
    return _plain_settings(results.settings)


def gram(kernel: Keywords, a: pd.DataFrame, b: pd.DataFrame) -> Any:
    return _kernel("kernel_", kernel)(a.to_numpy(), b.to_numpy())


def summary(results: Results, alpha: float) -> Keywords:
    found = summarise(results.model.name, results._analysis, alpha, "r")
    in_r = partial(logicals.in_text, names=logicals.logical_names(results))
    written = {"text": found.as_text(), "html": found.as_html(), "latex": found.as_latex()}
    notes = np.array([in_r(note) for note in results.notes], object)
    return {form: in_r(text) for form, text in written.items()} | {"notes": notes}


def plot(results: Results, by: Any, settings: Keywords, words: Any = None) -> Chart:
    asked = settings | {"by": _groups(by), "against": _groups(settings["against"])}
    wording = _wording(words, results, asked["by"], asked["against"])
    return plots.chart_of(results._analysis, plots.Request(**asked, wording=wording))


def compared(results: Results, words: Any, settings: Keywords) -> pd.DataFrame:
    """A request has one fit, so R gathers these for `comparison`."""
    return fit_rows(results._analysis, wording=_wording(words, results), **settings)


def comparison(rows: pd.DataFrame, alpha: float, decimals: Any, form: str, titles: Any) -> Any:
    return getattr(Comparison(rows, alpha, decimals), f"as_{form}")(**dict(titles))


def _wording(words: Keywords | None, results: Results, *groups: Any) -> Wording:
    """R's empty list has no names, and so arrives as a list."""
    given = {name: dict(each) for name, each in (words or {}).items()}
    logical = dict.fromkeys(logicals.logical_names(results, *groups), logicals.LABELS)
    return Wording(given.get("labels", {}), logical | given.get("level_labels", {}))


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
    return _plain_settings(npivo.theory.Problem(**problem).schedule(**sizes))


def _plain_settings(settings: Keywords) -> Keywords:
    return {
        name: {"kind": type(value).__name__, "settings": value} if callable(value) else value
        for name, value in settings.items()
    }


def load(name: str) -> pd.DataFrame:
    return npivo.datasets.load(name)


def simulate(name: str, n: int, seed: int, settings: Keywords) -> Keywords:
    sets = npivo.datasets
    proximal = {f"proximal_{each}": each for each in sets.PROXIMAL_DESIGNS}
    check_choice("name", name, (*sets.DESIGNS, *proximal, "circle"))
    effect = None
    if name == "circle":
        data, truth = sets.simulate_circle(n, seed, **dict(settings))
    elif name in proximal:
        data, truth = sets.simulate_proximal(proximal[name], n, seed)
    else:
        (data, truth), effect = sets.simulate(name, n, seed), sets.average_effect(name)
    return {"data": data, "truth": truth, "average_effect": effect}
