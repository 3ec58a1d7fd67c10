"""Writing certificates."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from regretlab.certificates.findings import write_findings
from regretlab.certificates.notation import FORMAT, MARK, digest
from regretlab.certificates.questions import write_question
from regretlab.certificates.sources import Origin
from regretlab.reference.support.files import replacing
from regretlab.reference.support.stored_json import Json
from regretlab.verify.audits.results import Audit
from regretlab.verify.search.outcome import Counterexample


def record_audit(
    audit: Audit, losses: Any = None, arguments: Mapping[str, Any] | None = None, origin: Origin | None = None
) -> Json:
    """For `save`. The audit's own `losses` and keyword `arguments` may be passed, but are not used."""
    return _record("audit", audit, origin or Origin())


def record_counterexample(found: Counterexample, origin: Origin | None = None) -> Json:
    """For `save`: the audit that confirms what `verify.falsify` found."""
    assert found.audit is not None
    return _record("counterexample", found.audit, origin or Origin())


def _record(kind: str, audit: Audit, origin: Origin) -> Json:
    return {
        "kind": kind,
        "question": write_question(audit, origin, kind != "audit"),
        "findings": write_findings(audit),
    }


def save(path: str | Path, records: Sequence[Json]) -> None:
    """Write one certificate for these records, whole or not at all."""
    kinds = {record["kind"] for record in records}
    kind = "counterexample" if kinds == {"counterexample"} else "audit"
    document = {
        MARK: FORMAT,
        "kind": kind,
        "sha256": digest({"kind": kind, "questions": [record["question"] for record in records]}),
        "audits": [{name: record[name] for name in ("question", "findings")} for record in records],
    }
    with replacing(path) as stream:
        stream.write(f"{_laid_out(document)}\n".encode())


def _laid_out(value: Any, indent: str = "\n") -> str:
    """As indented JSON, but with a row of a table or an enclosure on one line."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not any(isinstance(member, dict | list) for member in members):
        return json.dumps(value)
    inner = indent + " "
    if isinstance(value, list):
        return "[" + ",".join(inner + _laid_out(each, inner) for each in value) + indent + "]"
    lines = (f"{inner}{json.dumps(name)}: {_laid_out(each, inner)}" for name, each in value.items())
    return "{" + ",".join(lines) + indent + "}"
