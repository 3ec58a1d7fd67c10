"""The stated limits. Past one, a request is refused before the work starts."""

from math import isqrt

from regretlab.reference.errors import InputError

CELLS = 50_000_000
DIGITS = 5_000
CELL_DIGITS = 1_200
EXPONENT = 1_200
TABLE_BITS = 2**35
FORMULA_LENGTH = 2_000
POWER_BITS = 100_000
# rounds^2 x experts, for mixing rules and claims that look at the whole past
QUADRATIC_CELLS = 250_000_000
# (switches + 1) x rounds x experts, for the best path
PATH_CELLS = 2_000_000_000
# the same, for a bound against paths, whose program keeps more for each number of switches
SWITCHING_CELLS = 200_000_000
# rounds x bits of one weight, for a run in exact rationals that nobody asked for by name
RATIONAL_BITS = 20_000_000
PRECISION_BITS = 2**16
# cells x bits of precision, past which an algorithm whose balls keep widening has its state rounded
UNROUNDED_BITS = 2**27
# how many rounds such a run goes between two roundings
ROUNDS_A_ROUNDING = 16
# bits of one fraction in such an algorithm, when a run in exact rationals is asked for
FRACTION_BITS = 2**20


class LimitError(InputError):
    """The request may be sound, but it is too large."""


def is_past_limit(error: BaseException | None) -> bool:
    """Whether a limit caused this error, however its message was reworded on the way."""
    return error is not None and (isinstance(error, LimitError) or is_past_limit(error.__context__))


def precision_cap(cells: int) -> int:
    """The most bits that a run of this size may use, so that an exact tie cannot run for hours."""
    return min(PRECISION_BITS, 2**23 // isqrt(cells))


def require_within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"{what} is {size:,}, past the limit of {limit:,}")


def require_quadratic(rounds: int, experts: int, who: str) -> None:
    require_within(
        rounds**2 * experts, QUADRATIC_CELLS, f"{who} looks at every earlier round; rounds^2 x experts"
    )
