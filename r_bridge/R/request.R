# Requests to npivo/r/service.py. They cross as bytes, since both bridges corrupt NA.

pack <- function(value) serialize(value, NULL, xdr = FALSE, version = 2)

# Run a function of npivo/r/operations.py, on the fit `.fit` if there is one.
request <- function(.operation, ..., .fit = NULL) {
  arguments <- list(...)
  handle <- .fit$handle
  send <- function(state) {
    released <- as.list(names(forgotten))
    rm(list = as.character(released), envir = forgotten)
    unserialize(transport()(pack(list(
      operation = .operation, arguments = arguments, released = released,
      token = handle$token, state = state
    ))))
  }
  reply <- send(NULL)
  if (isTRUE(reply$lost)) {
    reg.finalizer(handle, forget)
    reply <- send(.fit$state)
  }
  for (each in reply$warnings) {
    class <- c(if (each$weak) "npivo_weak_instrument_warning", "npivo_warning")
    warning(warningCondition(each$message, class = class))
  }
  if (!is.null(reply$error)) {
    controls <- unlist(reply$linear_controls)
    stop(errorCondition(reply$error, linear_controls = controls, class = "npivo_error"))
  }
  reply$value
}

# The tokens of fits that R has collected. Python hears of them with the next request, because a
# finalizer may run at any moment, even within a request.
forgotten <- new.env(parent = emptyenv())

forget <- function(handle) assign(handle$token, TRUE, envir = forgotten)

new_handle <- function(token) {
  handle <- list2env(list(token = token), parent = emptyenv())
  reg.finalizer(handle, forget)
  handle
}

request_table <- function(...) with_broom_names(request(...))

with_broom_names <- function(table) {
  ours <- grepl("^(std_error|p_value|(conf|band)_(low|high)|partial_r2)$", names(table))
  names(table)[ours] <- chartr("_", ".", names(table)[ours])
  table
}

# A data frame that has only the types and attributes that Python reads.
plain_frame <- function(columns, rows = NROW(columns[[1]])) {
  plain <- flatten(Map(plain_columns, columns, names(columns)))
  structure(plain, class = "data.frame", row.names = .set_row_names(rows))
}

plain_columns <- function(values, name) {
  if (NCOL(values) == 1 && !is.data.frame(values)) {
    return(stats::setNames(list(plain_vector(values, name)), name))
  }
  names <- column_names(values, name)
  stats::setNames(lapply(seq_along(names), function(k) plain_vector(values[, k], name)), names)
}

column_names <- function(values, name) {
  if (NCOL(values) == 1) name else paste0(name, "[", seq_len(NCOL(values)), "]")
}

plain_vector <- function(values, name) {
  if (is.null(values)) {
    NULL
  } else if (is.factor(values)) {
    labels <- replace(levels(values), is.na(levels(values)), "<NA>")
    kinds <- c(if (is.ordered(values)) "ordered", "factor")
    structure(as.integer(values), levels = labels, class = kinds)
  } else if (is.character(values)) {
    labels <- unique(as.vector(values))
    labels <- labels[!is.na(labels)]
    structure(match(values, labels), levels = labels)
  } else if (inherits(values, "Date")) {
    .Date(as.double(values))
  } else if (inherits(values, "POSIXt")) {
    .POSIXct(as.double(values), attr(values, "tzone")[1])
  } else if (inherits(values, "difftime")) {
    as.double(values, units = "days")
  } else if (inherits(values, "integer64")) {
    structure(as.vector(unclass(values)), class = "integer64")
  } else if (inherits(values, "haven_labelled_spss")) {
    as.vector(without_declared_codes(values))
  } else if (typeof(values) %in% c("logical", "integer", "double")) {
    as.vector(unclass(values))
  } else {
    abort("'", name, "' must hold one number, label or date in each row, not ", typeof(values), ".")
  }
}
