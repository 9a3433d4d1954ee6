# Draws with base graphics the charts that npivo/report/chart.py describes.

point_styles <- list(
  pch = c(disc = 16, dot = 16, square = 15, up = 17, down = 25),
  cex = c(disc = 1.2, dot = 1, square = 1.2, up = 1.2, down = 1)
)

draw_chart <- function(chart, ..., legend = "topleft") {
  layers <- lapply(chart$layers, as_drawn)
  # Bands go under the rest, and last in the legend.
  is_band <- vapply(layers, function(layer) layer$kind == "band", TRUE)
  keyed <- if (!is.null(legend)) Filter(function(layer) layer$in_legend, layers[order(is_band)])
  logged <- c(x = chart$x$scale, y = chart$y$scale) == "log"
  widths <- limits_along(layers, c("x", "left", "right"), logged[["x"]])
  if (chart$x$scale == "levels") widths <- c(0, length(chart$x$ticks)) - 0.5
  heights <- limits_along(layers, c("y", "low", "high"), logged[["y"]])
  own_ticks <- length(chart$x$ticks) || chart$x$scale %in% c("whole", "dates")
  frame <- list(
    x = widths, y = with_headroom(heights, logged[["y"]], length(keyed)), type = "n", bty = "l",
    xlab = chart$x$title, ylab = chart$y$title, xaxs = "i", yaxs = "i",
    xaxt = if (own_ticks) "n" else "s", log = paste(names(which(logged)), collapse = "")
  )
  do.call(plot, utils::modifyList(frame, list(...)), quote = TRUE)
  if (own_ticks) draw_x_axis(chart$x)
  for (layer in layers[order(!is_band)]) draw_layer(layer, heights)
  if (length(keyed)) draw_legend(keyed, legend)
}

# A layer in its place, with its graphical parameters.
as_drawn <- function(layer) {
  if (!is.null(layer$table[["x"]])) layer$table$x <- layer$table$x + layer$shift
  marked <- layer$kind %in% c("points", "estimates")
  c(layer, list(
    col = grDevices::adjustcolor(layer$colour, layer$opacity),
    lty = if (layer$kind %in% c("points", "band")) "blank" else layer$dashes,
    pch = if (marked) point_styles$pch[[layer$symbol]] else if (layer$kind == "band") 15 else NA,
    cex = if (marked) point_styles$cex[[layer$symbol]] else 2
  ))
}

limits_along <- function(layers, columns, logged) {
  values <- unlist(lapply(layers, function(layer) {
    if (layer$kind != "rug") layer$table[intersect(columns, names(layer$table))]
  }))
  if (logged) values <- log(values[values > 0])
  values <- values[is.finite(values)]
  limits <- if (length(values)) grDevices::extendrange(values) else c(-1, 0)
  if (limits[1] == limits[2]) limits <- limits + c(-0.05, 0.05) * max(abs(limits), 1)
  if (logged) exp(limits) else limits
}

# Room above the data for a legend of so many lines.
with_headroom <- function(limits, logged, lines) {
  inches <- 0.8 * (lines + (lines > 0)) * graphics::par("csi")
  share <- min(0.5, inches / graphics::par("pin")[2])
  if (logged) limits <- log(limits)
  limits[2] <- limits[1] + diff(limits) / (1 - share)
  if (logged) exp(limits) else limits
}

draw_x_axis <- function(axis) {
  if (axis$scale == "dates") {
    day <- 86400
    moments <- pretty(.POSIXct(day * graphics::par("usr")[1:2], "UTC"))
    graphics::axis(1, as.double(moments) / day, format(moments))
  } else if (axis$scale == "whole") {
    ticks <- graphics::axTicks(1)
    graphics::axis(1, unique(round(ticks)))
  } else {
    # axis() leaves out a label that would touch the last, so long ones shrink to fit.
    labels <- unlist(axis$labels)
    room <- if (axis$scale == "levels") 1 / max(graphics::strwidth(paste0(labels, "m"))) else 1
    size <- graphics::par("cex.axis") * min(1, max(0.6, room))
    graphics::axis(1, unlist(axis$ticks), labels, cex.axis = size, gap.axis = 0.25)
  }
}

draw_layer <- function(layer, heights) {
  stroke <- function(draw, ...) draw(..., col = layer$col, lty = layer$lty, lwd = layer$width)
  rows <- layer$table
  intervals <- function() stroke(graphics::segments, rows$x, rows$low, rows$x, rows$high)
  marks <- function() {
    stroke(graphics::points, rows$x, rows$y, pch = layer$pch, cex = layer$cex, bg = layer$col)
  }
  switch(layer$kind,
    line = stroke(graphics::lines, rows$x, rows$y),
    points = marks(),
    band = draw_band(rows, layer$col),
    intervals = intervals(),
    estimates = c(intervals(), marks()),
    steps = stroke(graphics::segments, rows$left, rows$y, rows$right, rows$y),
    horizontal = stroke(graphics::abline, h = rows$y),
    vertical = stroke(graphics::segments, rows$x, heights[1], rows$x, heights[2]),
    rug = stroke(graphics::rug, rows$x, ticksize = 0.025, quiet = TRUE)
  )
}

# A band has a gap wherever a limit is not finite.
draw_band <- function(rows, colour) {
  finite <- is.finite(rows$low) & is.finite(rows$high)
  for (run in split(rows[finite, ], cumsum(!finite)[finite])) {
    graphics::polygon(c(run$x, rev(run$x)), c(run$low, rev(run$high)), col = colour, border = NA)
  }
}

draw_legend <- function(layers, position) {
  field <- function(name) unlist(lapply(layers, `[[`, name))
  graphics::legend(
    position,
    legend = field("label"), col = field("col"), pt.bg = field("col"), lty = field("lty"),
    lwd = field("width"), pch = field("pch"), pt.cex = field("cex"),
    bty = "n", cex = 0.8, inset = c(0.02, 0)
  )
}
