"""The balls that users' own code computes with.

Arb answers False to a comparison that it cannot decide, and gives a ball's midpoint to `float`. Either would
let a rule take a wrong turn in a run that is then certified. These balls do neither.
"""

from __future__ import annotations

import operator
import traceback
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from flint import arb

from regretlab.reference.arithmetic import Value
from regretlab.reference.numbers import BALLS, Numbers
from regretlab.reference.precision import PrecisionLostError
from regretlab.reference.shapes import Array


class UndecidedComparison(BaseException):
    """Not an `Exception`, which the rule might catch."""


def _ball(value: Any) -> Any:
    if type(value) is CheckedBall:
        return value.ball
    return BALLS.number(value) if isinstance(value, int | float | Fraction | np.number | arb) else None


def _operators(function: Callable[[arb, arb], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The method, and its reflection."""

    def forward(self: CheckedBall, other: Any) -> Any:
        ball = other.ball if type(other) is CheckedBall else _ball(other)
        return NotImplemented if ball is None else CheckedBall(function(self.ball, ball))

    def reflected(self: CheckedBall, other: Any) -> Any:
        ball = _ball(other)
        return NotImplemented if ball is None else CheckedBall(function(ball, self.ball))

    return forward, reflected


def _comparison(
    relation: Callable[[Any, Any], Any], opposite: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    def compare(self: CheckedBall, other: Any) -> Any:
        if (ball := _ball(other)) is None:
            return NotImplemented
        if ball is self.ball:
            return relation(0, 0)
        if relation(self.ball, ball) or opposite(self.ball, ball):
            return bool(relation(self.ball, ball))
        raise UndecidedComparison

    return compare


def _difference(x: arb, y: arb) -> arb:
    """One ball stands for one number, so max(v) - v is exactly 0 for a clear leader."""
    return BALLS.zero if x is y else x - y


def _quotient(x: arb, y: arb) -> arb:
    if y == 0:
        raise ZeroDivisionError("division by zero")
    return x / y


def _power(x: arb, y: arb) -> Any:
    return BALLS.power(x, int(y.unique_fmpz()) if y.is_integer() else y)


def _within_domain(name: str, outside: Callable[[arb], Any]) -> Callable[[CheckedBall], CheckedBall]:
    def function(x: CheckedBall) -> CheckedBall:
        if outside(x.ball):
            raise ValueError(f"{name}({x.ball.str(6, radius=False)}) is not a real number")
        return CheckedBall(getattr(x.ball, name)())

    return function


class CheckedBall:
    __slots__ = ("ball",)

    def __init__(self, ball: arb) -> None:
        self.ball = ball

    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(_difference)
    __mul__, __rmul__ = _operators(operator.mul)
    __truediv__, __rtruediv__ = _operators(_quotient)
    __pow__, __rpow__ = _operators(_power)
    __lt__, __ge__ = _comparison(operator.lt, operator.ge), _comparison(operator.ge, operator.lt)
    __gt__, __le__ = _comparison(operator.gt, operator.le), _comparison(operator.le, operator.gt)
    __eq__, __ne__ = _comparison(operator.eq, operator.ne), _comparison(operator.ne, operator.eq)
    # NumPy's functions of these names call them on an array of objects.
    log, sqrt = _within_domain("log", lambda x: x <= 0), _within_domain("sqrt", lambda x: x < 0)

    def exp(self) -> CheckedBall:
        return CheckedBall(self.ball.exp())

    def __neg__(self) -> CheckedBall:
        return CheckedBall(-self.ball)

    def __pos__(self) -> CheckedBall:
        return self

    def __abs__(self) -> CheckedBall:
        return CheckedBall(BALLS.abs(self.ball))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> float:
        raise TypeError("a certified number cannot become a float; use + - * / and the functions of ops")

    def __repr__(self) -> str:
        return repr(self.ball)


checked: Callable[[Value], Value] = np.frompyfunc(CheckedBall, 1, 1)
unchecked: Callable[[Value], Value] = np.frompyfunc(_ball, 1, 1)


def _lifted(function: Callable[..., Any]) -> Callable[..., CheckedBall]:
    return lambda *numbers: CheckedBall(function(*map(_ball, numbers)))


class CheckedBalls(Numbers):
    def __init__(self) -> None:
        super().__init__(
            lambda top, bottom: CheckedBall(BALLS.number(Fraction(top, bottom))),
            CheckedBall.exp,
            CheckedBall.log,
            CheckedBall.sqrt,
            *map(_lifted, (BALLS.larger, BALLS.smaller, arb.sgn, arb.floor, arb.pi)),
        )

    def rank(self, x: Value) -> Any:
        return x.ball

    def monotone(self, function: Callable[[Array], Value], vector: Array) -> Value:
        return CheckedBall(BALLS.monotone(lambda ends: _ball(function(checked(ends))), unchecked(vector)))


CHECKED_BALLS = CheckedBalls()


def undecided_comparison(error: UndecidedComparison, who: str, t: int) -> PrecisionLostError:
    """More digits may decide it. At the cap, the message says where the rule stuck."""
    frame, line = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") != __name__
        and not frame.f_globals.get("__name__", "").startswith("numpy.")
    ][-1]
    place = f"{Path(frame.f_code.co_filename).name}, line {line}"
    return PrecisionLostError(
        0, f"for round {t}, {who} compares two numbers that are equal or too close to tell apart ({place})"
    )
