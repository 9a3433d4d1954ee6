#' Save a fit, with or without its rows
#'
#' [saveRDS()] keeps a fit whole, with the model's own rows and columns and no others.
#' `drop_rows()` takes those out too. `save_fit()` and `load_fit()` write and read the file that
#' Python does, which is plain data: opening it runs no code.
#'
#' Without its rows a fit still predicts new rows with intervals, summarises, and gives and plots
#' its default dose responses. Other questions are refused. **It is not anonymous**: it holds the
#' curve's landmarks and knots, which are values from some rows; each variable's range and levels;
#' and what each level of a fixed effect explains.
#'
#' @param object A fit.
#' @param path The file.
#' @param rows Whether to keep the rows.
#' @return `drop_rows()` and `load_fit()` give a fit, and `save_fit()` the path, invisibly. A fit
#'   from `load_fit()` has no R call, so [update()] refuses it.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' predict(drop_rows(fit), data.frame(educ = 12, exper = 8), interval = "confidence")
#' path <- save_fit(fit, tempfile(fileext = ".npivo"))
#' confint(load_fit(path))
#' unlink(path)
#' @export
drop_rows <- function(object) {
  kept <- request("without_rows", .fit = check_fit(object))
  if (is.null(object$call)) {
    return(new_fit(kept))
  }
  fields <- without(unclass(object), c("model", "averaged", "na.action", names(kept), "handle"))
  # Release 0.1.0 kept the whole call and environment.
  counts <- c(object$averaged$count, nobs(object))
  fields$formula <- pared_formula(object$formula, names(object$averaged$data), counts)
  fields$call <- without_values(object$call, fitting_functions[[object$estimator]])
  fields$treatment_levels <- treatment_levels(object)
  new_fit(replace(kept, "formula", NULL), fields)
}

#' @rdname drop_rows
#' @export
save_fit <- function(object, path, rows = TRUE) {
  terms <- python_terms(check_fit(object))
  file <- as_path(path)
  request("save", path = file, rows = rows, translations = terms$translations, .fit = object)
  for (notice in terms$notices) caution(notice)
  invisible(path)
}

#' @rdname drop_rows
#' @export
load_fit <- function(path) new_fit(request("load_fit", path = as_path(path)))

as_path <- function(path) {
  if (!is.character(path) || length(path) != 1 || is.na(path)) abort("path must name one file.")
  normalizePath(path, mustWork = FALSE)
}
