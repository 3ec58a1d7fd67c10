"""The independent twins, a file each. A class here whose `name` is one of an algorithm's kinds runs it in floats."""

from functools import cache

from regretlab.fast.engine.any_algorithm import AnyAlgorithm
from regretlab.fast.engine.built_in import BuiltIn
from regretlab.fast.engine.rule import Rule
from regretlab.reference.errors import InputError
from regretlab.reference.protocol.algorithm import Algorithm
from regretlab.reference.support.discovery import members


@cache
def _twins() -> dict[str, type[Rule]]:
    classes = [each for each in members(__name__) if isinstance(each, type) and issubclass(each, Rule)]
    return {each.name: each for each in classes if "name" in vars(each)}


def rule_for(algorithm: Algorithm) -> Rule:
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"expected an algorithm with its parameters, such as Hedge(eta=1), not {algorithm!r}"
        )
    twins = (_twins()[kind] for kind in algorithm.kinds() if kind in _twins())
    return next(twins, AnyAlgorithm if algorithm.runs_users_code else BuiltIn).of(algorithm)
