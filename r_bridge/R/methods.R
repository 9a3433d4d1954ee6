#' Methods for a fit
#'
#' `coef()` is each treatment's debiased average effect: a slope, or the contrast of each level with
#' the first. `summary()` names the estimand, and sets the effects beside OLS and linear 2SLS, with
#' the instruments' strength and the tests. Their warnings come with the fit.
#' Residuals are structural: y - f(x, o).
#'
#' @param object,x,formula A fit by [npivo()], [kernel_2sls()] or [kernel_proximal()]; or its
#'   summary.
#' @param parm The effects, by name or number; all by default.
#' @param level The confidence level.
#' @param digits The number of significant digits.
#' @param formula. Changes to the formula, part by part, as in `. ~ . + age | . | .` or, for
#'   fixest's form, `. ~ . + age | . + year`.
#' @param evaluate Whether to fit again, or else to return the call.
#' @param diagnostics For ivreg's users. The summary always has them.
#' @param form `"text"`, `"html"` or `"latex"`.
#' @param type Only `"response"`.
#' @param complete As in [coef()]. No effect is ever aliased, so both values give the same.
#' @param ... For `update()`, the arguments to change. The other methods refuse any. So for other
#'   standard errors, use `update(fit, cluster = ~id)`.
#' @return As for [lm()]. The summary has `coefficients`, `estimand`, `tests` and `notes`, and
#'   `format()` gives it as text, HTML or LaTeX.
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
  check_dots(...)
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
summary.npivo <- function(object, level = 0.95, ..., diagnostics = TRUE) {
  check_dots(...)
  if (!isTRUE(diagnostics)) abort("The summary always has its diagnostics; coef() of it has none.")
  written <- request("summary", alpha = as_alpha(level), .fit = object)
  tests <- specification_tests(object)
  fields <- list(call = object$call, coefficients = coefficient_matrix(object), tests = tests)
  structure(c(fields, request("describe", .fit = object), written), class = "summary.npivo")
}

coefficient_matrix <- function(object) {
  table <- effects_of(object)
  letter <- if (is.finite(object$df)) "t" else "z"
  coefficients <- as.matrix(table[c("estimate", "std.error", "statistic", "p.value")])
  dimnames(coefficients) <- list(
    table$term, c("Estimate", "Std. Error", paste(letter, "value"), sprintf("Pr(>|%s|)", letter))
  )
  coefficients
}

#' @rdname npivo-methods
#' @export
format.summary.npivo <- function(x, form = "text", ...) {
  check_dots(...)
  x[[check_choice(form, "form", c("text", "html", "latex"))]]
}

#' @rdname npivo-methods
#' @export
print.summary.npivo <- function(x, ...) {
  check_dots(...)
  print_call(x$call)
  writeLines(x$text)
  invisible(x)
}

#' @rdname npivo-methods
#' @export
coef.npivo <- function(object, complete = TRUE, ...) {
  check_dots(...)
  table <- effects_of(object)
  stats::setNames(table$estimate, table$term)
}

#' @rdname npivo-methods
#' @export
vcov.npivo <- function(object, complete = TRUE, ...) {
  if ("type" %in% ...names() || !is.logical(complete)) refuse_covariance()
  check_dots(...)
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
  check_dots(...)
  by_row(object, request("by_row", name = "fittedvalues", .fit = object))
}

#' @rdname npivo-methods
#' @export
residuals.npivo <- function(object, type = "response", ...) {
  check_dots(...)
  check_choice(type, "type", "response")
  by_row(object, request("by_row", name = "resid", .fit = object))
}

#' @rdname npivo-methods
#' @export
nobs.npivo <- function(object, ...) {
  if (!identical(...names(), "use.fallback")) check_dots(...) # a fit knows its count
  object$nobs
}

#' @rdname npivo-methods
#' @export
df.residual.npivo <- function(object, ...) {
  check_dots(...)
  object$df
}

#' @rdname npivo-methods
#' @export
weights.npivo <- function(object, ...) {
  check_dots(...)
  weights <- if (!is.null(object$call)) model.frame(object)[["(weights)"]]
  if (!is.null(weights)) stats::naresid(object$na.action, weights)
}

#' @rdname npivo-methods
#' @export
formula.npivo <- function(x, ...) {
  if (!identical(...names(), "env")) check_dots(...) # as.formula() offers one, in case of need
  formula_of(x)
}

#' @rdname npivo-methods
#' @export
model.frame.npivo <- function(formula, ...) {
  check_dots(...)
  if (is.null(formula$call)) {
    return(request("model_frame", .fit = formula))
  }
  or_else(formula$model, abort("This needs the rows, and the fit lost them to drop_rows()."))
}

#' @rdname npivo-methods
#' @export
update.npivo <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  if (is.null(object$call)) abort("update() needs a fit that was made in R, not in Python.")
  call <- as.list(or_else(origin_of(object)$call, object$call))
  call$formula <- formula_of(object)
  if (!missing(formula.)) call$formula <- update_formula(call$formula, stats::formula(formula.))
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (sum(nzchar(names(changes))) < length(changes)) abort("Give update() its changes by name.")
  call[names(changes)] <- changes
  lost <- names(Filter(function(value) identical(value, unsaved), call))
  if (length(lost)) abort("The fit was saved without ", quoted(lost), "; give that to update().")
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
