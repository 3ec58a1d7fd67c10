"""Coin betting with a known horizon."""

from dataclasses import replace

from sympy import (
    log,
    loggamma,
    sqrt,
)

from regretlab.reference.claims import Bound, ProofStep, Status
from regretlab.reference.formulas.statistics import (
    KL,
    plus,
    prior,
    published,
    r,
    total,
)
from regretlab.reference.symbols import T, symbol, t

SOURCE = "Orabona and Pál (2016)"
(W, G), horizon = published("W G"), symbol("horizon")

COIN_BETTING = Bound(
    "coin-betting",
    sqrt(3 * horizon * (3 + KL)),
    conditions=horizon >= T,
    source=f"{SOURCE}, Corollary 6",
    status=Status.PRINTED,
    algorithms=("coin-betting",),
    any_prior=True,
)
COIN_BETTING_STEP = ProofStep(
    "coin-betting-step",
    total(prior * W[t - 1]),
    lower=total(prior * W[t]),
    # Only the bets against an expert that then does well are lost.
    rewritten=total(prior * plus(-W[t - 1] * G[t - 1] / (t + horizon / 2)) * plus(r)),
    source=f"{SOURCE}, proof of Corollary 6",
    status=Status.DERIVED,
    algorithms=("coin-betting",),
    any_prior=True,
    note="W[t] is the expert's wealth, and G[t] the sum of its coins.",
)
_first = 1 + horizon / 2
_n = _first + t
COIN_BETTING_WEALTH_STEP = replace(
    COIN_BETTING_STEP,
    id="coin-betting-wealth-step",
    bound=log(W[t]),
    lower=t * log(2)
    + loggamma(_first)
    - 2 * loggamma(_first / 2)
    - loggamma(_n)
    + loggamma((_n + G[t]) / 2)
    + loggamma((_n - G[t]) / 2),
    rewritten=None,
    note="The wealth is at least the shifted Krichevsky-Trofimov potential.",
)
