needs_python()

# bit64's layout, made without it.
integer64 <- function(high, low) {
  bytes <- writeBin(as.vector(rbind(as.integer(low), as.integer(high))), raw(), endian = "little")
  structure(readBin(bytes, "double", length(low), endian = "little"), class = "integer64")
}

coded <- function(values, ..., class = NULL) {
  structure(values, labels = c(...), class = c(class, "haven_labelled"))
}

test_that("integer64 keeps every digit without bit64", {
  short <- integer64(c(0, -1, NA, 1), c(5, -2, 0, 0))
  expect_identical(from_integer64(short), c(5, -2, NA, 2^32))
  long <- integer64(c(2^30, -2^30, NA, 0), c(1, 0, 0, 7))
  expect_identical(from_integer64(long), c("4611686018427387905", "-4611686018427387904", NA, "7"))
  data <- rows
  data$id <- integer64(2^30, rows$id)
  expect_same_fit(fit_on(data, cluster = ~id), fit_on(rows, cluster = ~id))
})

test_that("blank text is missing", {
  arm <- replace(ifelse(rows$x > 0, "on", "off"), 1:4, c("", " "))
  for (values in list(arm, factor(arm))) {
    expect_warning(found <- fit_on(cbind(rows, arm = values), y ~ o | arm | z), "Dropped 4")
    expect_named(coef(found), "armon")
    expect_length(residuals(found), 296)
  }
})

test_that("labelled numbers get a notice, and their labels in tables", {
  data <- rows
  data$k <- coded(rows$k, none = 1L, many = 5L)
  data$arm <- coded(1 + (rows$x > 0), control = 1, treated = 2)
  expect_warning(found <- fit_on(data, y ~ k | arm | z), "'k' has value labels \\(1 = none")
  table <- suppressWarnings(average_slopes(found, by = ~k))
  expect_identical(as.character(table$k), c("none", 2:4, "many"))
  expect_match(table$contrast, "^treated - control")
  declared <- structure(coded(c(1, 9), refused = 9, class = "haven_labelled_spss"), na_values = 9)
  expect_identical(as.vector(readable(declared)), c(1, NA))
})

test_that("a discontinuity gets the R formula that identifies it", {
  data <- transform(rows, above = o > 2, x = x + 3 * (o > 2))
  message <- tryCatch(
    fit_on(data, y ~ log(o) + g + linear(factor(k)) | x | above),
    npivo_error = conditionMessage
  )
  advised <- sub(".*Write: ", "", message)
  expect_identical(advised, "y ~ g + linear(log(o) + factor(k)) | x | above")
  expect_named(coef(suppressWarnings(fit_on(data, advised))), "x")
})

test_that("a lag and a censored time get advice that fits", {
  expect_refusal(fit_on(rows, y ~ x | c(NA, head(x, -1))), "other rows.*column first")
  expect_refusal(fit_on(rows, y ~ x | lag(x)), "other rows.*column first")
  censored <- function(time, event) structure(cbind(time, event), class = "Surv")
  expect_refusal(fit_on(rows, censored(o, flag) ~ x | z), "censoring")
  expect_refusal(fit_on(rows, cbind(y, o) ~ x | z), "one outcome")
})
