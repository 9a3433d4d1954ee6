# The R side of embedded.py. It shares one environment with the R package's code.

package <- environment()
package$exports <- character()

load_package <- function(folder, transport) {
  for (file in list.files(file.path(folder, "R"), "[.]R$", full.names = TRUE)) {
    sys.source(file, package)
  }
  options(npivo.transport = transport)
  directives <- list(
    export = function(name) package$exports <- c(package$exports, as.character(substitute(name))),
    S3method = function(generic, class) register(substitute(generic), substitute(class)),
    importFrom = function(from, ...) {
      owner <- as.character(substitute(from))
      for (name in as.character(substitute(...()))) package[[name]] <- getExportedValue(owner, name)
    }
  )
  lines <- as.list(parse(file.path(folder, "NAMESPACE.R")))
  imports_first <- order(vapply(lines, function(line) line[[1]] != "importFrom", TRUE))
  for (line in lines[imports_first]) eval(line, directives)
}

register <- function(generic, class) {
  home <- package
  if (is.call(generic)) {
    if (!requireNamespace(as.character(generic[[2]]), quietly = TRUE)) {
      return()
    }
    home <- asNamespace(as.character(generic[[2]]))
    generic <- generic[[3]]
  }
  method <- package[[paste(generic, class, sep = ".")]]
  registerS3method(as.character(generic), as.character(class), method, home)
}

attach_exports <- function() {
  if (!"npivo" %in% search()) attach(mget(package$exports, package), name = "npivo")
}

export_object <- function(value, by_name) {
  if (by_name) {
    if (!exists(value, globalenv())) package$abort("R has no object called '", value, "'.")
    value <- get(value, globalenv())
  }
  if (inherits(value, "npivo")) {
    return(package$pack(list(fit = list(token = value$handle$token, state = value$state))))
  }
  if (!is.data.frame(value)) {
    package$abort("This is a ", class(value)[1], ", not a data frame or an npivo fit.")
  }
  frame <- package$plain_frame(value)
  if (.row_names_info(value) > 0) row.names(frame) <- row.names(value)
  notices <- package$label_notices(value, Filter(length, lapply(value, package$value_labels)))
  package$pack(list(frame = frame, notices = as.list(notices)))
}

import_object <- function(bytes, is_fit) {
  value <- unserialize(bytes)
  if (!is_fit) {
    return(value)
  }
  attach_exports()
  package$new_fit(value)
}
