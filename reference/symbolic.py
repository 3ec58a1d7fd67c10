"""SymPy's closed forms as a number system, for tiny cases. Comparisons take their signs from Arb."""

from functools import cmp_to_key, partial
from typing import Any

import sympy

from regretlab.reference.algebra import applied, sign
from regretlab.reference.arithmetic import Value
from regretlab.reference.numbers import Numbers


def _order(x: sympy.Expr, y: sympy.Expr) -> int:
    """Two numbers that agree to thousands of digits may stand in either order."""
    return sign(x - y) or 0


class Symbolic(Numbers):
    def __init__(self) -> None:
        larger, smaller, signum, floor = (
            partial(applied, each) for each in (sympy.Max, sympy.Min, sympy.sign, sympy.floor)
        )
        super().__init__(
            sympy.Rational, sympy.exp, sympy.log, sympy.sqrt, larger, smaller, signum, floor, lambda: sympy.pi
        )

    def number(self, value: Any) -> Value:
        return value if isinstance(value, sympy.Expr) else super().number(value)

    def abs(self, x: Value) -> Value:
        return x * self.sign(x)

    def rank(self, x: Value) -> Any:
        return cmp_to_key(_order)(x)
