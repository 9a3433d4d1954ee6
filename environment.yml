# Python, R and the tools that `make test` runs. The Makefile adds npivo and its test extra by pip.
name: npivo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - rpy2
  # reticulate is not built for R 4.6 yet.
  - r-base=4.5
  - r-reticulate
  - r-bit64
  - r-broom
  - r-fixest
  - r-generics
  - r-ggplot2
  - r-haven
  - r-ivreg
  - r-lintr
  - r-lmtest
  - r-marginaleffects
  - r-mgcv
  - r-modelsummary
  - r-roxygen2
  - r-sandwich
  - r-survey
  - r-testthat
  - r-withr
  # For the vignettes
  - quarto
  - r-knitr
  - r-rmarkdown
  - ipykernel
  - nbclient
  - pyyaml
