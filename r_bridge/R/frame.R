# The model frame: the variables of every role, the weights and the clusters, on one set of rows.

# `options` has the unevaluated `subset` and `weights`, their `caller`, and the `na_action`.
# The result has the `model` frame; the frame that is `sent` to Python, which counts the rows with
# missing values itself; and the places of the rows that the fit uses in these and in the data.
read_sample <- function(variables, data, env, options) {
  frame <- evaluate_frame(variables, data, env)
  terms <- attr(frame, "terms")
  count <- nrow(frame)
  rows <- seq_len(count)
  weights <- evaluate_option(options$weights, data, options$caller)
  if (!is.null(weights)) {
    if (is.character(weights) || is.language(weights)) {
      abort("weights must be numbers; give a column by its bare name, as in weights = w.")
    }
    if (length(weights) != count) {
      abort("weights has ", length(weights), " values but the data has ", count, " rows.")
    }
    frame[["(weights)"]] <- weights
  }
  if (!is.null(subset <- evaluate_option(options$subset, data, options$caller))) {
    rows <- subset_rows(subset, frame)
    frame <- frame[rows, , drop = FALSE]
  }
  model <- if (anyNA(frame)) apply_na_action(frame, options$na_action) else frame
  omitted <- attr(model, "na.action")
  kept <- if (length(omitted)) rows[-omitted] else rows
  if (nrow(model) != length(kept)) abort("na.action must record its rows, as na.omit does.")
  only_omits <- length(omitted) && setequal(omitted, which(!stats::complete.cases(frame)))
  sent <- if (only_omits) frame else model
  used <- is_used(model)
  list(
    model = structure(model, terms = terms), sent = sent, data = data, count = count,
    in_model = used, in_data = kept[used], in_sent = if (only_omits) is_used(sent) else used
  )
}

# Python gives the places of the rows that it used where it has dropped singletons too.
with_rows_used <- function(sample, used) {
  places <- c("in_model", "in_data", "in_sent")
  if (length(used)) sample[places] <- lapply(sample[places], `[`, sample$in_sent %in% used)
  sample
}

is_used <- function(frame) {
  weights <- frame[["(weights)"]]
  if (!anyNA(frame) && is.null(weights)) {
    return(seq_len(nrow(frame)))
  }
  which(stats::complete.cases(frame) & (if (is.numeric(weights)) weights != 0 else TRUE))
}

evaluate <- function(expression, data, env) {
  tryCatch(eval(expression, data, env), error = function(error) {
    explain(error, all.vars(expression), data, env)
  })
}

# fixest's users write weights = ~w and subset = ~ age > 30.
evaluate_option <- function(expression, data, env) {
  value <- evaluate(expression, data, env)
  if (!inherits(value, "formula") || length(value) != 2) {
    return(value)
  }
  evaluate(value[[2]], data, env)
}

evaluate_frame <- function(variables, data, env) {
  # Within I(), an outcome such as a - b is not read as formula syntax.
  formula <- stats::as.formula(call("~", join(lapply(variables, protected), "+")), env)
  repeated <- intersect(names(data)[duplicated(names(data))], all.vars(formula))
  if (length(repeated)) abort("Several columns are called ", quoted(repeated), "; rename them.")
  frame <- tryCatch(
    stats::model.frame(formula, data, na.action = stats::na.pass),
    error = function(error) explain(error, all.vars(formula), data, env)
  )
  readable_columns(stats::setNames(frame, names(variables)))
}

protected <- function(expression) {
  operators <- c("+", "-", "*", "/", "^", ":", "(", "%in%")
  if (is_call_to(expression, operators)) call("I", expression) else expression
}

no_such_column <- function(name, data, title) {
  abort("There is no column '", name, "' in ", title, ".", suggestion(name, names(data)))
}

explain <- function(error, names, data, env) {
  for (name in setdiff(names, names(data))) {
    value <- get0(name, env)
    if (is.null(value) || is.function(value)) no_such_column(name, data, "the data")
  }
  abort(conditionMessage(error))
}

subset_rows <- function(subset, frame) {
  if (!is.atomic(subset) || is.factor(subset)) {
    abort("subset must be a condition, as in subset = age > 30, or row numbers or names.")
  }
  if (is.logical(subset) && length(subset) != nrow(frame) && length(subset) != 1) {
    abort("subset has ", length(subset), " values but the data has ", nrow(frame), " rows.")
  }
  if (is.character(subset)) subset <- match(subset, row.names(frame))
  rows <- seq_len(nrow(frame))[subset]
  rows[!is.na(rows)]
}

apply_na_action <- function(frame, action) {
  if (is.character(action)) action <- get(action, asNamespace("stats"), mode = "function")
  tryCatch(if (is.null(action)) frame else action(frame), error = function(error) {
    gaps <- quoted(names(frame)[vapply(frame, anyNA, TRUE)])
    abort("There are missing values in ", gaps, ", and na.action says: ", conditionMessage(error))
  })
}
