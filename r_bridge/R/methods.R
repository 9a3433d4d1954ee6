#' Methods for a fit
#'
#' `coef()` is each treatment's debiased average effect: a slope, or the contrast of each level with
#' the first. `summary()` names the estimand, and sets the effects beside OLS and linear 2SLS, with
#' the instruments' strength and the tests. Their warnings come with the fit.
#' Residuals are structural: y - f(x, o).
#'
#' @param object,x,formula A fit by [npivo()], [kernel_2sls()] or [kernel_proximal()].
#' @param parm The effects, by name or number; all by default.
#' @param level The confidence level.
#' @param digits The number of significant digits.
#' @param formula. Changes to the formula, part by part, as in `. ~ . + age | . | .`.
#' @param evaluate Whether to fit again, or else to return the call.
#' @param ... For `update()`, the arguments to change.
#' @return As for [lm()]. The summary has `coefficients`, `estimand`, `tests` and `notes`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | nearc4, data = npivo_data("card"), seed = 1)
#' confint(fit, level = 0.9)
#' update(fit, . ~ . + black + south)
#' @name npivo-methods
NULL

effects_of <- function(object, level = 0.95) {
  table <- request_table("effects", alpha = as_alpha(level), .fit = object)
  table$term <- effect_names(object, table)
  table
}

# R's names for coefficients, so that tables set them on the lines of lm's and ivreg's.
effect_names <- function(object, table) {
  names <- sub("\\[T\\.(.*)\\]$", "\\1", table$term)
  for (k in which(table$term %in% names(object$averaged$model))) {
    values <- object$averaged$model[[table$term[k]]]
    if (is.logical(values) || is.character(values) || is.factor(values)) {
      seen <- unique(values[object$averaged$in_model])
      if (is.character(seen)) seen <- enc2utf8(seen)
      names[k] <- paste0(names[k], sort(seen, method = "radix")[2])
    }
  }
  names
}

# Values for the rows used, in their places in the model frame; NA for the rest.
by_row <- function(object, values) {
  if (is.null(object$model)) {
    return(values)
  }
  places <- match(seq_len(nrow(object$model)), object$averaged$in_model)
  stats::naresid(object$na.action, stats::setNames(values[places], row.names(object$model)))
}

#' @rdname npivo-methods
#' @export
print.npivo <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  estimates <- coef(x)
  print_call(x$call)
  cat("Average effects, from ", format(nobs(x), big.mark = ","), " rows:\n", sep = "")
  print(cbind(Estimate = estimates, `Std. Error` = sqrt(diag(vcov(x)))), digits = digits)
  writeLines(strwrap(paste0("Estimand: ", request("describe", .fit = x)$estimand, ".")))
  invisible(x)
}

print_call <- function(call) {
  if (!is.null(call)) writeLines(c("Call:", deparse(call, nlines = 10), ""))
}

#' @rdname npivo-methods
#' @export
summary.npivo <- function(object, level = 0.95, ...) {
  table <- effects_of(object, level)
  letter <- if (is.finite(object$df)) "t" else "z"
  coefficients <- as.matrix(table[c("estimate", "std.error", "statistic", "p.value")])
  dimnames(coefficients) <- list(
    table$term, c("Estimate", "Std. Error", paste(letter, "value"), sprintf("Pr(>|%s|)", letter))
  )
  written <- request("summary", alpha = as_alpha(level), .fit = object)
  tests <- specification_tests(object)
  fields <- list(call = object$call, coefficients = coefficients, tests = tests)
  structure(c(fields, request("describe", .fit = object), written), class = "summary.npivo")
}

#' @rdname npivo-methods
#' @export
print.summary.npivo <- function(x, ...) {
  print_call(x$call)
  writeLines(x$text)
  invisible(x)
}

#' @rdname npivo-methods
#' @export
coef.npivo <- function(object, ...) {
  table <- effects_of(object)
  stats::setNames(table$estimate, table$term)
}

#' @rdname npivo-methods
#' @export
vcov.npivo <- function(object, ...) {
  if (any(c("type", "cluster") %in% ...names())) {
    abort("The covariance is part of the fit; use update(fit, cluster = ~id), or its cov_type.")
  }
  names <- names(coef(object))
  structure(request("covariance", .fit = object), dimnames = list(names, names))
}

#' @rdname npivo-methods
#' @export
confint.npivo <- function(object, parm, level = 0.95, ...) {
  check_dots(...)
  limits_of(effects_of(object, level), parm, level)
}

limits_of <- function(table, parm, level) {
  ends <- format(100 * (0.5 + c(-level, level) / 2), trim = TRUE, scientific = FALSE, digits = 3)
  limits <- cbind(table$conf.low, table$conf.high)
  dimnames(limits) <- list(table$term, paste(ends, "%"))
  if (missing(parm)) {
    return(limits)
  }
  if (!all(parm %in% if (is.numeric(parm)) seq_along(table$term) else table$term)) {
    abort("parm must be among ", quoted(table$term), ". For the coverage, write level = 0.9.")
  }
  limits[parm, , drop = FALSE]
}

#' @rdname npivo-methods
#' @export
fitted.npivo <- function(object, ...) {
  by_row(object, request("by_row", name = "fittedvalues", .fit = object))
}

#' @rdname npivo-methods
#' @export
residuals.npivo <- function(object, ...) {
  by_row(object, request("by_row", name = "resid", .fit = object))
}

#' @rdname npivo-methods
#' @export
nobs.npivo <- function(object, ...) object$nobs

#' @rdname npivo-methods
#' @export
df.residual.npivo <- function(object, ...) object$df

#' @rdname npivo-methods
#' @export
weights.npivo <- function(object, ...) {
  weights <- object$model[["(weights)"]]
  if (!is.null(weights)) stats::naresid(object$na.action, weights)
}

#' @rdname npivo-methods
#' @export
formula.npivo <- function(x, ...) x$formula

#' @rdname npivo-methods
#' @export
model.frame.npivo <- function(formula, ...) made_in_r(formula, "model.frame()")$model

made_in_r <- function(object, wanted) {
  if (is.null(object$call)) abort(wanted, " needs a fit that was made in R, not in Python.")
  object
}

#' @rdname npivo-methods
#' @export
update.npivo <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  call <- as.list(made_in_r(object, "update()")$call)
  call$formula <- object$formula
  if (!missing(formula.)) call$formula <- update_formula(object$formula, stats::formula(formula.))
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (sum(nzchar(names(changes))) < length(changes)) abort("Give update() its changes by name.")
  call[names(changes)] <- changes
  call <- as.call(Filter(Negate(is.null), call))
  if (evaluate) eval(call, parent.frame()) else call
}

# R users reach for these three as fields, though they are computed on demand.
#' @export
`$.npivo` <- function(x, name) {
  switch(name,
    coefficients = coef(x),
    fitted.values = fitted(x),
    residuals = residuals(x),
    .subset2(x, name)
  )
}
