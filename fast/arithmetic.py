"""Floats behind the interface that users' rules are written against, and SymPy formulas as float functions."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy

from regretlab.fast.spaces import Array
from regretlab.reference.exact import fraction
from regretlab.reference.symbols import symbol


class FloatArithmetic:
    """`reference.arithmetic.Arithmetic` for JAX or NumPy."""

    def __init__(self, xp: Any = jnp) -> None:
        self.exp, self.log, self.sqrt, self.abs, self.sign = xp.exp, xp.log, xp.sqrt, xp.abs, xp.sign
        self.power, self.maximum, self.minimum = xp.power, xp.maximum, xp.minimum
        self.floor, self._where, self.larger = xp.floor, xp.where, xp.maximum
        self.zero, self.one, self.pi = 0.0, 1.0, math.pi

    def select(self, truth: Array, if_one: Array, if_zero: Array) -> Array:
        return self._where(truth == 1, if_one, if_zero)

    def number(self, value: Any) -> Array:
        return value * 1.0 if isinstance(value, np.ndarray | jax.Array) else float(fraction(value))

    def sum(self, x: Array) -> Array:
        return x.sum(axis=0)

    def max(self, x: Array) -> Array:
        return x.max(axis=0)

    def min(self, x: Array) -> Array:
        return x.min(axis=0)


@lru_cache(maxsize=256)
def function_of(names: tuple[str, ...], formula: sympy.Expr, xp: Any) -> Callable[..., Array]:
    """The formula was parsed or built in SymPy, so the code that is generated holds only arithmetic."""
    in_floats = sympy.nfloat(sympy.expand_func(formula), 17)
    function: Callable[..., Array] = sympy.lambdify(
        [*map(symbol, names)], in_floats, "jax" if xp is jnp else "numpy"
    )
    return function
