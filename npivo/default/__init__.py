"""The default estimator: stage I, the columns of f, and stage II."""
