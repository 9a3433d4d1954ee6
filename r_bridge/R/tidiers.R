#' Tidy a fit
#'
#' Methods for broom's generics, through which modelsummary sets a fit beside other models.
#' Under the effects, its table has the rows, the covariance, the fixed effects, the estimand, the
#' weakest first-stage F and the tests' p-values. `coef_rename = TRUE` uses haven's labels.
#'
#' @param x A fit.
#' @param conf.int,conf.level Whether to add confidence limits, and their level.
#' @param exponentiate Whether to give the exponential of the estimates and their limits: for a log
#'   outcome, a ratio of geometric means. It is no odds ratio. As in broom, the errors stay as they
#'   are.
#' @param data The rows to add columns to; the model frame by default.
#' @param newdata New rows to predict instead.
#' @param se_fit Whether to add `.se.fit`.
#' @param interval As in [predict.npivo()]; it adds `.lower` and `.upper`.
#' @param ... Refused, but from packages such as modelsummary and mice, which pass their own on.
#' @return A data frame: `tidy()` has a row for each average effect; `glance()` has one, with the
#'   weakest first-stage F and the tests' p-values; `augment()` has `.fitted` and `.resid` by row.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && requireNamespace("generics")
#' fit <- npivo(lwage ~ exper | educ | nearc4, data = npivo_data("card"), seed = 1)
#' generics::tidy(fit, conf.int = TRUE)
#' generics::glance(fit)
#' head(generics::augment(fit))
#' @name npivo-tidiers
NULL

# These hand their own arguments to every model's methods.
table_makers <- c("modelsummary", "mice", "broom.helpers", "huxtable", "texreg")

# The names of these methods and of their arguments are broom's.
# nolint start: object_name_linter.

#' @rdname npivo-tidiers
#' @exportS3Method generics::tidy
tidy.npivo <- function(x, conf.int = FALSE, conf.level = 0.95, ..., exponentiate = FALSE) {
  forwarded <- if (is_called_by(table_makers)) list(...) else check_dots(...)
  check_own_covariance(x, forwarded[["vcov"]])
  if (!check_flag(conf.int, "conf.int") && !identical(conf.level, 0.95) && is.null(forwarded)) {
    caution("conf.level has no effect without conf.int = TRUE.")
  }
  table <- request_table("effects", alpha = as_alpha(if (conf.int) conf.level else 0.95), .fit = x)
  table$term <- (if (isTRUE(forwarded[["coef_rename"]])) titled_names else effect_names)(x, table)
  if (check_flag(exponentiate, "exponentiate")) {
    scaled <- c("estimate", "conf.low", "conf.high")
    table[scaled] <- exp(table[scaled])
  }
  without(table, c("contrast", if (!conf.int) c("conf.low", "conf.high")))
}

#' @rdname npivo-tidiers
#' @exportS3Method generics::glance
glance.npivo <- function(x, ...) {
  if (!is_called_by(table_makers)) check_dots(...)
  tests <- specification_tests(x)
  names <- paste0("p.value.", tolower(gsub("-", "", tests$test)))
  strength <- tryCatch(min(first_stage(x)$statistic), npivo_error = function(error) NA_real_)
  figures <- data.frame(
    nobs = nobs(x), vcov.type = request("describe", .fit = x)$cov_type,
    statistic.first.stage = strength, as.list(stats::setNames(tests$p.value, names))
  )
  if (is_called_by("modelsummary")) table_foot(x, figures, tests, list(...)$gof_map) else figures
}

#' @rdname npivo-tidiers
#' @exportS3Method generics::augment
augment.npivo <- function(x, data = model.frame(x), newdata = NULL, se_fit = FALSE,
                          interval = "none", conf.level = 0.95, ...) {
  check_dots(...)
  if (!missing(data) && !is.null(newdata)) caution("data has no effect beside newdata.")
  found <- predict(x, newdata, interval = interval, level = conf.level, se.fit = se_fit)
  added <- as.data.frame(unname(as.matrix(if (se_fit) found$fit else found)))
  names(added) <- c(".fitted", ".lower", ".upper")[seq_along(added)]
  if (se_fit) added$.se.fit <- found$se.fit
  if (is.null(newdata)) {
    added$.resid <- residuals(x)
    added <- added[places_in(x, data), , drop = FALSE]
  }
  rows <- if (is.null(newdata)) data else as.data.frame(newdata, optional = TRUE)
  rows[names(added)] <- lapply(added, unname)
  structure(rows, terms = NULL, na.action = NULL)
}

# nolint end

# modelsummary prints a figure that it does not know under its raw name, and with every digit.
# `asked` is its gof_map, whose raw names stay on offer.
table_foot <- function(object, figures, tests, asked) {
  design <- request("design", .fit = object)
  clusters <- unlist(object$settings$cov_kwds$groups)
  covariance <- switch(figures$vcov.type,
    cluster = if (length(clusters)) paste("by:", paste(clusters, collapse = " & ")) else "Cluster",
    HAC = paste0("HAC (", design$maxlags, " lags)"),
    figures$vcov.type
  )
  weighted <- grepl("weighted", request("describe", .fit = object)$estimand)
  p_values <- ifelse(tests$p.value < 0.001, "<0.001", sprintf("%.3f", tests$p.value))
  # Under fixest's names, so that the two share their lines.
  effects <- gsub("\\):(?=(factor|C)\\()", ")^", design$absorbed, perl = TRUE)
  effects <- gsub("\\b(?:as\\.factor|factor|C)\\(([^()]*)\\)", "\\1", effects, perl = TRUE)
  foot <- c(
    list(nobs = figures$nobs),
    if (length(design$clusters) == 1) list(nclusters = design$clusters),
    list(statistic.Weak.instrument = figures$statistic.first.stage, vcov.type = covariance),
    list(Estimand = if (weighted) "IV-weighted" else "Average"),
    stats::setNames(as.list(p_values), paste(tests$test, "p")),
    stats::setNames(as.list(rep("X", length(effects))), sprintf("FE: %s", effects))
  )
  raw <- setdiff(intersect(names(figures), unlist(asked)), names(foot))
  data.frame(c(foot, figures[raw]), check.names = FALSE)
}

# For each row of the model frame, or of the whole data, its place among the fitted values.
places_in <- function(object, data) {
  sample <- object$averaged
  count <- nrow(data)
  if (is.null(sample)) {
    return(if (count == nobs(object)) seq_len(count) else places_by_index(object, data))
  }
  used <- which(stats::naresid(object$na.action, seq_len(nrow(sample$model))) %in% sample$in_model)
  if (!count %in% c(nrow(sample$model), sample$count)) {
    abort("data must be the data of the fit or its model frame; pass other rows as newdata.")
  }
  used[match(seq_len(count), if (count == sample$count) sample$in_data else sample$in_model)]
}

# A fit from Python knows its rows by their index, which to_r() makes the names of the rows.
places_by_index <- function(object, data) {
  labels <- request("row_labels", .fit = object)
  own <- if (.row_names_info(data) > 0) row.names(data) else seq_len(nrow(data)) - 1L
  places <- match(own, labels)
  used <- !is.na(places)
  fitted <- unname(fitted(object))[places[used]]
  if (
    sum(used) != length(labels) ||
      !isTRUE(all.equal(unname(quietly(predict(object, data[used, , drop = FALSE]))), fitted))
  ) {
    abort("data must be the data of the fit, or the rows that it used; pass others as newdata.")
  }
  places
}
