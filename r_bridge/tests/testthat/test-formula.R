roles <- function(formula, columns = NULL) lapply(read_formula(formula, columns), names)

test_that("ivreg's forms give the same roles", {
  expected <- list(
    outcome = "y", treatment = "x", instrument = "z", covariate = c("a", "log(b)"), linear = NULL
  )
  expect_identical(roles(y ~ a + log(b) | x | z), expected)
  expect_identical(roles(y ~ x + a + log(b) | z + log(b) + a), expected)
  expect_identical(roles(y ~ x + a + log(b) | . - x + z), expected)
  expect_identical(roles(y ~ a + log(b) | x | z + a), expected)
})

test_that("random formulas keep their roles in both forms", {
  withr::local_seed(1)
  pool <- c("a", "`b c`", "log(d)", "I(e^2)", "factor(f)", "g:h", "poly(i, 2)", "I(j | k)", "C")
  for (case in 1:50) {
    terms <- split(sample(pool), c(1:3, sample(4, length(pool) - 3, TRUE)))
    side <- function(...) paste(sample(unlist(terms[c(...)])), collapse = " + ")
    expected <- lapply(unname(terms[1:3]), function(each) sort(gsub("`", "", each)))
    forms <- c(paste(side(1), "|", side(2), "|", side(3)), paste(side(1, 2), "|", side(1, 3)))
    for (right in forms) {
      found <- roles(as.formula(paste("y ~", right)))[c("covariate", "treatment", "instrument")]
      expect_identical(unname(lapply(found, sort)), expected)
    }
  }
})

test_that("a dot is the other columns, and linear() marks controls", {
  columns <- c("y", "x", "z", "a", "b")
  expect_identical(roles(y ~ . | x | z, columns), roles(y ~ a + b | x | z))
  expect_identical(roles(y ~ . - z | . - x, columns), roles(y ~ a + b | x | z))
  expect_identical(roles(y ~ x + linear(a + b) | z + linear(a + b))$linear, c("a", "b"))
  expect_identical(roles(y ~ 1 | x | z)$covariate, character())
})

test_that("formulas that cannot be meant are refused", {
  expect_refusal(roles(y ~ x + z), "covariates | treatments | instruments")
  expect_refusal(roles(y ~ x + o | o), "no instrument")
  expect_refusal(roles(y ~ o | o + z), "no treatment")
  expect_refusal(roles(y ~ o - 1 | x | z), "constant")
  expect_refusal(roles(y ~ offset(o) | x | z), "offset")
  expect_refusal(roles(y ~ o | linear(x) | z), "among the covariates")
  expect_refusal(roles(y ~ linear(a):b | x | z), "term of its own")
})

test_that("an update changes each part by itself", {
  expect_equal(update_formula(y ~ a | x | z, . ~ . + b), y ~ a + b | x | z)
  expect_equal(update_formula(y ~ a | x | z, log(.) ~ . - a | . | . + v), log(y) ~ 1 | x | z + v)
  expect_equal(update_formula(y ~ x + a | z + a, ~ . + b | . + b), y ~ x + a + b | z + a + b)
  expect_equal(update_formula(y ~ x + a | . - x + z, ~ . + b), y ~ x + a + b | . - x + z)
  expect_equal(update_formula(y ~ a | x | z, y ~ x | v), y ~ x | v)
})
