# Columns of other packages' classes, as base R's. They are read without those packages, which
# readRDS() does not load.

readable_columns <- function(data) {
  odd <- vapply(data, function(values) {
    is.character(values) || inherits(values, c("integer64", "factor", "haven_labelled_spss"))
  }, TRUE)
  kinds <- oldClass(data)
  data <- unclass(data)
  data[odd] <- lapply(data[odd], readable)
  oldClass(data) <- kinds
  data
}

readable <- function(values) {
  if (inherits(values, "integer64")) {
    return(from_integer64(values))
  }
  if (inherits(values, "haven_labelled_spss")) values <- without_declared_codes(values)
  if (is.factor(values) && any(is_blank(levels(values)))) {
    levels(values)[is_blank(levels(values))] <- NA
  } else if (is.character(values)) {
    values[is_blank(unclass(values))] <- NA
  }
  values
}

is_blank <- function(text) grepl("^\\s*$", text, useBytes = TRUE)

# Numbers; or text where they are so long that doubles, or factor(), would merge them.
from_integer64 <- function(values) {
  bytes <- writeBin(as.vector(unclass(values)), raw(), endian = "little")
  limbs <- readBin(bytes, "integer", 4 * length(values), 2, signed = FALSE, endian = "little")
  limbs <- matrix(as.double(limbs), ncol = 4, byrow = TRUE)
  negative <- limbs[, 4] >= 2^15
  gaps <- limbs[, 4] == 2^15 & rowSums(limbs) == 2^15
  limbs[negative, ] <- 2^16 - 1 - limbs[negative, ]
  limbs[, 1] <- limbs[, 1] + negative
  high <- low <- 0
  for (k in 4:1) {
    low <- low * 2^16 + limbs[, k]
    high <- high * 2^16 + low %/% 1e9
    low <- low %% 1e9
  }
  if (all(high[!gaps] < 1e6)) {
    return(replace((1 - 2 * negative) * (high * 1e9 + low), gaps, NA))
  }
  digits <- sub("^0+(.)", "\\1", sprintf("%.0f%09.0f", high, low))
  replace(paste0(ifelse(negative, "-", ""), digits), gaps, NA)
}

# SPSS declares which of a column's codes stand for missing values.
without_declared_codes <- function(values) {
  codes <- as.vector(unclass(values))
  ends <- attr(values, "na_range")
  declared <- codes %in% attr(values, "na_values")
  if (length(ends)) declared <- declared | (codes >= ends[1] & codes <= ends[2]) %in% TRUE
  title <- attr(values, "label", exact = TRUE)
  structure(replace(codes, declared, NA), labels = value_labels(values), label = title)
}

# The codes that haven has read from Stata, SPSS or SAS, named by their labels.
value_labels <- function(values) {
  labels <- attr(values, "labels", exact = TRUE)
  if (!is.null(names(labels))) labels[!is.na(labels)]
}

# The labels of those variables that are a labelled column, or its factor().
labels_of <- function(variables, data, env) {
  Filter(length, lapply(variables, function(variable) {
    if (is_call_to(variable, c("factor", "as.factor")) && length(variable) == 2) {
      variable <- variable[[2]]
    }
    if (is.name(variable)) value_labels(eval(variable, data, env))
  }))
}

# Codes as their labels, in the order of the codes.
with_labels <- function(values, labels = value_labels(values)) {
  if (is.null(labels)) {
    return(values)
  }
  codes <- factor(if (is.factor(values)) values else as.vector(unclass(values)))
  named <- names(labels)[match(levels(codes), labels)]
  levels(codes) <- make.unique(ifelse(is.na(named), levels(codes), named))
  codes
}

# Two codes make one contrast, whatever their values, and a factor has no slope.
label_notices <- function(columns, labels) {
  notices <- Map(function(name, own) {
    values <- columns[[name]]
    codes <- if (!is.factor(values)) stats::na.omit(unique(as.vector(unclass(values))))
    shown <- utils::head(own[own %in% codes], 3)
    if (is.numeric(codes) && length(codes) > 2 && length(shown)) {
      paste0(
        "'", name, "' has value labels (", toString(paste(shown, "=", names(shown))), "), but its ",
        "codes are read as numbers. If they are categories, use haven::as_factor(", name, "); if ",
        "some stand for missing values, set them to NA."
      )
    }
  }, names(labels), labels)
  as.character(unlist(notices))
}
