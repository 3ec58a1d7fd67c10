"""The ways in which a request can end without a result."""


class InputError(ValueError):
    """The input is malformed or past a stated limit. The message names the cause."""


class UndefinedError(InputError):
    """A formula certainly has no value on this data. More digits would not help."""


class PrecisionError(ArithmeticError):
    """The digits asked for could not be certified below the precision cap."""
