"""What a certificate of format 1 or 2 means where format 3 differs.

Its `auto` is the algorithm and the claim that are now called `share-pool`, also inside the user's own code, which
its hash pins. It has no experts' losses, blend or coverage. Its catalogue was that of `FIRST_CLAIMS`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import regretlab
from regretlab.reference import theorems
from regretlab.reference.algorithms import auto, families
from regretlab.reference.algorithms.share_pool import SharePool
from regretlab.reference.claims import Claim
from regretlab.reference.support.stored_json import Json

LAST_FORMAT = 2
_AUTO = "auto"


def renamed(name: Any) -> Any:
    """Of an algorithm or a claim, also of one that a search has turned against other comparators."""
    stem, against, comparators = name.partition("-against-") if isinstance(name, str) else (name, "", "")
    return SharePool.name + against + comparators if stem == _AUTO else name


def migrated(entry: Json) -> Json:
    """An audit's question and findings under today's names. A user's class may have any name, so it keeps its own."""
    question, findings = dict(entry["question"]), deepcopy(entry["findings"])
    algorithm, claims = deepcopy((question["algorithm"], question["claims"]))
    if algorithm["code"] is None:
        _rename(algorithm, "name")
    for claim in claims:
        _rename(claim["source"], "catalogue")
        if hypotheses := claim.get("hypotheses"):
            hypotheses["algorithms"] = list(map(renamed, hypotheses["algorithms"]))
    for claim in (*claims, *findings["claims"]):
        _rename(claim, "id")
    for regret in findings["regret"].values():
        _rename(regret, "claim")
    return {"question": question | {"algorithm": algorithm, "claims": claims}, "findings": findings}


def _rename(record: Json, key: str) -> None:
    if key in record:
        record[key] = renamed(record[key])


def under_new_names(claim: Claim) -> Claim:
    """A claim from the user's own code."""
    name, algorithms = renamed(claim.id), tuple(map(renamed, claim.algorithms))
    is_same = (name, algorithms) == (claim.id, claim.algorithms)
    return claim if is_same else replace(claim, id=name, algorithms=algorithms)


@contextmanager
def former_names() -> Iterator[None]:
    """While the user's file is run, `Auto` and the claim `auto` are what they were when it was hashed."""
    meanings: list[tuple[dict[str, Any], str, Any]] = [
        (vars(regretlab), "Auto", SharePool),
        (vars(auto), "Auto", SharePool),
        (families(), _AUTO, SharePool),
        (theorems.catalogue(), _AUTO, theorems.claim(SharePool.name)),
    ]
    today = [names.get(name) for names, name, _ in meanings]
    for names, name, former in meanings:
        names[name] = former
    try:
        yield
    finally:
        for (names, name, _), meaning in zip(meanings, today, strict=True):
            if meaning is None:
                del names[name]
            else:
                names[name] = meaning
