# What a fit was made from: its data, its call and its formula's environment. They stay at hand for
# the session, and saveRDS() writes none of them, since they hold more than the model's own rows.

# R saves a weak reference as an empty one. Under rpy2 the package is not installed, and rlang may
# not be either; a fit then looks for its data as a saved one does.
remember_origin <- function(object, origin) {
  if (requireNamespace("rlang", quietly = TRUE)) {
    assign("origin", rlang::new_weakref(object$handle, origin), envir = object$handle)
  }
  object
}

origin_of <- function(object) {
  reference <- object$handle$origin
  if (!is.null(reference) && requireNamespace("rlang", quietly = TRUE)) rlang::wref_value(reference)
}

formula_of <- function(object) or_else(origin_of(object)$formula, object$formula)

or_else <- function(value, fallback) if (is.null(value)) fallback else value

# The data of the rows that effects are averaged over. A fit from release 0.1.0 holds it. One that
# was read from a file looks for it by the name in its call, from `env`; NULL if it is not there.
data_of <- function(object, env) {
  held <- or_else(object$averaged$data, origin_of(object)$data)
  if (!is.null(held)) {
    return(held)
  }
  name <- object$call[[if (object$two_samples) "stage1_data" else "data"]]
  tryCatch(
    {
      found <- as_data(eval(name, env), "data")
      if (!is.null(found) && is_same_data(object, found)) found
    },
    error = function(error) NULL
  )
}

is_same_data <- function(object, data) {
  sample <- object$averaged
  frame <- evaluate_frame(calls_of(sample$model), data, environment(object$formula))
  plain <- function(values, rows) as.vector(take_rows(values, rows))
  nrow(frame) == sample$count && all(vapply(names(frame), function(name) {
    now <- plain(frame[[name]], sample$in_data)
    then <- plain(sample$model[[name]], sample$in_model)
    isTRUE(all.equal(now, then, tolerance = 1e-11, check.attributes = FALSE))
  }, TRUE))
}

unsaved <- as.name("<not saved>")

# do.call() writes the data itself into a call, and update() a formula with its environment.
without_values <- function(call, name) {
  if (is.function(call[[1]])) call[[1]] <- as.name(name)
  as.call(lapply(as.list(call), function(value) {
    if (inherits(value, "formula")) {
      return(as.call(as.list(value)))
    }
    is_setting <- inherits(value, c("npivo_kernel", "npivo_schedule"))
    is_small <- !is.list(value) && !is.environment(value) && length(value) < 10
    if (is.language(value) || is_setting || is_small) value else unsaved
  }))
}

is_shared <- function(env) identical(env, emptyenv()) || identical(env, topenv(env))

holds_rows <- function(value, counts) {
  is.environment(value) || is.data.frame(value) || NROW(value) %in% counts ||
    (is.list(value) && any(vapply(value, holds_rows, TRUE, counts)))
}

# A copy of `env` with only the constants and functions that `names` lead to. `counts` are the
# numbers of rows, by which a column is known.
pared_environment <- function(env, names, counts) {
  copies <- utils::hashtab("address")
  copy_of <- function(env) {
    if (is_shared(env)) {
      return(env)
    }
    if (is.null(copies[[env]])) {
      utils::sethash(copies, env, new.env(parent = copy_of(parent.env(env))))
    }
    copies[[env]]
  }
  keep <- function(name, env) {
    while (!is_shared(env) && !exists(name, env, inherits = FALSE)) env <- parent.env(env)
    if (exists(name, copy_of(env), inherits = FALSE) || is_shared(env)) {
      return()
    }
    value <- tryCatch(list(get(name, env)), error = function(error) NULL) # a missing argument
    if (is.null(value) || holds_rows(value[[1]], counts)) {
      return()
    }
    assign(name, value <- value[[1]], copy_of(env))
    if (typeof(value) == "closure") {
      read <- all.names(as.call(c(quote(list), formals(value), body(value))))
      for (each in setdiff(read, names(formals(value)))) keep(each, environment(value))
      home <- copy_of(environment(value))
      value <- utils::removeSource(value) # which would bring the whole script
      environment(value) <- home
      assign(name, value, copy_of(env))
    }
  }
  for (name in unique(names)) keep(name, env)
  copy_of(env)
}

pared_formula <- function(formula, columns, counts) {
  called <- setdiff(all.names(formula), all.vars(formula))
  names <- c(called, setdiff(all.vars(formula), columns))
  environment(formula) <- pared_environment(environment(formula), names, counts)
  formula
}

# The model frame, without the levels of other rows or the environment that it was made in.
pared_frame <- function(model, env) {
  factors <- vapply(model, is.factor, TRUE)
  model[factors] <- lapply(model[factors], droplevels)
  environment(attr(model, "terms")) <- env
  model
}

# A sample as a fit keeps it. `sources` are the columns behind its transforms, on the rows used.
pared_sample <- function(sample, env) {
  read <- unlist(lapply(calls_of(sample$model), all.vars))
  names <- setdiff(intersect(read, names(sample$data)), names(sample$model))
  sources <- lapply(stats::setNames(nm = names), function(name) sample$data[[name]])
  sources <- Filter(function(values) is.atomic(values) && NROW(values) == sample$count, sources)
  sample$sources <- lapply(sources, function(values) {
    if (is.factor(values)) droplevels(values[sample$in_data]) else take_rows(values, sample$in_data)
  })
  sample$model <- pared_frame(sample$model, env)
  without(sample, c("sent", "data"))
}
