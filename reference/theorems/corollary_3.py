"""Corollary 3: small losses. As printed, it lacks a factor 2 under the root and a factor m0 outside."""

from dataclasses import replace

from sympy import E, exp, log, sqrt

from regretlab.reference.algorithms.tunings import COROLLARY_3 as TUNING
from regretlab.reference.algorithms.tunings import B
from regretlab.reference.claims import Bound, BudgetedBound, Status
from regretlab.reference.symbols import L0, U0, L, d, eta, m0
from regretlab.reference.theorems.theorem_2 import BRACKET

COROLLARY_3_LINEAR = Bound(
    "corollary-3-linear",
    (eta * L + BRACKET) / (1 - exp(-eta)) - L,
    source="Section 7.1",
    status=Status.DERIVED,
    losses="any-range",
    algorithms=("fixed-share", "hedge"),
    non_negative=True,
    any_prior=True,
    note="The bound behind corollary-3, for any eta and alpha.",
)

COROLLARY_3 = BudgetedBound(
    "corollary-3",
    sqrt(2 * L0 * B) + B,
    source="Corollary 3",
    status=Status.CORRECTED,
    losses="any-range",
    algorithms=("fixed-share",),
    conditions=(m0 <= U0,),
    tuning=TUNING,
    non_negative=True,
)

g = log(E * d * U0 / m0)

COROLLARY_3_PRINTED = replace(
    COROLLARY_3,
    id="corollary-3-printed",
    bound=sqrt(L0 * m0 * g) + g,
    status=Status.FALSE,
    note="The paper gives no tuning. This is corollary-3's; with T = 1 the claim fails under every tuning.",
)
