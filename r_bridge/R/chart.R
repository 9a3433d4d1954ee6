# Draws with base graphics the charts that npivo/report/chart.py describes.

point_styles <- list(
  pch = c(disc = 16, ring = 21, dot = 16, square = 15, up = 17, down = 25),
  cex = c(disc = 1.2, ring = 1.3, dot = 0.9, square = 1.2, up = 1.2, down = 1)
)
legend_size <- 0.8

draw_chart <- function(chart, ..., legend = "above") {
  layers <- lapply(chart$layers, as_drawn)
  keys <- if (!is.null(legend)) legend_keys(layers)
  above <- identical(legend, "above")
  logged <- c(x = chart$x$scale, y = chart$y$scale) == "log"
  widths <- limits_along(layers, c("x", "left", "right"), logged[["x"]])
  if (chart$x$scale == "levels") widths <- c(0, length(chart$x$ticks)) - 0.5
  heights <- limits_along(layers, c("y", "low", "high"), logged[["y"]])
  frame <- utils::modifyList(list(
    x = widths, y = with_headroom(heights, logged[["y"]], length(keys) * !above), type = "n",
    bty = "l", xlab = chart$x$title, ylab = fitted_title(chart$y$title), xaxs = "i", yaxs = "i",
    log = paste(names(which(logged)), collapse = "")
  ), list(...))

  # The legend and long labels push the titles outwards, and the margins grow if they must.
  ticks <- fitted_labels(unlist(chart$x$labels))
  columns <- if (above) fitted_columns(keys) else 1
  top <- if (above) legend_size * ceiling(length(keys) / columns) + 0.8 else 1.2
  bottom <- graphics::par("mgp")[1] + ticks$lines - 1
  needed <- c(bottom + 1.2, 0, top + 1.5 * !is.null(frame[["main"]]), 0)
  if (is.character(frame$ylab) && any(grepl("\n", frame$ylab))) needed[2] <- 5.2
  if (any(needed > graphics::par("mar"))) {
    old <- graphics::par(mar = pmax(graphics::par("mar"), needed))
    on.exit(graphics::par(old))
  }
  do.call(plot, utils::modifyList(frame, list(xaxt = "n", xlab = "", main = "")), quote = TRUE)
  if (!identical(frame[["xaxt"]], "n") && !isFALSE(frame[["axes"]])) draw_x_axis(chart$x, ticks)
  for (layer in layers[drawing_order(layers)]) draw_layer(layer, heights)
  if (length(keys)) draw_legend(keys, legend, columns)
  if (!isFALSE(frame[["ann"]])) draw_titles(frame, c(xlab = bottom, main = top))
}

field_of <- function(layers, name) unlist(lapply(layers, `[[`, name))

# Bands go under the rest, and points over it.
drawing_order <- function(layers) {
  kinds <- field_of(layers, "kind")
  order((kinds %in% c("points", "estimates")) - (kinds == "band"))
}

# Intervals come last, in grey where they stand for every group's.
legend_keys <- function(layers) {
  keys <- lapply(Filter(function(layer) layer$in_legend, layers), function(layer) {
    if (layer$grey_key) layer$col <- grDevices::adjustcolor("#444444", layer$opacity)
    layer
  })
  keys[order(field_of(keys, "kind") == "band" | field_of(keys, "grey_key"))]
}

inches_of <- function(text, size = 1) graphics::strwidth(text, "inches", size)

fitted_title <- function(title) {
  room <- 1.15 * graphics::par("pin")[2]
  if (inches_of(title, graphics::par("cex.lab")) <= room) {
    return(title)
  }
  wrapped(title, 0.65 * nchar(title, "width"))
}

# axis() would leave out a label that touches the last. These go on several lines, or else upright.
fitted_labels <- function(labels) {
  size <- graphics::par("cex.axis")
  if (!length(labels)) {
    return(list(lines = 1))
  }
  room <- graphics::par("pin")[1] / length(labels)
  for (shrunk in size * c(1, 0.85, 0.7)) {
    letters <- floor(room / inches_of("n", shrunk)) + 1
    lines <- wrapped(labels, letters)
    if (fits_on_lines(lines, Inf) && max(inches_of(lines, shrunk)) <= 0.94 * room) {
      depth <- 1 + shrunk * (max(lengths(strsplit(lines, "\n", fixed = TRUE))) - 1)
      return(list(text = lines, size = shrunk, upright = FALSE, lines = depth))
    }
  }
  line <- graphics::par("csi")
  longest <- 0.35 * graphics::par("fin")[2] / max(inches_of(labels))
  size <- min(0.85 * size, 1.2 * room / line, longest)
  list(text = labels, size = size, upright = TRUE, lines = max(1, inches_of(labels, size) / line))
}

