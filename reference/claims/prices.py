"""What a linear bound charges for one expert being on: the bound's partial derivatives."""

from functools import cache
from typing import NamedTuple

import sympy

from regretlab.reference.symbols import COMPARATOR_TOTALS, D, K, L, U, k, m, n, norm, t, u1


class Prices(NamedTuple):
    """Formulas in the parameters and t. The bound is `constant` plus what a comparator is charged."""

    first: sympy.Expr  # for being on in round 1
    enter: sympy.Expr  # for coming on in a later round
    stay: sympy.Expr  # for staying on
    once: sympy.Expr  # for being used at all
    per_loss: sympy.Expr
    constant: sympy.Expr


@cache
def prices_of(bound: sympy.Expr) -> Prices | None:
    """None unless the bound is linear in u1, m, K, U, L, n and, inside sums up to T, in |u_t| and D_t."""
    sums = {each: sympy.Dummy() for each in bound.atoms(sympy.Sum) if each.has(norm, D)}
    outer = bound.xreplace(sums)
    letters = (*COMPARATOR_TOTALS, *sums.values())
    slope = {letter: outer.diff(letter) for letter in letters}
    kinked = any(part.has(*letters) for part in outer.atoms(sympy.Max, sympy.Min, sympy.Abs))
    if kinked or outer.has(k, norm, D) or any(each.has(*letters) for each in slope.values()):
        return None
    first, enter, stay = (sympy.expand_mul(slope[letter] + slope[U]) for letter in (u1, m, K))
    for each, letter in sums.items():
        ((index, start, end),) = each.limits
        per_norm, per_entry = (slope[letter] * each.function.diff(part[t]) for part in (norm, D))
        rest = each.function.xreplace({norm[t]: 0, D[t]: 0})
        if (index, str(end)) != (t, "T") or start not in (1, 2) or rest != 0:
            return None
        if sympy.Tuple(per_norm, per_entry).has(norm, D, *letters):
            return None
        first += per_norm if start == 1 else 0
        enter += sympy.expand_mul(per_norm + per_entry)
        stay += per_norm
    constant = outer.xreplace(dict.fromkeys(letters, sympy.Integer(0)))
    return Prices(first, enter, stay, slope[n], slope[L], constant)
