# From a formula to the terms of each role. A term is a list of the expressions whose product it is,
# named by their labels.

formula_forms <- paste(
  "y ~ covariates | treatments | instruments, or",
  "y ~ treatments + covariates | instruments + covariates, or",
  "y ~ covariates | fixed effects | treatments ~ instruments"
)

read_formula <- function(formula, columns, taken = character()) {
  if (is_fixest(formula)) {
    parts <- fixest_parts(formula)
    return(read_formula(from_fixest(parts), columns, c(taken, all.vars(parts$effects))))
  }
  parts <- if (length(formula) == 3) split_bars(formula[[3]])
  if (!length(parts) %in% 2:3 || "~" %in% all.names(formula[[3]])) {
    abort("The formula must be ", formula_forms, ".")
  }
  parts <- lapply(expand_dots(parts, setdiff(columns, c(all.vars(formula[[2]]), taken))), terms_of)
  linear <- flatten(lapply(parts, function(part) part[is_linear(part)]))
  if (length(parts) == 3 && any(is_linear(parts[[2]]), is_linear(parts[[3]]))) {
    abort("linear() marks controls, so it belongs among the covariates.")
  }
  parts <- lapply(parts, function(part) part[!is_linear(part)])
  if (length(parts) == 2) {
    shared <- intersect(names(parts[[1]]), names(parts[[2]]))
    parts <- c(list(parts[[1]][shared]), lapply(parts, function(part) without(part, shared)))
  }
  roles <- list(
    outcome = single_terms(list(formula[[2]])),
    treatment = parts[[2]],
    # As in ivreg, repeating a covariate among the instruments changes nothing.
    instrument = without(parts[[3]], names(parts[[1]])),
    covariate = parts[[1]],
    linear = flatten(lapply(distinct(linear), linear_terms))
  )
  for (role in c("treatment", "instrument")) {
    if (!length(roles[[role]])) abort("The formula has no ", role, ". Write ", formula_forms, ".")
  }
  roles
}

without <- function(items, names) items[!names(items) %in% names]

distinct <- function(items) items[!duplicated(names(items))]

flatten <- function(lists) as.list(do.call(c, unname(lists)))

is_call_to <- function(expression, names) {
  is.call(expression) && is.name(expression[[1]]) && as.character(expression[[1]]) %in% names
}

split_bars <- function(expression) {
  if (!is_call_to(expression, "|")) {
    return(list(expression))
  }
  c(split_bars(expression[[2]]), expression[[3]])
}

join <- function(expressions, operator) {
  Reduce(function(left, right) call(operator, left, right), expressions)
}

replace_dot <- function(expression, by) do.call(substitute, list(expression, list(. = by)))

# In `x + o | . - x + z` the dot is the first part. Elsewhere it is the data's other columns.
expand_dots <- function(parts, columns) {
  dotted <- vapply(parts, function(part) "." %in% all.vars(part), TRUE)
  if (identical(dotted, c(FALSE, TRUE))) {
    return(list(parts[[1]], replace_dot(parts[[2]], parts[[1]])))
  }
  if (!any(dotted)) {
    return(parts)
  }
  if (length(parts) == 3) columns <- setdiff(columns, unlist(lapply(parts[!dotted], all.vars)))
  if (!length(columns)) abort("'.' stands for the other columns of data, and there are none.")
  lapply(parts, replace_dot, join(lapply(columns, as.name), "+"))
}

label_of <- function(expression) gsub("`", "", deparse1(expression), fixed = TRUE)

labelled <- function(expressions) stats::setNames(expressions, vapply(expressions, label_of, ""))

single_terms <- function(expressions) {
  lapply(labelled(expressions), function(expression) labelled(list(expression)))
}

