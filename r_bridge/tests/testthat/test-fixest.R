roles <- function(formula, columns = NULL) lapply(read_formula(formula, columns), names)

test_that("fixest's form gives the roles of ivreg's", {
  expect_identical(roles(y ~ a + log(b) | x ~ z), roles(y ~ a + log(b) | x | z))
  expect_identical(roles(y ~ 1 | 0 | x1 + x2 ~ z1 + z2), roles(y ~ x1 + x2 | z1 + z2))
  expect_identical(
    roles(y ~ o + linear(a) | g + factor(h) | x ~ i(judge)),
    roles(y ~ o + linear(a + factor(g) + factor(h)) | x | factor(judge))
  )
  expect_identical(
    roles(y ~ . | g | x ~ z, c("y", "x", "z", "g", "o")), roles(y ~ o | g | x ~ z)
  )
  expect_identical(roles(y ~ i(g, i.h) | x ~ i(g, z))[c("covariate", "instrument")], list(
    covariate = "factor(g):factor(h)", instrument = "factor(g):z"
  ))
})

test_that("fixed effects may be crossed, and have slopes", {
  effects <- function(part) roles(as.formula(paste("y ~ 1 |", part, "| x ~ z")))$linear
  expect_identical(effects("a^b^c"), "factor(a):factor(b):factor(c)")
  expect_identical(effects("g[s, t]"), c("factor(g)", "factor(g):s", "factor(g):t"))
  expect_identical(effects("g[[t]]"), "factor(g):t")
  expect_identical(effects("a^b[t]"), c("factor(a):factor(b)", "factor(a):factor(b):t"))
})

test_that("what only fixest can do is refused, with what to do", {
  expect_refusal(roles(y ~ x ~ z), "y ~ 1 \\| x ~ z")
  expect_refusal(roles(y ~ o | x ~ z | g), "fixest's form is")
  expect_refusal(roles(y ~ csw(a, b) | x ~ z), "several models")
  expect_refusal(roles(c(y, v) ~ 1 | x ~ z), "several models")
  expect_refusal(roles(y ~ 1 | x ~ l(z, 1)), "as a column first")
  expect_refusal(roles(y ~ i(g, ref = 2) | x ~ z), "relevel")
  expect_refusal(roles(y ~ 1 | a * b | x ~ z), "pairs of levels")
})

test_that("an update changes fixest's parts", {
  updated <- function(...) deparse1(update_formula(...))
  expect_identical(updated(y ~ a | g | x ~ z, . ~ . + b), "y ~ a + b | g | x ~ z")
  expect_identical(updated(y ~ a | x ~ z, log(.) ~ . | . + g^h), "log(y) ~ a | g^h | x ~ z")
  expect_identical(updated(y ~ a | g | x ~ z, . ~ . | . - g), "y ~ a | x ~ z")
  expect_identical(updated(y ~ a | g | x ~ z, . ~ . | . ~ . + v), "y ~ a | g | x ~ z + v")
  expect_identical(updated(y ~ a | x | z, y ~ 1 | g | x ~ v), "y ~ 1 | g | x ~ v")
  expect_identical(updated(y ~ a | g | x ~ z, y ~ b | x | z), "y ~ b | x | z")
})

test_that("the linear benchmark of a formula is fixest's estimate", {
  needs_python()
  skip_if_not_installed("fixest")
  formulas <- c(
    y ~ 1 | x ~ z, y ~ 1 | k^g | x ~ z, y ~ 1 | k[o] + g | x ~ z, y ~ 1 | k[[o]] + g | x ~ z
  )
  for (formula in formulas) {
    ours <- npivo(formula, rows, weights = ~w, subset = ~ id > 5, seed = 1)
    theirs <- fixest::feols(formula, rows, weights = ~w, subset = ~ id > 5, nthreads = 1)
    expect_equal(benchmarks(ours)$estimate[1], coef(theirs)[["fit_x"]], tolerance = 1e-6)
    expect_identical(deparse(formula(ours)), deparse(formula))
    expect_equal(predict(ours, rows[rows$id > 5, ]), fitted(ours))
  }
  expect_same_fit(update(ours, . ~ o + g | 0, weights = NULL, subset = NULL), fit)
})

test_that("a^b and a:b cluster by pairs, and not in two ways", {
  needs_python()
  paired <- suppressWarnings(fit_on(transform(rows, pair = paste(k, g)), cluster = ~pair))
  expect_same_fit(suppressWarnings(fit_on(rows, cluster = ~ k^g)), paired, tolerance = 1e-6)
  expect_same_fit(suppressWarnings(fit_on(rows, cluster = ~ k:g)), paired, tolerance = 1e-6)
  expect_refusal(fit_on(rows, vcov = ~id), "Use cluster = ~id")
})
