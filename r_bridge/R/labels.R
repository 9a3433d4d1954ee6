# What effects, contrasts and doses are called in R's tables.

# For each treatment that holds labels, the values that the fit saw, in order.
treatment_levels <- function(object) {
  sample <- object$averaged
  if (is.null(sample)) {
    return(object$treatment_levels)
  }
  names <- names(or_else(object$roles$exposure, object$roles$treatment))
  Filter(Negate(is.null), lapply(sample$model[intersect(names, names(sample$model))], function(x) {
    if (is.logical(x) || is.character(x) || is.factor(x)) {
      seen <- unique(x[sample$in_model])
      if (is.character(seen)) seen <- enc2utf8(seen)
      sort(seen, method = "radix")
    }
  }))
}

# R's names for coefficients, so that tables set them on the lines of lm's and ivreg's.
effect_names <- function(object, table) {
  names <- sub("\\[T\\.(.*)\\]$", "\\1", table$term)
  levels <- treatment_levels(object)
  for (k in which(table$term %in% names(levels))) {
    names[k] <- paste0(names[k], levels[[table$term[k]]][2])
  }
  names
}

# A table's terms as variables, whose levels are in `contrast`, under any labels from haven.
with_labelled_contrasts <- function(table, object) {
  table$term <- gsub("\\[T\\..*?\\](?= ~ |$)", "", table$term, perl = TRUE)
  variables <- sub(".* ~ ", "", table$term)
  for (k in which(variables %in% names(object$labels) & !is.null(table$contrast))) {
    table$contrast[k] <- labelled_contrast(table$contrast[k], object$labels[[variables[k]]])
  }
  table
}

labelled_contrast <- function(contrast, labels) {
  ends <- gregexpr("^[^ ]+(?= - )|(?<= - )[^,]+", contrast, perl = TRUE)
  codes <- regmatches(contrast, ends)[[1]]
  regmatches(contrast, ends) <- list(as.character(with_labels(codes, labels)))
  contrast
}

# Python labels groups and doses with plain text.
with_factors <- function(table, columns) {
  for (name in intersect(names(Filter(is.factor, columns)), names(Filter(is.character, table)))) {
    table[[name]] <- droplevels(factor(table[[name]], levels(columns[[name]])))
  }
  table
}

# Doses as the treatment's factor. Numbers become haven's labels only if every dose has one.
with_dose_labels <- function(table, object) {
  table <- with_factors(table, treatment_levels(object))
  for (name in intersect(names(object$labels), names(table))) {
    doses <- table[[name]]
    if (name %in% names(or_else(object$roles$exposure, object$roles$treatment)) &&
          (is.factor(doses) || all(doses %in% object$labels[[name]]))) {
      table[[name]] <- with_labels(doses, object$labels[[name]])
    }
  }
  table
}

# The descriptions that Stata, SPSS or SAS gave to whole columns.
titles_of <- function(variables, data, env) {
  unlist(lapply(variables, function(variable) {
    if (is_call_to(variable, c("factor", "as.factor"))) variable <- variable[[2]]
    title <- if (is.name(variable)) attr(eval(variable, data, env), "label", exact = TRUE)
    if (is.character(title) && length(title) == 1) unname(title)
  }))
}

# Effects under those descriptions, as in "Arm [treated]".
titled_names <- function(object, table) {
  variables <- sub("\\[T\\..*\\]$", "", table$term)
  names <- effect_names(object, table)
  for (k in which(variables %in% names(object$titles))) {
    level <- substring(names[k], nchar(variables[k]) + 1)
    level <- as.character(with_labels(level, object$labels[[variables[k]]]))
    names[k] <- paste0(object$titles[[variables[k]]], if (nzchar(level)) paste0(" [", level, "]"))
  }
  names
}
