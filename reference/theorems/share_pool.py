"""What `share-pool` guarantees: the sum of a Fixed Share bound for its master and one for a learner."""

from sympy import Expr, IndexedBase, Max, Rational, Sum, log, sqrt

from regretlab.reference.algorithms.share_pool import LEARNERS, MASTER_SHARE, SETTLING_SHARE
from regretlab.reference.claims import Bound, Status
from regretlab.reference.symbols import D, T, d, norm, t

# What round t's losses were divided by, and their range then; the master's rate, and its losses' range.
scale, rho, master_rate, mu = (IndexedBase(name, real=True) for name in ("scale", "rho", "lambda", "mu"))


def _layer(items: Expr, rate: Expr, share: Expr, spread: Expr) -> Expr:
    """One round's term for Fixed Share on `items` things, with rates and shares that vary."""
    price = scale[t] / rate
    rise = Max(price - price.subs(t, t - 1), 0, evaluate=False)
    entering = (D[t] * price + (norm[t] - D[t]) * rise) * log(items / share)
    return entering + norm[t] * (price * log(1 / (1 - share)) + scale[t] * rate * spread**2 / 8)


SHARE_POOL = Bound(
    "share-pool",
    Sum(_layer(LEARNERS, master_rate[t], Rational(MASTER_SHARE) / t, mu[t]), (t, 1, T))
    + Sum(_layer(d, 1 / sqrt(t), Rational(SETTLING_SHARE) / t, rho[t]), (t, 1, T)),
    source="docs/forecasts.md",
    status=Status.DERIVED,
    losses="any-range",
    algorithms=("share-pool",),
    any_prior=True,
    note="scale, rho, lambda and mu are measured on the run, with scale[0] = 0 and D[1] = 0.",
)
