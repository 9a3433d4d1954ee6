"""Regression on sums of kernels, and its tuning. It knows nothing of instruments."""
