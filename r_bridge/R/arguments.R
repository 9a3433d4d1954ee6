# Checks of the arguments that exist only in R. Python checks the rest.

abort <- function(...) stop(errorCondition(paste0(...), class = "npivo_error"))

caution <- function(...) warning(warningCondition(paste0(...), class = "npivo_warning"))

quoted <- function(names) paste0("'", names, "'", collapse = ", ")

suggestion <- function(given, choices) {
  distance <- drop(utils::adist(given, choices, ignore.case = TRUE))
  if (length(choices) && min(distance) <= max(2, nchar(given) / 3)) {
    paste0(" Did you mean '", choices[which.min(distance)], "'?")
  } else if (length(choices) && length(choices) <= 20) {
    paste0(" The choices are ", quoted(choices), ".")
  }
}

# R would let a misspelt argument vanish into the dots.
check_dots <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  name <- c(...names(), "")[1]
  if (is.na(name) || name == "") abort("There is an extra argument; give the settings by name.")
  known <- setdiff(names(formals(sys.function(sys.parent()))), "...")
  if (name %in% c("vcov", "vcov.", "se", "robust", "cluster", "cov_type", "maxlags")) {
    if (!"cluster" %in% known) refuse_covariance()
    abort("There is no argument '", name, "'. Use cluster = ~id, maxlags = 4 or cov_type.")
  }
  abort("There is no argument '", name, "'.", suggestion(name, known))
}

refuse_covariance <- function() {
  abort(
    "The covariance is part of the fit, and vcov(fit) gives it. For another, use ",
    "update(fit, cluster = ~id), update(fit, maxlags = 4), or its cov_type."
  )
}

# Whether a function of one of these packages is among the callers.
is_called_by <- function(packages) {
  any(vapply(sys.frames(), function(frame) environmentName(topenv(frame)), "") %in% packages)
}

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) abort(name, " must be TRUE or FALSE.")
  value
}

check_choice <- function(value, name, choices) {
  place <- if (is.character(value) && length(value) == 1) pmatch(value, choices) else NA
  if (is.na(place)) {
    abort(name, " = ", deparse1(value), " is not known.", suggestion(toString(value), choices))
  }
  choices[place]
}

as_alpha <- function(level) {
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level >= 0.5 && level < 1)) {
    abort("level is the coverage, from 0.5 to below 1, such as 0.95; got ", deparse1(level), ".")
  }
  round(1 - level, 15)
}

check_fit <- function(object) {
  if (!inherits(object, "npivo")) {
    abort("object must be a fit by npivo(), not of class ", class(object)[1], ".")
  }
  object
}

as_data <- function(data, name) {
  if (inherits(data, c("survey.design", "svyrep.design"))) refuse_design(data, name)
  if (is.list(data)) {
    return(readable_columns(data))
  }
  if (is.null(data) || is.environment(data)) {
    return(data)
  }
  if (!is.matrix(data)) abort(name, " must be a data frame, not of class ", class(data)[1], ".")
  as.data.frame(data)
}

# Names, or a one-sided formula, as a list of expressions.
as_expressions <- function(given, name) {
  if (is.character(given) && length(given) && !anyNA(given)) {
    return(lapply(given, as.name))
  }
  if (!inherits(given, "formula") || length(given) != 2) {
    abort(name, " must be a column's name, or a formula such as ", name, " = ~state.")
  }
  as.list(attr(stats::terms(given), "variables"))[-1]
}

# Each term is one way of clustering. As in fixest, a^b or a:b has a cluster for each pair.
as_clusters <- function(given) {
  if (!inherits(given, "formula") || length(given) != 2) {
    return(labelled(as_expressions(given, "cluster")))
  }
  ways <- summands(given[[2]])
  if (!length(ways) || any(vapply(ways, is_call_to, TRUE, c("*", "/", "-")))) {
    abort("Write cluster = ~a + b for two ways, or ~a^b for a cluster for each pair.")
  }
  distinct(lapply(labelled(ways), function(way) {
    parts <- crossed(way)
    if (length(parts) == 1) way else as.call(c(quote(interaction), parts, drop = TRUE, sep = "\r"))
  }))
}
