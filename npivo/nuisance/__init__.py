"""What both estimators learn on the way to f: samples, means given the covariates, jackknives."""
