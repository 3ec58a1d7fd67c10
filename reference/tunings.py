"""The corollaries' choices of eta and alpha, as formulas."""

from sympy import log, sqrt

from regretlab.reference.symbols import L0, U0, d, h, m0

B = m0 * log(d) + U0 * h(m0 / U0)

COROLLARY_1 = {"alpha": m0 / U0, "eta": sqrt(8 * B / U0)}
COROLLARY_3 = {"alpha": m0 / U0, "eta": log(1 + sqrt(2 * B / L0))}
