# Makes ggplots of the charts that npivo/report/chart.py describes.
#
# Curves and groups are mapped to colour and fill, and the kinds of interval to alpha. So the
# legends are ggplot2's own, and a user's scales replace ours.

as_ggplot <- function(chart) {
  layers <- lapply(chart$layers, as_drawn)
  shaded <- Filter(function(layer) is_interval(layer) || layer$grey_key, layers)
  span <- limits_along(layers, "x", chart$x$scale == "log")
  keyed <- Filter(function(layer) layer$in_legend && !is_interval(layer) && !layer$grey_key, layers)
  keyed <- keyed[!duplicated(field_of(keyed, "label"))]
  geoms <- lapply(layers[drawing_order(layers)], function(layer) {
    if (layer$kind == "rug") { # which would widen the axis
      layer$table <- layer$table[findInterval(layer$table$x, span) == 1, , drop = FALSE]
    }
    if (chart$x$scale == "dates" && !is.null(layer$table[["x"]])) {
      layer$table$x <- .POSIXct(86400 * layer$table$x, "UTC")
    }
    if (nrow(layer$table)) as_geom(layer, key_of(layer, keyed))
  })
  manual <- function(aesthetic, layers, name, order = 1) {
    labels <- field_of(layers, "label")
    values <- stats::setNames(field_of(layers, name), labels)[!duplicated(labels)]
    guide <- wrapping_legend(order, legend_columns(names(values)))
    ggplot2::scale_discrete_manual(
      aesthetic,
      values = values, breaks = names(values), guide = if (aesthetic == "fill") "none" else guide
    )
  }
  mapped <- unique(unlist(lapply(unlist(geoms), function(geom) names(geom$mapping))))
  scales <- lapply(intersect(c("colour", "fill"), mapped), manual, keyed, "colour")
  if ("alpha" %in% mapped) scales <- c(scales, manual("alpha", shaded, "opacity", 2))
  untitled <- list(colour = NULL, fill = NULL, alpha = NULL)
  titles <- list(x = wrapped(chart$x$title, 80), y = wrapped(chart$y$title, 45))
  ggplot2::ggplot(chart$data) +
    geoms +
    scales +
    position_scales(chart, layers) +
    do.call(ggplot2::labs, c(titles, untitled[intersect(names(untitled), mapped)])) +
    ggplot2::theme(
      legend.position = "bottom", legend.box = "vertical",
      legend.margin = ggplot2::margin(), legend.spacing.y = ggplot2::unit(2, "pt")
    )
}

is_interval <- function(layer) layer$kind %in% c("band", "intervals")

# The label of the curve or the group whose colour a layer has, if any.
key_of <- function(layer, keyed) {
  if (layer$label %in% field_of(keyed, "label")) {
    return(layer$label)
  }
  same <- field_of(keyed, "colour") == layer$colour & field_of(keyed, "group") == layer$group
  if (any(same) && (is_interval(layer) || nzchar(layer$group))) keyed[same][[1]]$label
}

as_geom <- function(layer, key) {
  rows <- cbind(layer$table, key = c(key, "")[1], interval = layer$label)
  shaded <- is_interval(layer) || layer$grey_key
  by_alpha <- c(colour = FALSE, fill = FALSE, alpha = NA)
  shown <- if (!layer$in_legend) FALSE else if (shaded) by_alpha else NA
  quiet <- list(na.rm = TRUE) # a bin with too few rows has no interval
  geom <- function(make, mapping, fixed = list(), paint = "colour") {
    if (is.null(key)) fixed[[paint]] <- layer$col else mapping[[paint]] <- "key"
    if (shaded) mapping[["alpha"]] <- "interval"
    mapping <- do.call(ggplot2::aes, lapply(mapping, as.name))
    settings <- c(list(mapping = mapping, data = rows, show.legend = shown), fixed, quiet)
    made <- do.call(make, settings)
    if (shaded && !layer$grey_key) made$geom <- keyed_as_drawn(made$geom, paint)
    made
  }
  stroke <- function(make, ...) {
    geom(make, c(...), list(linewidth = 0.45 * layer$width, linetype = layer$dashes))
  }
  intervals <- function() stroke(ggplot2::geom_linerange, x = "x", ymin = "low", ymax = "high")
  marks <- function() {
    style <- list(shape = layer$pch, size = 1.8 * layer$cex, fill = layer$bg, stroke = 0.9)
    geom(ggplot2::geom_point, c(x = "x", y = "y"), style)
  }
  switch(layer$kind,
    line = stroke(ggplot2::geom_path, x = "x", y = "y"),
    points = marks(),
    band = geom(ggplot2::geom_ribbon, c(x = "x", ymin = "low", ymax = "high"), paint = "fill"),
    intervals = intervals(),
    estimates = list(intervals(), marks()),
    steps = stroke(ggplot2::geom_segment, x = "left", xend = "right", y = "y", yend = "y"),
    horizontal = stroke(ggplot2::geom_hline, yintercept = "y"),
    vertical = stroke(ggplot2::geom_vline, xintercept = "x"),
    rug = stroke(ggplot2::geom_rug, x = "x")
  )
}

# A legend of alpha is grey, and override.aes would keep our colour under a user's scale. ggplot2
# draws the panel before the legend, so the key can take the colour that was drawn.
keyed_as_drawn <- function(geom, paint) {
  seen <- new.env()
  ggplot2::ggproto(NULL, geom,
    draw_layer = function(data, ...) {
      seen$colour <- data[[paint]][1]
      geom$draw_layer(data, ...)
    },
    draw_key = function(data, ...) {
      if (!is.null(seen$colour)) data[[paint]] <- seen$colour
      geom$draw_key(data, ...)
    }
  )
}

position_scales <- function(chart, layers) {
  axis <- chart$x
  breaks <- if (length(axis$ticks)) unlist(axis$ticks) else ggplot2::waiver()
  labels <- if (length(axis$ticks)) unlist(axis$labels) else written_out
  guide <- ggplot2::waiver()
  if (axis$scale == "levels") {
    # A ggplot does not know its size, so this is for a common one.
    letters <- 80 %/% length(labels)
    lines <- wrapped(labels, letters)
    if (fits_on_lines(lines, letters)) labels <- lines else guide <- ggplot2::guide_axis(angle = 90)
  } else if (axis$scale == "whole") {
    breaks <- function(limits) unique(round(pretty(limits)))
  } else if (axis$scale == "log" && !length(axis$ticks)) {
    breaks <- log_ticks
  }
  list(
    switch(axis$scale,
      dates = NULL,
      log = ggplot2::scale_x_log10(breaks = breaks, labels = labels, minor_breaks = NULL),
      ggplot2::scale_x_continuous(
        breaks = breaks, labels = labels, guide = guide, minor_breaks = NULL
      )
    ),
    if (axis$scale == "levels") ggplot2::expand_limits(x = c(0, length(labels)) - 0.5),
    if (chart$y$scale == "log") ggplot2::scale_y_log10(breaks = log_ticks, labels = written_out)
  )
}

# A theme such as theme_bw() moves the legend to the side, where columns would squeeze the panel.
wrapping_legend <- function(order, columns) {
  guide <- ggplot2::guide_legend(order = order)
  ggplot2::ggproto(NULL, guide, setup_params = function(params) {
    if (identical(params$direction, "horizontal")) params$ncol <- columns
    guide$setup_params(params)
  })
}

legend_columns <- function(labels) {
  most <- max(1, 90 %/% (max(nchar(labels, "width")) + 6))
  ceiling(length(labels) / ceiling(length(labels) / most))
}
