needs_python()

test_that("a split sample equals its two halves given as two samples", {
  settings <- list(
    formula = y ~ o | x | z, schedule = theory_schedule(theory_problem(2, 1, s_o = 1), 150),
    rank = "exact", rescale = FALSE, seed = 1
  )
  whole <- do.call(kernel_2sls, c(settings, list(data = rows)))
  stage <- sample_split(whole)
  halves <- list(
    stage1_data = rows[stage == 1, c("x", "z", "o")], data = rows[stage == 2, c("y", "z", "o")]
  )
  apart <- do.call(kernel_2sls, c(settings, halves))
  expect_equal(predict(apart, rows), predict(whole, rows), tolerance = 1e-8)
  expect_refusal(residuals(apart), "^residuals\\(\\) is not available.*two samples")
  expect_refusal(sample_split(apart), "one sample")
})

test_that("two samples share their transforms, and each has its own weights and rows", {
  first <- draw(400, seed = 2)[c("x", "z", "o", "w", "k", "flag")]
  fit_with <- function(formula) {
    kernel_2sls(formula, rows, k > 1, w, stage1_data = first, seed = 1)
  }
  plain <- fit_with(y ~ o | x | z)
  expect_same_fit(fit_with(y ~ scale(o) | x | z), plain, tolerance = 1e-5)
  expect_identical(nobs(plain), sum(rows$k > 1))
  expect_lt(abs(coef(plain) - 1), 3 * sqrt(vcov(plain)[1]))
  expect_identical(average_slopes(plain, by = ~flag)$flag, c(FALSE, TRUE))
  expect_output(print(summary(plain)), "with the outcome")
  expect_refusal(fit_with(y ~ rank(o) | x | z), "differ between the samples")
})

test_that("kernels and theory are checked", {
  expect_refusal(kernel_2sls(y ~ x | z, rows, kernel_x = "gaussian"), "kernel_gaussian")
  expect_refusal(kernel_2sls(y ~ x | z, rows, kernel_x = kernel_gaussian(-1)), "lengthscale")
  expect_refusal(theory_problem(s_x = 2, eta0 = 1, eta1 = 2), "eta0 >= eta1")
  expect_output(print(kernel_matern(1, 2.5)), "Matern kernel, lengthscale = 1, nu = 2.5")
})

test_that("without covariates the rate is that of plain NPIV", {
  problem <- theory_problem(s_x = 2, eta0 = 1)
  expect_equal(problem$upper$exponent, 2 / (1 + 2 * (2 + 1)))
  expect_equal(problem$gap, 0)
  expect_equal(theory_bounds(problem, c(10, 100))$lower, c(10, 100)^(-2 / 7) / log(c(10, 100)))
  expect_equal(theory_schedule(problem, 128)$kernel_x, kernel_gaussian(0.5))
})

test_that("proxies remove the confounding", {
  withr::local_seed(1)
  u <- rnorm(1000)
  proxied <- data.frame(a = u + rnorm(1000), w = u + rnorm(1000) / 2, z = u + rnorm(1000) / 2)
  proxied$y <- proxied$a + 2 * u + rnorm(1000)
  found <- kernel_proximal(y ~ 1 | w | z, proxied, treatment = ~a)
  expect_lt(abs(coef(found)[["a"]] - 1), min(0.3, 3 * sqrt(vcov(found))))
  expect_output(print(summary(found)), "Outcome proxies: +w")
  expect_named(dose_response(found, at = 0:1)[1], "a")
  expect_refusal(kernel_proximal(y ~ 1 | w | z, proxied), "treatment must be")
})

test_that("the estimand can be chosen", {
  weighted <- fit_on(rows, estimand = "weighted")
  expect_match(summary(weighted)$estimand, "instrument-weighted")
  expect_no_match(summary(fit_on(rows, estimand = "average"))$estimand, "instrument-weighted")
  expect_lt(abs(coef(weighted) - 1), 3 * sqrt(vcov(weighted)[1]))
  expect_refusal(fit_on(rows, estimand = "median"), "estimand")
})
