#' Plot a fit
#'
#' Draws with base graphics, with pointwise intervals, a uniform band and a rug. For other graphics,
#' start from [dose_response()].
#'
#' @param x A fit.
#' @param kind `"response"`, the dose response; `"slope"`, its slope; `"effect"`, the effect against
#'   a covariate; or `"first_stage"`, the treatment against an instrument.
#' @param ... Passed to [plot.default()], as `main`, `xlab` or `ylim`.
#' @param treatment The first by default.
#' @param at,by For `"response"` and `"slope"`, as in [dose_response()].
#' @param compare For the same two: `"linear"` adds linear 2SLS, `"uninstrumented"` the fit that
#'   uses no instrument, and `TRUE` both.
#' @param against The covariate for `"effect"`, or the instrument for `"first_stage"`.
#' @param reference,scale,shape For `"response"`, as in [dose_response()]. `"slope"` takes a `shape`
#'   too.
#' @param level The confidence level.
#' @param legend Where the legend goes, as in [legend()], or `NULL` for none.
#' @return The fit, invisibly.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- npivo(lwage ~ exper | educ | fatheduc, data = npivo_data("card"), seed = 1)
#' plot(fit, compare = "linear")
#' @export
plot.npivo <- function(x, kind = "response", ..., treatment = NULL, at = NULL, by = NULL,
                       compare = FALSE, against = NULL, reference = NULL, scale = NULL,
                       shape = NULL, level = 0.95, legend = "topleft") {
  if (identical(kind, "effect")) treatment <- python_term(x, treatment)
  settings <- list(
    kind = kind, treatment = treatment, at = plain_doses(at), compare = compare,
    against = against, reference = plain_vector(reference, "reference"), scale = scale,
    shape = shape, alpha = as_alpha(level)
  )
  scene <- request("plot", by = groups_of(x, by), settings = settings, .fit = x)
  draw_scene(scene, ..., legend = legend)
  invisible(x)
}

# Draw what npivo/r/scene.py describes.
draw_scene <- function(scene, ..., legend = "topleft") {
  keyed <- if (!is.null(legend)) Filter(function(mark) nzchar(mark$label), scene$marks)
  frame <- list(
    x = scene$x$limits, y = with_headroom(scene$y, length(keyed)), type = "n", bty = "l",
    xlab = scene$x$title, ylab = scene$y$title, xaxs = "i", yaxs = "i",
    xaxt = if (is.null(scene$x$at)) "s" else "n",
    log = paste(c("x", "y")[c(scene$x$log, scene$y$log)], collapse = "")
  )
  do.call(plot, utils::modifyList(frame, list(...)), quote = TRUE)
  if (!is.null(scene$x$at)) graphics::axis(1, scene$x$at, scene$x$labels)
  for (mark in scene$marks) {
    if (mark$area) {
      graphics::polygon(mark$x, mark$y, col = mark$col, border = NA)
    } else {
      do.call(graphics::lines, c(mark[c("x", "y", "col", "lty", "lwd", "pch")], type = "o"))
    }
  }
  if (length(keyed)) draw_legend(keyed, legend)
}

# Room above the marks for a legend of so many lines.
with_headroom <- function(axis, lines) {
  share <- min(0.4, 0.8 * lines * graphics::par("csi") / graphics::par("pin")[2])
  limits <- if (axis$log) log(axis$limits) else axis$limits
  limits[2] <- limits[1] + diff(limits) / (1 - share)
  if (axis$log) exp(limits) else limits
}

draw_legend <- function(marks, position) {
  marks <- marks[order(vapply(marks, `[[`, TRUE, "area"))]
  field <- function(name) unlist(lapply(marks, `[[`, name))
  graphics::legend(
    position,
    legend = field("label"), col = field("col"), lty = field("lty"), lwd = field("lwd"),
    pch = ifelse(field("area"), 15, field("pch")), pt.cex = ifelse(field("area"), 2, 1),
    bty = "n", cex = 0.8, inset = c(0.02, 0)
  )
}