terms_of <- function(part) {
  parsed <- stats::terms(stats::as.formula(call("~", part)), keep.order = TRUE)
  if (!attr(parsed, "intercept")) abort("f always has a constant; remove the '0' or '- 1'.")
  if (length(attr(parsed, "offset"))) abort("offset() is not used; subtract it from the outcome.")
  variables <- labelled(as.list(attr(parsed, "variables"))[-1])
  terms <- lapply(
    seq_along(attr(parsed, "term.labels")), function(k) variables[attr(parsed, "factors")[, k] > 0]
  )
  key <- function(term) paste(sort(names(term)), collapse = ":")
  stats::setNames(terms, vapply(terms, key, ""))
}

is_linear <- function(terms) {
  vapply(terms, function(term) any(vapply(term, is_call_to, TRUE, "linear")), TRUE)
}

linear_terms <- function(term) {
  if (length(term) > 1 || length(term[[1]]) != 2) {
    abort("linear() must be a term of its own, as in linear(a + factor(g)).")
  }
  terms_of(term[[1]][[2]])
}

# The distinct expressions of some roles' terms, by label.
variables_of <- function(roles) distinct(flatten(flatten(roles)))

# The formula of the Python package, in which every variable is a column by its label.
python_formula <- function(roles, frame) {
  written <- lapply(roles, function(terms) {
    products <- lapply(terms, products_of, frame, "`%s`")
    if (length(terms)) paste(unlist(products), collapse = " + ")
  })
  right <- c(
    written$covariate, sprintf("linear(%s)", written$linear),
    sprintf("[%s ~ %s]", written$treatment, written$instrument)
  )
  paste(written$outcome, "~", paste(right, collapse = " + "))
}

# A term's products of columns, with each column's name written by the format `fmt`.
products_of <- function(term, frame, fmt = "%s") {
  columns <- lapply(names(term), function(name) sprintf(fmt, column_names(frame[[name]], name)))
  Reduce(function(a, b) outer(a, b, paste, sep = ":"), columns)
}

# R's formula, with the covariates that hold any of Python's terms `controls` moved into linear().
with_linear <- function(roles, controls, frame) {
  moved <- vapply(roles$covariate, function(term) any(products_of(term, frame) %in% controls), TRUE)
  written <- function(terms) {
    vapply(terms, function(term) deparse1(join(term, ":"), backtick = TRUE), "")
  }
  summed <- function(texts) paste(unique(texts), collapse = " + ")
  linear <- sprintf("linear(%s)", summed(written(c(roles$covariate[moved], roles$linear))))
  right <- c(
    summed(c(written(roles$covariate[!moved]), linear)),
    summed(written(roles$treatment)), summed(written(roles$instrument))
  )
  paste0(written(roles$outcome), " ~ ", paste(right, collapse = " | "))
}

# Each part of the new formula updates the same part of the old one; parts left out are kept.
update_formula <- function(old, new) {
  is_whole <- is_fixest(new) || (length(new) == 3 && length(split_bars(new[[3]])) == 3)
  if (is_whole && !"." %in% all.vars(new)) {
    return(stats::as.formula(as.call(as.list(new)), environment(old)))
  }
  if (is_fixest(old)) {
    return(update_fixest(old, new))
  }
  if (is_fixest(new)) abort("This fit has ivreg's form, so write the change as . ~ . | . | . + z2.")
  parts <- split_bars(old[[3]])
  changes <- split_bars(new[[length(new)]])
  if (length(changes) > 1 && !"." %in% all.vars(new[[length(new)]])) parts <- changes
  if (length(changes) > length(parts)) abort("The new formula has more parts than the old.")
  for (k in seq_along(changes)) parts[[k]] <- updated_part(parts[[k]], changes[[k]])
  outcome <- if (length(new) == 3) replace_dot(new[[2]], old[[2]]) else old[[2]]
  stats::as.formula(call("~", outcome, join(parts, "|")), environment(old))
}

updated_part <- function(old, change) {
  part <- replace_dot(change, old)
  if ("." %in% all.vars(part)) {
    return(part)
  }
  stats::formula(stats::terms(stats::as.formula(call("~", part)), simplify = TRUE))[[2]]
}
