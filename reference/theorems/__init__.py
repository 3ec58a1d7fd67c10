"""The catalogue, a file a result. Any claim at the top level of a file here is picked up everywhere."""

from functools import cache

from regretlab.reference.claims import Claim
from regretlab.reference.errors import InputError
from regretlab.reference.support.discovery import members


@cache
def catalogue() -> dict[str, Claim]:
    claims = {each.id: each for each in members(__name__) if isinstance(each, Claim)}
    return {name: claims[name] for name in sorted(claims)}


def claim(name: str | Claim) -> Claim:
    if isinstance(name, Claim):
        return name
    if name not in catalogue():
        raise InputError(f"unknown claim {name!r}; choose from {', '.join(catalogue())}")
    return catalogue()[name]
