# Finding and starting Python. Nothing here runs before the first fit.

session <- new.env(parent = emptyenv())

# A function from the bytes of a request to those of its reply. The rpy2 bridge brings its own.
transport <- function() {
  embedded <- getOption("npivo.transport")
  if (!is.null(embedded)) {
    return(embedded)
  }
  if (is.null(session$serve)) session$serve <- start_python()
  session$serve
}

start_python <- function() {
  source <- python_source()
  limit_cores_in_checks()
  tryCatch(
    {
      declare_needs(source)
      # reticulate's own remarks on a missing package would only repeat the error below.
      found <- suppressWarnings(reticulate::import("npivo"))$`__version__`
      wanted <- as.character(utils::packageVersion("npivo"))
      if (!identical(found, wanted)) stop("it has npivo ", found, ", not ", wanted)
      reticulate::import("npivo.r.service")$serve
    },
    error = function(error) abort(setup_advice(conditionMessage(error), source))
  )
}

# CRAN allows two cores.
limit_cores_in_checks <- function() {
  limited <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  if (limited && !nzchar(Sys.getenv("NPIVO_NUM_THREADS"))) Sys.setenv(NPIVO_NUM_THREADS = "2")
}

# "managed" asks reticulate for an environment of its own making.
is_python_chosen <- function() !Sys.getenv("RETICULATE_PYTHON") %in% c("", "managed")

has_py_require <- function() utils::packageVersion("reticulate") >= "1.43"

# The name npivo alone would fetch whatever a stranger has published under it.
declare_needs <- function(source) {
  if (has_py_require() && !is_python_chosen()) {
    path <- utils::URLencode(sub("^/?", "/", writable_copy(source)), repeated = TRUE)
    py_require <- getExportedValue("reticulate", "py_require")
    py_require(paste0("npivo @ file://", path), python_version = ">=3.11")
  }
}

python_source <- function() system.file("python", package = "npivo", mustWork = TRUE)

# Building writes beside the source, and R's library may be read-only. The folder is named for its
# contents, because the installer reuses whatever it once built from a path.
writable_copy <- function(source) {
  listing <- tempfile()
  on.exit(unlink(listing))
  files <- sort(list.files(source, recursive = TRUE), method = "radix")
  writeLines(paste(files, tools::md5sum(file.path(source, files))), listing)
  copy <- file.path(tools::R_user_dir("npivo", "cache"), tools::md5sum(listing))
  if (!dir.exists(copy)) {
    draft <- tempfile("draft", dirname(copy))
    on.exit(unlink(draft, recursive = TRUE), add = TRUE)
    dir.create(draft, recursive = TRUE)
    file.copy(list.files(source, full.names = TRUE), draft, recursive = TRUE, copy.mode = FALSE)
    suppressWarnings(file.rename(draft, copy)) # another process may have come first
  }
  Sys.setFileTime(copy, Sys.time())
  prune_copies(copy)
  normalizePath(copy, "/", mustWork = TRUE)
}

# Another version's copy can be made again at will, but an installer may still be reading a new one.
prune_copies <- function(current) {
  copies <- list.files(dirname(current), "^([0-9a-f]{32}|draft[0-9a-f]+)$", full.names = TRUE)
  idle <- difftime(Sys.time(), file.mtime(copies), units = "mins") > 30
  unlink(copies[which(idle & basename(copies) != basename(current))], recursive = TRUE)
}

setup_advice <- function(cause, source) {
  cause <- sub("[.]$", "", trimws(strsplit(cause, "\n")[[1]][1]))
  folder <- shQuote(tryCatch(writable_copy(source), error = function(error) source))
  python <- if (reticulate::py_available()) reticulate::py_config()
  automatic <- if (has_py_require() && is_python_chosen()) {
    "\nOr else choose no Python (unset RETICULATE_PYTHON), and reticulate will set one up."
  }
  recent <- !is.null(python) && python$version >= package_version("3.11")
  problem <- if (recent) {
    paste0("npivo cannot run in the Python at ", python$python, " (", cause, ").\n")
  } else {
    if (!is.null(python)) cause <- paste(python$python, "is version", python$version)
    paste0("npivo needs Python 3.11 or later, and could not start one (", cause, ").\n")
  }
  remedy <- if (recent && is_environment(python$python)) {
    command <- c(shQuote(python$python), " -m pip install ", folder)
    c("Run this in a terminal, then restart R:\n  ", command)
  } else {
    c(
      "Run this in a terminal:\n  ", if (recent) shQuote(python$python) else "python3",
      " -m venv ~/npivo-python\n  ~/npivo-python/bin/python -m pip install ", folder,
      "\nThen add RETICULATE_PYTHON=~/npivo-python/bin/python to ~/.Renviron, and restart R."
    )
  }
  paste(c(problem, remedy, automatic), collapse = "")
}

# A system's own Python may refuse to install anything.
is_environment <- function(python) {
  homes <- c(dirname(python), dirname(dirname(python)))
  any(file.exists(outer(homes, c("pyvenv.cfg", "conda-meta"), file.path)))
}
