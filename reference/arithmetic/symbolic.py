"""SymPy's closed forms as a number system, for tiny cases. Comparisons take their signs from Arb."""

from functools import cmp_to_key, partial
from typing import Any

import sympy

from regretlab.reference.arithmetic.number_systems import Numbers
from regretlab.reference.arithmetic.operations import Value
from regretlab.reference.formulas.algebra import applied, sign


def _order(x: sympy.Expr, y: sympy.Expr) -> int:
    """Two numbers that agree to thousands of digits may stand in either order."""
    return sign(x - y) or 0


class Symbolic(Numbers):
    def __init__(self) -> None:
        by_sign = {"larger": sympy.Max, "smaller": sympy.Min, "sign": sympy.sign, "floor": sympy.floor}
        super().__init__(
            sympy.Rational,
            **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "erf", "erfc")},
            **{name: partial(applied, function) for name, function in by_sign.items()},
            pi=lambda: sympy.pi,
        )

    def number(self, value: Any) -> Value:
        return value if isinstance(value, sympy.Expr) else super().number(value)

    def abs(self, x: Value) -> Value:
        return x * self.sign(x)

    def rank(self, x: Value) -> Any:
        return cmp_to_key(_order)(x)
