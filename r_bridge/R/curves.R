#' The dose response
#'
#' The mean outcome were every row given one dose: f averaged over its other inputs.
#' `test_shape()` tests that it has a shape, in every group.
#'
#' @inheritParams average_slopes
#' @param object A fit or, for `dose_response()`, a result of [sensitivity()].
#' @param at The doses, as a vector or a data frame. By default the treatment's values if they are
#'   few, or else 50 points from its 1st to its 99th percentile.
#' @param treatment Which one to set, where there are several. Doses are on the scale of the
#'   formula's term, unless this names the column of a term such as `log(price)`.
#' @param slope Whether to give the curve's slope instead.
#' @param reference A dose, to give the curve against.
#' @param scale Against the reference, the `"difference"` or the `"ratio"`. For a binary outcome
#'   these are risk differences and risk ratios.
#' @param shape `"increasing"` or `"decreasing"`, `"concave"` or `"convex"`, or one of each. The
#'   curve then has that shape, and its bands leave out what the shape rules out. A shape that the
#'   data reject gets a warning.
#' @return A data frame of the groups, the dose, `estimate`, `std.error`, the pointwise limits
#'   `conf.low` and `conf.high`, and the uniform band's `band.low` and `band.high`. For
#'   `test_shape()`, a row like those of [specification_tests()], whose `statistic` is the largest t
#'   against the shape among `df` comparisons of doses.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' dose_response(fit, at = c(10, 16), reference = 12, shape = "increasing")
#' test_shape(fit, "decreasing")
#' @export
dose_response <- function(object, at = NULL, by = NULL, treatment = NULL, slope = FALSE,
                          level = 0.95, reference = NULL, scale = "difference", shape = NULL) {
  settings <- list(
    at = plain_doses(at), treatment = treatment, slope = slope,
    reference = plain_vector(reference, "reference")
  )
  if (inherits(object, "npivo_sensitivity")) {
    if (!is.null(by) || !is.null(shape) || !identical(scale, "difference")) {
      abort("The widened dose response takes no by, scale or shape.")
    }
    doubt <- doubt_of(object, if (!missing(level)) level)
    fit <- object$fit
    table <- request_table("widened_response", doubt = doubt, settings = settings, .fit = fit)
    return(with_dose_labels(table, fit))
  }
  groups <- groups_of(check_fit(object), by)
  settings <- c(settings, list(scale = scale, shape = shape))
  table <- request_table(
    "dose_response",
    by = groups, alpha = as_alpha(level), settings = settings, .fit = object
  )
  with_dose_labels(with_factors(table, groups$columns), object)
}

#' @rdname dose_response
#' @export
test_shape <- function(object, shape, at = NULL, by = NULL, treatment = NULL) {
  settings <- list(shape = shape, at = plain_doses(at), treatment = treatment)
  groups <- groups_of(check_fit(object), by)
  request_table("shape_test", by = groups, settings = settings, .fit = object)
}

plain_doses <- function(at) {
  if (is.data.frame(at)) lapply(at, plain_vector, "at") else plain_vector(at, "at")
}
