needs_python()

panel <- function() {
  withr::local_seed(1)
  rows <- data.frame(unit = rep(1:60, each = 20), year = 1:20, z = rnorm(1200), u = rnorm(1200))
  rows$x <- rows$z + sin(rows$unit) + rows$u
  rows$y <- rows$x + cos(rows$unit) + rows$u + rnorm(1200) + rows$z * cos(rows$year)
  rows
}

test_that("two-way clustered benchmarks equal those of ivreg and sandwich", {
  skip_if_not_installed("ivreg")
  skip_if_not_installed("sandwich")
  rows <- panel()
  fit <- suppressWarnings(npivo(y ~ x | z, rows, cluster = ~ unit + year, seed = 1))
  theirs <- ivreg::ivreg(y ~ x | z, data = rows)
  variance <- sandwich::vcovCL(theirs, ~ unit + year, type = "HC0", cadjust = FALSE)["x", "x"]
  ours <- benchmarks(fit)[1, ]
  expect_equal(ours$model, "2SLS")
  expect_equal(ours$estimate, coef(theirs)[["x"]])
  expect_equal(ours$std.error, sqrt(variance * 20 / 19 * 1199 / 1198))
})

test_that("rows keep their places when singletons are dropped", {
  rows <- panel()
  rows$unit[c(3, 500)] <- 101:102
  rows$y[10] <- NA
  formula <- y ~ linear(factor(unit)) | x | z
  fit <- suppressWarnings(npivo(formula, rows, seed = 1))
  without <- npivo(formula, rows[-c(3, 10, 500), ], seed = 1)
  expect_equal(nobs(fit), 1197)
  expect_equal(c(na.omit(fitted(fit))), fitted(without))
  expect_equal(average_slopes(fit, by = ~ year > 10), average_slopes(without, by = ~ year > 10))
  expect_warning(predicted <- predict(fit, rows[1:4, ]), "singletons")
  expect_equal(unname(is.na(predicted)), c(FALSE, FALSE, TRUE, FALSE))
})

test_that("a factor with many levels can be the instrument", {
  withr::local_seed(1)
  judge <- rep(1:400, each = 10)
  u <- rnorm(4000)
  x <- rnorm(400)[judge] + u
  y <- x + u
  expect_lt(abs(coef(npivo(y ~ x | factor(judge), seed = 1)) - 1), 0.05)
})
