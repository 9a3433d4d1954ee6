# fixest's formula, y ~ covariates | fixed effects | treatments ~ instruments, as ivreg's.

# R reads it as (y ~ covariates | fixed effects | treatments) ~ instruments.
is_fixest <- function(formula) {
  length(formula) == 3 && is_call_to(formula[[2]], "~") && length(formula[[2]]) == 3
}

fixest_parts <- function(formula) {
  left <- split_bars(formula[[2]][[3]])
  if (!length(left) %in% 2:3 || is_call_to(formula[[3]], "|")) {
    abort(
      "fixest's form is y ~ covariates | fixed effects | treatments ~ instruments. The fixed ",
      "effects may be left out; with no covariates, write y ~ 1 | x ~ z."
    )
  }
  list(
    outcome = formula[[2]][[2]], covariates = left[[1]], effects = if (length(left) == 3) left[[2]],
    treatments = left[[length(left)]], instruments = formula[[3]]
  )
}

fixest_formula <- function(parts, env) {
  left <- join(c(parts$covariates, parts$effects, parts$treatments), "|")
  stats::as.formula(call("~", call("~", parts$outcome, left), parts$instruments), env)
}

from_fixest <- function(parts) {
  parts <- lapply(parts, without_fixest_calls)
  effects <- flatten(lapply(summands(parts$effects), absorbed_terms))
  covariates <- c(parts$covariates, if (length(effects)) call("linear", join(effects, "+")))
  call("~", parts$outcome, join(c(join(covariates, "+"), parts$treatments, parts$instruments), "|"))
}

summands <- function(part) {
  if (is_call_to(part, c("+", "("))) {
    return(flatten(lapply(as.list(part)[-1], summands)))
  }
  if (!is.null(part) && !identical(part, 0) && !identical(part, 1)) list(part)
}

# `a^b` has an effect for each pair of levels; `g[t]` a height and a slope; `g[[t]]` only a slope.
absorbed_terms <- function(effect) {
  if (is_call_to(effect, "^")) {
    # In a^b[t] the brackets bind to b, though the slopes are those of the pairs.
    if (!is_call_to(effect[[3]], c("[", "[["))) {
      return(list(join(lapply(crossed(effect), as_factor_call), ":")))
    }
    sloped <- effect[[3]]
    sloped[[2]] <- call("^", effect[[2]], sloped[[2]])
    return(absorbed_terms(sloped))
  }
  if (is_call_to(effect, c("[", "[["))) {
    heights <- absorbed_terms(effect[[2]])
    slopes <- lapply(as.list(effect)[-(1:2)], function(along) call(":", heights[[1]], along))
    return(c(if (is_call_to(effect, "[")) heights, slopes))
  }
  if (is_call_to(effect, c("-", "*", "/", ":")) || identical(effect, quote(.))) {
    abort("Join fixed effects with +, or with ^ for pairs of levels; got ", label_of(effect), ".")
  }
  list(as_factor_call(effect))
}

crossed <- function(term) {
  if (is_call_to(term, c("^", ":"))) flatten(lapply(as.list(term)[-1], crossed)) else list(term)
}

as_factor_call <- function(term) {
  if (is_call_to(term, c("factor", "as.factor"))) term else call("factor", term)
}

without_fixest_calls <- function(part) {
  if (is_call_to(part, c("sw", "sw0", "csw", "csw0", "mvsw", "c"))) {
    abort(label_of(part), " asks for several models. Fit each in turn, as with update().")
  }
  if (is_call_to(part, c("l", "f", "d"))) {
    abort(
      label_of(part), " reads other rows, and a formula does not know their order or their units. ",
      "Compute it as a column first."
    )
  }
  if (is_call_to(part, "i")) {
    return(indicators(part))
  }
  if (is_call_to(part, c("+", "-", "*", ":", "(", "linear"))) {
    part[-1] <- lapply(as.list(part)[-1], without_fixest_calls)
  }
  part
}

indicators <- function(call) {
  given <- as.list(call)[-1]
  if (!length(given) %in% 1:2 || any(nzchar(names(given)))) {
    abort(
      "Only i(g) and i(g, x) are read here, not ", label_of(call), ". Make a factor with the ",
      "levels that you want first, as with relevel()."
    )
  }
  by <- given[-1]
  if (length(by) && startsWith(label_of(by[[1]]), "i.")) {
    by <- as_factor_call(as.name(substring(label_of(by[[1]]), 3)))
  }
  join(c(as_factor_call(given[[1]]), by), ":")
}

# As in fixest, `. ~ . + a | . + g` changes the covariates and the fixed effects, and a second `~`
# reaches the treatments and the instruments.
update_fixest <- function(old, new) {
  parts <- fixest_parts(old)
  if (is_fixest(new)) {
    changes <- Filter(Negate(is.null), fixest_parts(new))
  } else {
    changes <- split_bars(new[[length(new)]])
    if (length(changes) > 2) {
      abort("This fit has fixest's form, so write the change as . ~ . | . | . ~ . + z2.")
    }
    names(changes) <- c("covariates", "effects")[seq_along(changes)]
    if (length(new) == 3) changes$outcome <- new[[2]]
  }
  for (name in names(changes)) {
    parts[[name]] <- switch(name,
      outcome = replace_dot(changes$outcome, parts$outcome),
      effects = updated_effects(parts$effects, changes$effects),
      updated_part(parts[[name]], changes[[name]])
    )
  }
  fixest_formula(parts, environment(old))
}

# terms() cannot read a^b, so these are added and removed by their labels.
updated_effects <- function(old, change) {
  listed <- function(part) {
    if (is_call_to(part, "-") && length(part) == 3) {
      return(without(listed(part[[2]]), names(listed(part[[3]]))))
    }
    if (is_call_to(part, c("+", "("))) {
      return(distinct(flatten(lapply(as.list(part)[-1], listed))))
    }
    labelled(as.list(summands(if (identical(part, quote(.))) old else part)))
  }
  join(listed(change), "+")
}
