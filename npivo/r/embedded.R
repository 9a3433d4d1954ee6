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

# As R does for an installed package, a method for another's generic waits until that one loads.
register <- function(generic, class) {
  name <- as.character(if (is.call(generic)) generic[[3]] else generic)
  method <- package[[paste(name, class, sep = ".")]]
  add_to <- function(home) registerS3method(name, as.character(class), method, home)
  if (!is.call(generic)) {
    return(add_to(package))
  }
  owner <- as.character(generic[[2]])
  setHook(packageEvent(owner, "onLoad"), function(...) add_to(asNamespace(owner)))
  if (isNamespaceLoaded(owner)) add_to(asNamespace(owner))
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
    fit <- list(token = value$handle$token, state = value$state)
    return(package$pack(c(list(fit = fit), package$python_terms(value))))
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
