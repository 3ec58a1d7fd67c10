"""Mixing past posteriors: an expert that returns pays for the pre-weights from when it left."""

from sympy import Sum, log

from regretlab.reference.claims import Status
from regretlab.reference.claims.return_bound import ReturnBound, beta, c
from regretlab.reference.symbols import T, U, d, eta, n, s, t

PAST_POSTERIORS = ReturnBound(
    "past-posteriors",
    n * log(d) / eta + eta * U / 8 + Sum(c[s, t] * log(1 / beta[t, s]), (s, 1, t), (t, 2, T)) / eta,
    source="Section 7.2, after Bousquet and Warmuth",
    status=Status.DERIVED,
    losses="any-range",
    algorithms=("past-posteriors",),
    any_prior=True,
    note="c[s, t] is the mass that is on in round t and was last on in round s - 1 (never, for s = 1).",
)
