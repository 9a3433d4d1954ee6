# The groups of `by`, on the rows that effects are averaged over.

groups_of <- function(object, by) {
  if (is.null(by)) {
    return(NULL)
  }
  if (is.data.frame(by)) {
    return(given_groups(object, by))
  }
  expressions <- labelled(as_expressions(by, "by"))
  sample <- object$averaged
  if (is.null(sample)) {
    return(as.list(names(expressions)))
  }
  env <- environment(if (is.character(by)) formula_of(object) else by)
  columns <- Map(function(expression, label) {
    if (label %in% names(sample$model)) {
      return(with_labels(take_rows(sample$model[[label]], sample$in_model), object$labels[[label]]))
    }
    computed_group(object, expression, env)
  }, expressions, names(expressions))
  list(columns = plain_frame(columns), rows = sample$in_sent)
}

computed_group <- function(object, expression, env) {
  sample <- object$averaged
  data <- data_of(object, env)
  places <- sample$in_data
  count <- sample$count
  is_lost <- is.null(data) && is.null(origin_of(object))
  if (is_lost && reads_only_model(expression, sample, env)) {
    data <- c(lapply(sample$model, take_rows, sample$in_model), sample$sources)
    places <- seq_len(count <- length(places))
  }
  values <- tryCatch(readable(evaluate(expression, data, env)), npivo_error = function(error) {
    if (!is_lost) stop(error)
    abort(
      "A saved fit holds only the model's columns, and by = '", label_of(expression), "' needs ",
      "another. Load the fit's data under its old name, or give columns, as in by = data[\"g\"]."
    )
  })
  if (NROW(values) != count) {
    abort("by = '", label_of(expression), "' must have a value for each row.")
  }
  with_labels(take_rows(values, places), unlist(labels_of(list(expression), data, env)))
}

reads_only_model <- function(expression, sample, env) {
  others <- setdiff(all.vars(expression), c(names(sample$model), names(sample$sources)))
  !any(vapply(others, function(name) holds_rows(get0(name, env), sample$count), TRUE))
}

# Columns with a value for each row of the data, or for each row that was used.
given_groups <- function(object, by) {
  sample <- object$averaged
  if (is.null(sample)) {
    labels <- request("row_labels", .fit = object)
    if (!is.numeric(labels)) abort("This fit's rows have no numbers, so by must name its columns.")
    sample <- list(count = length(labels), in_data = seq_along(labels), in_sent = labels + 1L)
  }
  counts <- unique(c(sample$count, length(sample$in_data)))
  if (!length(by) || !nrow(by) %in% counts) {
    abort("by must have a column with ", paste(counts, collapse = " or "), " values.")
  }
  places <- if (nrow(by) == sample$count) sample$in_data else seq_len(nrow(by))
  columns <- lapply(readable_columns(by), function(values) {
    with_labels(take_rows(values, places), value_labels(values))
  })
  list(columns = plain_frame(columns), rows = sample$in_sent)
}
