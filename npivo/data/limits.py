"""The sizes of data that npivo takes. Beyond them it refuses before it allocates."""

MIN_ROWS = 10
MAX_ROWS_IN_MEMORY = 200_000_000  # a Dask frame has no limit
MAX_CELLS_IN_MEMORY = 2_000_000_000  # rows times encoded columns, at 8 bytes each
MAX_COLUMNS = 2000  # after each level of a factor that is not absorbed has become a column

# Text with more levels is taken for an identifier, unless C() or a category dtype declares it.
MAX_UNDECLARED_LEVELS = 200
# A factor with more levels is held as codes. As a covariate it is then additive in the model, and
# as an instrument it acts through the mean treatment of each level's other rows.
MAX_DENSE_LEVELS = 200
MAX_ABSORBED_LEVELS = 200_000

MAX_GROUPS = 500  # for by=
MAX_WAYS = 4  # of clustering
MAX_LAGS = 5000
