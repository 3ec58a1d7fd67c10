"""Formulas from users. The text is parsed into a syntax tree and rebuilt in SymPy; it never runs."""

import ast
import operator
import re
from collections.abc import Callable, Collection
from fractions import Fraction
from itertools import pairwise
from typing import Any

import sympy

from regretlab.reference import limits
from regretlab.reference.errors import InputError
from regretlab.reference.evaluation import Values, extended_value, is_infinite, lift
from regretlab.reference.exact import ratio
from regretlab.reference.numbers import BALLS
from regretlab.reference.precision import working_precision
from regretlab.reference.symbols import h, symbol

_SIGN_BITS = (64, 512, 8192)
_DEEPEST = 40


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    # SymPy multiplies out powers of the rationals inside at once, and exp(n log 9) too.
    size = max((abs(number) for number in exponent.atoms(sympy.Rational)), default=1)
    inside = base.atoms(sympy.Rational).union(
        *(log.atoms(sympy.Rational) for log in exponent.atoms(sympy.log))
    )
    bits = max((max(abs(number.p), number.q).bit_length() for number in inside), default=base != sympy.E)
    if size * int(bits) > limits.POWER_BITS:
        raise limits.LimitError(f"a power in it is past the limit of {limits.POWER_BITS:,} bits")
    return base**exponent


_FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    "sqrt": lambda x: sympy.sqrt(x),
    "exp": lambda x: _power(sympy.E, x),
    "log": lambda x: sympy.log(x),
    "ln": lambda x: sympy.log(x),
    "log2": lambda x: sympy.log(x) / sympy.log(2),
    "abs": lambda x: sympy.Abs(x),
    "h": lambda x: h(x),
    "max": lambda x, y, *more: sympy.Max(x, y, *more, evaluate=False),
    "min": lambda x, y, *more: sympy.Min(x, y, *more, evaluate=False),
}
_FUNCTIONS |= {"Abs": _FUNCTIONS["abs"], "Max": _FUNCTIONS["max"], "Min": _FUNCTIONS["min"]}
_OPERATORS: dict[type, Callable[..., sympy.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}


def parse(text: str, names: Collection[str] = ()) -> sympy.Expr:
    """A formula in `names`, numbers, e, + - * / ** ^ and sqrt, exp, log, ln, log2, abs, max, min, h."""
    return _Parser(text, names).formula()


def parse_conditions(text: str, names: Collection[str]) -> tuple[sympy.Rel, ...]:
    """A comparison such as `eta <= 1`, or a chain such as `0 < alpha < 1/2`."""
    return _Parser(text, names).conditions()


def expression(value: Any, names: Collection[str] = ()) -> sympy.Expr:
    """An exact SymPy expression from text, a number (a float means its exact value) or SymPy's own."""
    if isinstance(value, str):
        return parse(value, names)
    if not isinstance(value, sympy.Expr):
        return sympy.Rational(*ratio(value))
    for letter in value.free_symbols:
        if letter.name not in names:
            raise InputError(f"{value} uses {letter}, which has no value here")
    exact = {number: sympy.Rational(number) for number in value.atoms(sympy.Float)}
    return value.xreplace(exact | {letter: symbol(letter.name) for letter in value.free_symbols})


def substitute(formula: sympy.Expr, values: Values) -> sympy.Expr:
    """Put exact values in for some letters, under the same limits as `parse`."""
    if formula.is_Symbol:
        return expression(values[formula.name]) if formula.name in values else formula
    if not formula.args:
        return formula
    parts = [substitute(part, values) for part in formula.args]
    if formula.is_Pow or formula.func is sympy.exp:
        return _bounded(_power(*([sympy.E, *parts][-2:])))
    return _bounded(formula.func(*parts))


def sign(constant: sympy.Expr) -> int | None:
    """The certain sign of a constant, or None if neither enclosures nor algebra decide it."""
    if constant.is_Rational:
        return int(constant.p > 0) - int(constant.p < 0)
    for bits in _SIGN_BITS:
        with working_precision(bits):
            value = extended_value(constant, {}, BALLS)
            if value > 0 or value < 0 or value == 0:
                return int(value > 0) - int(value < 0)
    plain = sympy.expand_log(sympy.expand_func(constant), force=True, factor=True)
    return 0 if sympy.simplify(plain) == 0 else None


def decide(condition: sympy.Rel, values: Values) -> bool | None:
    """Whether a comparison holds at these exact values, or None if that stays unknown."""
    difference = sign(substitute(condition.lhs - condition.rhs, values))
    return None if difference is None else bool(sympy.Rel(difference, 0, condition.rel_op))


def _bounded(node: sympy.Expr) -> sympy.Expr:
    if node.has(sympy.zoo, sympy.nan, sympy.I):
        raise InputError("a part of it is infinite or not real")
    if node.free_symbols or node == 0:
        return node
    for bits in _SIGN_BITS:
        with working_precision(bits):
            value = extended_value(node, {}, BALLS)
            if is_infinite(value) or not (size := abs(lift(value, BALLS))).is_finite():
                continue
            limit = BALLS.number(Fraction(10)) ** (2 * limits.EXPONENT)
            if size > limit or 0 < size < 1 / limit:
                raise limits.LimitError(
                    f"a part of it is outside 1e-{2 * limits.EXPONENT} to 1e{2 * limits.EXPONENT}"
                )
            return node
    raise InputError("a part of it is infinite or not real")


class _Parser:
    def __init__(self, text: str, names: Collection[str]) -> None:
        limits.require_within(len(text), limits.FORMULA_LENGTH, "the length of a formula")
        self.text, self.names = text, names
        self.source = " ".join(text.replace("^", "**").split())

    def formula(self) -> sympy.Expr:
        return self._read(self._build)

    def conditions(self) -> tuple[sympy.Rel, ...]:
        return tuple(self._read(self._comparisons))

    def _read(self, build: Callable[[ast.expr], Any]) -> Any:
        try:
            if re.search(r"(?<![<>=!])=(?!=)", self.source):
                raise InputError("a single = is not allowed; a condition writes equality as ==")
            if "#" in self.source:
                raise SyntaxError
            return build(ast.parse(self.source, mode="eval").body)
        except InputError as error:
            raise InputError(f"cannot read {self.text!r}: {error}") from None
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"cannot read {self.text!r}: it is neither a number nor a formula") from None

    def _comparisons(self, node: ast.expr) -> list[sympy.Rel]:
        if not isinstance(node, ast.Compare) or any(type(op) not in _COMPARISONS for op in node.ops):
            raise InputError("a condition compares formulas with < <= > >= or ==")
        sides = pairwise(map(self._build, [node.left, *node.comparators]))
        return [
            sympy.Rel(left, right, _COMPARISONS[type(op)], evaluate=False)
            for (left, right), op in zip(sides, node.ops, strict=True)
        ]

    def _build(self, node: ast.expr, depth: int = 0) -> sympy.Expr:
        if depth > _DEEPEST:
            raise limits.LimitError(f"it is nested deeper than the limit of {_DEEPEST}")

        def apply(function: Callable[..., sympy.Expr], *parts: ast.expr) -> sympy.Expr:
            return _bounded(function(*(self._build(part, depth + 1) for part in parts)))

        match node:
            case ast.Constant(value=int() | float()):
                return sympy.Rational(*ratio(ast.get_source_segment(self.source, node)))
            case ast.Name(id=name) if name in self.names:
                return symbol(name)
            case ast.Name(id="e" | "E"):
                return sympy.E
            case ast.Name(id=name):
                known = f"it may use {', '.join(self.names)}" if self.names else "a number is expected"
                raise InputError(f"{name} is unknown; {known}")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], left, right)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], operand)
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                try:
                    return apply(_FUNCTIONS[name], *arguments)
                except TypeError:
                    raise InputError(f"{name} has the wrong number of arguments") from None
        raise InputError(
            f"{ast.get_source_segment(self.source, node)!r} is not allowed; "
            "use numbers, + - * / ** and sqrt, exp, log, abs, max, min, h"
        )
