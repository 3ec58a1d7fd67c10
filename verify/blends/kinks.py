"""Where a formula in x passes from one smooth branch to another."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice

import sympy

from regretlab.reference.errors import InputError
from regretlab.reference.formulas.algebra import substitute
from regretlab.reference.problems.loss_functions import x
from regretlab.reference.symbols import Held

_STEPS = (sympy.sign, sympy.Heaviside)
_BRANCHING = (sympy.Abs, sympy.Max, sympy.Min, sympy.core.relational.Relational, *_STEPS)
# Branches multiply with each level of nesting. A kink that is left out costs digits, never correctness.
_MOST_SWITCHES = 200


def innermost_fork(formula: sympy.Basic) -> sympy.Basic | None:
    """A part that chooses a branch by x, and has no other such part inside."""
    forks = (part for part in sympy.postorder_traversal(formula) if isinstance(part, _BRANCHING))
    return next((fork for fork in forks if fork.has(x)), None)


def switches(fork: sympy.Basic) -> list[sympy.Expr]:
    """The formulas whose signs decide its branch."""
    parts = [unheld(part) for part in fork.args]
    if isinstance(fork, (sympy.Abs, *_STEPS)):
        return parts[:1]
    return [first - second for first, second in combinations(parts, 2)]


def branches(fork: sympy.Basic) -> list[sympy.Basic]:
    """What it can equal where no switch is 0."""
    if isinstance(fork, sympy.Abs):
        return [-fork.args[0], fork.args[0]]
    if isinstance(fork, _STEPS):
        return [sympy.S.NegativeOne if isinstance(fork, sympy.sign) else sympy.S.Zero, sympy.S.One]
    return [sympy.false, sympy.true] if fork.is_Relational else list(fork.args)


def with_branch(formula: sympy.Basic, fork: sympy.Basic, branch: sympy.Basic) -> sympy.Expr:
    """Built anew, so that SymPy's floats decide no sign on the way."""
    with sympy.evaluate(False):
        replaced = formula.xreplace({fork: branch})
    return substitute(replaced.replace(sympy.Piecewise, _first_open_piece), {})


def _first_open_piece(*pieces: sympy.Tuple) -> sympy.Expr:
    """Without the pieces whose conditions are now false. Once the first is true, it is the value."""
    possible = [(value, substitute(condition, {})) for value, condition in pieces]
    possible = [piece for piece in possible if piece[1] is not sympy.false]
    if not possible:
        raise InputError("the formula has no value here")
    return possible[0][0] if possible[0][1] is sympy.true else sympy.Piecewise(*possible, evaluate=False)


def unheld(formula: sympy.Expr) -> sympy.Expr:
    """Without the outer mark that hides an irrational constant from SymPy."""
    return unheld(formula.args[0]) if isinstance(formula, Held) else formula


@lru_cache(maxsize=64)
def kinks_of(formula: sympy.Expr) -> tuple[tuple[sympy.Expr, ...], tuple[sympy.Expr, ...]]:
    """Formulas in y for the zeros of its switches of degree 1 or 2 in x; and its other switches.

    Not every zero need be real, or be a kink.
    """
    solved = {switch: _zeros(switch) for switch in islice(_all_switches(formula), _MOST_SWITCHES)}
    zeros = dict.fromkeys(zero for each in solved.values() for zero in each or ())
    return tuple(zeros), tuple(switch for switch, each in solved.items() if each is None)


def _all_switches(formula: sympy.Basic) -> Iterator[sympy.Expr]:
    if (fork := innermost_fork(formula)) is not None:
        yield from switches(fork)
        for branch in branches(fork):
            yield from _all_switches(formula.xreplace({fork: branch}))


def _zeros(switch: sympy.Expr) -> list[sympy.Expr] | None:
    top = switch.replace(Held, lambda inside: inside).as_numer_denom()[0]
    slope = top.diff(x)
    if not top.is_polynomial(x) or slope.diff(x).has(x) or top.has(sympy.zoo, sympy.nan):
        return None
    a, b, c = slope.diff(x) / 2, slope.subs(x, 0), top.subs(x, 0)
    if a == 0:
        return [-c / b] if b != 0 else []
    root = sympy.sqrt(sympy.expand(b * b - 4 * a * c))
    return [] if root.has(sympy.I) else [sympy.expand((side * root - b) / (2 * a)) for side in (-1, 1)]


@lru_cache(maxsize=64)
def curvature_of(slope: sympy.Expr) -> sympy.Expr:
    """The derivative of a slope, away from its jumps."""
    steps = {step: sympy.Dummy(real=True) for step in slope.atoms(*_STEPS)}
    return slope.xreplace(steps).diff(x).xreplace({dummy: step for step, dummy in steps.items()})
