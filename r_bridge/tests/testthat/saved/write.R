# Run with release 0.1.0 of both packages. Never regenerate the file with a later one: it is the
# test that old fits still open.
library(npivo)
stopifnot(!"benchmarks" %in% getNamespaceExports("npivo"))
set.seed(1)
u <- rnorm(160)
rows <- data.frame(z = rnorm(160), o = runif(160, 1, 3), flag = runif(160) < 0.4, k = 1:4)
rows$x <- rows$z + 0.5 * u + rnorm(160, sd = 0.3)
rows$y <- replace(rows$x + sin(rows$o) + 0.5 * u + rnorm(160, sd = 0.3), 2, NA)
fits <- list(
  npivo(y ~ log(o) | x | z, rows, subset = k > 1, na.action = na.exclude, seed = 1),
  kernel_2sls(y ~ x | z, rows, rank = 10, seed = 1)
)
saved <- lapply(fits, function(fit) {
  list(fit = fit, fitted = fitted(fit), predicted = predict(fit, rows), frame = model.frame(fit))
})
saveRDS(list(rows = rows, saved = saved), "release-0.1.0.rds", compress = "xz")
