#' Nonparametric instrumental-variable regression
#'
#' Fits \eqn{Y = f(X, O) + e} with \eqn{E[e | Z, O] = 0}, for treatments X, instruments Z and
#' covariates O. The kernels and penalties are tuned from the data.
#'
#' @param formula Either of ivreg's forms: `y ~ o | x | z`, or `y ~ x + o | z + o`. With no
#'   covariates, `y ~ x | z`. Or fixest's: `y ~ o | fe | x ~ z`, where the fixed effects may be left
#'   out, or be `a^b`, `g[t]` or `g[[t]]`. `+` lists the inputs of f; it does not make f additive.
#'   `linear(a + factor(g))` among the covariates marks controls that enter additively and linearly.
#' @param data A data frame. By default, variables come from the formula's environment.
#' @param subset The rows to use, as in [lm()] or as a formula such as `~ age > 30`.
#' @param weights Sampling weights, as `w` or `~w`. Rows of weight zero are left out.
#' @param na.action As in [lm()]. Rows that are dropped are counted in a warning and the summary.
#' @param ... Refused. The settings after it must be given by their full names.
#' @param cluster A formula such as `~id` or `~state + year`, for cluster-robust tuning and
#'   inference in one or several ways. `~state^year` has a cluster for each pair.
#' @param cov_type `"HC1"` (the default), `"HC0"`, `"cluster"` or `"HAC"`. Giving `cluster` or
#'   `maxlags` is enough to choose the last two.
#' @param maxlags The number of lags for `"HAC"`. The rows must be in time order.
#' @param rank `"auto"`, or the number of landmarks.
#' @param pilot Whether the curve may borrow from a control function, as far as the instruments
#'   agree with it. The intervals hold either way.
#' @param estimand `"average"` for the average slope or contrast, or `"weighted"` for the
#'   instrument-weighted average causal response, which is 2SLS with flexible controls. `"auto"`
#'   takes the first where the data identify it. A proximal model has no weighted response.
#' @param like An earlier fit with the same covariates, whose tuned kernels are reused: for a
#'   bootstrap, a placebo or a second outcome. Coefficients and errors come from the new rows.
#' @param seed A whole number. By default it is drawn from R's generator, so [set.seed()] fixes
#'   the fit. With the same `seed`, Python gives the same numbers.
#' @param progress Whether to show a progress bar.
#' @return A fit of class `npivo`: see [npivo-methods], [predict.npivo()], [plot.npivo()],
#'   [average_slopes()], [dose_response()] and [first_stage()]. [saveRDS()] keeps it, with the
#'   model's rows and columns unless you [drop_rows()].
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' card <- npivo_data("card")
#' set.seed(1)
#' fit <- npivo(lwage ~ exper + black + south | educ | nearc4, data = card)
#' summary(fit)
#' @export
npivo <- function(formula, data = NULL, subset = NULL, weights = NULL,
                  na.action = getOption("na.action"), ..., # nolint: object_name_linter.
                  cluster = NULL, cov_type = NULL, maxlags = NULL, rank = "auto", pilot = TRUE,
                  estimand = "auto", like = NULL, seed = NULL, progress = NULL) {
  check_dots(...)
  fit_model("KernelIV", match.call(), environment(), parent.frame(), list(pilot = pilot))
}

#' Proximal causal inference
#'
#' Fits the bridge function h in \eqn{E[Y | Z, A, C] = E[h(W, A, C) | Z, A, C]}, for a treatment A,
#' outcome proxies W, treatment proxies Z and covariates C. Effects and dose responses are of A.
#'
#' @param formula `y ~ covariates | outcome proxies | treatment proxies`.
#' @param treatment The treatment, as a formula such as `~a` or as a column's name.
#' @inheritParams npivo
#' @inherit npivo return
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' set.seed(1)
#' u <- rnorm(500)
#' rows <- data.frame(a = u + rnorm(500), w = u + rnorm(500), z = u + rnorm(500))
#' rows$y <- rows$a + u + rnorm(500)
#' confint(kernel_proximal(y ~ 1 | w | z, rows, treatment = ~a))
#' @export
kernel_proximal <- function(formula, data = NULL, subset = NULL, weights = NULL,
                            na.action = getOption("na.action"), ..., # nolint: object_name_linter.
                            treatment = NULL, cluster = NULL, cov_type = NULL, maxlags = NULL,
                            rank = "auto", estimand = "auto", like = NULL, seed = NULL,
                            progress = NULL) {
  check_dots(...)
  exposure <- single_terms(as_expressions(treatment, "treatment"))
  fit_model("KernelProximal", match.call(), environment(), parent.frame(), exposure = exposure)
}

