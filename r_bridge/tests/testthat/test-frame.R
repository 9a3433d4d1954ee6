needs_python()

test_that("a formula may be held in a variable or as text, and find its variables outside data", {
  held <- y ~ x + o + g | z + o + g
  expect_same_fit(npivo(held, rows, seed = 1), fit)
  expect_same_fit(npivo("y ~ o + g | x | z", rows, seed = 1), fit)
  expect_same_fit(with(rows, npivo(y ~ o + g | x | z, seed = 1)), fit)
  within_function <- function(formula, mass) npivo(formula, rows, weights = mass, seed = 1)
  expect_same_fit(within_function(held, rep(2, 300)), fit)
})

test_that("transforms and interactions equal their columns", {
  computed <- transform(rows, a = log(o), b = o * k, change = y - o)
  expect_same_fit(
    fit_on(rows, y - o ~ log(o) + linear(o:k) | x | z),
    fit_on(computed, change ~ a + linear(b) | x | z),
    tolerance = 1e-6
  )
})

test_that("subset, zero weights and missing values all leave rows out alike", {
  keep <- rows$k > 1
  expected <- fit_on(rows[keep, ])
  expect_same_fit(npivo(y ~ o + g | x | z, rows, subset = k > 1, seed = 1), expected)
  zeroed <- npivo(y ~ o + g | x | z, rows, weights = 1000 * (k > 1), seed = 1)
  expect_same_fit(zeroed, expected, tolerance = 1e-6)
  expect_identical(nobs(zeroed), sum(keep))
  expect_equal(fitted(zeroed)[keep], fitted(expected), tolerance = 1e-6)

  gappy <- transform(rows, y = ifelse(keep, y, NA))
  expect_warning(dropped <- fit_on(gappy), paste("Dropped", sum(!keep)), class = "npivo_warning")
  expect_same_fit(dropped, expected)
  expect_match(summary(dropped)$text, paste(sum(!keep), "dropped"))
  expect_identical(residuals(dropped), residuals(expected))
  expect_identical(average_slopes(dropped, by = ~flag), average_slopes(expected, by = ~flag))
})

test_that("na.action pads, refuses or imputes", {
  gappy <- rows
  gappy$o[c(1, 5)] <- NA
  padded <- suppressWarnings(fit_on(gappy, na.action = na.exclude))
  expect_identical(which(is.na(residuals(padded))), c(`1` = 1L, `5` = 5L))
  expect_identical(dim(predict(padded, interval = "confidence")), c(300L, 3L))
  expect_identical(nrow(model.frame(padded)), 298L)
  expect_refusal(fit_on(gappy, na.action = na.fail), "missing values in 'o'")
  imputed <- fit_on(gappy, na.action = function(frame) replace(frame, is.na(frame), 2))
  expect_identical(nobs(imputed), 300L)
})

test_that("the units of a column do not matter", {
  rescaled <- fit_on(transform(rows, x = x * 1e12, y = y * 1e-9, o = o + 1e9))
  expect_equal(figures(rescaled) * 1e21, figures(fit), tolerance = 1e-3)
  expect_output(print(summary(rescaled)), "e-2[12]")
})

test_that("the order of the rows hardly matters", {
  expect_lt(abs(coef(fit_on(rows[300:1, ])) - coef(fit)), 0.25 * sqrt(vcov(fit)[1]))
})

test_that("a binary column may be logical, numeric, text or a factor, and rare", {
  rare <- rows$id <= 6
  forms <- list(rare, as.integer(rare), as.numeric(rare), ifelse(rare, "yes", "no"), factor(rare))
  fits <- lapply(forms, function(b) fit_on(cbind(rows, b), y ~ b | x | z))
  for (other in fits[-1]) expect_same_fit(other, fits[[1]])
})

test_that("dates, times and durations are numbers of days", {
  days <- rows$id + 19000
  expected <- fit_on(cbind(rows, t = days), y ~ t | x | z)
  times <- list(.Date(days), .POSIXct(days * 86400), as.difftime(days * 24, units = "hours"))
  for (t in times) {
    dated <- cbind(rows, t)
    expect_equal(predict(fit_on(dated, y ~ t | x | z), dated), fitted(expected))
  }
})

test_that("any name will do", {
  renamed <- rows[c("y", "o", "g", "x", "z")]
  names(renamed) <- c("weights", "C", "a [b]", "x hat", "x_hat")
  expect_same_fit(fit_on(renamed, weights ~ C + `a [b]` | `x hat` | x_hat), fit)
  expect_named(coef(fit_on(renamed, weights ~ log(C) | I(2 * `x hat`) | x_hat)), "I(2 * x hat)")
  skip_if_not(l10n_info()$`UTF-8`, "the locale is not UTF-8")
  names(renamed)[4] <- "ann\u00e9es"
  expect_named(coef(fit_on(renamed, "weights ~ C | ann\u00e9es | x_hat")), "ann\u00e9es")
})

test_that("a constant or repeated column is left out, with a warning that names it", {
  extra <- transform(rows, one = 1, again = 2 * o, z2 = -z)
  expect_warning(found <- fit_on(extra, y ~ o + g + one | x | z), "'one'")
  expect_same_fit(found, fit)
  expect_warning(found <- fit_on(extra, y ~ o + g + again | x | z), "'again'")
  expect_equal(predict(found, extra), fitted(fit))
  expect_warning(found <- fit_on(extra, y ~ o + g | x | z + z2), "'z2'")
  expect_same_fit(found, fit)
})

test_that("clustering undoes the copying of rows", {
  copies <- cbind(rows, row = 1:300)[rep(1:300, 10), ]
  clustered <- fit_on(copies, cluster = ~row)
  expect_lt(abs(coef(clustered) - coef(fit)), sqrt(vcov(fit)[1]))
  expect_equal(sqrt(vcov(clustered)[1] / vcov(fit)[1]), 1, tolerance = 0.25)
  expect_lte(df.residual(clustered), 299)
})

test_that("HAC errors are chosen by their lags", {
  expect_match(summary(fit_on(rows, maxlags = 3))$text, "HAC.*maxlags=3")
})
