#' Set fits side by side
#'
#' A table for a paper, with a column for each fit. Each effect has its standard error, its interval
#' and its first-stage F, with linear 2SLS and OLS under it. Each fit has its outcome, estimand,
#' rows and clusters. Variables and levels take the labels that haven has read.
#'
#' @param ... For `compare_fits()`, fits or one list of them. Their names title the columns.
#' @param benchmarks Whether to show the linear models. A fit on two samples has none.
#' @param decimals By default, enough for three digits of each kernel estimate's standard error.
#' @inheritParams plot.npivo
#' @param x,object A result of `compare_fits()`.
#' @param format `"text"`, `"html"`, or `"latex"`, which needs the booktabs package.
#' @param caption A title, which in LaTeX makes the table a float.
#' @param label That float's label.
#' @return An object of class `npivo_comparison`. `format()` gives it as one string, `toLatex()` as
#'   lines of LaTeX, and `as.data.frame()` as numbers, with a row for each fit, model and term.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' card <- npivo_data("card")
#' college <- npivo(lwage ~ exper + black | educ | nearc4, data = card, seed = 1)
#' father <- npivo(lwage ~ exper + black | educ | fatheduc, data = card, seed = 1)
#' both <- compare_fits(College = college, Father = father, labels = c(educ = "Schooling"))
#' both
#' toLatex(both, caption = "The return to schooling")
#' @export
compare_fits <- function(..., benchmarks = TRUE, labels = NULL, decimals = NULL, level = 0.95) {
  fits <- titled_fits(list(...))
  if (!isTRUE(benchmarks) && !isFALSE(benchmarks)) abort("benchmarks must be TRUE or FALSE.")
  whole <- is.numeric(decimals) && length(decimals) == 1 && decimals %in% 0:15
  if (!is.null(decimals) && !whole) abort("decimals must be a whole number from 0 to 15.")
  parts <- Map(function(fit, title) {
    settings <- list(title = title, alpha = as_alpha(level), benchmarks = benchmarks)
    request("compared", words = words_of(fit, labels), settings = settings, .fit = fit)
  }, fits, names(fits))
  terms <- unlist(Map(effect_names, fits, parts), use.names = FALSE)
  rows <- do.call(rbind, unname(parts))
  structure(
    list(rows = rows, terms = terms, level = level, decimals = if (whole) as.integer(decimals)),
    class = "npivo_comparison"
  )
}

titled_fits <- function(fits) {
  if (length(fits) == 1 && is.list(fits[[1]]) && !is.object(fits[[1]])) fits <- fits[[1]]
  titles <- c(names(fits), character(length(fits)))[seq_along(fits)]
  titles[!nzchar(titles)] <- paste0("(", which(!nzchar(titles)), ")")
  if (!length(fits) || anyDuplicated(titles)) {
    abort("compare_fits() needs one fit or more, each with a title of its own.")
  }
  for (k in which(!vapply(fits, inherits, TRUE, "npivo"))) {
    abort(
      "compare_fits() takes fits by npivo, but '", titles[k], "' is of class ", class(fits[[k]])[1],
      ". Its settings are benchmarks, labels, decimals and level."
    )
  }
  stats::setNames(fits, titles)
}

#' @rdname compare_fits
#' @export
format.npivo_comparison <- function(x, format = "text", ..., caption = NULL, label = NULL) {
  check_dots(...)
  format <- check_choice(format, "format", c("text", "html", "latex"))
  if (!is.null(label) && format != "latex") abort('label is for format = "latex".')
  request(
    "comparison",
    rows = plain_frame(x$rows), alpha = as_alpha(x$level), decimals = x$decimals, form = format,
    titles = c(list(caption = caption), if (!is.null(label)) list(label = label))
  )
}

#' @rdname compare_fits
#' @export
print.npivo_comparison <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @rdname compare_fits
#' @exportS3Method utils::toLatex
toLatex.npivo_comparison <- function(object, ..., caption = NULL, label = NULL) {
  check_dots(...)
  text <- format(object, "latex", caption = caption, label = label)
  structure(strsplit(text, "\n", fixed = TRUE)[[1]], class = "Latex")
}

#' @rdname compare_fits
#' @export
as.data.frame.npivo_comparison <- function(x, ...) {
  rows <- with_broom_names(x$rows[!startsWith(names(x$rows), "shown_")])
  rows$term <- x$terms
  rows
}
