"""Theorem 2: Fixed Share, and Hedge as its case alpha = 0."""

from dataclasses import replace

from sympy import log

from regretlab.reference.claims import Bound, Status
from regretlab.reference.claims.telescoping import TelescopingBound
from regretlab.reference.formulas.statistics import published, summed
from regretlab.reference.symbols import K, U, alpha, d, delta, eta, m, s, t, u1

BRACKET = u1 * log(d) + m * log(d / alpha) + K * log(1 / (1 - alpha))

THEOREM_2 = Bound(
    "theorem-2",
    BRACKET / eta + eta * U / 8,
    source="Theorem 2",
    status=Status.PRINTED,
    losses="any-range",
    algorithms=("fixed-share", "hedge"),
    any_prior=True,
)

THEOREM_2_SHARP = replace(
    THEOREM_2,
    id="theorem-2-sharp",
    bound=(u1 * log(d) + m * log(d / alpha) + K * log(1 / (1 - alpha + alpha / d))) / eta + eta * U / 8,
    status=Status.DERIVED,
    note="A staying expert gets its own share back too.",
)

THEOREM_2_EXP_CONCAVE = replace(
    THEOREM_2,
    id="theorem-2-exp-concave",
    bound=BRACKET / eta + delta * U,
    source="Theorem 2, footnote 2",
    status=Status.DERIVED,
    losses=(None, None),
    exp_concave=True,
)

THEOREM_2_RANGE = replace(
    THEOREM_2,
    id="theorem-2-range",
    bound=BRACKET / eta + eta * summed(s**2) / 8,
    status=Status.DERIVED,
    losses=(None, None),
    note="Hoeffding's lemma is applied to each round's own range.",
)

THEOREM_2_GAP = TelescopingBound(
    "theorem-2-gap",
    BRACKET / eta + summed(published("gap")[0][t]),
    source="Theorem 2",
    status=Status.DERIVED,
    losses=(None, None),
    algorithms=THEOREM_2.algorithms,
    any_prior=True,
    note="gap[t] is the mixability gap lhat + ln(avg(exp(-eta l)))/eta, which Lemma 1 bounds by eta/8.",
)
