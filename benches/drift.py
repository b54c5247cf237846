"""Where the benchmark pair differs, and how its timestamps follow from the row number."""

# Of every 4,000 rows one is removed, one is added, one changes status and one changes amount.
PERIOD, REMOVED, STATUS, AMOUNT = 4000, 7, 1009, 2003

# `updated_at` is the row number times the step, modulo this many seconds, after the start of 2020.
SECONDS, SECONDS_STEP = 170_000_000, 9973

# The Delta table whose versions are compared has this many files, each added by one version. The next rewrites one.
DELTA_FILES = 50
