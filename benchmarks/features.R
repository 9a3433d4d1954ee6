# The R route of features.py, which passes a serialised data frame and two counts of rows.
library(npivo)

time_features <- function(data, new) {
  formula <- y ~ age + female + region + linear(income) | dose | distance + offer
  panel <- y ~ age + female + region + linear(income + factor(person) + factor(year)) |
    dose | distance + offer
  trends <- y ~ age + female + region + linear(income + factor(person) + factor(person):year) |
    dose | distance + offer
  judges <- y ~ age + female + region | sentence | factor(judge)
  cap <- function(dose) pmin(dose, 10)
  five <- head(data, 5)
  path <- tempfile()
  # A call is evaluated here, where the fit and the data are.
  seconds <- function(call) system.time(eval(call, scope), gcFirst = FALSE)[["elapsed"]]
  scope <- environment()
  vapply(FUN = seconds, FUN.VALUE = 0, alist(
    "fit" = fit <- npivo(formula, data, seed = 0),
    "summary" = capture.output(summary(fit)),
    "predict" = predict(fit, new),
    "residuals" = residuals(fit),
    "intervals" = predict(fit, new, interval = "confidence"),
    "uniform band" = predict(fit, new, interval = "band"),
    "uniform band on all rows" = predict(fit, data, interval = "band"),
    "slopes" = predict(fit, new, type = "slope", interval = "confidence"),
    "dose response" = dose_response(fit),
    "dose response by group" = dose_response(fit, by = "female"),
    "dose response at 4,000 points" = dose_response(
      fit, at = seq(2, 25, length.out = 200), by = "stratum"
    ),
    "average slopes by group" = average_slopes(fit, by = "region"),
    "average comparison" = average_comparisons(fit, list(dose = 2)),
    "policy" = average_comparisons(fit, list(dose = cap)),
    "policy by group" = average_comparisons(fit, list(dose = cap), by = "region"),
    "two policies" = average_comparisons(fit, list(dose = list(cap, function(dose) 1.1 * dose))),
    "elasticity" = average_slopes(fit, slope = "dyex"),
    "covariate's slope" = average_slopes(fit, "age"),
    "differences between groups" = average_slopes(fit, by = "region", hypothesis = "pairwise"),
    "reference dose" = dose_response(fit, reference = 5),
    "reference dose by group" = dose_response(fit, reference = 5, by = "female"),
    "ratio" = dose_response(fit, reference = 10, scale = "ratio"),
    "shape" = dose_response(fit, shape = c("increasing", "concave")),
    "shape by group" = dose_response(fit, shape = "increasing", by = "female"),
    "test of a shape" = test_shape(fit, "increasing"),
    "sensitivity" = doubted <- sensitivity(fit, list(offer = c(0, 0.1))),
    "breakdown" = doubted$breakdown,
    "widened band" = dose_response(doubted),
    "tests" = specification_tests(fit),
    "Anderson-Rubin" = anderson_rubin(fit),
    "smoothing" = smoothing(fit),
    "plot: response" = plot(fit, compare = TRUE),
    "plot: slope" = plot(fit, "slope"),
    "plot: effect" = plot(fit, "effect", against = "age"),
    "plot: first stage" = plot(fit, "first_stage"),
    "plot: sensitivity" = plot(doubted),
    "save" = saveRDS(fit, path, compress = FALSE),
    "load and predict" = predict(readRDS(path), new),
    "clustered fit and effect" = vcov(npivo(formula, data, cluster = ~clinic, seed = 0)),
    "two-way clusters: fit and effect" = vcov(
      other <- npivo(formula, data, cluster = ~clinic + year, seed = 0)
    ),
    "two-way clusters: summary" = capture.output(summary(other)),
    "HAC: fit and effect" = vcov(npivo(formula, data, maxlags = 4, seed = 0)),
    "panel: fit and effect" = vcov(other <- npivo(panel, data, cluster = ~person, seed = 0)),
    "panel: summary" = capture.output(summary(other)),
    "panel: dose response by group" = dose_response(other, by = "female"),
    "panel: save, load and interval" = predict(
      unserialize(serialize(other, NULL)), five, interval = "confidence"
    ),
    "panel with trends: fit and effect" = vcov(npivo(trends, data, cluster = ~person, seed = 0)),
    "judges: fit and effect" = vcov(other <- npivo(judges, data, seed = 0)),
    "judges: summary" = capture.output(summary(other)),
    "judges: Anderson-Rubin" = anderson_rubin(other),
    "judges in clusters: fit and effect" = vcov(npivo(judges, data, cluster = ~clinic, seed = 0)),
    "KernelProximal: fit and effect" = vcov(
      kernel_proximal(y ~ age + female + region | marker | visits, data, treatment = "dose")
    ),
    "Kernel2SLS: fit" = other <- kernel_2sls(formula, data, seed = 0),
    "Kernel2SLS: first interval on five rows" = predict(other, five, interval = "confidence"),
    "Kernel2SLS: summary" = capture.output(summary(other))
  ))
}

arguments <- commandArgs(TRUE)
data <- unserialize(readBin(arguments[1], "raw", file.size(arguments[1])))
new <- head(data, as.integer(arguments[3]))
pdf(NULL)
for (rows in c(as.integer(arguments[2]), nrow(data))) {
  seconds <- suppressWarnings(time_features(head(data, rows), new))
}
write.csv(data.frame(seconds), stdout())
