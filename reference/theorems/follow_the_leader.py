"""Follow the Leader, AdaHedge and FlipFlop."""

from typing import Any

from sympy import Expr, Piecewise, Rational, log, sign, sqrt

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.claims.loss_classes import REAL_LOSSES
from regretlab.reference.formulas.statistics import (
    S,
    Var,
    behind,
    final,
    l,
    lowest,
    past,
    plus,
    published,
    r,
    so_far,
    summed,
    total,
)
from regretlab.reference.symbols import alpha, d, s, symbol, t

SOURCE = "de Rooij, van Erven, Grünwald and Koolen (2014)"
gap, changed, Flip, Flop = published("gap changed Flip Flop")
phi, Gap = symbol("phi"), summed(gap[t])

# With Lo and Hi the sums of each round's least and largest loss, these are L* - Lo, Hi - Lo and N.
best, spread = final(lowest(so_far(behind(l)))), summed(s)
N = Piecewise((S * plus(spread - best) * best / spread, spread > 0), (0, True))
leads = 1 - sign(behind(past(l)))
ftl_regret = summed(total(leads * behind(l)) / total(leads)) - best


def _bound(name: str, algorithm: str, formula: Expr, place: str, **more: Any) -> Bound:
    usual: dict[str, Any] = {"status": Status.PRINTED, "against": "fixed", "losses": REAL_LOSSES}
    usual["abbreviations"] = {"N": N, "B": best, "S": S, "Var": Var}
    return Bound(name, formula, source=f"{SOURCE}, {place}", algorithms=(algorithm,), **usual | more)


FTL = _bound(
    "ftl",
    "ftl",
    S * summed(changed[t]),
    "Lemma 10",
    note="changed[t] is 1 if a leader stops being one in round t.",
)
FTL_GAP = _bound(
    "ftl-gap",
    "ftl",
    Gap,
    "Lemma 10",
    rewritten=plus(summed(behind(l)) - best),
    note="It is an equality for the best expert.",
)
FTL_STEP = ProofStep(
    "ftl-step",
    s * changed[t],
    lower=gap[t],
    rewritten=changed[t] * plus(s - gap[t]),
    source=f"{SOURCE}, Lemma 10",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("ftl",),
)

ADAHEDGE_GAP = _bound("adahedge-gap", "adahedge", 2 * Gap, "Lemma 3")
ADAHEDGE_GAP_SQUARED = _bound(
    "adahedge-gap-squared", "adahedge", Var * log(d) + (1 + 2 * log(d) / 3) * S * Gap, "Lemma 5", lower=Gap**2
)
ADAHEDGE_VARIANCE = _bound(
    "adahedge-variance", "adahedge", 2 * sqrt(Var * log(d)) + S * (2 + 4 * log(d) / 3), "Theorem 6"
)
ADAHEDGE_RANGE = _bound(
    "adahedge-range", "adahedge", sqrt(summed(s**2) * log(d)) + S * (2 + 4 * log(d) / 3), "Corollary 9"
)
_ABOUT_N = "N is S (Hi - L*)(L* - Lo)/(Hi - Lo), where Lo and Hi sum each round's least and largest loss."
ADAHEDGE = _bound(
    "adahedge", "adahedge", 2 * sqrt(N * log(d)) + S * (2 + 16 * log(d) / 3), "Theorem 8", note=_ABOUT_N
)

c1 = phi / (phi - 1) + phi / alpha + 2
FLIPFLOP = _bound(
    "flipflop",
    "flipflop",
    c1 * sqrt(N * log(d)) + c1 * S * ((c1 + Rational(2, 3)) * log(d) + sqrt(log(d)) + 1) + S,
    "Theorem 15",
    note=_ABOUT_N,
)
FLIPFLOP_FTL = _bound(
    "flipflop-ftl",
    "flipflop",
    (phi * alpha / (phi - 1) + 2 * alpha + 1) * ftl_regret + S * (phi / (phi - 1) + 2),
    "Theorem 15",
    note="The difference is the regret of Follow the Leader on the same losses.",
)
_allowed = Flip[t] + (2 + phi / (phi - 1)) * Flop[t]
FLIPFLOP_STEP = ProofStep(
    "flipflop-step",
    _allowed,
    lower=so_far(r),
    rewritten=(1 - sign(Flop[t])) * behind(so_far(l)) + sign(Flop[t]) * (_allowed - so_far(r)),
    source=f"{SOURCE}, proof of Theorem 15",
    status=Status.DERIVED,
    losses=REAL_LOSSES,
    algorithms=("flipflop",),
)
