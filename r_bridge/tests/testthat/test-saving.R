needs_python()

holds <- function(object, value) {
  bytes <- if (is.character(value)) charToRaw(value) else writeBin(value, raw(), endian = "big")
  length(grepRaw(bytes, serialize(object, NULL), fixed = TRUE)) > 0
}

reread <- function(object) unserialize(serialize(object, NULL))

test_that("a saved fit holds only the model's rows and columns, however it was made", {
  within_function <- function() {
    private <- transform(rows, name = "a private name", g = cut(k, c(0, 1, 3, 5)))
    levels(private$g) <- c("left out", "in", "other")
    power <- 2
    raised <- function(values) values^power
    formula <- y ~ raised(o) + factor(g) | x | z
    direct <- npivo(formula, private, subset = k > 1, seed = 1)
    list(direct, update(direct), do.call(npivo, list(formula, private, private$k > 1, seed = 1)))
  }
  for (found in within_function()) {
    expect_true(holds(found, rows$y[rows$k > 1][1]))
    expect_false(holds(found, rows$y[rows$k == 1][1]))
    expect_false(holds(found, rows$w[rows$k > 1][1]))
    expect_false(holds(found, "a private name") || holds(found, "left out"))
    expect_equal(
      predict(reread(found), data.frame(x = 0, o = 2, g = "in")),
      predict(found, data.frame(x = 0, o = 2, g = "in"))
    )
    expect_identical(nrow(average_slopes(found, by = ~flag)), 2L)
  }
  expect_refusal(update(reread(found)), "saved without 'data'")
})

test_that("a fit that was read back finds other columns in its data, and in no other", {
  made <- function(survey) npivo(y ~ log(o) | x | z, survey, subset = k > 1, seed = 1)
  live <- made(rows)
  expected <- average_slopes(live, by = ~flag)
  saved <- reread(live)
  expect_refusal(average_slopes(saved, by = ~flag), "holds only the model's columns")
  expect_equal(average_slopes(saved, by = rows["flag"]), expected)
  expect_equal(average_slopes(saved, by = ~ o > 2), average_slopes(live, by = ~ o > 2))
  expect_refusal(average_slopes(saved, by = rows[1:9, ]["flag"]), "300 or")
  survey <- rows
  expect_equal(average_slopes(saved, by = ~flag), expected)
  survey <- rows[300:1, ]
  expect_refusal(average_slopes(saved, by = ~flag), "holds only the model's columns")
})

test_that("a fit that is made in a function is let go with it", {
  token <- (function() (own <- npivo(y ~ x | z, rows, seed = 1))$handle$token)()
  gc()
  coef(fit)
  expect_false(token %in% names(reticulate::import("npivo.r.service")$`_live`))
})

test_that("a fit without its rows predicts and summarises, and refuses the rest", {
  data <- transform(rows, arm = factor(x > 0, labels = c("off", "on")))
  whole <- suppressWarnings(npivo(y ~ scale(o) | arm | z, data, weights = w, seed = 1))
  bare <- reread(drop_rows(whole))
  expect_false(any(vapply(c(data$y[1], data$z[1], data$w[1]), holds, TRUE, object = bare)))
  expect_lt(length(bare$state), length(whole$state))
  expect_identical(confint(bare), confint(whole))
  expect_identical(summary(bare)$text, summary(whole)$text)
  expect_equal(predict(bare, data, se.fit = TRUE), predict(whole, data, se.fit = TRUE))
  expect_equal(dose_response(bare), dose_response(whole))
  expect_same_fit(suppressWarnings(update(bare)), whole)
  for (question in c(fitted, model.frame, weights, anderson_rubin)) {
    expect_refusal(question(bare), "drop_rows")
  }
  expect_refusal(average_slopes(bare, by = ~flag), "drop_rows")
})

test_that("a file of plain data predicts from raw columns", {
  shift <- 0.5
  formula <- y ~ log(o + shift) + factor(k) + I(g == "mid") + factor(flag) +
    linear(poly(w, 3) + scale(id) + sqrt(o):pmax(id, 9) + ifelse(o > 2 & !flag, -w^2, id %% 3)) |
    I(x / 2) | z
  shaped <- fit_on(rows, formula)
  path <- withr::local_tempfile()
  expect_silent(save_fit(shaped, path))
  loaded <- load_fit(path)
  expect_equal(predict(loaded, rows), fitted(shaped), tolerance = 1e-10)
  expect_identical(confint(loaded), confint(shaped))
  expect_equal(average_slopes(loaded, by = rows["text"]), average_slopes(shaped, by = ~text))
  expect_refusal(update(loaded), "made in R")

  log <- function(values) values^3
  expect_warning(save_fit(fit_on(rows, y ~ log(o) | x | z), path, rows = FALSE), "Only R.*'log")
  expect_refusal(fitted(load_fit(path)), "rows = FALSE")
  expect_refusal(load_fit(tempfile()), "no file")
})

test_that("a fit from release 0.2.0 opens whole", {
  old <- readRDS(test_path("saved", "release-0.2.0.rds"))
  expect_no_warning({
    expect_equal(coef(old$fit), old$coef)
    expect_equal(vcov(old$fit), old$vcov)
    expect_equal(confint(old$fit), old$confint)
    expect_equal(specification_tests(old$fit)$p.value, old$tests$p.value)
    expect_equal(fitted(old$fit), old$fitted)
    expect_equal(predict(old$fit, old$rows, interval = "confidence"), old$predicted)
    expect_identical(model.frame(old$fit), old$frame)
    expect_output(print(summary(old$fit)), "Average effect")
  })
  suppressWarnings({ # these may refit, with a later estimator
    expect_identical(nrow(average_slopes(old$fit, by = ~k)), 4L)
    expect_identical(nobs(update(old$fit, data = old$rows)), nobs(old$fit))
    loaded <- load_fit(save_fit(old$fit, withr::local_tempfile()))
    for (copy in list(drop_rows(old$fit), loaded)) {
      expect_equal(predict(copy, old$rows, interval = "confidence"), old$predicted)
    }
  })
})

test_that("fits from release 0.1.0 open whole", {
  old <- readRDS(test_path("saved", "release-0.1.0.rds"))
  for (each in old$saved) {
    expect_warning(found <- fitted(each$fit), "0.1.0", class = "npivo_warning")
    expect_equal(found, each$fitted)
    expect_equal(predict(each$fit, old$rows), each$predicted)
    expect_identical(model.frame(each$fit), each$frame)
    suppressWarnings({
      expect_lt(abs(coef(each$fit) - 1), 0.4)
      expect_identical(average_slopes(each$fit, by = ~flag)$flag, c(FALSE, TRUE))
      expect_output(print(summary(each$fit)), "Average effect")
      expect_identical(nobs(update(each$fit, data = old$rows)), nobs(each$fit))
      expect_equal(predict(drop_rows(each$fit), old$rows), each$predicted)
      loaded <- load_fit(save_fit(each$fit, withr::local_tempfile()))
      expect_equal(predict(loaded, old$rows), each$predicted)
    })
  }
})
