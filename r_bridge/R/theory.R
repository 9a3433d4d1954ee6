#' Kernels for the published estimator
#'
#' * `kernel_gaussian()` is \eqn{\exp(-\sum_j (a_j - b_j)^2 / l_j^2)}, with no factor 2.
#' * `kernel_matern()` is the Matern kernel of \eqn{\sqrt{2 \nu} r / l}, with r Euclidean.
#' * `kernel_linear()` is \eqn{1 + a'b}.
#'
#' @param lengthscale One number, or one for each variable.
#' @param nu The order: any positive number.
#' @param kernel One of these kernels.
#' @param a,b Points, as vectors or as the rows of matrices.
#' @return A kernel for [kernel_2sls()], which checks its settings. `kernel_matrix()` gives its
#'   value at each pair of points.
#' @examples
#' kernel_matern(c(0.5, 1), nu = 1.5)
#' @name kernels
#' @export
kernel_gaussian <- function(lengthscale) new_kernel("Gaussian", list(lengthscale = lengthscale))

#' @rdname kernels
#' @export
kernel_matern <- function(lengthscale, nu) {
  new_kernel("Matern", list(lengthscale = lengthscale, nu = nu))
}

#' @rdname kernels
#' @export
kernel_linear <- function() new_kernel("Linear", list())

#' @rdname kernels
#' @export
kernel_matrix <- function(kernel, a, b = a) {
  if (!inherits(kernel, "npivo_kernel")) abort("kernel must be one such as kernel_gaussian(0.5).")
  points <- function(values) plain_frame(as.data.frame(values))
  request("gram", kernel = kernel, a = points(a), b = points(b))
}

new_kernel <- function(kind, settings) {
  structure(list(kind = kind, settings = settings), class = "npivo_kernel")
}

#' @export
print.npivo_kernel <- function(x, ...) {
  check_dots(...)
  values <- vapply(x$settings, function(value) deparse1(signif(value, 4)), "")
  cat(x$kind, " kernel", sprintf(", %s = %s", names(values), values), "\n", sep = "")
  invisible(x)
}

#' The learning rates, and the schedule that attains them
#'
#' The bounds of Shen et al. (2025, arXiv 2511.19404) on the L2 distance to f. They hold up to
#' unknown constants, so only their slopes against n mean anything.
#'
#' @param s_x,s_o The smoothness of f along the treatments, and along the covariates if any.
#' @param eta0,eta1 The exponents of ill-posedness and of contractivity; by default equal.
#' @param d_x,d_z,d_o The numbers of treatments, instruments and covariates. `d_o` is by default 1
#'   where `s_o` is given, and otherwise 0.
#' @param problem A result of `theory_problem()`.
#' @param n,m The rows of stage II and of stage I; `m` is by default `n`. A fit that splits one
#'   sample has half of its rows in each. `theory_bounds()` takes several `n`.
#' @param m_z,m_o The Sobolev orders of stage I; by default 3/2 over half of each dimension.
#' @return `theory_problem()` gives a list with the `upper` and the `lower` rate, each
#'   `n^-exponent * log(n)^log_power`, and the `gap` between the exponents. `theory_bounds()` gives
#'   the two rates at each `n`, and `theory_schedule()` a `schedule` for [kernel_2sls()].
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' problem <- theory_problem(s_x = 2, s_o = 1, eta0 = 1)
#' problem$upper$exponent
#' theory_bounds(problem, n = c(1e3, 1e6))
#' theory_schedule(problem, n = 1000)$kernel_x
#' @export
theory_problem <- function(s_x, eta0, s_o = NULL, eta1 = NULL, d_x = 1, d_z = 1, d_o = NULL) {
  settings <- list(s_x = s_x, eta0 = eta0, s_o = s_o, eta1 = eta1, d_x = d_x, d_z = d_z, d_o = d_o)
  c(request("rates", problem = settings), list(settings = settings))
}

settings_of <- function(problem) {
  if (!is.list(problem) || is.null(problem$gap)) abort("problem must come from theory_problem().")
  problem$settings
}

#' @rdname theory_problem
#' @export
theory_bounds <- function(problem, n) request("bounds", problem = settings_of(problem), n = n)

#' @rdname theory_problem
#' @export
theory_schedule <- function(problem, n, m = NULL, m_z = NULL, m_o = NULL) {
  sizes <- list(n = n, m = m, m_z = m_z, m_o = m_o)
  as_schedule(request("schedule", problem = settings_of(problem), sizes = sizes))
}

as_schedule <- function(found) {
  as_setting <- function(each) if (is.list(each)) new_kernel(each$kind, each$settings) else each
  structure(lapply(found, as_setting), class = "npivo_schedule")
}
