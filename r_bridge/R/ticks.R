# The text on an axis, for base graphics and ggplot2 alike.

wrapped <- function(text, letters) {
  vapply(strwrap(text, letters, simplify = FALSE), paste, "", collapse = "\n")
}

fits_on_lines <- function(labels, letters) {
  lines <- strsplit(labels, "\n", fixed = TRUE)
  all(lengths(lines) <= 3) && all(nchar(unlist(lines), "width") <= letters)
}

# Under 10,000 there is no comma, so that years read as years.
written_out <- function(ticks) {
  mark <- if (any(abs(ticks) >= 1e4, na.rm = TRUE)) "," else ""
  format(ticks, big.mark = mark, scientific = 8, trim = TRUE, drop0trailing = TRUE)
}

log_ticks <- function(limits) {
  if (limits[2] < 8 * limits[1]) {
    return(Filter(function(tick) tick > 0, pretty(limits)))
  }
  powers <- 10^(floor(log10(limits[1])):ceiling(log10(limits[2])))
  c(outer(if (limits[2] < 300 * limits[1]) c(1, 2, 5) else 1, powers))
}
