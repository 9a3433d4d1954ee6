needs_python()

test_that("roles that identify nothing are refused by name", {
  odd <- transform(rows, one = 1, copy = 3 * x, same = -o)
  expect_refusal(fit_on(odd, y ~ o | x | one), "instrument 'one' is constant")
  expect_refusal(fit_on(odd, y ~ o | one | z), "treatment 'one' is constant")
  expect_refusal(fit_on(odd, y ~ o | x | copy), "'copy'")
  expect_refusal(fit_on(odd, y ~ o | x | same), "'same'")
  expect_refusal(fit_on(odd, y ~ o | same | z), "'same'")
  expect_refusal(fit_on(odd, y ~ x | x | z), "'x' is in two roles")
})

test_that("terms that are built from the treatment or the outcome are refused", {
  power <- 2
  expect_refusal(fit_on(rows, y ~ I(x^power) | x | z), "'I\\(x\\^power\\)' is built from .* 'x'")
  expect_refusal(fit_on(rows, y ~ x + I(x^2) | z + I(z^2)), "built from the treatment 'x'")
  expect_refusal(fit_on(rows, y ~ x * o | z * o), "'o:x' is built from")
  expect_refusal(fit_on(rows, y ~ exp(y) | x | z), "built from the outcome")
  expect_refusal(fit_on(rows, y ~ poly(x, 2) | z), "several columns")
  expect_refusal(fit_on(rows, cbind(y, o) ~ x | z), "several columns")
  expect_same_fit(npivo(rows$y ~ rows$o + rows[, "g"] | rows$x | rows$z, seed = 1), fit)
})

test_that("values that cannot be used are refused by name", {
  expect_refusal(fit_on(transform(rows, o = 1 / (k - 1))), "'o' has infinite values")
  expect_refusal(npivo(y ~ x | z, rows, weights = z), "weights are negative")
  expect_refusal(npivo(y ~ x | z, rows, weights = 1:3), "weights has 3 values")
  expect_refusal(npivo(y ~ x | z, rows, weights = "w"), "bare name")
  expect_refusal(npivo(y ~ x | z, rows, subset = g), "subset must be a condition")
  expect_refusal(npivo(y ~ x | z, rows, subset = c(TRUE, FALSE)), "subset has 2 values")
  expect_refusal(fit_on(cbind(rows, one = 1), cluster = ~one), "'one' puts all rows in one cluster")
  expect_refusal(fit_on(rows[1:4, ]), "too few rows")
  expect_refusal(fit_on(rows[0, ]), "too few rows")
  short <- 1:7
  expect_refusal(fit_on(rows, y ~ short | x | z), "lengths differ.*short")
  expect_refusal(fit_on(transform(rows, o = paste0(k, "%"))), "'o' .* as text.*factor\\(o\\)")
  expect_refusal(fit_on(transform(rows, o = paste0("p", 1:300))), "'o' .* like an identifier")
  expect_refusal(fit_on(transform(rows, o = o * 1i)), "'o' must hold one number")
  expect_refusal(fit_on(cbind(rows, o = 1)), "Several columns are called 'o'")
})

test_that("a misspelt name gets the nearest", {
  expect_refusal(fit_on(rows, y ~ flagg | x | z), "no column 'flagg'.*mean 'flag'")
  expect_refusal(fit_on(rows, clusters = ~id), "no argument 'clusters'.*mean 'cluster'")
  expect_refusal(fit_on(rows, cov_type = "hc1"), "mean 'HC1'")
  expect_refusal(fit_on(rows, rank = "atuo"), "mean 'auto'")
  expect_refusal(predict(fit, new_data = rows), "mean 'newdata'")
  expect_refusal(average_slopes(fit, by = "flags"), "mean 'flag'")
  expect_refusal(average_slopes(fit, "xx"), "mean 'x'")
})

test_that("settings that conflict or cannot be meant are refused", {
  expect_refusal(confint(fit, 0.95), "level = 0.9")
  expect_refusal(confint(fit, level = 0.05), "level is the coverage")
  expect_refusal(fit_on(rows, cluster = ~id, cov_type = "HC1"), "goes with")
  expect_refusal(fit_on(rows, cluster = ~ id + kk), "no column")
  expect_refusal(fit_on(rows, cluster = rows$id), "cluster = ~")
  expect_refusal(vcov(fit, cluster = ~id), "update")
  expect_refusal(first_stage(lm(y ~ x, rows)), "not of class lm")
  expect_refusal(kernel_2sls(y ~ x | z, draw(3e5), rank = "exact"), "GB")
})

test_that("weak instruments and few clusters get warnings, which the summary repeats", {
  expect_warning(
    coef(weak <- fit_on(rows, y ~ x | w)), "F = ",
    class = "npivo_weak_instrument_warning"
  )
  expect_match(summary(weak)$notes, "weak", all = FALSE)
  expect_gt(vcov(weak)[1], 25 * vcov(fit)[1])
  expect_warning(few <- fit_on(rows, cluster = ~k), "only 5 clusters", class = "npivo_warning")
  expect_output(suppressWarnings(print(summary(few))), "only 5 clusters")
})

test_that("what the instruments cannot identify is said, in R's words", {
  notes <- function(formula) suppressWarnings(summary(fit_on(rows, formula))$notes)
  expect_match(notes(y ~ x + o | z), "instrument.*treatments", all = FALSE)
  binary <- notes(y ~ x | I(z > 0))
  expect_match(binary, "I(z > 0)", fixed = TRUE, all = FALSE)
  expect_false(any(grepl("params", binary)))
  expect_match(notes(y ~ g | x | I(z * (g != "low"))), "low", all = FALSE)
})
