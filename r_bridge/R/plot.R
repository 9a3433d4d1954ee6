#' Plot a fit
#'
#' Draws with base graphics, with pointwise intervals, a uniform band and a rug. For other graphics,
#' start from [dose_response()].
#'
#' @param x A fit.
#' @param kind `"response"`, the dose response; `"slope"`, its slope; `"effect"`, the effect against
#'   a covariate; or `"first_stage"`, the treatment against an instrument.
#' @param ... Passed to [plot.default()], as `main`, `xlab` or `ylim`.
#' @param treatment The first by default.
#' @param at,by For `"response"` and `"slope"`, as in [dose_response()].
#' @param compare For the same two: `"linear"` adds linear 2SLS, `"uninstrumented"` the fit that
#'   uses no instrument, and `TRUE` both.
#' @param against The covariate for `"effect"`, or the instrument for `"first_stage"`.
#' @param reference,scale,shape For `"response"`, as in [dose_response()]. `"slope"` takes a `shape`
#'   too.
#' @param level The confidence level.
#' @param legend Where the legend goes, as in [legend()], or `NULL` for none.
#' @return The fit, invisibly.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' plot(fit, compare = "linear")
#' @export
plot.npivo <- function(x, kind = "response", ..., treatment = NULL, at = NULL, by = NULL,
                       compare = FALSE, against = NULL, reference = NULL, scale = NULL,
                       shape = NULL, level = 0.95, legend = "topleft") {
  if (identical(kind, "effect")) treatment <- python_term(x, treatment)
  settings <- list(
    kind = kind, treatment = treatment, at = plain_doses(at), compare = compare,
    against = against, reference = plain_vector(reference, "reference"), scale = scale,
    shape = shape, alpha = as_alpha(level)
  )
  chart <- request("plot", by = groups_of(x, by), settings = settings, .fit = x)
  draw_chart(chart, ..., legend = legend)
  invisible(x)
}
