needs_python()

expect_message_has <- function(code, text) {
  message <- tryCatch(suppressWarnings(code), npivo_error = conditionMessage)
  testthat::expect_match(message, text, fixed = TRUE)
}

test_that("values are written as R writes them", {
  expect_message_has(fit_on(rows, pilot = NA), "pilot must be TRUE or FALSE, not NA.")
  expect_message_has(fit_on(rows, rank = TRUE), "at least 1, not TRUE.")
  expect_message_has(kernel_2sls(y ~ x | z, rows, lam = -1), "or NULL to choose it; got -1.")
  expect_message_has(sensitivity(fit, c(1, 0)), "as in c(0, 0.1); got c(1, 0).")
  expect_message_has(dose_response(fit, reference = 1:2), "got c(1, 2).")
  both <- c("increasing", "decreasing")
  expect_message_has(dose_response(fit, shape = both), deparse(both))
  expect_message_has(fit_on(transform(rows, o = 1 / (k - 1))), "set them to NA to drop")
})

test_that("advice names R's functions", {
  expect_message_has(average_slopes(fit, list(x = 1)), "average_slopes() takes names alone")
  expect_message_has(dose_response(fit, by = ~w), "for example with cut().")
  expect_message_has(
    fit_on(transform(rows, o = paste0("p", 1:300))),
    "write factor(o). For fixed effects, write linear(factor(o))."
  )
  expect_message_has(sensitivity(fit_on(rows, y ~ x | z + w), c(0, 1)), "must be a named list")
  two <- kernel_2sls(y ~ x | z, rows, stage1_data = draw(seed = 2), seed = 1)
  expect_message_has(fitted(two), "fitted() is not available")
  expect_message_has(residuals(two), "residuals() is not available")
})

test_that("warnings and the summary are in R's words", {
  weighted <- suppressWarnings(fit_on(rows, y ~ x | I(z > 0), estimand = "weighted"))
  expect_warning(average_comparisons(weighted), "^coef\\(\\) is an", class = "npivo_warning")
  text <- summary(npivo(y ~ x | z, rows, weights = w, seed = 1))$text
  expect_match(text, "(pilot = TRUE)", fixed = TRUE)
  expect_match(text, "sampling weights, in the fit", fixed = TRUE)
})

test_that("the user's names stay as they are, though they look like Python", {
  for (name in c("True or False", "avg_slopes(x) or None", "must be a dict")) {
    odd <- rows
    odd[[name]] <- 1 / (rows$k - 1)
    formula <- stats::as.formula(sprintf("y ~ `%s` | x | z", name))
    expect_message_has(fit_on(odd, formula), sprintf("'%s' has infinite values", name))
  }
  odd <- rows
  odd[["True or False"]] <- rows$o
  expect_match(summary(fit_on(odd, y ~ `True or False` | x | z))$text, "True or False")
})

test_that("the advised formula moves a term of several columns whole", {
  ruled <- transform(rows, above = as.numeric(o > 2))
  expect_message_has(
    fit_on(ruled, y ~ poly(o, 2) + g | x | above),
    "linearly. Write: y ~ g + linear(poly(o, 2)) | x | above"
  )
})

test_that("logical levels read TRUE and FALSE, and text that reads True stays", {
  data <- transform(rows, a = x > 0, y = y > 1, word = ifelse(x > 0, "True", "False"))
  found <- suppressWarnings(fit_on(data, y ~ flag | a | I(z > 0)))
  expect_match(average_slopes(found)$contrast, "^TRUE - FALSE")
  expect_identical(unique(sub(",.*", "", benchmarks(found)$contrast)), "TRUE - FALSE")
  expect_match(average_slopes(found, by = ~ k > 2, hypothesis = "pairwise")$hypothesis, "2=TRUE")
  expect_match(summary(found)$text, "y = TRUE")
  for (against in c(~flag, ~ k > 2)) {
    drawn <- suppressWarnings(plot_data(found, "effect", against = against))
    expect_identical(as.character(drawn[1:2, 2]), c("FALSE", "TRUE"))
  }
  expect_match(format(compare_fits(found)), "TRUE against FALSE")
  idle <- tryCatch(fit_on(rows, y ~ flag | x | I(z * flag)), warning = conditionMessage)
  expect_match(idle, "flag = FALSE")
  worded <- suppressWarnings(fit_on(data, y ~ word | z))
  expect_match(average_slopes(worded)$contrast, "^True - False")
})

test_that("size limits give advice that R can follow", {
  limits <- c(npivo.data.reading = "MAX_ROWS_IN_MEMORY", npivo.data.build = "MAX_CELLS_IN_MEMORY")
  for (name in names(limits)) {
    module <- reticulate::import(name)
    limit <- reticulate::py_get_attr(module, limits[[name]])
    reticulate::py_set_attr(module, limits[[name]], 100L)
    expect_message_has(fit_on(rows), "Fit a sample of the rows")
    reticulate::py_set_attr(module, limits[[name]], limit)
  }
})
