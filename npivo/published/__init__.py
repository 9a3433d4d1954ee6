"""Kernel 2SLS with observed covariates, as Shen et al. (2025) published it."""
