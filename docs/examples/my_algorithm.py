"""ML-Poly (Gaillard, Stoltz and van Erven, COLT 2014), defined outside the package, and a bound for it."""

from regretlab import Algorithm
from regretlab.reference import Bound


class MLPoly(Algorithm):
    ignores_shifts = ignores_order = True

    def init(self, ops, prior):
        return {"regret": 0 * prior, "squares": 0 * prior}

    def weights(self, ops, state):
        return ops.maximum(state["regret"], 0) / (1 + state["squares"])

    def update(self, ops, state, p, loss):
        r = ops.sum(p * loss) - loss
        return {"regret": state["regret"] + r, "squares": state["squares"] + r**2}


# Their Theorem 5, with T for the sum of an expert's squared regrets.
WORST_CASE = Bound("worst-case", "sqrt(d*(1 + log(1 + T))*(1 + T))", against="fixed", algorithms="MLPoly")
