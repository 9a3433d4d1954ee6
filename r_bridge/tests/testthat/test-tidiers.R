needs_python()

test_that("tidy and glance report the fit", {
  skip_if_not_installed("generics")
  tidied <- generics::tidy(fit, conf.int = TRUE, conf.level = 0.9)
  expect_equal(c(tidied$conf.low, tidied$conf.high), c(confint(fit, level = 0.9)))
  expect_named(generics::tidy(fit), c("term", "estimate", "std.error", "statistic", "p.value"))
  glanced <- generics::glance(fit)
  expect_identical(glanced$nobs, 300L)
  expect_identical(glanced$statistic.first.stage, first_stage(fit)$statistic)
})

test_that("tidy exponentiates as broom does", {
  skip_if_not_installed("generics")
  tidied <- generics::tidy(fit, conf.int = TRUE, exponentiate = TRUE)
  expect_equal(unlist(tidied[c(2, 6, 7)]), exp(c(coef(fit), confint(fit))), ignore_attr = TRUE)
  expect_equal(tidied$std.error, sqrt(vcov(fit)[1]))
  expect_refusal(generics::tidy(fit, exponentate = TRUE), "mean 'exponentiate'")
  expect_refusal(generics::glance(fit, diagnostics = TRUE), "no argument")
  expect_refusal(generics::augment(fit, type.predict = "link"), "no argument")
  expect_warning(generics::tidy(fit, conf.level = 0.9), "no effect")
})

test_that("augment puts each value on its own row", {
  skip_if_not_installed("generics")
  gappy <- transform(rows, y = replace(y, 3:6, NA))
  for (action in list(na.omit, na.exclude)) {
    found <- suppressWarnings(npivo(y ~ o | x | z, gappy, k > 1, na.action = action, seed = 1))
    framed <- generics::augment(found, interval = "confidence", se_fit = TRUE)
    expect_equal(framed$.fitted + framed$.resid, framed$y)
    expect_equal(framed$.upper - framed$.fitted, qnorm(0.975) * framed$.se.fit)
    whole <- generics::augment(found, data = gappy)
    expect_equal(whole$.fitted + whole$.resid, ifelse(gappy$k > 1, gappy$y, NA))
  }
  expect_equal(generics::augment(fit, newdata = rows[4, ])$.fitted, fitted(fit)[[4]])
})

test_that("modelsummary sets a fit on the same line as ivreg's", {
  skip_if_not_installed("modelsummary")
  skip_if_not_installed("broom")
  skip_if_not_installed("ivreg")
  linear <- ivreg::ivreg(y ~ o + g | x | z, data = rows)
  expect_silent(
    table <- modelsummary::modelsummary(list(a = fit, b = linear), output = "data.frame")
  )
  line <- table[table$term == "x" & table$statistic == "estimate", c("a", "b")]
  expect_identical(unname(unlist(line)), sprintf("%.3f", c(coef(fit), coef(linear)[["x"]])))
})

table_of <- function(...) {
  testthat::skip_if_not_installed("modelsummary")
  testthat::skip_if_not_installed("broom")
  table <- modelsummary::modelsummary(..., output = "data.frame")
  stats::setNames(table[[4]], paste0(table$term, sub("^estimate$", "", table$statistic)))
}

test_that("modelsummary's table is fit for a paper", {
  panel <- fit_on(rows, y ~ o | k + g^flag | x ~ z, cluster = ~id)
  table <- table_of(panel)
  expect_false(any(grepl("[.][0-9]{4}", table)))
  expect_false(any(grepl("statistic|p.value", names(table))))
  expect_identical(table[c("Num.Obs.", "Num.Clust.", "Std.Errors", "FE: k", "FE: g^flag")], c(
    Num.Obs. = "300", Num.Clust. = "60", Std.Errors = "by: id", `FE: k` = "X", `FE: g^flag` = "X"
  ))
  expect_identical(table[["Weak IV F-stat"]], sprintf("%.1f", first_stage(panel)$statistic))
  expect_identical(table[["Exogeneity p"]], "<0.001")
  raw <- list(list(raw = "statistic.first.stage", clean = "First F", fmt = 0))
  expect_identical(
    table_of(panel, gof_map = raw)[["First F"]], sprintf("%.0f", first_stage(panel)$statistic)
  )
})

test_that("modelsummary shows the fit's own limits, and takes no other covariance", {
  weak <- suppressWarnings(fit_on(transform(rows, z = z + 3 * draw(seed = 2)$z)))
  limits <- confint(weak)
  expect_gt(abs(mean(limits) - coef(weak)), 0.002)
  for (vcov in list(NULL, "HC1", list(vcov(weak)))) {
    shown <- table_of(list(weak), statistic = "conf.int", vcov = vcov)[["xconf.int"]]
    expect_identical(shown, sprintf("[%.3f, %.3f]", limits[1], limits[2]))
  }
  expect_identical(table_of(fit, exponentiate = TRUE)[["x"]], sprintf("%.3f", exp(coef(fit))))
  skip_if_not_installed("sandwich")
  expect_error(table_of(fit, vcov = ~id), "update\\(fit,\\s+cluster")
  expect_error(table_of(fit, vcov = "HC3"), "update\\(fit")
  expect_error(table_of(fit, vcov = list(2 * vcov(fit))), "update\\(fit")
})

test_that("a Stata file's labels reach the tables", {
  skip_if_not_installed("haven")
  data <- rows[c("y", "o", "z")]
  data$arm <- haven::labelled(1 + (rows$x > 0), c(control = 1, treated = 2), label = "Study arm")
  data$sex <- haven::labelled(as.numeric(rows$flag), c(man = 0, woman = 1))
  data$o[1] <- haven::tagged_na("a")
  path <- withr::local_tempfile(fileext = ".dta")
  haven::write_dta(data, path)
  found <- suppressWarnings(fit_on(haven::read_dta(path), y ~ o | arm | z))
  expect_identical(nobs(found), 299L)
  expect_identical(as.character(average_slopes(found, by = ~sex)$sex), c("man", "woman"))
  expect_identical(as.character(dose_response(found)$arm), c("control", "treated"))
  expect_identical(benchmarks(found)$contrast[1], "treated - control")
  expect_identical(names(table_of(found, coef_rename = TRUE))[1], "Study arm")
})
