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
  expect_warning(groups <- average_slopes(plain, by = ~flag), "do not tell these groups apart")
  expect_identical(groups$flag, c(FALSE, TRUE))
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

test_that("like lends a fit's tuning, also after it was saved", {
  other <- draw(seed = 2)
  expect_false(identical(lengthscales(fit_on(other)), lengthscales(fit)))
  reused <- update(fit, data = other, like = fit)
  expect_lt(abs(coef(reused) - 1), 3 * sqrt(vcov(reused)[1]))
  expect_false(identical(coef(reused), coef(fit_on(other))))
  expect_same_fit(fit_on(other, like = unserialize(serialize(fit, NULL))), reused)
  published <- kernel_2sls(y ~ x | z, rows, seed = 1)
  lent <- kernel_2sls(y ~ x | z, other, like = published, seed = 1)
  expect_equal(kernel_settings(lent)$kernel_z, kernel_settings(published)$kernel_z)
  expect_refusal(fit_on(rows, like = published), "like is a fit of")
  expect_refusal(fit_on(rows, y ~ k | x | z, like = fit), "same covariates")
  expect_refusal(fit_on(rows, like = coef(fit)), "earlier fit")
})

test_that("a published fit's settings repeat it", {
  published <- kernel_2sls(y ~ o | x | z, rows, rank = 30, rescale = FALSE, seed = 4)
  repeated <- kernel_2sls(y ~ o | x | z, rows, schedule = kernel_settings(published))
  expect_same_fit(repeated, published)
  expect_refusal(kernel_settings(fit), "kernel_2sls")
})

test_that("a kernel gives its matrix", {
  points <- cbind(1:3, c(0, 2, 1))
  expected <- exp(-as.matrix(dist(points))^2 / 4)
  expect_equal(kernel_matrix(kernel_gaussian(2), points), expected, ignore_attr = TRUE)
  expect_equal(kernel_matrix(kernel_linear(), 1:2, 3), cbind(c(4, 7)))
})

test_that("simulated data come with their formula and their truth", {
  drawn <- npivo_simulate("linear", 500, seed = 1)
  found <- npivo(drawn$formula, drawn$data, seed = 1)
  expect_lt(abs(coef(found) - drawn$average_effect), 4 * sqrt(vcov(found)[1]))
  proximal <- npivo_simulate("proximal_demand", 50, seed = 1)
  expect_identical(deparse(proximal$formula), "y ~ 1 | w1 | z1 + z2")
  expect_identical(nrow(npivo_simulate("circle", 50, s_x = 1)$data), 50L)
  expect_refusal(npivo_simulate("linear", 50, s_x = 1), "Only the design")
  expect_refusal(npivo_simulate("linar", 50), "mean 'linear'")
})
