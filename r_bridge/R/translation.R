# The terms of a fit as Python code, so that there too it predicts from raw columns. Only what means
# the same in both languages is translated.

python_operators <- c(
  "+" = "+", "-" = "-", "*" = "*", "/" = "/", "^" = "**", "%%" = "%", "%/%" = "//",
  "==" = "==", "!=" = "!=", "<" = "<", "<=" = "<=", ">" = ">", ">=" = ">="
)

python_functions <- list(
  c(
    "(" = "(%s)", I = "(%s)", "-" = "(-(1 * %s))", "!" = "np.logical_not(%s)",
    as.numeric = "(1.0 * %s)", as.double = "(1.0 * %s)", as.integer = "np.trunc(1.0 * %s)",
    ceiling = "np.ceil(%s)", asinh = "np.arcsinh(%s)", atan = "np.arctan(%s)",
    vapply(c(
      "abs", "sign", "floor", "trunc", "round", "sqrt", "exp", "expm1", "log", "log2", "log10",
      "log1p", "sin", "cos", "tan", "tanh"
    ), sprintf, "", fmt = "np.%s(%%s)")
  ),
  c(
    pmin = "np.minimum(%s, %s)", pmax = "np.maximum(%s, %s)", log = "(np.log(%s) / np.log(%s))",
    "&" = "np.logical_and(%s, %s)", "|" = "np.logical_or(%s, %s)"
  ),
  c(ifelse = "np.where(%s, %s, %s)")
)

# The `translations` of npivo/r/terms.py, and `notices` of the terms that have none.
python_terms <- function(object) {
  translations <- list()
  lacking <- character()
  for (label in names(object$recipes)) {
    recipe <- object$recipes[[label]]
    if (is.name(recipe$call)) next
    codes <- if (recipe$rowwise && length(recipe$needs)) {
      tryCatch(
        python_columns(recipe, environment(formula_of(object))),
        npivo_untranslated = function(condition) NULL
      )
    }
    if (is.null(codes)) lacking <- c(lacking, label)
    names <- column_names(t(codes %in% codes), label)
    for (k in seq_along(codes)) {
      translations[[names[k]]] <- list(code = codes[[k]], sources = as.list(recipe$needs))
    }
  }
  notice <- paste0(
    "Only R can compute ", quoted(lacking), ". To predict from this fit, give the new data a ",
    "column of that name or, for a matrix, columns whose names end in [1], [2] and so on."
  )
  list(translations = translations, notices = if (length(lacking)) list(notice) else list())
}

untranslated <- function() stop(errorCondition("untranslated", class = "npivo_untranslated"))

# The code of each of a variable's columns.
python_columns <- function(recipe, env) {
  call <- recipe$call
  inner <- function() python_code(call[[2]], recipe, env)
  if (is_call_to(call, "scale")) {
    learnt <- as.list(match.call(base::scale, call))
    center <- if (isFALSE(learnt$center)) 0 else learnt$center
    scale <- if (isFALSE(learnt$scale)) 1 else learnt$scale
    if (!is.numeric(center) || !is.numeric(scale) || length(c(center, scale)) != 2) untranslated()
    return(sprintf("(%s - %.17g) / %.17g", inner(), center, scale))
  }
  if (is_call_to(call, "poly") && !is.null(call$coefs$alpha)) {
    return(orthogonal_polynomials(inner(), call$coefs))
  }
  if (is_call_to(call, c("factor", "as.factor")) && length(call) == 2) {
    return(python_factor(call[[2]], inner(), recipe))
  }
  python_code(call, recipe, env)
}

# R's levels are text, whatever they were made from.
python_factor <- function(expression, code, recipe) {
  is_condition <- is_call_to(expression, c("==", "!=", "<", "<=", ">", ">=", "&", "|", "!"))
  kind <- if (is.name(expression)) recipe$kinds else if (is_condition) "logical"
  template <- switch(c(kind, "other")[[1]],
    labels = "C(%s)",
    whole = "C(%s.astype('Int64').astype('string'))",
    logical = "C(np.where(%s, 'TRUE', 'FALSE'))",
    untranslated()
  )
  sprintf(template, code)
}

# The recurrence of stats::poly(), with the numbers that it learnt. Written out, it doubles in
# length with each degree.
orthogonal_polynomials <- function(x, learnt) {
  if (length(learnt$alpha) > 8) untranslated()
  codes <- c("0", "1")
  for (k in seq_along(learnt$alpha)) {
    codes[k + 2] <- sprintf(
      "((%s - %.17g) * %s - %.17g * %s)",
      x, learnt$alpha[k], codes[k + 1], learnt$norm2[k + 1] / learnt$norm2[k], codes[k]
    )
  }
  sprintf("%s / %.17g", codes[-(1:2)], sqrt(learnt$norm2[-(1:2)]))
}

python_code <- function(expression, recipe, env) {
  if (is.name(expression)) {
    place <- match(as.character(expression), recipe$needs)
    if (!is.na(place)) {
      return(paste0("_", place - 1))
    }
    return(python_constant(get0(as.character(expression), env)))
  }
  if (!is.call(expression)) {
    return(python_constant(expression))
  }
  name <- deparse1(expression[[1]], backtick = FALSE)
  given <- as.list(expression)[-1]
  own <- !identical(get0(name, env, mode = "function"), get0(name, baseenv()))
  if (own || !length(given) %in% 1:3 || any(nzchar(names(given)))) untranslated()
  codes <- vapply(given, python_code, "", recipe, env)
  if (length(codes) == 2 && name %in% names(python_operators)) {
    return(python_operation(name, codes, given, recipe))
  }
  template <- python_functions[[length(codes)]][name]
  if (is.na(template)) untranslated()
  do.call(sprintf, c(list(template), codes))
}

python_operation <- function(name, codes, given, recipe) {
  # R orders text by its locale and its levels.
  if (!name %in% c("==", "!=") && any(startsWith(codes, '"'))) untranslated()
  # R compares a number with text as text.
  is_label <- startsWith(codes, '"') | vapply(given, function(each) {
    is.name(each) && identical(unname(recipe$kinds[as.character(each)]), "labels")
  }, TRUE)
  if (xor(is_label[1], is_label[2])) untranslated()
  # NumPy adds two logical values as "or".
  if (name %in% c("+", "-") && !any(vapply(given, is.numeric, TRUE))) {
    codes[1] <- paste("1 *", codes[1])
  }
  sprintf("(%s %s %s)", codes[1], python_operators[[name]], codes[2])
}

python_constant <- function(value) {
  if (!is.atomic(value) || is.object(value) || length(value) != 1 || is.na(value)) untranslated()
  if (is.character(value)) {
    return(encodeString(enc2utf8(value), quote = '"'))
  }
  if (is.logical(value)) {
    return(if (value) "True" else "False")
  }
  if (!is.numeric(value) || !is.finite(value)) untranslated()
  sprintf("(%.17g)", value)
}

# What a column holds, as far as its translation depends on that.
kind_of <- function(values) {
  if (is.factor(values) || is.character(values)) {
    return("labels")
  }
  if (is.logical(values)) {
    return("logical")
  }
  # R writes the double 100000 as 1e+05.
  is_whole <- is.numeric(values) &&
    all((numbers <- unique(as.vector(unclass(values)))) %% 1 == 0, na.rm = TRUE) &&
    all(grepl("^-?[0-9]+$", stats::na.omit(numbers)))
  if (is_whole) "whole" else "other"
}
