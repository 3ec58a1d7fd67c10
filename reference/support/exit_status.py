"""The statuses that commands end with, and that results report. docs/audit.md explains them."""

NOTHING_WRONG, SOMETHING_WRONG, BAD_INPUT, UNDECIDED = range(4)
INTERNAL_ERROR, INTERRUPTED, CLOSED_PIPE = 70, 130, 141
# Plus the number of the signal.
SIGNALLED = 128
