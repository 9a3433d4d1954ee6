"""The sizes of data that npivo takes. Beyond them it refuses before it allocates."""

MIN_ROWS = 10
MAX_ROWS_IN_MEMORY = 200_000_000  # a Dask frame has no limit
MAX_CELLS_IN_MEMORY = 2_000_000_000  # rows times encoded columns, at 8 bytes each
MAX_COLUMNS = 2000  # after each level of a factor that is not absorbed has become a column

# Text with more levels is taken for an identifier, unless C() or a category dtype declares it.
MAX_UNDECLARED_LEVELS = 200
# Factors with more levels than these are absorbed: held as codes, and additive in the model.
MAX_DENSE_LINEAR_LEVELS = 50
MAX_DENSE_COVARIATE_LEVELS = 200
MAX_ABSORBED_LEVELS = 200_000

MAX_GROUPS = 500  # for by=
MAX_LAGS = 5000
