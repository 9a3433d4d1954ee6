#' Average effects
#'
#' Averages over the rows, overall or by group. Their errors count the variance of that
#' averaging. `average_slopes()` gives the slope of f in each continuous treatment, and the
#' contrasts of a discrete one. `average_comparisons()` gives the change in f when a treatment
#' changes.
#'
#' @param object A fit.
#' @param variables The treatments' names; all by default. A term such as `log(price)` may be named
#'   by its column, and doses are then in the column's units. For `average_slopes()`, a covariate or
#'   a linear control gives its own slope, which is marked as not causal.
#'
#'   For `average_comparisons()`, a continuous one rises by one unit unless a named list gives
#'   another change: a step, as in `list(educ = 4)`; `"sd"`; two values, from and to, as in
#'   `list(educ = c(12, 16))`; or a policy, as in `list(price = function(p) 1.1 * p)`, which maps
#'   the rows' doses to new ones. In `list(price = list(before, after))`, either end may be a policy
#'   or have a value for each row.
#' @param by The groups: names of columns of the data, a formula such as `~south + I(age > 30)`, or
#'   a data frame with a row for each of the data's. A fit that was read from a file holds only the
#'   model's columns, and looks for others in the data that its call names.
#' @param level The confidence level.
#' @param slope `"dydx"`, or an elasticity of the raw outcome in the raw treatment: `"eyex"`,
#'   `"dyex"` or `"eydx"`.
#' @param hypothesis Differences between the table's rows, to give instead: `"pairwise"`, each less
#'   each earlier one; `"reference"`, each less the first; or a vector of weights, or a matrix with
#'   a column for each sum. One number is the value that each row is tested against.
#' @return A data frame of `term`, `contrast`, the groups or the `hypothesis`, `estimate`,
#'   `std.error`, `statistic`, `p.value`, `conf.low` and `conf.high`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper + south | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' average_slopes(fit, by = ~south, hypothesis = "pairwise")
#' average_comparisons(fit, list(educ = c(12, 16)))
#' average_comparisons(fit, list(educ = function(years) pmax(years, 12)))
#' @export
average_slopes <- function(object, variables = NULL, by = NULL, level = 0.95, slope = "dydx",
                           hypothesis = NULL) {
  average(check_fit(object), "avg_slopes", variables, by, level, hypothesis, list(slope = slope))
}

#' @rdname average_slopes
#' @export
average_comparisons <- function(object, variables = NULL, by = NULL, level = 0.95,
                                hypothesis = NULL) {
  average(check_fit(object), "avg_comparisons", variables, by, level, hypothesis)
}

average <- function(object, method, variables, by, level, hypothesis, settings = list()) {
  if (is.null(names(variables))) {
    if (!is.null(variables)) variables <- lapply(as.list(variables), plain_vector, "variables")
  } else {
    variables <- Map(plain_change, as.list(variables), names(variables), list(object))
  }
  groups <- groups_of(object, by)
  settings <- c(settings, list(alpha = as_alpha(level), hypothesis = plain_weights(hypothesis)))
  table <- request_table(
    "average",
    method = method, variables = variables, by = groups, settings = settings, .fit = object
  )
  table <- with_labelled_contrasts(table, object)
  with_factors(table, without(groups$columns, c("term", "contrast")))
}

# A policy becomes a dose for each row that the fit used.
plain_change <- function(change, name, object) {
  sample <- object$averaged
  if (is.list(change)) {
    return(lapply(unname(change), plain_change, name, object))
  }
  if (is.function(change)) {
    doses <- request("doses", name = name, .fit = object)
    if (is.factor(sample$model[[name]])) doses <- sample$model[[name]][sample$in_model]
    change <- tryCatch(change(doses), error = function(error) {
      abort("The policy for '", name, "' failed: ", conditionMessage(error))
    })
    if (!length(change) %in% c(1, length(doses))) {
      abort("The policy for '", name, "' must give one dose for each of ", length(doses), " rows.")
    }
    change <- rep(change, length.out = length(doses))
  } else if (!is.null(sample) && length(change) == sample$count) {
    change <- change[sample$in_data]
  }
  plain_vector(change, name)
}

plain_weights <- function(hypothesis) {
  if (inherits(hypothesis, "formula")) {
    return(sub("^~", "", deparse1(hypothesis))) # marginaleffects writes ~pairwise
  }
  if (!is.matrix(hypothesis)) {
    return(plain_vector(hypothesis, "hypothesis"))
  }
  if (is.null(colnames(hypothesis))) {
    return(lapply(asplit(unname(hypothesis), 1), plain_vector, "hypothesis"))
  }
  plain_frame(as.data.frame(hypothesis, optional = TRUE))
}
