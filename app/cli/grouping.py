"""Lets several commands share options: an argument whose type is a dataclass stands for its fields."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, argument in inspect.signature(command).parameters.items():
        if is_dataclass(argument.annotation):
            groups[name] = argument.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(argument)

    @wraps(command)
    def call(**options: Any) -> None:
        built = {
            name: group(**{field: options.pop(field) for field in inspect.signature(group).parameters})
            for name, group in groups.items()
        }
        command(**options, **built)

    call.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call
