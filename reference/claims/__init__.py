"""The kinds of claim. The claims themselves are in `theorems`."""

from regretlab.reference.claims.base import Claim, Status
from regretlab.reference.claims.bound import Bound
from regretlab.reference.claims.budgeted import BudgetedBound
from regretlab.reference.claims.evidence import Evidence
from regretlab.reference.claims.findings import Finding, Sides, Verdict
from regretlab.reference.claims.proof_step import ProofStep
from regretlab.reference.claims.round_inequality import RoundInequality

__all__ = [
    "Bound",
    "BudgetedBound",
    "Claim",
    "Evidence",
    "Finding",
    "ProofStep",
    "RoundInequality",
    "Sides",
    "Status",
    "Verdict",
]
