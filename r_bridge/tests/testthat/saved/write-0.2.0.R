# Run with release 0.2.0 of both packages. Never regenerate the file with a later one: it is the
# test that old fits still open.
library(npivo)
stopifnot(packageVersion("npivo") == "0.2.0")
set.seed(1)
u <- rnorm(160)
rows <- data.frame(z = rnorm(160), o = runif(160, 1, 3), flag = runif(160) < 0.4, k = 1:4)
rows$id <- rep(1:40, each = 4)
rows$x <- rows$z + 0.5 * u + rnorm(160, sd = 0.3)
rows$y <- replace(rows$x + sin(rows$o) + 0.5 * u + rnorm(160, sd = 0.3), 2, NA)
fit <- npivo(y ~ log(o) | k | x ~ z, rows, na.action = na.exclude, cluster = ~id, seed = 1)
saved <- list(
  rows = rows, fit = fit, coef = coef(fit), vcov = vcov(fit), confint = confint(fit),
  tests = specification_tests(fit), fitted = fitted(fit), frame = model.frame(fit),
  predicted = predict(fit, rows, interval = "confidence")
)
saveRDS(saved, "release-0.2.0.rds", compress = "xz")
