needs_python()

test_that("sandwich gives the fit's own covariance, or the call that gives another", {
  skip_if_not_installed("sandwich")
  expect_identical(sandwich::vcovHC(fit), vcov(fit))
  expect_identical(sandwich::vcovHC(fit, type = "HC1"), vcov(fit))
  expect_refusal(sandwich::vcovHC(fit, type = "HC0"), 'update\\(fit, cov_type = "HC0"\\)')
  expect_refusal(sandwich::vcovHC(fit_on(rows, cluster = ~id)), "cluster = NULL")
  serial <- fit_on(rows, maxlags = 2)
  expect_identical(sandwich::vcovHAC(serial), vcov(serial))
  expect_refusal(sandwich::vcovCL(fit, cluster = ~id), "update\\(fit, cluster = ~id\\)")
  for (other in c(sandwich::NeweyWest, sandwich::vcovHAC, sandwich::sandwich)) {
    expect_refusal(other(fit), "maxlags = 4")
  }
  expect_refusal(sandwich::vcovBS(fit), "like = fit")
})

test_that("lmtest gives the fit's own tests and limits", {
  skip_if_not_installed("lmtest")
  weak <- suppressWarnings(fit_on(rows, y ~ x | w))
  expect_identical(lmtest::coeftest(weak)[, 4], average_slopes(weak)$p.value)
  expect_identical(lmtest::coefci(weak, level = 0.9), confint(weak, level = 0.9))
  expect_output(print(lmtest::coeftest(fit, vcov = vcov)), "z test")
  expect_refusal(lmtest::coeftest(fit, vcov = 2 * vcov(fit)), "update")
  expect_refusal(lmtest::coeftest(fit, df = 3), "no argument 'df'")
})

test_that("marginaleffects' functions name npivo's", {
  skip_if_not_installed("marginaleffects")
  ours <- c(
    avg_slopes = "average_slopes", avg_comparisons = "average_comparisons", slopes = "predict",
    avg_predictions = "dose_response", predictions = "predict", comparisons = "average_comparisons",
    hypotheses = "average_slopes"
  )
  for (name in names(ours)) {
    theirs <- getExportedValue("marginaleffects", name)
    expect_refusal(theirs(fit), paste0("without debiasing.*Use ", ours[[name]], "\\("))
  }
  expect_refusal(marginaleffects::plot_predictions(fit, "x"), "Use plot\\(fit\\)")
  expect_refusal(marginaleffects::plot_slopes(fit, "x", condition = "o"), "Use plot\\(fit, ")
  expect_refusal(marginaleffects::plot_comparisons(fit, "x", condition = "o"), "Use plot\\(fit, ")
})

test_that("a survey design gets a call that works", {
  skip_if_not_installed("survey")
  design <- survey::svydesign(~id, weights = ~w, data = rows)
  message <- tryCatch(fit_on(design), npivo_error = conditionMessage)
  advised <- sub(".*write (.*)[.]$", "npivo(y ~ o + g | x | z, \\1, seed = 1)", message)
  expected <- npivo(y ~ o + g | x | z, rows, weights = w, cluster = ~id, seed = 1)
  expect_same_fit(eval(str2lang(advised)), expected, tolerance = 1e-6)
  expect_refusal(fit_on(survey::as.svrepdesign(design)), '"sampling"')
})
