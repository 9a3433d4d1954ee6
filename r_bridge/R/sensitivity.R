#' Sensitivity to the exclusion restriction
#'
#' What remains if the instruments also move the outcome directly, by an amount within a range: the
#' union of the intervals under each such amount (Conley, Hansen and Rossi 2012).
#' [dose_response()] takes the result in a fit's place, and gives the widened curve.
#'
#' @param object A fit or, for `confint()`, a result of `sensitivity()`.
#' @param direct_effect The least and the greatest effect of one unit of the instrument, as in
#'   `c(0, 0.1)`; for several instruments, a named list of those.
#' @param level The confidence level. For `confint()`, by default that of `sensitivity()`.
#' @param parm Some of the effects, by name or by place.
#' @param x A result of `sensitivity()`.
#' @param kind `"effect"`, an effect against the direct effect; or the widened `"response"` or
#'   `"slope"`.
#' @param treatment,at,reference As in [dose_response()].
#' @param ... For `plot()`, passed to [plot.default()].
#' @inheritParams plot.npivo
#' @return A list of class `npivo_sensitivity`. Its `table` has each effect's `estimate`, the
#'   union's `conf.low` and `conf.high`, and the `breakdown`: the least direct effect at which the
#'   interval holds 0.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' doubted <- sensitivity(fit, c(0, 0.01))
#' plot(print(doubted))
#' dose_response(doubted, at = 16, reference = 12)
#' @export
sensitivity <- function(object, direct_effect, level = 0.95) {
  doubted <- list(fit = check_fit(object), direct_effect = direct_effect, level = level)
  table <- union_of(doubted)
  found <- list(table = table, breakdown = stats::setNames(table$breakdown, table$term))
  structure(c(found, doubted), class = "npivo_sensitivity")
}

doubt_of <- function(doubted, level = NULL) {
  given <- doubted$direct_effect
  plain <- function(ends) plain_vector(ends, "direct_effect")
  list(
    direct_effect = if (is.list(given)) lapply(given, plain) else plain(given),
    alpha = as_alpha(c(level, doubted$level)[1])
  )
}

union_of <- function(doubted, level = NULL) {
  table <- request_table("sensitivity", doubt = doubt_of(doubted, level), .fit = doubted$fit)
  table$term <- effect_names(doubted$fit, table)
  table
}

#' @rdname sensitivity
#' @export
print.npivo_sensitivity <- function(x, ...) {
  ranges <- if (is.list(x$direct_effect)) x$direct_effect else list(instrument = x$direct_effect)
  ends <- vapply(ranges, function(each) paste(signif(each, 4), collapse = " to "), "")
  cat("Direct effects: ", paste(names(ends), "from", ends, collapse = "; "), "\n", sep = "")
  cat("Union of ", 100 * x$level, "% intervals:\n", sep = "")
  print(x$table, digits = max(3, getOption("digits") - 3), row.names = FALSE)
  invisible(x)
}

#' @rdname sensitivity
#' @export
confint.npivo_sensitivity <- function(object, parm, level = object$level, ...) {
  check_dots(...)
  limits_of(union_of(object, level), parm, level)
}

#' @rdname sensitivity
#' @export
plot.npivo_sensitivity <- function(x, kind = "effect", ..., treatment = NULL, at = NULL,
                                   reference = NULL, legend = "topleft") {
  if (identical(kind, "effect")) treatment <- python_term(x$fit, treatment)
  settings <- list(
    kind = kind, treatment = treatment, at = plain_doses(at),
    reference = plain_vector(reference, "reference")
  )
  chart <- request("sensitivity_plot", doubt = doubt_of(x), settings = settings, .fit = x$fit)
  draw_chart(chart, ..., legend = legend)
  invisible(x)
}
