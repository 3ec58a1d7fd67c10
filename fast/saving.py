"""A forecaster's state as versioned JSON. docs/file-formats.md describes it."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from regretlab.fast.charging import Charging
from regretlab.fast.loops import Position
from regretlab.fast.spaces import Array, Logarithm
from regretlab.reference.algorithms import family
from regretlab.reference.algorithms.base import Algorithm
from regretlab.reference.algorithms.generalized_share import GeneralizedShare
from regretlab.reference.errors import InputError
from regretlab.reference.formula import expression
from regretlab.reference.losses import LINEAR, Loss

KIND, FORMAT = "regretlab-forecaster", 1


def sealed(content: dict[str, Any]) -> dict[str, Any]:
    """With a checksum of the meaning, not of the layout, so that a damaged digit shows."""
    content = {name: value for name, value in content.items() if name != "checksum"}
    return {**content, "checksum": hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()}


def require_sealed(saved: Any, kind: str, newest_format: int) -> None:
    if not isinstance(saved, dict) or saved.get("kind") != kind:
        raise InputError(f"this is not a {kind} state")
    if saved.get("format") not in range(1, newest_format + 1):
        raise InputError(
            f"the state has format {saved.get('format')!r}, and this release reads up to {newest_format}"
        )
    if sealed(saved)["checksum"] != saved.get("checksum"):
        raise InputError("the state is damaged: its checksum does not match")


def _parts(position: Position) -> dict[str, Any]:
    state = position.state
    prefix = "log_" * isinstance(state.weights, Logarithm)
    return {
        "rounds": state.t,
        f"{prefix}weights": state.weights,
        "residue": state.residue,
        f"{prefix}memory": state.memory,
        "own": state.own,
        "pending": position.pending,
        "pending_rows": position.pending_rows,
    }


def _as_text(numbers: Array) -> Any:
    """Text survives every JSON tool with all its digits, and can say -inf."""
    return np.vectorize(lambda number: repr(float(number)), otypes=[object])(numbers).tolist()


def to_json(
    algorithm: Algorithm, experts: tuple[str, ...], charging: Charging, position: Position
) -> dict[str, Any]:
    return sealed(
        {
            "kind": KIND,
            "format": FORMAT,
            "algorithm": algorithm.to_json(),
            "experts": list(experts),
            "loss": None if charging.loss == LINEAR else charging.name,
            "loss_is_code": not isinstance(charging.loss, Loss),
            "gradient": charging.gradient,
            "state": {
                name: [_as_text(leaf) for leaf in jax.tree.leaves(part)]
                for name, part in _parts(position).items()
            },
        }
    )


@dataclass(frozen=True)
class Stored:
    saved: dict[str, Any]

    @classmethod
    def of(cls, saved: Any) -> Stored:
        require_sealed(saved, KIND, FORMAT)
        kinds: dict[str, Any] = {
            "algorithm": dict,
            "experts": list,
            "loss": str | None,
            "loss_is_code": bool,
            "gradient": bool,
            "state": dict,
        }
        for name, kind in kinds.items():
            if not isinstance(saved.get(name, ...), kind):
                raise InputError(f"the state is damaged: {name} is missing or malformed")
        return cls(saved)

    @property
    def experts(self) -> list[str]:
        return list(self.saved["experts"])

    @property
    def gradient(self) -> bool:
        return bool(self.saved["gradient"])

    @property
    def is_plain(self) -> bool:
        """Whether it holds the weights themselves, not their logarithms."""
        return "weights" in self.saved["state"]

    def algorithm(self, given: Algorithm | None) -> Algorithm:
        settings = dict(self.saved["algorithm"])
        name = str(settings.pop("name", ""))
        if given is not None:
            if (given.name, given.settings()) not in ((name, settings), (name, _respelled(given, settings))):
                raise InputError(
                    f"the state is of {name} with {settings}, not {given.name} with {given.settings()}"
                )
            return given
        if name == GeneralizedShare.name:
            raise InputError(f"the state is of your own rule {settings.get('rule')}; name it again to go on")
        try:
            return family(name)(**settings)
        except TypeError:
            raise InputError(f"the state is damaged: {name} does not take {settings}") from None

    def loss(self, given: Any) -> Any:
        if self.saved["loss_is_code"] and given is None:
            raise InputError(
                f"the state is of your own loss function {self.saved['loss']}; pass it again to go on"
            )
        return given if self.saved["loss_is_code"] else self.saved["loss"]

    def position(self, fresh: Position, keeps_history: bool) -> Position:
        parts = {}
        try:
            for name, part in _parts(fresh).items():
                expected, structure = jax.tree.flatten(part)
                leaves = [np.array(leaf, float) for leaf in self.saved["state"][name]]
                for leaf, like in zip(leaves, expected, strict=True):
                    grows = keeps_history and np.ndim(like) == 2
                    if leaf.shape[grows:] != np.shape(like)[grows:] or np.isnan(leaf).any():
                        raise ValueError
                parts[name.removeprefix("log_")] = jax.tree.unflatten(structure, leaves)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"the state is damaged: {name} does not fit its algorithm and experts") from None
        state = fresh.state._replace(
            t=parts["rounds"],
            weights=parts["weights"],
            residue=parts["residue"],
            memory=parts["memory"],
            own=parts["own"],
        )
        return Position(state, parts["pending"], parts["pending_rows"])


def _respelled(algorithm: Algorithm, settings: dict[str, Any]) -> dict[str, Any]:
    """Stored parameters as this release prints them."""
    respelled = dict(settings)
    for name in settings.keys() & algorithm.parameter_names():
        with suppress(InputError):
            respelled[name] = str(expression(settings[name], ("t", "d")))
    return respelled
