#' Sensitivity to the exclusion restriction
#'
#' What remains if the instruments also move the outcome directly, by an amount within a range: the
#' union of the intervals under each such amount (Conley, Hansen and Rossi 2012).
#' [dose_response()] takes the result in a fit's place, and gives the widened curve.
#'
#' @param object A fit or, for the methods, a result of `sensitivity()`.
#' @param direct_effect The least and the greatest effect of one unit of the instrument, as in
#'   `c(0, 0.1)`; for several instruments, a named list of those.
#' @param level The confidence level. For `confint()`, by default that of `sensitivity()`.
#' @param digits The number of significant digits.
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
print.npivo_sensitivity <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  check_dots(...)
  ranges <- if (is.list(x$direct_effect)) x$direct_effect else list(instrument = x$direct_effect)
  ends <- vapply(ranges, function(each) paste(signif(each, 4), collapse = " to "), "")
  cat("Direct effects: ", paste(names(ends), "from", ends, collapse = "; "), "\n", sep = "")
  cat("Union of ", 100 * x$level, "% intervals:\n", sep = "")
  print(x$table, digits = digits, row.names = FALSE)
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
                                   reference = NULL, labels = NULL, legend = "above") {
  draw_chart(sensitivity_chart(x, environment()), ..., legend = legend)
  invisible(x)
}

#' @rdname sensitivity
#' @exportS3Method ggplot2::autoplot
autoplot.npivo_sensitivity <- function(object, kind = "effect", ..., # nolint: object_name_linter.
                                       treatment = NULL, at = NULL, reference = NULL,
                                       labels = NULL) {
  check_dots(...)
  as_ggplot(sensitivity_chart(object, environment()))
}

#' @rdname sensitivity
#' @export
plot_data.npivo_sensitivity <- function(object, kind = "effect", ..., # nolint: object_name_linter.
                                        treatment = NULL, at = NULL, reference = NULL) {
  check_dots(...)
  sensitivity_chart(object, environment())$data
}

# `given` is the environment of the public function.
sensitivity_chart <- function(doubted, given) {
  fit <- doubted$fit
  treatment <- given$treatment
  if (identical(given$kind, "effect")) treatment <- python_term(fit, treatment)
  settings <- list(
    kind = given$kind, treatment = treatment, at = plain_doses(given$at),
    reference = plain_vector(given$reference, "reference")
  )
  chart <- request(
    "sensitivity_plot",
    doubt = doubt_of(doubted), settings = settings, words = words_of(fit, given$labels), .fit = fit
  )
  chart$data <- with_broom_names(chart$data)
  chart
}
