"""The letters that claims are written in.

R is the generalized shifting regret, sum_t (|u_t| p_t.l_t - u_t.l_t), against a comparator u in R_+^(d x T).
"""

from functools import lru_cache
from typing import Any

import sympy
from sympy.printing.precedence import precedence


def symbol(name: str) -> sympy.Symbol:
    """The one symbol of this name, so that parsed and written formulas match."""
    return sympy.Symbol(name, real=True)


def _symbols(names: str) -> list[sympy.Symbol]:
    return [symbol(name) for name in names.split()]


d, T, t, s = _symbols("d T t s")
eta, alpha, epsilon, gamma = _symbols("eta alpha epsilon gamma")

# The comparator: |u_1|, mass entered later, mass kept, all mass, loss, sum_j max_t u_jt, switches of a path.
u1, m, K, U, L, n, k = _symbols("u1 m K U L n k")
COMPARATOR_TOTALS = (u1, m, K, U, L, n, k)
# Budgets on u1 + m, U and L; a window's length.
m0, U0, L0, tau0 = _symbols("m0 U0 L0 tau0")
# Of the shared weights w_t: the largest sum, and the largest fall from one round to the next.
Z, C = _symbols("Z C")

# By round: the parameters, |u_t|, and D_t = sum_j (u_jt - u_j,t-1)_+.
etas, alphas, norm, D = (sympy.IndexedBase(name, real=True) for name in ("eta", "alpha", "norm", "D"))

# Within round t, for one expert j: p_jt, p_j,t+1, v_jt, v_j,t+1 and l_jt.
p, p_next, v, v_next, expert_loss = _symbols("p_jt p_next v_jt v_next l_jt")
# Within round t: the learner's p_t.l_t, and N_t, the sum that normalises the loss update.
learner_loss, N = _symbols("lhat_t N_t")
# How far rounding can have moved one round's losses from those of the loss function.
delta = symbol("delta")


class h(sympy.Function):  # type: ignore[misc]
    """The binary entropy, in nats."""

    @classmethod
    def eval(cls, x: sympy.Expr) -> sympy.Expr | None:
        if x.is_Rational and not 0 < x < 1:
            return sympy.Integer(0) if x in (0, 1) else sympy.nan
        return None

    def written_out(self) -> sympy.Expr:
        (x,) = self.args
        return -x * sympy.log(x) - (1 - x) * sympy.log(1 - x)

    def _eval_expand_func(self, **hints: object) -> sympy.Expr:
        return self.written_out()

    def _eval_evalf(self, bits: int) -> sympy.Expr:
        return self.written_out()._eval_evalf(bits)


class expm1(sympy.Function):  # type: ignore[misc]
    """exp(x) - 1, which keeps its digits near 0."""

    def _eval_expand_func(self, **hints: object) -> sympy.Expr:
        return sympy.exp(self.args[0]) - 1


class log1p(sympy.Function):  # type: ignore[misc]
    """log(1 + x), which keeps its digits near 0."""

    def _eval_expand_func(self, **hints: object) -> sympy.Expr:
        return sympy.log(1 + self.args[0])


class Held(sympy.Function):  # type: ignore[misc]
    """Its argument, which SymPy cannot see into, and so cannot simplify by a sign that it took from floats."""

    is_real = True
    is_number = False

    @property
    def precedence(self) -> int:
        return int(precedence(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.Integer(1)

    def _eval_expand_func(self, **hints: object) -> sympy.Expr:
        return self.args[0]

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.args[0]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        inner = printer._print(self.args[0])
        return str(inner) if exp is None else rf"\left({inner}\right)^{{{exp}}}"


class Binder:
    """A function inside which some letters have a meaning of their own."""

    def letters(self) -> frozenset[str]:
        raise NotImplementedError


def letters_of(*formulas: sympy.Basic) -> frozenset[str]:
    """The names in some formulas, with a sequence x as "x[]". The index of a sum is left out."""
    return frozenset().union(*map(_letters, formulas))


@lru_cache(maxsize=4096)
def _letters(node: sympy.Basic) -> frozenset[str]:
    if isinstance(node, Binder):
        return node.letters()
    if node.is_Indexed:
        return letters_of(*node.indices) | {f"{node.base.name}[]"}
    if node.is_Symbol:
        return frozenset({node.name})
    if isinstance(node, sympy.Sum):
        ends = (end for _, *both in node.limits for end in both)
        return letters_of(node.function, *ends) - {index.name for index in node.variables}
    return letters_of(*node.args)
