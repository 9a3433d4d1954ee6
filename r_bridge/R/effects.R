#' Average effects
#'
#' Debiased averages over the rows, overall or by group. Their errors count the variance of that
#' averaging. `average_slopes()` gives the slope of f in each continuous treatment, and the
#' contrasts of a discrete one. `average_comparisons()` gives the change in f when a treatment
#' changes.
#'
#' @param object A fit.
#' @param variables The treatments' names; all by default. For `average_comparisons()`, a continuous
#'   one rises by one unit unless a named list gives another change: a step, as in `list(educ = 4)`;
#'   `"sd"`; or two values, from and to, as in `list(educ = c(12, 16))`.
#' @param by The groups: names of columns of the data, or a formula such as `~south + I(age > 30)`.
#' @param level The confidence level.
#' @return A data frame of `term`, `contrast`, the groups, `estimate`, `std.error`, `statistic`,
#'   `p.value`, `conf.low` and `conf.high`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper + south | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' average_slopes(fit, by = ~south)
#' average_comparisons(fit, list(educ = c(12, 16)))
#' @export
average_slopes <- function(object, variables = NULL, by = NULL, level = 0.95) {
  average(check_fit(object), "avg_slopes", variables, by, level)
}

#' @rdname average_slopes
#' @export
average_comparisons <- function(object, variables = NULL, by = NULL, level = 0.95) {
  average(check_fit(object), "avg_comparisons", variables, by, level)
}

average <- function(object, method, variables, by, level) {
  if (!is.null(variables)) variables <- lapply(as.list(variables), plain_vector, "variables")
  groups <- groups_of(object, by)
  table <- request_table(
    "average",
    method = method, variables = variables, by = groups, alpha = as_alpha(level), .fit = object
  )
  table$term <- sub("\\[T\\..*\\]$", "", table$term)
  for (k in which(table$term %in% names(object$labels))) {
    table$contrast[k] <- labelled_contrast(table$contrast[k], object$labels[[table$term[k]]])
  }
  with_factors(table, without(groups$columns, c("term", "contrast")))
}

labelled_contrast <- function(contrast, labels) {
  ends <- gregexpr("^[^ ]+(?= - )|(?<= - )[^,]+", contrast, perl = TRUE)
  codes <- regmatches(contrast, ends)[[1]]
  regmatches(contrast, ends) <- list(as.character(with_labels(codes, labels)))
  contrast
}

# Python labels groups and doses with plain text.
with_factors <- function(table, columns) {
  for (name in intersect(names(Filter(is.factor, columns)), names(Filter(is.character, table)))) {
    table[[name]] <- droplevels(factor(table[[name]], levels(columns[[name]])))
  }
  table
}

#' The dose response
#'
#' The mean outcome were every row given one dose: f averaged over its other inputs.
#'
#' @inheritParams average_slopes
#' @param at The doses, on the scale of the formula's term, as a vector or a data frame. By default
#'   the treatment's values if they are few, or else 50 points from its 1st to its 99th percentile.
#' @param treatment Which one to set, where there are several.
#' @param slope Whether to give the curve's slope instead.
#' @return A data frame of the groups, the dose, `estimate`, `std.error`, the pointwise limits
#'   `conf.low` and `conf.high`, and the uniform band's `band.low` and `band.high`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' dose_response(fit, at = c(12, 16))
#' @export
dose_response <- function(object, at = NULL, by = NULL, treatment = NULL, slope = FALSE,
                          level = 0.95) {
  groups <- groups_of(check_fit(object), by)
  settings <- list(at = plain_doses(at), treatment = treatment, slope = slope)
  table <- request_table(
    "dose_response",
    by = groups, alpha = as_alpha(level), settings = settings, .fit = object
  )
  with_factors(table, c(groups$columns, object$averaged$model))
}

plain_doses <- function(at) {
  if (is.data.frame(at)) lapply(at, plain_vector, "at") else plain_vector(at, "at")
}
