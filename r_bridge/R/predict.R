#' Predict from a fit
#'
#' The structural function f, or its slope, at new rows. Intervals are for the true curve: they
#' count the noise of both stages and the penalty's bias. They are not for a new outcome.
#'
#' @param object A fit.
#' @param newdata A data frame with the treatments and covariates, matched by name and by label. A
#'   row with a missing value gives `NA`. By default, the rows of the fit.
#' @param interval `"none"`; `"confidence"`, for pointwise intervals; or `"band"`, for limits that
#'   cover the curve at all these rows at once.
#' @param level The confidence level.
#' @param se.fit Whether to give the standard errors too.
#' @param type `"response"` for f, or `"slope"` for its slope in a treatment, or the contrast for a
#'   discrete one.
#' @param treatment For `"slope"`, where `coef()` has several entries: the name of one.
#' @param ... Refused, so that a misspelt argument is not lost.
#' @return As [predict.lm()]: a vector; with an interval, a matrix of `fit`, `lwr` and `upr`; with
#'   `se.fit`, a list of that as `fit` and of `se.fit`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | nearc4, data = npivo_data("card"), seed = 1)
#' predict(fit, data.frame(educ = c(12, 16), exper = 8), interval = "confidence")
#' @export
predict.npivo <- function(object, newdata = NULL, ..., interval = "none", level = 0.95,
                          se.fit = FALSE, # nolint: object_name_linter.
                          type = "response", treatment = NULL) {
  check_dots(...)
  interval <- check_choice(interval, "interval", c("none", "confidence", "band"))
  slope <- check_choice(type, "type", c("response", "slope")) == "slope"
  if (!slope && !is.null(treatment)) abort('treatment goes with type = "slope".')
  check_flag(se.fit, "se.fit")
  if (interval == "none" && !identical(level, 0.95)) {
    caution('level has no effect without interval = "confidence" or "band".')
  }
  rows <- new_rows(object, newdata)
  placed <- function(values) {
    if (is.null(rows)) by_row(object, values) else stats::setNames(values, rownames(newdata))
  }
  if (!slope && interval == "none" && !se.fit) {
    return(placed(request("predict", newdata = rows, .fit = object)))
  }
  settings <- c(list(newdata = rows), if (slope) list(treatment = python_term(object, treatment)))
  table <- lapply(request_table(
    "curve",
    method = if (slope) "slopes" else "get_prediction", settings = settings,
    alpha = as_alpha(level), band = interval == "band", .fit = object
  ), placed)
  fit <- switch(interval,
    none = table$estimate,
    confidence = cbind(fit = table$estimate, lwr = table$conf.low, upr = table$conf.high),
    band = cbind(fit = table$estimate, lwr = table$band.low, upr = table$band.high)
  )
  if (se.fit) list(fit = fit, se.fit = table$std.error) else fit
}

# Python's name for an entry of coef(). Any other name passes, for Python to judge.
python_term <- function(object, name) {
  if (length(name) != 1) {
    return(name)
  }
  table <- request("effects", alpha = 0.05, .fit = object)
  c(table$term[effect_names(object, table) == name], name)[1]
}
