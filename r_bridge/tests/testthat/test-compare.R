needs_python()

test_that("the table has each fit's intervals, and the linear models", {
  other <- fit_on(rows, y ~ o | x | z, cluster = ~id)
  both <- compare_fits(`50% <b>` = fit, other, level = 0.9)
  found <- as.data.frame(both)
  expect_identical(unique(found$fit), c("50% <b>", "(2)"))
  expect_equal(c(found$conf.low[4], found$conf.high[4]), c(confint(other, level = 0.9)))
  expect_equal(found$estimate[found$model == "OLS"][2], coef(lm(y ~ o + x, rows))[["x"]])
  expect_equal(found$clusters[4], length(unique(rows$id)))
  expect_output(print(both), "50% <b>", fixed = TRUE)
  expect_match(format(both, "html"), "50% &lt;b&gt;", fixed = TRUE)
  expect_match(utils::toLatex(both, caption = "a"), "50\\% \\textless", fixed = TRUE, all = FALSE)
  expect_identical(format(compare_fits(list(a = fit))), format(compare_fits(a = drop_rows(fit))))
})

test_that("what is not a fit is refused", {
  expect_refusal(compare_fits(), "one fit or more")
  expect_refusal(compare_fits(fit, digits = 2), "'digits' is of class numeric")
  expect_refusal(compare_fits(fit, labels = "a"), "labels must")
  expect_refusal(format(compare_fits(fit), "latx"), "mean 'latex'")
})
