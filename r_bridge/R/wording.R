# The words of a plot or a table: the user's `labels`, and those that haven has read with the data.

words_of <- function(object, labels = NULL, by = NULL) {
  if (is.list(labels)) labels <- unlist(labels)
  named <- is.character(labels) && !anyNA(labels) && !is.null(names(labels))
  if (length(labels) && !named) {
    abort('labels must give text for some columns, as in c(educ = "Years of schooling").')
  }
  shown <- c(as.list(labels), variable_labels(object, by))
  by_code <- function(codes) stats::setNames(as.list(names(codes)), as.character(codes))
  list(labels = shown[!duplicated(names(shown))], level_labels = lapply(object$labels, by_code))
}

# By column. A saved fit has lost its data, but a term such as log(price) inherits its column's.
variable_labels <- function(object, by) {
  label <- function(values) attr(values, "label", exact = TRUE)
  data <- or_else(object$averaged$data, origin_of(object)$data)
  groups <- if (is.character(by)) by else if (is.language(by)) all.vars(by)
  columns <- intersect(c(all.vars(object$formula), groups), names(data))
  sources <- if (length(object$roles)) lapply(variables_of(object$roles), all.vars)
  sources <- unlist(sources[lengths(sources) == 1 & names(sources) %in% names(object$model)])
  found <- c(
    lapply(stats::setNames(nm = columns), function(name) label(data[[name]])),
    if (is.data.frame(by)) lapply(by, label),
    as.list(object$titles),
    stats::setNames(lapply(object$model[names(sources)], label), sources)
  )
  Filter(function(text) is.character(text) && length(text) == 1 && !is_blank(text), found)
}
