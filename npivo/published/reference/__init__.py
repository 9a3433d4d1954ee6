"""A second fit on the published estimator's kernels, which gives its effects and its intervals.

The published f is biased by both penalties and by the noise in its predicted features, and shrinks
covariates into false instruments. This fit solves E[q (y - f)] = 0 by `npivo.instrumental`.
"""
