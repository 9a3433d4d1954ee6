needs_python()

test_that("the methods agree with one another, and with the design", {
  error <- sqrt(diag(vcov(fit)))
  expect_lt(abs(coef(fit)[["x"]] - 1), 3 * error)
  limits <- coef(fit) + qnorm(c(`5 %` = 0.05, `95 %` = 0.95)) * error
  expect_equal(confint(fit, "x", level = 0.9)["x", ], limits)
  expect_equal(coef(summary(fit))["x", 1:2], c(coef(fit), error), ignore_attr = TRUE)
  expect_equal(unname(fit$fitted.values + fit$residuals), rows$y)
  expect_identical(nobs(fit), 300L)
  expect_identical(deparse(formula(fit)), "y ~ o + g | x | z")
  expect_equal(model.frame(fit), rows[c("y", "x", "z", "o", "g")], ignore_attr = "terms")
  expect_output(print(fit), "Average effects, from 300 rows")
  expect_output(print(summary(fit)), "linear 2SLS")
})

test_that("update changes the formula and the settings", {
  changed <- update(fit, . ~ . - g, weights = w, cluster = ~id)
  expect_same_fit(changed, npivo(y ~ o | x | z, rows, weights = w, cluster = ~id, seed = 1))
  expect_identical(weights(changed), rows$w)
  expect_same_fit(update(changed, . ~ . + g, weights = NULL, cluster = NULL), fit)
})

test_that("discrete treatments have lm's names", {
  discrete <- transform(rows, a = x > 0, b = ifelse(x > 0, "yes", "no"), c = cut(x, 3))
  for (name in c("a", "b", "c")) {
    found <- suppressWarnings(fit_on(discrete, paste("y ~", name, "| z")))
    expected <- names(coef(lm(paste("y ~", name), discrete)))[-1]
    expect_named(suppressWarnings(coef(found)), expected)
    expect_length(predict(found, type = "slope", treatment = expected[1]), 300)
  }
})

test_that("effects, doses and tests are data frames", {
  expect_equal(average_slopes(fit)$estimate, unname(coef(fit)))
  by_group <- average_slopes(fit, by = c("g", "flag"))
  expect_identical(by_group$g, rep(factor(levels(rows$g), levels(rows$g)), each = 2))
  expect_identical(by_group$flag, rep(c(FALSE, TRUE), 3))
  change <- average_comparisons(fit, list(x = c(-1, 1)))
  expect_lt(abs(change$estimate - 2), 3 * change$std.error)

  doses <- dose_response(fit, at = c(0, 1), by = ~flag)
  expect_named(doses, c(
    "flag", "x", "estimate", "std.error", "conf.low", "conf.high", "band.low", "band.high"
  ))
  pooled <- mean(predict(fit, transform(rows[rows$flag, ], x = 1)))
  expect_lt(abs(doses$estimate[4] - pooled), doses$std.error[4])
  overall <- dose_response(fit, at = 1)$estimate
  expect_equal(overall, mean(predict(fit, transform(rows, x = 1))))
  expect_identical(dose_response(fit, at = data.frame(x = c(0, 1)), by = ~flag), doses)
  expect_identical(nrow(dose_response(fit, slope = TRUE)), 50L)

  expect_gt(first_stage(fit)$statistic, 100)
  tests <- specification_tests(fit)
  expect_lt(tests$p.value[tests$test == "Exogeneity"], 0.01)
  expect_identical(is.na(tests$p.value), nzchar(tests$reason))
  expect_true(with(anderson_rubin(fit, 0.99), conf.low < 1 && 1 < conf.high))
  expect_named(lengthscales(fit), c("x", "o", "g"))
})

test_that("plots draw the dose response on R's device", {
  withr::local_pdf(NULL)
  expect_identical(plot(fit, compare = "linear", main = "A title", xlab = quote(gamma)), fit)
  doses <- dose_response(fit)
  expect_true(all(par("usr")[c(1, 3)] < c(min(doses$x), min(doses$band.low))))
  expect_true(all(par("usr")[c(2, 4)] > c(max(doses$x), max(doses$band.high))))
  expect_silent(plot(fit, "slope", by = ~g, legend = NULL))
  expect_silent(plot(fit, "effect", against = "g"))
  expect_silent(plot(fit, "first_stage"))
  expect_refusal(plot(fit, "respons"), "mean 'response'")
})

test_that("smoothing is measured and drawn", {
  withr::local_pdf(NULL)
  measured <- smoothing(fit_on(draw(2000)))
  expect_output(print(measured), "x")
  expect_gt(measured$exponent, 0)
  expect_silent(plot(measured))
})

test_that("no method ignores an argument", {
  methods <- c(
    print, summary, coef, vcov, confint, fitted, residuals, nobs, df.residual, weights, formula,
    model.frame, predict
  )
  for (method in methods) expect_refusal(method(fit, unknown = 1), "no argument 'unknown'")
  expect_refusal(print(summary(fit), signif.stars = FALSE), "no argument")
  expect_refusal(summary(fit, vcov = identity, cluster = ~id), "update\\(fit, cluster = ~id")
  expect_refusal(residuals(fit, type = "pearson"), "not known")
  expect_warning(predict(fit, level = 0.9), "no effect", class = "npivo_warning")
  expect_identical(summary(fit, diagnostics = TRUE), summary(fit))
  expect_identical(vcov(fit, complete = FALSE), vcov(fit))
  expect_identical(as.formula(fit), formula(fit))
})

test_that("the summary's names stay text in HTML and LaTeX", {
  odd <- rows
  odd[["<b>a_1</b>"]] <- rows$o
  found <- summary(fit_on(odd, y ~ `<b>a_1</b>` | x | z))
  expect_match(format(found, "html"), "&lt;b&gt;a_1", fixed = TRUE)
  expect_match(format(found, "latex"), "a\\_1", fixed = TRUE)
})
