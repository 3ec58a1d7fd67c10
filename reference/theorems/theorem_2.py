"""Theorem 2: Fixed Share, and Hedge as its case alpha = 0."""

from dataclasses import replace

from sympy import log

from regretlab.reference.claims import Bound, Status
from regretlab.reference.symbols import K, U, alpha, d, delta, eta, m, u1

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
