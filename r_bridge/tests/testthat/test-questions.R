needs_python()

# The elasticity is 1. One row lacks its outcome, so the rows used are not those of the data.
market <- transform(rows, price = exp(x / 4), sales = replace(exp(y / 4), 2, NA))
delayedAssign("logged", suppressWarnings(fit_on(market, log(sales) ~ o + g | log(price) | z)))
both <- c("estimate", "std.error")

test_that("a policy is a function or a dose for each row, in the column's units", {
  tax <- average_comparisons(logged, list(price = function(p) 1.1 * p))
  expect_equal(tax[both], average_comparisons(logged, list(`log(price)` = log(1.1)))[both])
  cap <- average_comparisons(logged, list(price = function(p) pmin(p, 1)), by = ~flag)
  ends <- list(market$price, pmin(market$price, 1))
  expect_equal(average_comparisons(logged, list(price = ends), by = ~flag)[both], cap[both])
  truth <- tapply(pmin(-market$x / 4, 0), market$flag, mean)
  expect_true(all(abs(cap$estimate - truth) < 3 * cap$std.error))
  expect_refusal(average_comparisons(logged, list(price = function(p) p[1:2])), "each of 299 rows")
  expect_refusal(average_comparisons(logged, list(price = function(p) stop("no"))), "failed: no")
})

test_that("a policy may move rows between the levels of a factor", {
  arms <- transform(rows, arm = factor(x > 0, labels = c("off", "on")))
  found <- suppressWarnings(fit_on(arms, y ~ arm | z))
  all_on <- average_comparisons(found, list(arm = function(arm) replace(arm, TRUE, "on")))
  expect_equal(all_on$estimate, mean(arms$arm == "off") * coef(found)[[1]], tolerance = 0.01)
})

test_that("elasticities, covariates' slopes and differences are tables", {
  expect_equal(average_slopes(logged, "price", slope = "eyex")$estimate, unname(coef(logged)))
  expect_identical(average_slopes(fit, "o")$contrast, "dY/dX, not causal")
  groups <- average_slopes(fit, by = ~g)$estimate
  against <- average_slopes(fit, by = ~g, hypothesis = "reference")
  expect_equal(against$estimate, groups[-1] - groups[1])
  expect_identical(average_slopes(fit, by = ~g, hypothesis = ~reference), against)
  weights <- cbind(c(-1, 1, 0), c(-1, 0, 1), 1 / 3)
  found <- average_slopes(fit, by = ~g, hypothesis = weights)
  expect_equal(found$estimate, drop(groups %*% weights))
  named <- average_slopes(fit, by = ~g, hypothesis = cbind(mean = weights[, 3]))
  expect_identical(named$hypothesis, "mean")
})

test_that("a curve takes a reference and a shape", {
  withr::local_pdf(NULL)
  curve <- dose_response(logged, c(1, 1.3), treatment = "price", reference = 1)
  expect_equal(curve[2, both], average_comparisons(logged, list(price = c(1, 1.3)))[both],
    ignore_attr = TRUE
  )
  expect_identical(dose_response(fit, 1, reference = 1, scale = "ratio")$estimate, 1)
  held <- dose_response(fit, shape = c("increasing", "concave"))$estimate
  expect_lt(max(diff(held, differences = 2)), 1e-7)
  expect_lt(test_shape(fit, "decreasing")$p.value, 0.01)
  expect_warning(dose_response(fit, shape = "decreasing"), "data reject", class = "npivo_warning")
  expect_silent(plot(logged, treatment = "price", reference = 1, shape = "increasing"))
  expect_gt(grconvertX(0, "npc"), 0) # prices, and not their logs
})

test_that("sensitivity widens effects and curves", {
  withr::local_pdf(NULL)
  expect_equal(confint(sensitivity(fit, c(0, 0)), level = 0.9), confint(fit, level = 0.9))
  doubted <- sensitivity(fit, list(z = c(0, 0.2)))
  expect_equal(confint(doubted)[1], confint(fit)[1] - 0.2, tolerance = 0.05)
  expect_equal(confint(sensitivity(fit, c(0, doubted$breakdown)))[1], 0, tolerance = 1e-6)
  widened <- dose_response(doubted, at = 1, reference = 0)
  expect_lt(widened$conf.low, dose_response(fit, at = 1, reference = 0)$conf.low - 0.1)
  expect_output(print(doubted), "z from 0 to 0.2")
  expect_silent(plot(doubted))
  expect_silent(plot(doubted, "response"))
  expect_refusal(sensitivity(fit, 0.1), "c\\(0, 0.1\\)")
})
