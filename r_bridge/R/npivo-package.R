#' Nonparametric instrumental-variable regression with covariates
#'
#' Start with [npivo()]. [kernel_proximal()] is for proximal causal inference, and [kernel_2sls()]
#' is the published estimator.
#'
#' @section Python:
#' The computing is done by the Python package npivo, which starts at the first fit. If you have
#' chosen a Python, with `RETICULATE_PYTHON` or [reticulate::use_python()], it must have npivo
#' installed; if it does not, the error gives the command. Otherwise reticulate 1.43 or later makes
#' an environment, and installs npivo from the source that this package carries. It does so
#' for `RETICULATE_PYTHON=managed` too. A copy of that source goes in
#' `tools::R_user_dir("npivo", "cache")`, from which older copies are removed.
#'
#' @section Conditions:
#' Errors have the class `npivo_error` and warnings `npivo_warning`. A warning of weak instruments
#' is also a `npivo_weak_instrument_warning`.
#'
#' @importFrom graphics plot
#' @importFrom stats coef confint df.residual fitted formula model.frame nobs predict residuals
#' @importFrom stats update vcov weights
#' @keywords internal
"_PACKAGE"
