"""A fitted f as an expression in plain data, which outlives the estimator that made it."""
