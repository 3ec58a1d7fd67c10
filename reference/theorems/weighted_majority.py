"""The mistake bound of Weighted Majority, and of Halving as its case beta = 0."""

from sympy import Rational, floor, log

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.formulas.statistics import KL, lhat, plus, published, summed
from regretlab.reference.symbols import L, symbol, t

SOURCE = "Littlestone and Warmuth (1994)"
(lost,), beta = published("lost"), symbol("beta")
mistake = floor(lhat + Rational(1, 2))

WEIGHTED_MAJORITY = Bound(
    "weighted-majority",
    (KL + L * log(1 / beta)) / log(2 / (1 + beta)),
    lower=summed(mistake),
    against="fixed",
    source=SOURCE,
    status=Status.DERIVED,
    losses="binary",
    algorithms=("weighted-majority",),
    any_prior=True,
    note="The left side counts the mistakes of the vote, and a tied vote is one.",
)
WEIGHTED_MAJORITY_STEP = ProofStep(
    "weighted-majority-step",
    lost[t],
    lower=(1 - beta) * mistake / 2,
    rewritten=(1 - beta) * plus(lhat - mistake / 2),
    source=SOURCE,
    status=Status.DERIVED,
    losses="binary",
    algorithms=("weighted-majority",),
    any_prior=True,
    note="lost[t] is the share of the total weight that round t takes away.",
)
