# Run from the project's root. lintr finds the package's own functions in its loaded namespace.
pkgload::load_all("r_bridge", quiet = TRUE)
options(lintr.linter_file = normalizePath("r_bridge/.lintr"))
files <- c(
  Sys.glob(c("r_bridge/R/*.R", "r_bridge/tools/*.R", "npivo/r/*.R")),
  c("vignettes/r.qmd", "vignettes/mendelian.qmd"),
  list.files("r_bridge/tests", "[.]R$", recursive = TRUE, full.names = TRUE)
)
lints <- Filter(length, lapply(files, lintr::lint))
for (each in lints) print(each)
cat("lintr:", sum(lengths(lints)), "lints in", length(files), "files\n")
quit(status = as.integer(length(lints) > 0))