#' Kernel two-stage least squares, as published
#'
#' The estimator of Shen et al. (2025, arXiv 2511.19404), with its kernels and penalties in your
#' hands. Whatever is left as `NULL` is chosen from the data. [npivo()] is the more accurate.
#'
#' @inheritParams npivo
#' @param stage1_data The rows of stage I, which need no outcome; `data` then needs no treatment.
#'   `subset`, `weights` and `cluster` are looked up in each sample. Without it, `data` is split at
#'   random between the stages, and `sample_split()` gives each row's stage.
#' @param kernel_x,kernel_o Stage II's [kernels] on the treatments and on the covariates.
#' @param kernel_z,kernel_o1 Stage I's [kernels] on the instruments and on the covariates.
#' @param xi,lam The penalties of stage I and of stage II.
#' @param schedule A result of [theory_schedule()], for the kernels and penalties not given. Or one
#'   of `kernel_settings()`: those that a fit used, with its `rescale`, `rank` and `seed`.
#' @param rescale Whether the kernels see each input mapped to the unit interval, and the outcome
#'   less its mean.
#' @param rank `"auto"`, a number of landmarks, or `"exact"` for the dense formulas.
#' @return A fit, as from [npivo()]. `sample_split()` gives each row's stage, and
#'   `kernel_settings()` a list that repeats the fit when given as `schedule`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' card <- npivo_data("card")
#' fit <- kernel_2sls(lwage ~ educ | fatheduc, card, kernel_x = kernel_gaussian(1), seed = 1)
#' predict(fit, data.frame(educ = c(12, 16)), interval = "confidence")
#' table(sample_split(fit))
#' kernel_settings(fit)$lam
#' @export
kernel_2sls <- function(formula, data = NULL, subset = NULL, weights = NULL,
                        na.action = getOption("na.action"), ..., # nolint: object_name_linter.
                        stage1_data = NULL, kernel_x = NULL, kernel_o = NULL, kernel_z = NULL,
                        kernel_o1 = NULL, xi = NULL, lam = NULL, schedule = NULL, rescale = TRUE,
                        cluster = NULL, cov_type = NULL, maxlags = NULL, rank = "auto",
                        estimand = "auto", like = NULL, seed = NULL, progress = NULL) {
  check_dots(...)
  if (!is.null(schedule) && !inherits(schedule, "npivo_schedule")) {
    abort("schedule must come from theory_schedule() or kernel_settings().")
  }
  if (missing(rescale)) rescale <- or_else(schedule$rescale, rescale)
  if (missing(rank)) rank <- or_else(schedule$rank, rank)
  seed <- or_else(seed, schedule$seed)
  given <- mget(c("kernel_x", "kernel_o", "kernel_z", "kernel_o1", "xi", "lam", "rescale"))
  settings <- without(as.list(unclass(schedule)), c("rank", "seed"))
  for (name in names(Filter(Negate(is.null), given))) {
    if (startsWith(name, "kernel_") && !inherits(given[[name]], "npivo_kernel")) {
      abort(name, " must be a kernel, such as kernel_gaussian(0.5).")
    }
    settings[[name]] <- given[[name]]
  }
  fit_model("Kernel2SLS", match.call(), environment(), parent.frame(), settings, stage1_data)
}

#' @rdname kernel_2sls
#' @param object A fit by `kernel_2sls()`; for `sample_split()`, on one sample.
#' @export
sample_split <- function(object) {
  if (check_fit(object)$estimator != "Kernel2SLS" || !isFALSE(object$two_samples)) {
    abort("Only a fit by kernel_2sls() on one sample has a split.")
  }
  model <- python_model(object$roles, list(model.frame(object)))
  by_row(object, request("split", model = model, settings = object$settings))
}

#' @rdname kernel_2sls
#' @export
kernel_settings <- function(object) {
  as_schedule(request("kernel_settings", .fit = check_fit(object)))
}

fitting_functions <- c(
  KernelIV = "npivo", KernelProximal = "kernel_proximal", Kernel2SLS = "kernel_2sls"
)

# `given` is the environment of the public function, with the arguments that all three share.
fit_model <- function(estimator, call, given, caller, settings = list(), stage1_data = NULL,
                      exposure = NULL) {
  formula <- as_formula(given$formula, caller)
  if (!is.null(given$like) && !inherits(given$like, "npivo")) {
    abort("like must be an earlier fit, not of class ", class(given$like)[1], ".")
  }
  env <- environment(formula)
  frames <- list(as_data(given$data, "data"))
  if (!is.null(stage1_data)) frames[[2]] <- as_data(stage1_data, "stage1_data")
  cluster <- if (!is.null(given$cluster)) as_clusters(given$cluster)
  taken <- unlist(lapply(c(cluster, variables_of(list(exposure)), call$weights), all.vars))
  roles <- read_formula(formula, names(frames[[1]]), taken)
  roles$covariate <- without(roles$covariate, names(exposure))
  roles$exposure <- exposure

  options <- list(
    subset = substitute(subset, given), weights = substitute(weights, given), caller = caller,
    na_action = given$na.action
  )
  samples <- read_samples(roles, cluster, frames, env, options)
  recipes <- check_variables(roles, samples, env)

  seed <- if (is.null(given$seed)) sample.int(.Machine$integer.max, 1) else given$seed
  shared <- c(covariance_settings(given, names(cluster)), list(seed = seed))
  averaged <- samples[[length(samples)]]
  variables <- c(variables_of(roles), cluster)
  variables <- variables[names(variables) %in% names(averaged$model)]
  labels <- labels_of(variables, averaged$data, env)
  for (notice in label_notices(averaged$model, without(labels, names(cluster)))) caution(notice)
  kept <- tryCatch(
    request(
      if (is.null(given$like)) "fit" else "fit_like",
      estimator = estimator, model = python_model(roles, lapply(samples, `[[`, "sent")),
      settings = c(settings, shared, mget(c("rank", "estimand", "progress"), given)),
      .fit = given$like
    ),
    npivo_error = function(error) {
      moved <- error$linear_controls
      if (is.null(moved)) stop(error)
      abort(conditionMessage(error), " Write: ", with_linear(roles, moved, averaged$sent))
    }
  )
  pared <- pared_formula(formula, names(averaged$data), vapply(samples, `[[`, 0, "count"))
  fit <- new_fit(kept, list(
    call = without_values(call, fitting_functions[[estimator]]), formula = pared, roles = roles,
    recipes = recipes, labels = labels, titles = titles_of(variables, averaged$data, env),
    seed = seed, settings = shared, two_samples = length(samples) == 2,
    model = pared_frame(samples[[1]]$model, environment(pared)),
    na.action = attr(samples[[1]]$model, "na.action"),
    averaged = pared_sample(with_rows_used(averaged, kept$used), environment(pared))
  ))
  remember_origin(fit, list(call = call, formula = formula, data = averaged$data))
}

