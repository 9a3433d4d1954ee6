#' Plot a fit
#'
#' `plot()` draws with base graphics, with pointwise intervals, a uniform band and a rug.
#' `ggplot2::autoplot()` gives the same plot as a ggplot, and `plot_data()` its numbers.
#'
#' Axes take the variable and value labels that haven has read. The axis of a term such as
#' `log(price)` is in its column's units, unless `treatment` or `against` names the term, or `at` or
#' `reference` is in the term's units.
#'
#' @param x,object A fit.
#' @param kind `"response"`, the dose response; `"slope"`, its slope; `"effect"`, the effect against
#'   a covariate; or `"first_stage"`, the treatment against an instrument or a covariate.
#' @param ... For `plot()`, passed to [plot.default()], as `main`, `xlab` or `ylim`.
#' @param treatment The first by default.
#' @param at,by For `"response"` and `"slope"`, as in [dose_response()]. For `"effect"`, `at` has
#'   values of a continuous covariate.
#' @param compare For `"response"` and `"slope"`: `"linear"` adds linear 2SLS, `"uninstrumented"`
#'   the fit that uses no instrument, and `TRUE` both.
#' @param against A name, or a formula such as `~age`. For `"effect"`, a covariate, or any groups
#'   that `by` takes in [average_slopes()]. For `"first_stage"`, an instrument, a covariate or a
#'   linear control.
#' @param reference,scale,shape For `"response"`, as in [dose_response()]. `"slope"` takes a `shape`
#'   too.
#' @param level The confidence level.
#' @param labels Text to show for some columns or terms, as in `c(educ = "Years of schooling")`.
#' @param legend `"above"` the panel, a place in it as in [legend()], or `NULL` for none.
#' @return `plot()` returns the fit, invisibly. `plot_data()` gives a data frame with a row for each
#'   point: its `series`, any groups, the variable on the axis and the `estimate`. Where the plot
#'   has them, there follow `std.error`, `conf.low` and `conf.high`, the uniform band's `band.low`
#'   and `band.high`, and a bin's `nobs`. That is also the ggplot's data. The ggplot maps curves and
#'   groups to `colour`, and their bands to `fill`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' plot(fit, compare = "linear", labels = c(educ = "Years of schooling"))
#' plot_data(fit, "effect", against = ~south)
#' if (requireNamespace("ggplot2", quietly = TRUE)) {
#'   ggplot2::autoplot(fit, "first_stage") + ggplot2::theme_classic()
#' }
#' @export
plot.npivo <- function(x, kind = "response", ..., treatment = NULL, at = NULL, by = NULL,
                       compare = FALSE, against = NULL, reference = NULL, scale = NULL,
                       shape = NULL, level = 0.95, labels = NULL, legend = "above") {
  draw_chart(fit_chart(x, environment()), ..., legend = legend)
  invisible(x)
}

#' @rdname plot.npivo
#' @exportS3Method ggplot2::autoplot
autoplot.npivo <- function(object, kind = "response", ..., # nolint: object_name_linter.
                           treatment = NULL, at = NULL, by = NULL, compare = FALSE, against = NULL,
                           reference = NULL, scale = NULL, shape = NULL, level = 0.95,
                           labels = NULL) {
  check_dots(...)
  as_ggplot(fit_chart(object, environment()))
}

#' @rdname plot.npivo
#' @export
plot_data <- function(object, ...) UseMethod("plot_data")

#' @export
plot_data.default <- function(object, ...) check_fit(object)

#' @rdname plot.npivo
#' @export
plot_data.npivo <- function(object, kind = "response", ..., treatment = NULL, at = NULL, by = NULL,
                            compare = FALSE, against = NULL, reference = NULL, scale = NULL,
                            shape = NULL, level = 0.95) {
  check_dots(...)
  fit_chart(object, environment())$data
}

# `given` is the environment of the public function.
fit_chart <- function(object, given) {
  effect <- identical(given$kind, "effect")
  settings <- list(
    kind = given$kind, at = plain_doses(given$at), compare = given$compare,
    treatment = if (effect) python_term(object, given$treatment) else given$treatment,
    against = axis_of(object, given$against, effect),
    reference = plain_vector(given$reference, "reference"), scale = given$scale,
    shape = given$shape, alpha = as_alpha(given$level)
  )
  by <- groups_of(object, given$by)
  words <- words_of(object, given$labels, if (effect) given$against else given$by)
  chart <- request("plot", by = by, settings = settings, words = words, .fit = object)
  groups <- if (is.list(settings$against)) settings$against else by
  chart$data <- with_factors(with_broom_names(chart$data), groups$columns)
  chart
}

# One of the model's variables by its name or, for an effect, any other groups.
axis_of <- function(object, against, effect) {
  if (is.null(against) || (effect && is.data.frame(against))) {
    return(groups_of(object, against))
  }
  names <- names(labelled(as_expressions(against, "against")))
  if (effect && (length(names) > 1 || !is_in_curve(object, names))) {
    return(groups_of(object, against))
  }
  if (length(names) != 1) abort("against must name one variable, as in against = ~age.")
  names
}

# By its term or its column. A fit from Python has no roles here, and Python tells them apart.
is_in_curve <- function(object, name) {
  if (is.null(object$roles)) {
    return(TRUE)
  }
  inputs <- variables_of(without(object$roles, c("linear", "instrument")))
  name %in% c(names(inputs), unlist(lapply(inputs, all.vars)))
}
