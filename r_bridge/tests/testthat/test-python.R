needs_python()

test_that("R and Python agree to 1e-10, with NA of every type", {
  messy <- draw(400)
  doubles <- vapply(messy, is.double, TRUE)
  messy[doubles] <- round(messy[doubles] * 1024) / 1024 # exact as text
  for (k in seq_along(messy)) messy[c(k, 20 + k), k] <- NA
  path <- withr::local_tempfile()
  write.csv(messy, path, na = "", row.names = FALSE)
  python <- Sys.getenv("RETICULATE_PYTHON")
  printed <- system2(python, shQuote(c(test_path("same_as_python.py"), path)), stdout = TRUE)

  settings <- list(y ~ o + k + flag + g + text | x | z, messy, weights = messy$w, cluster = ~id)
  fits <- suppressWarnings(list(
    do.call(npivo, c(settings, seed = 7)),
    do.call(kernel_2sls, c(settings, seed = 7)),
    do.call(kernel_proximal, c(settings, seed = 7, treatment = "o"))
  ))
  for (k in 1:3) {
    found <- suppressWarnings(unname(c(
      nobs(fits[[k]]), confint(fits[[k]]), predict(fits[[k]], messy, interval = "band")[, -1],
      average_slopes(fits[[k]], by = ~g)$estimate, dose_response(fits[[k]], c(1.5, 2))$estimate
    )))
    expected <- scan(text = printed[k], quiet = TRUE)
    expect_identical(found[1], 380)
    expect_identical(is.na(found), is.na(expected))
    expect_lt(max(abs(found - expected), na.rm = TRUE), 1e-10)
  }
})

advice <- "tryCatch(npivo_data('card'), npivo_error = function(e) cat(conditionMessage(e)))"

test_that("a missing Python gets one message that says what to do", {
  cache <- withr::local_tempdir()
  output <- run_r(advice, c(RETICULATE_PYTHON = file.path(cache, "none"), R_USER_CACHE_DIR = cache))
  expect_match(output, "^npivo needs Python 3.11 or later.*pip install .*RETICULATE_PYTHON=")
})

test_that("a Python without npivo gets the command that installs it from the package's source", {
  folder <- withr::local_tempdir()
  system2(Sys.getenv("RETICULATE_PYTHON"), c("-m venv --without-pip", shQuote(folder)))
  python <- file.path(folder, "bin", "python")
  output <- run_r(advice, c(RETICULATE_PYTHON = python, R_USER_CACHE_DIR = folder, PYTHONPATH = NA))
  expect_match(output, "^npivo cannot run in the Python at .*No module named 'npivo'")
  source <- sub(".*pip install '([^']*)'.*", "\\1", output)
  expect_true(all(file.exists(file.path(source, c("pyproject.toml", "npivo/r/service.py")))))
})

test_that("with no Python chosen, npivo is required from its own source and not by name", {
  skip_if_not_installed("reticulate", "1.43")
  cache <- withr::local_tempdir("a cache")
  lines <- c(
    "npivo:::declare_needs(npivo:::python_source())",
    "writeLines(reticulate::py_require()$packages)"
  )
  for (choice in c(NA, "managed")) {
    output <- run_r(lines, c(RETICULATE_PYTHON = choice, R_USER_CACHE_DIR = cache))
    required <- grep("npivo", strsplit(output, "\n")[[1]], value = TRUE)
    expect_match(required, "^npivo @ file:///\\S*$")
    expect_true(file.exists(file.path(URLdecode(sub(".*file://", "", required)), "pyproject.toml")))
  }
})

test_that("old copies of the source are removed, and nothing else", {
  withr::local_envvar(R_USER_CACHE_DIR = withr::local_tempdir())
  source <- withr::local_tempdir()
  copy_of <- function(version) {
    writeLines(version, file.path(source, "pyproject.toml"))
    writable_copy(source)
  }
  first <- copy_of("1")
  second <- copy_of("2")
  other <- file.path(dirname(first), "notes")
  dir.create(other)
  Sys.setFileTime(c(first, other), Sys.time() - 86400)
  third <- copy_of("3")
  expect_identical(dir.exists(c(first, second, third, other)), c(FALSE, TRUE, TRUE, TRUE))
})
