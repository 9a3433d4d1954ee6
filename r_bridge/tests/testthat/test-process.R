needs_python()

test_that("set.seed fixes the fit, and a given seed leaves R's generator alone", {
  split_after <- function(seed) sample_split(withr::with_seed(seed, kernel_2sls(y ~ x | z, rows)))
  expect_identical(split_after(1), split_after(1))
  expect_false(identical(split_after(1), split_after(2)))
  withr::local_seed(3)
  before <- .Random.seed
  fit_on(rows)
  expect_identical(.Random.seed, before)
})

test_that("a fit survives saveRDS and a new process, on another number of threads", {
  saved <- npivo(y ~ scale(o) + g | x | z, rows, seed = 1)
  questions <- quote(list(
    confint(saved), predict(saved, rows[1:5, ], interval = "band"), summary(saved)$text,
    average_slopes(saved, by = ~flag), coef(update(saved))
  ))
  path <- withr::local_tempfile()
  saveRDS(list(saved = saved, rows = rows, questions = questions), path)
  output <- run_r(
    sprintf("path <- %s; saveRDS(with(readRDS(path), eval(questions)), path)", deparse(path)),
    c(NPIVO_NUM_THREADS = "1")
  )
  expect_identical(output, "")
  expect_identical(readRDS(path), eval(questions))
})

test_that("children of mclapply can fit, and can use and return fits", {
  skip_on_os("windows")
  large <- draw(2500) # enough rows for the parent to have used its threads
  parent <- fit_on(large)
  children <- parallel::mclapply(1:2, function(k) {
    list(fit = fit_on(large), predicted = predict(parent, large))
  }, mc.cores = 2)
  for (child in children) {
    expect_identical(child$predicted, predict(parent, large))
    expect_identical(coef(child$fit), coef(parent))
  }
})

test_that("Python lets go of a fit when R does, and a copy still works", {
  live <- function() names(reticulate::import("npivo.r.service")$`_live`)
  original <- fit_on(rows)
  token <- original$handle$token
  copy <- unserialize(serialize(original, NULL))
  expect_true(token %in% live())
  rm(original)
  gc()
  coef(fit)
  expect_false(token %in% live())
  expect_identical(coef(copy), coef(fit))
})

test_that("an interrupt stops a fit, and the session goes on", {
  skip_on_os("windows")
  large <- draw(3e5)
  coef(fit)
  system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
  outcome <- tryCatch(
    for (attempt in 1:100) fit_on(large),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(outcome, "interrupted")
  expect_same_fit(fit_on(rows), fit)
})

test_that("a damaged fit is refused", {
  damaged <- unserialize(serialize(fit, NULL))
  assign("token", "of another process", damaged$handle)
  damaged$state <- damaged$state[1:1000]
  expect_refusal(coef(damaged), "damaged")
})

test_that("the user's data is never changed", {
  expect_identical(origin_of(fit)$data, draw())
  expect_identical(rows, draw())
})