fitted_columns <- function(keys) {
  widths <- key_widths(keys, 1) + inches_of("00000", legend_size)
  room <- graphics::par("pin")[1] + 2 * min(graphics::par("mai")[c(2, 4)])
  for (rows in seq_along(keys)) {
    if (sum(tapply(widths, (seq_along(keys) - 1) %/% rows, max)) <= room) break
  }
  ceiling(length(keys) / rows)
}

# In inches, with a gap before the next column.
key_widths <- function(keys, gap) {
  inches_of(field_of(keys, "label"), legend_size) + gap * inches_of("0", legend_size)
}

draw_titles <- function(frame, lines) {
  styles <- frame[grepl("^(cex|col|font)[.](main|lab)$|^family$", names(frame))]
  for (name in intersect(names(lines), names(frame))) {
    do.call(graphics::title, c(frame[name], line = lines[[name]], styles), quote = TRUE)
  }
}

# A layer in its place, with its graphical parameters.
as_drawn <- function(layer) {
  if (!is.null(layer$table[["x"]])) layer$table$x <- layer$table$x + layer$shift
  marked <- layer$kind %in% c("points", "estimates")
  c(layer, list(
    col = grDevices::adjustcolor(layer$colour, layer$opacity),
    bg = if (layer$symbol == "ring") "white" else layer$colour,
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
  inches <- legend_size * (lines + (lines > 0)) * graphics::par("csi")
  share <- min(0.5, inches / graphics::par("pin")[2])
  if (logged) limits <- log(limits)
  limits[2] <- limits[1] + diff(limits) / (1 - share)
  if (logged) exp(limits) else limits
}

draw_x_axis <- function(axis, labels) {
  if (axis$scale == "dates") {
    day <- 86400
    moments <- pretty(.POSIXct(day * graphics::par("usr")[1:2], "UTC"))
    graphics::axis(1, as.double(moments) / day, format(moments))
  } else if (length(axis$ticks)) {
    graphics::axis(
      1, unlist(axis$ticks), labels$text,
      cex.axis = labels$size, las = 1 + labels$upright, gap.axis = -1,
      padj = if (labels$upright) 0.5 else 1, mgp = c(3, if (labels$upright) 0.8 else 0.3, 0)
    )
  } else {
    ticks <- graphics::axTicks(1)
    if (graphics::par("xlog")) ticks <- log_ticks(sort(10^graphics::par("usr")[1:2]))
    if (axis$scale == "whole") ticks <- unique(round(ticks))
    graphics::axis(1, ticks, written_out(ticks))
  }
}

draw_layer <- function(layer, heights) {
  stroke <- function(draw, ...) draw(..., col = layer$col, lty = layer$dashes, lwd = layer$width)
  rows <- layer$table
  intervals <- function() stroke(graphics::segments, rows$x, rows$low, rows$x, rows$high)
  marks <- function() {
    stroke(graphics::points, rows$x, rows$y, pch = layer$pch, cex = layer$cex, bg = layer$bg)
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

draw_legend <- function(keys, position, columns) {
  field <- function(name) field_of(keys, name)
  place <- list(position, inset = c(0.02, 0))
  if (identical(position, "above")) {
    column <- (seq_along(keys) - 1) %/% ceiling(length(keys) / columns)
    widths <- tapply(key_widths(keys, 1), column, max) / graphics::par("pin")[1]
    place <- list(
      "bottom",
      inset = c(0, 1), xpd = NA, ncol = length(widths),
      text.width = as.vector(widths) * diff(graphics::par("usr")[1:2])
    )
  }
  do.call(graphics::legend, c(place, list(
    legend = field("label"), col = field("col"), pt.bg = field("bg"), lty = field("lty"),
    lwd = field("width"), pch = field("pch"), pt.cex = field("cex"), bty = "n", cex = legend_size,
    seg.len = 1.8, x.intersp = 0.6
  )))
}
