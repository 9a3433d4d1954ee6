needs_python()

# The arguments of each stroke on the device, under the name of its routine, such as "C_polygon".
strokes_of <- function(code) {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  testthat::expect_silent(code)
  calls <- lapply(grDevices::recordPlot()[[1]], function(entry) as.list(entry[[2]]))
  split(lapply(calls, `[`, -1), vapply(calls, function(call) call[[1]]$name, ""))
}

legend_of <- function(strokes) strokes$C_text[[1]][[2]]

test_that("the curve and both bands are the dose response", {
  doses <- dose_response(fit, level = 0.9)
  strokes <- strokes_of(plot(fit, level = 0.9, compare = "linear"))
  expect_equal(strokes$C_plotXY[[2]][[1]][c("x", "y")], list(x = doses$x, y = doses$estimate))
  expect_equal(strokes$C_polygon[[1]][[2]], c(doses$conf.low, rev(doses$conf.high)))
  expect_equal(strokes$C_polygon[[2]][[2]], c(doses$band.low, rev(doses$band.high)))
  expect_identical(
    legend_of(strokes),
    c("Kernel estimate", "Linear 2SLS", "90% pointwise interval", "90% uniform band")
  )
  expect_null(strokes_of(plot(fit, legend = NULL))$C_text)
})

test_that("groups stand side by side at each level, and keep their names", {
  data <- transform(rows, arm = ifelse(x > 0, "_b", "$1 to $5"))
  data[["_g"]] <- data$g
  binary <- fit_on(data, y ~ `_g` | arm | z)
  doses <- dose_response(binary, by = "_g")
  strokes <- strokes_of(plot(binary, by = "_g"))
  expect_identical(legend_of(strokes)[1:3], paste("_g =", levels(rows$g)))
  expect_identical(strokes$C_axis[[3]][[3]], c("$1 to $5", "_b"))
  first <- strokes$C_segments[[1]]
  expect_equal(first[[1]], 0:1 - 0.2)
  expect_equal(c(first[[2]], first[[4]]), c(doses$conf.low[1:2], doses$conf.high[1:2]))
})

test_that("an effect by group has the averages' intervals", {
  strokes <- strokes_of(plot(fit, "effect", against = "g"))
  expect_equal(strokes$C_segments[[1]][[4]], average_slopes(fit, by = ~g)$conf.high)
  expect_equal(strokes$C_abline[[1]][[3]], unname(coef(fit)))
})

test_that("dates are labelled as dates", {
  dated <- fit_on(transform(rows, day = as.Date("2020-01-01") + round(400 * o)), y ~ day | x | z)
  ticks <- strokes_of(plot(dated, "effect"))$C_axis[[3]]
  expect_equal(ticks[[2]], as.double(as.Date(ticks[[3]])))
})

test_that("a band has a gap where it is unbounded", {
  band <- data.frame(x = 1:5, low = c(0, 0, -Inf, 0, 0), high = 1)
  strokes <- strokes_of({
    plot(1:5)
    npivo:::draw_band(band, "grey")
  })
  expect_equal(lapply(strokes$C_polygon, `[[`, 1), list(c(1, 2, 2, 1), c(4, 5, 5, 4)))
})

test_that("waves that are all lost in noise are drawn", {
  measured <- suppressWarnings(smoothing(fit_on(draw(2000), y ~ x | w)))
  expect_match(legend_of(strokes_of(plot(measured))), "Lost in noise", all = FALSE)
})

test_that("against takes the groups that by takes", {
  figures <- c("estimate", "conf.low", "conf.high")
  for (groups in list(~g, ~text, ~ I(o > 2), ~ g + flag, rows["flag"])) {
    found <- plot_data(fit, "effect", against = groups)
    expected <- average_slopes(fit, by = groups)
    keys <- setdiff(intersect(names(found), names(expected)), "std.error")
    expect_true(all(figures %in% keys) && length(keys) > 3)
    expect_equal(found[found$series == "average", keys], expected[keys], ignore_attr = TRUE)
  }
  expect_identical(plot_data(fit, "effect", against = ~o), plot_data(fit, "effect", against = "o"))
  expect_refusal(plot(fit, "effect", against = ~x), "not among the covariates")
})

test_that("axes have the column's units and haven's labels, also once saved", {
  data <- transform(rows, price = exp(x))
  attr(data$price, "label") <- "Price in cents"
  data$sex <- structure(1 + data$flag, label = "Sex", labels = c(Male = 1, Female = 2))
  logged <- fit_on(data, y ~ sex | log(price) | z)
  expect_equal(plot_data(logged)$price, exp(dose_response(logged)[["log(price)"]]))
  for (each in list(logged, unserialize(serialize(logged, NULL)))) {
    expect_true("Price in cents" %in% unlist(strokes_of(plot(each))$C_title))
    strokes <- strokes_of(plot(each, "effect", against = ~sex))
    expect_true("Sex" %in% unlist(strokes$C_title))
    expect_identical(strokes$C_axis[[3]][[3]], c("Male", "Female"))
  }
  expect_true("Cost" %in% unlist(strokes_of(plot(logged, labels = c(price = "Cost")))$C_title))
})

test_that("crowded labels all show, and the margins are put back", {
  areas <- data.frame(area = paste("The district of", rep(1:15, 20)))
  strokes <- strokes_of({
    before <- par("mar")
    suppressWarnings(plot(fit, "effect", against = areas))
    after <- par("mar")
  })
  axis <- strokes$C_axis[[3]]
  expect_setequal(gsub("\n", " ", axis[[3]]), areas$area)
  expect_identical(after, before)
})
