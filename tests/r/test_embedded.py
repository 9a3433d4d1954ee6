import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.r import from_r, to_r

pytestmark = [pytest.mark.rpy2, pytest.mark.filterwarnings("ignore::npivo.NpivoWarning")]

FORMULA = "y ~ k + flag + g + text + [x ~ z]"


@pytest.fixture(scope="module")
def r():
    from rpy2.robjects import r

    npivo.r.attach()
    r("""
        set.seed(1)
        messy <- data.frame(
          z = rnorm(300), k = sample(5L, 300, TRUE), flag = runif(300) < 0.5,
          g = factor(sample(c("low", "high"), 300, TRUE), c("low", "high", "unused")),
          text = sample(c("NA", "b", "c"), 300, TRUE)
        )
        messy$x <- messy$z + rnorm(300)
        messy$y <- messy$x + messy$flag + rnorm(300)
        for (column in 1:7) messy[column, column] <- NA
        fit <- suppressWarnings(npivo(y ~ k + flag + g + text | x | z, messy, seed = 3))
    """)
    return r


@pytest.fixture(scope="module")
def results(r):
    return npivo.KernelIV.from_formula(FORMULA, from_r(r["messy"])).fit(seed=3)


def test_na_and_factors_arrive_intact(r):
    frame = from_r("messy")
    assert np.array_equal(frame.isna(), np.eye(300, 7))
    assert frame["g"].cat.categories.tolist() == ["low", "high", "unused"]
    assert set(frame["text"].dropna()) == {"NA", "b", "c"}
    assert [str(frame[name].dtype) for name in ("k", "flag")] == ["Int64", "boolean"]


def test_a_frame_returns_to_r_identical(r):
    r("""
        kinds <- data.frame(
          i = c(1L, NA), d = c(NA, Inf), l = c(NA, FALSE), s = c("\\u00e9", NA),
          f = ordered(c("b", NA), c("b", "a")), day = as.Date(c("1960-02-29", NA)),
          time = as.POSIXct(c(NA, "2020-06-01 12:30:00"), tz = "Europe/Paris"),
          row.names = c("first", "second")
        )
    """)
    to_r(from_r("kinds"), name="back")
    assert r("identical(back, kinds)")[0]


def test_a_fit_on_an_r_frame_equals_the_fit_in_r(r, results):
    assert results.nobs == r("nobs(fit)")[0] == 293
    np.testing.assert_allclose(r("c(confint(fit))"), results.conf_int().iloc[0], 0, 1e-10)
    np.testing.assert_allclose(r("fitted(fit)"), results.fittedvalues, 0, 1e-10)
    pd.testing.assert_series_equal(from_r("fit").bse, results.bse, rtol=0, atol=1e-10)


def test_results_become_an_r_fit_with_its_methods(r, results):
    assert list(to_r(results, name="handed").rclass) == ["npivo"]
    for question in (
        "confint(FIT)",
        "predict(FIT, messy, interval = 'band')",
        "average_slopes(FIT, by = ~k)$estimate",
        "dose_response(FIT, at = 0:1)",
        "generics::glance(FIT)",
    ):
        handed, native = (question.replace("FIT", name) for name in ("handed", "fit"))
        assert r(f"all.equal({handed}, {native}, tolerance = 1e-10)")[0] is True
    assert list(to_r(results.params).names) == ["x"]


def test_errors_cross_in_both_directions(r):
    caught = r("tryCatch(npivo(y ~ x | x, messy), npivo_error = conditionMessage)")
    assert "no treatment" in caught[0]
    with pytest.raises(npivo.NpivoError, match="no object called 'absent'"):
        from_r("absent")
    with pytest.raises(npivo.NpivoError, match="not a data frame"):
        from_r(r("1:3"))


def test_it_works_in_an_r_cell_and_exits_cleanly():
    cell = "n <- nobs(npivo(lwage ~ exper | educ | nearc4, card))"
    code = f"""if True:
        import npivo
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_line_magic("load_ext", "rpy2.ipython")
        npivo.r.attach()
        npivo.r.to_r(npivo.datasets.load("card"), name="card")
        shell.run_cell_magic("R", "-o n", {cell!r})
        print(*shell.user_ns["n"], *shell.run_line_magic("R", "isNamespaceLoaded('reticulate')"))
    """
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert (ran.returncode, ran.stdout.split()[-2:]) == (0, ["3010", "False"]), ran.stderr


def test_zones_and_encodings_are_read_as_r_reads_them(r):
    r(r"""
        text <- "it\x92s"
        Encoding(text) <- "latin1"
        odd <- data.frame(t = as.POSIXct("2020-01-01 12:00", "EST5"), text = text)
    """)
    odd = from_r("odd")
    assert odd.t[0].isoformat() == "2020-01-01T12:00:00-05:00"
    assert odd.text[0] == r("enc2utf8(text)")[0] == "it\u2019s"
    to_r(pd.Series(pd.to_datetime(["2020-01-01 12:00+02:00"])), name="noon")
    assert r("format(noon, '%H:%M %z')")[0] == "12:00 +0200"


def test_labelled_numbers_arrive_with_a_notice(r):
    r("survey <- data.frame(a = 1:3); attr(survey$a, 'labels') <- c(low = 1L, high = 3L)")
    with pytest.warns(npivo.NpivoWarning, match=r"'a' has value labels \(1 = low, 3 = high\)"):
        assert from_r("survey").a.tolist() == [1, 2, 3]


def test_an_r_fit_predicts_from_raw_columns(r):
    r("""
        air <- na.omit(airquality)
        logged <- npivo(Ozone ~ log(Wind) + linear(factor(Day > 15)) | Temp | Month, air, seed = 1)
        cut_up <- npivo(Ozone ~ cut(Wind, c(0, 9, 30)) | Temp | Month, air, seed = 1)
    """)
    air, logged = from_r("air"), from_r("logged")
    np.testing.assert_allclose(logged.predict(air), r("fitted(logged)"), 0, 1e-10)
    finished = air.assign(**{"log(Wind)": np.log(air["Wind"])}).drop(columns="Wind")
    np.testing.assert_allclose(logged.predict(finished), r("fitted(logged)"), 0, 1e-10)
    with pytest.warns(npivo.NpivoWarning, match=r"Only R can compute 'cut\(Wind"):
        from_r("cut_up")


@pytest.mark.parametrize("index", [range(300), range(900, 0, -3), [f"r{k}" for k in range(300)]])
def test_augment_places_the_rows_of_a_python_fit(r, index):
    data = from_r("messy").set_axis(pd.Index(index))
    results = npivo.KernelIV.from_formula(FORMULA, data).fit()
    to_r(results, name="handed")
    to_r(data, name="whole")
    added = from_r(r("generics::augment(handed, data = whole)"))
    np.testing.assert_allclose(added[".fitted"], results.fittedvalues.reindex(data.index))
    used = from_r(r("generics::augment(handed)"))
    np.testing.assert_allclose(used[".fitted"] + used[".resid"], data.dropna()["y"])
    for name in ("y", "x", "k"):
        np.testing.assert_allclose(used[name], data.dropna()[name].astype(float))
    assert used["text"].tolist() == data.dropna()["text"].tolist()
    other = "generics::augment(handed, data = transform(whole, x = rev(x)))"
    assert "data of the fit" in r(f"tryCatch({other}, npivo_error = conditionMessage)")[0]