new_fit <- function(kept, fields = list(formula = kept$formula)) {
  held <- list(handle = new_handle(kept$token), state = kept$state)
  structure(c(fields, kept[c("estimator", "nobs", "df")], held), class = "npivo")
}

as_formula <- function(formula, env) {
  if (inherits(formula, "Formula")) formula <- stats::formula(formula)
  if (is.data.frame(formula)) abort("The formula comes first, and then the data.")
  tryCatch(stats::as.formula(formula, env), error = function(error) {
    abort("The formula must be ", formula_forms, ".")
  })
}

# The sample of `data`, and then that of `stage1_data` if there is one.
read_samples <- function(roles, cluster, frames, env, options) {
  read <- function(data, lacking = NULL, learnt = list()) {
    variables <- variables_of(c(without(roles, lacking), list(list(cluster))))
    shared <- intersect(names(variables), names(learnt))
    read_sample(replace(variables, shared, learnt[shared]), data, env, options)
  }
  if (length(frames) == 1) {
    return(list(read(frames[[1]])))
  }
  # A transform such as scale() must mean the same in both samples.
  first <- read(frames[[2]], "outcome")
  list(read(frames[[1]], "treatment", calls_of(first$model)), first)
}

# The calls that compute a model frame's variables, with what they have learnt from the data.
calls_of <- function(model) {
  calls <- as.list(attr(attr(model, "terms"), "predvars"))[-1]
  stats::setNames(calls, names(model)[seq_along(calls)])
}

# Returns the recipes of f's inputs.
check_variables <- function(roles, samples, env) {
  sources <- recipes <- list()
  for (sample in samples) {
    for (label in intersect(names(sample$model), names(variables_of(roles)))) {
      call <- calls_of(sample$model)[[label]]
      sources[label] <- list(sources_of(call, sample$data, env, sample$count))
      recipe <- recipe_of(call, sources[[label]], sample$data, env)
      if (!recipe$rowwise && !is.null(recipes[[label]])) {
        abort("'", label, "' depends on other rows, so it would differ between the samples.")
      }
      recipes[[label]] <- recipe
    }
  }
  frame <- flatten(lapply(samples, `[[`, "model"))
  across <- names(Filter(function(recipe) !recipe$rowwise, recipes))
  check_sources(roles, sources, frame, across)
  recipes[names(variables_of(without(roles, c("outcome", "instrument"))))]
}

covariance_settings <- function(given, cluster) {
  implied <- c(if (length(cluster)) "cluster", if (!is.null(given$maxlags)) "HAC")
  cov_type <- c(given$cov_type, implied, "HC1")[1]
  cov_type <- check_choice(cov_type, "cov_type", c("HC0", "HC1", "cluster", "HAC"))
  if (!identical(implied, if (cov_type %in% c("cluster", "HAC")) cov_type)) {
    abort('cluster = ~id goes with cov_type = "cluster", and maxlags with "HAC"; give one of them.')
  }
  keywords <- list(cluster = list(groups = as.list(cluster)), HAC = list(maxlags = given$maxlags))
  list(cov_type = cov_type, cov_kwds = keywords[[cov_type]])
}

# The arguments of Python's from_formula(). `frames` has the data, then any sample for stage I.
python_model <- function(roles, frames) {
  c(
    list(formula = python_formula(roles, flatten(frames)), data = plain_frame(frames[[1]])),
    if (length(frames) == 2) list(stage1_data = plain_frame(frames[[2]])),
    if ("(weights)" %in% names(frames[[1]])) list(weights = "(weights)"),
    if (length(roles$exposure)) list(treatment = as.list(names(roles$exposure)))
  )
}
