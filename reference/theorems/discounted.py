"""Section 6: discounted regret and time-selection functions, through Corollary 1."""

from regretlab.reference.claims import Status
from regretlab.reference.claims.discount_bound import DiscountBound
from regretlab.reference.theorems.corollary_1 import COROLLARY_1

DISCOUNTED = DiscountBound(
    "discounted",
    COROLLARY_1.bound,
    source="Section 6",
    status=Status.DERIVED,
    losses="any-range",
    algorithms=("fixed-share",),
    tuning=COROLLARY_1.tuning,
    note="For monotone discounts this is of order sqrt(U0 ln U0), not sqrt(U0).",
)
