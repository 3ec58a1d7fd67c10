"""What a linear bound charges for one expert being on: its coefficients, read off the formula's structure."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import sympy

from regretlab.reference.claims.notation import COMPARATOR_LETTERS
from regretlab.reference.formulas.statistics import summed
from regretlab.reference.symbols import D, Held, K, L, T, U, letters_of, m, n, norm, t, u1

# The key of a linear form's constant term.
ONE = sympy.Integer(1)
_ZERO = sympy.Integer(0)


class Prices(NamedTuple):
    """Formulas in the parameters and t. The bound is `constant` plus what a comparator is charged."""

    first: sympy.Expr  # for being on in round 1
    enter: sympy.Expr  # for coming on in a later round
    stay: sympy.Expr  # for staying on
    once: sympy.Expr  # for being used at all
    per_loss: sympy.Expr
    constant: sympy.Expr
    statistics: sympy.Expr  # a sum of multiples of `summed`


def linear_form(formula: sympy.Expr, unknowns: Collection[sympy.Expr]) -> dict[sympy.Expr, sympy.Expr] | None:
    """The coefficient of each unknown, and of ONE. None unless only sums and constant factors stand above them."""
    form = dict.fromkeys((ONE, *unknowns), _ZERO)

    def collect(node: sympy.Expr, factor: sympy.Expr) -> bool:
        if node in unknowns:
            form[node] += factor
        elif not node.has(*unknowns):
            form[ONE] += factor * node
        elif node.is_Add or isinstance(node, Held):
            return all(collect(term, factor) for term in node.args)
        elif node.is_Mul and len(varying := [part for part in node.args if part.has(*unknowns)]) == 1:
            return collect(varying[0], sympy.Mul(factor, *(part for part in node.args if part != varying[0])))
        else:
            return False
        return True

    return form if collect(formula, ONE) else None


@lru_cache(maxsize=1024)
def prices_of(bound: sympy.Expr) -> Prices | None:
    """None unless the bound is linear in u1, m, K, U, L, n, sum(...) and, inside sums up to T, |u_t| and D_t."""
    sums = [each for each in bound.atoms(sympy.Sum) if each.has(norm, D)]
    by_cell = bound.atoms(summed)
    slope = linear_form(bound, (u1, m, K, U, L, n, *sums, *by_cell))
    if slope is None:
        return None
    # Multiplied out, so that the infinite prices in (U - u1 - m) ln(1/(1 - alpha)) cancel.
    first, enter, stay = (sympy.expand_mul(slope[letter] + slope[U]) for letter in (u1, m, K))
    constant = slope[ONE]
    for each in sums:
        inner = linear_form(each.function, (norm[t], D[t]))
        if inner is None or each.limits not in (((t, 1, T),), ((t, 2, T),)):
            return None
        per_norm, per_entry = (slope[each] * inner[part[t]] for part in (norm, D))
        first += per_norm if each.limits[0][1] == 1 else 0
        enter += sympy.expand_mul(per_norm + per_entry)
        stay += per_norm
        constant += 0 if inner[ONE] == 0 else slope[each] * sympy.Sum(inner[ONE], *each.limits)
    coefficients = (first, enter, stay, slope[n], slope[L], constant)
    if letters_of(*coefficients, *(slope[each] for each in by_cell)) & COMPARATOR_LETTERS:
        return None
    return Prices(*coefficients, sympy.Add(*(slope[each] * each for each in by_cell)))
