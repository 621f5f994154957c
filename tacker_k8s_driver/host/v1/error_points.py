"""How far an operation has come, which decides what its retry and rollback do."""

from enum import IntEnum


class ErrorPoint(IntEnum):
    BEFORE_GRANT = 0
    GRANTED = 1
    # Nothing is written. The retry of a whole heal deletes again from here.
    BEFORE_CLUSTER = 3
    # From this one on, a rollback calls the driver.
    AT_CLUSTER = 4
    # Only the package's last script is still to run.
    AFTER_CLUSTER = 6
