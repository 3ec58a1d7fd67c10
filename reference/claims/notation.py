"""The letters of a claim, and the reading of its formulas and conditions."""

from collections.abc import Iterable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from regretlab.reference.errors import InputError
from regretlab.reference.formulas import algebra, parsing, statistics
from regretlab.reference.symbols import COMPARATOR_TOTALS, letters_of, symbol, t

TOTALS = frozenset(letter.name for letter in (*COMPARATOR_TOTALS, statistics.KL)) | {statistics.OF_COMPARATOR}
COMPARATOR_LETTERS = TOTALS | {"norm[]", "D[]"}
ROUND_LETTERS = ("p_jt", "p_next", "v_jt", "v_next", "l_jt", "lhat_t", "N_t")
PARAMETERS = ("eta", "alpha", "epsilon", "gamma", "beta", "phi", "c", "order", "horizon")
LETTERS = ("d", "T", *PARAMETERS, *map(str, COMPARATOR_TOTALS), "KL", "Z", "C", "m0", "U0", "L0")
# What no parameter of a user's rule may be called in a formula.
RESERVED = frozenset({*LETTERS, *ROUND_LETTERS, *parsing.CONSTANTS, "R", "t", "tau0"}) - set(PARAMETERS)
_IN_TEXT = (*LETTERS, *ROUND_LETTERS)
_TYPESET_BY_CELL = {
    "l": r"\ell_{j,t}",
    "l_prev": r"\ell_{j,t-1}",
    "lhat": r"\hat{\ell}_t",
    "r": "r_{j,t}",
    "p": "p_{j,t}",
    "prior": r"\pi_j",
    "s": "s_t",
}
_TYPESET = {
    "KL": r"\mathrm{KL}",
    **{name: rf"\mathrm{{{name}}}" for name in ("order", "horizon")},
    "u1": r"\|u_1\|",
    "lhat_t": r"\hat{\ell}_t",
    "l_jt": r"\ell_{j,t}",
    "p_jt": "p_{j,t}",
    "v_jt": "v_{j,t}",
    "p_next": "p_{j,t+1}",
    "v_next": "v_{j,t+1}",
}


def as_formula(given: Any, more: Iterable[str] = ()) -> sympy.Expr:
    """Text may use the usual letters. SymPy's own expressions may use any, and are matched by name."""
    if not isinstance(given, sympy.Expr):
        return parsing.expression(given, (*_IN_TEXT, *more))
    rebuilt: sympy.Expr = algebra.substitute(given, {})
    return rebuilt.replace(lambda part: isinstance(part, sympy.Sum), _over_t)


def as_conditions(given: Any, more: Iterable[str] = ()) -> tuple[sympy.Rel, ...]:
    """From one condition or several, each text or SymPy's."""
    if isinstance(given, str):
        return parsing.parse_conditions(given, (*_IN_TEXT, *more))
    if isinstance(given, sympy.Rel):
        return (algebra.substitute(given, {}),)
    if isinstance(given, sympy.And) or (isinstance(given, Iterable) and not isinstance(given, sympy.Basic)):
        parts = given.args if isinstance(given, sympy.And) else given
        return tuple(dict.fromkeys(each for part in parts for each in as_conditions(part, more)))
    if given is True or given is sympy.true:
        return ()
    raise InputError(f"a condition compares two formulas, as in 'eta <= 1'; {given!r} does not")


def require_plain_indices(node: sympy.Basic) -> None:
    """Sums and sequences are evaluated only in these forms."""
    for each in node.atoms(sympy.Sum):
        ends = each.limits[0][1:]
        is_single = len(each.limits) == 1 and not each.function.has(sympy.Sum)
        if not is_single or each.variables != [t] or not all(_is_offset(end, "T", "d", "k") for end in ends):
            raise InputError(
                f"{each} cannot be evaluated: a sum has one index, holds no other sum, "
                "and runs between whole numbers or T, d or k plus a whole number"
            )
        if of_one_round := letters_of(each.function) & set(ROUND_LETTERS):
            raise InputError(f"{each} cannot be evaluated: {min(of_one_round)} belongs to one round")
    for each in node.atoms(sympy.Indexed):
        if each.base.name == "N":  # a run keeps it for each round's losses less their least
            raise InputError(f"{each} cannot be evaluated: a round's normaliser is N_t")
        if len(each.indices) != 1 or not _is_offset(each.indices[0], "t", "T"):
            raise InputError(f"{each} cannot be evaluated: an index is a whole number, or t or T plus one")


def in_words(condition: sympy.Rel) -> str:
    """As `parse_conditions` reads it."""
    return f"{condition.lhs} {condition.rel_op} {condition.rhs}"


def typeset(node: sympy.Expr, is_within_round: bool = False) -> str:
    names = _TYPESET | (_TYPESET_BY_CELL if is_within_round or node.has(statistics.Statistic) else {})
    return str(
        _Typesetter({"symbol_names": {symbol(name): text for name, text in names.items()}}).doprint(node)
    )


class _Typesetter(LatexPrinter):  # type: ignore[misc]
    """In the part of LaTeX that Matplotlib knows too."""

    def _print_Piecewise(self, node: sympy.Piecewise) -> str:
        cases = (
            self._print(value)
            + (r" \text{ otherwise}" if when is sympy.true else rf" \text{{ if }} {self._print(when)}")
            for value, when in node.args
        )
        return r"\left\{" + r",\ ".join(cases) + r"\right\}"

    def _print_expm1(self, node: sympy.Expr, exp: str | None = None) -> str:
        return rf"\left({self._print(node._eval_expand_func())}\right)" + f"^{{{exp}}}" * bool(exp)

    _print_log1p = _print_expm1

    def _print_Indexed(self, node: sympy.Indexed) -> str:
        base = self._print(node.base.label)
        base = (
            rf"\mathrm{{{node.base.name.replace('_', '')}}}"
            if (base.isalpha() and len(base) > 1) or "_" in base
            else base
        )
        return f"{{{base}}}_{{{self._print(node.indices[0])}}}"


def _over_t(total: sympy.Sum) -> sympy.Expr:
    """A single sum with t as its index, whatever that was called."""
    (index, *ends), *others = total.limits
    if others or index == t or "t" in letters_of(total):
        return total
    return sympy.Sum(total.function.xreplace({index: t}), (t, *ends))


def _is_offset(node: sympy.Expr, *names: str) -> bool:
    offset, letter = node.as_coeff_Add()
    return bool(offset.is_Integer) and (letter == 0 or (letter.is_Symbol and letter.name in names))
