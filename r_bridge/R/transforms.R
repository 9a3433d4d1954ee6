# What the terms of a formula are computed from, and how to compute them on new rows.

# The columns that an expression reads, by label: not its functions, nor its constants.
sources_of <- function(expression, data, env, rows) {
  if (is.call(expression) && !is_call_to(expression, c("$", "[", "[[", "::"))) {
    return(distinct(flatten(lapply(as.list(expression)[-1], sources_of, data, env, rows))))
  }
  value <- tryCatch(eval(expression, data, env), error = function(error) NULL)
  if (NROW(value) == rows) stats::setNames(list(value), label_of(expression))
}

# Python sees finished columns, so it cannot know that one was computed from another.
# `across` has the labels of the variables that depend on other rows.
check_sources <- function(roles, sources, frame, across) {
  proximal <- !is.null(roles$exposure)
  terms <- flatten(roles)
  role <- rep(names(roles), lengths(roles))
  nouns <- c(
    outcome = "outcome", covariate = "covariate", linear = "linear control", exposure = "treatment",
    treatment = if (proximal) "outcome proxy" else "treatment",
    instrument = if (proximal) "treatment proxy" else "instrument"
  )
  described <- sprintf("%s '%s'", nouns[role], names(terms))
  read <- lapply(terms, function(term) unique(unlist(lapply(sources[names(term)], names))))
  for (k in which(role %in% c("outcome", if (proximal) "exposure" else "treatment"))) {
    check_one_column(frame[[names(terms)[k]]], role[k], described[k])
  }
  for (k in which(role %in% c("outcome", "treatment", "exposure") & lengths(read) > 0)) {
    # An outcome may share a column with its inputs, as a change does with its baseline.
    built <- vapply(read, function(other) all(read[[k]] %in% other), TRUE) &
      (lengths(read) == length(read[[k]]) | (role != "outcome" & role[k] != "outcome")) &
      names(terms) != names(terms)[k]
    if (any(built)) {
      label <- names(terms)[built][1]
      lagged <- label %in% across || grepl("\\b(lag|lead|shift)\\(", label)
      refuse_built(described[built][1], described[k], role[k], lagged)
    }
  }
}

check_one_column <- function(values, role, described) {
  if (inherits(values, "Surv")) {
    abort(
      "The ", described, " is a censored time, and npivo has no model of censoring. Use a ",
      "number for each row: whether the event came by a time that all rows were followed to, or ",
      "pseudo-observations, as from survival::pseudo()."
    )
  }
  if (NCOL(values) > 1) {
    advice <- "Pass the variable itself: f is flexible."
    if (role == "outcome") advice <- "A model has one outcome; fit each in turn, or their ratio."
    abort("The ", described, " has several columns. ", advice)
  }
}

refuse_built <- function(described, origin, role, lagged) {
  if (lagged) {
    abort(
      "The ", described, " takes the ", origin, " from other rows, and a formula does not know ",
      "their order or their units. Compute it as a column first; for a lag in a panel, sort by ",
      "time and shift within each unit."
    )
  }
  abort(
    "The ", described, " is built from the ", origin, ". Remove it",
    if (role != "outcome") ": f already allows for any shape and any interaction", "."
  )
}

# How to compute one variable on new rows: its `call`, the columns that it `needs`, the `factors`
# among them, and whether it is `rowwise`. A mean or a rank is not: on a few rows it would differ.
recipe_of <- function(call, sources, data, env) {
  needs <- intersect(names(sources), all.vars(call))
  rowwise <- is.name(call) || !length(needs) || length(needs) < length(sources) || tryCatch(
    {
      count <- NROW(sources[[1]])
      rows <- unique(round(seq(count - 1, 2, length.out = min(count %/% 2, 25))))
      few <- suppressWarnings(eval(call, lapply(sources, take_rows, rows), env))
      whole <- take_rows(suppressWarnings(eval(call, data, env)), rows)
      isTRUE(all.equal(as.vector(few), as.vector(whole), tolerance = 1e-11))
    },
    error = function(error) TRUE # it will then fail as loudly on new rows that do not suit it
  )
  # factor(g) is matched by label, so it need not keep the levels of rows outside the model.
  by_label <- is.name(call) || (is_call_to(call, c("factor", "as.factor")) && is.name(call[[2]]))
  factors <- if (!by_label) lapply(Filter(is.factor, sources[needs]), `[`, 0)
  kinds <- if (is.call(call)) vapply(sources[needs], kind_of, "")
  list(call = call, needs = needs, rowwise = rowwise, factors = factors, kinds = kinds)
}

take_rows <- function(values, rows) {
  if (length(dim(values)) == 2) values[rows, , drop = FALSE] else values[rows]
}

# New rows for Python. A fit that came from Python computes its own terms.
new_rows <- function(object, newdata) {
  if (is.null(newdata)) {
    return(NULL)
  }
  newdata <- as.data.frame(as_data(newdata, "newdata"), optional = TRUE)
  if (is.null(object$recipes)) {
    return(plain_frame(newdata))
  }
  compute <- function(recipe, label) {
    lacking <- setdiff(recipe$needs, names(newdata))
    if (label %in% names(newdata) && (length(lacking) || !recipe$rowwise)) {
      return(newdata[[label]])
    }
    if (length(lacking)) {
      no_such_column(lacking[1], newdata, "newdata")
    }
    if (!recipe$rowwise || !length(recipe$needs)) {
      abort(
        "'", label, "' depends on more than a row's own columns, so new rows would get values ",
        "that mean something else. Use scale(), or give newdata a column of that name."
      )
    }
    columns <- as.list(newdata)
    for (name in names(recipe$factors)) {
      columns[[name]] <- with_levels(columns[[name]], recipe$factors[[name]], name)
    }
    values <- evaluate(recipe$call, columns, environment(formula_of(object)))
    if (NROW(values) != nrow(newdata)) abort("'", label, "' must have a value for each new row.")
    values
  }
  plain_frame(Map(compute, object$recipes, names(object$recipes)))
}

# A call such as as.integer(g) reads a factor's codes, so they must be those of the fit.
with_levels <- function(values, fitted, name) {
  unseen <- setdiff(as.character(values), c(levels(fitted), NA))
  if (length(unseen)) {
    abort("'", name, "' has the level '", unseen[1], "', which the fit has not seen.")
  }
  factor(as.character(values), levels(fitted), ordered = is.ordered(fitted))
}
