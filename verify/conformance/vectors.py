"""Test vectors, for test suites that cannot call Python."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from regretlab.reference.errors import InputError
from regretlab.reference.protocol.family import FamilyLike
from regretlab.reference.support import progress
from regretlab.reference.support.files import replacing
from regretlab.verify.audits.results import FORMAT
from regretlab.verify.cases.case import require_budget
from regretlab.verify.conformance import traps
from regretlab.verify.conformance.checks import Truth
from regretlab.verify.conformance.input_domain import InputDomain

DEFAULT_VECTORS = 100


def export(
    folder: str | Path, family: FamilyLike, *, cases: int | None = None, seed: int = 0, **domain: Any
) -> Path:
    """Write FOLDER/ALGORITHM.jsonl: the cases of `check`, each with its weights and their tolerances."""
    require_budget(cases, None, seed)
    scope, total = InputDomain.of(family, **domain), cases or DEFAULT_VECTORS
    lines = []
    for number, case in enumerate(islice(traps.cases(scope, seed), total), 1):
        if len((truth := Truth(scope, case)).relative) > 1:
            lines.append(json.dumps(_vector(truth), allow_nan=False, separators=(",", ":")) + "\n")
        progress.report("Exporting", number, total)
    if not lines:
        raise InputError(f"in this domain, {scope.dtype} is too coarse to be held to even one update")
    path, content = Path(folder) / f"{scope.name}.jsonl", "".join(lines).encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists and differs; remove it, or choose another folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as stream:
        stream.write(content)
    return path


def _vector(truth: Truth) -> dict[str, Any]:
    case, prior = truth.case, truth.algorithm.prior
    return {
        "format": FORMAT,
        "algorithm": truth.scope.name,
        "dtype": truth.scope.dtype,
        **(case.given(prior=list(map(float, prior))) if prior else case).to_json(),
        "weights": truth.weights[: len(truth.relative)].tolist(),
        "relative_tolerance": truth.relative.tolist(),
        "absolute_tolerance": truth.absolute,
    }
