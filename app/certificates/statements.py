"""What each claim states, as text, and the claim that such a text stands for."""

import re
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from regretlab.certificates.notation import FORMAT, Json, expect, texts
from regretlab.certificates.sources import Code, Supplied
from regretlab.reference import formula, theorems
from regretlab.reference.claims import Bound, Claim
from regretlab.reference.claims.notation import in_words
from regretlab.reference.errors import InputError
from regretlab.verify import plugins
from regretlab.verify.search.conjecture import narrowed

# History, which the catalogue cannot supply: every release that writes format 1 audits at least these.
FIRST_CLAIMS = frozenset(
    """
    auto corollary-1 corollary-2 corollary-3 corollary-3-linear discounted lemma-1
    lemma-1-exp-concave lemma-1-time-varying lemma-2 past-posteriors rwm rwm-potential rwm-step
    theorem-1 theorem-2 theorem-2-exp-concave theorem-2-sharp theorem-3 theorem-3-exp-concave
    theorem-4
    """.split()  # noqa: SIM905
)


def write_claim(claim: Claim, code: Code | None, searched: bool) -> Json:
    """A claim that was `searched` may have been narrowed by more conditions."""
    stem = claim.id.partition("-against-")[0]
    source: Json = {"catalogue": stem} if stem in theorems.catalogue() else {}
    record = {"source": {"code": asdict(code)} if code else source, "narrowed": searched, **_statement(claim)}
    if code is None:
        try:
            read_claim(record, None)
        except InputError as error:
            raise InputError(f"a certificate needs the file that defines {claim.id}: {error}") from None
    return record


def read_claim(record: Json, supplied: Supplied | None, version: int = FORMAT) -> Claim:
    source, stated = expect(dict, record["source"]), record["hypotheses"] if version > 1 else {}
    if "code" in source:
        assert supplied is not None
        claim = plugins.claim(supplied.reference(source["code"]))
    elif source:
        claim = theorems.claim(expect(str, source["catalogue"]))
    elif record["id"] in theorems.catalogue():
        raise InputError(f"{record['id']} is the id of a catalogued claim")
    else:
        claim = Bound(expect(str, record["id"]), _parse(record["bound"]), **stated)
    if version == 1 and isinstance(claim, Bound) and "k" in claim.letters:  # its default was then all
        claim = replace(claim, against=record["comparators"])
    if expect(bool, record["narrowed"]) or not source:
        claim = _narrowed(claim, record)
    for part, true in _statement(claim).items():
        if part == "hypotheses":
            agrees = version == 1 or record[part] == true
        else:
            agrees = record[part] == true or _meaning(record[part]) == _meaning(true)
        if not agrees:
            raise InputError(f"the {part} of {claim.id} is recorded as {record[part]}, but is {true}")
    return claim


def _statement(claim: Claim) -> Json:
    return {
        "id": claim.id,
        "left": str(claim.left),
        "bound": str(claim.bound),
        "comparators": claim.against if isinstance(claim, Bound) else None,
        "conditions": sorted({in_words(each) for each in claim.conditions}),
        "tuning": {name: str(value) for name, value in claim.tuning.items()},
        "hypotheses": {
            "algorithms": list(claim.algorithms),
            "losses": claim.losses.to_json(),
            **{name: getattr(claim, name) for name in ("non_negative", "any_prior", "convex", "exp_concave")},
        },
    }


def _narrowed(claim: Claim, record: Json) -> Claim:
    own = _statement(claim)
    added = [text for text in texts(record["conditions"]) if text not in own["conditions"]]
    conditions = [each for text in added for each in formula.parse_conditions(text, _letters(text))]
    tuning = {name: _parse(text) for name, text in record["tuning"].items() if name not in claim.tuning}
    if (
        isinstance(claim, Bound) and not record["source"]
    ):  # an audit's own bound is under no rule of the search
        return replace(claim, against=record["comparators"], conditions=tuple(conditions), tuning=tuning)
    return narrowed(claim, record["comparators"], conditions, tuning)


def _letters(text: str) -> list[str]:
    return sorted(set(re.findall(r"\b[^\W\d]\w*", text)) - formula.CONSTANTS.keys())


def _parse(text: Any) -> Any:
    return formula.parse(expect(str, text), _letters(text))


def _meaning(part: Any) -> Any:
    """Another SymPy may print the same formula in another order. One with a Sum must match as text."""
    if isinstance(part, dict):
        return {name: _meaning(each) for name, each in part.items()}
    if isinstance(part, list):
        return set(map(_meaning, texts(part)))
    with suppress(InputError):
        return _parse(part)
    with suppress(InputError):
        return formula.parse_conditions(expect(str, part), _letters(part))
    return part
