# The R route of features.py, which passes a serialised data frame and two counts of rows.
library(npivo)

time_features <- function(data, new) {
  formula <- y ~ age + female + region + linear(income) | dose | distance + offer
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
    "slopes" = predict(fit, new, type = "slope", interval = "confidence"),
    "dose response" = dose_response(fit),
    "dose response by group" = dose_response(fit, by = "female"),
    "average slopes by group" = average_slopes(fit, by = "region"),
    "average comparison" = average_comparisons(fit, list(dose = 2)),
    "policy" = average_comparisons(fit, list(dose = function(dose) pmin(dose, 10))),
    "elasticity" = average_slopes(fit, slope = "dyex"),
    "covariate's slope" = average_slopes(fit, "age"),
    "differences between groups" = average_slopes(fit, by = "region", hypothesis = "pairwise"),
    "reference dose" = dose_response(fit, reference = 5),
    "ratio" = dose_response(fit, reference = 10, scale = "ratio"),
    "shape" = dose_response(fit, shape = c("increasing", "concave")),
    "test of a shape" = test_shape(fit, "increasing"),
    "sensitivity" = doubted <- sensitivity(fit, list(offer = c(0, 0.1))),
    "widened band" = dose_response(doubted),
    "tests" = specification_tests(fit),
    "Anderson-Rubin" = anderson_rubin(fit),
    "smoothing" = smoothing(fit),
    "plot: response" = plot(fit, compare = TRUE),
    "plot: slope" = plot(fit, "slope"),
    "plot: effect" = plot(fit, "effect", against = "age"),
    "plot: first stage" = plot(fit, "first_stage"),
    "save" = saveRDS(fit, path, compress = FALSE),
    "load and predict" = predict(readRDS(path), new),
    "clustered fit and effect" = vcov(npivo(formula, data, cluster = ~clinic, seed = 0)),
    "KernelProximal: fit and effect" = vcov(
      kernel_proximal(y ~ age + female + region | marker | visits, data, treatment = "dose")
    ),
    "Kernel2SLS: fit and effect" = vcov(kernel_2sls(formula, data, seed = 0))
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
