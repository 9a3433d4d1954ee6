needs_python()
skip_if_not_installed("ggplot2", "3.5.0")

built <- function(plot) {
  withr::local_pdf(NULL)
  testthat::expect_silent(print(plot))
  ggplot2::ggplot_build(plot)$data
}

legend_of <- function(plot, side) {
  withr::local_pdf(NULL)
  whole <- ggplot2::ggplotGrob(plot)
  whole$grobs[[which(whole$layout$name == paste0("guide-box-", side))]]
}

test_that("the ggplot has the dose response, and takes the user's styling", {
  doses <- dose_response(fit, level = 0.9)
  plot <- ggplot2::autoplot(fit, level = 0.9)
  layers <- built(plot)
  expect_equal(layers[[1]]$ymin, doses$conf.low)
  expect_equal(layers[[2]]$ymax, doses$band.high)
  expect_equal(layers[[3]]$y, doses$estimate)
  expect_equal(plot$data, plot_data(fit, level = 0.9))
  styled <- suppressMessages(plot + ggplot2::scale_colour_manual(values = "red"))
  expect_identical(unique(built(styled)[[3]]$colour), "red")
  expect_refusal(ggplot2::autoplot(fit, agianst = "g"), "mean 'against'")
})

test_that("the bands' keys have the bands' colour, or grey where they stand for every group's", {
  fills <- function(grob) c(grob$gp$fill, unlist(lapply(c(grob$grobs, grob$children), fills)))
  keys <- function(plot) {
    found <- fills(legend_of(plot, "bottom"))
    unique(substr(found[grepl("^#.{6}[^F].$", found)], 1, 7))
  }
  plot <- ggplot2::autoplot(fit)
  expect_identical(keys(plot), unique(built(plot)[[1]]$fill))
  red <- suppressMessages(plot + ggplot2::scale_fill_manual(values = "red"))
  expect_identical(keys(red), "#FF0000")
  expect_false("#FF0000FF" %in% fills(legend_of(red, "bottom")))
  expect_identical(keys(ggplot2::autoplot(fit, by = ~flag)), "#333333")
})

test_that("a legend that a theme moves to the side has one column", {
  withr::local_pdf(NULL)
  inches <- function(legend) grid::convertWidth(sum(legend$widths), "in", valueOnly = TRUE)
  plot <- ggplot2::autoplot(fit, compare = TRUE)
  expect_lt(inches(legend_of(plot + ggplot2::theme_classic(), "right")), 2)
  expect_gt(inches(legend_of(plot, "bottom")), 3)
})

test_that("every kind of layer is drawn", {
  dated <- fit_on(transform(rows, day = as.Date("2020-01-01") + round(400 * o)), y ~ day | x | z)
  binary <- fit_on(transform(rows, d = x > 0, offer = z > 0), y ~ g + o | d | offer)
  for (plot in suppressWarnings(list(
    ggplot2::autoplot(dated, "effect"), ggplot2::autoplot(binary, by = ~g, compare = TRUE),
    ggplot2::autoplot(binary, "first_stage"), ggplot2::autoplot(smoothing(fit)),
    ggplot2::autoplot(binary, "first_stage", against = ~o),
    ggplot2::autoplot(sensitivity(fit, c(0, 0.1)))
  ))) {
    expect_gt(length(built(plot)), 1)
  }
})
