#' Diagnostics of a fit
#'
#' * `first_stage()`: the instruments' strength given the covariates, with the robust F `statistic`
#'   and the number of `directions` of f that they identify.
#' * `benchmarks()`: 2SLS, OLS, the reduced form and the first stage as linear regressions, on the
#'   same rows, weights and clusters.
#' * `specification_tests()`: chi-squared tests of linearity, exogeneity, over-identification and
#'   effect heterogeneity. One that the data cannot support has `NA` figures and a `reason`.
#'   A `caveat` says what else would make a test reject.
#' * `anderson_rubin()`: a confidence set for a constant effect that holds with weak instruments.
#'   Each row is one of its intervals; it may be unbounded or empty.
#' * `lengthscales()`: the distance over which f may change along each input, in the input's units.
#'
#' @inheritParams average_slopes
#' @return A data frame, or for `lengthscales()` a named vector.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper + black | educ | nearc4, data = npivo_data("card"), seed = 1)
#' first_stage(fit)
#' benchmarks(fit)
#' specification_tests(fit)
#' anderson_rubin(fit)
#' lengthscales(fit)
#' @export
first_stage <- function(object) request_table("first_stage", .fit = check_fit(object))

#' @rdname first_stage
#' @export
benchmarks <- function(object) {
  with_labelled_contrasts(request_table("benchmarks", .fit = check_fit(object)), object)
}

#' @rdname first_stage
#' @export
specification_tests <- function(object) request_table("tests", .fit = check_fit(object))

#' @rdname first_stage
#' @export
anderson_rubin <- function(object, level = 0.95) {
  request_table("anderson_rubin", alpha = as_alpha(level), .fit = check_fit(object))
}

#' @rdname first_stage
#' @export
lengthscales <- function(object) request("lengthscales", .fit = check_fit(object))

#' Measure how the instruments smooth
#'
#' The share of the norm of a wave along the treatment that survives taking its expectation given
#' the instruments and covariates, against the wave's frequency. The faster it falls, the less
#' detail of f the data can resolve.
#'
#' @inheritParams average_slopes
#' @param treatment,covariate What the waves run along; the first continuous ones by default.
#' @param x A result of `smoothing()`.
#' @param ... For `plot()`, passed to [plot.default()].
#' @return A list of class `npivo_smoothing`, with `print()` and `plot()` methods. Its `frame` has
#'   the `norm` that is kept of each wave. That falls as `cycles^-exponent` along the treatment, if
#'   `power_law` holds; `covariate_exponent` should be near 0. `resolution` is the shortest
#'   wavelength that these data resolve, in the treatment's units.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' set.seed(1)
#' z <- runif(2000)
#' x <- z + rnorm(2000, sd = 0.1)
#' y <- sin(6 * x) + rnorm(2000)
#' plot(print(smoothing(npivo(y ~ x | z))))
#' @export
smoothing <- function(object, treatment = NULL, covariate = NULL) {
  settings <- list(treatment = treatment, covariate = covariate)
  found <- request("smoothing", settings = settings, .fit = check_fit(object))
  found$fields$frame <- with_broom_names(found$fields$frame)
  structure(found$fields, text = found$text, chart = found$chart, class = "npivo_smoothing")
}

#' @rdname smoothing
#' @export
print.npivo_smoothing <- function(x, ...) {
  check_dots(...)
  writeLines(attr(x, "text"))
  invisible(x)
}

#' @rdname smoothing
#' @inheritParams plot.npivo
#' @export
plot.npivo_smoothing <- function(x, ..., legend = "above") {
  draw_chart(attr(x, "chart"), ..., legend = legend)
  invisible(x)
}

#' @rdname smoothing
#' @exportS3Method ggplot2::autoplot
autoplot.npivo_smoothing <- function(object, ...) { # nolint: object_name_linter.
  check_dots(...)
  as_ggplot(attr(object, "chart"))
}
