# Methods for other packages' generics: each gives the fit's own answer, or names the call that
# does the job. Their names and arguments are those packages'.
# nolint start: object_name_linter, object_length_linter.

#' Other packages' functions on a fit
#'
#' The covariance is part of a fit, since its tuning and its degrees of freedom follow it.
#'
#' * sandwich's `vcovHC()` and `vcovHAC()` give [vcov()] where the fit has that kind of covariance.
#'   Otherwise they, `vcovCL()` and the rest give an error with the [update()] call that does.
#' * lmtest's `coeftest()` and `coefci()` give the fit's own p-values and limits, which hold with
#'   weak instruments.
#' * marginaleffects would average the penalised curve without debiasing it, so its functions give
#'   an error that names the call to use: [average_slopes()], [average_comparisons()],
#'   [dose_response()], [predict.npivo()] or [plot.npivo()].
#'
#' @param x A fit.
#' @param type `"HC0"` or `"HC1"`, whichever the fit has.
#' @param vcov. A matrix or a function, which must give the fit's own covariance.
#' @param parm,level As in [confint()].
#' @param ... Passed to `vcov.` if that is a function. Anything else is refused.
#' @return A covariance matrix; for `coeftest()` a matrix of that class; for `coefci()` the limits.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && requireNamespace("sandwich")
#' fit <- npivo(lwage ~ exper | educ | nearc4, data = npivo_data("card"), seed = 1)
#' sandwich::vcovHC(fit)
#' try(sandwich::vcovCL(fit, cluster = ~south))
#' @name npivo-neighbours
NULL

#' @rdname npivo-neighbours
#' @exportS3Method sandwich::vcovHC
vcovHC.npivo <- function(x, type = NULL, ...) {
  check_dots(...)
  own <- request("describe", .fit = x)$cov_type
  if (!own %in% c("HC0", "HC1") || !identical(or_else(type, own), own)) {
    undone <- switch(own, cluster = "cluster = NULL, ", HAC = "maxlags = NULL, ")
    abort(
      "The covariance is part of the fit, and this one's is \"", own, "\". For another, use ",
      "update(fit, ", undone, "cov_type = \"", if (identical(type, "HC0")) "HC0" else "HC1",
      "\"), and then vcov()."
    )
  }
  vcov(x)
}

#' @rdname npivo-neighbours
#' @exportS3Method sandwich::vcovHAC
vcovHAC.npivo <- function(x, ...) {
  if (...length() || request("describe", .fit = x)$cov_type != "HAC") refuse_covariance()
  vcov(x)
}

#' @exportS3Method sandwich::estfun
estfun.npivo <- function(x, ...) refuse_covariance()

#' @exportS3Method sandwich::bread
bread.npivo <- function(x, ...) refuse_covariance()

#' @exportS3Method sandwich::vcovBS
vcovBS.npivo <- function(x, ...) {
  abort(
    "Use vcov(fit). For a bootstrap of your own, refit each resample with ",
    "update(fit, data = resample, like = fit), which reuses the tuning."
  )
}

#' @rdname npivo-neighbours
#' @exportS3Method lmtest::coeftest
coeftest.npivo <- function(x, vcov. = NULL, ...) {
  check_own_covariance(x, vcov., ...)
  table <- coefficient_matrix(x)
  method <- paste(substr(colnames(table)[3], 1, 1), "test of coefficients")
  structure(table, method = method, df = df.residual(x), nobs = nobs(x), class = "coeftest")
}

#' @rdname npivo-neighbours
#' @exportS3Method lmtest::coefci
coefci.npivo <- function(x, parm = NULL, level = 0.95, vcov. = NULL, ...) {
  check_own_covariance(x, vcov., ...)
  if (is.null(parm)) confint(x, level = level) else confint(x, parm, level)
}

check_own_covariance <- function(object, given, ...) {
  if (is.function(given)) {
    given <- given(object, ...)
  } else if (...length()) {
    abort("There is no argument '", c(...names(), "")[1], "'; the fit's tests are its own.")
  }
  if (!is.null(given) && !isTRUE(all.equal(as.vector(given), as.vector(vcov(object))))) {
    refuse_covariance()
  }
}

# modelsummary would hide an error in tidy(), and sets its own errors beside the fit's p-values.
#' @exportS3Method modelsummary::get_vcov
get_vcov.npivo <- function(model, vcov = NULL, ...) {
  found <- NextMethod()
  if (is.matrix(found)) check_own_covariance(model, found)
  found
}

# Every function of marginaleffects that takes a model passes it here first.
#' @exportS3Method marginaleffects::sanitize_model_specific
sanitize_model_specific.npivo <- function(model, ...) {
  running <- lapply(seq_len(sys.nframe()), sys.function)
  places <- vapply(names(marginaleffects_calls), function(name) {
    theirs <- get0(name, asNamespace("marginaleffects"))
    Position(function(each) identical(each, theirs), running)
  }, 0L)
  ours <- c(marginaleffects_calls[which.min(places)], "average_slopes(fit)")[1]
  abort(
    "marginaleffects would use npivo's penalised curve without debiasing it, so its estimates and ",
    "errors would be wrong. Use ", ours, "."
  )
}

marginaleffects_calls <- c(
  avg_slopes = "average_slopes(fit), which takes variables, by, slope and hypothesis",
  avg_comparisons = "average_comparisons(fit), which takes variables, by and hypothesis",
  avg_predictions = "dose_response(fit, at = doses)",
  slopes = "predict(fit, newdata, type = \"slope\"), or average_slopes(fit)",
  comparisons = "average_comparisons(fit), or predict(fit, newdata, type = \"slope\")",
  predictions = "predict(fit, newdata, interval = \"confidence\"), or dose_response(fit)",
  hypotheses = "average_slopes(fit, hypothesis = \"pairwise\"), or weights in its place",
  plot_predictions = "plot(fit), or dose_response(fit)",
  plot_slopes = "plot(fit, \"slope\"), or plot(fit, \"effect\", against = ~g)",
  plot_comparisons = "plot(fit, reference = dose), or plot(fit, \"effect\", against = ~g)"
)

# nolint end

# A design has strata and corrections that the errors would not count, so the user must choose.
refuse_design <- function(design, name) {
  replicated <- inherits(design, "svyrep.design")
  units <- if (!replicated) design$cluster
  abort(
    name, " is a survey design, and npivo does not use strata, replicate weights or a finite ",
    "population. For its weights and sampling units alone, write data = model.frame(design), ",
    "weights = weights(design", if (replicated) ", \"sampling\"", ")",
    if (length(units) && anyDuplicated(units[[1]])) ", cluster = ~design$cluster[[1]]", "."
  )
}
