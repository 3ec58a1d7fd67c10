"""The rules, a file each. A class here with the `name` of an algorithm is its fast implementation."""

from functools import cache

from regretlab.fast.rules.base import Rule
from regretlab.fast.rules.users_class import UsersClass
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.discovery import members
from regretlab.reference.errors import InputError


@cache
def _rules() -> dict[str, type[Rule]]:
    classes = [each for each in members(__name__) if isinstance(each, type) and issubclass(each, Rule)]
    return {each.name: each for each in classes if "name" in vars(each)}


def rule_for(algorithm: Algorithm) -> Rule:
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"expected an algorithm with its parameters, such as Hedge(eta=1), not {algorithm!r}"
        )
    return (UsersClass if algorithm.is_users_class else _rules()[algorithm.name]).of(algorithm)
