"""What a bound's slack is measured against.

Regret over the bound is a poor guide: most false bounds are nearly tight somewhere that they hold, because one
true term dominates there. Slack over one term leads instead to where that term matters. Its sign is the same.
"""

from collections.abc import Iterator
from dataclasses import replace

import sympy

from regretlab.reference.claims import Claim, RoundInequality

_MOST = 12


def halvings(claim: Claim) -> list[Claim]:
    """The claim with its whole bound halved, and then with each term halved. A term's size is twice the fall."""
    terms = [] if isinstance(claim, RoundInequality) else _with_a_term_halved(claim.bound)
    bounds = list(dict.fromkeys([claim.bound / 2, *terms]))
    return [replace(claim, bound=bound) for bound in bounds[:_MOST]]


def _with_a_term_halved(node: sympy.Expr) -> Iterator[sympy.Expr]:
    if node.is_Add:
        yield from (node - term / 2 for term in node.args)
    if node.is_Add or node.is_Mul:
        parts = node.args
    else:
        parts = node.args[:1] if isinstance(node, sympy.Sum) or (node.is_Pow and node.exp.is_positive) else ()
    for index, part in enumerate(parts):
        for halved in _with_a_term_halved(part):
            yield node.func(*node.args[:index], halved, *node.args[index + 1 :])
