"""Polynomial weights, regret matching and regret matching plus."""

from dataclasses import replace

from sympy import (
    Abs,
    Eq,
    Expr,
    Piecewise,
    sign,
    sqrt,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import (
    final,
    past,
    plus,
    published,
    r,
    so_far,
    summed,
    total,
)
from regretlab.reference.symbols import T, d, s, symbol, t

(P,), order = published("P"), symbol("order")


def _norm_squared(x: Expr) -> Expr:
    return total(x**order) ** (2 / order)


_size = (order - 1) * _norm_squared(Abs(r))
POLYNOMIAL = Bound(
    "polynomial",
    sqrt((order - 1) * summed(_norm_squared(Abs(r)))),
    against="fixed",
    source="Cesa-Bianchi and Lugosi (2006), Corollary 2.1",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("polynomial",),
)
POLYNOMIAL_WORST_CASE = replace(
    POLYNOMIAL, id="polynomial-worst-case", bound=sqrt((order - 1) * T * d ** (2 / order)), losses="any-range"
)
_rise = _norm_squared(plus(so_far(r))) - _norm_squared(plus(past(r)))
# At order 2, total(plus(past(r)) * r) = 0 leaves a difference of two squares. Otherwise only a constant round ties.
_squares = total(plus((plus(past(r)) + r) ** 2 - plus(so_far(r)) ** 2))
POLYNOMIAL_STEP = ProofStep(
    "polynomial-step",
    _size,
    lower=_rise,
    rewritten=Piecewise((_squares, Eq(order, 2)), (sign(s) * (_size - _rise), True)),
    source=POLYNOMIAL.source,
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("polynomial",),
)

REGRET_MATCHING_PLUS = Bound(
    "regret-matching-plus",
    sqrt(final(so_far(total(r**2)))),
    against="intervals",
    source="Tammelin, Burch, Johanson and Bowling (2015)",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("regret-matching-plus",),
    note="The sum under the root is over all rounds, not over the interval.",
)
REGRET_MATCHING_PLUS_WORST_CASE = replace(
    REGRET_MATCHING_PLUS, id="regret-matching-plus-worst-case", bound=sqrt(T * d), losses="any-range", note=""
)
REGRET_MATCHING_PLUS_STEP = ProofStep(
    "regret-matching-plus-step",
    total(r**2),
    lower=total(P[t] ** 2 - P[t - 1] ** 2),
    rewritten=total(plus(-P[t - 1] - r) ** 2),
    source=REGRET_MATCHING_PLUS.source,
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("regret-matching-plus",),
)
